#pragma once

// The one reader of tables. It takes CSV as people and spreadsheets save it: in UTF-8 or UTF-16,
// with commas, semicolons, tabs or bars, decimal commas, title rows, blank rows and comments, and
// headers in any letter case and spacing.

#include <cstdint>
#include <filesystem>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "core/error.h"

namespace stepcast {

/// Absent if the number is too large for a table, and 0 if it is too small, so that a product or
/// ratio of a few cells is always finite.
std::optional<double> within_table_range(double number);

class CsvTable {
 public:
  /// A view of one row, valid as long as its table stays where it is.
  class Row {
   public:
    Row(const CsvTable& table, int index) : table_(&table), index_(index) {}

    [[nodiscard]] Location where() const;
    /// Trimmed. Empty if the table has no such column.
    [[nodiscard]] const std::string& text(std::string_view column) const;
    [[nodiscard]] bool has(std::string_view column) const { return !text(column).empty(); }
    /// False also for what people and programs write in place of nothing, such as `n/a` or `NaN`.
    [[nodiscard]] bool gives(std::string_view column) const;
    /// One for each column, also the unnamed ones.
    [[nodiscard]] const std::vector<std::string>& cells() const {
      return table_->lines_[index_].cells;
    }
    /// The text, with any number at its start written with a decimal point and without grouping.
    /// Throws an InputError if nothing tells what its point means.
    [[nodiscard]] std::string value(std::string_view column) const;

    // These throw an InputError that names the line, the column and the cell.
    [[nodiscard]] double number(std::string_view column) const;
    [[nodiscard]] double positive(std::string_view column) const;
    /// Above 0, in the column's unit, given in seconds or bytes. A cell may name another unit.
    [[nodiscard]] double time_in(std::string_view column, double seconds) const;
    [[nodiscard]] double size_in(std::string_view column, double bytes) const;
    /// An integer of at least 1.
    [[nodiscard]] std::int64_t count(std::string_view column) const;
    /// Applies `parse` to the `value`. The text of its InputError becomes the cause.
    template <class Parse>
    [[nodiscard]] auto parsed(std::string_view column, Parse parse) const {
      const std::string plain = value(column);
      try {
        return parse(plain);
      } catch (const InputError& cause) {
        throw error(column, cause.what());
      }
    }
    /// "COLUMN is 'CELL', " followed by `cause`.
    [[nodiscard]] InputError error(std::string_view column, std::string_view cause) const;

   private:
    const CsvTable* table_;
    int index_;
  };

  /// The header is the first line that names one of `key_columns`. Throws an InputError if there
  /// is none, or if a row can't be read.
  CsvTable(std::string bytes, std::string source, const std::vector<std::string>& key_columns);
  static CsvTable read(const std::filesystem::path& path,
                       const std::vector<std::string>& key_columns);

  [[nodiscard]] const std::string& source() const { return source_; }
  [[nodiscard]] Location header_location() const { return {source_, header_line_}; }
  /// In lower case, with `_` for spaces and hyphens. Unnamed columns are empty.
  [[nodiscard]] const std::vector<std::string>& columns() const { return columns_; }
  /// The column names as they are written.
  [[nodiscard]] const std::vector<std::string>& headings() const { return headings_; }
  [[nodiscard]] bool has(std::string_view column) const { return column_indices_.contains(column); }
  /// Throws an InputError that names the first of them that is missing.
  void require(const std::vector<std::string>& columns) const;
  /// The user's own columns: those that are named and not `known`. Throws an InputError for one
  /// that looks like a misspelling of a known one.
  [[nodiscard]] std::vector<std::string> own_columns(const std::vector<std::string>& known) const;
  [[nodiscard]] std::vector<Row> rows() const;

 private:
  struct Line {
    int number = 0;
    std::vector<std::string> cells;
  };
  /// What a comma inside a number means, as far as the table's cells tell. With semicolons as the
  /// separator the point is ambiguous too, since 1.024 may be a thousand.
  enum class Comma : std::uint8_t { unknown, unknown_like_point, decimal, grouping };

  void add_line(Line line);
  void find_meaning_of_comma(char separator);

  std::string source_;
  int header_line_ = 0;
  std::vector<std::string> columns_;
  /// A map, because a bandwidth matrix has thousands of columns.
  std::map<std::string, int, std::less<>> column_indices_;
  std::vector<std::string> headings_;
  std::vector<Line> lines_;
  Comma comma_ = Comma::unknown;
};

}  // namespace stepcast
