#pragma once

#include <array>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace stepcast {

/// A file under configs/, built into the program.
struct Preset {
  /// The whole configs at the top of configs/ are the "examples".
  std::string_view folder;
  std::string_view name;
  std::string_view text;
};

inline constexpr std::array<std::string_view, 6> preset_folders{"models",   "clusters", "devices",
                                                                "software", "recipes",  "examples"};

std::vector<Preset> all_presets();

std::optional<Preset> find_preset(std::string_view folder, std::string_view name);
std::vector<std::string> preset_names(std::string_view folder);

/// Finds a preset by "FOLDER/NAME", or by NAME alone in the first of the `preset_folders` that has
/// it. Throws an InputError if there is none.
Preset preset_called(const std::string& path);

}  // namespace stepcast
