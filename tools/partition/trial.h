#pragma once

// Finds the best cut and mapping for one number of stages and replicas.

#include "tools/partition/cuts/cuts.h"
#include "tools/partition/mapping/mapping.h"
#include "tools/partition/pipeline_plan.h"

namespace stepcast::partition {

/// `consecutive` keeps a stage's replicas on neighbouring devices, and `p2p` a pipeline's stages.
enum class MappingKind : std::uint8_t { consecutive, p2p, search };

Mapping baseline_mapping(MappingKind kind, const PipelineSize& size);

/// A simulated plan. Those that fit come first and are ranked by time, and the others by memory.
struct Evaluation {
  bool fits = false;
  Duration step_time;
  Bytes memory;

  [[nodiscard]] bool beats(const Evaluation& other) const {
    if (fits != other.fits) return fits;
    return fits ? step_time < other.step_time
                : std::pair(memory, step_time) < std::pair(other.memory, other.step_time);
  }
};

struct Trial {
  struct Candidate {
    Method method = Method::exact;
    Duration load;
    Evaluation evaluation;
  };

  /// Its `chunk_of` is empty if the graph can't be cut into so many parts.
  PipelinePlan plan;
  Evaluation evaluation;
  Method method = Method::exact;
  /// Each chunk's load, for the profiled batch.
  std::vector<Duration> loads;
  /// Each method's best cut, under the plan's mapping.
  std::vector<Candidate> candidates;
  /// No plan of its size is better by the objective.
  bool is_exact = false;
  /// The cuts that were tried provably include the one with the smallest max load.
  bool is_load_exact = false;
  /// The mappings that were tried provably include the optimum of `mapping_cost`.
  bool is_mapping_exact = false;
  Clock::duration mapping_time{};
};

struct TrialOptions {
  CutOptions cut;
  MappingKind mapping = MappingKind::search;
  MapOptions map;
};

CutCosts cut_costs(const PartitionProblem& problem, const DeviceSpeeds& speeds, double share);

/// Unless `map.is_thorough`, it simulates only the lightest cut. Under max-load, `size.stages` is
/// an upper limit, and the plan may have fewer.
Trial try_size(const PartitionProblem& problem, const DeviceSpeeds& speeds,
               const PipelineSize& size, const TrialOptions& options);

}  // namespace stepcast::partition

template <>
inline constexpr auto stepcast::enum_names<stepcast::partition::MappingKind> =
    std::array{"consecutive", "p2p", "search"};
