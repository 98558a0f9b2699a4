#pragma once

#include <string>

#include "workload/job.h"

namespace stepcast::test {

/// Inside a property: a tiny, legal job on at most `most_ranks`, with every option drawn at random.
Job draw_job(int most_ranks);

std::string describe(const Job& job);

}  // namespace stepcast::test
