#pragma once

#include "workload/program/block_library.h"
#include "workload/program/buckets.h"

namespace stepcast {

/// Writes one stage's routines: its chunks' passes, with the gathers, reductions and offloads that
/// go with them, and what opens and closes its step.
class StageRoutines {
 public:
  StageRoutines(const Job& job, const TrainingStep& step, BlockLibrary& blocks, int stage);

  /// `edge` marks a chunk's first forward pass of the step, or its last weight gradient.
  Routine pass(const Action& action, bool edge);
  Routine paired_passes(const Action& forward, bool first, const Action& backward, bool last);
  /// Starts all the gathers of the weights that the step before updated. May be empty.
  Routine opening();
  Routine optimizer();

 private:
  using Positions = std::vector<int>;

  /// A bucket's block, at its first position.
  using BucketCalls = std::map<int, Call>;

  [[nodiscard]] std::vector<Bucket> buckets_of(const Positions& chunk, Phase phase) const;
  BucketCalls bucket_calls(const Positions& chunk, Phase phase);
  /// The bytes of the gradients that its updates read.
  [[nodiscard]] Bytes own_gradients() const;

  void call(int position, Phase phase);
  void wait(const Wait& until);
  /// Before `positions[index]` runs: waits for its `phase`, and starts that of those ahead.
  void prefetch(const Positions& positions, int index, Phase phase);

  void before_forward(const Positions& positions, int index, bool first);
  void after_forward(int position);
  void before_backward(const Positions& positions, int index);
  void after_weight_gradient(int position, bool last);
  /// Its gradient is complete only when another chunk is done too.
  [[nodiscard]] bool syncs_late(int position) const;

  const Job& job_;
  const TrainingStep& step_;
  BlockLibrary& blocks_;
  const Positions& held_;
  std::map<int, Positions> of_chunk_;
  BucketCalls syncs_;
  /// In the order of their first use. By their positions, how many gathers come after each.
  std::vector<Call> publishes_;
  std::map<int, int> gathers_after_;
  Routine routine_;
};

}  // namespace stepcast
