#pragma once

#include <map>

#include "scenario/simulate.h"

namespace stepcast {

/// A change of settings that lowers the peak on the same devices, and what it gives when simulated.
struct Remedy {
  std::map<std::string, std::string> changes;
  Bytes peak;
  Duration step_time;
  bool fits = false;
};

/// For a job that doesn't fit: the single changes that make it fit, fastest first. If none does,
/// one remedy that combines the most helpful changes until it fits or nothing more helps. Empty if
/// nothing helps at all. `given` is the config as loaded, before `read_scenario`.
std::vector<Remedy> find_remedies(const Settings& given, const Prediction& prediction);

}  // namespace stepcast
