#pragma once

// Results as text for a person.

#include <iosfwd>

#include "scenario/lone_collective.h"
#include "scenario/remedies.h"
#include "workload/numeric/verify.h"

namespace stepcast {

/// `remedies` matter only if the job doesn't fit.
void write_run_summary(std::ostream& out, const Scenario& scenario, const Prediction& prediction,
                       const std::vector<Remedy>& remedies);

void write_collective_summary(std::ostream& out, const LoneCollective& collective,
                              const CollectiveTiming& timing);

/// `checked` is the shrunken job.
void write_verify_summary(std::ostream& out, const Job& checked, const Verification& verification);

/// The presets' names, by kind.
void write_preset_list(std::ostream& out);

}  // namespace stepcast
