#include <fmt/format.h>

#include <boost/archive/iterators/base64_from_binary.hpp>
#include <boost/archive/iterators/transform_width.hpp>

#include "results/html/html.h"

namespace stepcast {
namespace {

constexpr std::string_view style_sheet = R"css(
body { font: 16px/1.5 system-ui, sans-serif; color: #222; background: #fff; margin: 0; }
main { max-width: 1120px; margin: 0 auto; padding: 24px 20px 60px; }
h1 { font-size: 26px; margin: 0; overflow-wrap: anywhere; }
h2 { font-size: 20px; margin: 36px 0 8px; }
.note { color: #666; margin: 4px 0; }
#recommendation { background: #eef6fb; border-left: 5px solid #0072b2; margin-top: 20px;
  padding: 14px 20px; overflow-wrap: anywhere; }
#recommendation h2 { margin: 0; font-size: 14px; color: #005a8c; text-transform: uppercase; }
#recommendation p { margin: 2px 0; }
#recommendation h2 + p { font-size: 21px; font-weight: 600; margin-bottom: 8px; }
img { display: block; width: 100%; max-width: 1000px; margin: 12px 0 24px; }
.scroll { overflow: auto; max-height: 80vh; }
table { border-collapse: collapse; width: 100%; font-size: 14px; }
th, td { padding: 6px 8px; border-bottom: 1px solid #e2e2e2; text-align: left; }
.number { text-align: right; font-variant-numeric: tabular-nums; white-space: nowrap; }
.layout { min-width: 15em; overflow-wrap: anywhere; }
td.key { min-width: 9em; overflow-wrap: anywhere; }
small { display: block; color: #666; font-weight: 400; }
.sortable th { position: sticky; top: 0; background: #fff; vertical-align: bottom;
  white-space: normal; box-shadow: 0 1px #888; }
.sortable button { all: unset; cursor: pointer; }
.sortable button:focus-visible { outline: 2px solid #0072b2; }
[aria-sort=ascending] button::after { content: "\a0\25b2"; }
[aria-sort=descending] button::after { content: "\a0\25bc"; }
.best { background: #eef6fb; font-weight: 600; }
.out { color: #666; }
.caveat { font-size: 14px; margin: 6px 8px; overflow-wrap: anywhere; }
.caveat:target { background: #fff3cd; }
summary { cursor: pointer; margin-top: 12px; }
pre { background: #f6f6f6; padding: 12px; overflow: auto; font-size: 13px; }
@media print {
  body { font-size: 13px; }
  main { padding: 0; }
  table, .caveat { font-size: 10px; }
  th, td { padding: 4px; }
  .scroll { max-height: none; overflow: visible; }
  .sortable th { position: static; }
  /* Chromium leaves a button blank in a header that it repeats on the next page. */
  .sortable button { display: contents; }
  img, tr { break-inside: avoid; }
  h2 { break-after: avoid; }
  pre { white-space: pre-wrap; }
}
)css";

// Sorts a table by a column. Empty cells go last in both directions.
constexpr std::string_view page_script = R"js(
for (const heading of document.querySelectorAll(".sortable th")) {
  heading.addEventListener("click", () => {
    const ascending = heading.getAttribute("aria-sort") !== "ascending";
    for (const other of heading.parentNode.cells) other.removeAttribute("aria-sort");
    heading.setAttribute("aria-sort", ascending ? "ascending" : "descending");
    const body = heading.closest("table").tBodies[0];
    const words = new Intl.Collator("en", {numeric: true});
    const order = (a, b) => {
      if (!a.textContent || !b.textContent) return !a.textContent - !b.textContent;
      const gap = a.dataset.value - b.dataset.value;
      return (ascending ? 1 : -1) * (isNaN(gap) ? words.compare(a.textContent, b.textContent) : gap);
    };
    const column = heading.cellIndex;
    body.append(...[...body.rows].sort((a, b) => order(a.cells[column], b.cells[column])));
  });
}
)js";

}  // namespace

std::string html_image(const std::string& svg, std::string_view description) {
  namespace iterators = boost::archive::iterators;
  using Base64 =
      iterators::base64_from_binary<iterators::transform_width<std::string::const_iterator, 6, 8>>;
  // Blanks after the document fill the last three bytes, so no padding is needed.
  const std::string whole = svg + std::string((3 - svg.size() % 3) % 3, ' ');
  return fmt::format("<img alt=\"{}\" src=\"data:image/svg+xml;base64,{}\">\n",
                     markup_text(description),
                     std::string(Base64(whole.begin()), Base64(whole.end())));
}

std::string html_page(std::string_view title, std::string_view body) {
  return fmt::format(
      "{}\n<html lang=\"en\">\n<head>\n<meta charset=\"utf-8\">\n"
      "<meta name=\"viewport\" content=\"width=device-width, initial-scale=1\">\n"
      "<title>{}</title>\n<style>{}</style>\n</head>\n<body>\n<main>\n{}</main>\n"
      "<script>{}</script>\n</body>\n</html>\n",
      page_prefix, markup_text(title), style_sheet, body, page_script);
}

}  // namespace stepcast
