#pragma once

// The HTML report: one page that needs no other file.

#include "results/plots/plot.h"

namespace stepcast {

/// The page's first line, by which a later report knows that it may replace it.
inline constexpr std::string_view page_prefix = "<!DOCTYPE html><!-- Written by Stepcast -->";

/// `best` is the best row's run, if its config is known. What the page has to leave out, such as
/// plots without gnuplot, goes into `warnings`.
std::string report_page(const ResultTable& table, const std::optional<StoredRun>& best,
                        std::vector<std::string>& warnings);
std::string assumptions_section(const ResultTable& table, const std::optional<StoredRun>& best);

/// Escapes text for an element or a quoted attribute.
std::string html_text(std::string_view text);
/// As an image, an SVG can run no script, and its ids can't clash with another's.
std::string html_image(const std::string& svg, std::string_view description);
/// `body` is HTML. A click on a heading of a table of class `sortable` sorts it, by its cells'
/// `data-value` where they have one.
std::string html_page(std::string_view title, std::string_view body);

}  // namespace stepcast
