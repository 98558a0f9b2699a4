#pragma once

#include <algorithm>
#include <span>

#include "sim/engine/compiled_routine.h"
#include "sim/engine/snapshot.h"

namespace stepcast {

/// A rank's host thread: its position in the program, and its own clock.
///
/// The host launches kernels asynchronously, so its clock depends on the device only where a
/// routine or a task synchronises. A task can't start before the host has launched it.
class Host {
 public:
  Host() = default;
  /// Runs the steps `iterations` times.
  Host(const StepList& steps, int iterations)
      : steps_(&steps), iterations_left_(steps.size() > 0 ? iterations : 0) {}
  /// Runs only these calls, outside any step.
  Host(std::span<const Call> calls, Duration clock) : calls_(calls), clock_(clock) {}

  /// When everything before `calls()` will have been launched.
  [[nodiscard]] Duration clock() const { return clock_; }
  /// The calls that remain of the current step.
  [[nodiscard]] std::span<const Call> calls() const { return calls_; }
  [[nodiscard]] bool is_in_step() const { return is_in_step_; }
  [[nodiscard]] Step step() const { return is_in_step_ ? (*steps_)[cursor_] : Step(); }
  [[nodiscard]] Duration step_start() const { return step_start_; }
  [[nodiscard]] std::int64_t steps_done() const { return steps_done_; }
  [[nodiscard]] bool is_finished() const { return iterations_left_ == 0; }

  /// Moves past the next `count` calls, which take the host `time` to launch.
  void launch(std::size_t count, Duration time) {
    calls_ = calls_.subspan(count);
    clock_ += time;
  }

  /// A task among the calls that it has moved past has synchronised it.
  void set_clock(Duration time) {
    clock_ = time;
    note_wait();
  }
  /// The device has waited for a launch, or the host for the device.
  void note_wait() { ++waits_; }
  [[nodiscard]] std::int64_t waits() const { return waits_; }

  /// Of its current loop: the iteration, how many follow it, and the steps of each.
  [[nodiscard]] int iteration() const { return cursor_.iteration; }
  [[nodiscard]] int iterations_ahead() const {
    return is_finished() ? 0 : steps_->iterations_ahead(cursor_);
  }
  [[nodiscard]] int steps_of_iteration() const { return loop().end - loop().begin; }
  /// If no iteration is ahead.
  [[nodiscard]] int steps_to_next_loop() const {
    return is_finished() ? 1 : loop().end - cursor_.index;
  }
  /// Moves on by whole iterations, in which it has gained so much on the device.
  void skip(int iterations, Duration gained) {
    steps_done_ += std::int64_t{iterations} * steps_of_iteration();
    steps_->skip(cursor_, iterations);
    clock_ -= gained;
  }
  /// Adds its place within an iteration.
  void add_to(Snapshot& snapshot) const {
    snapshot.add(cursor_.index, iterations_left_, is_in_step_, length(calls_));
  }

  /// The host must be neither in a step nor finished.
  void begin_step(std::span<const CompiledRoutine> routines, Duration step_overhead, Duration now) {
    if (cursor_.index == 0 && cursor_.iteration == 0) clock_ += step_overhead;
    step_start_ = now;
    is_in_step_ = true;
    const CompiledRoutine& routine = routines[(*steps_)[cursor_].routine];
    calls_ = routine.calls;
    synchronises_ = routine.synchronises_host;
    clock_ += routine.overhead;
  }

  /// The device has finished the current step. Returns whether it was an iteration's last.
  bool end_step(Duration now) {
    if (synchronises_) set_clock(std::max(clock_, now));
    is_in_step_ = false;
    ++steps_done_;
    steps_->advance(cursor_);
    if (!steps_->is_end(cursor_)) return false;
    cursor_ = {};
    --iterations_left_;
    return true;
  }

 private:
  [[nodiscard]] const StepList::Loop& loop() const { return steps_->loops()[cursor_.loop]; }

  std::span<const Call> calls_;
  Duration clock_;
  const StepList* steps_ = nullptr;
  StepList::Cursor cursor_;
  int iterations_left_ = 0;
  bool is_in_step_ = false;
  bool synchronises_ = false;
  Duration step_start_;
  std::int64_t steps_done_ = 0;
  std::int64_t waits_ = 0;
};

}  // namespace stepcast
