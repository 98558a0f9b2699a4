#include "tools/traces/stg/compat_2024.h"

#include <fmt/format.h>

#include <set>

#include "scenario/config/read_plan.h"
#include "workload/sheets/stack.h"

namespace stepcast {
namespace {

/// Every tensor has this type, so that bytes convert to elements.
constexpr DataType only_type = DataType::fp32;

void fix(Settings& settings, const std::string& key, const std::string& value) {
  if (settings.has(key) && settings.at(key).from_user && !same_name(settings.text(key), value)) {
    throw settings.error({key}, fmt::format("{} is {}, but --compat stg-2024 needs {}.", key,
                                            settings.text(key), value));
  }
  settings.set(key, value);
}

/// Its nodes are one a row, whatever the software would fuse or overlap.
void check_software(const Settings& settings) {
  for (const auto& [key, needed] : {std::pair{"software.fusion", false},
                                    {"software.pp_scatter", false},
                                    {"software.tp_overlap", false},
                                    {"software.pp_overlap", true}}) {
    if (!settings.has(key) || !settings.at(key).from_user || settings.flag(key) == needed) continue;
    throw settings.error({key}, fmt::format("{} is {}, but --compat stg-2024 needs {}.", key,
                                            settings.text(key), needed));
  }
}

/// Each module is a chunk, and the stages take them in turn.
void assign_layers_round_robin(Job& job) {
  Layout& layout = job.layout;
  const int chunks = job.model.layers + 2;
  layout.schedule = ScheduleKind::custom;
  layout.split_rule = SplitRule::even;
  layout.chunk_layers.assign(chunks, 1);
  layout.chunk_layers.front() = layout.chunk_layers.back() = 0;
  Schedule& schedule = layout.custom_schedule = {.micro_batches = 1};
  schedule.stages.resize(layout.pp);
  // STG numbers the stages as it comes upon them: the embedding's, the head's, then the layers'.
  const int heads_turn = (chunks - 1) % layout.pp;
  for (int chunk = 0; chunk < chunks; ++chunk) {
    const int turn = chunk % layout.pp;
    int stage = turn;
    if (turn > 0 && turn <= heads_turn) stage = turn == heads_turn ? 1 : turn + 1;
    schedule.stage_of_chunk.push_back(stage);
    schedule.stages[stage].push_back({Action::Kind::forward, 0, chunk});
  }
  for (int chunk = chunks - 1; chunk >= 0; --chunk)
    schedule.stages[schedule.stage_of_chunk[chunk]].push_back({Action::Kind::backward, 0, chunk});
}

/// STG 2024 shards weights in its sheets, and in no other way.
void check_zero(Scenario& scenario) {
  Job& job = scenario.job;
  const bool can_shard = !job.model.sheets || build_sheet_stack(job, only_type).shards_weights;
  if (job.layout.zero == 0 || (job.layout.zero == 3 && can_shard)) {
    if (job.model.sheets) job.layout.zero = 0;
    return;
  }
  throw scenario.settings.error(
      {"parallel.zero"},
      fmt::format("parallel.zero is {}, but --compat stg-2024 has only 0, and 3 with sheets that "
                  "shard their weights, such as fully_sharded_fullset.",
                  job.layout.zero));
}

/// Between sheets' modules, a tensor travels as it was made, and its reader reshards it. So the
/// layers next to the embedding and the head differ from the rest.
void reshard_on_arrival(const std::vector<SheetStack::BoundaryPlacement>& handovers,
                        Modules& modules, Strategies& strategies) {
  for (const int position : std::set{1, modules.positions() - 2}) {
    modules.add_variant_at(position);
    strategies.push_back(strategies[modules.base_at(position)]);
  }
  const auto made_at = [&](int position) { return handovers[modules.base_at(position)]; };
  for (int position = 0; position < modules.positions(); ++position) {
    const ModuleId id = modules.variant_at(position, false);
    Strategy& strategy = strategies[id];
    if (const Tensor input = modules[id].input) {
      strategy.annotations[input.id] = made_at(position - 1).output;
      strategy.input_gradient_annotation = made_at(position).input_gradient;
    }
    if (const Tensor output = modules[id].output) {
      strategy.annotations[output.id] = made_at(position).output;
      strategy.output_gradient_annotation = made_at(position + 1).input_gradient;
    }
  }
}

/// STG has a node for each operator, a collective for each reader and axis, and an update that only
/// adds the gradient to the weight.
void follow_stg_conventions(Job& job) {
  job.training.optimizer.clear();
  job.framework.clips_gradients = false;
  job.framework.bucketing = Bucketing::by_layer;
  std::vector<SheetStack::BoundaryPlacement> handovers;
  if (job.model.sheets) {
    auto sheets = std::make_shared<SheetSet>(*job.model.sheets);
    sheets->counts_unused_rows = true;
    job.model.sheets = std::move(sheets);
    handovers = build_sheet_stack(job, only_type).handovers;
  }
  job.extra_pass =
      std::make_shared<const ModulePass>([handovers](Modules& modules, Strategies& strategies) {
        if (!handovers.empty()) reshard_on_arrival(handovers, modules, strategies);
        for (Graph& graph : modules) graph.fuses = false;
        for (Strategy& strategy : strategies)
          strategy.shares_collectives = strategy.joins_axes = false;
      });
}

}  // namespace

Scenario read_stg_2024_scenario(Settings settings) {
  refuse_plan(settings, "--compat stg-2024");
  for (const char* key : {"parallel.schedule", "parallel.schedule_file", "parallel.stage_split",
                          "parallel.virtual_stages", "training.recompute_layers"}) {
    if (settings.has(key))
      throw settings.error(
          {key}, fmt::format("--compat stg-2024 places the layers itself. Remove {}.", key));
  }
  fix(settings, "parallel.order", "dp-tp-sp-pp");
  fix(settings, "training.offload", "none");
  if (!settings.has("model.sheets")) fix(settings, "parallel.sp_style", "allgather");
  fix(settings, "training.precision", std::string(name_of(only_type)));
  fix(settings, "training.grad_precision", std::string(name_of(only_type)));
  check_software(settings);
  settings.set_default("parallel.zero", "0");
  const int dp = read_scenario(settings).job.layout.dp;
  fix(settings, "training.micro_batch",
      std::to_string(settings.count("training.global_batch") / dp));

  Scenario scenario = read_scenario(std::move(settings));
  check_zero(scenario);
  Job& job = scenario.job;
  assign_layers_round_robin(job);
  job.framework.fusion = job.framework.pp_scatter = false;
  job.framework.pp_overlap = true;
  job.framework.tp_hiding = TpHiding::none;
  follow_stg_conventions(job);
  const auto warn = [&](const char* text) {
    scenario.model_warnings.push_back(scenario.warnings.emplace_back(text));
  };
  if (!job.model.sheets) {
    warn("without --sheets, the model is Stepcast's own, and its totals are not STG's.");
  } else if (job.model.sheets->has(sheet_names::projections)) {
    warn(
        "the sheets are of STG 2025, and --compat stg-2024 counts as STG 2024 does. The totals "
        "are not STG 2025's.");
  }
  return scenario;
}

void count_in_elements(chakra::Trace& trace) {
  const std::int64_t bytes = bytes_of(only_type, 1).count();
  for (chakra::Node& node : trace.nodes) {
    chakra::NodeWork& work = node.work;
    if (work.num_ops && (work.attributes.has("matmul") || work.attributes.has("attention")))
      *work.num_ops /= 2;
    if (work.tensor_size) *work.tensor_size /= bytes;
    if (work.comm_size) *work.comm_size /= bytes;
    node.result_size /= bytes;
    work.attributes = {};
  }
  trace.attributes = {};
}

}  // namespace stepcast
