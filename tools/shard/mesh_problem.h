#pragma once

// One mesh's integer program: a node for each strategy group of each module, and one for the
// boundary between modules, which all share. An edge reshards the tensors between two nodes.

#include "tools/shard/module_counts.h"
#include "tools/shard/prices.h"
#include "workload/plan/plan.h"

namespace stepcast::sharding {

/// A sum of costs can't say what overlaps, nor whether the host or the device is the limit. So a
/// mesh is solved under several weights, and the simulation ranks the plans.
struct ObjectiveWeights {
  /// The share of the hideable collectives' time that counts.
  double exposed_share = 1;
  /// The weight of the host's time. The device's has the rest.
  double host = 0;
  /// The cost of filling a device's memory, as a multiple of the step's compute time.
  double memory = 0;
};

class MeshProblem {
 public:
  /// The scenario must have a plan, whose content is ignored.
  explicit MeshProblem(Scenario scenario);

  /// The integer program under these weights, without memory limits.
  [[nodiscard]] ChoiceProblem weighted(const ObjectiveWeights& weights);
  [[nodiscard]] ShardingPlan plan(const std::vector<int>& choices);

 private:
  struct Node {
    ModuleId module = 0;
    /// Empty for the boundary, whose choices are placements.
    StrategyGroup group;
    std::vector<ChoicePrice> prices;
  };
  /// A tensor from one node to another.
  struct ReshardEdge {
    ModuleId module = 0;
    Tensor tensor;
    /// The producer and the consumer, and the tensor's placement under each choice of either.
    std::array<int, 2> nodes{};
    std::array<std::vector<int>, 2> placements;
    /// Its first reader in each pass, and in how many passes its tp collectives are hideable.
    std::vector<int> readers;
    int hiding_passes = 0;
    /// Whether either end saves the tensor for the backward pass.
    bool consumer_saves = false;
    bool producer_saves = false;
    bool is_offloaded = false;
  };

  void add_boundary();
  void add_edge(ModuleId module, Tensor tensor, int consumer, int place);
  /// Fills in which of the module's edges overlap with compute, and which are offloaded.
  void read_lowered_module(ModuleId module);
  [[nodiscard]] Cost cost(ModuleId module, const ChoicePrice& price,
                          const ObjectiveWeights& weights) const;
  void add_edge_costs(const ReshardEdge& edge, const ObjectiveWeights& weights,
                      ChoiceProblem& problem);
  void tie_shared_weights(ChoiceProblem& problem) const;

  Scenario scenario_;
  Modules modules_;
  Prices prices_;
  std::vector<Node> nodes_;
  std::vector<ReshardEdge> edges_;
  std::vector<ModuleCount> counts_;
  double compute_seconds_ = 0;
};

}  // namespace stepcast::sharding
