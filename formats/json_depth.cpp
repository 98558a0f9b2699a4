#include "formats/json_depth.h"

#include <algorithm>

#include "core/error.h"

namespace stepcast {

void check_json_depth(std::string_view text) {
  constexpr int deepest = 64;
  int depth = 0;
  bool in_string = false;
  for (std::size_t at = 0; at < text.size(); ++at) {
    const char letter = text[at];
    if (letter == '"') {
      in_string = !in_string;
    } else if (in_string) {
      if (letter == '\\') ++at;
    } else if (letter == '/') {
      // A comment may hold quotes and brackets.
      const bool is_block = text.substr(at).starts_with("/*");
      at = std::min(text.find(is_block ? "*/" : "\n", at + 2), text.size()) + (is_block ? 1 : 0);
    } else if (letter == '[' || letter == '{') {
      if (++depth > deepest)
        throw InputError("its brackets are nested too deeply. The limit is 64 levels.");
    } else if (letter == ']' || letter == '}') {
      --depth;
    }
  }
}

}  // namespace stepcast
