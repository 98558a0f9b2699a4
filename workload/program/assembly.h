#pragma once

#include <map>
#include <optional>
#include <tuple>

#include "workload/pipeline/schedule.h"
#include "workload/program/training_step.h"

namespace stepcast {

/// Puts modules' blocks in the order of a pipeline schedule, as Megatron runs them.
///
/// Between two passes, a stage posts the send of the one and the receive of the next together, and
/// waits for both. With dp overlap, weights are gathered one module ahead, and gradients are
/// reduced behind each module's backward pass.
class Assembly {
 public:
  Assembly(const Job& job, const Modules& modules);

  /// Forward and backward of one module.
  [[nodiscard]] Duration pass_time(ModuleKind module, const TaskCost& cost) const;
  [[nodiscard]] bool publishes_first() const;

  Program finish(const Schedule& schedule, const std::vector<int>& chunk_layers) &&;

 private:
  /// A collective's axes and stream, or a pipeline transfer's direction.
  struct Slot {
    AxisList span;
    int stream = main_stream;
    /// For a transfer: the other end's stage, relative to this one.
    int peer = 0;

    bool operator==(const Slot&) const = default;
  };
  /// The positions of a chunk's modules.
  using Chunk = std::vector<int>;

  [[nodiscard]] int stream_of(Phase phase) const;
  [[nodiscard]] bool reduces_each_micro_batch() const;
  int slot(const Slot& wanted);
  [[nodiscard]] std::optional<int> block(int position, Phase phase) const;
  int add_routine(Routine routine);

  void call(Routine& routine, int position, Phase phase) const;
  void wait(Routine& routine, const std::vector<Wait>& waits);
  /// Before the module `chunk[index]` runs: gets its weights, and starts on the next one's.
  void gather(Routine& routine, const Chunk& chunk, int index, Phase phase);

  Routine forward(const Chunk& chunk, bool first);
  Routine backward(Chunk chunk, bool last);
  Routine optimizer(const Chunk& chunk);
  /// The step that sends the result of `action`, or receives its input, if there is one.
  std::optional<Step> transfer(const Action& action, bool receives);

  std::vector<Step> steps(const std::vector<Action>& actions, const Chunk& chunk);
  int communicator(const Slot& slot, int stage);

  const Job& job_;
  const Modules& modules_;
  Program program_;
  std::array<std::map<Phase, int>, 3> blocks_;
  std::vector<Slot> slots_;
  std::vector<int> wait_blocks_;
  /// By (is forward, receives).
  std::map<std::pair<bool, bool>, int> transfer_routines_;
  /// By (span, stream, stages).
  std::map<std::tuple<AxisList, int, std::vector<int>>, int> communicators_;
};

}  // namespace stepcast
