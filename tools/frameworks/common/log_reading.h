#pragma once

#include <optional>
#include <string>
#include <vector>

namespace stepcast {

/// What a log says of steady training.
struct LogFigures {
  double step_seconds = 0;
  /// The most that any rank reported.
  std::optional<double> allocated_gib;
  std::optional<double> reserved_gib;
};

/// The positive number after each `label`. Ranks print at the same time, so a line may hold a label
/// several times.
std::vector<double> numbers_after(std::string_view label, std::string_view text);

/// The rest of the first line that holds `label`, after it. Empty if there is none.
std::string rest_of_line(std::string_view label, std::string_view text);

/// The median of what the steps report after `label`, without the `warm_up` first steps. A step's
/// line has its number after `step_label`. Throws an InputError if no step is left.
double steady_figure(std::string_view text, const std::string& path, std::string_view step_label,
                     std::string_view label, int warm_up);

/// The largest number after any `label`.
std::optional<double> largest_after(std::string_view label, std::string_view text);

}  // namespace stepcast
