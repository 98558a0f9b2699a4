#pragma once

#include <string>
#include <string_view>

namespace stepcast {

/// Throws an InputError without a place if the brackets of this JSON are nested deeper than any
/// real file's. The library copies a value by recursion, which they would crash.
void check_json_depth(std::string_view text);

/// The text with quotes around each bare `Infinity`, `-Infinity` and `NaN`. Python writes those,
/// though JSON has no such numbers.
std::string quote_non_finite(std::string_view text);

}  // namespace stepcast
