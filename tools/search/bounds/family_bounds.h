#pragma once

// Lowering is most of a search's work. These bounds prune a family of layouts without lowering it,
// by extrapolating from other lowerings.

#include <cmath>
#include <mutex>

#include "tools/search/bounds/step_bounds.h"
#include "tools/search/space.h"

namespace stepcast {

/// Bounds the memory of the weights, gradients and optimizer state. It lowers the model on one
/// device to find their sizes, and on two replicas to find which ZeRO shards. It is thread-safe.
class StateBound {
 public:
  /// A lower bound on the state of the fullest device.
  Bytes of(const Job& job);

 private:
  struct State {
    Bytes replicated;
    Bytes sharded;
  };

  std::mutex mutex_;
  /// Cached by the job as it is on one device.
  std::vector<std::pair<Job, State>> known_;
};

/// Bounds the step time, in seconds. A module's compute depends neither on dp nor on pp. So one
/// family's module bounds hold for its whole series: the families that differ from it only in those
/// two degrees.
class FamilyBounds {
 public:
  /// Throws an InputError if the model can't run on the device, whatever its layout.
  FamilyBounds(const SearchSpace& space, StateBound& state);

  /// Holds for any layout on so many devices. It is the model's FLOPs at the best kernel's rate.
  [[nodiscard]] double on_devices(int devices) const { return on_one_device_ / devices; }
  /// Holds for all the family's layouts, scaled to the given batch. It is 0 until a family of its
  /// series has been lowered.
  [[nodiscard]] double of_family(const Changes& family) const;
  /// Whether the state could fit. Both say yes until a layout, or one of the series, is legal, so
  /// that a search can tell a job that doesn't fit from one that has no legal layout.
  [[nodiscard]] bool may_fit_on(int devices) const;
  [[nodiscard]] bool may_fit(const Changes& family) const;

  /// Records a legal layout. `modules` is null if it wasn't lowered.
  void add(const std::string& series, const Changes& layout, const ModuleBounds* modules);
  [[nodiscard]] static std::string series_of(const Changes& family);

 private:
  /// The seconds that one micro-batch takes of the main stream, or of the host.
  struct ModelTimes {
    double whole_model = 0;
    double lightest_layer = HUGE_VAL;
    double head = 0;

    void add(ModuleRole role, Duration time);
    [[nodiscard]] double on_busiest_stage(int layers, int stages) const;
  };
  struct Compute {
    ModelTimes stream;
    ModelTimes host;
    /// The sustained rate of the devices that it was timed on.
    double speed = 1;
    bool has_collectives = false;
  };
  struct Series {
    Job job;
    std::map<ScheduleKind, Compute> by_schedule;
  };

  [[nodiscard]] double pipeline_bound(const Job& job, const Compute& compute,
                                      ScheduleKind schedule) const;
  [[nodiscard]] double speed_on(const Layout& layout) const;

  const SearchSpace& space_;
  StateBound& state_;
  std::vector<ScheduleKind> schedules_;
  std::vector<Job> single_device_jobs_;
  double on_one_device_ = HUGE_VAL;
  /// The memory that a device has left for the state.
  Bytes capacity_;
  std::map<std::string, Series> series_;
  mutable std::map<int, double> speeds_;
};

}  // namespace stepcast
