#pragma once

// A CSV of results, read back. Text tables, plots and reports are all made from this, so they agree
// with each other and with the file.

#include <memory>
#include <set>

#include "core/csv_table.h"

namespace stepcast {

struct ResultRow : CsvTable::Row {
  /// Its position in the table.
  int index = 0;

  /// False if the cell is empty.
  [[nodiscard]] bool is_true(std::string_view column) const;
  [[nodiscard]] bool is_simulated() const { return has("step_time_s"); }
  [[nodiscard]] bool fits() const;
  /// The items of a cell that holds a list.
  [[nodiscard]] std::vector<std::string> list(std::string_view column) const;
  /// A cell in one spelling, however the file spells numbers and switches.
  [[nodiscard]] std::string plain(std::string_view column) const;
};

class ResultTable {
 public:
  /// A sweep and a single run are both `runs`.
  enum class Kind : std::uint8_t { runs, search, comparison, validation };

  explicit ResultTable(std::string csv, std::string source = "results");
  static ResultTable read(const std::filesystem::path& path);

  [[nodiscard]] Kind kind() const { return kind_; }
  [[nodiscard]] bool is_one_run() const { return kind_ == Kind::runs && rows_.size() == 1; }
  [[nodiscard]] const CsvTable& csv() const { return *csv_; }
  [[nodiscard]] const std::vector<ResultRow>& rows() const { return rows_; }
  /// Best first: by rank if there is one, and otherwise by tokens a second, failures included.
  [[nodiscard]] const std::vector<ResultRow>& fitting() const { return fitting_; }

  /// Whether the column has different values, empty cells aside.
  [[nodiscard]] bool varies(const std::string& column) const { return varying_.contains(column); }
  /// The columns that were swept or compared, if they vary.
  [[nodiscard]] const std::vector<std::string>& keys() const { return keys_; }
  /// A column's values: ascending if they are numbers, and otherwise as they first occur.
  [[nodiscard]] std::vector<std::string> values(const std::string& column) const;

  /// "dp 16 tp 4 pp 8, interleaved x5": the degrees, and whatever else is unusual or varies.
  [[nodiscard]] std::string layout(const ResultRow& row) const;
  /// What sets a row apart from the others.
  [[nodiscard]] std::string label(const ResultRow& row) const;
  /// "tp 4", or the value alone where it speaks for itself.
  static std::string key_and_value(const std::string& key, const std::string& value);

 private:
  void find_keys();
  void rank_fitting_rows();
  void add_zero_and_sequence_parallel(const ResultRow& row, std::vector<std::string>& parts) const;
  void add_search_choices(const ResultRow& row, std::vector<std::string>& parts) const;

  std::unique_ptr<const CsvTable> csv_;
  Kind kind_ = Kind::runs;
  std::vector<ResultRow> rows_;
  std::vector<ResultRow> fitting_;
  std::set<std::string> varying_;
  std::vector<std::string> keys_;
};

/// Absent if the text isn't a plain number.
std::optional<double> as_number(const std::string& text);

}  // namespace stepcast
