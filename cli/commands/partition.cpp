#include <ostream>

#include "cli/study_command.h"
#include "core/quantity.h"
#include "results/plots/plot.h"
#include "results/run_files.h"
#include "tools/partition/report/results.h"

namespace stepcast::cli {
namespace {

using Kind = ValueType::Kind;

std::optional<int> degree(const Request& request, const std::string& flag, int most) {
  if (!request.has(flag) || same_name(request.value(flag), "auto")) return std::nullopt;
  return request.count(flag, 1, most);
}

/// "ms" is "1 ms".
template <class Value>
std::optional<Value> unit(const Request& request, const std::string& flag, const ValueType& type,
                          Value (*parse)(std::string_view)) {
  if (!request.has(flag)) return std::nullopt;
  const std::string& given = request.value(flag);
  return parse_checked(flag, given.find_first_of(".0123456789") == 0 ? given : "1 " + given, type,
                       parse);
}

std::vector<PartitionRequest::KeyFlag> key_flags(const Request& request) {
  if (request.has("topology") && request.has("bandwidth"))
    throw InputError("--topology has all the rates. Leave out --bandwidth.");
  // A key without a value here takes its flag's.
  std::vector<PartitionRequest::KeyFlag> flags{{"devices", "cluster.devices"},
                                               {"memory", "cluster.device.memory"},
                                               {"bandwidth", "cluster.scale_out.bandwidth"},
                                               {"bandwidth", "cluster.scale_up.size", "1"},
                                               {"topology", "cluster.scale_out.links"},
                                               {"topology", "cluster.scale_out.topology", "custom"},
                                               {"topology", "cluster.scale_up.size", "1"},
                                               {"schedule", "parallel.schedule"},
                                               {"virtual-stages", "parallel.virtual_stages"},
                                               {"recompute", "training.recompute"},
                                               {"no-overlap", "software.pp_overlap", "false"}};
  std::erase_if(flags, [&](const auto& each) { return !request.has(each.flag); });
  for (auto& each : flags) {
    if (each.value.empty()) each.value = request.value(each.flag);
  }
  return flags;
}

PartitionRequest read_partition_request(const Request& request) {
  return {request.required_operand("the graph"),
          request.choice("objective", CutObjective::step_time),
          request.overrides(),
          key_flags(request),
          degree(request, "stages", 4096),
          degree(request, "replicas", 65'536),
          degree(request, "micro-batches", 65'536),
          request.parsed("batches", {Kind::number, "0.001", "1e6"}, parse_number),
          request.parsed("optimizer-states", {Kind::number, "0", "100"}, parse_number),
          request.has("edges") ? std::optional(request.value("edges")) : std::nullopt,
          unit(request, "time-unit", {Kind::duration, "1 ns", "1 s"}, parse_duration),
          unit(request, "size-unit", {Kind::bytes, "1 B", "1 GiB"}, parse_bytes)};
}

partition::PartitionOptions read_options(const Request& request) {
  partition::PartitionOptions options{
      .method = request.choice("method", partition::Method::ensemble),
      .clusters = request.count("clusters", 1, 1024).value_or(0),
      .mapping = request.choice("mapping", partition::MappingKind::search),
      .jobs = jobs(request),
      .timeline = request.has("trace") || request.has("plot") || request.has("memory-plot")};
  if (request.has("clusters") && options.method > partition::Method::clustering)
    throw InputError("--method " + request.value("method") + " has no --clusters. Leave it out.");
  if (request.has("time-limit") && options.mapping != partition::MappingKind::search)
    throw InputError("--mapping " + request.value("mapping") +
                     " has no --time-limit. Leave it out.");
  if (const std::optional<double> seconds = time_limit(request))
    options.time_limit = std::chrono::nanoseconds(checked_round(*seconds * 1e9));
  return options;
}

/// They come last, so that results are not lost if gnuplot is missing.
void plot(const Request& request, const PartitionResults& results) {
  const Prediction& prediction = results.found.prediction;
  const std::string subject = results.subject() + ".";
  for (const std::string flag : {"plot", "memory-plot"}) {
    if (!request.has(flag)) continue;
    request.out.flush();
    if (prediction.step_seconds == 0)
      return request.warn({"the step takes no time, so there is nothing to plot."});
    request.warn(write_plot(flag == "plot"
                                ? pipeline_chart(subject, prediction)
                                : memory_chart(subject, results.problem.memory, prediction),
                            request.value(flag)));
  }
}

int run_partition(const Request& request) {
  check_outputs(request);
  const partition::PartitionOptions options = read_options(request);
  const PartitionProblem problem = read_partition_problem(read_partition_request(request));
  const partition::Partition found = partition_graph(problem, options);
  const PartitionResults results{problem, found};

  std::vector<std::string> warnings = found.warnings;
  OutputFiles files;
  if (request.has("out") && add_partition_folder(files, request.value("out"), results))
    warnings.push_back(replacement_warning(request.value("out")));
  if (request.has("trace")) add_timeline(files, request.value("trace"), found.prediction);
  files.commit();

  request.warn(warnings);
  if (request.format() == Format::text) {
    write_partition_summary(request.out, results);
  } else if (request.format() == Format::json) {
    write_partition_json(request.out, results);
  } else {
    request.print(partition_record(results));
  }
  plot(request, results);
  return 0;
}

}  // namespace

Command partition_command() {
  return {
      "partition",
      "GRAPH",
      "Cut a profiled graph, or a config's model, into pipeline stages, and place them.",
      "stepcast partition net_nodes.csv --stages 4 --replicas 2 --topology links.csv --out plan",
      {{"stages", "N", "pipeline stages; by default searched. For max-load, the most"},
       {"replicas", "N", "devices for each stage; by default searched"},
       {"objective", "NAME", "step-time (the default), or dnn-partitioning's max-load"},
       {"cluster", "NAME|FILE", "a cluster of ours"},
       {"topology", "FILE", "the whole network, as a CSV of links or a bandwidth matrix"},
       {"bandwidth", "RATE", "or one switch with ports of this rate; by default 11 GB/s"},
       {"devices", "N", "by default as the cluster, the graph's file or the degrees say, or 8"},
       {"memory", "SIZE", "of a device; by default as the cluster or the file says, or 32 GiB"},
       {"software", "NAME|FILE", "by default megatron on a cluster of ours, and otherwise ideal"},
       set_flag,
       {"schedule", "NAME", "any of parallel.schedule; by default 1f1b"},
       {"virtual-stages", "N", "chunks on each stage, for the schedule interleaved"},
       {"micro-batches", "N", "on each replica; by default 4, or what the schedule needs"},
       {"batches", "X", "a step is this many times the profiled batch; by default 1"},
       {"recompute", "MODE", "none (the default), or full: a stage keeps only its inputs"},
       {"no-overlap", nullptr, "a stage waits for its sends"},
       {"optimizer-states", "X", "in multiples of the weights; by default Adam's 2"},
       {"edges", "FILE", "Parmesan's edges; by default the file beside its nodes"},
       {"time-unit", "UNIT", "of Parmesan's times; by default us"},
       {"size-unit", "UNIT", "of its sizes; by default MB"},
       {"method", "NAME",
        "ensemble (the default), exact, refinement, clustering, linear or one-cut"},
       {"clusters", "K", "the nodes that clustering leaves; by default 48, or 4 for each stage"},
       {"mapping", "NAME", "search (the default), consecutive or p2p"},
       {"time-limit", "SECONDS", "for mapping; by default 20 s"},
       jobs_flag,
       format_flag,
       {"out", "DIR", "write the input with its stages, the mapping, DOT and the results"},
       {"trace", "FILE", "write a timeline for ui.perfetto.dev"},
       {"plot", "FILE", "draw the pipeline, as SVG, PNG or PDF"},
       {"memory-plot", "FILE", "draw the fullest device's memory"}},
      run_partition};
}

}  // namespace stepcast::cli
