// The sections of a comparison's page.

#include <fmt/format.h>

#include "results/display.h"
#include "results/html/html.h"

namespace stepcast {
namespace {

/// A figure with a smaller line under it.
std::string cell_with_note(const std::string& text, const std::string& note,
                           const std::string& value, std::string_view kind = "number") {
  std::string html = html_cell(kind, text, value);
  if (!note.empty())
    html.insert(html.rfind("</td>"), fmt::format("<small>{}</small>", markup_text(note)));
  return html;
}

/// Sums of money are in millions if some option's is.
struct MoneyColumn {
  std::string name;
  std::string heading;
  double unit = 1;

  MoneyColumn(const std::vector<ResultRow>& rows, std::string column, std::string_view title)
      : name(std::move(column)) {
    for (const ResultRow& row : rows) {
      if (row.has(name) && row.number(name) >= 1e6) unit = 1e6;
    }
    heading =
        fmt::format("{} ({}{})", title, rows.front().text("currency"), unit > 1 ? " million" : "");
  }
};

std::string figure_cell(const ResultRow& row, const std::string& column, double unit = 1) {
  if (!row.has(column)) return html_cell("number", "");
  const auto shown = [&](const char* suffix) {
    return rounded(row.number(column + suffix) / unit);
  };
  const bool has_range = row.has(column + "_low") && row.has(column + "_high");
  return cell_with_note(shown(""), has_range ? shown("_low") + " to " + shown("_high") : "",
                        row.plain(column));
}

/// What the option takes of the capital.
std::string outlay_cell(const ResultRow& row, double unit) {
  if (!row.has("lease")) return figure_cell(row, "capital", unit);
  return cell_with_note(rounded(row.number("lease") / unit), "to rent", row.plain("lease"));
}

std::string price_cell(const ResultRow& row, const char* column) {
  if (!row.has(column)) return html_cell("number", "");
  return cell_with_note(rounded(row.number(column)),
                        row.has("price_per_device") ? "to buy" : "an hour", row.plain(column));
}

std::string option_cell(const ResultTable& table, const ResultRow& row) {
  std::string note = row.text("device");
  if (row.text("evidence") == "none") note += ", not measured";
  if (row.text("evidence") == "device") note += ", no runs with this software";
  if (row.has("sized_by")) note += ", sized by the " + row.text("sized_by");
  return cell_with_note(table.label(row), note, "", "key");
}

std::string row_opening(const ResultTable& table, const ResultRow& row) {
  const bool is_best = row.index == table.fitting().front().index;
  const char* kind = row.is_true("meets_goal") ? "" : "out";
  return fmt::format("<tr class=\"{}\">", is_best ? "best" : kind);
}

}  // namespace

std::string changes_section(const ResultTable& table) {
  if (table.fitting().size() < 2) return "";
  const std::vector<std::string> changes = table.fitting().front().list("changes_of_winner");
  std::string html = "<h2>What would change the choice</h2>\n";
  if (changes.empty())
    return html + "<p>No single price, speed or limit does, even if it is halved or doubled.</p>\n";
  html += "<ul>\n";
  for (const std::string& change : changes)
    html += fmt::format("<li>{}</li>\n", markup_text(change));
  return html + "</ul>\n";
}

std::string options_section(const ResultTable& table) {
  const ResultRow& best = table.fitting().front();
  const CsvTable& csv = table.csv();
  const MoneyColumn cost(table.fitting(), "cost", "Cost of training");
  const MoneyColumn outlay(table.fitting(), csv.has("capital") ? "capital" : "lease", "Hardware");
  std::vector<std::string> headings{"Chance of being best", "Days"};
  if (csv.has(cost.name)) headings.push_back(cost.heading);
  if (csv.has(outlay.name)) headings.push_back(outlay.heading);
  if (csv.has("power_mw")) headings.emplace_back("Power (MW)");
  if (csv.has("cost")) {
    for (const char* price : {"Price of a device", "Break-even price"})
      headings.push_back(fmt::format("{} ({})", price, best.text("currency")));
  }

  std::string html = "<h2>The options</h2>\n<table class=\"sortable\">\n<thead><tr>" +
                     html_heading("key", "Option");
  for (const std::string& heading : headings) html += html_heading("number", heading);
  html += html_heading("remark", "Remark") + "</tr></thead>\n<tbody>\n";
  for (const ResultRow& row : table.rows()) {
    html += row_opening(table, row) + option_cell(table, row);
    const bool has_chance = row.has("probability_best");
    html += html_cell("number", has_chance ? chance_text(row.number("probability_best")) : "",
                      row.plain("probability_best")) +
            figure_cell(row, "days");
    if (csv.has(cost.name)) html += figure_cell(row, cost.name, cost.unit);
    if (csv.has(outlay.name)) html += outlay_cell(row, outlay.unit);
    if (csv.has("power_mw")) html += figure_cell(row, "power_mw");
    if (csv.has("cost")) {
      html += price_cell(
                  row, row.has("price_per_device") ? "price_per_device" : "price_per_device_hour") +
              price_cell(row, "break_even_price");
    }
    html += html_cell("remark", row.is_simulated() ? remark_on(table, row) : "can't run the job") +
            "</tr>\n";
  }
  html +=
      "</tbody>\n</table>\n<p class=\"note\">Under a figure is the range that nine runs in ten "
      "fall in. An option ties if it is within that error of the best.";
  if (csv.has("cost"))
    html += " At its break-even price, training on it would cost as much as on the best.";
  return html + "</p>\n";
}

std::string layouts_section(const ResultTable& table) {
  const std::array columns{column_named("step_time_s"), column_named("mfu"),
                           column_named("peak_memory_gib")};
  std::string html = "<table class=\"sortable\">\n<thead><tr>" + html_heading("key", "Option") +
                     html_heading("layout", "Layout");
  for (const Column& column : columns) html += html_heading("number", column.heading);
  html += html_heading("remark", "Remark") + "</tr></thead>\n<tbody>\n";
  const Footnotes notes(table.rows());
  for (const ResultRow& row : table.rows()) {
    const std::string stack =
        row.is_simulated() ? row.text("software") + ", " + row.text("precision") : "";
    std::string layout = html_cell("layout", row.has("jobs") ? "" : table.layout(row));
    for (const std::string& job : row.list("jobs"))
      layout.insert(layout.rfind("</td>"), fmt::format("<div>{}</div>", markup_text(job)));
    html += row_opening(table, row) + cell_with_note(table.label(row), stack, "", "key") + layout;
    for (const Column& column : columns)
      html += html_cell("number", column.shown(row), row.plain(column.name));
    html += remark_cell(table, row, notes) + "</tr>\n";
  }
  return html + "</tbody>\n</table>\n" + notes_html(notes);
}

}  // namespace stepcast
