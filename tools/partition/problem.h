#pragma once

// What `stepcast partition` is asked: a graph, a cluster, and how the pipeline is to run.

#include "scenario/scenario.h"
#include "tools/partition/readers/profile.h"

namespace stepcast {

enum class CutObjective : std::uint8_t { step_time, max_load };
template <>
inline constexpr auto enum_names<CutObjective> = std::array{"step-time", "max-load"};

struct PartitionRequest {
  /// A flag that stands for a config key.
  struct KeyFlag {
    std::string flag;
    std::string key;
    std::string value;
  };

  /// A profile, a config, or an example's name.
  std::string graph;
  CutObjective objective = CutObjective::step_time;
  /// As for `--set`. The flags go over them.
  std::vector<std::string> overrides;
  std::vector<KeyFlag> flags;
  /// Absent: searched.
  std::optional<int> stages;
  std::optional<int> replicas;

  // These are for profiles only, and the last three for Parmesan's.
  std::optional<int> micro_batches;
  std::optional<double> batches;
  std::optional<double> optimizer_states;
  std::optional<std::string> edges;
  std::optional<Duration> time_unit;
  std::optional<Bytes> size_unit;
};

struct PartitionProblem {
  Profile profile;
  CutObjective objective = CutObjective::step_time;

  int devices = 1;
  Bytes memory;
  Interconnect interconnect;
  Runtime runtime;
  MemoryOverheads memory_overheads;

  std::optional<int> stages;
  std::optional<int> replicas;
  std::optional<int> micro_batches;
  /// The profiled batches in a step.
  double batches = 1;
  /// Each of them is a micro-batch, as for a config. Otherwise they are split evenly.
  bool has_whole_batches = false;

  ScheduleKind schedule = ScheduleKind::one_f_one_b;
  /// The parts that the graph is cut into, for each stage.
  int chunks_per_stage = 1;
  Schedule custom_schedule;
  bool recomputes = false;
  bool overlaps = true;

  std::vector<std::string> warnings;
};

PartitionProblem read_partition_problem(const PartitionRequest& request);

}  // namespace stepcast
