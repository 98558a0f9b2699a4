#pragma once

// The profiles of several ranks of one job.

#include "tools/traces/kineto/profile.h"

namespace stepcast::kineto {

/// Reads the files side by side. Throws an InputError unless they are of one run, with each rank
/// at most once.
std::vector<RankProfile> read_ranks(const std::vector<std::string>& paths,
                                    std::vector<std::string>& warnings);

}  // namespace stepcast::kineto
