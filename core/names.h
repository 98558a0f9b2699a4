#pragma once

// The names that users type and read for an enum's values. An enum opts in by specialising
// `enum_names` with its names in declaration order.

#include <array>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "core/text.h"

namespace stepcast {

template <class Enum>
inline constexpr auto enum_names = nullptr;

template <class Enum>
constexpr std::string_view name_of(Enum value) {
  return enum_names<Enum>.at(static_cast<std::size_t>(value));
}

template <class Enum>
std::vector<std::string> all_names() {
  return {enum_names<Enum>.begin(), enum_names<Enum>.end()};
}

template <class Enum>
std::optional<Enum> from_name(std::string_view name) {
  for (std::size_t i = 0; i < enum_names<Enum>.size(); ++i) {
    if (same_name(name, enum_names<Enum>[i])) return static_cast<Enum>(i);
  }
  return std::nullopt;
}

}  // namespace stepcast
