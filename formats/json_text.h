#pragma once

#include <nlohmann/json.hpp>
#include <string>

namespace stepcast {

/// A JSON file's value. It may have comments, and Python's `Infinity` and `NaN`, which become
/// strings. Throws an InputError that names the line and the cause.
/// The library takes quadratic time to pass a list of objects by a `watcher`.
nlohmann::json parse_json(const std::string& text, const std::string& source,
                          const nlohmann::json::parser_callback_t& watcher = nullptr);

/// The number of the line that holds this byte.
int line_at(const std::string& text, std::size_t offset);

/// The library's message, without its code in brackets.
std::string json_cause(const nlohmann::json::exception& error);

}  // namespace stepcast
