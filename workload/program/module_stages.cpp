#include "workload/program/module_stages.h"

#include <utility>

#include "workload/layers/decoder.h"
#include "workload/layers/strategy.h"
#include "workload/passes/activation_policy.h"
#include "workload/passes/expert_dispatch.h"
#include "workload/passes/expert_kernels.h"
#include "workload/passes/gradients.h"
#include "workload/passes/loss_kernels.h"
#include "workload/passes/precision.h"
#include "workload/plan/apply.h"
#include "workload/policies.h"

namespace stepcast {
namespace {

/// The type of one micro-batch's weight gradient. Autograd gives it the weight's type, unless its
/// matmul accumulates it or ZeRO reduces it before it is accumulated.
DataType gradient_type(const Job& job) {
  const bool has_weight_type =
      job.framework.accumulation != Accumulation::fused && job.zero_in_effect() < 2;
  return has_weight_type ? job.training.precision : job.training.grad_precision;
}

Modules build_forward_modules(const Job& job, Strategies& strategies) {
  if (!job.model.sheets) return build_decoder(job);
  SheetStack stack = build_sheet_stack(job, gradient_type(job));
  strategies = std::move(stack.strategies);
  return std::move(stack.modules);
}

/// The passes that change how a sharded module runs, but not what it computes.
void choose_kernels(Graph& graph, const LayerSpec& spec, const Job& job) {
  const Framework& framework = job.framework;
  if (job.training.recipe)
    fit_casts(graph, job.training, job.zero_in_effect() == 3, framework.compiles);
  fit_loss_to_kernels(graph, framework);
  if (!spec.has("experts")) return;
  choose_expert_kernels(graph, spec, job);
  apply_dispatcher(graph, spec, job);
}

}  // namespace

OptimizerOptions optimizer_options(const Job& job, ModuleRole role) {
  const Layout& layout = job.layout;
  const Mesh mesh = layout.mesh();
  OptimizerOptions options{
      .optimizer =
          job.training.optimizer.empty() ? nullptr : find_optimizer(job.training.optimizer),
      .zero = job.zero_in_effect(),
      .replicas = mesh.nontrivial_axes({"dp", "sp"}),
      .expert_replicas = mesh.nontrivial_axes({"expert_dp"}),
      .mirrored = layout.traits().bidirectional,
      .borrows_tied = role == ModuleRole::head && layout.ends_share_a_stage(),
      // These optimizers read the gradients as they are.
      .fp32_gradient_copy = job.framework.fp32_gradient_copy &&
                            !job.training.offloads_optimizer() &&
                            job.training.master_weights == MasterWeights::fp32,
      .keeps_gradient_copy = job.framework.keeps_gradient_copy,
      .sum_type = job.training.grad_precision,
      .buffers_gradients = job.framework.accumulation == Accumulation::buffered,
      .shards_split_weights = layout.plan != nullptr,
      .moment_types = job.training.moment_types,
      .master_weights = job.training.master_weights,
      .modules_on_stage =
          role == ModuleRole::layer ? std::max(1.0, 1.0 * job.model.layers / layout.pp) : 1};
  if (job.model.sheets) {
    options.replicas = options.expert_replicas = sheet_replicas(layout);
    options.expert_axes = mesh.nontrivial_axes({"ep"});
  }
  if (options.mirrored || !layout.ends_share_a_stage()) options.tied_across = {mesh.axis("pp")};
  if (layout.zero_group > 0) {
    options.replicas = mesh.nontrivial_axes({"dp_shard", "sp"});
    options.dp = mesh.nontrivial_axes({"dp"});
    options.dp_regrouped = mesh.nontrivial_axes({"dp_shard", "dp_replica"});
    options.expert_replicas = mesh.nontrivial_axes({"expert_shard"});
    options.expert_dp = mesh.nontrivial_axes({"expert_dp"});
    options.expert_dp_regrouped = mesh.nontrivial_axes({"expert_shard", "expert_replica"});
  }
  if (const std::optional<Recipe>& recipe = job.training.recipe;
      recipe && !recipe->gathers_quantized)
    options.gathered_type = job.training.precision;
  const bool is_fsdp2 = job.framework.fsdp == FsdpKind::fsdp2 && job.zero_in_effect() == 3;
  options.scatters_gradients = job.framework.scatters_gradients || job.zero_in_effect() == 3;
  options.stores_only_master =
      job.framework.fsdp != FsdpKind::megatron && job.zero_in_effect() == 3 &&
      job.training.master_weights == MasterWeights::fp32 && !job.training.offloads_optimizer();
  if (options.stores_only_master) options.sum_type = DataType::fp32;
  // The head's backward pass follows its forward pass at once, so FSDP2 keeps its weights.
  const bool stays_gathered = is_fsdp2 && role == ModuleRole::head;
  options.gathers_each_weight = job.framework.fsdp == FsdpKind::xla;
  options.gathers_twice = job.framework.reshards_after_forward && !stays_gathered;
  return options;
}

Modules build_whole_modules(const Job& job, Strategies& strategies) {
  const Training& training = job.training;
  const std::array<ActivationPolicy, 2> policies = activation_policies(training);
  Modules modules = build_forward_modules(job, strategies);
  strategies.resize(modules.size());
  const std::vector<bool> has_backward = modules_with_backward(modules);
  for (const ModuleId id : modules.base_ids()) {
    Graph& graph = modules[id];
    const LayerSpec& spec = modules.spec(id, job.model);
    graph.offloads = !spec.stays_on_device;
    if (training.recipe) apply_recipe(graph, training, !spec.is_unquantized);
    if (!training.forward_only && graph.ops.back().phase == Phase::forward)
      add_gradients(graph, gradient_type(job), job.model.sheets || has_backward[id]);
    recompute_unsaved_results(graph);
    if (job.framework.fusion) recompute_inside_fused_kernels(graph);
  }
  for (const ModuleId id : modules.ids()) {
    if (modules.base(id) == id) continue;
    strategies[id] = strategies[modules.base(id)];
    modules[id] = modules[modules.base(id)];
  }
  for (const ModuleId id : modules.ids()) {
    Graph& graph = modules[id];
    const LayerSpec& spec = modules.spec(id, job.model);
    add_recomputation(graph, policies.at(spec.keeps_activations ? 1 : modules.policy(id)),
                      modules.role(id) == ModuleRole::layer);
    if (job.layout.plan) graph.mesh = job.layout.mesh();
  }
  return modules;
}

Modules shard_modules(const Job& job) {
  Strategies strategies;
  Modules modules = build_whole_modules(job, strategies);
  if (job.layout.plan) {
    strategies = planned_strategies(modules, *job.layout.plan);
  } else if (!job.model.sheets) {
    for (const ModuleId id : modules.ids())
      strategies[id] = megatron_strategy(modules[id], modules.spec(id, job.model), job.layout);
  }
  if (job.extra_pass) (*job.extra_pass)(modules, strategies);
  for (const ModuleId id : modules.ids()) {
    strategies[id].annotations.resize(modules[id].tensors.size());
    modules[id] = shard(modules[id], strategies[id]);
    if (!job.model.sheets) choose_kernels(modules[id], modules.spec(id, job.model), job);
  }
  if (job.layout.plan) check_tied_weight(modules[modules.embedding()], modules[modules.head()]);
  return modules;
}

Modules with_optimizers(const Job& job, Modules modules) {
  if (job.training.forward_only) return modules;
  for (const ModuleId id : modules.ids())
    add_optimizer(modules[id], optimizer_options(job, modules.role(id)));
  return modules;
}

}  // namespace stepcast
