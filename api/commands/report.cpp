#include <fmt/format.h>

#include <ostream>

#include "core/seal.h"
#include "results/command.h"
#include "results/html/html.h"

namespace stepcast {
namespace {

struct ReportRequest : Request {
  using Request::Request;
  Path folder = operand("folder", "DIR", "the folder of results",
                        "A folder that run, sweep, search or compare wrote with --out.");
};

Report write_html_report(const ReportRequest& request) {
  if (!path_exists(request.folder / "results.csv")) {
    throw InputError(fmt::format(
        "{} holds no results.csv. Give the folder that run, sweep, search or compare wrote with "
        "--out.",
        request.folder.string()));
  }
  const std::filesystem::path path = request.folder / "report.html";
  check_sealed(path, ChecksummedFormat::html, page_prefix);
  const ResultTable table = ResultTable::read(request.folder / "results.csv");
  if (table.kind() == ResultTable::Kind::validation)
    throw InputError({table.csv().source()}, "this is a validation. Draw it with `stepcast plot`.");
  Report report{.fields = {{"page", path.string()}}, .text = {path.string() + '\n'}};
  std::optional<StoredRun> run;
  try {
    if (path_exists(request.folder / "config.yaml")) run = simulate_stored_config(table);
  } catch (const InputError& error) {
    report.warnings.push_back(fmt::format("config.yaml is left out. {}", error.what()));
  }
  const std::string page = report_page(table, run, report.warnings);
  OutputFiles files;
  add_sealed(
      files, path, ChecksummedFormat::html, [&](std::ostream& out) { out << page; }, page_prefix);
  report.files = files.commit();
  return report;
}

}  // namespace

Command report_command() {
  return make_command(
      write_html_report,
      {"report", 60,
       "Write DIR/report.html, from what run, sweep, search or compare wrote with --out DIR.",
       "stepcast report mixes"});
}

}  // namespace stepcast
