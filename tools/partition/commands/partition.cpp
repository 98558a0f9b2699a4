#include <fmt/format.h>

#include "results/command.h"
#include "results/plots/charts.h"
#include "results/run_files.h"
#include "tools/partition/report/results.h"

namespace stepcast {
namespace {

struct PartitionRequest : Request {
  using Request::Request;
  using KeyFlag = PartitionInput::KeyFlag;
  using Kind = ValueType::Kind;

  std::string graph = operand("graph", "GRAPH", "the graph",
                              "A profiled graph, a config file or a built-in example.");
  std::optional<int> stages =
      option<int>("stages", "N", "Cut into this many stages, or for max-load at most so many.",
                  key_type::count("1", "4096"), "auto");
  std::optional<int> replicas = option<int>("replicas", "N", "Give each stage this many devices.",
                                            key_type::count("1", "65536"), "auto");
  CutObjective objective = option_or<CutObjective>(
      "objective", "NAME", "step-time", "Minimise the step-time, or dnn-partitioning's max-load.");
  Strings overrides = machine_options(
      "Place the stages on this Stepcast cluster.",
      "Use this software. The default is megatron with --cluster, and otherwise ideal.",
      set_option());
  std::vector<KeyFlag> key_flags = config_key_options();
  std::optional<int> micro_batches =
      option<int>("micro-batches", "N",
                  "Run this many on each replica. `auto` is 4, or what the schedule needs.",
                  key_type::count("1", "65536"), "auto");
  std::optional<double> batches = option<double>(
      "batches", "X", "A step is this many times the profiled batch. The default is 1.",
      key_type::number("0.001", "1e6"));
  std::optional<double> optimizer_states =
      option<double>("optimizer-states", "X",
                     "The optimizer keeps this many times the weights. The default is Adam's 2.",
                     key_type::number("0", "100"));
  std::optional<std::string> edges =
      option("edges", "FILE",
             "Read Parmesan's edges from this file. The default is the one beside its nodes.",
             key_type::path());
  std::optional<Duration> time_unit =
      unit_option<Duration>("time-unit", "Read Parmesan's times in this unit. The default is us.",
                            {Kind::duration, "1 ns", "1 s"});
  std::optional<Bytes> size_unit =
      unit_option<Bytes>("size-unit", "Read Parmesan's sizes in this unit. The default is MB.",
                         {Kind::bytes, "1 B", "1 GiB"});
  partition::Method method = option_or<partition::Method>(
      "method", "NAME", "ensemble",
      "Cut by ensemble, exact, refinement, clustering, linear or one-cut.");
  std::optional<int> clusters = option<int>(
      "clusters", "K",
      "Cluster the operators into this many nodes. The default is 48, or 4 for each stage.",
      key_type::count("1", "1024"));
  partition::MappingKind mapping = option_or<partition::MappingKind>(
      "mapping", "NAME", "search", "Map ranks to devices by search, consecutive or p2p.");
  std::optional<double> time_limit =
      time_limit_option("Search mappings for this long. The default is 20 s.");
  int jobs = jobs_option();
  Format format = format_option();
  std::optional<Path> out = option<Path>(
      "out", "DIR", "Write the input with its stages, the mapping, DOT and the results.");
  std::optional<Path> trace = trace_option();
  std::optional<Path> plot = plot_option("plot", "Draw the pipeline, as SVG, PNG or PDF.");
  std::optional<Path> memory_plot = plot_option("memory-plot", "Draw the fullest device's memory.");

  /// A bare unit such as "ms" stands for "1 ms".
  template <class Value>
  std::optional<Value> unit_option(const char* name, const char* help, const ValueType& type) {
    const std::optional<std::string> text = option(name, "UNIT", help);
    if (!text) return std::nullopt;
    return parse_option<Value>(name, text->find_first_of(".0123456789") == 0 ? *text : "1 " + *text,
                               type);
  }

  /// The options that stand for keys of a config, whose reader checks them.
  std::vector<KeyFlag> config_key_options() {
    std::vector<KeyFlag> flags;
    const auto add = [&](const char* name, const char* value_name, const char* key,
                         const char* help, const ValueType& type = key_type::text()) {
      if (const auto value = option(name, value_name, help, type))
        flags.push_back({name, key, *value});
      return has(name);
    };
    add("devices", "N", "cluster.devices",
        "Use this many devices. The default comes from the cluster, the graph's file or the "
        "degrees, or is 8.");
    add("memory", "SIZE", "cluster.device.memory",
        "Give a device this much memory. The default comes from the cluster or the graph's file, "
        "or is 32 GiB.");
    if (add("bandwidth", "RATE", "cluster.scale_out.bandwidth",
            "Join the devices by one switch, with ports of this rate. The default is 11 GB/s."))
      flags.push_back({"bandwidth", "cluster.scale_up.size", "1"});
    if (add("topology", "FILE", "cluster.scale_out.links",
            "Read the whole network from a CSV of links, or a bandwidth matrix.",
            key_type::path())) {
      if (has("bandwidth"))
        throw InputError("--topology has all the rates. Leave out --bandwidth.");
      flags.push_back({"topology", "cluster.scale_out.topology", "custom"});
      flags.push_back({"topology", "cluster.scale_up.size", "1"});
    }
    add("schedule", "NAME", "parallel.schedule",
        "Use this value of parallel.schedule. The default is 1f1b.");
    add("virtual-stages", "N", "parallel.virtual_stages",
        "Give each stage this many chunks, for the schedule interleaved.");
    add("recompute", "MODE", "training.recompute",
        "With full, a stage keeps only its inputs. The default is none.");
    if (switch_option("no-overlap", "Make a stage wait for its sends."))
      flags.push_back({"no-overlap", "software.pp_overlap", "false"});
    return flags;
  }
};

partition::PartitionOptions solver_options(const PartitionRequest& request) {
  if (request.clusters && request.method > partition::Method::clustering)
    throw InputError(
        fmt::format("--method {} has no --clusters. Leave it out.", name_of(request.method)));
  if (request.time_limit && request.mapping != partition::MappingKind::search)
    throw InputError(
        fmt::format("--mapping {} has no --time-limit. Leave it out.", name_of(request.mapping)));
  partition::PartitionOptions options{
      .method = request.method,
      .clusters = request.clusters.value_or(0),
      .mapping = request.mapping,
      .jobs = request.jobs,
      .timeline = request.trace || request.plot || request.memory_plot};
  if (request.time_limit)
    options.time_limit = std::chrono::nanoseconds(checked_round(*request.time_limit * 1e9));
  return options;
}

Report run_partition(const PartitionRequest& request) {
  const partition::PartitionOptions options = solver_options(request);
  const auto results = std::make_shared<PartitionResults>();
  results->problem = read_partition_problem(
      {request.graph, request.objective, request.overrides, request.key_flags, request.stages,
       request.replicas, request.micro_batches, request.batches, request.optimizer_states,
       request.edges, request.time_unit, request.size_unit});
  results->found = partition_graph(results->problem, options);

  Report report = partition_report(*results);
  OutputFiles files;
  if (request.out && add_partition_folder(files, *request.out, *results))
    report.warnings.push_back(replacement_warning(*request.out));
  if (request.trace) add_timeline(files, *request.trace, results->found.prediction);
  report.files = files.commit();

  if (!request.plot && !request.memory_plot) return report;
  if (results->found.prediction.step_seconds == 0) {
    report.warnings.emplace_back("the step takes no time, so there is nothing to plot.");
    return report;
  }
  const std::string subject = results->subject() + ".";
  report.plots = {
      {[=] { return pipeline_chart(subject, results->found.prediction); }, request.plot},
      {[=] { return memory_chart(subject, results->problem.memory, results->found.prediction); },
       request.memory_plot}};
  return report;
}

}  // namespace

Command partition_command() {
  return make_command(
      run_partition,
      {"partition", 170,
       "Cut a profiled graph, or a config's model, into pipeline stages, and place them.",
       "stepcast partition net_nodes.csv --stages 4 --replicas 2 --topology links.csv --out plan"});
}

}  // namespace stepcast
