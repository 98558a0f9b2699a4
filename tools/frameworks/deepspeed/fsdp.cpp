// Sources are training_args.py of transformers 5.17, and utils/dataclasses.py of Accelerate.

#include "tools/frameworks/deepspeed/fsdp.h"

#include "core/lists.h"
#include "core/text.h"
#include "tools/frameworks/common/emitted.h"

namespace stepcast::deepspeed {
namespace {

/// FSDP's first version names or numbers its strategies, and the second has only a switch.
constexpr std::string_view fsdp_strategies =
    "true=full false=kept full_shard=full shard_grad_op=kept no_shard=none hybrid_shard=hybrid "
    "hybrid_shard_zero2=hybrid-kept 1=full 2=kept 3=none 4=hybrid 5=hybrid-kept";

std::string fsdp_strategy(Translation& t) {
  const std::string option = "the strategy of --fsdp";
  for (const std::string& word : t.fields.list(fsdp_flag)) {
    if (!contains(std::array{"true", "auto_wrap", "offload"}, lowercase(word)))
      t.fields.set(option, {word, t.fields.place(fsdp_flag), "", true});
  }
  const std::string older = "fsdp_sharding_strategy";
  const std::string newer = "fsdp_reshard_after_forward";
  const bool is_second_version = t.fields.count("fsdp_version", 1) == 2;
  const bool has_newer = !t.fields.text(newer).empty();
  if (t.fields.has(older) && !is_second_version)
    return t.fields.meaning(older, "", fsdp_strategies);
  return t.fields.meaning(has_newer ? newer : option, "full_shard", fsdp_strategies);
}

/// The ranks among which the weights are sharded, without tp, or 0 for all.
std::int64_t fsdp_group(Translation& t, bool is_hybrid,
                        const std::function<std::int64_t()>& devices) {
  const std::string replicate = "parallelism_config_dp_replicate_size";
  const std::string shard = "parallelism_config_dp_shard_size";
  const std::int64_t replicas = t.fields.count(replicate, 1);
  const std::int64_t shards = t.fields.count(shard, 0);
  if (replicas == 1 && shards == 0) {
    if (!is_hybrid) return 0;
    return hosts_of(static_cast<int>(devices()), t.cluster().count("cluster.scale_up.size"))
        .ranks_each;
  }
  const std::int64_t group =
      product_of({std::max<std::int64_t>(shards, 1), t.fields.count(fsdp_sp_field, 1)});
  const std::int64_t ranks = product_of({group, replicas, t.fields.count(fsdp_tp_field, 1)});
  if (ranks == devices()) return replicas == 1 ? 0 : group;
  throw t.fields.error(
      replicas == 1 ? shard : replicate,
      fmt::format("so the parallel sizes need {} devices, but there are {}.", ranks, devices()));
}

}  // namespace

void map_fsdp_checkpointing(Translation& t) {
  const std::string field = "fsdp_activation_checkpointing";
  if (!t.fields.flag(field)) return;
  t.fields.set("--gradient_checkpointing", t.fields.all().at(field));
  // Its checkpoints are not reentrant.
  t.set("software.recomputes_unread", false, field);
}

void map_fsdp_sharding(Translation& t, const std::function<std::int64_t()>& devices) {
  const std::string strategy = fsdp_strategy(t);
  const std::int64_t group =
      strategy == "none" ? 1 : fsdp_group(t, strategy.starts_with("hybrid"), devices);
  t.set("parallel.zero", group == 1 ? 0 : 3, fsdp_flag);
  if (group > 1) t.set("parallel.zero_group", group, fsdp_flag);
  if (strategy.ends_with("kept")) t.set("software.reshard_after_forward", false, fsdp_flag);
}

void map_fsdp_offload(Translation& t) {
  const bool by_accelerate = t.fields.flag("fsdp_offload_params");
  const bool by_trainer = t.fields.flag("fsdp_cpu_offload");
  if (!by_accelerate && !by_trainer && !contains(t.fields.list(fsdp_flag), "offload")) return;
  t.set("training.offload", "optimizer", fsdp_flag);
  t.unmodelled("FSDP's offload of weights and gradients");
}

std::string fsdp_sp_style(Translation& t) {
  return t.fields.meaning("parallelism_config_cp_comm_strategy", "allgather",
                          "allgather=allgather alltoall=ring");
}

}  // namespace stepcast::deepspeed
