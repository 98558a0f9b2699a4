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

bool Training::offloads_activations() const {
  return offloads_layers() || offloads_any(retention_rules) || !offloaded_tensors.empty() ||
         !offload_modules.empty();
}

}  // namespace stepcast
