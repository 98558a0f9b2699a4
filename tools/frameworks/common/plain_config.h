#pragma once

#include "scenario/config/settings.h"

namespace stepcast {

/// A checked config, with its defaults filled in. Counts are plain digits, switches are `true` or
/// `false`, and choices are spelt as the docs spell them.
using PlainConfig = std::map<std::string, std::string>;

PlainConfig plain_config(const Settings& settings);

}  // namespace stepcast
