#pragma once

#include <cmath>
#include <unordered_map>

#include "tools/search/bounds/family_bound.h"

namespace stepcast {

/// Makes the families' bounds, which share their series and must not outlive this.
class FamilyBounds {
 public:
  /// Throws an InputError if the model can't run on the device, whatever its layout.
  FamilyBounds(const SearchSpace& space, StateBound& state);

  /// Holds for any layout on so many devices. It is the model's FLOPs at the best kernel's rate.
  [[nodiscard]] double on_devices(int devices) const { return on_one_device_ / devices; }
  /// Whether the state could fit.
  [[nodiscard]] bool may_fit_on(int devices) const;
  /// It lowers nothing until it is asked for a time.
  FamilyBound of(const Changes& family);

 private:
  /// What the families have in common that differ only in the sizes of their degrees, micro-batches
  /// and batches, on which no launch rule for a switch depends.
  struct Kind {
    Changes switches;
    const ModelState* state = nullptr;
    bool pairs_passes = false;
  };

  /// Null until one of the kind's families has a legal layout.
  const Kind* kind_of(const Changes& family);
  Series& series_of(const Changes& family, const Kind& kind, const Layout& layout);
  double speed_on(int devices);

  const SearchSpace& space_;
  StateBound& state_;
  std::vector<ScheduleKind> schedules_;
  /// The config without the keys in which a series' families differ.
  Settings base_;
  std::vector<Job> single_device_jobs_;
  double on_one_device_ = HUGE_VAL;
  /// The memory that a device has left for the state.
  Bytes capacity_;
  std::unordered_map<std::string, Kind> kinds_;
  std::unordered_map<std::string, Series> series_;
  std::map<int, double> speeds_;
};

}  // namespace stepcast
