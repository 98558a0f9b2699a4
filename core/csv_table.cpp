#include "core/csv_table.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "core/csv_records.h"
#include "core/files.h"
#include "core/lists.h"
#include "core/plain_text.h"
#include "core/quantity.h"
#include "core/suggestion.h"
#include "core/text.h"

namespace stepcast {
namespace {

constexpr Bytes max_table_size = 256_MiB;
constexpr double max_number = 1e40;
/// As many as a spreadsheet has, and a matrix of 4,096 devices with room to spare.
constexpr int max_columns = 16'384;
constexpr std::int64_t max_cells = 20'000'000;

std::string column_name(std::string_view heading) {
  std::string name;
  for (const std::string& word : split(lowercase(heading), " _-\t\n")) {
    if (!name.empty() && !name.ends_with('.') && !word.starts_with('.')) name += '_';
    name += word;
  }
  return name;
}

struct Header {
  std::vector<std::string> columns;
  char separator = ',';
};

/// Among the separators that yield a key column, picks the one that yields the most columns.
Header header_in(std::string_view line, const std::vector<std::string>& key_columns) {
  check_table_version(line);
  check_line_length(line);
  Header best;
  for (const char separator : CsvRecords::separators) {
    std::vector<std::string> names = CsvRecords(line, separator, 1).next();
    if (length(names) > max_columns) {
      throw InputError(fmt::format("the line has {} columns, and the limit is {}.",
                                   with_commas(length(names)), with_commas(max_columns)));
    }
    std::ranges::transform(names, names.begin(), column_name);
    if (names.size() > best.columns.size() &&
        std::ranges::find_first_of(names, key_columns) != names.end()) {
      best = {std::move(names), separator};
    }
  }
  return best;
}

/// The digits, points and commas that a cell starts with.
std::string_view numeral_of(std::string_view cell) {
  if (cell.starts_with('-') || cell.starts_with('+')) cell.remove_prefix(1);
  return cell.substr(0, cell.find_first_not_of("0123456789.,"));
}

/// As in 1,024 and 12,288,000.
bool is_grouped(std::string_view digits, char mark) {
  const std::size_t first = digits.find(mark);
  if (first == 0 || first > 3 || digits.starts_with('0') || (digits.size() - first) % 4 != 0)
    return false;
  for (std::size_t at = 0; at < digits.size(); ++at) {
    const bool is_mark_position = at >= first && (at - first) % 4 == 0;
    if (is_mark_position ? digits[at] != mark
                         : std::isdigit(static_cast<unsigned char>(digits[at])) == 0)
      return false;
  }
  return true;
}

/// "1 024,5 us" as "1024,5 us", for the locales that group digits with spaces.
std::string without_grouping_spaces(std::string cell) {
  std::string_view digits(cell.data(),
                          std::min(cell.find_first_not_of("0123456789 "), cell.size()));
  digits = digits.substr(0, digits.find_last_not_of(' ') + 1);
  if (!is_grouped(digits, ' ')) return cell;
  return cell.replace(0, digits.size(), without_spaces(digits));
}

/// Which characters the cells prove to be decimal separators.
struct DecimalMarks {
  bool comma = false;
  bool point = false;

  void add(std::string_view numeral) {
    const std::size_t last = numeral.find_last_of(".,");
    if (last == std::string::npos || is_grouped(numeral, numeral[last]) ||
        numeral.find(numeral[last]) != last)
      return;
    (numeral[last] == ',' ? comma : point) = true;
  }
};

/// Counts only the lines, so that a table is refused before it fills the memory.
void check_size(std::string_view rows, int columns) {
  const std::int64_t lines = std::ranges::count(rows, '\n');
  if (lines * columns <= max_cells) return;
  throw InputError(fmt::format("{} lines of {} columns follow, and the limit is {} cells.",
                               with_commas(lines), with_commas(columns), with_commas(max_cells)));
}

/// Whether `column` is probably a misspelling of `key`. If the table has the key too, only a typo
/// in a long name counts. Otherwise so does an abbreviation, or a suffix as in latency_us.
bool is_misspelling_of(const std::string& column, const std::string& key, bool has_key) {
  constexpr std::size_t long_name = 7;
  if (close_match(column, {key})) return !has_key || key.size() >= long_name;
  return !has_key && key.size() >= long_name &&
         (column.find(key) != std::string::npos || (column.size() > 2 && key.starts_with(column)));
}

bool names_unit(std::string_view cell) {
  return !cell.empty() && std::isalpha(static_cast<unsigned char>(cell.back())) != 0;
}

}  // namespace

CsvTable::CsvTable(std::string bytes, std::string source,
                   const std::vector<std::string>& key_columns)
    : source_(std::move(source)) {
  const std::string text = plain_text(std::move(bytes));
  std::string_view rest = text;
  Header header;
  while (header.columns.empty()) {
    if (rest.empty() || header_line_++ == max_title_lines) {
      throw InputError({source_},
                       fmt::format("no line near its start is a header with the column {}. Save "
                                   "the table as CSV, with its header.",
                                   one_of(key_columns)));
    }
    const std::string_view line = take_line(rest);
    header = at_location(header_location(), [&] { return header_in(line, key_columns); });
    headings_ = CsvRecords(line, header.separator, 1).next();
  }
  columns_ = header.columns;
  at_location(header_location(), [&] { check_size(rest, length(columns_)); });
  for (int index = 0; index < length(columns_); ++index) {
    const std::string& name = columns_[index];
    if (!column_indices_.try_emplace(name, index).second && !name.empty()) {
      throw InputError(header_location(),
                       fmt::format("two columns are called {}. Keep one.", excerpt(name)));
    }
  }
  for (CsvRecords records(rest, header.separator, header_line_ + 1); !records.done();) {
    const int number = records.line();
    add_line({number, at_location({source_, number}, [&] { return records.next_row(); })});
  }
  find_meaning_of_comma(header.separator);
}

CsvTable CsvTable::read(const std::filesystem::path& path,
                        const std::vector<std::string>& key_columns) {
  return {read_file(path, max_table_size), path.string(), key_columns};
}

void CsvTable::add_line(Line line) {
  std::vector<std::string>& cells = line.cells;
  if (cells.empty()) return;
  if (cells.size() > columns_.size()) {
    throw InputError({source_, line.number},
                     fmt::format("the row has {} cells, but the header has {}. Put quotes "
                                 "around any cell that holds the separator.",
                                 cells.size(), columns_.size()));
  }
  at_location({source_, line.number}, [&] { std::ranges::for_each(cells, check_line_length); });
  cells.resize(columns_.size());
  // Tables that were joined end to end repeat their header.
  if (std::ranges::equal(cells, columns_, {}, column_name)) return;
  // The apostrophe that keeps a spreadsheet from taking text for a formula.
  for (std::string& cell : cells) {
    if (cell.starts_with('\'') && cell.find_first_of("=+-@") == 1) cell.erase(0, 1);
  }
  lines_.push_back(std::move(line));
}

void CsvTable::find_meaning_of_comma(char separator) {
  DecimalMarks in_numbers;
  DecimalMarks before_text;
  for (const Line& line : lines_) {
    for (const std::string& cell : line.cells) {
      if (numeral_of(cell).empty()) continue;
      const std::string joined = without_grouping_spaces(cell);
      const std::string_view numeral = numeral_of(joined);
      const std::string_view rest = std::string_view(joined).substr(numeral.size());
      // A quantity, as in "12,5 GB/s", and not a list, as in "9, 7".
      const bool has_unit = !numeral.ends_with(',') && !numeral.ends_with('.') &&
                            (rest.ends_with('s') || rest.ends_with('B'));
      if (rest.size() <= 1) in_numbers.add(numeral);
      if (has_unit) before_text.add(numeral);
    }
  }
  // Cells with units count only if the plain numbers leave it open.
  const DecimalMarks marks =
      in_numbers.comma || in_numbers.point || separator == ',' ? in_numbers : before_text;
  if (marks.comma != marks.point) {
    comma_ = marks.comma ? Comma::decimal : Comma::grouping;
  } else if (!marks.comma && separator == ',') {
    comma_ = Comma::grouping;
  } else if (separator == ';') {
    comma_ = Comma::unknown_like_point;
  }
}

void CsvTable::require(const std::vector<std::string>& columns) const {
  for (const std::string& column : columns) {
    if (!has(column))
      throw InputError(header_location(), fmt::format("the column {} is missing.", column));
  }
}

std::vector<std::string> CsvTable::own_columns(const std::vector<std::string>& known) const {
  std::vector<std::string> own;
  for (const std::string& column : columns_) {
    if (column.empty() || contains(known, column)) continue;
    for (const std::string& key : known) {
      if (!is_misspelling_of(column, key, has(key))) continue;
      throw InputError(
          header_location(),
          fmt::format("the column {} is unknown. Did you mean {}? If it is one of your "
                      "own, give it a name less like that.",
                      excerpt(column), close_match(column, known).value_or(key)));
    }
    own.push_back(column);
  }
  return own;
}

std::vector<CsvTable::Row> CsvTable::rows() const {
  std::vector<Row> all;
  all.reserve(lines_.size());
  for (int index = 0; index < length(lines_); ++index) all.emplace_back(*this, index);
  return all;
}

Location CsvTable::Row::where() const { return {table_->source_, table_->lines_[index_].number}; }

const std::string& CsvTable::Row::text(std::string_view column) const {
  static const std::string nothing;
  const auto index = table_->column_indices_.find(column);
  return index == table_->column_indices_.end() ? nothing : cells()[index->second];
}

bool CsvTable::Row::gives(std::string_view column) const {
  static const std::vector<std::string> blanks{"",     "n/a", "na",     "n.a.",  "#n/a",
                                               "<na>", "nan", "null",   "none",  "-",
                                               "--",   "---", "\u2013", "\u2014"};
  return !contains(blanks, lowercase(text(column)));
}

std::string CsvTable::Row::value(std::string_view column) const {
  std::string cell = without_grouping_spaces(text(column));
  const std::string_view numeral = numeral_of(cell);
  if (table_->comma_ == Comma::unknown_like_point) {
    if (!is_grouped(numeral, '.')) return cell;
    if (std::ranges::count(numeral, '.') == 1) {
      throw error(column,
                  "whose point could mark thousands or decimals in a table with "
                  "semicolons. Leave it out, or add a 0 after the decimals.");
    }
  }
  if (table_->comma_ == Comma::unknown || numeral.empty()) return cell;
  const bool decimal_comma = table_->comma_ != Comma::grouping;
  const char grouping = decimal_comma ? '.' : ',';
  std::string plain(numeral);
  if (is_grouped(numeral.substr(0, numeral.find(decimal_comma ? ',' : '.')), grouping))
    std::erase(plain, grouping);
  if (decimal_comma && std::ranges::count(plain, ',') == 1) std::ranges::replace(plain, ',', '.');
  return cell.replace(numeral.data() - cell.data(), numeral.size(), plain);
}

InputError CsvTable::Row::error(std::string_view column, std::string_view cause) const {
  if (!has(column)) return {where(), fmt::format("{} is empty. Give it a value.", column)};
  return {where(), fmt::format("{} is '{}', {}", column, excerpt(text(column)), cause)};
}

std::optional<double> within_table_range(double number) {
  if (std::abs(number) < 1 / max_number) return 0;
  return std::abs(number) <= max_number ? std::optional(number) : std::nullopt;
}

double CsvTable::Row::number(std::string_view column) const {
  if (const std::optional<double> found = within_table_range(parsed(column, parse_number)))
    return *found;
  throw error(column, fmt::format("which is beyond the limit of {}.", max_number));
}

double CsvTable::Row::positive(std::string_view column) const {
  const double found = number(column);
  if (found <= 0) throw error(column, "but it must be above 0.");
  return found;
}

double CsvTable::Row::time_in(std::string_view column, double seconds) const {
  if (!names_unit(text(column)) || numeral_of(text(column)).empty()) return positive(column);
  const double found = parsed(column, [](std::string cell) {
    for (const std::string_view word : {"seconds", "second", "secs", "sec"}) {
      if (cell.ends_with(word)) cell.resize(cell.size() - word.size() + 1);
    }
    return cell.ends_with("min") ? parse_period(cell) : in_seconds(parse_duration(cell));
  });
  if (found <= 0) throw error(column, "but it must be above 0.");
  return found / seconds;
}

double CsvTable::Row::size_in(std::string_view column, double bytes) const {
  if (!names_unit(text(column)) || numeral_of(text(column)).empty()) return positive(column);
  const Bytes found = parsed(column, parse_bytes);
  if (found <= Bytes()) throw error(column, "but it must be above 0.");
  return static_cast<double>(found.count()) / bytes;
}

std::int64_t CsvTable::Row::count(std::string_view column) const {
  const std::int64_t found = parsed(column, parse_count);
  if (found < 1) throw error(column, "but it must be at least 1.");
  return found;
}

}  // namespace stepcast
