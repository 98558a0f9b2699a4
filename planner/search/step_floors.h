#pragma once

// Lower bounds on a family's step that need nothing to be lowered for it. A search on fewer devices
// than the cluster has meets many times the families of one on all, and these dismiss most of them.

#include "planner/search/candidate.h"

namespace stepcast {

/// A module's forward and backward passes depend neither on dp nor on pp, so what lowering one
/// family has shown of them holds for all its kin: those that differ from it only in these two.
class StepFloors {
 public:
  /// `sample` is any job of the space's model, batch and device. It must outlive this.
  StepFloors(const SearchSpace& space, const Scenario& sample);

  /// For any layout on so many: the model's FLOPs at the best rate that a kernel can reach.
  [[nodiscard]] Duration on_devices(int devices) const;
  /// For any of the family's layouts. It rises as more is learnt. Absent if none of them can fit.
  [[nodiscard]] std::optional<Duration> of_family(const Changes& family) const;

  void learn(const Changes& family, const std::vector<Candidate>& candidates);
  /// Families have the same if they are kin.
  [[nodiscard]] std::string kin_of(const Changes& family) const;
  [[nodiscard]] bool knows(const Changes& family) const { return kin_.contains(kin_of(family)); }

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
    /// That they were timed on.
    int devices = 0;
  };
  struct Kin {
    Job job;
    /// For the job's state, on a device.
    Bytes room;
    std::map<ScheduleKind, Passes> by_schedule;
  };

  [[nodiscard]] bool has_regular_groups(const Changes& family) const;
  [[nodiscard]] Passes passes_of(const Candidate& candidate, ScheduleKind schedule) const;
  [[nodiscard]] double pipeline_floor(const Passes& passes, ScheduleKind schedule,
                                      const Changes& family) const;
  [[nodiscard]] double speed_on(int devices) const;

  const SearchSpace& space_;
  const Scenario& sample_;
  ModelTotals totals_;
  double best_flop_rate_ = 0;
  /// Of a switched domain that ranks fill in the usual order. 0: it is not as simple as that.
  int domain_ = 0;
  bool is_aligned_ = false;
  std::map<std::string, Kin> kin_;
  mutable std::map<int, double> speeds_;
};

}  // namespace stepcast
