#include <fmt/format.h>

#include "core/activity.h"
#include "core/lists.h"
#include "results/command.h"
#include "results/dot/graph_dot.h"
#include "results/run_files.h"
#include "scenario/stragglers.h"
#include "tools/shard/report/reports.h"

namespace stepcast {
namespace sharding {
namespace {

struct ShardRequest : Request {
  using Request::Request;
  ConfigInput config = config_options("[CONFIG]");
  Format format = format_option();
  std::optional<Path> output = option<Path>("output", "FILE", "Write the plan, for parallel.plan.");
  std::optional<Path> out = option<Path>(
      "out", "DIR", "Write plan.json, a config.yaml that uses it, and the files of `run`.");
  std::optional<Path> dot =
      dot_option("dot", "Write all devices' graphs as DOT. With %d in the name, each gets a file.");
  std::optional<double> time_limit =
      time_limit_option("Stop the solver after this time, and give its best plan and the gap.");
  int jobs = jobs_option();

  // The remaining options describe one operator or tensor, instead of a config.
  std::optional<std::string> einsum =
      option("einsum", "SPEC", "List the strategies of this einsum, instead of planning a config.");
  bool bias = switch_option("bias", "Give the einsum a bias.");
  std::optional<SingleOpKind> operator_kind =
      option<SingleOpKind>("operator", "NAME",
                           "List the strategies of attention, embedding, layer-norm, rms-norm, "
                           "gelu, add, reshape or slice.");
  std::optional<std::string> reshard =
      option("reshard", "FROM->TO", "Find a tensor's cheapest resharding, as in 'S0R->RS1'.");
  std::optional<std::string> dims =
      option("dims", "SIZES", "Give the operator's or tensor's dimensions, as in m=4096,k=1024.");
  std::optional<std::string> into =
      option("into", "SIZES", "Give the result's dimensions, for reshape and slice.");
  std::optional<std::string> mesh =
      option("mesh", "SHAPE", "Shard over this mesh of one to three axes, as in 2x4.");
  DataType precision = option_or<DataType>("precision", "TYPE", "bf16",
                                           "Give the tensors the type bf16, fp16 or fp32.",
                                           key_type::choice({"fp32", "fp16", "bf16"}));
  Strings machine =
      machine_options("Time the operator or tensor on this cluster. The default is dgx-h100.",
                      "Time it with this software. The default is megatron.", config.overrides);

  /// Refuses the options that this use of the command would ignore.
  void allow_only(const std::string& subject, Strings allowed) const {
    allowed.insert(allowed.end(), {"config", "set", "format"});
    for (const auto& [name, values] : given()) {
      if (!contains(allowed, name))
        throw InputError(fmt::format("--{} does not go with {}. See --help.", name, subject));
    }
  }

  /// `subject` is the option that takes the place of a config.
  [[nodiscard]] SingleOp single_op(const std::string& subject, Strings allowed) const {
    if (!config.name.empty())
      throw InputError("--" + subject + " takes no config. Name its cluster with --cluster.");
    allowed.insert(allowed.end(), {subject, "dims", "mesh", "precision", "cluster", "software"});
    allow_only("--" + subject, allowed);
    SingleOp op{needed("dims"), needed("mesh")};
    op.type = precision;
    return op;
  }
};

SingleOp requested_operator(const ShardRequest& request) {
  if (request.einsum) {
    SingleOp op = request.single_op("einsum", {"bias"});
    op.einsum = *request.einsum;
    op.bias = request.bias;
    return op;
  }
  const SingleOpKind kind = *request.operator_kind;
  const bool changes_shape = kind == SingleOpKind::reshape || kind == SingleOpKind::slice;
  SingleOp op =
      request.single_op("operator", changes_shape ? Request::Strings{"into"} : Request::Strings());
  op.kind = kind;
  if (changes_shape) op.into = request.needed("into");
  return op;
}

ShardResult search_plans(const ShardRequest& request, const Settings& given) {
  Activity activity("meshes");
  ShardOptions options{request.time_limit, request.jobs};
  options.progress = [&](int done, int all) { activity.count(done, all); };
  return at_location({given.source()}, [&] { return find_plan(given, options); });
}

Report plan_config(const ShardRequest& request) {
  request.allow_only("a config", {"out", "output", "dot", "time-limit", "jobs"});
  if (request.config.name.empty()) throw missing_error("the config file");
  const Settings given = request.config.settings();
  // A file that is in the way is refused now, rather than after the search.
  if (request.output) check_plan_path(*request.output);
  if (request.out) {
    check_plan_path(*request.out / plan_name);
    check_run_folder(*request.out);
  }

  const ShardResult result = search_plans(request, given);
  const Scenario& scenario = result.best().scenario;
  Prediction prediction = simulate(scenario, {.links = request.out.has_value()});
  add_stragglers(scenario, prediction);

  Report report = plan_report(result, prediction);
  OutputFiles files;
  if (request.output) {
    if (!first_bytes(*request.output, 1).empty())
      report.warnings.push_back("replaced the earlier plan in " + request.output->string() + ".");
    add_plan_file(files, *request.output, scenario);
  }
  if (request.out && add_run_folder(files, *request.out, scenario, prediction, plan_fields(result)))
    report.warnings.push_back(replacement_warning(*request.out));
  if (request.dot) add_device_dots(files, *request.dot, prediction.step);
  report.files = files.commit();
  return report;
}

Report run_shard(const ShardRequest& request) {
  const bool has_operator = request.einsum || request.operator_kind;
  if (!has_operator && !request.reshard) return plan_config(request);
  const Graph graph = has_operator ? single_op_graph(requested_operator(request))
                                   : single_tensor_graph(request.single_op("reshard", {}));
  MeshHardware hardware = read_mesh_hardware(graph, request.machine);
  if (has_operator) return strategies_report(list_strategies(graph, hardware), hardware);
  return resharding_report(cheapest_resharding(graph, *request.reshard, hardware).steps, hardware);
}

}  // namespace
}  // namespace sharding

Command shard_command() {
  return make_command(
      sharding::run_shard,
      {"shard", 160,
       "Find how to split every operator of a config's model, or list the ways to split one.",
       "stepcast shard llama3-8b --output plan.json\n"
       "  stepcast shard --einsum 'mk,kn->mn' --dims m=4096,k=1024,n=2048 --mesh 2x4"});
}

}  // namespace stepcast
