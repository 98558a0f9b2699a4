#include "tools/search/report/study_summary.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <ostream>

#include "core/plain_text.h"
#include "core/quantity.h"
#include "results/studies/columns.h"
#include "results/studies/notes.h"
#include "results/studies/recommendation.h"
#include "scenario/analysis/training_run.h"
#include "scenario/config/schema.h"

namespace stepcast {
namespace {

constexpr int most_rows_in_full = 60;
constexpr int rows_of_a_long_table = 20;
constexpr int line_length = 100;
constexpr int longest_sentence = 10 * line_length;

using Cells = std::vector<std::string>;

int width_of(const std::string& text) {
  const auto continues_a_letter = [](unsigned char byte) { return (byte & 0xc0U) == 0x80; };
  return length(text) - static_cast<int>(std::ranges::count_if(text, continues_a_letter));
}

/// The first and last cells are text, and those between are numbers.
void write_aligned(std::ostream& out, const std::vector<Cells>& lines) {
  std::vector<int> widths(lines.front().size());
  for (const Cells& cells : lines) {
    for (int at = 0; at < length(cells); ++at)
      widths[at] = std::max(widths[at], width_of(cells[at]));
  }
  for (const Cells& cells : lines) {
    std::string line = cells[0];
    line.append(widths[0] - width_of(cells[0]), ' ');
    for (int at = 1; at + 1 < length(cells); ++at)
      line += fmt::format("  {:>{}}", cells[at], widths[at]);
    line.append("  ").append(cells.back());
    out << line.substr(0, line.find_last_not_of(' ') + 1) << '\n';
  }
}

void write_rows(std::ostream& out, const ResultTable& table, const std::vector<ResultRow>& rows) {
  std::vector<Column> columns = figure_columns(table);
  std::erase_if(columns, [](const Column& column) { return column.is_detail; });
  std::vector<Cells> lines{{""}};
  for (const Column& column : columns) lines[0].push_back(column.heading);
  lines[0].emplace_back();
  const Notes notes(rows);
  for (const ResultRow& row : rows) {
    Cells& cells = lines.emplace_back(Cells{excerpt(table.label(row), line_length)});
    for (const Column& column : columns) cells.push_back(column.shown(row));
    const int room =
        table.kind() == ResultTable::Kind::comparison ? longest_sentence : 2 * line_length;
    std::string remark = excerpt(remark_on(table, row), room);
    for (const int number : notes.numbers_of(row))
      remark += fmt::format("{}[{}]", remark.empty() ? "" : " ", number);
    cells.push_back(std::move(remark));
  }
  write_aligned(out, lines);
  for (int index = 0; index < length(notes.texts()); ++index) {
    out << fmt::format("{}[{}] {}\n", index == 0 ? "\n" : "", index + 1,
                       excerpt(notes.texts()[index], longest_sentence));
  }
}

void write_layouts(std::ostream& out, const ResultTable& table) {
  out << (table.rows().front().has("fixed_keys")
              ? "\nEach at the best layout that the fixed keys allow:\n"
              : "\nEach at its best layout:\n");
  std::vector<Cells> lines;
  for (const ResultRow& row : table.fitting()) {
    lines.push_back({excerpt(table.label(row), line_length),
                     fmt::format("{} s", column_called("step_time_s").shown(row)),
                     fmt::format("MFU {}%", column_called("mfu").shown(row)), table.layout(row)});
  }
  write_aligned(out, lines);
}

}  // namespace

void write_table_summary(std::ostream& out, const ResultTable& table) {
  std::vector<ResultRow> rows = table.rows();
  if (length(rows) > most_rows_in_full && table.kind() == ResultTable::Kind::runs) {
    const int simulated = static_cast<int>(std::ranges::count_if(rows, &ResultRow::is_simulated));
    const int fitting = length(table.fitting());
    out << fmt::format(
        "Of {} rows, {} fit, {} don't, and {} are invalid. --out and --format give them all.\n\n",
        with_commas(length(rows)), with_commas(fitting), with_commas(simulated - fitting),
        with_commas(length(rows) - simulated));
    if (fitting > 0) rows = table.fitting();
    rows.erase(rows.begin() + std::min(length(rows), rows_of_a_long_table), rows.end());
  }
  write_rows(out, table, rows);
  if (table.kind() == ResultTable::Kind::comparison && !table.fitting().empty())
    write_layouts(out, table);
  out << '\n';
  for (const std::string& sentence : recommendation(table))
    out << excerpt(sentence, longest_sentence) << '\n';
}

void write_rejections(std::ostream& out, const SearchResult& result) {
  out << fmt::format("\nOf {} layouts, after {} simulations, these were rejected:\n",
                     with_commas(result.layouts), with_commas(result.simulations));
  const auto line = [&](int count, const std::string& why) {
    if (count > 0) out << fmt::format("{:>9}  {}\n", with_commas(count), why);
  };
  line(result.out_of_memory, "don't fit within the memory margin");
  line(result.slower_by_bound, "are slower, by a lower bound on their time");
  line(result.slower_in_simulation, "are slower in simulation");
  for (const Illegal& kind : result.illegal)
    line(kind.count, "are invalid, as in: " + kind.example.substr(0, kind.example.find(". ")));
}

void write_placing(std::ostream& out, const Found& found) {
  if (!found.unplaced_seconds) return;
  if (*found.unplaced_seconds == found.prediction.step_seconds) {
    out << "\nNo placement that was tried makes the winner faster.\n";
    return;
  }
  out << fmt::format(
      "\nPlacing its ranks cuts the winner's step from {} to {}. Your launcher has to\nfollow its "
      "placement: Megatron has no flag for it.\n",
      pretty(from_seconds(*found.unplaced_seconds)), pretty(found.prediction.outcome.step_time));
}

std::string layout_yaml(const Found& found) {
  const Settings& settings = found.scenario.settings;
  std::string yaml;
  if (const int unused = unused_devices(settings); unused > 0) {
    yaml = fmt::format("cluster:\n  devices: {}\n  unused_devices: {}\n",
                       settings.count("cluster.devices"), unused);
  }
  for (const std::string section : {"training", "parallel", "software"}) {
    std::string lines;
    for (const Key& key : config_keys()) {
      if (!key.name.starts_with(section) || !settings.has(key.name)) continue;
      const Setting& setting = settings.at(key.name);
      if (!found.changes.contains(std::string(key.name)) && key.name != "parallel.schedule" &&
          (section == "software" || setting.where.source.empty()))
        continue;
      const bool is_list =
          key.type.kind == ValueType::Kind::list && setting.text.find(',') != std::string::npos;
      lines += fmt::format("  {}: {}\n", key.name.substr(section.size() + 1),
                           is_list ? fmt::format("[{}]", setting.text) : setting.text);
    }
    if (!lines.empty()) yaml += fmt::format("{}:\n{}", section, lines);
  }
  return yaml;
}

std::string packed_command(const std::string& command) {
  constexpr std::string_view line_break = " \\\n  ";
  std::string packed = command;
  for (std::size_t at = packed.find(line_break); at != std::string::npos;
       at = packed.find(line_break, at + 1)) {
    const std::size_t start = packed.rfind('\n', at) + 1;
    const std::size_t end = packed.find('\n', at + line_break.size());
    if (end - start - line_break.size() < line_length) packed.replace(at, line_break.size(), " ");
  }
  return packed;
}

}  // namespace stepcast
