#pragma once

#include "scenario/config/settings.h"

namespace stepcast {

/// Values of `key` with which the config is legal, if it is illegal as given. For a count, they are
/// the nearest below and above its value. For a choice or a switch, they are all that work.
std::vector<std::string> legal_values(const Settings& given, const std::string& key);

}  // namespace stepcast
