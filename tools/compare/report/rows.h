#pragma once

#include "results/record.h"
#include "tools/compare/compare.h"

namespace stepcast {

std::vector<Record> comparison_records(const Study& study, const ClusterComparison& comparison);

}  // namespace stepcast
