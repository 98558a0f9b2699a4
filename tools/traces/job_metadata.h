#pragma once

// What `run` knows from the config and a program doesn't hold. A trace carries it in its metadata,
// so that its replay can give the same results.

#include "scenario/simulate.h"
#include "tools/traces/chakra/trace.h"

namespace stepcast {

struct JobMetadata {
  ModelTotals totals;
  double step_tokens = 0;
  DataType precision = DataType::bf16;
  /// The allocator's block sizes on the trace's own stage.
  BlockSizes block_sizes;
};

/// Also adds the software profile, as the YAML of its section under "software".
void write_job_metadata(const Scenario& scenario, const Prediction& prediction,
                        const BlockSizes& sizes, chakra::StepcastAttributes& metadata);
/// Throws an InputError if they are missing or damaged.
JobMetadata read_job_metadata(const chakra::StepcastAttributes& metadata);

}  // namespace stepcast
