#include <fmt/format.h>

#include "core/lists.h"
#include "formats/file_kind.h"
#include "results/command.h"
#include "results/run_files.h"
#include "tools/traces/kineto/profile.h"
#include "tools/traces/kineto/replay.h"
#include "tools/traces/report/replay_report.h"

namespace stepcast {
namespace {

struct ReplayRequest : Request {
  using Request::Request;
  Strings traces = declare(
      {{"prefix", key_type::path(), "",
        "Chakra traces' path up to the rank, or traces of PyTorch's profiler, one for each rank."},
       "[PREFIX | TRACE...]",
       false,
       true,
       Option::Position::operand,
       "the traces"});
  Strings overrides = machine_options(
      "Replay on this Stepcast cluster.",
      "Use this software. The default is that of generated traces, or megatron.", set_option());
  std::optional<std::string> recorded_on = option(
      "recorded-on", "NAME|FILE",
      "The cluster that a profiler's trace is from. The default follows from its device's name.",
      key_type::path());
  std::optional<std::string> workload = option(
      "workload-configuration", "PREFIX", "Name the traces as ASTRA-sim does.", key_type::path());
  std::string groups =
      astra_path("comm-group-configuration",
                 "Read the groups from this file. The default is PREFIX.json or comm_group.json.");
  std::optional<Path> network = option<Path>("network-configuration", "FILE",
                                             "Use this ASTRA-sim network, instead of --cluster.");
  std::optional<Path> system =
      option<Path>("system-configuration", "FILE", "Use this ASTRA-sim system.");
  std::string remote_memory =
      astra_path("remote-memory-configuration", "Use this ASTRA-sim remote memory.");
  int queues = option_or<int>("num-queues-per-dim", "N", "1", "Above 1, rings run both ways.",
                              key_type::count("1", "1024"));
  double injection_scale = option_or<double>(
      "injection-scale", "X", "1", "Multiply the endpoint delay.", key_type::number("0", "1e6"));
  std::optional<ComputeCost> compute =
      option<ComputeCost>("compute", "COST",
                          "Time compute by a roofline, or as recorded. The default is as the "
                          "system file says, or roofline.");
  std::optional<std::string> compat =
      option("compat", "astra-sim", "Allow each rank one communication at a time.",
             key_type::choice({"astra-sim"}));
  bool sys_lines = switch_option(
      "sys-lines", "Give ASTRA-sim's 'sys[R] finished' lines, instead of the results.");
  Format format = format_option();
  std::optional<Path> out = option<Path>("out", "DIR", "Write results.csv and devices.csv.");
  std::optional<Path> trace = trace_option();
  bool no_fold =
      switch_option("no-fold", "Simulate every rank. It is slower, with the same result.");
  Strings unmodelled_warnings = unmodelled_options();

  /// ASTRA-sim's word for a file that isn't given is "empty".
  std::string astra_path(const char* name, const char* help) {
    const std::string path = option(name, "FILE", help, key_type::path()).value_or("");
    return path == "empty" ? "" : path;
  }

  Strings unmodelled_options() {
    Strings warnings;
    for (const auto& [name, value_name] : {std::pair{"logging-configuration", "FILE"},
                                           {"logging-folder", "DIR"},
                                           {"compute-scale", "X"},
                                           {"comm-scale", "X"},
                                           {"rendezvous-protocol", "BOOL"}}) {
      const std::string value =
          option(name, value_name, "This flag of ASTRA-sim is accepted, and has no effect.")
              .value_or("empty");
      if (value != "empty" && value != "false" &&
          !(value == "1" && value_name == std::string_view("X")))
        warnings.push_back(fmt::format("not modelled: --{}.", name));
    }
    return warnings;
  }
};

/// Absent if the traces are to run on a Stepcast cluster.
std::optional<AstraSetup> astra_setup(const ReplayRequest& request) {
  const bool has_files = request.network || request.system;
  if (has_files == request.has("cluster")) {
    throw InputError(
        "give either --cluster, or ASTRA-sim's --network-configuration and "
        "--system-configuration.");
  }
  for (const std::string& flag : has_files
                                     ? Request::Strings{"software", "set"}
                                     : Request::Strings{"remote-memory-configuration",
                                                        "num-queues-per-dim", "injection-scale"}) {
    if (!request.has(flag)) continue;
    throw InputError(fmt::format("--{} needs {}.", flag,
                                 has_files ? "--cluster" : "ASTRA-sim's files, not --cluster"));
  }
  if (!has_files) return std::nullopt;
  return AstraSetup{request.needed("network-configuration"), request.needed("system-configuration"),
                    request.remote_memory, request.queues, request.injection_scale};
}

/// Only a profiler's trace needs no machine, so its reader is left to name any other JSON file.
bool is_meant_as_profile(const ReplayRequest& request, const std::string& path) {
  if (kineto::is_profile(path)) return true;
  if (request.has("cluster") || request.network || request.system ||
      !(path.ends_with(".json") || path.ends_with(".json.gz")))
    return false;
  const std::optional<FileKind> kind = recognise_file(path);
  return !kind || kind->readers != "replay";
}

Report replay_kineto(const ReplayRequest& request, const Request::Strings& paths) {
  constexpr std::array usable{"prefix",   "workload-configuration",
                              "set",      "cluster",
                              "software", "recorded-on",
                              "compute",  "format",
                              "out",      "trace",
                              "no-fold"};
  for (const auto& [flag, values] : request.given()) {
    if (!contains(usable, flag))
      throw InputError(fmt::format("--{} is for Chakra traces, and this one is PyTorch's.", flag));
  }
  return kineto::replay_profile({paths, request.overrides, request.recorded_on,
                                 request.compute == ComputeCost::recorded, request.trace,
                                 request.out});
}

Report replay_traces(const ReplayRequest& request) {
  if (request.traces.empty() != request.workload.has_value())
    throw InputError(
        "name the traces once: as PREFIX, or with --workload-configuration. See --help for an "
        "example.");
  if (request.sys_lines && request.format != Format::text)
    throw InputError("--sys-lines prints text. Leave out --format.");
  const Request::Strings paths =
      request.workload ? Request::Strings{*request.workload} : request.traces;
  const std::string& prefix = paths.front();
  if (is_meant_as_profile(request, prefix)) return replay_kineto(request, paths);
  if (paths.size() > 1) {
    throw InputError(fmt::format(
        "'{}' is one argument too many. Name Chakra traces by their path up to the rank.",
        paths[1]));
  }
  if (request.recorded_on) throw InputError("--recorded-on is for a trace of PyTorch's profiler.");
  const ReplayResult result =
      replay({prefix,
              request.groups,
              astra_setup(request),
              request.overrides,
              request.compute,
              request.compat.has_value(),
              {.fold = !request.no_fold, .reuse = false, .timeline = request.trace.has_value()}});

  Report report = replay_report(prefix, result);
  if (request.sys_lines) report.text = {astra_sim_lines(result)};
  report.warn(request.unmodelled_warnings);
  OutputFiles files;
  if (request.out && add_replay_folder(files, *request.out, prefix, result))
    report.warnings.push_back(replacement_warning(*request.out));
  if (request.trace) add_timeline(files, *request.trace, result.prediction);
  report.files = files.commit();
  return report;
}

std::optional<std::string> explain_astra_flag(const std::string& flag) {
  if (flag == "--logical-topology-configuration" || flag.starts_with("--htsim")) {
    return fmt::format("{} is a flag of ASTRA-sim's {} backend. {}", flag,
                       flag.starts_with("--htsim") ? "htsim" : "ns-3", ns3_advice);
  }
  if (!contains(
          std::array{"--num-passes", "--total-stat-rows", "--stat-row", "--run-name", "--path"},
          flag))
    return std::nullopt;
  return flag +
         " is a flag of ASTRA-sim 1.0, whose text workloads are not read. Convert "
         "them with Chakra's chakra_converter, and leave the flag out.";
}

}  // namespace

Command replay_command() {
  return make_command(
      replay_traces,
      {.name = "replay",
       .order = 130,
       .summary =
           "Replay Chakra traces or a PyTorch profile on a cluster, or on ASTRA-sim's files.",
       .example = "stepcast replay traces/w --cluster dgx-h100",
       .explain_foreign_flag = explain_astra_flag});
}

}  // namespace stepcast
