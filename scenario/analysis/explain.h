#pragma once

#include "scenario/simulate.h"

namespace stepcast {

/// Why a step takes the time and the memory that it does.
struct Explanation {
  /// One kind of work on the critical path. Only communication has an axis.
  struct PathPart {
    std::string work;
    std::string axis;
    Duration time;
  };
  struct Doubling {
    std::string resource;
    Duration step_time;
  };

  /// A chain of tasks through the whole step, each held up by the one before. Longest part first.
  std::vector<PathPart> critical_path;
  /// What the fullest device holds at its peak, summed over layers and micro-batches. Largest
  /// first.
  std::vector<NamedBytes> peak_tensors;
  /// The step, simulated again with each resource's rate doubled in turn.
  std::vector<Doubling> doublings;
};

/// The class of the ranks whose memory the results give.
int fullest_class(const Prediction& prediction);

/// The prediction must have timelines.
Explanation explain(const Scenario& scenario, const Prediction& prediction);

}  // namespace stepcast
