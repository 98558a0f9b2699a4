#pragma once

#include <string>

namespace stepcast {

/// Shortens the text to `max_length`, and escapes it for a quoted DOT name or label.
std::string dot_text(const std::string& text, std::size_t max_length = 1000);

}  // namespace stepcast
