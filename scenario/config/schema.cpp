#include "scenario/config/schema.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <unordered_map>

#include "core/error.h"
#include "core/plain_text.h"
#include "core/quantity.h"
#include "core/text.h"
#include "scenario/config/unbuilt.h"

namespace stepcast {
namespace {

using Kind = ValueType::Kind;

template <class Names>
bool is_among(std::string_view text, const Names& names) {
  return std::ranges::any_of(names, [&](std::string_view name) { return same_name(name, text); });
}

bool is_true(std::string_view text) { return is_among(text, std::array{"true", "yes", "on"}); }
bool is_false(std::string_view text) { return is_among(text, std::array{"false", "no", "off"}); }

double magnitude(Kind kind, std::string_view text) {
  switch (kind) {
    case Kind::count:
      return static_cast<double>(parse_count(text));
    case Kind::bytes:
      return static_cast<double>(parse_bytes(text).count());
    case Kind::bandwidth:
      return parse_bandwidth(text).per_second;
    case Kind::duration:
      return in_seconds(parse_duration(text));
    case Kind::flop_rate:
      return parse_flop_rate(text).per_second;
    case Kind::period:
      return parse_period(text);
    case Kind::ratio:
      return parse_ratio(text);
    case Kind::power:
      return parse_power(text);
    default:
      return parse_number(text);
  }
}

std::string range_of(const ValueType& type) {
  if (type.least == type.most) return fmt::format("Only {} is known.", type.least);
  return fmt::format("Give a value from {} to {}.", type.least, type.most);
}

/// Its errors continue "KEY is VALUE, ".
void check_against_type(const Key& key, const std::string& text) {
  const ValueType& type = key.type;
  switch (type.kind) {
    case Kind::text:
    case Kind::path:
    case Kind::list:
    case Kind::records:
      return;
    case Kind::flag:
      parse_flag(text);
      return;
    case Kind::choice:
      if (is_among(text, type.choices)) return;
      throw InputError(fmt::format("which is {}. Use {}.",
                                   is_unbuilt_value(key.name, text) ? "not built yet" : "unknown",
                                   one_of(type.choices)));
    default:
      break;
  }

  double value = 0;
  try {
    value = magnitude(type.kind, text);
  } catch (const InputError& error) {
    if (type.kind != Kind::count && type.kind != Kind::number) throw;
    throw InputError(fmt::format("{} {}", error.what(), range_of(type)));
  }
  if (value < magnitude(type.kind, type.least) || value > magnitude(type.kind, type.most)) {
    throw InputError("which is out of range. " + range_of(type));
  }
}

}  // namespace

const Key* find_key(std::string_view name) {
  static const auto by_name = [] {
    std::unordered_map<std::string_view, const Key*> all;
    for (const Key& key : config_keys()) all.emplace(key.name, &key);
    return all;
  }();
  const auto found = by_name.find(name);
  return found == by_name.end() ? nullptr : found->second;
}

const Section* find_section(std::string_view name) {
  const auto found = std::ranges::find(config_sections(), name, &Section::name);
  return found == config_sections().end() ? nullptr : &*found;
}

bool is_key_prefix(std::string_view name) {
  const std::string dotted = std::string(name) + ".";
  return std::ranges::any_of(config_keys(),
                             [&](const Key& key) { return key.name.starts_with(dotted); });
}

double parse_ratio(std::string_view text) {
  const std::size_t colon = text.find(':');
  if (colon == std::string_view::npos) return parse_number(text);
  const double below = parse_number(trimmed(text.substr(colon + 1)));
  if (below <= 0) throw InputError("which is no ratio. Write it like 3:1.");
  return parse_number(trimmed(text.substr(0, colon))) / below;
}

bool parse_flag(std::string_view text) {
  if (is_true(text)) return true;
  if (is_false(text)) return false;
  throw InputError("which is not a switch. Use true or false.");
}

void check_value(const Key& key, const std::string& text) {
  if (key.name == "parallel.sp" && (is_true(text) || is_false(text))) {
    throw InputError(fmt::format(
        "parallel.sp is {0}, but it counts the ranks that split each sequence (context "
        "parallelism), as in sp: 2. For Megatron's switch, which splits norms and residuals over "
        "tp, write sequence_parallel: {0}.",
        text));
  }
  try {
    check_against_type(key, text);
  } catch (const InputError& error) {
    throw InputError(fmt::format("{} is '{}', {}", key.name, excerpt(text), error.what()));
  }
}

}  // namespace stepcast
