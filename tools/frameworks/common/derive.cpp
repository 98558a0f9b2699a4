#include "tools/frameworks/common/derive.h"

#include <fmt/ranges.h>

#include "core/plain_text.h"
#include "core/text.h"

namespace stepcast {

void derive_keys(Imported& config, const std::vector<std::string>& keys, const Location& where,
                 const std::function<void()>& rule) {
  try {
    rule();
  } catch (const Undetermined& cause) {
    std::vector<std::string> open = keys;
    std::erase_if(open, [&](const std::string& key) { return config.find(key) != nullptr; });
    for (const std::string& key : open) config.set({key, "", where});
    config.undetermined.push_back(
        fmt::format("{}: {}", fmt::join(open.empty() ? keys : open, ", "), cause.what()));
  }
}

std::vector<ImportedValue> commented_keys(std::string_view text, const std::string& path) {
  std::vector<ImportedValue> values;
  for (int number = 1; !text.empty(); ++number) {
    const std::string line = trimmed(take_line(text));
    const std::size_t equals = line.find('=');
    if (!line.starts_with(key_comment) || equals == std::string::npos) continue;
    values.push_back({trimmed(line.substr(key_comment.size(), equals - key_comment.size())),
                      trimmed(line.substr(equals + 1)),
                      {path, number}});
  }
  return values;
}

}  // namespace stepcast
