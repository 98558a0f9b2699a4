#pragma once

// Variations of a config, and helpers that list the ones that a planner tries.

#include <functional>
#include <set>

#include "core/integers.h"
#include "core/lists.h"
#include "core/quantity.h"
#include "scenario/config/settings.h"

namespace stepcast {

/// New values for some keys.
using Changes = std::map<std::string, std::string>;
/// The values to try for one key. An empty text leaves the key at its default.
using KeyValues = std::vector<std::string>;

inline Settings changed(Settings settings, const Changes& changes) {
  for (const auto& [key, value] : changes) settings.set(key, value);
  return settings;
}

inline int count_in(const Changes& changes, const std::string& key) {
  return static_cast<int>(parse_count(changes.at(key)));
}

/// The degree that is left for the other axes. It is 1 if `degrees` don't divide the devices, which
/// reading the layout then reports.
inline int remaining_degree(int devices, const Changes& degrees) {
  std::int64_t taken = 1;
  for (const auto& entry : degrees) taken = checked_multiply(taken, parse_count(entry.second));
  return devices % taken == 0 ? static_cast<int>(devices / taken) : 1;
}

/// The divisors of `whole` that satisfy `suits`, in ascending order.
template <class Suits = bool (*)(int)>
std::vector<int> divisors_of(int whole, Suits suits = [](int) { return true; }) {
  std::vector<int> all;
  for (int low = 1; low <= whole / low; ++low) {
    if (whole % low == 0) all.insert(all.end(), {low, whole / low});
  }
  sort_unique(all);
  std::erase_if(all, std::not_fn(suits));
  return all;
}

/// The same, as a key's values.
template <class Suits = bool (*)(int)>
KeyValues divisors(int whole, Suits suits = [](int) { return true; }) {
  KeyValues texts;
  for (const int divisor : divisors_of(whole, suits)) texts.push_back(std::to_string(divisor));
  return texts;
}

/// Experts are either whole or split as the dense layers are.
inline KeyValues expert_tp_values(const Changes& mesh) {
  return count_in(mesh, "parallel.tp") > 1 ? KeyValues{"1", mesh.at("parallel.tp")}
                                           : KeyValues{"1"};
}

/// Replaces each variation by one copy for each value that `values_for` gives its `key`.
template <class ValuesFor>
void vary_key(std::vector<Changes>& all, const std::string& key, ValuesFor values_for) {
  std::vector<Changes> varied;
  for (Changes& so_far : all) {
    const KeyValues values = values_for(so_far);
    if (values.empty()) continue;
    varied.insert(varied.end(), values.size() - 1, so_far);
    varied.push_back(std::move(so_far));
    for (auto each = varied.end() - length(values); const std::string& value : values) {
      if (!value.empty()) (*each)[key] = value;
      ++each;
    }
  }
  all = std::move(varied);
}

}  // namespace stepcast
