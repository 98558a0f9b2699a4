#include "scenario/traces/replay.h"

#include <fmt/format.h>

#include <algorithm>
#include <numeric>

#include "formats/chakra/to_program.h"
#include "formats/chakra/trace_file.h"
#include "scenario/config/document.h"

namespace stepcast {
namespace {

namespace fs = std::filesystem;

/// Where STG and `generate` leave it.
chakra::Groups read_groups(const ReplayRequest& request) {
  if (!request.group_file.empty()) return chakra::read_group_file(request.group_file);
  std::string stem = request.prefix.substr(0, request.prefix.find("%d"));
  stem.erase(stem.find_last_not_of("._-") + 1);
  for (const fs::path& path :
       {fs::path(stem + ".json"), fs::path(request.prefix).parent_path() / "comm_group.json"}) {
    if (std::error_code unreadable; fs::is_regular_file(path, unreadable))
      return chakra::read_group_file(path);
  }
  return {};
}

/// The software is the one that the traces were generated for, unless the user names another.
Settings cluster_settings(const ReplayRequest& request, const chakra::Trace& first,
                          const fs::path& file) {
  Settings::Map values;
  const bool names_software = std::ranges::any_of(
      request.overrides,
      [](const std::string& assignment) { return assignment.starts_with("software.base="); });
  if (const std::string software = first.extras.text("software");
      !software.empty() && !names_software)
    values = read_document(software, "software", {.source = file.string(), .has_lines = false});
  for (const std::string& assignment : request.overrides) apply_override(values, assignment);
  return resolve_settings("--cluster", std::move(values));
}

/// Gives every rank a file.
void match_ranks(std::vector<fs::path>& files, int ranks, const chakra::Trace& first,
                 std::vector<std::string>& warnings) {
  if (files.size() == 1 && ranks > 1 && first.is_recorded) {
    warnings.push_back(fmt::format(
        "one rank was recorded, and stands for all {}, as in a data-parallel job.", ranks));
    files.resize(ranks, fs::path(files.front()));
  }
  if (const int written = first.extras.whole("ranks"); written > length(files)) {
    throw InputError(
        {files.back().string()},
        fmt::format("it is the last trace, but {} ranks were generated: rank {} has none.", written,
                    files.size()));
  }
  if (length(files) == ranks) return;
  throw InputError(
      {files.back().string()},
      fmt::format("it is the last of {} traces, but the network has {} NPUs{}.", files.size(),
                  ranks,
                  ranks > length(files) ? fmt::format(": rank {} has none", files.size()) : ""));
}

void check_rates(const Program& program, const Device& device) {
  for (const Block& block : program.blocks) {
    for (const Task& task : block.tasks) {
      const auto* kernel = std::get_if<Kernel>(&task.work);
      if (kernel == nullptr) continue;
      std::visit(
          [&]<class Cost>(const Cost& cost) {
            if constexpr (std::is_same_v<Cost, HostCopy>) {
              if (device.host_bandwidth == Bandwidth())
                throw InputError(
                    fmt::format("'{}' copies to or from the host, but "
                                "cluster.device.host_bandwidth is missing.",
                                task.name));
            } else if constexpr (!std::is_same_v<Cost, Duration>) {
              if (!device.peak.contains(cost.type))
                throw InputError(
                    fmt::format("'{}' computes in {}, but the device has no rate for that. In "
                                "ASTRA-sim's system file, "
                                "give peak-perf and local-mem-bw.",
                                task.name, name_of(cost.type)));
            }
          },
          *kernel);
    }
  }
}

}  // namespace

Replay replay(const ReplayRequest& request) {
  std::vector<fs::path> files = chakra::find_trace_files(request.prefix);
  const chakra::Trace first = chakra::TraceReader().read(files.front());
  Replay result;
  std::vector<std::string>& warnings = result.prediction.warnings;
  Machine machine;
  if (request.astra) {
    machine = astra_machine(*request.astra, warnings);
  } else {
    const Settings settings = cluster_settings(request, first, files.front());
    machine = cluster_machine(
        settings,
        settings.has("cluster.devices") ? settings.count("cluster.devices") : length(files),
        warnings);
  }
  const int ranks =
      std::reduce(machine.dimensions.begin(), machine.dimensions.end(), 1, std::multiplies());
  match_ranks(files, ranks, first, warnings);
  if (first.producer == "symbolic_tensor_network") {
    warnings.emplace_back(
        "STG counts elements and multiply-adds. They are taken as bytes and FLOPs, as ASTRA-sim "
        "takes "
        "them, which halves 16-bit traffic and matmuls.");
  }
  if (request.compute) machine.rules.recorded_compute = request.compute == ComputeCost::recorded;
  machine.rules.one_communication = request.one_communication;
  result.has_memory =
      !request.astra && !request.one_communication && !first.extras.text("streams").empty();
  // Without streams, nothing says in which order a host would launch the nodes.
  if (!result.has_memory)
    machine.runtime = {.overlap_slowdown =
                           first.is_recorded ? 0 : machine.runtime.overlap_slowdown};

  chakra::Replayable read = chakra::read_program(
      files, {ranks, machine.dimensions, read_groups(request), result.has_memory}, machine.rules);
  warnings.insert(warnings.end(), read.remarks.begin(), read.remarks.end());
  Prediction& prediction = result.prediction;
  const Program& program = prediction.step.program = std::move(read.program);
  check_rates(program, machine.device);

  const Topology topology(machine.interconnect.fabric);
  CollectiveLibrary library(topology, machine.interconnect.collectives);
  try {
    prediction.outcome =
        run_program(program, machine.device, machine.runtime, library, request.engine);
  } catch (const SimulationError& error) {
    throw SimulationError(fmt::format("in the traces {} to {}, {}", files.front().string(),
                                      files.back().filename().string(), error.what()));
  }
  sum_usage(std::vector<BlockSizes>(program.stages.size()), {}, prediction);
  prediction.step_seconds = in_seconds(prediction.outcome.step_time);
  result.domain_size = machine.interconnect.fabric.domain_size;
  return result;
}

}  // namespace stepcast
