// What all charts share.

#include "results/plots/charts.h"

#include <fmt/format.h>

#include <algorithm>

#include "core/lists.h"
#include "core/plain_text.h"
#include "core/quantity.h"

namespace stepcast {
namespace {

constexpr int max_footnote_length = 125;
constexpr int max_named_rows = 100;

std::string why_not_drawn(const ResultRow& row, const char* if_it_fits) {
  if (row.fits()) return if_it_fits;
  // A search's message has the cause after its colon, and then advice.
  std::string reason = row.text("reason");
  if (const std::size_t colon = reason.find(": "); colon != std::string::npos)
    reason.erase(0, colon + 2);
  return reason.substr(0, reason.find(". "));
}

/// Appends `prefix` and the items, wrapped over as many lines as they need.
void add_listing(std::vector<std::string>& lines, const char* prefix,
                 const std::vector<std::string>& items) {
  if (!items.empty()) lines.emplace_back(prefix);
  for (const std::string& item : items) {
    if (length(lines.back()) + length(item) + 2 > max_footnote_length) lines.emplace_back();
    lines.back() += fmt::format(" {}{}", item, &item == &items.back() ? '.' : ',');
  }
}

}  // namespace

std::vector<std::string> footnotes_on(const ResultTable& table, const std::vector<ResultRow>& drawn,
                                      const char* if_it_fits) {
  std::vector<std::string> lines;
  const bool is_comparison = table.kind() == ResultTable::Kind::comparison;
  std::vector<std::string> unmeasured;
  std::set<int> shown;
  for (const ResultRow& row : drawn) {
    shown.insert(row.index);
    if (is_comparison && row.text("evidence") == "none") unmeasured.push_back(row.text("name"));
  }
  int unnamed = 0;
  for (const ResultRow& row : table.rows()) {
    if (shown.contains(row.index) || (!is_comparison && row.is_simulated())) continue;
    if (is_comparison && length(lines) < max_named_rows) {
      lines.push_back(
          fmt::format("Not drawn: {}, as {}.", table.label(row), why_not_drawn(row, if_it_fits)));
    } else {
      ++unnamed;
    }
  }
  if (unnamed > 0) {
    lines.push_back(fmt::format("Not drawn: {} of the rows{}.", with_commas(unnamed),
                                is_comparison ? " besides" : ", as invalid"));
  }
  sort_unique(unmeasured);
  add_listing(lines, "No measurements of the device stand behind:", unmeasured);
  add_listing(lines, "Held fixed:", table.rows().front().list("fixed_keys"));
  for (std::string& line : lines) line = excerpt(line, max_footnote_length);
  return lines;
}

std::string cost_label(const ResultRow& row) {
  return fmt::format("Cost ({})",
                     row.has("currency") ? row.text("currency") : "in the prices' currency");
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
