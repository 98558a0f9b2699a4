#include <ostream>

#include "core/seal.h"
#include "results/command.h"
#include "results/html/html.h"
#include "tools/diagnose/report.h"
#include "tools/traces/kineto/ranks.h"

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
  std::vector<std::string> warnings;
  const std::vector<kineto::RankProfile> profiles = kineto::read_ranks(request.traces, warnings);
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
