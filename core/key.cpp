#include "core/key.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <array>

#include "core/error.h"
#include "core/plain_text.h"

namespace stepcast {
namespace {

template <class Names>
bool is_named_in(const Names& names, std::string_view text) {
  return std::ranges::any_of(names, [&](std::string_view name) { return same_name(name, text); });
}

std::string range_advice(const ValueType& type) {
  if (type.min == type.max) return fmt::format("Only {} is known.", type.min);
  return fmt::format("Give a value from {} to {}.", type.min, type.max);
}

/// Its errors continue "KEY is VALUE, ".
void check_against_type(const ValueType& type, std::string_view text) {
  using Kind = ValueType::Kind;
  if (type.kind == Kind::flag) parse_flag(text);
  if (type.kind == Kind::choice && !is_named_in(type.choices, text)) {
    throw InputError(fmt::format("which is {}. Use {}.",
                                 is_named_in(type.planned, text) ? "not built yet" : "unknown",
                                 one_of(type.choices)));
  }
  if (type.min.empty()) return;

  double value = 0;
  try {
    value = parse_magnitude(type.kind, text);
  } catch (const InputError& error) {
    if (type.kind != Kind::count && type.kind != Kind::number) throw;
    throw InputError(fmt::format("{} {}", error.what(), range_advice(type)));
  }
  if (value < parse_magnitude(type.kind, type.min) || value > parse_magnitude(type.kind, type.max))
    throw InputError("which is out of range. " + range_advice(type));
}

}  // namespace

std::optional<bool> as_flag(std::string_view text) {
  if (is_named_in(std::array{"true", "yes", "on"}, text)) return true;
  if (is_named_in(std::array{"false", "no", "off"}, text)) return false;
  return std::nullopt;
}

bool parse_flag(std::string_view text) {
  if (const std::optional<bool> flag = as_flag(text)) return *flag;
  throw InputError("which is not a switch. Use true or false.");
}

double parse_ratio(std::string_view text) {
  const std::size_t colon = text.find(':');
  if (colon == std::string_view::npos) return parse_number(text);
  const double below = parse_number(trimmed(text.substr(colon + 1)));
  if (below <= 0) throw InputError("which is no ratio. Write it like 3:1.");
  return parse_number(trimmed(text.substr(0, colon))) / below;
}

double parse_magnitude(ValueType::Kind kind, std::string_view text) {
  using Kind = ValueType::Kind;
  if (kind == Kind::count) return static_cast<double>(parse_count(text));
  if (kind == Kind::bytes) return static_cast<double>(parse_bytes(text).count());
  if (kind == Kind::bandwidth) return parse_bandwidth(text).per_second;
  if (kind == Kind::duration) return in_seconds(parse_duration(text));
  if (kind == Kind::flop_rate) return parse_flop_rate(text).per_second;
  if (kind == Kind::period) return parse_period(text);
  if (kind == Kind::power) return parse_power(text);
  return kind == Kind::ratio ? parse_ratio(text) : parse_number(text);
}

Keys join_keys(std::initializer_list<Keys> tables) {
  Keys all;
  for (const Keys& table : tables) all.insert(all.end(), table.begin(), table.end());
  return all;
}

void check_value(const Key& key, std::string_view text) {
  try {
    check_against_type(key.type, text);
    // Where people write 42.000 for a price, it would be read as 42.
    constexpr std::string_view thousands = ".000";
    if (key.type.kind == ValueType::Kind::count && text.ends_with(thousands) &&
        parse_count(key.type.max) >= 1'000'000'000'000)
      throw InputError("whose point could mark thousands or decimals. Leave it out.");
  } catch (const InputError& error) {
    throw InputError(
        fmt::format("{} is '{}', {}", key.name, excerpt(std::string(text)), error.what()));
  }
}

std::string accepted_values(const ValueType& type) {
  if (type.kind == ValueType::Kind::flag) return "true, false";
  if (type.kind == ValueType::Kind::choice) return fmt::to_string(fmt::join(type.choices, ", "));
  if (type.min == type.max) return std::string(type.min);
  return fmt::format("{} to {}", type.min, type.max);
}

}  // namespace stepcast
