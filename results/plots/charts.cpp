// What all charts share.

#include "results/plots/charts.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>

#include "core/lists.h"
#include "core/plain_text.h"
#include "core/quantity.h"

namespace stepcast {
namespace {

constexpr int longest_footnote = 125;

std::string why_not_drawn(const ResultRow& row) {
  if (row.fits()) return row.has("cost") ? "it is not among the first" : "it has no price";
  // A search's message begins with the sentence that all of its kind share.
  const std::string reason = row.text("reason");
  const std::size_t cause = reason.find(": ");
  return row.is_simulated() || cause == std::string::npos ? reason : reason.substr(cause + 2);
}

}  // namespace

std::vector<std::string> footnotes_on(const ResultTable& table,
                                      const std::vector<ResultRow>& drawn) {
  std::vector<std::string> lines;
  const bool is_comparison = table.kind() == ResultTable::Kind::comparison;
  std::vector<std::string> unmeasured;
  std::set<int> shown;
  for (const ResultRow& row : drawn) {
    shown.insert(row.index);
    if (is_comparison && row.text("evidence") == "none") unmeasured.push_back(row.text("name"));
  }
  for (const ResultRow& row : table.rows()) {
    if (is_comparison && !shown.contains(row.index))
      lines.push_back(fmt::format("Not drawn: {}, as {}", table.label(row), why_not_drawn(row)));
  }
  if (const auto invalid = length(table.rows()) - length(simulated_rows(table));
      invalid > 0 && !is_comparison)
    lines.push_back(fmt::format("Not drawn: {}.", counted(invalid, "invalid row", "invalid rows")));
  sort_unique(unmeasured);
  if (!unmeasured.empty())
    lines.push_back(fmt::format("No measurements of the device stand behind: {}.",
                                fmt::join(unmeasured, ", ")));
  if (const std::vector<std::string> keys = table.rows().front().list("fixed_keys"); !keys.empty())
    lines.push_back(fmt::format("Held fixed: {}.", fmt::join(keys, ", ")));
  for (std::string& line : lines) line = excerpt(line, longest_footnote);
  return lines;
}

void add_sentence(std::string& text, const std::string& sentence) {
  text += (text.empty() ? "" : " ") + sentence;
}

std::string subject_of(const ResultTable& table) {
  const ResultRow row = simulated_rows(table).front();
  const auto is_shared = [&](const char* column) {
    return row.has(column) && !table.varies(column);
  };
  std::string subject = is_shared("model") ? row.text("model") : "";
  std::string place = is_shared("devices") ? with_commas(row.count("devices")) + " devices" : "";
  if (is_shared("cluster")) place += (place.empty() ? "" : " of ") + row.text("cluster");
  if (!place.empty()) subject += (subject.empty() ? "On " : " on ") + place;
  return subject.empty() ? "" : subject + ".";
}

std::vector<ResultRow> simulated_rows(const ResultTable& table) {
  std::vector<ResultRow> rows;
  std::ranges::copy_if(table.rows(), std::back_inserter(rows),
                       [](const ResultRow& row) { return row.is_simulated() && !row.fits(); });
  rows.insert(rows.begin(), table.fitting().begin(), table.fitting().end());
  if (rows.empty())
    throw InputError({table.csv().source()},
                     "no row has a step_time_s, so there is nothing to draw.");
  return rows;
}

}  // namespace stepcast
