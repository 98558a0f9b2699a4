#include "workload/program/training_step.h"

#include "workload/models/strategy.h"
#include "workload/passes/gradients.h"
#include "workload/passes/optimizer.h"
#include "workload/passes/recompute.h"
#include "workload/pipeline/stage_split.h"
#include "workload/program/assembly.h"

namespace stepcast {

Modules build_sharded_modules(const Job& job) {
  const Layout& layout = job.layout;
  const Mesh mesh = layout.mesh();
  OptimizerOptions optimizer{.zero = layout.zero,
                             .replicas = mesh.real_axes({"dp", "sp"}),
                             .tied_across = mesh.real_axes({"pp"}),
                             .fp32_gradient_copy = job.framework.fp32_gradient_copy};
  Modules modules = build_transformer(job);
  for (const ModuleKind kind : {embedding_module, layer_module, head_module}) {
    Graph& graph = modules[kind];
    add_gradients(graph, job.training.grad_precision);
    if (job.framework.fusion) recompute_inside_fused_kernels(graph);
    if (kind == layer_module) add_recomputation(graph, job.training.recompute);
    graph = shard(graph, transformer_strategy(graph, layout));
    optimizer.borrows_tied = kind == head_module && layout.pp == 1;
    add_optimizer(graph, optimizer);
  }
  return modules;
}

TrainingStep build_training_step(const Job& job, const TaskCost& cost) {
  const Layout& layout = job.layout;
  TrainingStep step{.modules = build_sharded_modules(job), .stage_layers = layout.stage_layers};
  Assembly assembly(job, step.modules);

  if (step.stage_layers.empty()) {
    ModuleTimes times;
    if (layout.split_rule == SplitRule::balanced) {
      times = {assembly.pass_time(embedding_module, cost), assembly.pass_time(layer_module, cost),
               assembly.pass_time(head_module, cost)};
    }
    step.stage_layers = split_layers(layout.split_rule, job.model.layers, layout.pp, times);
  }

  const Schedule schedule = make_schedule(layout.schedule, layout.pp, job.micro_batches());
  check_schedule(schedule);
  step.publishes_first = assembly.publishes_first();
  step.program = std::move(assembly).finish(schedule, step.stage_layers);
  return step;
}

}  // namespace stepcast
