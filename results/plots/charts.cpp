// What all charts share.

#include "results/plots/charts.h"

#include <algorithm>

#include "core/quantity.h"

namespace stepcast {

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
