#include "core/csv_records.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>

#include "core/error.h"
#include "core/lists.h"
#include "core/plain_text.h"
#include "core/quantity.h"
#include "core/text.h"

namespace stepcast {
namespace {

/// A schedule's row has a cell for each pass, so this is far more than a spreadsheet's columns.
constexpr int max_cells_per_row = 1 << 22;

/// A spreadsheet's error value is not a comment, or its row would be skipped silently.
bool is_comment(const std::string& cell) {
  constexpr std::array error_values{"#DIV/0!", "#N/A",   "#NAME?",  "#NULL!", "#NUM!",
                                    "#REF!",   "#CALC!", "#VALUE!", "#SPILL!"};
  return cell.starts_with('#') && !contains(error_values, cell);
}

/// The separator that yields the most data cells, or 0 if none yields any.
char separator_of(std::string_view line, const std::function<bool(const std::string&)>& is_data) {
  char best = 0;
  std::ptrdiff_t most = 0;
  for (const char separator : CsvRecords::separators) {
    const std::vector<std::string> cells = CsvRecords(line, separator, 1).next();
    if (cells.empty() || is_comment(cells.front())) continue;
    if (const auto found = std::ranges::count_if(cells, is_data); found > most) {
      best = separator;
      most = found;
    }
  }
  return best;
}

}  // namespace

std::vector<std::string> CsvRecords::next() {
  const std::string ends{separator_, '\n'};
  std::vector<std::string> cells;
  for (char end = separator_; end == separator_;) {
    if (cells.size() == max_cells_per_row) {
      throw InputError(fmt::format("a row has more cells than the limit of {}.",
                                   with_commas(max_cells_per_row)));
    }
    std::string cell;
    rest_.remove_prefix(std::min(rest_.find_first_not_of(' '), rest_.size()));
    if (rest_.starts_with('"') && !read_quoted(cell)) return {};
    const std::size_t stop = std::min(rest_.find_first_of(ends), rest_.size());
    cell.append(rest_.substr(0, stop));
    cells.push_back(trimmed(cell));
    end = stop < rest_.size() ? rest_[stop] : '\n';
    rest_.remove_prefix(std::min(stop + 1, rest_.size()));
  }
  ++line_;
  return cells;
}

std::vector<std::string> CsvRecords::next_row() {
  std::vector<std::string> cells = next();
  if (cells.empty()) throw InputError("a quote opens here and is never closed.");
  while (!cells.empty() && cells.back().empty()) cells.pop_back();
  const bool is_fence = cells.size() == 1 && cells.front() == "```";  // From a Markdown page.
  if (cells.empty() || is_fence || is_comment(cells.front())) return {};
  return cells;
}

bool CsvRecords::read_quoted(std::string& cell) {
  while (rest_.starts_with('"')) {
    const std::size_t close = rest_.find('"', 1);
    if (close == std::string_view::npos) return false;
    cell.append(rest_.substr(1, close - 1));
    rest_.remove_prefix(close + 1);
    if (rest_.starts_with('"')) cell += '"';
  }
  line_ += static_cast<int>(std::ranges::count(cell, '\n'));
  return true;
}

void check_table_version(std::string_view line) {
  const std::vector<std::string> words = split(lowercase(line.substr(0, 80)), " #:\",;\t|");
  const std::array mark{"stepcast", "table", "version"};
  if (words.size() <= mark.size() || !std::equal(mark.begin(), mark.end(), words.begin())) return;
  if (const std::string& version = words[mark.size()]; version != "1") {
    throw InputError(
        fmt::format("the table's version is {}, and this Stepcast reads version 1.", version));
  }
}

void read_headless_table(std::string bytes, const std::string& source,
                         const std::function<bool(const std::string&)>& is_data,
                         const std::function<void(const std::vector<std::string>&)>& take) {
  const std::string text = plain_text(std::move(bytes));
  Location where{source};
  at_location(where, [&] {
    // If no line has data, every line is read, so that `take` can say what is wrong with the first.
    CsvRecords records(text, ',', 1);
    std::string_view rest = text;
    while (!rest.empty() && where.line++ < max_title_lines) {
      const std::string_view from_here = rest;
      const std::string_view line = take_line(rest);
      if (const char separator = separator_of(line, is_data); separator != 0) {
        records = {from_here, separator, where.line};
        break;
      }
      check_table_version(line);
    }
    while (!records.done()) {
      where.line = records.line();
      if (const std::vector<std::string> cells = records.next_row(); !cells.empty()) take(cells);
    }
  });
}

}  // namespace stepcast
