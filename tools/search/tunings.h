#pragma once

// The ways to split one layout's layers into stages, and to fit their activations in memory.

#include "tools/search/candidate.h"

namespace stepcast {

struct LayoutTuning {
  /// These come before the indices of the framework's `MemoryPolicy`.
  static constexpr int keeps_all = -2;
  static constexpr int by_mode = -1;

  /// An empty value takes back one of the layout's own changes.
  Changes changes;
  /// How it saves memory.
  int policy = by_mode;
  /// Its index among those that save memory in that way, the simplest first.
  int place = 0;
  Duration time_bound;
  /// False if its memory is known to be too much.
  bool may_fit = true;
  /// The tunings of one stage split that recompute ever more layers have the same number here, and
  /// come in that order. Only the first of them that fits counts.
  std::optional<int> ladder;
  /// It stands for all the tunings of its policy, which isn't lowered yet, and can't be simulated.
  bool is_placeholder = false;
  /// Of a placeholder: a bound that holds for its extensions too, which have more memory to spare.
  Duration inherited_bound;
};

/// One layout's tunings, by ascending bound. Saving more memory is taken never to be faster, so a
/// way to save it gets a placeholder only once the one that it extends has failed to fit. It is
/// lowered when that placeholder's turn comes.
class TuningQueue {
 public:
  TuningQueue() = default;
  /// With `bounded`, those that can't fit are left out, unless others extend them.
  TuningQueue(const SearchSpace& space, const Candidate& candidate, bool bounded);

  [[nodiscard]] bool empty() const { return taken_ == length(list_); }
  [[nodiscard]] const LayoutTuning& front() const { return list_[taken_]; }
  LayoutTuning take() { return std::move(list_[taken_++]); }

  void note_fit(const LayoutTuning& tuning);
  /// For a tuning that doesn't fit, or a placeholder: lists what comes after it.
  void go_beyond(const LayoutTuning& tuning, const SearchSpace& space, const Candidate& candidate,
                 const FamilyBound& family = {});

 private:
  class Lister;

  void sort();

  std::vector<LayoutTuning> list_;
  int taken_ = 0;
  bool bounded_ = true;
  bool may_fit_at_full_ = true;
  /// The policies whose extensions are listed, and the ladders on which one has fit.
  SmallVector<int, 4> extended_;
  SmallVector<int, 4> ended_ladders_;
};

/// All that may fit, by ascending bound.
std::vector<LayoutTuning> all_tunings(const SearchSpace& space, const Candidate& candidate);

/// `layout`, with `more` laid over it.
Changes overlaid(Changes layout, const Changes& more);

}  // namespace stepcast
