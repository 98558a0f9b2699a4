#include "results/dot/dot_text.h"

#include "core/plain_text.h"

namespace stepcast {

std::string dot_text(const std::string& text, std::size_t max_length) {
  std::string escaped;
  for (const char character : excerpt(text, max_length)) {
    if (character == '"' || character == '\\') escaped += '\\';
    escaped += character;
    if (character == '&') escaped += "amp;";  // Graphviz reads entities.
  }
  return escaped;
}

}  // namespace stepcast
