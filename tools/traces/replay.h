#pragma once

#include "scenario/simulate.h"
#include "tools/traces/machine.h"

namespace stepcast {

enum class ComputeCost : std::uint8_t { roofline, recorded };
template <>
inline constexpr auto enum_names<ComputeCost> = std::array{"roofline", "recorded"};

struct ReplayInput {
  std::string prefix;
  /// Empty: the one beside the traces, if there is one.
  std::string group_file;
  /// Without it, the overrides name a cluster.
  std::optional<AstraSetup> astra;
  std::vector<std::string> overrides;
  /// Absent: as the system file says or, on a cluster, a roofline.
  std::optional<ComputeCost> compute;
  bool one_communication = false;
  EngineOptions engine;
};

struct ReplayResult {
  Prediction prediction;
  /// Whether Stepcast wrote the traces and they ran on a cluster. Otherwise the prediction lacks
  /// memory and throughput.
  bool has_job_metadata = false;
  Bytes device_memory;
  /// Each rank's scale-up domain. On ASTRA-sim's network, that is a line of the first dimension.
  std::vector<int> domains;
};

/// Throws an InputError if the key would change the job. A cluster's keys that have no effect, such
/// as its price, get only a warning.
void check_replay_override(const std::string& assignment, std::vector<std::string>& warnings);

ReplayResult replay(const ReplayInput& request);

}  // namespace stepcast
