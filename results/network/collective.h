#pragma once

// What `collective` prints.

#include "results/record.h"
#include "scenario/lone_collective.h"

namespace stepcast {

Record collective_record(const LoneCollective& collective, const CollectiveTiming& timing);
void write_collective_summary(std::ostream& out, const LoneCollective& collective,
                              const CollectiveTiming& timing);

}  // namespace stepcast
