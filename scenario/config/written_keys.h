#pragma once

// A config's keys as a user would write them, without what bases and defaults add.

#include "scenario/config/settings.h"

namespace stepcast {

/// Nested YAML. A key without a text is written without a value, so that reading it is an error.
std::string written_yaml(const Settings::Map& values);

/// The value as `--set` takes it.
inline std::string override_text(const Setting& setting) {
  return setting.is_list ? "[" + setting.text + "]" : setting.text;
}

}  // namespace stepcast
