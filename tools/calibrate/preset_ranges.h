#pragma once

#include "tools/calibrate/ranges.h"

namespace stepcast {

/// The values of the `software.range` keys, by profile and key.
std::map<std::string, std::map<std::string, std::string>> state_ranges(const RunFit& fit,
                                                                       const CrossValidation& cross,
                                                                       const UnseenDevices& unseen);

}  // namespace stepcast
