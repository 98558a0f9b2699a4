#include <ostream>

#include "core/parallel.h"
#include "core/seal.h"
#include "results/command.h"
#include "results/html/html.h"
#include "tools/diagnose/report.h"

namespace stepcast {
namespace {

struct DiagnoseRequest : Request {
  using Request::Request;
  Strings traces = declare(
      {{"traces", key_type::path(), "",
        "Traces of PyTorch's profiler, one for each rank, or a timeline that --trace wrote."},
       "TRACE...",
       true,
       true,
       Option::Position::operand,
       "the trace"});
  std::optional<std::string> config =
      option("config", "CONFIG", "Compare with the prediction for this job.", key_type::path());
  Strings overrides =
      machine_options("Expect this cluster's rates. The default follows from the trace's device.",
                      "Expect this software's rates.", set_option());
  Format format = format_option();
  std::optional<Path> plot = plot_option("plot", "Also draw the step, as SVG, PNG or PDF.");
  std::optional<Path> report =
      option<Path>("report", "FILE", "Also write the diagnosis as an HTML page.");
};

Report diagnose_traces(const DiagnoseRequest& request) {
  if (request.report) check_sealed(*request.report, ChecksummedFormat::html, page_prefix);
  std::optional<Settings> config;
  if (request.config || request.operand_text())
    config =
        load_settings(request.config.value_or("config"), request.overrides, request.operand_text());
  const int files = length(request.traces);
  std::vector<std::vector<kineto::RankProfile>> by_file(files);
  std::vector<std::vector<std::string>> lacks(files);
  for_each_index(files, [&](int file) {
    by_file[file] = kineto::read_profiles(request.traces[file], lacks[file]);
  });
  std::vector<kineto::RankProfile> profiles;
  for (std::vector<kineto::RankProfile>& ranks : by_file)
    std::ranges::move(ranks, std::back_inserter(profiles));
  // The ranks of a job are recorded alike, so one file's warnings stand for all.
  std::vector<std::string> warnings = std::ranges::max(lacks, {}, &std::vector<std::string>::size);

  const Diagnosis found =
      diagnose(profiles, config ? &*config : nullptr, request.overrides, warnings);
  Report report = diagnosis_report(found, warnings);
  report.plots.front().file = request.plot;
  if (!request.report) return report;
  OutputFiles written;
  add_sealed(
      written, *request.report, ChecksummedFormat::html,
      [&](std::ostream& out) { out << report.page(); }, page_prefix);
  report.files = written.commit();
  return report;
}

}  // namespace

Command diagnose_command() {
  return make_command(
      diagnose_traces,
      {"diagnose", 65, "Explain where a real step's time went, from traces of PyTorch's profiler.",
       "stepcast diagnose rank0.json.gz rank1.json.gz --config job.yaml --report why.html"});
}

}  // namespace stepcast
