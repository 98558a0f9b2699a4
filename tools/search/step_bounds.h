#pragma once

// Lower bounds on a step's time and memory, from its modules' bounds. A search drops a layout only
// on the strength of these, so none may ever exceed what a simulation gives.

#include "tools/search/module_bounds.h"

namespace stepcast {

struct StepBound {
  Duration time;
  /// All that the fullest device needs.
  Bytes memory;
};

/// A device's mean share of the weights, gradients and optimizer. It needs nothing to be lowered.
Bytes least_state(const Job& job);

/// The mean over the stages of their work and their lasting state. It holds for any split,
/// schedule and number of recomputed layers.
StepBound rough_bound(const Job& job, const ModuleBounds& modules);

/// With the layers placed as in `step`: a stage's passes can't begin until the first micro-batch
/// has come through the stages before it, and the last has to go back through them. Zero for
/// schedules that may order their ends otherwise. With `may_keep_layers`, it holds for any number
/// of recomputed layers.
Duration filling_time(const Job& job, const ModuleBounds& modules, const TrainingStep& step,
                      bool may_keep_layers);

/// Closer bounds for one pipeline, from going through its schedule pass by pass.
class PipelineBounds {
 public:
  /// `step` needs its layers placed and its schedule planned. All three must outlive this.
  PipelineBounds(const Job& job, const ModuleBounds& modules, const TrainingStep& step);

  /// May stop counting once it is above `enough`.
  [[nodiscard]] Bytes memory(Bytes enough) const;
  [[nodiscard]] Duration time() const;

 private:
  /// One kind of action on one chunk.
  struct Pass {
    Duration time;
    Duration kernel_time;
    MemoryChange memory;
  };
  struct Chunk {
    int first = 0;
    int end = 0;
    /// By Action::Kind.
    std::array<Pass, 4> passes;
    /// Whether the chunk before and the one after are on another stage.
    std::array<bool, 2> crosses{};
  };
  class Playthrough;

  [[nodiscard]] const ModuleBound& module(int position) const {
    return modules_.modules.at(step_.module_of[position]);
  }
  [[nodiscard]] const Pass& pass(const Action& action) const {
    return chunks_[action.chunk].passes.at(static_cast<std::size_t>(action.kind));
  }
  [[nodiscard]] Pass sum_pass(const Chunk& chunk, Action::Kind kind) const;
  /// Whether the chunk before (-1) or after (1) the action's is on another stage.
  [[nodiscard]] bool crosses(const Action& action, int side) const {
    return side < 0 ? chunks_[action.chunk].crosses.front() : chunks_[action.chunk].crosses.back();
  }
  [[nodiscard]] std::vector<int> positions_on(int stage) const;
  [[nodiscard]] Bytes memory_of(int stage) const;
  [[nodiscard]] Duration busiest_stream(int stage) const;

  const Job& job_;
  const ModuleBounds& modules_;
  const TrainingStep& step_;
  const Schedule& schedule_;
  std::vector<Chunk> chunks_;
};

}  // namespace stepcast
