#include "tools/frameworks/common/plain_config.h"

#include <fmt/ranges.h>

#include "core/lists.h"
#include "core/quantity.h"
#include "core/text.h"

namespace stepcast {
namespace {

using Kind = ValueType::Kind;

std::string usual_spelling(const ValueType& type, const std::string& text) {
  if (type.kind == Kind::flag) return parse_flag(text) ? "true" : "false";
  if (type.kind == Kind::count) return std::to_string(parse_count(text));
  if (type.kind == Kind::number) return fmt::format("{}", parse_number(text));
  for (const std::string& choice : type.choices) {
    if (same_name(choice, text)) return choice;
  }
  return text;
}

bool is_set_of_names(std::string_view key) {
  return key.ends_with("_modules") || key.ends_with("_tensors") || key == "software.cuda_graphs" ||
         key == "software.fused_kernels";
}

std::string in_order(const std::string& names) {
  std::vector<std::string> items = split(lowercase(names), ", ");
  sort_unique(items);
  return fmt::to_string(fmt::join(items, ", "));
}

}  // namespace

PlainConfig plain_config(const Settings& settings) {
  PlainConfig config;
  for (const Key& key : config_keys()) {
    if (!settings.has(key.name)) continue;
    const std::string& text = settings.text(key.name);
    config.emplace(key.name,
                   is_set_of_names(key.name) ? in_order(text) : usual_spelling(key.type, text));
  }
  return config;
}

}  // namespace stepcast
