#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace stepcast {

/// The candidate that `word` is likely to be a misspelling of: at most a third of its letters
/// differ, not counting letter case, `-` for `_`, or the dotted sections that both start with.
std::optional<std::string> close_match(std::string_view word,
                                       const std::vector<std::string>& candidates);

/// " Did you mean MATCH?", with its leading space. Empty if no candidate is close.
std::string did_you_mean(std::string_view word, const std::vector<std::string>& candidates);

}  // namespace stepcast
