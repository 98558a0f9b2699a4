#include "formats/megatron_patterns.h"

#include <algorithm>

#include "core/integers.h"
#include "core/text.h"

namespace stepcast::megatron {
namespace {

constexpr std::size_t longest = 1 << 16;
constexpr int deepest = 16;

/// The product of the `*N` that start `rest`. More than `longest` for a mistake.
std::size_t take_factors(std::string_view& rest) {
  std::size_t times = 1;
  while (rest.starts_with('*') && times <= longest) {
    const std::string_view digits = rest.substr(1, rest.find_first_not_of("0123456789", 1) - 1);
    if (digits.empty() || digits.size() > 5) return longest + 1;
    times *= std::stoul(std::string(digits));
    rest.remove_prefix(1 + digits.size());
  }
  return times;
}

/// Both languages are letters, groups in brackets, and `*N` after either. Commas and + only join.
std::optional<std::string> unroll(std::string_view& rest, int depth) {
  std::string characters;
  while (!rest.empty() && rest[0] != ')' && rest[0] != ']') {
    const char first = rest[0];
    rest.remove_prefix(1);
    if (first == ',' || first == '+') continue;
    std::optional<std::string> item = std::string(1, first);
    if (first == '(' || first == '[') {
      item = depth < deepest ? unroll(rest, depth + 1) : std::nullopt;
      if (!item || !rest.starts_with(first == '(' ? ')' : ']')) return std::nullopt;
      rest.remove_prefix(1);
    }
    const std::size_t times = take_factors(rest);
    if (times > longest || characters.size() + times * item->size() > longest) return std::nullopt;
    for (std::size_t i = 0; i < times; ++i) characters += *item;
  }
  return characters;
}

std::optional<std::string> unroll(const std::string& text, std::string_view alphabet) {
  const std::string compact = without_spaces(text);
  std::string_view rest = compact;
  std::optional<std::string> characters = unroll(rest, 0);
  if (!characters || !rest.empty() ||
      characters->find_first_not_of(alphabet) != std::string::npos) {
    return std::nullopt;
  }
  return characters;
}

}  // namespace

std::optional<std::vector<bool>> read_layer_pattern(const std::string& text) {
  const std::optional<std::string> digits = unroll(text, "01");
  if (!digits) return std::nullopt;
  std::vector<bool> pattern;
  for (const char digit : *digits) pattern.push_back(digit == '1');
  return pattern;
}

std::optional<PipelineLayout> read_pipeline_layout(const std::string& text) {
  const std::optional<std::string> characters = unroll(text, "EtmL|");
  if (!characters || characters->rfind('E') != 0 || characters->find('L') + 1 != characters->size())
    return std::nullopt;
  const std::size_t first_mtp = characters->find('m');
  if (characters->find('t', first_mtp) != std::string::npos ||
      characters->find('|', first_mtp) < characters->rfind('m'))
    return std::nullopt;
  PipelineLayout layout{{0}};
  for (const char character : *characters) {
    if (character == '|') layout.chunk_layers.push_back(0);
    if (character == 't') ++layout.chunk_layers.back();
    if (character == 'm') layout.mtp_chunk = length(layout.chunk_layers) - 1;
  }
  layout.mtp_layers = static_cast<int>(std::ranges::count(*characters, 'm'));
  return layout;
}

}  // namespace stepcast::megatron
