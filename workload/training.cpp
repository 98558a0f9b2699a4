#include "workload/training.h"

#include <fnmatch.h>

#include <algorithm>

namespace stepcast {

bool fits_pattern(const std::string& name, const std::string& pattern) {
  return fnmatch(pattern.c_str(), name.c_str(), 0) == 0;
}

bool Training::trains(const std::string& weight) const {
  const auto fits = [&](const std::string& pattern) { return fits_pattern(weight, pattern); };
  return std::ranges::none_of(frozen, fits) || std::ranges::any_of(unfrozen, fits);
}

std::vector<ActivationPolicy> Training::policies() const {
  std::vector<ActivationPolicy> all(recompute_layers ? 2 : 1, retention_rules);
  if (recompute != Recompute::none)
    all.front().push_back({recompute == Recompute::full ? "*" : "core_attn", Retention::recompute});
  if (offload == Offload::activations || offload == Offload::both) {
    for (ActivationPolicy& policy : all) policy.push_back({"*", Retention::offload});
  }
  return all;
}

bool Training::offloads_activations() const {
  return offload == Offload::activations || offload == Offload::both ||
         std::ranges::count(retention_rules, Retention::offload, &RetentionRule::retention) > 0;
}

}  // namespace stepcast
