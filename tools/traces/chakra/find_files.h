#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "core/mesh.h"

namespace stepcast::chakra {

/// A path with %d for the rank, or with %04d and the like for one that is padded with zeros.
struct RankPattern {
  std::string before;
  std::string after;
  int width = 0;

  /// Splits the text at its last %d field, if it has one.
  static std::optional<RankPattern> in(const std::string& text);
  [[nodiscard]] std::string of(Rank rank) const;
};

/// Where the groups go unless they are named: w.json for w or w.%d.et, and groups.json for %d.et.
std::string default_group_file(const std::string& prefix);

/// The ranks' files for a prefix such as out/w, or for a pattern, in order. Throws an InputError if
/// there is none, a gap, or more than one set.
std::vector<std::filesystem::path> find_trace_files(const std::string& prefix);

}  // namespace stepcast::chakra
