// Sources are under src/maxtext/ in MaxText e591f30.

#include "scenario/launch_rules_shared.h"

namespace stepcast::launch {
namespace {

bool has_unequal_chunks(J job) {
  const std::vector<int>& layers = job.layout.chunk_layers;
  if (!layers.empty()) return std::ranges::min(layers) != std::ranges::max(layers);
  return job.layout.split_rule != SplitRule::even;
}

/// Whether some attention is more than plain and causal.
bool has_masks_or_sinks(J job) {
  return job.model.any("sliding_window") || job.model.any("attention_chunk") ||
         job.model.any("sinks");
}

Rules maxtext_layout_rules() {
  return {
      {{"parallel.schedule", "parallel.pp", "parallel.virtual_stages"},
       [](J job, S) {
         return job.layout.chunks() > 1 && job.layout.schedule != ScheduleKind::gpipe;
       },
       "it runs all forward passes before any backward pass, as gpipe does",
       "layers/pipeline.py:699, 967"},
      {{"parallel.stage_split", "parallel.pp", "training.micro_batch"},
       [](J job, S) {
         return job.layout.pp > 1 &&
                (has_unequal_chunks(job) || job.micro_batches() % job.layout.pp != 0 ||
                 job.model.specs.size() > 1);
       },
       "its stages have equally many layers of one type, and pp must divide the micro-batches",
       "configs/types.py:3565, 3598, 3612"},
      {{"training.micro_batch"},
       [](J job, S settings) { return job.training.micro_batch % cores_of(settings) != 0; },
       "a chip of TPU v7 is two devices, which share a micro-batch, so that must be even",
       "configs/base.yml, per_device_batch_size"},
      {{"parallel.order"},
       has_other_rank_order,
       "it has tp-sp-dp-pp",
       "configs/base.yml, mesh_axes",
       true},
      {{"parallel.zero"},
       [](J job, S) { return job.layout.zero == 2; },
       "it has zero 0, 1 and 3",
       "configs/types.py:1206",
       true},
      {{"parallel.zero_group", "parallel.zero", "parallel.sp", "parallel.ep"},
       [](J job, S) {
         const Layout& layout = job.layout;
         return weight_shards(layout) % (layout.sp * layout.ep) != 0 ||
                (layout.zero == 1 && layout.zero_group > 0 && layout.zero_group < layout.dp);
       },
       "sp and ep shard the weights too, so they need zero 3 and must divide zero_group. Under "
       "zero 1 there are no groups",
       "configs/base.yml:587, 605"},
      {{"parallel.sequence_parallel", "parallel.tp"},
       [](J job, S) { return job.layout.tp > 1 && !job.layout.sequence_parallel; },
       "its tp always splits the residual stream",
       "configs/base.yml:597, 598"},
      {{"parallel.tp", "parallel.sp_style", "parallel.sp"},
       [](J job, S) {
         const int ranks = job.layout.tp * job.layout.head_ranks();
         return any_layer(job, [&](L layer) { return layer["kv_heads"] % ranks != 0; });
       },
       "tp, and under ulysses tp x sp, must divide kv_heads",
       "layers/attentions.py:635"},
      {{"parallel.sp_style", "parallel.ulysses_degree", "parallel.sp"},
       [](J job, S settings) {
         return job.layout.head_ranks() > 1 &&
                (!is_tpu(settings) || has_masks_or_sinks(job) || job.model.any("kv_lora_rank") ||
                 job.framework.attention != AttentionKernel::flash);
       },
       "ulysses needs a TPU, and flash attention with no windows, sinks or latent keys",
       "configs/types.py:3047, 4072, 4087, 4095, 4105"},
      {{"parallel.sp_style", "parallel.sp"},
       [](J job, S settings) {
         const int ring = job.layout.sp / job.layout.head_ranks();
         return ring > 1 && job.layout.sp_style == SpStyle::ring && is_tpu(settings) &&
                (has_masks_or_sinks(job) || ring % 2 != 0 || job.model.mtp_layers > 0 ||
                 job.training.seq_len % (ring * ring) != 0 ||
                 job.framework.attention != AttentionKernel::flash);
       },
       "on a TPU, a ring needs an even size whose square divides seq_len, and flash attention with "
       "no windows, sinks or extra prediction layers",
       "configs/types.py:4030-4054"},
  };
}

Rules maxtext_expert_rules() {
  return {
      {{"parallel.expert_tp", "parallel.tp"},
       [](J job, S) { return job.model.has_experts() && job.layout.expert_tp != job.layout.tp; },
       "tp splits the experts too, so expert_tp is tp",
       "configs/base.yml:586"},
      {{"software.dispatcher", "parallel.ep", "software.expert_matmul"},
       [](J job, S settings) {
         if (!job.model.has_experts() || dispatches(job, Dispatcher::alltoall)) return false;
         // AMD's fork has DeepEP, which its runs in data/frontier.csv use.
         return job.layout.ep == 1 || runs_experts(job, ExpertMatmul::dense) ||
                dispatches(job, Dispatcher::hybridep) ||
                (dispatches(job, Dispatcher::deepep) && !is_amd(settings));
       },
       "it has alltoall, and for grouped experts under ep also allgather, and on AMD's devices "
       "deepep",
       "layers/moe.py:1805, 1863, configs/types.py:3196"},
      {{"software.expert_matmul", "training.capacity_factor"},
       [](J job, S settings) {
         return job.model.has_experts() && !runs_experts(job, ExpertMatmul::dense) &&
                (!runs_experts(job, ExpertMatmul::grouped) ||
                 settings.has("training.capacity_factor"));
       },
       "its experts are grouped or dense, and only dense ones have a capacity",
       "layers/moe.py:1403, 2732"},
      {{"software.ep_overlap", "software.shared_expert_overlap", "software.dispatch_precision"},
       overlaps_dispatch,
       "it has no switch that overlaps or quantises the dispatch in this way",
       "layers/moe.py:1403",
       true},
  };
}

Rules maxtext_training_rules() {
  return {
      {{"software.cuda_graphs", "software.compile"},
       [](J job, S settings) {
         return has_cuda_graphs(job, settings) || is_on(settings, "software.compile");
       },
       "XLA compiles the whole step, so there are neither CUDA graphs nor torch.compile",
       "trainers/pre_train/train.py",
       true},
      {{"training.recompute", "training.recompute_layers", "training.recomputed_layer_ids"},
       [](J job, S settings) {
         return job.training.recompute == Recompute::selective ||
                job.training.recompute == Recompute::per_op ||
                recomputes_some_layers(job, settings);
       },
       "it has none and full, for all layers. Use saved_tensors to keep more",
       "layers/decoders.py:346"},
      {{"training.offload_modules", "training.offload"},
       offloads_modules_or_layers,
       "it offloads activations by offloaded_tensors",
       "utils/maxtext_utils.py:208",
       true},
      {{"training.precision_recipe.name", "training.micro_batch", "parallel.dp"},
       [](J job, S) {
         return job.training.recipe && job.training.recipe->name == "delayed" &&
                job.layout.pp == 1 && job.micro_batches() > 1;
       },
       "delayed scaling excludes gradient accumulation",
       "configs/types.py:3878"},
      {{"training.optimizer"},
       [](J job, S) { return job.training.optimizer == "adafactor"; },
       "it has adam, muon and sgd",
       "configs/types.py:147",
       true},
  };
}

}  // namespace

Rules maxtext_rules() {
  return rules_of("MaxText",
                  {maxtext_layout_rules(), maxtext_expert_rules(), maxtext_training_rules()});
}

}  // namespace stepcast::launch
