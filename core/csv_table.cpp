#include "core/csv_table.h"

#include <fmt/format.h>

#include <algorithm>

#include "core/files.h"
#include "core/plain_text.h"
#include "core/quantity.h"
#include "core/text.h"

namespace stepcast {
namespace {

constexpr Bytes largest_table = 256_MiB;
constexpr int most_title_lines = 100;
constexpr auto nowhere = std::string_view::npos;

/// Cuts a text into records, by the quoting rules of RFC 4180.
class Records {
 public:
  Records(std::string_view text, char separator, int first_line)
      : rest_(text), separator_(separator), line_(first_line) {}

  [[nodiscard]] bool done() const { return rest_.empty(); }
  [[nodiscard]] int line() const { return line_; }

  /// Empty if a quote is never closed.
  std::vector<std::string> next() {
    std::vector<std::string> cells;
    for (char end = separator_; end == separator_;) {
      std::string cell;
      rest_.remove_prefix(std::min(rest_.find_first_not_of(' '), rest_.size()));
      if (rest_.starts_with('"') && !read_quoted(cell)) return {};
      const std::size_t stop =
          std::min(rest_.find_first_of(std::string{separator_, '\n'}), rest_.size());
      cells.push_back(trimmed(cell.append(rest_.substr(0, stop))));
      end = stop < rest_.size() ? rest_[stop] : '\n';
      rest_.remove_prefix(std::min(stop + 1, rest_.size()));
    }
    ++line_;
    return cells;
  }

 private:
  bool read_quoted(std::string& cell) {
    while (rest_.starts_with('"')) {
      const std::size_t close = rest_.find('"', 1);
      if (close == nowhere) return false;
      cell.append(rest_.substr(1, close - 1));
      rest_.remove_prefix(close + 1);
      if (rest_.starts_with('"')) cell += '"';
    }
    line_ += static_cast<int>(std::ranges::count(cell, '\n'));
    return true;
  }

  std::string_view rest_;
  char separator_;
  int line_;
};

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

/// Of the ways to cut the line that show a landmark, the one with the most columns.
Header header_in(std::string_view line, const std::vector<std::string>& landmarks) {
  Header best;
  for (const char separator : {',', ';', '\t', '|'}) {
    std::vector<std::string> names = Records(line, separator, 1).next();
    std::ranges::transform(names, names.begin(), column_name);
    if (names.size() > best.columns.size() &&
        std::ranges::find_first_of(names, landmarks) != names.end()) {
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
    const bool is_due = at >= first && (at - first) % 4 == 0;
    if (is_due ? digits[at] != mark : std::isdigit(static_cast<unsigned char>(digits[at])) == 0)
      return false;
  }
  return true;
}

}  // namespace

CsvTable::CsvTable(std::string bytes, std::string source, const std::vector<std::string>& landmarks)
    : source_(std::move(source)) {
  const std::string text = plain_text(std::move(bytes));
  std::string_view rest = text;
  Header header;
  while (header.columns.empty()) {
    if (rest.empty() || header_line_++ == most_title_lines) {
      throw InputError({source_},
                       fmt::format("no line near its start is a header with the column {}. Save "
                                   "the table as CSV, with its header.",
                                   one_of(landmarks)));
    }
    const std::string_view line = rest.substr(0, rest.find('\n'));
    rest.remove_prefix(std::min(line.size() + 1, rest.size()));
    header = header_in(line, landmarks);
    headings_ = Records(line, header.separator, 1).next();
  }
  columns_ = header.columns;
  for (const std::string& name : columns_) {
    if (!name.empty() && std::ranges::count(columns_, name) > 1) {
      throw InputError(header_place(),
                       fmt::format("two columns are called {}. Keep one.", excerpt(name)));
    }
  }
  for (Records records(rest, header.separator, header_line_ + 1); !records.done();) {
    const int number = records.line();
    add_line({number, records.next()});
  }
  find_meaning_of_comma(header.separator);
}

CsvTable CsvTable::read(const std::filesystem::path& path,
                        const std::vector<std::string>& landmarks) {
  return {read_file(path, largest_table), path.string(), landmarks};
}

void CsvTable::add_line(Line line) {
  std::vector<std::string>& cells = line.cells;
  const Location where{source_, line.number};
  if (cells.empty()) throw InputError(where, "a quote opens here and is never closed.");
  // Tables that were joined end to end repeat their header.
  const bool is_header = std::ranges::equal(cells, columns_, {}, column_name);
  while (!cells.empty() && cells.back().empty()) cells.pop_back();
  if (cells.empty() || is_header || cells.front().starts_with('#')) return;
  if (cells.size() == 1 && cells.front() == "```") return;  // Copied from a Markdown page.
  if (cells.size() > columns_.size()) {
    throw InputError(where, fmt::format("the row has {} cells, but the header has {}. Put quotes "
                                        "around any cell that holds the separator.",
                                        cells.size(), columns_.size()));
  }
  cells.resize(columns_.size());
  // The apostrophe that keeps a spreadsheet from taking text for a formula.
  for (std::string& cell : cells) {
    if (cell.starts_with('\'') && cell.find_first_of("=+-@") == 1) cell.erase(0, 1);
  }
  lines_.push_back(std::move(line));
}

void CsvTable::find_meaning_of_comma(char separator) {
  bool decimal_comma = false;
  bool decimal_point = false;
  for (const Line& line : lines_) {
    for (const std::string& cell : line.cells) {
      const std::string_view numeral = numeral_of(cell);
      const std::size_t last = numeral.find_last_of(".,");
      // Only a cell that is all number is evidence: text may start with anything.
      if (last == nowhere || numeral.size() + 1 < cell.size() ||
          is_grouped(numeral, numeral[last]) || numeral.find(numeral[last]) != last) {
        continue;
      }
      (numeral[last] == ',' ? decimal_comma : decimal_point) = true;
    }
  }
  if (decimal_comma != decimal_point) {
    comma_ = decimal_comma ? Comma::decimal : Comma::grouping;
  } else if (!decimal_comma && separator == ',') {
    comma_ = Comma::grouping;
  }
}

std::optional<std::size_t> CsvTable::place_of(std::string_view column) const {
  const auto found = std::ranges::find(columns_, column);
  return found == columns_.end() ? std::nullopt : std::optional(found - columns_.begin());
}

void CsvTable::require(const std::vector<std::string>& columns) const {
  for (const std::string& column : columns) {
    if (!has(column))
      throw InputError(header_place(), fmt::format("the column {} is missing.", column));
  }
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
  const std::optional<std::size_t> place = table_->place_of(column);
  return place ? table_->lines_[index_].cells[*place] : nothing;
}

std::string CsvTable::Row::value(std::string_view column) const {
  const std::string& cell = text(column);
  const std::string_view numeral = numeral_of(cell);
  if (table_->comma_ == Comma::unknown || numeral.empty()) return cell;
  const bool decimal_comma = table_->comma_ == Comma::decimal;
  const char grouping = decimal_comma ? '.' : ',';
  std::string plain(numeral);
  if (is_grouped(numeral.substr(0, numeral.find(decimal_comma ? ',' : '.')), grouping))
    std::erase(plain, grouping);
  if (decimal_comma && std::ranges::count(plain, ',') == 1) std::ranges::replace(plain, ',', '.');
  return std::string(cell).replace(numeral.data() - cell.data(), numeral.size(), plain);
}

InputError CsvTable::Row::error(std::string_view column, std::string_view cause) const {
  if (!has(column)) return {where(), fmt::format("{} is empty. Give it a value.", column)};
  return {where(), fmt::format("{} is '{}', {}", column, excerpt(text(column)), cause)};
}

double CsvTable::Row::number(std::string_view column) const {
  try {
    return parse_number(value(column));
  } catch (const InputError& cause) {
    throw error(column, cause.what());
  }
}

double CsvTable::Row::positive(std::string_view column) const {
  const double found = number(column);
  if (found <= 0) throw error(column, "but it must be above 0.");
  return found;
}

std::int64_t CsvTable::Row::count(std::string_view column) const {
  std::int64_t found = 0;
  try {
    found = parse_count(value(column));
  } catch (const InputError& cause) {
    throw error(column, cause.what());
  }
  if (found < 1) throw error(column, "but it must be at least 1.");
  return found;
}

}  // namespace stepcast
