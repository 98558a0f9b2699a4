#include <fmt/format.h>

#include <fmt/ranges.h>

#include <algorithm>

#include "core/lists.h"
#include "core/quantity.h"
#include "results/html/html.h"
#include "results/plots/image.h"
#include "results/studies/presentation.h"

namespace stepcast {
namespace {

/// A browser takes seconds to lay out a table that is much longer than this.
constexpr int max_rows = 2000;

std::string paragraphs(const std::vector<std::string>& sentences) {
  std::string html;
  for (const std::string& sentence : sentences)
    html += fmt::format("<p>{}</p>\n", markup_text(sentence));
  return html;
}

/// Whether the page opens for someone who signs, and has the engineers' part further down.
bool is_decision(const ResultTable& table) {
  return table.kind() == ResultTable::Kind::comparison && !table.fitting().empty() &&
         table.csv().has("probability_best");
}

std::string figure_html(const Figure& figure) { return html_image(svg_of(figure), figure.title()); }

std::string decision_plot(const ResultTable& table, PlotKind kind) {
  return contains(suitable_plots(table), kind) ? figure_html(draw_table(table, {kind})) : "";
}

std::string recommendation_section(const ResultTable& table) {
  std::string html = "<section id=\"recommendation\">\n<h2>Recommendation</h2>\n";
  return html + paragraphs(is_decision(table) ? decision(table) : recommendation(table)) +
         "</section>\n";
}

std::string plot_section(const ResultTable& table, const std::optional<StoredRun>& run,
                         std::vector<std::string>& warnings) {
  std::string html = is_decision(table) ? "" : "<h2>Plots</h2>\n";
  for (const PlotKind kind : suitable_plots(table)) {
    if (!is_decision(table) || (kind != PlotKind::cost && kind != PlotKind::ranking))
      html += figure_html(draw_table(table, {kind}));
  }
  if (!run) return html;
  if (length(table.rows()) > 1) html += "<p>The rest show one step of the best row.</p>\n";
  if (!run->difference.empty()) {
    warnings.push_back(run->difference);
    html += fmt::format("<p class=\"note\">Below, {}</p>\n", markup_text(run->difference));
  }
  if (run->scenario.job.layout.pp > 1) {
    for (const PlotKind kind : {PlotKind::pipeline, PlotKind::stages})
      html += figure_html(draw_run(*run, kind));
  }
  return html + figure_html(draw_run(*run, PlotKind::memory));
}

std::string row_html(const ResultTable& table, const ResultRow& row, const Footnotes& notes,
                     const std::vector<std::string>& keys, const std::vector<Column>& columns) {
  const bool is_best = row.fits() && row.index == table.fitting().front().index;
  std::string html = fmt::format("<tr class=\"{}\">", is_best ? "best" : (row.fits() ? "" : "out"));
  for (const std::string& key : keys) html += html_cell("key", row.plain(key), row.plain(key));
  if (!row.is_simulated()) {
    html += fmt::format(R"(<td class="reason" colspan="{}">{}</td>)", columns.size() + 2,
                        markup_text(remark_on(table, row)));
    // Sorting needs a cell for each column.
    for (std::size_t more = 0; more <= columns.size(); ++more) html += "<td hidden></td>";
    return html + "</tr>\n";
  }
  html += html_cell("layout", table.layout(row));
  for (const Column& column : columns)
    html += html_cell("number", column.shown(row), row.plain(column.name));
  return html + remark_cell(table, row, notes) + "</tr>\n";
}

std::string table_section(const ResultTable& table) {
  std::vector<ResultRow> rows = table.fitting();
  std::ranges::copy_if(table.rows(), std::back_inserter(rows),
                       [](const ResultRow& row) { return !row.fits(); });
  std::string html = "<h2>Results</h2>\n<p class=\"note\">Click a heading to sort.";
  if (length(rows) > max_rows) {
    html += fmt::format(" These are the best {} of the {} rows in results.csv.",
                        with_commas(max_rows), with_commas(length(rows)));
    rows.erase(rows.begin() + max_rows, rows.end());
  }
  const std::vector<std::string> keys = table.kind() == ResultTable::Kind::comparison
                                            ? std::vector<std::string>{"name", "devices"}
                                            : table.keys();
  std::vector<Column> columns = metric_columns(table);
  std::erase_if(columns, [&](const Column& column) {
    return column.is_detail && table.csv().has("days") && column.name != "step_time_s" &&
           column.name != "mfu" && column.name != "peak_memory_gib";
  });
  html += "</p>\n<div class=\"scroll\">\n<table class=\"sortable\">\n<thead><tr>";
  for (const std::string& key : keys) html += html_heading("key", key);
  html += html_heading("layout", "Layout");
  for (const Column& column : columns) html += html_heading("number", column.heading);
  html += html_heading("remark", "Remark") + "</tr></thead>\n<tbody>\n";
  const Footnotes notes(rows);
  for (const ResultRow& row : rows) html += row_html(table, row, notes, keys, columns);
  return html + "</tbody>\n</table>\n</div>\n" + notes_html(notes);
}

}  // namespace

std::string report_page(const ResultTable& table, const std::optional<StoredRun>& best,
                        std::vector<std::string>& warnings) {
  constexpr std::array titles{"What-if runs", "The best layouts", "Clusters compared"};
  const char* title =
      table.is_one_run() ? "One training step" : titles.at(static_cast<std::size_t>(table.kind()));
  const bool has_times = std::ranges::any_of(table.rows(), &ResultRow::is_simulated);
  std::string body = fmt::format("<h1>{}</h1>\n<p class=\"note\">{} Predicted by Stepcast.</p>\n",
                                 title, has_times ? markup_text(subject_of(table)) : "");
  body += recommendation_section(table);
  if (is_decision(table)) {
    body += decision_plot(table, PlotKind::ranking) + changes_section(table) +
            options_section(table) + decision_plot(table, PlotKind::cost) +
            assumptions_section(table, best) + "<h2>For the engineers</h2>\n" +
            paragraphs({fmt::to_string(fmt::join(details(table), " "))}) + layouts_section(table);
    return html_page(title, body + plot_section(table, best, warnings));
  }
  if (has_times) body += plot_section(table, best, warnings);
  return html_page(title, body + table_section(table) + assumptions_section(table, best));
}

}  // namespace stepcast
