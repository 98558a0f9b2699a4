#include "scenario/key_uses.h"

#include <vector>

namespace stepcast {
namespace {

/// A name that ends in `.` or `_` stands for all that start so. The longest match counts.
struct KeyGroup {
  CommandsOfKey uses;
  std::vector<std::string_view> names;
};

const std::vector<KeyGroup>& key_groups() {
  static const std::vector<KeyGroup> groups{
      // The network, and what the engine needs for any program.
      {{.profile = true, .model = true, .replay = true},
       {"cluster.base", "cluster.devices", "cluster.device.base", "cluster.device.memory",
        "cluster.collective_overhead", "cluster.scale_up.", "cluster.scale_out.", "cluster.sites.",
        "cluster.degraded", "software.base", "software.peak_rates", "software.collective_library",
        "software.algorithms.all_reduce", "software.overlap_slowdown", "software.allocator_slack",
        "software.runtime_memory", "simulation."}},
      // How a pipeline runs.
      {{.profile = true, .model = true},
       {"parallel.schedule", "parallel.schedule_file", "parallel.virtual_stages",
        "training.recompute", "software.pp_overlap"}},
      // What kernels and the host take.
      {{.model = true, .replay = true},
       {"cluster.name", "cluster.caveat", "cluster.device.", "cluster.stage_devices",
        "parallel.placement", "software.name", "software.launch_cost", "software.pass_overhead",
        "software.step_overhead", "software.matmul_speed", "software.elementwise_speed",
        "software.flash_speed", "software.flash_version", "software.triton_speed"}},
      // The job, and its tasks. A partition refuses some of these, and drops most degrees.
      {{.model = true},
       {"version",
        "name",
        "model.",
        "training.seq_len",
        "training.global_batch",
        "training.micro_batch",
        "training.precision",
        "training.grad_precision",
        "training.recompute_layers",
        "training.forward_only",
        "training.offload",
        "training.capacity_factor",
        "training.pad_to_capacity",
        "parallel.dp",
        "parallel.tp",
        "parallel.pp",
        "parallel.sp",
        "parallel.zero",
        "parallel.ep",
        "parallel.expert_tp",
        "parallel.plan",
        "software.attention",
        "software.dp_overlap",
        "software.fusion",
        "software.loss",
        "software.gradient_accumulation",
        "software.fp32_gradient_copy",
        "software.keeps_gradient_copy",
        "software.vocab_multiple",
        "software.defaults.grad_precision"}},
      // Costs of what a partition's stages never do.
      {{.replay = true},
       {"software.algorithms.", "software.allocator_spare_blocks",
        "software.allocator_tp_buffers"}},
      // Sharding within a stage, the whole run, and the stated range.
      {{},
       {"cluster.device.power",
        "cluster.device.mtbf",
        "cluster.scale_out.price_",
        "cluster.price_",
        "cluster.unused_devices",
        "cluster.power_overhead",
        "training.routing_skew",
        "training.tokens",
        "training.checkpoint_",
        "training.restart_time",
        "training.deadline",
        "training.budget",
        "training.memory_margin",
        "parallel.sp_style",
        "parallel.sequence_parallel",
        "parallel.zero_group",
        "parallel.stage_split",
        "parallel.order",
        "software.tp_",
        "software.sp_overlap",
        "software.pp_scatter",
        "software.balance",
        "software.prefetch_layers",
        "software.bucket_size",
        "software.bucketing",
        "software.gradient_clipping",
        "software.launch_rules",
        "software.range.",
        "software.defaults.zero",
        "software.defaults.sequence_parallel"}},
  };
  return groups;
}

}  // namespace

std::optional<CommandsOfKey> declared_uses(std::string_view key) {
  std::optional<CommandsOfKey> uses;
  std::size_t longest = 0;
  for (const KeyGroup& group : key_groups()) {
    for (const std::string_view name : group.names) {
      const bool is_start = name.ends_with('.') || name.ends_with('_');
      if (name.size() <= longest || !(is_start ? key.starts_with(name) : key == name)) continue;
      uses = group.uses;
      longest = name.size();
    }
  }
  return uses;
}

}  // namespace stepcast
