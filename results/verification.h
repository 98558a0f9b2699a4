#pragma once

// What `verify` prints. `checked` is the shrunken job.

#include "results/record.h"
#include "workload/verify/verify.h"

namespace stepcast {

Record verify_record(const Job& checked, const Verification& verification);
void write_verify_summary(std::ostream& out, const Job& checked, const Verification& verification);

}  // namespace stepcast
