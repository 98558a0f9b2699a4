#pragma once

#include <optional>

#include "scenario/simulate.h"

namespace stepcast {

/// The step under the split that balances the stages' times, if that is at least 5% faster than the
/// job's own split and fits as well as it does.
std::optional<Prediction> find_faster_split(const Scenario& scenario, const Prediction& prediction);

}  // namespace stepcast
