#include "scenario/config/checks.h"

#include <fmt/format.h>

#include "core/lists.h"

namespace stepcast {

void require_divisor(const Settings& settings, std::string_view key, std::int64_t whole,
                     std::string_view whole_name, std::string_view hint) {
  const int part = settings.count(key);
  if (whole % part == 0) return;
  throw settings.error(
      {key, whole_name},
      fmt::format("{} is {}, which does not divide {} ({}). {}{}", key, part, whole_name, whole,
                  try_instead(part, whole, [&](std::int64_t n) { return whole % n == 0; }), hint));
}

void require_divisor(const Settings& settings, std::string_view key, std::string_view whole_key,
                     std::string_view hint) {
  require_divisor(settings, key, settings.count(whole_key), whole_key, hint);
}

void require_multiple(const Settings& settings, std::string_view key, std::int64_t unit,
                      const std::string& unit_name, std::string_view other_key) {
  const int value = settings.count(key);
  if (value % unit == 0) return;
  const std::int64_t below = value / unit * unit;
  throw settings.error(
      {key, other_key},
      fmt::format("{} is {}, which is not a multiple of {} ({}). Try {}{}.", key, value, unit_name,
                  unit, below > 0 ? fmt::format("{} or ", below) : "", below + unit));
}

int checked_count(const std::string& name, const std::string& text, std::int64_t min,
                  std::int64_t max) {
  check_value({name, key_type::count(std::to_string(min), std::to_string(max))}, text);
  return static_cast<int>(parse_count(text));
}

std::vector<std::string> checked_choices(const Settings& settings, const std::string& key,
                                         const std::vector<std::string>& choices) {
  const std::vector<std::string> items = split(settings.text(key), ", ");
  for (const std::string& item : items) {
    if (contains(choices, item)) continue;
    at_location(settings.at(key).where,
                [&] { check_value({"an item of " + key, key_type::choice(choices)}, item); });
  }
  return items;
}

void forbid(const Settings& settings, std::initializer_list<std::string_view> keys,
            std::string_view needed) {
  for (const std::string_view key : keys) {
    if (!settings.has(key)) continue;
    throw settings.error({key},
                         fmt::format("{} is {}, but it applies only with {}. Remove the key.", key,
                                     settings.text(key), needed));
  }
}

}  // namespace stepcast
