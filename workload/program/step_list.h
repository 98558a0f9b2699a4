#pragma once

#include <cstddef>
#include <iterator>
#include <optional>
#include <span>
#include <vector>

#include "core/units.h"

namespace stepcast {

/// One run of a routine.
struct Step {
  static constexpr int no_micro_batch = -1;

  int routine = 0;
  int micro_batch = no_micro_batch;
  /// The backward pass's micro-batch, if the routine pairs one with a forward pass.
  int partner_micro_batch = no_micro_batch;

  /// The same step, so many micro-batches later.
  [[nodiscard]] Step shifted(int by) const {
    return {routine, micro_batch == no_micro_batch ? micro_batch : micro_batch + by,
            partner_micro_batch == no_micro_batch ? partner_micro_batch : partner_micro_batch + by};
  }
  bool operator==(const Step&) const = default;
};

/// A stage's steps, as consecutive loops. Under 1F1B these are the warm-up, the steady state with
/// its count, and the cool-down. Iterating over the list unrolls them.
class StepList {
 public:
  /// Runs the stored steps from `begin` to `end`, `count` times. Each iteration is `stride()`
  /// micro-batches later than the one before.
  struct Loop {
    int begin = 0;
    int end = 0;
    int count = 1;
    /// So many of the steps after it, which are in no loop, begin one more iteration.
    int continued = 0;
  };
  /// A place in the list. It holds no pointer, so it can be copied and compared as engine state.
  struct Cursor {
    int index = 0;
    int loop = 0;
    int iteration = 0;

    bool operator==(const Cursor&) const = default;
  };
  class Iterator {
   public:
    using value_type = Step;
    using difference_type = std::ptrdiff_t;

    Iterator() = default;
    explicit Iterator(const StepList& list) : list_(&list) {}

    Step operator*() const { return (*list_)[cursor_]; }
    Iterator& operator++() {
      list_->advance(cursor_);
      return *this;
    }
    void operator++(int) { ++*this; }
    bool operator==(std::default_sentinel_t) const { return list_->is_end(cursor_); }

   private:
    const StepList* list_ = nullptr;
    Cursor cursor_;
  };

  StepList() = default;
  /// Steps that don't repeat.
  StepList(const std::vector<Step>& steps) { append(steps, 1); }
  /// Rolls up the longest runs of steps that repeat every `stride` micro-batches.
  StepList(std::span<const Step> steps, int stride) : stride_(stride) {
    middle_loop_ = roll_up(steps, 2);
  }

  /// Gives the loop around the middle so many more iterations. The steps after it are then for
  /// later micro-batches. Throws std::logic_error if there is no such loop.
  void stretch(int iterations);

  [[nodiscard]] Step operator[](const Cursor& at) const {
    return stored_[at.index].shifted(at.iteration * stride_);
  }
  void advance(Cursor& at) const {
    const Loop& loop = loops_[at.loop];
    if (++at.index < loop.end) return;
    at = ++at.iteration < loop.count ? Cursor{loop.begin, at.loop, at.iteration}
                                     : Cursor{loop.end, at.loop + 1, 0};
  }
  /// How many more times the steps repeat up to the cursor's place in its loop.
  [[nodiscard]] int iterations_ahead(const Cursor& at) const {
    const Loop& loop = loops_[at.loop];
    return loop.count - at.iteration - (at.index - loop.begin < loop.continued ? 0 : 1);
  }
  /// Moves on by at most `iterations_ahead`.
  void skip(Cursor& at, int iterations) const {
    const Loop& loop = loops_[at.loop];
    at.iteration += iterations;
    if (at.iteration == loop.count) at = {at.index - loop.begin + loop.end, at.loop + 1, 0};
  }
  [[nodiscard]] bool is_end(const Cursor& at) const { return at.index == length(stored_); }

  [[nodiscard]] Iterator begin() const { return Iterator(*this); }
  [[nodiscard]] static std::default_sentinel_t end() { return {}; }
  /// The number of steps when unrolled.
  [[nodiscard]] std::int64_t size() const { return size_; }

  [[nodiscard]] const std::vector<Loop>& loops() const { return loops_; }
  [[nodiscard]] std::span<const Step> body(const Loop& loop) const {
    return {stored_.begin() + loop.begin, stored_.begin() + loop.end};
  }
  [[nodiscard]] int stride() const { return stride_; }

 private:
  void append(std::span<const Step> body, int count);
  /// Returns the index of the loop around their middle, if there is one.
  std::optional<int> roll_up(std::span<const Step> steps, int depth);

  std::vector<Step> stored_;
  std::vector<Loop> loops_;
  std::optional<int> middle_loop_;
  int stride_ = 1;
  std::int64_t size_ = 0;
};

}  // namespace stepcast
