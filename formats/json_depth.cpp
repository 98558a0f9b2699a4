#include "formats/json_depth.h"

#include <algorithm>

#include "core/error.h"

namespace stepcast {
namespace {

/// Passes on the place of each byte that is in no string and no comment.
template <class Visit>
void for_each_bare_byte(std::string_view text, Visit visit) {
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
    } else {
      visit(at);
    }
  }
}

}  // namespace

void check_json_depth(std::string_view text) {
  constexpr int deepest = 64;
  int depth = 0;
  for_each_bare_byte(text, [&](std::size_t at) {
    if (text[at] == ']' || text[at] == '}') --depth;
    if ((text[at] == '[' || text[at] == '{') && ++depth > deepest)
      throw InputError("its brackets are nested too deeply. The limit is 64 levels.");
  });
}

std::string quote_non_finite(std::string_view text) {
  std::string quoted;
  std::size_t copied = 0;
  for_each_bare_byte(text, [&](std::size_t at) {
    for (const std::string_view word : {"-Infinity", "Infinity", "NaN"}) {
      if (at < copied || !text.substr(at).starts_with(word)) continue;
      quoted.append(text.substr(copied, at - copied)).append("\"").append(word).append("\"");
      copied = at + word.size();
    }
  });
  return quoted.append(text.substr(copied));
}

}  // namespace stepcast
