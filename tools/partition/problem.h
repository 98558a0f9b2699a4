#pragma once

// The input of `stepcast partition`: a graph, a cluster, and how the pipeline is to run.

#include <memory>

#include "scenario/scenario.h"
#include "tools/partition/readers/profile.h"

namespace stepcast {

enum class CutObjective : std::uint8_t { step_time, max_load };
template <>
inline constexpr auto enum_names<CutObjective> = std::array{"step-time", "max-load"};

struct PartitionInput {
  /// A flag that stands for a config key.
  struct KeyFlag {
    std::string flag;
    std::string key;
    std::string value;
  };

  /// A profile, a config, or an example's name.
  std::string graph;
  CutObjective objective = CutObjective::step_time;
  /// As for `--set`. The flags take precedence.
  std::vector<std::string> overrides;
  std::vector<KeyFlag> flags;
  /// Each is searched if it is absent.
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

class ConfigModel;

struct PartitionProblem {
  /// For a config, the graph is that of the model on one device.
  Profile profile;
  /// Null unless the input is a config.
  std::shared_ptr<const ConfigModel> model;
  CutObjective objective = CutObjective::step_time;

  int devices = 1;
  Bytes memory;
  Interconnect interconnect;
  Runtime runtime;
  MemoryOverheads memory_overheads;

  std::optional<int> stages;
  std::optional<int> replicas;
  std::optional<int> micro_batches;
  /// The profiled batches in a step. For a config each is a micro-batch, and for a profile their
  /// total is split evenly into micro-batches.
  double batches = 1;

  ScheduleKind schedule = ScheduleKind::one_f_one_b;
  /// How many parts the graph is cut into for each stage.
  int chunks_per_stage = 1;
  Schedule custom_schedule;
  Recompute recompute = Recompute::none;
  bool overlaps = true;

  std::vector<std::string> warnings;

  /// Has the degrees and the schedule, but not a config's ZeRO.
  [[nodiscard]] Layout layout(int stage_count, int replica_count) const;
  /// A profile's chunk is recomputed as a whole. A config's layers are recomputed one by one, and
  /// its operators' times and sizes already say so.
  [[nodiscard]] bool recomputes_chunks() const { return recompute == Recompute::full && !model; }
};

PartitionProblem read_partition_problem(const PartitionInput& request);

}  // namespace stepcast
