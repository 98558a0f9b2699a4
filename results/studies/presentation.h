#pragma once

// How a table of results is shown to a person, in a terminal and in the HTML report.

#include <map>

#include "results/studies/result_table.h"

namespace stepcast {

struct Column {
  std::string name;
  /// Includes the unit.
  std::string heading;
  /// A fraction that is shown in percent.
  bool is_percent = false;
  /// Only the HTML report has room for it.
  bool is_detail = false;

  /// The row's cell, rounded. Empty if the cell is empty.
  [[nodiscard]] std::string shown(const ResultRow& row) const;
};

/// The known metrics, such as days and step time, that the table has.
std::vector<Column> metric_columns(const ResultTable& table);
/// A column that isn't a known metric has its name as its heading.
Column column_named(const std::string& name);

/// Says why a row is rejected, or that it is the best or ties with the best. Empty for most rows.
std::string remark_on(const ResultTable& table, const ResultRow& row);

/// The distinct warnings and caveats of some rows, numbered from 1 in the order of first use.
struct Footnotes {
  explicit Footnotes(const std::vector<ResultRow>& rows);

  std::vector<std::string> texts;
  /// By the row's index.
  std::map<int, std::set<int>> numbers;
};

/// The answer in a few sentences, of which the first stands on its own.
std::vector<std::string> recommendation(const ResultTable& table);
/// The two parts of that, for a table in which some row fits. Only a comparison has a decision.
std::vector<std::string> decision(const ResultTable& table);
std::vector<std::string> details(const ResultTable& table);

/// Names the cheapest row, unless that is the first.
void add_cheapest(const ResultTable& table, std::vector<std::string>& sentences);

/// A cell, with the row's currency.
std::string money_of(const ResultRow& row, std::string_view column);
/// "62%", "under 1%".
std::string chance_text(double probability);
/// "27.3 days at a cost of USD 1.20 million", and that as a sentence with its range.
std::string days_and_cost(const ResultRow& row);
std::string run_sentence(const ResultRow& row);

/// Says which keys a search was not free to choose.
std::string fixed_keys_sentence(const std::vector<std::string>& keys);

/// For a terminal: the rows, and then the recommendation.
std::string table_text(const ResultTable& table);

}  // namespace stepcast
