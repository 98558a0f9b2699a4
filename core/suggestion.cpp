#include "core/suggestion.h"

#include <algorithm>
#include <numeric>

#include "core/text.h"

namespace stepcast {
namespace {

/// The Damerau-Levenshtein distance (optimal string alignment).
std::size_t edit_distance(std::string_view a, std::string_view b) {
  std::vector<std::vector<std::size_t>> edits(a.size() + 1, std::vector<std::size_t>(b.size() + 1));
  std::iota(edits[0].begin(), edits[0].end(), 0);
  for (std::size_t i = 1; i <= a.size(); ++i) {
    edits[i][0] = i;
    for (std::size_t j = 1; j <= b.size(); ++j) {
      edits[i][j] = std::min({edits[i - 1][j - 1] + (a[i - 1] == b[j - 1] ? 0 : 1),
                              edits[i - 1][j] + 1, edits[i][j - 1] + 1});
      if (i > 1 && j > 1 && a[i - 1] == b[j - 2] && a[i - 2] == b[j - 1])
        edits[i][j] = std::min(edits[i][j], edits[i - 2][j - 2] + 1);
    }
  }
  return edits.back().back();
}

std::string normalised_name(std::string_view name) {
  // The distance takes quadratic time, and a damaged file can hold a name of any length.
  std::string spelling = lowercase(name.substr(0, 100));
  std::ranges::replace(spelling, '-', '_');
  return spelling;
}

/// Removes the dotted sections that both start with.
void drop_shared_sections(std::string_view& a, std::string_view& b) {
  for (std::size_t dot = a.find('.');
       dot != std::string_view::npos && b.starts_with(a.substr(0, dot + 1)); dot = a.find('.')) {
    a.remove_prefix(dot + 1);
    b.remove_prefix(dot + 1);
  }
}

}  // namespace

std::optional<std::string> close_match(std::string_view word,
                                       const std::vector<std::string>& candidates) {
  const std::string typed = normalised_name(word);
  std::optional<std::string> best;
  std::size_t best_distance = typed.size();
  for (const std::string& candidate : candidates) {
    const std::string known = normalised_name(candidate);
    std::string_view a = typed;
    std::string_view b = known;
    drop_shared_sections(a, b);
    const std::size_t distance = edit_distance(a, b);
    if (3 * distance > std::max(a.size(), b.size()) || distance >= best_distance) continue;
    best_distance = distance;
    best = candidate;
  }
  return best;
}

std::string did_you_mean(std::string_view word, const std::vector<std::string>& candidates) {
  const std::optional<std::string> match = close_match(word, candidates);
  return match ? " Did you mean " + *match + "?" : "";
}

}  // namespace stepcast
