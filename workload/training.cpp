#include "workload/training.h"

#include <fnmatch.h>

#include <algorithm>

namespace stepcast {

bool matches_glob(std::string_view name, const std::string& glob) {
  return fnmatch(glob.c_str(), std::string(name).c_str(), 0) == 0;
}

bool offloads_any(const ActivationPolicy& policy) {
  return std::ranges::count(policy, Retention::offload, &RetentionRule::retention) > 0;
}

std::vector<ActivationPolicy> Training::policies() const {
  std::vector<ActivationPolicy> all(recompute_layers ? 2 : 1, retention_rules);
  if (recompute != Recompute::none) {
    all.front().push_back({.tensors = recompute == Recompute::full ? "*" : "core_attn",
                           .retention = Retention::recompute,
                           .is_checkpoint = true});
  }
  if (offload == Offload::activations || offload == Offload::both) {
    for (ActivationPolicy& policy : all) policy.push_back({"*", Retention::offload});
  }
  return all;
}

bool Training::offloads_activations() const {
  return offload == Offload::activations || offload == Offload::both ||
         offloads_any(retention_rules);
}

}  // namespace stepcast
