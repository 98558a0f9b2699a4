#pragma once

// Splits CSV text into rows and cells. `CsvTable` adds the header.

#include <functional>
#include <string>
#include <string_view>
#include <vector>

namespace stepcast {

inline constexpr int max_title_lines = 100;

/// Splits text into records, by the quoting rules of RFC 4180.
class CsvRecords {
 public:
  static constexpr std::string_view separators = ",;\t|";

  CsvRecords(std::string_view text, char separator, int first_line)
      : rest_(text), separator_(separator), line_(first_line) {}

  [[nodiscard]] bool done() const { return rest_.empty(); }
  [[nodiscard]] int line() const { return line_; }

  /// The next record's cells, trimmed. Empty if a quote is never closed. Throws an InputError
  /// without a location if there are too many.
  std::vector<std::string> next();
  /// Like `next`, without trailing empty cells. It is empty for a blank line or a comment, and
  /// throws for an unclosed quote.
  std::vector<std::string> next_row();

 private:
  bool read_quoted(std::string& cell);

  std::string_view rest_;
  char separator_;
  int line_;
};

/// Throws an InputError without a location if this title line names an unknown table version.
void check_table_version(std::string_view line);

/// Calls `take` with each row of a table without a header. Lines before the first with a cell that
/// `is_data` are titles. An InputError from `take` gets the row's location.
void read_headless_table(std::string bytes, const std::string& source,
                         const std::function<bool(const std::string&)>& is_data,
                         const std::function<void(const std::vector<std::string>&)>& take);

}  // namespace stepcast
