#pragma once

// What `run` knows from the config and a program doesn't hold. A trace carries it in its metadata,
// so that its replay can give the same results.

#include "scenario/simulate.h"
#include "tools/traces/chakra/trace.h"

namespace stepcast {

struct JobFacts {
  ModelTotals totals;
  double step_tokens = 0;
  DataType precision = DataType::bf16;
  /// Of the trace's own stage.
  BlockSizes block_sizes;
};

/// Also adds the software profile, as the YAML of its section under "software".
void put_job_facts(const Scenario& scenario, const Prediction& prediction, const BlockSizes& sizes,
                   chakra::Extras& metadata);
/// Throws an InputError if they are missing or damaged.
JobFacts job_facts_in(const chakra::Extras& metadata);

}  // namespace stepcast
