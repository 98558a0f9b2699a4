#pragma once

#include <cmath>
#include <tuple>

#include "tools/search/bounds/family_bound.h"
#include "tools/search/families.h"

namespace stepcast {

/// Makes the families' bounds, which share their series and must not outlive this.
class FamilyBounds {
 public:
  /// Throws an InputError if the model can't run on the device, whatever its layout.
  FamilyBounds(const SearchSpace& space, const FamilyLister& lister, StateBound& state,
               PassCache* passes = nullptr);

  /// Holds for any layout on so many devices. It is the model's FLOPs at the best kernel's rate.
  [[nodiscard]] double on_devices(int devices) const { return on_one_device_ / devices; }
  /// Whether the state could fit.
  [[nodiscard]] bool may_fit_on(int devices) const;
  /// Reads on several threads what `of` would read for these families.
  void prepare(const std::vector<LayoutFamily>& families, int jobs);
  /// It lowers nothing until it is asked for a time.
  FamilyBound of(const LayoutFamily& family);

 private:
  /// What the families have in common that differ only in the sizes of their degrees, micro-batches
  /// and batches, on which no launch rule for a switch depends.
  struct Kind {
    Changes switches;
    const ModelState* state = nullptr;
    bool pairs_passes = false;
    /// Its changes that are no sizes, and that a series' job has too.
    Changes common;
  };
  using KindKey = std::pair<std::array<int, 9>, const Changes*>;

  static KindKey kind_key(const LayoutFamily& family);
  /// Absent if the family has no legal layout.
  [[nodiscard]] std::optional<Kind> read_kind(const LayoutFamily& family) const;
  /// Null until one of the kind's families has a legal layout.
  const Kind* kind_of(const LayoutFamily& family);
  Series& series_of(const LayoutFamily& family, const Kind& kind, const Degrees& degrees);
  double speed_on(int devices);

  const SearchSpace& space_;
  const FamilyLister& lister_;
  StateBound& state_;
  PassCache* passes_;
  std::vector<ScheduleKind> schedules_;
  bool tunes_recomputation_;
  /// The config without the keys in which a series' families differ.
  Settings base_;
  std::vector<Job> single_device_jobs_;
  double on_one_device_ = HUGE_VAL;
  /// The memory that a device has left for the state.
  Bytes capacity_;
  /// What the config gives to those that a family may leave alone.
  Degrees given_sizes_;
  std::map<KindKey, Kind> kinds_;
  std::map<std::array<int, 5>, std::map<Changes, Series>> series_;
  std::map<int, double> speeds_;
};

}  // namespace stepcast
