#include "results/dot/dot_text.h"

#include "core/plain_text.h"

namespace stepcast {

std::string dot_text(const std::string& text, std::size_t longest) {
  std::string escaped;
  for (const char letter : excerpt(text, longest)) {
    if (letter == '"' || letter == '\\') escaped += '\\';
    escaped += letter;
    if (letter == '&') escaped += "amp;";  // Graphviz reads entities.
  }
  return escaped;
}

}  // namespace stepcast
