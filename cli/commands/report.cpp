#include "results/report/report.h"

#include <ostream>

#include "cli/command.h"

namespace stepcast::cli {
namespace {

int report(const Request& request) {
  std::vector<std::string> warnings;
  const std::filesystem::path page =
      write_report(request.required_operand("the folder of results"), warnings);
  request.warn(warnings);
  request.out << page.string() << '\n';
  return 0;
}

}  // namespace

Command report_command() {
  return {"report",
          "DIR",
          "Write DIR/report.html, from what run, sweep, search or compare wrote with --out DIR.",
          "stepcast report mixes",
          {},
          report};
}

}  // namespace stepcast::cli
