#pragma once

#include "scenario/simulate.h"
#include "scenario/traces/machine.h"

namespace stepcast {

enum class ComputeCost : std::uint8_t { roofline, recorded };
template <>
inline constexpr auto enum_names<ComputeCost> = std::array{"roofline", "recorded"};

struct ReplayRequest {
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

struct Replay {
  /// Its program, outcome, times, live memory and warnings.
  Prediction prediction;
  /// Whether the traces say what memory their nodes take.
  bool has_memory = false;
  int domain_size = 1;
};

Replay replay(const ReplayRequest& request);

}  // namespace stepcast
