#pragma once

// Lower bounds on a step, in seconds, that need nothing to be lowered for it. On fewer devices than
// the cluster has there are many times the families that there are on all, and these dismiss most.

#include "tools/search/candidate.h"

namespace stepcast {

/// A module's forward and backward passes depend neither on dp nor on pp. So what lowering one
/// family has shown of them holds for all its kin: those that differ from it only in these two.
class StepFloors {
 public:
  /// `space` must outlive this. Throws an InputError if the model can't run on the device, whatever
  /// its layout.
  explicit StepFloors(const SearchSpace& space);

  /// For any layout on so many: the model's FLOPs at the best rate that a kernel can reach.
  [[nodiscard]] double on_devices(int devices) const { return on_one_device_ / devices; }
  /// Whether so many can hold the weights, gradients and optimizer, if all three are sharded.
  [[nodiscard]] bool may_fit_on(int devices) const;
  /// For any of the family's layouts. It rises as more is learnt.
  [[nodiscard]] double of_family(const Changes& family) const;
  /// Dearer than that, but far cheaper than reading its layouts.
  [[nodiscard]] bool may_fit(const Changes& family) const;

  void learn(const Changes& family, const std::vector<Candidate>& candidates);
  [[nodiscard]] bool has_met_a_legal_layout() const { return !kin_.empty(); }
  /// The same for all that are kin.
  [[nodiscard]] static std::string kin_of(const Changes& family);

 private:
  /// What one micro-batch takes of the main stream, or of the host.
  struct Work {
    double whole_model = 0;
    double lightest_layer = 0;
    double head = 0;

    [[nodiscard]] double on_busiest_stage(int layers, int stages) const;
  };
  struct Passes {
    Work stream;
    Work host;
    /// Of the devices that they were timed on.
    double speed = 1;
  };
  struct Kin {
    Job job;
    std::map<ScheduleKind, Passes> by_schedule;
  };

  [[nodiscard]] bool has_regular_groups(const Layout& layout) const;
  [[nodiscard]] Passes passes_of(const Job& job, const ModuleBounds& modules,
                                 ScheduleKind schedule) const;
  [[nodiscard]] double pipeline_floor(const Job& job, const Passes& passes,
                                      ScheduleKind schedule) const;
  [[nodiscard]] double speed_on(const Layout& layout) const;

  const SearchSpace& space_;
  std::vector<ScheduleKind> schedules_;
  std::vector<Job> on_their_own_;
  double on_one_device_ = 0;
  /// For a job's state, on a device.
  Bytes room_;
  std::map<std::string, Kin> kin_;
  mutable std::map<int, double> speeds_;
};

}  // namespace stepcast
