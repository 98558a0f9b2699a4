#include "tools/frameworks/common/log_reading.h"

#include <fmt/format.h>

#include <algorithm>
#include <charconv>
#include <cmath>
#include <set>

#include "core/error.h"
#include "core/plain_text.h"
#include "core/statistics.h"
#include "core/text.h"

namespace stepcast {

std::vector<double> numbers_after(std::string_view label, std::string_view text) {
  std::vector<double> numbers;
  for (std::size_t at = text.find(label); at != std::string_view::npos; at = text.find(label)) {
    text.remove_prefix(at + label.size());
    text.remove_prefix(std::min(text.find_first_not_of(' '), text.size()));
    double number = 0;
    std::from_chars(text.data(), text.data() + text.size(), number);
    if (number > 0 && std::isfinite(number)) numbers.push_back(number);
  }
  return numbers;
}

std::string rest_of_line(std::string_view label, std::string_view text) {
  const std::size_t at = text.find(label);
  if (at == std::string_view::npos) return "";
  text.remove_prefix(at + label.size());
  return trimmed(take_line(text));
}

double steady_figure(std::string_view text, const std::string& path, std::string_view step_label,
                     std::string_view label, int warm_up) {
  std::set<std::string> first_steps;
  std::vector<double> steady;
  while (!text.empty()) {
    const std::string_view line = take_line(text);
    const std::string after = rest_of_line(step_label, line);
    std::string figure = rest_of_line(label, line);
    if (after.empty() || figure.empty() || line.find("validate step") != std::string_view::npos)
      continue;
    // Every rank may report each step.
    const std::string step = after.substr(0, after.find_first_not_of("0123456789"));
    if (std::ssize(first_steps) < warm_up) first_steps.insert(step);
    figure = figure.substr(0, figure.find(' '));
    std::erase(figure, ',');
    const std::vector<double> numbers = numbers_after("=", "=" + figure);
    if (!first_steps.contains(step) && !numbers.empty()) steady.push_back(numbers.front());
  }
  if (!steady.empty()) return median(steady);
  throw InputError({path}, fmt::format("it has no report of '{}' after those of the warm-up, which "
                                       "are the first {}. Give a longer log.",
                                       label, warm_up));
}

std::optional<double> largest_after(std::string_view label, std::string_view text) {
  const std::vector<double> numbers = numbers_after(label, text);
  return numbers.empty() ? std::nullopt : std::optional(std::ranges::max(numbers));
}

}  // namespace stepcast
