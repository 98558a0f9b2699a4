#pragma once

// The HTML report: one page that needs no other file.

#include "results/display.h"
#include "results/plots/plot.h"
#include "results/studies/presentation.h"

namespace stepcast {

/// The page's first line, by which a later report knows that it may replace it.
inline constexpr std::string_view page_prefix = "<!DOCTYPE html><!-- Written by Stepcast -->";

/// `best` is the best row's run, if its config is known. If that differs from its row,
/// `warnings` says so.
std::string report_page(const ResultTable& table, const std::optional<StoredRun>& best,
                        std::vector<std::string>& warnings);
std::string assumptions_section(const ResultTable& table, const std::optional<StoredRun>& best);

/// A comparison's sections: what would change its winner, its options in money and days, and their
/// layouts.
std::string changes_section(const ResultTable& table);
std::string options_section(const ResultTable& table);
std::string layouts_section(const ResultTable& table);

/// `kind` is the cell's class, and a `value` that is a number sorts it.
std::string html_cell(std::string_view kind, const std::string& text,
                      const std::string& value = "");
std::string html_heading(std::string_view kind, const std::string& text);
std::string remark_cell(const ResultTable& table, const ResultRow& row, const Footnotes& notes);
std::string notes_html(const Footnotes& notes);

/// As an image, an SVG can run no script, and its ids can't clash with another's.
std::string html_image(const std::string& svg, std::string_view description);
/// `body` is HTML. A click on a heading of a table of class `sortable` sorts it, by its cells'
/// `data-value` where they have one.
std::string html_page(std::string_view title, std::string_view body);

}  // namespace stepcast
