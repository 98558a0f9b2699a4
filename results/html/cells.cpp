#include <fmt/format.h>

#include "results/html/html.h"

namespace stepcast {

std::string html_cell(std::string_view kind, const std::string& text, const std::string& value) {
  return fmt::format("<td class=\"{}\"{}>{}</td>", kind,
                     as_number(value) ? fmt::format(" data-value=\"{}\"", value) : "",
                     markup_text(text));
}

std::string html_heading(std::string_view kind, const std::string& text) {
  return fmt::format("<th class=\"{}\" scope=\"col\"><button>{}</button></th>", kind,
                     markup_text(text));
}

std::string remark_cell(const ResultTable& table, const ResultRow& row, const Footnotes& notes) {
  std::string html = "<td class=\"remark\">" + markup_text(remark_on(table, row));
  for (const int number : notes.numbers.at(row.index)) {
    html += fmt::format(R"( <a href="#note{0}" title="{1}">[{0}]</a>)", number,
                        markup_text(notes.texts[number - 1]));
  }
  return html + "</td>";
}

std::string notes_html(const Footnotes& notes) {
  std::string html;
  for (int index = 0; index < length(notes.texts); ++index) {
    html += fmt::format("<p class=\"caveat\" id=\"note{0}\">[{0}] {1}</p>\n", index + 1,
                        markup_text(notes.texts[index]));
  }
  return html;
}

}  // namespace stepcast
