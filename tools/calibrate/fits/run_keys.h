#pragma once

#include <optional>
#include <vector>

#include "scenario/scenario.h"

namespace stepcast {

struct FreeKey {
  const char* key = nullptr;
  /// Replaces the spread of the key's prior.
  std::optional<double> spread;
};

/// The keys that a run's time depends on, and that runs can tell about. The runs of `one_site` can
/// tell fewer of them apart than those of many.
std::vector<FreeKey> time_keys(const Scenario& scenario, bool one_site);

}  // namespace stepcast
