#pragma once

// One mesh's integer program: a node for each unit of each block, and one for the boundary, which
// all blocks share so that they chain. An edge carries the tensors that pass between two nodes.

#include "tools/shard/prices.h"
#include "tools/shard/repetition.h"
#include "workload/plan/plan.h"

namespace stepcast::sharding {

/// A sum of costs can't say what overlaps, nor whether the host or the device is the limit. So a
/// mesh is solved under several guesses, and the engine judges the plans.
struct Guess {
  /// The share of the hideable collectives' time that counts.
  double unhidden = 1;
  /// The weight of the host's time. The device's has the rest.
  double host = 0;
  /// What filling a device costs, against the time of a step without communication.
  double memory = 0;
};

class MeshProgram {
 public:
  /// The scenario has a plan, which is not read.
  explicit MeshProgram(Scenario scenario);

  /// Without limits.
  [[nodiscard]] ChoiceProblem problem(const Guess& guess);
  [[nodiscard]] ShardingPlan plan(const std::vector<int>& choices);

 private:
  struct Node {
    ModuleKind module = head_module;
    /// Empty for the boundary, whose choices are placements.
    Unit unit;
    std::vector<UnitPrice> prices;
  };
  /// A tensor from one node to another.
  struct Passage {
    ModuleKind module = head_module;
    Tensor tensor;
    /// The maker and the reader, and by their choices, the number of its placement.
    std::array<int, 2> nodes{};
    std::array<std::vector<int>, 2> placements;
    /// Passes that read it, and of those, the ones in which tp collectives are hideable.
    int passes = 1;
    int hiding_passes = 0;
    /// Who keeps it for backward.
    bool reader_saves = false;
    bool maker_saves = false;
  };

  void add_boundary();
  void add_passages(ModuleKind module);
  void add_passage(ModuleKind module, Tensor tensor, int reader,
                   const std::vector<Placement>& wanted, const std::vector<const Op*>& readers);
  [[nodiscard]] Burden burden(ModuleKind module, const UnitPrice& price, const Guess& guess) const;
  void add_edge_costs(const Passage& passage, const Guess& guess, ChoiceProblem& problem);
  void tie_shared_weights(ChoiceProblem& problem) const;

  Scenario scenario_;
  Modules blocks_;
  Prices prices_;
  std::vector<Node> nodes_;
  std::vector<Passage> passages_;
  ByModule<Repetition> repetitions_;
  double least_seconds_ = 0;
};

}  // namespace stepcast::sharding
