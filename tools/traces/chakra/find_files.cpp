#include "tools/traces/chakra/find_files.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <map>

#include "core/error.h"
#include "core/files.h"
#include "core/text.h"

namespace stepcast::chakra {
namespace {

namespace fs = std::filesystem;

/// By rank, the files that fit. The rank may be in a folder's name, and is padded in any way unless
/// the pattern has a width.
std::map<Rank, fs::path> numbered_files(const RankPattern& pattern) {
  const fs::path folder = fs::path(pattern.before).parent_path();
  const std::string start = fs::path(pattern.before).filename().string();
  const std::string end = pattern.after.substr(0, pattern.after.find('/'));
  std::map<Rank, fs::path> files;
  std::error_code unreadable;
  for (const fs::directory_entry& entry :
       fs::directory_iterator(folder.empty() ? "." : folder, unreadable)) {
    const std::string name = entry.path().filename().string();
    if (name.size() <= start.size() + end.size() || !name.starts_with(start) ||
        !name.ends_with(end))
      continue;
    const std::string number = name.substr(start.size(), name.size() - start.size() - end.size());
    if (number.size() > 9 || !is_digits(number)) continue;
    const Rank rank = std::stoi(number);
    const fs::path path = fmt::format("{}{}{}", pattern.before, number, pattern.after);
    if (pattern.width > 0 && path != pattern.of(rank)) continue;
    if (end != pattern.after && !path_exists(path)) continue;
    if (const auto [other, is_new] = files.emplace(rank, path); !is_new) {
      throw InputError(fmt::format("{} and {} are both rank {}'s trace. Remove one of their sets.",
                                   std::min(path, other->second).string(),
                                   std::max(path, other->second).string(), rank));
    }
  }
  return files;
}

}  // namespace

std::optional<RankPattern> RankPattern::in(const std::string& text) {
  for (int at = length(text) - 2; at >= 0; --at) {
    const std::string field = text.substr(at, 4);
    if (field.starts_with("%d")) return RankPattern{text.substr(0, at), text.substr(at + 2)};
    if (field.size() == 4 && field.starts_with("%0") && field[2] >= '1' && field[2] <= '9' &&
        field[3] == 'd')
      return RankPattern{text.substr(0, at), text.substr(at + 4), field[2] - '0'};
  }
  return std::nullopt;
}

std::string RankPattern::of(Rank rank) const {
  return fmt::format("{}{:0{}}{}", before, rank, std::max(1, width), after);
}

std::string default_group_file(const std::string& prefix) {
  std::string stem = RankPattern::in(prefix).value_or(RankPattern{prefix}).before;
  stem.erase(stem.find_last_not_of("._-") + 1);
  return stem + (stem.empty() || stem.ends_with('/') ? "groups.json" : ".json");
}

std::vector<fs::path> find_trace_files(const std::string& prefix) {
  std::vector<RankPattern> patterns;
  if (const std::optional<RankPattern> given = RankPattern::in(prefix)) {
    patterns = {*given};
  } else {
    for (const char* ending : {".et", ".eg", ".json", ".et.gz", ".eg.gz", ".json.gz"})
      patterns.push_back({prefix + '.', ending});
  }
  RankPattern chosen = patterns.front();
  std::map<Rank, fs::path> numbered;
  std::vector<std::string> sets;
  for (const RankPattern& pattern : patterns) {
    std::map<Rank, fs::path> found = numbered_files(pattern);
    if (found.empty()) continue;
    sets.push_back(fmt::format("{}%d{}", pattern.before, pattern.after));
    numbered = std::move(found);
    chosen = pattern;
  }
  if (sets.size() > 1) {
    throw InputError(fmt::format("{} matches several sets of traces: {}. Give one of these names.",
                                 prefix, fmt::join(sets, " and ")));
  }
  std::vector<fs::path> files;
  for (const auto& [rank, path] : numbered) {
    if (rank != length(files)) {
      throw InputError(
          {chosen.of(length(files))},
          fmt::format("rank {} has no trace, though rank {} has.", files.size(), rank));
    }
    files.push_back(path);
  }
  if (!files.empty()) return files;
  if (std::error_code unreadable; fs::is_regular_file(prefix, unreadable)) return {prefix};
  throw InputError(
      fmt::format("there is no trace {}. Give the names' start, without the rank.", chosen.of(0)));
}

}  // namespace stepcast::chakra
