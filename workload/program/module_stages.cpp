#include "workload/program/module_stages.h"

#include <utility>

#include "workload/models/strategy.h"
#include "workload/passes/activation_policy.h"
#include "workload/passes/gradients.h"
#include "workload/passes/precision.h"
#include "workload/plan/apply.h"

namespace stepcast {
namespace {

/// Of one micro-batch. Unless its matmul adds it to the sum, or it travels first, autograd gives it
/// the weight's type.
DataType gradient_type(const Job& job) {
  const bool is_apart = job.framework.accumulation != Accumulation::fused && job.layout.zero < 2;
  return is_apart ? job.training.precision : job.training.grad_precision;
}

Modules build_written_modules(const Job& job, Strategies& strategies) {
  if (!job.model.sheets) return build_transformer(job);
  SheetStack stack = build_sheet_stack(job, gradient_type(job));
  strategies = std::move(stack.strategies);
  return std::move(stack.modules);
}

}  // namespace

OptimizerOptions optimizer_options(const Job& job, ModuleRole role) {
  const Layout& layout = job.layout;
  const Mesh mesh = layout.mesh();
  OptimizerOptions options{
      .optimizer = job.conventions.plain_update ? nullptr : find_optimizer(job.training.optimizer),
      .zero = layout.zero,
      .replicas = mesh.real_axes({"dp", "sp"}),
      .expert_replicas = mesh.real_axes({"expert_dp"}),
      .mirrored = layout.traits().bidirectional,
      .borrows_tied = role == ModuleRole::head && layout.ends_share_a_stage(),
      // An offloaded optimizer reads the gradients as they are.
      .fp32_gradient_copy = job.framework.fp32_gradient_copy && !job.training.offloads_optimizer(),
      .keeps_gradient_copy = job.framework.keeps_gradient_copy,
      .sum_type = job.training.grad_precision,
      .buffers_gradients = job.framework.accumulation == Accumulation::buffered,
      .shards_split_weights = layout.plan != nullptr};
  if (job.model.sheets) {
    options.replicas = options.expert_replicas = sheet_replicas(layout);
    options.expert_axes = mesh.real_axes({"ep"});
  }
  if (options.mirrored || !layout.ends_share_a_stage()) options.tied_across = {mesh.axis("pp")};
  if (layout.zero_group > 0) {
    options.replicas = mesh.real_axes({"dp_shard", "sp"});
    options.dp = mesh.real_axes({"dp"});
    options.dp_regrouped = mesh.real_axes({"dp_shard", "dp_replica"});
  }
  return options;
}

Modules build_whole_modules(const Job& job, Strategies& strategies) {
  const Training& training = job.training;
  const std::vector<ActivationPolicy> policies = training.policies();
  Modules modules = build_written_modules(job, strategies);
  for (const ModuleKind kind : {layer_module, expert_layer_module, head_module}) {
    const ModuleKind kept = kept_variant(kind, job.model);
    if (!job.training.recompute_layers || kept == kind) continue;
    strategies[kept] = strategies[kind];
    modules[kept] = modules[kind];
  }
  for (const ModuleKind kind : module_kinds) {
    Graph& graph = modules[kind];
    if (graph.ops.empty()) continue;
    if (training.recipe) apply_recipe(graph, *training.recipe);
    if (!training.forward_only && graph.ops.back().phase == Phase::forward) {
      for (Parameter& each : graph.parameters)
        each.trainable = training.trains(graph[each.weight].name);
      add_gradients(graph, gradient_type(job));
    }
    if (job.framework.fusion) recompute_inside_fused_kernels(graph);
    add_recomputation(graph, policies[modules.kept(kind) == kind ? policies.size() - 1 : 0],
                      modules.role(kind) == ModuleRole::layer);
    if (job.layout.plan) graph.mesh = job.layout.mesh();
  }
  return modules;
}

Modules shard_modules(const Job& job) {
  Strategies strategies;
  Modules modules = build_whole_modules(job, strategies);
  if (job.layout.plan) strategies = planned_strategies(modules, *job.layout.plan);
  for (const ModuleKind kind : module_kinds) {
    Graph& graph = modules[kind];
    if (graph.ops.empty()) continue;
    Strategy& strategy = strategies.at(kind);
    if (!job.model.sheets && !job.layout.plan) strategy = transformer_strategy(graph, job.layout);
    strategy.homes.resize(graph.tensors.size());
    strategy.shares_collectives = job.conventions.shares_collectives;
    strategy.joins_axes = job.conventions.joins_axes;
    graph = shard(graph, strategy);
  }
  if (job.layout.plan) check_tied_weight(modules[embedding_module], modules[head_module]);
  return modules;
}

Modules with_optimizers(const Job& job, Modules modules) {
  if (job.training.forward_only) return modules;
  for (const ModuleId id : modules.ids())
    add_optimizer(modules[id], optimizer_options(job, modules.role(id)));
  return modules;
}

}  // namespace stepcast
