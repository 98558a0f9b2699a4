#pragma once

#include <fmt/format.h>

#include <string>
#include <vector>

#include "core/error.h"
#include "core/integers.h"

namespace stepcast {

/// Adds one warning for all the rows, placed at the first.
inline void warn_of_skipped_rows(const std::vector<Location>& rows, std::string_view reason,
                                 std::vector<std::string>& warnings) {
  if (rows.empty()) return;
  warnings.push_back(
      fmt::format("{}: {}, and is skipped{}.", rows.front().text(), reason,
                  length(rows) > 1 ? fmt::format(" with {} more like it", length(rows) - 1) : ""));
}

}  // namespace stepcast
