#pragma once

// The lower half of the one reader of tables: lines cut into cells. `CsvTable` adds the header.

#include <functional>
#include <string>
#include <string_view>
#include <vector>

namespace stepcast {

inline constexpr int most_title_lines = 100;

/// Cuts a text into records, by the quoting rules of RFC 4180.
class Records {
 public:
  static constexpr std::string_view separators = ",;\t|";

  Records(std::string_view text, char separator, int first_line)
      : rest_(text), separator_(separator), line_(first_line) {}

  [[nodiscard]] bool done() const { return rest_.empty(); }
  [[nodiscard]] int line() const { return line_; }

  /// Trimmed, and empty if a quote is never closed. Throws an InputError without a place if there
  /// are more than any table has.
  std::vector<std::string> next();
  /// The same, without the empty cells at its end, and so empty for a blank line or a comment. An
  /// open quote is an error.
  std::vector<std::string> next_row();

 private:
  bool read_quoted(std::string& cell);

  std::string_view rest_;
  char separator_;
  int line_;
};

/// Throws an InputError without a place if this title line gives a version that is unknown here.
void check_table_version(std::string_view line);

/// Hands `take` each row of a table without a header. Lines before the first one with a cell that
/// `is_data` are titles. An InputError from `take` gets the row's place.
void read_headless_table(std::string bytes, const std::string& source,
                         const std::function<bool(const std::string&)>& is_data,
                         const std::function<void(const std::vector<std::string>&)>& take);

}  // namespace stepcast
