#pragma once

// What `collective` prints.

#include "results/record.h"
#include "scenario/single_collective.h"

namespace stepcast {

Record collective_record(const SingleCollective& collective, const CollectiveTiming& timing);
void write_collective_summary(std::ostream& out, const SingleCollective& collective,
                              const CollectiveTiming& timing);

}  // namespace stepcast
