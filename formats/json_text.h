#pragma once

#include <nlohmann/json.hpp>
#include <string>

namespace stepcast {

/// A JSON file's value. It may have comments, and Python's `Infinity` and `NaN`, which become
/// strings. Throws an InputError that names the line and the cause.
/// With a `callback`, the library takes quadratic time over a list of objects.
nlohmann::json parse_json(const std::string& text, const std::string& source,
                          const nlohmann::json::parser_callback_t& callback = nullptr);

/// Throws an InputError without a location if the JSON is nested deeper than any real file. The
/// library copies values recursively, so such input would overflow the stack.
void check_json_depth(std::string_view text);

/// The library's message, without its code in brackets.
std::string json_cause(const nlohmann::json::exception& error);

}  // namespace stepcast
