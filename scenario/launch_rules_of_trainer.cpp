// Hugging Face's Trainer, with FSDP or with DeepSpeed. Sources are in transformers 5.17.0, or
// after their names in Accelerate 16cb6eb and DeepSpeed edaa722.

#include "scenario/launch_rules_shared.h"

namespace stepcast::launch {
namespace {

Rules trainer_rules() {
  return {
      {{"parallel.pp", "parallel.virtual_stages", "parallel.schedule"},
       [](J job, S) { return job.layout.chunks() > 1 || job.layout.splits_backward(); },
       "it has no pipeline",
       "trainer.py:2497"},
      {{"parallel.order"}, has_other_rank_order, "it has tp-sp-dp", "trainer.py:2497", true},
      {{"parallel.sequence_parallel", "software.tp_overlap", "parallel.tp"},
       [](J job, S settings) {
         return job.layout.tp > 1 &&
                (job.layout.sequence_parallel || settings.flag("software.tp_overlap"));
       },
       "its tp has neither sequence_parallel nor tp_overlap",
       "distributed/configuration_utils.py:33"},
      {{"training.recompute", "training.recompute_layers", "training.saved_tensors",
        "training.offloaded_tensors"},
       [](J job, S) {
         const Training& training = job.training;
         const auto is_inner = [](const std::string& tensor) { return tensor != "input"; };
         return training.recompute == Recompute::selective ||
                training.recompute == Recompute::per_op || training.recompute_layers.has_value() ||
                std::ranges::any_of(training.saved_tensors, is_inner) ||
                std::ranges::any_of(training.offloaded_tensors, is_inner);
       },
       "it has none and full, which saves or offloads only a layer's input",
       "training_args.py:904, 910"},
      {{"training.recomputed_layer_ids"},
       [](J job, S settings) {
         return settings.has("training.recomputed_layer_ids") && recompute_period(job.model) == 0;
       },
       "it recomputes every n-th layer, from the first",
       "training_args.py:910"},
      {{"training.offload_modules", "training.offload"},
       offloads_modules_or_layers,
       "it offloads activations only by offloaded_tensors",
       "training_args.py, TrainingArguments",
       true},
      {{"software.cuda_graphs"},
       has_cuda_graphs,
       "it has no CUDA graphs of its own",
       "training_args.py:922",
       true},
      {{"software.dispatcher", "software.ep_overlap", "software.shared_expert_overlap",
        "software.dispatch_precision"},
       [](J job, S settings) {
         return overlaps_dispatch(job, settings) ||
                (job.model.has_experts() && !dispatches(job, Dispatcher::alltoall));
       },
       "it has only alltoall, in 16 bits and with no overlap",
       "DeepSpeed module_inject/auto_ep_layer.py:112",
       true},
      {{"software.expert_matmul"},
       [](J job, S) {
         return runs_experts(job, ExpertMatmul::fused) || runs_experts(job, ExpertMatmul::dense);
       },
       "its experts are sequential or grouped",
       "integrations/moe.py; DeepSpeed module_inject/auto_ep_config.py:55",
       true},
      {{"parallel.expert_tp", "parallel.ep", "parallel.tp"},
       has_other_expert_tp,
       "expert_tp is 1 under ep, and otherwise tp",
       "DeepSpeed module_inject/auto_ep_folding.py:214"},
  };
}

Rules trainer_fsdp_rules() {
  return {
      {{"parallel.ep"},
       [](J job, S) { return job.layout.ep > 1; },
       "it spreads experts only over tp ranks that all hold every token, which is not modelled",
       "distributed/tensor_parallel.py:537"},
      {{"parallel.zero"},
       [](J job, S) { return job.layout.zero == 1; },
       "FSDP has zero 0, 2 and 3",
       "Accelerate utils/constants.py, FSDP_SHARDING_STRATEGY",
       true},
      {{"parallel.zero", "parallel.tp", "parallel.sp"},
       [](J job, S) {
         return job.layout.zero == 0 && job.layout.dp > 1 && job.layout.tp * job.layout.sp > 1;
       },
       "tp and sp go with data parallelism only if it is sharded",
       "Accelerate parallelism_config.py:336"},
      {{"parallel.sp_style", "parallel.ulysses_degree", "parallel.sp"},
       [](J job, S) { return job.layout.head_ranks() > 1; },
       "under FSDP it has ring and allgather",
       "Accelerate parallelism_config.py:318, 324"},
      {{"training.offload"},
       [](J job, S) { return job.training.offloads_optimizer(); },
       "FSDP's offload also moves the weights, which is not modelled",
       "Accelerate utils/dataclasses.py, cpu_offload",
       true},
  };
}

Rules trainer_zero_rules() {
  return {
      {{"parallel.sp_style", "parallel.sp", "parallel.tp"},
       [](J job, S) {
         return job.layout.sp > 1 && (job.layout.sp_style != SpStyle::ulysses || job.layout.tp > 1);
       },
       "it has only ulysses, and not beside tp",
       "Accelerate accelerator.py:2387; DeepSpeed runtime/engine.py:671"},
      {{"parallel.zero_group"},
       [](J job, S) {
         return job.layout.zero_group > 0 && job.layout.zero_group < job.layout.dp * job.layout.sp;
       },
       "hybrid sharding needs MiCS_Init, which the Trainer doesn't call",
       "DeepSpeed runtime/zero/mics.py",
       true},
      {{"parallel.ep", "parallel.zero", "parallel.tp", "parallel.sp"},
       [](J job, S) {
         return job.layout.ep > 1 && job.layout.zero == 3 && job.layout.tp * job.layout.sp > 1;
       },
       "under zero 3, ep goes with neither tp nor sp",
       "DeepSpeed runtime/engine.py:1896, 1899"},
      {{"training.offload", "parallel.zero", "parallel.ep", "parallel.tp"},
       [](J job, S) {
         return job.training.offloads_optimizer() &&
                (job.layout.zero == 0 || (job.layout.ep > 1 && job.layout.tp > 1));
       },
       "it offloads only a sharded optimizer, and not under ep with tp",
       "DeepSpeed runtime/zero/offload_config.py:56, module_inject/auto_ep_folding.py:252"},
      {{"training.grad_precision", "parallel.zero"},
       [](J job, S) {
         return job.layout.zero == 0 && job.training.grad_precision != job.training.precision;
       },
       "without ZeRO, gradients have the weights' type",
       "DeepSpeed runtime/engine.py:2021"},
      {{"software.dp_overlap", "parallel.zero"},
       [](J job, S) {
         return job.layout.zero == 0 && job.layout.dp > 1 && job.framework.dp_overlap;
       },
       "without ZeRO, it reduces gradients only after the backward pass, so dp_overlap is false",
       "DeepSpeed runtime/engine.py:2891, 3784"},
  };
}

}  // namespace

Rules transformers_rules() {
  return rules_of("the Trainer", {trainer_rules(), trainer_fsdp_rules()});
}

Rules deepspeed_rules() {
  return rules_of("the Trainer with DeepSpeed", {trainer_rules(), trainer_zero_rules()});
}

}  // namespace stepcast::launch

namespace stepcast {

int recompute_period(const Model& model) {
  const auto recomputes = [&](int layer) {
    return !model.specs[model.spec_index(layer)].keeps_activations;
  };
  int period = 1;
  while (period < model.layers && !recomputes(period)) ++period;
  for (int layer = 0; layer < model.layers; ++layer) {
    if (recomputes(layer) != (layer % period == 0)) return 0;
  }
  return period;
}

}  // namespace stepcast
