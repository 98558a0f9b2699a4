#pragma once

// Lowering is most of a search's work. These bounds prune a family of layouts without lowering it.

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
  /// With the recomputation that it takes to fit. This may lower the series several more times.
  [[nodiscard]] double of_fitting_layouts() const;
  /// For those under one of `Features::memory_policies`.
  [[nodiscard]] double under_policy(int index) const;
  /// For those under `selective` or `full` recomputation, of any number of layers.
  [[nodiscard]] double under_any_mode() const;

 private:
  friend class FamilyBounds;

  [[nodiscard]] Layout layout() const;
  /// Each layer runs as in `light`, or if that takes too much memory as in `heavy`.
  [[nodiscard]] double fitting(const PassBounds& light, const PassBounds& heavy) const;
  [[nodiscard]] double of_pipeline(const PassBounds& passes, Duration PassBound::* time) const;
  [[nodiscard]] Duration PassBound::* counted_time() const;

  const std::vector<ScheduleKind>* schedules_ = nullptr;
  const ModelState* state_ = nullptr;
  Series* series_ = nullptr;
  int dp_ = 1;
  int tp_ = 1;
  int pp_ = 1;
  int sp_ = 1;
  int ep_ = 1;
  int expert_tp_ = 0;
  int zero_group_ = 0;
  int micro_batches_ = 1;
  /// Kernels take this share of the time that they take on all the cluster's devices.
  double kernel_scale_ = 1;
  bool state_fits_ = true;
  bool pairs_passes_ = false;
  bool tunes_recomputation_ = false;
};

}  // namespace stepcast
