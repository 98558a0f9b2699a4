#include "cli/command.h"
#include "core/quantity.h"
#include "results/run_files.h"
#include "tools/traces/report/traces.h"

namespace stepcast::cli {
namespace {

/// ASTRA-sim's word for a file that isn't given is "empty".
std::string path_in(const Request& request, const std::string& flag) {
  return request.has(flag) && request.value(flag) != "empty" ? request.value(flag) : "";
}

void read_machine(const Request& request, ReplayRequest& wanted) {
  const bool has_files =
      request.has("network-configuration") || request.has("system-configuration");
  if (has_files == request.has("cluster")) {
    throw InputError(
        "give either --cluster, or ASTRA-sim's --network-configuration and "
        "--system-configuration.");
  }
  for (const std::string& flag :
       has_files ? std::vector<std::string>{"software", "set"}
                 : std::vector<std::string>{"remote-memory-configuration", "num-queues-per-dim",
                                            "injection-scale"}) {
    if (request.has(flag))
      throw InputError(
          "--" + flag +
          (has_files ? " needs --cluster." : " needs ASTRA-sim's files, not --cluster."));
  }
  if (has_files) {
    wanted.astra = {
        request.value("network-configuration"), request.value("system-configuration"),
        path_in(request, "remote-memory-configuration"),
        request.count("num-queues-per-dim", 1, 1024).value_or(1),
        request.parsed("injection-scale", {ValueType::Kind::number, "0", "1e6"}, parse_number)
            .value_or(1)};
    return;
  }
  wanted.overrides = request.overrides();
}

ReplayRequest read_replay_request(const Request& request) {
  if (request.operand.has_value() == request.has("workload-configuration"))
    throw InputError(
        "name the traces once: as PREFIX, or with --workload-configuration. See --help for an "
        "example.");
  ReplayRequest wanted{request.operand ? *request.operand : request.value("workload-configuration"),
                       path_in(request, "comm-group-configuration")};
  read_machine(request, wanted);
  if (request.has("compute")) wanted.compute = request.choice<ComputeCost>("compute");
  wanted.one_communication = request.has_mode("compat", "astra-sim");
  if (request.has("sys-lines") && request.format() != Format::text)
    throw InputError("--sys-lines prints text. Leave out --format.");
  wanted.engine = {
      .fold = !request.has("no-fold"), .reuse = false, .timeline = request.has("trace")};
  return wanted;
}

int run_replay(const Request& request) {
  const Format format = request.format();
  const ReplayRequest wanted = read_replay_request(request);
  const Replay result = replay(wanted);

  std::vector<std::string> warnings = result.prediction.warnings;
  for (const std::string flag : {"logging-configuration", "logging-folder", "compute-scale",
                                 "comm-scale", "rendezvous-protocol"}) {
    const std::string value = path_in(request, flag);
    if (!value.empty() && value != "false" && !(value == "1" && flag.ends_with("scale")))
      warnings.push_back("not modelled: --" + flag + ".");
  }
  OutputFiles files;
  if (request.has("out") && add_replay_folder(files, request.value("out"), wanted.prefix, result))
    warnings.push_back(replacement_warning(request.value("out")));
  if (request.has("trace")) add_timeline(files, request.value("trace"), result.prediction);
  files.commit();

  request.warn(warnings);
  if (request.has("sys-lines")) {
    write_astra_lines(request.out, result);
  } else if (format == Format::text) {
    write_replay_summary(request.out, result);
  } else {
    request.print(replay_record(wanted.prefix, result), replay_tables(result));
  }
  return 0;
}

}  // namespace

Command replay_command() {
  return {
      "replay",
      "[PREFIX]",
      "Replay Chakra traces on one of our clusters, or on ASTRA-sim's network and system.",
      "stepcast replay traces/w --cluster dgx-h100",
      {{"cluster", "NAME|FILE", "a cluster of ours"},
       {"software", "NAME|FILE", "its software; by default that of generated traces, or megatron"},
       set_flag,
       {"workload-configuration", "PREFIX", "the traces, as ASTRA-sim names them"},
       {"comm-group-configuration", "FILE",
        "their groups; by default PREFIX.json or comm_group.json"},
       {"network-configuration", "FILE", "ASTRA-sim's network, instead of --cluster"},
       {"system-configuration", "FILE", "its system"},
       {"remote-memory-configuration", "FILE", "its remote memory"},
       {"num-queues-per-dim", "N", "above 1, rings run both ways"},
       {"injection-scale", "X", "multiplies the endpoint delay"},
       {"compute", "COST", "roofline or recorded; by default as the system file says, or roofline"},
       {"compat", "astra-sim", "allow a rank one communication at a time"},
       {"sys-lines", nullptr, "print ASTRA-sim's 'sys[R] finished' lines instead of the results"},
       format_flag,
       {"out", "DIR", "write results.csv and devices.csv"},
       {"trace", "FILE", "write a timeline for ui.perfetto.dev"},
       {"no-fold", nullptr, "simulate every rank; slower, with the same result"},
       {"compute-scale", "X", "accepted, and without effect, as in ASTRA-sim"},
       {"comm-scale", "X", "likewise"},
       {"rendezvous-protocol", "BOOL", "accepted, and not modelled"},
       {"logging-configuration", "FILE", "likewise"},
       {"logging-folder", "DIR", "likewise"}},
      run_replay};
}

}  // namespace stepcast::cli
