#pragma once

#include "workload/program/block_library.h"

namespace stepcast {

/// Writes one stage's routines: its chunks' passes, with the gathers, reductions and offloads that
/// go with them, and what opens and closes its step.
class StageRoutines {
 public:
  StageRoutines(const Job& job, const TrainingStep& step, BlockLibrary& blocks, int stage);

  /// `overlaps`: the step's gather of the weights runs beside this forward pass, or its reduction
  /// of the gradients beside this backward pass.
  Routine pass(const Action& action, bool overlaps);
  Routine paired_passes(const Action& forward, bool first, const Action& backward, bool last);
  /// Starts all the gathers of the weights that the step before updated.
  [[nodiscard]] Routine gather_weights() const { return {"gather weights", gathers_}; }
  Routine optimizer();

 private:
  using Positions = std::vector<int>;

  /// The first position of each of the chunk's buckets, from the last bucket to the first.
  [[nodiscard]] Positions bucket_starts(const Positions& chunk, Phase phase) const;
  /// Each bucket's block, by its first position.
  std::map<int, Call> bucket_calls(const Positions& chunk, Phase phase);
  /// Whether the module's gradient is complete only when another chunk is done too, as is that of
  /// an embedding that shares its weight with the head.
  [[nodiscard]] bool syncs_late(int position) const;

  void call(int position, Phase phase);
  void wait(const Wait& until);
  /// Runs one phase of `positions[index]`, with the waits and prefetches that it needs.
  void run_phase(const Positions& positions, int index, Phase phase, bool overlaps);
  /// Starts the `phase` of `positions[index]` and of the modules ahead, unless it has been started.
  void prefetch(const Positions& positions, int index, Phase phase);
  /// Waits until that of one module is done.
  void await(int position, Phase phase);
  [[nodiscard]] std::int64_t gathered_parameters(int position) const;
  void reduce_gradients(int position, bool last);
  Routine finish(std::string name, int passes);

  const Job& job_;
  const TrainingStep& step_;
  BlockLibrary& blocks_;
  const Positions& held_;
  std::map<int, Positions> of_chunk_;
  /// The gradient buckets' reductions, by their first positions.
  std::map<int, Call> syncs_;
  /// The all-gathers of the updated weights, in the order of the weights' first use.
  std::vector<Call> gathers_;
  /// By the position of one of those: how many tasks are queued behind it.
  std::map<int, int> gathers_after_;
  /// The calls of the routine that is being written.
  std::vector<Call> calls_;
  /// Whether they now serve the backward pass of a pair.
  bool is_partner_ = false;
  /// The tasks that they have queued: by stream, and up to the end of each position's phase.
  std::array<int, side_stream_end> queued_{};
  std::map<std::pair<int, Phase>, int> queued_until_;
  /// The positions whose gradients they reduce, in order.
  Positions reduced_;
};

}  // namespace stepcast
