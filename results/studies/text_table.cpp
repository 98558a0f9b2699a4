#include <fmt/format.h>

#include <algorithm>

#include "core/integers.h"
#include "core/plain_text.h"
#include "core/quantity.h"
#include "results/studies/presentation.h"

namespace stepcast {
namespace {

constexpr int max_rows_in_full = 60;
constexpr int rows_of_a_long_table = 20;
constexpr int line_length = 100;
constexpr int max_sentence_length = 10 * line_length;

using Cells = std::vector<std::string>;

int width_of(const std::string& text) {
  const auto is_utf8_continuation = [](unsigned char byte) { return (byte & 0xc0U) == 0x80; };
  return length(text) - static_cast<int>(std::ranges::count_if(text, is_utf8_continuation));
}

/// The first and last cells are text, and those between are numbers.
std::string aligned(const std::vector<Cells>& lines) {
  std::vector<int> widths(std::ranges::max(lines, {}, &Cells::size).size());
  for (const Cells& cells : lines) {
    for (int at = 0; at < length(cells); ++at)
      widths[at] = std::max(widths[at], width_of(cells[at]));
  }
  std::string text;
  for (const Cells& cells : lines) {
    std::string line = cells[0];
    line.append(widths[0] - width_of(cells[0]), ' ');
    for (int at = 1; at + 1 < length(cells); ++at)
      line += fmt::format("  {:>{}}", cells[at], widths[at]);
    line.append("  ").append(cells.back());
    text += line.substr(0, line.find_last_not_of(' ') + 1) + '\n';
  }
  return text;
}

std::string rows_text(const ResultTable& table, const std::vector<ResultRow>& rows) {
  std::vector<Column> columns = metric_columns(table);
  std::erase_if(columns, [](const Column& column) { return column.is_detail; });
  std::vector<Cells> lines{{""}};
  for (const Column& column : columns) lines[0].push_back(column.heading);
  lines[0].emplace_back();
  const Footnotes notes(rows);
  for (const ResultRow& row : rows) {
    Cells& cells = lines.emplace_back(Cells{excerpt(table.label(row), line_length)});
    for (const Column& column : columns) cells.push_back(column.shown(row));
    const int room =
        table.kind() == ResultTable::Kind::comparison ? max_sentence_length : 2 * line_length;
    std::string remark = excerpt(remark_on(table, row), room);
    for (const int number : notes.numbers.at(row.index))
      remark += fmt::format("{}[{}]", remark.empty() ? "" : " ", number);
    cells.push_back(std::move(remark));
  }
  std::string text = aligned(lines);
  for (int index = 0; index < length(notes.texts); ++index) {
    text += fmt::format("{}[{}] {}\n", index == 0 ? "\n" : "", index + 1,
                        excerpt(notes.texts[index], max_sentence_length));
  }
  return text;
}

std::string layouts_text(const ResultTable& table) {
  std::vector<Cells> lines;
  for (const ResultRow& row : table.fitting()) {
    for (const std::string& job : row.list("jobs"))
      lines.push_back({excerpt(table.label(row), line_length), excerpt(job, max_sentence_length)});
    if (row.has("jobs")) continue;
    lines.push_back({excerpt(table.label(row), line_length),
                     fmt::format("{} s", column_named("step_time_s").shown(row)),
                     fmt::format("MFU {}%", column_named("mfu").shown(row)), table.layout(row)});
  }
  return (table.rows().front().has("fixed_keys")
              ? "\nEach at the best layout that the fixed keys allow:\n"
              : "\nEach at its best layout:\n") +
         aligned(lines);
}

}  // namespace

std::string table_text(const ResultTable& table) {
  std::string text;
  std::vector<ResultRow> rows = table.rows();
  if (length(rows) > max_rows_in_full && table.kind() == ResultTable::Kind::runs) {
    const int simulated = static_cast<int>(std::ranges::count_if(rows, &ResultRow::is_simulated));
    const int fitting = length(table.fitting());
    text += fmt::format(
        "Of {} rows, {} fit, {} don't, and {} are invalid. --out and --format give them all.\n\n",
        with_commas(length(rows)), with_commas(fitting), with_commas(simulated - fitting),
        with_commas(length(rows) - simulated));
    if (fitting > 0) rows = table.fitting();
    rows.erase(rows.begin() + std::min(length(rows), rows_of_a_long_table), rows.end());
  }
  text += rows_text(table, rows);
  if (table.kind() == ResultTable::Kind::comparison && !table.fitting().empty())
    text += layouts_text(table);
  text += '\n';
  for (const std::string& sentence : recommendation(table))
    text += excerpt(sentence, max_sentence_length) + '\n';
  return text;
}

}  // namespace stepcast
