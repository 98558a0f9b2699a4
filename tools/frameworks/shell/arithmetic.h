#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <string_view>

namespace stepcast::shell {

using Number = std::optional<std::int64_t>;

/// The inside of `$(( ))`, with + - * / % ** << >> and comparisons. Nothing if it has another
/// operator, overflows, divides by zero, or names a variable that `variable` doesn't know.
Number calculate(std::string_view expression,
                 const std::function<Number(const std::string&)>& variable);

/// Nothing unless the whole text is a decimal integer.
Number to_number(std::string_view text);

/// The length of the variable's name that starts the text, or 0.
std::size_t name_length(std::string_view text);

}  // namespace stepcast::shell
