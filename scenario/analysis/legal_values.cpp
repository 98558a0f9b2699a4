#include "scenario/analysis/legal_values.h"

#include <algorithm>

#include "core/work_context.h"
#include "scenario/config/changes.h"
#include "scenario/scenario.h"

namespace stepcast {
namespace {

/// Every count this near is tried. Beyond that, only multiples of ever larger powers of two are.
constexpr std::int64_t dense_counts = 64;

bool is_legal_with(const Settings& given, const std::string& key, const std::string& value) {
  throw_if_cancelled();
  try {
    read_scenario(changed(given, {{key, value}}));
    return true;
  } catch (const InputError&) {
    return false;
  }
}

std::vector<std::string> legal_counts(const Settings& given, const Key& key) {
  const std::int64_t value = parse_count(given.text(key.name));
  const std::int64_t lowest = parse_count(key.type.min);
  const std::int64_t highest =
      std::min(parse_count(key.type.max), 4 * std::min<std::int64_t>(value, INT32_MAX) + 4096);
  std::vector<std::string> found;
  for (const int direction : {-1, 1}) {
    std::int64_t stride = 1;
    for (std::int64_t other = value + direction; other >= lowest && other <= highest;) {
      if (is_legal_with(given, key.name, std::to_string(other))) {
        found.push_back(std::to_string(other));
        break;
      }
      const std::int64_t reach = direction < 0 ? std::min(other, value - other) : other - value;
      while (stride > 1 && reach < dense_counts * stride / 2) stride /= 2;
      if (reach >= dense_counts * stride && other % (2 * stride) == 0) stride *= 2;
      other += direction * stride;
    }
  }
  return found;
}

}  // namespace

std::vector<std::string> legal_values(const Settings& given, const std::string& key) {
  using Kind = ValueType::Kind;
  const Key* declared = find_key(key);
  if (declared == nullptr || declared->name != key || !given.has(key)) return {};
  if (declared->type.kind == Kind::count) return legal_counts(given, *declared);
  KeyValues values;
  if (declared->type.kind == Kind::flag) values = {"true", "false"};
  if (declared->type.kind == Kind::choice) values = declared->type.choices;
  std::erase_if(values,
                [&](const std::string& value) { return !is_legal_with(given, key, value); });
  return values;
}

}  // namespace stepcast
