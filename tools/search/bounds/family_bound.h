#pragma once

// Lowering is most of a search's work. These bounds prune a family of layouts without lowering it.

#include <cmath>

#include "tools/search/bounds/series.h"
#include "tools/search/bounds/state_bound.h"

namespace stepcast {

/// Lower bounds on the seconds of a step, for all of one family's layouts that fit. Each is
/// infinite if none fits, and 0 if nothing is known. Threads may share it.
class FamilyBound {
 public:
  FamilyBound() = default;

  /// As if memory held any activations.
  [[nodiscard]] double of_compute() const;
  /// With whole layers on each stage, and the recomputation that it takes to fit. Each way to
  /// recompute lowers the series again, so it is looked at only if it could give a step of at most
  /// `known` seconds. The result is the tightest bound unless it is above `known`.
  [[nodiscard]] double of_fitting_layouts(double known = HUGE_VAL) const;
  /// For those under one of `Features::memory_policies`.
  [[nodiscard]] double under_policy(int index) const;
  /// For those under `selective` or `full` recomputation, of any number of layers.
  [[nodiscard]] double under_any_mode() const;
  /// Null if nothing is known.
  [[nodiscard]] const Series* series() const { return series_; }
  /// The `preferred_switches` that these bounds assume, or null if nothing is known.
  [[nodiscard]] const Changes* switches() const { return switches_; }

 private:
  friend class FamilyBounds;

  /// Each layer runs as in `light`, or if that takes too much memory as in `heavy`.
  [[nodiscard]] double fitting(const PassBounds& light, const PassBounds& heavy) const;
  /// The same, if a device has so many bytes of `room`.
  [[nodiscard]] double in_memory(double room, const PassBounds& light,
                                 const PassBounds& heavy) const;
  [[nodiscard]] bool may_interleave(ScheduleKind kind) const;
  [[nodiscard]] double of_pipeline(const PassBounds& passes, Duration PassBound::* time) const;
  [[nodiscard]] Duration PassBound::* counted_time() const;

  const std::vector<ScheduleKind>* schedules_ = nullptr;
  const ModelState* state_ = nullptr;
  Series* series_ = nullptr;
  const Changes* switches_ = nullptr;
  Degrees degrees_;
  int micro_batches_ = 1;
  /// Kernels take this share of the time that they take on all the cluster's devices.
  double kernel_scale_ = 1;
  bool state_fits_ = true;
  bool pairs_passes_ = false;
  bool tunes_recomputation_ = false;
};

}  // namespace stepcast
