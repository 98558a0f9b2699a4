#include <fmt/format.h>

#include <ostream>

#include "cli/study_command.h"
#include "core/activity.h"
#include "core/lists.h"
#include "core/seal.h"
#include "results/dot/graph_dot.h"
#include "results/fields.h"
#include "results/run_files.h"
#include "scenario/stragglers.h"
#include "tools/shard/report/listing.h"
#include "tools/shard/report/plan.h"

namespace stepcast::cli {
namespace {

using namespace sharding;
using Flags = std::vector<std::string>;

/// Every other flag but --set and --format would be ignored.
void allow_only(const Request& request, const std::string& subject, const Flags& allowed) {
  for (const auto& [flag, values] : request.flags) {
    if (flag != "set" && flag != "format" && !contains(allowed, flag))
      throw InputError(fmt::format("--{} does not go with {}. See --help.", flag, subject));
  }
}

SingleOp read_lone(const Request& request, const std::string& subject, Flags own_flags) {
  if (request.operand)
    throw InputError("--" + subject + " takes no config. Name its cluster with --cluster.");
  own_flags.insert(own_flags.end(), {subject, "dims", "mesh", "precision", "cluster", "software"});
  allow_only(request, "--" + subject, own_flags);
  SingleOp lone{request.value("dims"), request.value("mesh")};
  if (!request.has("precision")) return lone;
  check_value(
      {"--precision", {.kind = ValueType::Kind::choice, .choices = {"fp32", "fp16", "bf16"}}},
      request.value("precision"));
  lone.type = request.choice<DataType>("precision");
  return lone;
}

SingleOp read_operator(const Request& request) {
  if (request.has("einsum")) {
    SingleOp lone = read_lone(request, "einsum", {"bias"});
    lone.einsum = request.value("einsum");
    lone.bias = request.has("bias");
    return lone;
  }
  const auto kind = request.choice<SingleOpKind>("operator");
  const bool rearranges = kind == SingleOpKind::reshape || kind == SingleOpKind::slice;
  SingleOp lone = read_lone(request, "operator", rearranges ? Flags{"into"} : Flags{});
  lone.kind = kind;
  if (rearranges) lone.into = request.value("into");
  return lone;
}

int list_operator(const Request& request) {
  const Graph whole = single_op_graph(read_operator(request));
  MeshHardware hardware = read_mesh_hardware(whole, request.overrides());
  const std::vector<ListedStrategy> strategies = list_strategies(whole, hardware);
  request.warn(hardware.warnings);
  if (request.format() == Format::text) write_strategies(request.out, strategies, hardware.cluster);
  if (request.format() == Format::csv) write_csv(request.out, strategy_rows(strategies));
  if (request.format() == Format::json)
    write_json(request.out, {{"cluster", hardware.cluster}}, {strategies_table(strategies)});
  return 0;
}

int reshard_tensor(const Request& request) {
  const Graph tensor = single_tensor_graph(read_lone(request, "reshard", {}));
  MeshHardware hardware = read_mesh_hardware(tensor, request.overrides());
  const std::vector<ListedStep> steps =
      cheapest_resharding(tensor, request.value("reshard"), hardware).steps;
  request.warn(hardware.warnings);
  if (request.format() == Format::text) write_resharding(request.out, steps, hardware.cluster);
  if (request.format() == Format::csv) write_csv(request.out, step_rows(steps));
  if (request.format() == Format::json)
    write_json(request.out, resharding_record(steps), {{"steps", step_rows(steps)}});
  return 0;
}

/// Before the work, since a file in the way would be refused after it.
void check_paths(const Request& request) {
  if (request.has("output")) check_plan_path(request.value("output"));
  if (request.has("dot")) dot_path(request.value("dot"), "--dot");
  if (!request.has("out")) return;
  check_plan_path(std::filesystem::path(request.value("out")) / plan_name);
  has_earlier_run(request.value("out"));
}

ShardResult search_plans(const Request& request, const Settings& given) {
  Activity activity("meshes");
  ShardOptions options{time_limit(request), jobs(request)};
  options.progress = [&](int done, int all) { activity.count(done, all); };
  return at_location({given.source()}, [&] { return find_plan(given, options); });
}

int plan_config(const Request& request) {
  allow_only(request, "a config", {"out", "output", "dot", "time-limit", "jobs"});
  const Format format = request.format();
  const Settings given = request.settings();
  check_paths(request);

  const ShardResult result = search_plans(request, given);
  const Scenario& scenario = result.best().scenario;
  Prediction prediction = simulate(scenario, {.links = request.has("out")});
  add_stragglers(scenario, prediction);

  std::vector<std::string> warnings = prediction.warnings;
  OutputFiles files;
  if (request.has("output")) {
    if (!first_bytes(request.value("output"), 1).empty())
      warnings.push_back("replaced the earlier plan in " + request.value("output") + ".");
    add_plan_file(files, request.value("output"), scenario);
  }
  if (request.has("out") &&
      add_run_folder(files, request.value("out"), scenario, prediction, plan_fields(result)))
    warnings.push_back(replacement_warning(request.value("out")));
  if (request.has("dot")) add_device_dots(files, request.value("dot"), prediction.step);
  files.commit();

  if (format != Format::text && !result.best().fits) warnings.push_back(no_plan_fits(result));
  request.warn(warnings);
  if (format == Format::text) {
    write_plan_summary(request.out, result, prediction);
    return 0;
  }
  Record record = run_record(scenario, prediction);
  append(record, plan_fields(result));
  std::vector<Table> tables = run_tables(prediction);
  std::ranges::move(plan_tables(result), std::back_inserter(tables));
  request.print(record, tables);
  return 0;
}

int shard(const Request& request) {
  if (request.has("einsum") || request.has("operator")) return list_operator(request);
  return request.has("reshard") ? reshard_tensor(request) : plan_config(request);
}

}  // namespace

Command shard_command() {
  return {
      "shard",
      "[CONFIG]",
      "Find how to split every operator of a config's model, or list the ways to split one.",
      "stepcast shard llama3-8b --output plan.json\n"
      "  stepcast shard --einsum 'mk,kn->mn' --dims m=4096,k=1024,n=2048 --mesh 2x4",
      {set_flag,
       format_flag,
       {"output", "FILE", "write the plan, for parallel.plan"},
       {"out", "DIR", "write plan.json, a config.yaml that uses it, and the files of `run`"},
       {"dot", "FILE", "write all devices' graphs as DOT; with %d in the name, a file for each"},
       {"time-limit", "SECONDS", "stop the solver then, and give its best plan and the gap"},
       jobs_flag,
       {"einsum", "SPEC", "instead of a config: list the strategies of this product"},
       {"bias", nullptr, "give the product a bias"},
       {"operator", "NAME",
        "or those of attention, embedding, layer-norm, rms-norm, gelu, add, reshape or slice"},
       {"reshard", "FROM->TO", "or find a tensor's cheapest way, as in 'S0R->RS1'"},
       {"dims", "SIZES", "their dimensions, as in m=4096,k=1024"},
       {"into", "SIZES", "the result's dimensions, for reshape and slice"},
       {"mesh", "SHAPE", "their mesh of one to three axes, as in 2x4"},
       {"precision", "TYPE", "their type: bf16 (the default), fp16 or fp32"},
       {"cluster", "NAME|FILE", "the cluster that times them; by default dgx-h100"},
       {"software", "NAME|FILE", "its software; by default megatron"}},
      shard};
}

}  // namespace stepcast::cli
