#pragma once

#include <string>

namespace stepcast {

/// What goes between the quotes of a DOT name or label that shows just this text, cut to `longest`.
std::string dot_text(const std::string& text, std::size_t longest = 1000);

}  // namespace stepcast
