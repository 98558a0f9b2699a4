#pragma once

#include "tools/traces/kineto/expected.h"
#include "tools/traces/kineto/steps.h"

namespace stepcast::kineto {

/// By the profile's event, its time on `to`: the recorded one, scaled as the cost model scales from
/// `from`. So a kernel stays as well or as badly written as it was, and a collective keeps its wait
/// for other ranks. A group of all ranks grows to `ranks`. Throws an InputError if that needs a
/// format or a size that is missing.
std::vector<double> retimed(const RankProfile& profile, const FastestCalls& fastest,
                            Expectation& from, Expectation& to, int ranks, bool keeps_kernels,
                            std::vector<std::string>& warnings);

}  // namespace stepcast::kineto
