// Sources are under nemo_automodel/components/ in NeMo Automodel 36044ad, or after "PyTorch" under
// torch/ in 2.10. The profile stands for its FSDP2 strategy, and under zero 0 for its DDP.

#include "scenario/launch_rules_shared.h"

namespace stepcast::launch {
namespace {

Rules automodel_layout_rules() {
  return {
      {{"parallel.schedule"},
       [](J job, S settings) {
         return job.layout.traits().memory_budget > 0 || job.layout.traits().bidirectional ||
                settings.is("parallel.schedule", "dualpipe-v");
       },
       "it has gpipe, 1f1b, interleaved, zb-v and custom",
       "distributed/pipelining/functional.py:802, 852",
       true},
      {{"parallel.virtual_stages", "parallel.schedule", "parallel.pp"},
       has_odd_chunks,
       "it has several chunks only where pp is above 1, and interleaves at least two",
       "distributed/pipelining/functional.py:234, 927"},
      {{"parallel.pp", "training.micro_batch", "parallel.schedule"},
       has_few_micro_batches,
       "gpipe and 1f1b need at least pp micro-batches",
       "PyTorch distributed/pipelining/schedules.py:579"},
      {{"parallel.pp"},
       ties_across_stages,
       "its pipelines have no tied embeddings",
       "distributed/pipelining/hf_utils.py:755"},
      {{"parallel.order"},
       has_other_rank_order,
       "it has tp-sp-dp-pp",
       "distributed/mesh_utils.py:324",
       true},
      {{"parallel.zero"},
       [](J job, S) { return job.layout.zero == 1 || job.layout.zero == 2; },
       "FSDP2 shards everything. Use zero 3",
       "distributed/config.py, FSDP2Config",
       true},
      {{"parallel.zero_group", "parallel.zero", "parallel.tp", "parallel.sp", "parallel.pp",
        "parallel.ep"},
       [](J job, S) {
         const Layout& layout = job.layout;
         const int shards = weight_shards(layout);
         const bool is_plain = layout.tp * layout.sp * layout.pp * layout.ep == 1;
         return shards % layout.sp != 0 || (shards == layout.sp && layout.dp > 1 && !is_plain);
       },
       "tp, sp, pp and ep need the weights sharded over sp and at least two dp ranks",
       "distributed/mesh_utils.py:96, 310"},
      {{"parallel.sp_style", "parallel.ulysses_degree", "parallel.sp"},
       [](J job, S) { return job.layout.head_ranks() > 1; },
       "it has ring and allgather",
       "distributed/context_parallel/utils.py:242"},
  };
}

Rules automodel_feature_rules() {
  return {
      {{"parallel.sequence_parallel", "software.tp_overlap", "parallel.tp"},
       [](J job, S settings) {
         return job.model.has_experts() && job.layout.tp > 1 &&
                (job.layout.sequence_parallel || settings.flag("software.tp_overlap"));
       },
       "with experts, its tp has neither sequence_parallel nor tp_overlap",
       "moe/parallelizer.py:234, 1006"},
      {{"parallel.expert_tp", "parallel.ep", "parallel.tp"},
       [](J job, S) { return job.model.has_experts() && job.layout.expert_tp > 1; },
       "tp never splits its experts, so expert_tp is 1",
       "moe/tp_plan_validation.py"},
      {{"software.dispatcher", "parallel.ep"},
       [](J job, S) { return job.layout.ep > 1 && dispatches(job, Dispatcher::alltoall); },
       "it has allgather, deepep and hybridep",
       "models/common/utils.py:338",
       true},
      {{"software.ep_overlap"},
       [](J job, S settings) {
         return job.model.has_experts() && is_on(settings, "software.ep_overlap");
       },
       "it has no switch that runs the dispatch beside another micro-batch",
       "models/common/utils.py, BackendConfig",
       true},
      {{"software.cuda_graphs"},
       [](J, S settings) {
         return settings.is("software.cuda_graphs", "full") ||
                settings.is("software.cuda_graphs", "layer");
       },
       "it has graphs only for parts of a layer",
       "models/common/utils.py:171",
       true},
      {{"training.recompute", "training.recompute_layers", "training.recomputed_layer_ids",
        "training.saved_tensors", "training.offloaded_tensors"},
       recomputes_in_part,
       "it has none, per-op and full, for all layers and with no list of tensors",
       "distributed/config.py, ActivationCheckpointingMode"},
      {{"training.offload_modules", "training.offload"},
       offloads_anything,
       "its only offload also moves the weights, which is not modelled",
       "distributed/config.py:314",
       true},
  };
}

}  // namespace

Rules automodel_rules() {
  return rules_of("Automodel", {automodel_layout_rules(), automodel_feature_rules()});
}

}  // namespace stepcast::launch
