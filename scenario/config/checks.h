#pragma once

// Checks between keys, whose errors suggest values that would pass.

#include <algorithm>

#include "scenario/config/settings.h"

namespace stepcast {

/// "Try 4 or 8.": the values nearest to `value`, on either side, for which `works` holds.
template <class Works>
std::string try_instead(std::int64_t value, std::int64_t max, Works works) {
  std::vector<std::string> found;
  for (const int step : {-1, 1}) {
    std::int64_t other = std::min(value + step, max);
    while (other >= 1 && other <= max && !works(other)) other += step;
    const std::string text = std::to_string(other);
    if (other >= 1 && other <= max && std::ranges::count(found, text) == 0) found.push_back(text);
  }
  return "Try " + one_of(found) + ".";
}

/// The value of `key` must divide `whole`, which the message calls `whole_name`. If that is a key
/// too, the error may be placed there.
void require_divisor(const Settings& settings, std::string_view key, std::int64_t whole,
                     std::string_view whole_name, std::string_view hint = "");
void require_divisor(const Settings& settings, std::string_view key, std::string_view whole_key,
                     std::string_view hint = "");

void require_multiple(const Settings& settings, std::string_view key, std::int64_t unit,
                      const std::string& unit_name, std::string_view other_key);

/// Parses a whole number inside a larger value, such as a list. Throws an InputError without a
/// location, which calls the number `name`, unless it lies between `min` and `max`.
int checked_count(const std::string& name, const std::string& text, std::int64_t min,
                  std::int64_t max);

/// The items of a list. Throws an InputError unless each is among `choices`.
std::vector<std::string> checked_choices(const Settings& settings, const std::string& key,
                                         const std::vector<std::string>& choices);

/// Refuses any of these keys that is set, because it would have no effect without `needed`.
void forbid(const Settings& settings, std::initializer_list<std::string_view> keys,
            std::string_view needed);

}  // namespace stepcast
