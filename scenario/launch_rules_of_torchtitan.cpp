// Sources are under torchtitan/ in torchtitan b5bcd76, or after "PyTorch" under torch/ in 2.10.

#include "scenario/config/read_precision.h"
#include "scenario/launch_rules_shared.h"

namespace stepcast::launch {
namespace {

bool is_titan_recipe(const Recipe& recipe, S settings) {
  constexpr std::array names{"tensorwise", "rowwise", "mxfp8", "nvfp4"};
  return contains(names, recipe.name) && recipe == preset_recipe(recipe.name, settings);
}

Rules titan_pipeline_rules() {
  return {
      {{"parallel.schedule"},
       [](J job, S) {
         return job.layout.traits().memory_budget > 0 || job.layout.traits().bidirectional;
       },
       "it has gpipe, 1f1b, interleaved, zb-v, dualpipe-v and custom",
       "PyTorch distributed/pipelining/schedules.py, get_schedule_class",
       true},
      {{"parallel.virtual_stages", "parallel.schedule", "parallel.pp"},
       has_odd_chunks,
       "it has several chunks only where pp is above 1, and interleaves at least two",
       "distributed/pipeline_parallel.py:252, trainer.py:431"},
      {{"parallel.pp", "training.micro_batch", "parallel.schedule"},
       has_few_micro_batches,
       "gpipe and 1f1b need at least pp micro-batches",
       "PyTorch distributed/pipelining/schedules.py:579"},
      {{"parallel.pp"},
       ties_across_stages,
       "its pipelines have no tied embeddings",
       "models/common/decoder.py:168"},
      {{"model.mtp_layers", "parallel.pp", "parallel.sp"},
       [](J job, S) { return job.model.mtp_layers > 0 && job.layout.pp * job.layout.sp > 1; },
       "extra prediction layers go with neither pp nor sp",
       "models/deepseek_v3/mtp.py:198, 203"},
      {{"parallel.order"},
       has_other_rank_order,
       "it has tp-sp-dp-pp",
       "distributed/parallel_dims.py:309",
       true},
  };
}

Rules titan_sharding_rules() {
  return {
      {{"parallel.zero"},
       [](J job, S) { return job.layout.zero == 1 || job.layout.zero == 2; },
       "it shards everything or nothing. Use zero 0 or 3",
       "distributed/fsdp.py:168",
       true},
      {{"parallel.zero_group", "parallel.zero", "parallel.sp", "parallel.ep"},
       [](J job, S) {
         const int shards = weight_shards(job.layout);
         return shards % job.layout.sp != 0 || shards * job.layout.tp % job.layout.ep != 0;
       },
       "sp must divide the ranks that share the weights, and ep must divide those times tp",
       "distributed/fsdp.py:55, distributed/parallel_dims.py:189"},
      {{"parallel.tp"},
       splits_key_heads,
       "tp must divide kv_heads",
       "models/common/decoder.py:195"},
      {{"parallel.sp_style", "parallel.sp"},
       [](J job, S) { return job.layout.sp > 1 && job.layout.sp_style != SpStyle::allgather; },
       "it has only allgather",
       "models/common/decoder.py:176, models/common/decoder_sharding.py:276"},
      {{"software.tp_overlap", "software.compile", "parallel.sequence_parallel", "parallel.tp"},
       [](J job, S settings) {
         return job.layout.tp > 1 && settings.flag("software.tp_overlap") &&
                (!job.framework.compiles || !job.layout.sequence_parallel);
       },
       "it needs compile and sequence_parallel",
       "config/configs.py, CompileConfig; distributed/compile.py:75"},
  };
}

Rules titan_expert_rules() {
  return {
      {{"parallel.expert_tp", "parallel.ep", "parallel.tp"},
       has_other_expert_tp,
       "expert_tp is 1 under ep, and otherwise tp",
       "models/common/moe_sharding.py:208"},
      {{"software.dispatcher", "parallel.ep"},
       [](J job, S settings) {
         return job.model.has_experts() && !dispatches(job, Dispatcher::alltoall) &&
                (dispatches(job, Dispatcher::allgather) || job.layout.ep == 1 ||
                 !is_nvidia(settings));
       },
       "it has alltoall, and with ep above 1 on NVIDIA's devices deepep and hybridep",
       "models/common/config_utils.py:388, models/common/token_dispatcher.py:1239"},
      {{"software.expert_matmul"},
       [](J job, S) {
         return job.model.has_experts() && !runs_experts(job, ExpertMatmul::grouped);
       },
       "its experts are grouped",
       "models/common/moe.py, GroupedExperts",
       true},
      {{"software.ep_overlap", "software.shared_expert_overlap", "software.dispatch_precision"},
       overlaps_dispatch,
       "it has no switch that overlaps or quantises the dispatch",
       "models/common/config_utils.py:360",
       true},
      {{"software.sync_free", "software.cuda_graphs", "software.dispatcher", "parallel.ep"},
       [](J job, S) {
         return job.layout.ep > 1 && job.framework.experts.sync_free &&
                !dispatches(job, Dispatcher::hybridep);
       },
       "under ep, only hybridep spares the host its wait for the token counts",
       "trainer.py:184"},
      {{"training.capacity_factor"},
       [](J job, S settings) {
         return job.model.has_experts() && settings.has("training.capacity_factor");
       },
       "its experts have no capacity",
       "models/common/moe.py, MoE",
       true},
  };
}

Rules titan_training_rules() {
  return {
      {{"software.cuda_graphs", "parallel.pp", "software.dispatcher", "parallel.ep"},
       [](J job, S settings) {
         return has_cuda_graphs(job, settings) &&
                (!settings.is("software.cuda_graphs", "full") || job.layout.pp > 1 ||
                 !is_nvidia(settings) ||
                 (job.layout.ep > 1 && !dispatches(job, Dispatcher::hybridep)));
       },
       "it has only full graphs, on NVIDIA's devices, without pp, and under ep with hybridep",
       "trainer.py:172, 184, distributed/cudagraph.py:342"},
      {{"training.recompute", "training.recompute_layers", "training.recomputed_layer_ids",
        "training.saved_tensors", "training.offloaded_tensors"},
       recomputes_in_part,
       "it has none, per-op and full, for all layers and with no list of tensors",
       "distributed/activation_checkpoint.py:152, 166, 185"},
      {{"training.offload_modules", "training.offload"},
       offloads_anything,
       "its only offload also moves the weights, which is not modelled",
       "distributed/fsdp.py:231",
       true},
      {{"training.precision_recipe.name", "training.precision"},
       [](J job, S settings) {
         return job.training.precision == DataType::fp16 ||
                (job.training.recipe && !is_titan_recipe(*job.training.recipe, settings));
       },
       "it has fp32, bf16, and the presets rowwise, mxfp8, nvfp4 and tensorwise",
       "config/configs.py, TrainingConfig; components/quantization/",
       true},
      {{"training.precision_recipe.name", "software.cuda_graphs", "software.dispatcher",
        "parallel.sequence_parallel"},
       [](J job, S settings) {
         return job.training.recipe && job.training.recipe->name == "tensorwise" &&
                (has_cuda_graphs(job, settings) || dispatches(job, Dispatcher::hybridep) ||
                 (job.layout.tp > 1 && !job.layout.sequence_parallel));
       },
       "tensorwise needs v0.2.2, which has no CUDA graphs, no hybridep, and no tp without "
       "sequence_parallel",
       "components/quantization/float8.py:58; v0.2.2, config/job_config.py"},
      {{"training.precision_recipe.name", "parallel.pp", "parallel.zero", "software.dispatcher"},
       [](J job, S) {
         const Layout& layout = job.layout;
         const bool is_basic = job.model.any("sinks") ||
                               (job.model.any("qk_norm") && !job.model.any("attention_chunk"));
         return job.training.recipe && job.training.recipe->name == "tensorwise" &&
                ((is_basic && (layout.pp > 1 || dispatches(job, Dispatcher::deepep))) ||
                 (layout.zero < 3 && layout.tp * layout.pp > 1));
       },
       "tensorwise needs v0.2.2, whose Qwen3 and gpt-oss have neither pp nor deepep, and whose tp "
       "and pp need zero 3",
       "v0.2.2, models/qwen3/__init__.py, models/llama3/infra/parallelize.py"},
      {{"training.optimizer"},
       [](J job, S) {
         return job.training.optimizer != default_optimizer && job.training.optimizer != "muon";
       },
       "it has adam and muon",
       "components/optimizer/optimizer.py:143",
       true},
  };
}

}  // namespace

Rules torchtitan_rules() {
  return rules_of("torchtitan", {titan_pipeline_rules(), titan_sharding_rules(),
                                 titan_expert_rules(), titan_training_rules()});
}

}  // namespace stepcast::launch
