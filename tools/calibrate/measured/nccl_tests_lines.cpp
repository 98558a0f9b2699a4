#include "tools/calibrate/measured/nccl_tests_lines.h"

#include <algorithm>
#include <array>
#include <boost/algorithm/string/replace.hpp>
#include <charconv>
#include <cmath>

#include "core/integers.h"
#include "core/lists.h"
#include "core/text.h"

namespace stepcast {
namespace {

std::optional<double> printed_number(const std::string& word) {
  double number = 0;
  const char* const end = word.data() + word.size();
  const auto [stop, error] = std::from_chars(word.data(), end, number);
  if (stop != end || error != std::errc() || !std::isfinite(number)) return std::nullopt;
  return number;
}

/// A figure has decimals unless it is too wide for them. That tells it from the root before it.
std::optional<double> printed_figure(const std::string& word) {
  const std::optional<double> number = printed_number(word);
  constexpr double widest_with_decimals = 9999;
  if (!number || *number < 0 || (is_digits(word) && *number <= widest_with_decimals))
    return std::nullopt;
  return number;
}

bool is_element_type(const std::string& word) {
  constexpr std::array starts{"int", "uint", "char", "half", "float", "double", "bf", "f8", "fp"};
  return std::ranges::any_of(starts, [&](const char* start) { return word.starts_with(start); });
}

}  // namespace

NcclTestsLine::NcclTestsLine(const std::string& text)
    : text_(boost::replace_all_copy(text, "\u00a0", " ")) {
  for (const char* marker : {"NCCL INFO", "NCCL WARN", "NCCL TRACE", "NCCL CALL", "NCCL version"})
    text_.resize(std::min(text_.size(), text_.find(marker)));
  words_ = split(text_, " \t:|");
  for (int place = 2; place < length(words_) && !size_; ++place) {
    if (!is_element_type(words_[place]) || !is_digits(words_[place - 1]) ||
        !is_digits(words_[place - 2]))
      continue;
    size_ = printed_number(words_[place - 2]);
    first_figure_ = place + 1;
  }
}

bool NcclTestsLine::has(std::string_view word) const { return !word_after(word).empty(); }

std::string NcclTestsLine::word_after(std::string_view word) const {
  for (int place = 1; place < length(words_); ++place) {
    const std::string_view before = words_[place - 1];
    if (before.substr(before.starts_with('#') ? 1 : 0) == word) return words_[place];
  }
  return "";
}

bool NcclTestsLine::is_header() const {
  return has("size") && has("algbw") && contains(words_, "busbw");
}

bool NcclTestsLine::reports_failure() const {
  const std::string next = word_after("Test");
  return next == "timeout" || (!next.empty() && word_after(next) == "failure");
}

std::optional<std::string> NcclTestsLine::program() const {
  static const std::vector<std::string> programs{
      "all_gather", "all_reduce", "alltoall", "alltoallv",      "broadcast", "gather",
      "hypercube",  "reduce",     "scatter",  "reduce_scatter", "sendrecv"};
  if (has("concluded")) return std::nullopt;
  const std::string announced = has("Collective") ? word_after("starting") : "";
  for (const std::string& word : announced.empty() ? words_ : std::vector{announced}) {
    std::string name = word.substr(word.find_last_of("/\"'=[") + 1);
    const std::size_t ending = name.find("_perf");
    name = name.substr(0, ending);
    if (!announced.empty() || (ending != std::string::npos && contains(programs, name)))
      return name;
  }
  return std::nullopt;
}

std::vector<NcclTestsFigures> NcclTestsLine::figures() const {
  std::vector<NcclTestsFigures> all;
  for (int place = first_figure_; place + 2 < length(words_); ++place) {
    const std::optional<double> micros = printed_figure(words_[place]);
    const std::optional<double> plain = printed_figure(words_[place + 1]);
    const std::optional<double> bus = printed_figure(words_[place + 2]);
    if (!micros || !plain || !bus) continue;
    all.push_back({*micros, *plain, *bus,
                   place + 3 < length(words_) && printed_number(words_[place + 3]) > 0.0});
  }
  return all;
}

}  // namespace stepcast
