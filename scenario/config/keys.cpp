// Every config key. docs/config.md is tested against this table.

#include "collectives/library.h"
#include "scenario/config/schema.h"
#include "scenario/config/unbuilt.h"
#include "scenario/keys/sections.h"
#include "workload/job.h"

namespace stepcast {
namespace {

using Kind = ValueType::Kind;
using Names = std::vector<std::string>;

ValueType count(std::string_view most) { return {Kind::count, "1", most}; }
ValueType choice(Names choices) { return {.kind = Kind::choice, .choices = std::move(choices)}; }
ValueType algorithm(CollectiveKind kind) {
  Names names{"auto"};
  for (const Algorithm each : algorithms_for(kind)) names.emplace_back(name_of(each));
  return choice(names);
}

std::vector<Key> declare_keys() {
  const ValueType text{Kind::text};
  const ValueType flag{Kind::flag};
  const ValueType list{Kind::list};
  const ValueType ratio{Kind::ratio, "1", "1024"};
  const ValueType price{Kind::number, "0", "1e9"};
  const ValueType efficiency{Kind::number, "0.001", "1"};
  const ValueType speed{Kind::number, "0.001", "10"};
  const ValueType factor{Kind::number, "0", "1000"};
  const ValueType bandwidth{Kind::bandwidth, "1 kB/s", "1e9 TB/s"};
  const ValueType delay{Kind::duration, "0 s", "10 s"};
  const ValueType flop_rate{Kind::flop_rate, "1 MFLOP/s", "1e9 PFLOP/s"};
  const ValueType devices = count("2097152");
  const ValueType tp_hiding = choice(all_names<TpHiding>());
  const ValueType zero{Kind::count, "0", "3"};

  Keys peak_keys;
  for (const DataType type : arithmetic_types) {
    peak_keys.emplace_back("cluster.device.flops." + std::string(name_of(type)), flop_rate, "",
                           "Dense peak. Required for the precision in use.");
  }

  // clang-format off
  return join_keys({{
    {"version", count("1"), "1", "The version of the config format."},
    {"name", text, "", "A label for the results. Default: the file's name."},

  }, model_keys(), {
    {"cluster.name", text, "custom cluster", "A label."},
    {"cluster.caveat", text, "", "Printed as a warning whenever the cluster is used."},
    {"cluster.devices", devices, "", "Devices in the job; for `search` and `compare`, the most that it may use. Default: dp x tp x pp x sp."},
    {"cluster.unused_devices", {Kind::count, "0", "2097152"}, "", "Further devices that the cluster has, and the job leaves unused. `cost` pays for them. `search` and `compare` set it. Default: 0."},
    {"cluster.device.name", text, "custom device", "A label."},
    {"cluster.device.memory", {Kind::bytes, "1 B", "1024 TiB"}, "", "Required. The capacity that a process can use, as PyTorch reports it."},
    {"cluster.device.memory_bandwidth", bandwidth, "", "Required. Peak rate of the memory."},
    {"cluster.device.host_bandwidth", bandwidth, "", "To the host's memory, per direction. Required for `training.offload`."},
    {"cluster.device.power", {Kind::power, "0 W", "1000 kW"}, "", "Rated power. Without it, there is no `energy_mwh`."},
    {"cluster.device.mtbf", {Kind::period, "1 h", "1e12 h"}, "50000 h", "Mean time between the failures that one device, with its share of host and network, causes."},
  }, peak_keys, {
    {"cluster.device.multiprocessors", {Kind::count, "0", "65536"}, "0", "Tiles of a kernel run in waves of this many. 0: no tiles and no waves."},
    {"cluster.device.compute_capability", {Kind::number, "1", "100"}, "", "NVIDIA's version of the architecture, as in 9.0, for the [launch rules](import.md#launch-rules). Default: 8 or 9."},
    {"cluster.device.kernel_overhead", delay, "3 us", "Device time that every kernel takes on top."},
    {"cluster.device.matmul_efficiency", efficiency, "0.82", "Share of the peak that a matmul's inner loop reaches in a short burst."},
    {"cluster.device.matmul_startup", {Kind::number, "0", "100000"}, "130", "Starting a tile costs as much as this much more of the summed dimension."},
    {"cluster.device.sustained_rate", efficiency, "0.8", "Share of their burst speed that matmuls keep under a steady load."},
    {"cluster.device.speed_spread", {Kind::number, "0", "0.2"}, "0.01", "The standard deviation of that speed among devices, as a share. A job runs at its slowest one's."},
    {"cluster.device.fp8_speed", speed, "0.9", "fp8 matmuls' efficiency, as a share of 16-bit ones'."},
    {"cluster.device.memory_efficiency", efficiency, "0.75", "Share of the memory's rate that matmuls reach."},
    {"cluster.device.stream_efficiency", efficiency, "0.86", "The same for kernels that only stream, such as an addition."},
    {"cluster.device.attention_efficiency", efficiency, "0.78", "Share of the peak that the matmuls inside the best flash kernel reach."},
    {"cluster.device.attention_softmax", {Kind::number, "0", "100000"}, "80", "The softmax costs as much as this much more head width."},
    {"cluster.device.attention_startup", {Kind::number, "0", "1000"}, "2", "Starting a row of 128 x 128 blocks of scores costs as much as this many more."},
    {"cluster.device.attention_backward_speed", speed, "0.78", "Backward attention's efficiency, as a share of forward's."},
    {"cluster.device.flash2_speed", speed, "1", "FlashAttention-2's speed, as a share of the best kernel's."},
    {"cluster.device.measured_rates", text, "", "Written by `calibrate`. The device counts as measured while its data sheet has these rates."},
    {"cluster.collective_overhead", delay, "6 us", "Time that every collective takes on top."},
    {"cluster.scale_up.topology", choice({"switch", "ring", "full-mesh", "mesh", "torus", "pcie"}), "switch", "How a domain's devices are wired."},
    {"cluster.scale_up.shape", list, "", "Of a `mesh` or `torus`, as in 4x4x8. Default: the most even one for the job's devices in a domain."},
    {"cluster.scale_up.dimensions", count("6"), "3", "Of that default."},
    {"cluster.scale_up.size", count("65536"), "", "Devices in a domain (a node or a rack). Required if the config has a `scale_up`; otherwise 1."},
    {"cluster.scale_up.aligned", flag, "false", "A job over several switched domains leaves up to a quarter of each idle, if then no group is cut unevenly."},
    {"cluster.scale_up.bandwidth", bandwidth, "", "Per device and direction, over all its links. Required if a domain holds several of the job's devices."},
    {"cluster.scale_up.latency", delay, "", "From a device to a neighbour. Default: 0, with a warning."},
    {"cluster.scale_up.efficiency", efficiency, "0.8", "Share of the bandwidth that collectives reach."},
    {"cluster.scale_up.nvls_efficiency", {Kind::number, "0", "1"}, "0", "The same for an all-reduce inside the switch. 0: the switch can't reduce."},
    {"cluster.scale_up.fill", factor, "0.5", "Filling a collective's pipeline takes sqrt(`fill` x latency x time on the wire)."},
    {"cluster.scale_up.copy_cost", factor, "0.35", "A rank's copy of its own part, against sending as many bytes."},
    {"cluster.scale_out.topology", choice({"switch", "fat-tree", "rail", "rail-optimised", "rail-optimized", "rail-only", "dragonfly", "mesh", "torus", "custom"}), "switch", "The [fabric](fabrics.md) between domains. `switch` never blocks; if oversubscribed, it is a `fat-tree`."},
    {"cluster.scale_out.bandwidth", bandwidth, "", "Of each NIC, per direction. Required if the job spans domains."},
    {"cluster.scale_out.latency", delay, "", "From a device to one in another domain. Default: 0, with a warning."},
    {"cluster.scale_out.efficiency", efficiency, "0.92", "Share of the bandwidth that collectives reach."},
    {"cluster.scale_out.overhead", delay, "15 us", "Time that a collective takes on top if it spans domains."},
    {"cluster.scale_out.fill", factor, "0.5", "As for `scale_up`, in collectives that span domains."},
    {"cluster.scale_out.tree_speed", efficiency, "0.7", "Share of those rates that a tree reaches."},
    {"cluster.scale_out.devices_per_nic", count("65536"), "1", "So many neighbours in a domain share a NIC."},
    {"cluster.scale_out.oversubscription", ratio, "1", "A leaf's NICs against its uplinks, as 3 or 3:1. In a dragonfly, against its global links."},
    {"cluster.scale_out.core_oversubscription", ratio, "1", "The same for a spine, in a tree of three levels."},
    {"cluster.scale_out.radix", {Kind::count, "2", "4096"}, "64", "A switch's ports, at the NICs' rate."},
    {"cluster.scale_out.leaf_size", count("4096"), "", "NICs on a leaf. Default: the largest power of two that leaves ports for the uplinks; in a dragonfly, a quarter of the radix."},
    {"cluster.scale_out.levels", {Kind::count, "2", "3"}, "", "Of switches in a tree. Default: 2, if the radix allows."},
    {"cluster.scale_out.group_size", count("4096"), "", "Routers in a dragonfly's group. Default: twice `leaf_size`."},
    {"cluster.scale_out.shape", list, "", "Of a `mesh` or `torus`, in domains, as in 8x8. Default: the most even one."},
    {"cluster.scale_out.dimensions", count("6"), "2", "Of that default."},
    {"cluster.scale_out.switch_latency", delay, "", "For each switch on a path after the first. Default: [130 ns](fabrics.md#routing), or `latency` if that is less."},
    {"cluster.scale_out.links", {Kind::path}, "", "For `custom`: a CSV of links, or a matrix of bandwidths."},
    {"cluster.scale_out.price_per_switch_hour", price, "", "Added to `cost`, for the switches that the fabric needs."},
    {"cluster.scale_out.price_per_cable_hour", price, "", "Likewise."},
    {"cluster.sites.size", devices, "", "Devices in a site, in whole domains. Default: all in one."},
    {"cluster.sites.bandwidth", bandwidth, "", "Between a whole site and all the others, per direction. Required with several."},
    {"cluster.sites.latency", delay, "", "Added between two sites. Required with several."},
    {"cluster.degraded", {Kind::records}, "", "[Slow devices and links](uneven.md), as in `[{devices: [3], compute: 0.8}]`."},
    {"cluster.stage_devices", list, "", "A device's preset or file for each pipeline stage, or for each equal run of stages, in place of `device`."},
    {"cluster.price_per_device_hour", price, "", "In any one currency. Without it, there is no `cost`."},
    {"cluster.price_per_kwh", price, "", "For energy that is paid on top. Needs `device.power`. Default: 0."},
    {"cluster.power_overhead", {Kind::number, "0.01", "100"}, "1", "Watts drawn for each rated watt of the devices, with hosts, network and cooling."},

  }, training_keys(), {
    {"training.tokens", count("1e18"), "", "Of the whole run, as in `15T`. With it, results have `days`."},
    {"training.checkpoint_time", {Kind::period, "0 s", "1 day"}, "1 min", "For which saving a checkpoint stops the training."},
    {"training.restart_time", {Kind::period, "0 s", "30 days"}, "10 min", "From a failure until training goes on from the last checkpoint."},
    {"training.checkpoint_interval", {Kind::period, "1 s", "100 years"}, "", "Of training between two checkpoints. Default: the best."},
    {"training.deadline", {Kind::period, "1 s", "100 years"}, "", "For `compare`: name the cheapest option that is done by then."},
    {"training.budget", count("1e18"), "", "For `compare`: name the fastest option that costs at most this."},
    {"training.memory_margin", {Kind::number, "0", "0.99"}, "0.05", "For `search` and `compare`: the share of a device's memory that a layout must leave free."},

    {"parallel.dp", devices, "", "Data-parallel degree. Default: what remains of `cluster.devices`, or 1."},
    {"parallel.tp", count("65536"), "1", "Tensor-parallel degree."},
    {"parallel.pp", count("4096"), "1", "Pipeline stages."},
    {"parallel.sp", count("1024"), "1", "Ranks that split each sequence. Also spelt `cp`."},
    {"parallel.sp_style", choice(all_names<SpStyle>()), "ring", "How attention works across `sp`."},
    {"parallel.sequence_parallel", flag, "", "Megatron's switch: split norms and residuals over tp. Default: the profile's."},
    {"parallel.zero", zero, "", "Shard over dp x sp: 1 the optimizer's state, 2 also gradients, 3 also weights. Default: the profile's."},
    {"parallel.zero_group", devices, "", "Hybrid sharding: ZeRO shards within groups of this many of the dp x sp ranks. Default: all."},
    {"parallel.schedule", choice(all_names<ScheduleKind>()), "", "Pipeline schedule. Default: `1f1b`; `interleaved` with `virtual_stages`; `custom` with `schedule_file`."},
    {"parallel.schedule_file", {Kind::path}, "", "A CSV with each stage's order of passes."},
    {"parallel.stage_split", list, "", "`even`, `ends-count`, `balanced`, or a list of layer counts, one a chunk. Default: the first of these that is possible."},
    {"parallel.order", list, "tp-sp-dp-pp", "Axes of the rank order, fastest first, as text or a list. Axes of size 1 may be left out."},
    {"parallel.placement", {Kind::path}, "", "A CSV with each `rank`'s `device`, or the devices in the ranks' order, as in `2 0 1 3`. Default: the device of its own number."},
    {"parallel.virtual_stages", count("1024"), "", "Chunks of the model on each stage. Default: what the schedule has; for `interleaved` on several stages, the fewest above 1 that `stage_split` allows."},
    {"parallel.ep", count("65536"), "1", "Ranks that the experts are spread over. It regroups a stage's devices."},
    {"parallel.expert_tp", count("65536"), "", "Tensor-parallel degree inside an expert. Default: `tp`."},
    {"parallel.plan", {Kind::path}, "", "A file from [`shard`](shard.md). It gives the degrees and `micro_batch`, and splits every operator."},

    // The profile gives all of these, and `megatron` is the profile unless another is named.
    {"software.name", text, "", "A label."},
    {"software.launch_rules", choice({"megatron", "none"}), "", "Whose [launch rules](import.md#launch-rules) a search obeys, and `run` warns about. Default: `megatron`, unless `name` is that of another preset."},
    {"software.attention", choice({"unfused", "flash", "triton"}), "", "`unfused` stores the scores; `flash` is one kernel; `triton` is a slower such kernel."},
    {"software.flash_version", choice({"2", "latest"}), "", "FlashAttention-2, or the best kernel for the device."},
    {"software.dp_overlap", flag, "", "Gradient reductions and weight gathers run beside compute."},
    {"software.tp_overlap", flag, "", "tp collectives run beside their matmuls, as far as `tp_hiding.with` says."},
    {"software.tp_hiding.with", tp_hiding, "", "Under `tp_overlap`. `backward`: beside the gradient matmuls that don't need them. `all`: also beside pieces of their own."},
    {"software.tp_hiding.without", tp_hiding, "", "The same without `tp_overlap`."},
    {"software.sp_overlap", flag, "", "Ring attention computes while the next keys travel."},
    {"software.pp_overlap", flag, "", "Pipeline sends run beside compute. If the profile doesn't say: true, but for `gpipe` and `1f1b`."},
    {"software.pp_scatter", flag, "", "Without `sequence_parallel`, each tp rank sends a part of an activation, and the next stage gathers them."},
    {"software.balance", choice(all_names<Balance>()), "", "What the `balanced` stage split evens out."},
    {"software.prefetch_layers", {Kind::count, "0", "64"}, "", "Under `dp_overlap`, how many layers ahead weights are gathered."},
    {"software.fusion", flag, "", "Elementwise operators share kernels with their neighbours."},
    {"software.loss", choice(all_names<LossKernel>()), "", "The cross-entropy: one kernel on the logits, one on an fp32 copy, or five on such a copy."},
    {"software.gradient_accumulation", choice(all_names<Accumulation>()), "", "A gradient joins its sum inside its matmul, by a kernel of its own, or from a 16-bit buffer of them all."},
    {"software.fp32_gradient_copy", flag, "", "The optimizer step starts by copying 16-bit gradients to fp32, and holds the copy until it ends."},
    {"software.keeps_gradient_copy", flag, "", "That copy is never freed, as in Megatron-LM until July 2021."},
    {"software.gradient_clipping", flag, "", "Before the update, all ranks add up the gradients' norm and scale their own gradients."},
    {"software.bucketing", choice(all_names<Bucketing>()), "", "Which gradients are reduced, and which weights gathered, in one [bucket](frameworks.md#buckets)."},
    {"software.bucket_size", count("1e12"), "", "The parameters that fill a bucket under `bucketing: by-size`. Default: 40 million, or a million for each of the dp x sp ranks if that is more."},
    {"software.vocab_multiple", count("65536"), "", "The vocabulary is padded to a multiple of this x tp."},
    {"software.collective_library", choice(all_names<LibraryKind>()), "", "`nccl` has NCCL's algorithms, protocols and overheads; `ideal` chooses among all algorithms but `nvls`, on the bare wires."},
    {"software.peak_rates", flag, "", "Kernels and links run at their data sheets' rates."},
    {"software.matmul_speed", speed, "1", "Matmuls' speed under this software, against the device's sustained rate."},
    {"software.elementwise_speed", speed, "0.55", "Other memory-bound kernels' speed, against those that only stream."},
    {"software.flash_speed", speed, "1", "The `flash` kernel's speed in training, against its benchmarks."},
    {"software.triton_speed", speed, "0.65", "The `triton` kernel's speed, against FlashAttention-2's."},
    {"software.launch_cost", delay, "60 us", "Host time for each kernel or collective."},
    {"software.pass_overhead", delay, "300 us", "Host time before each forward or backward pass."},
    {"software.step_overhead", delay, "10 ms", "Host time before each step."},
    {"software.overlap_slowdown", {Kind::number, "0", "0.99"}, "0.2", "Share of its speed that a kernel loses beside a collective."},
    {"software.allocator_slack", {Kind::number, "0", "10"}, "0.03", "Memory reserved beyond the live tensors, as a share of them."},
    {"software.allocator_spare_blocks", factor, "0.3", "Reserved on top: so many blocks of a stage's largest passing tensor."},
    {"software.allocator_tp_buffers", factor, "4", "Reserved on top if tp collectives overlap: so many gathered activations."},
    {"software.runtime_memory", {Kind::bytes, "0 B", "1024 TiB"}, "2 GiB", "What a process holds outside its allocator: its CUDA context, and the communication library's buffers."},
    {"software.range.runs", list, "", "Written by `calibrate`: the stated error of the step time on each device with runs, as `NAME = SHARE`."},
    {"software.range.device", factor, "", "The same on other measured devices."},
    {"software.range.none", factor, "", "The same on devices without measurements."},
    {"software.range.memory", factor, "", "The stated error of the peak memory."},
    {"software.algorithms.all_reduce", algorithm(CollectiveKind::all_reduce), "auto", "`auto` takes the fastest for each group and size."},
    {"software.algorithms.all_gather", algorithm(CollectiveKind::all_gather), "auto", "Likewise."},
    {"software.algorithms.reduce_scatter", algorithm(CollectiveKind::reduce_scatter), "auto", "Likewise."},
    {"software.algorithms.all_to_all", algorithm(CollectiveKind::all_to_all), "auto", "Likewise."},
    {"software.defaults.zero", zero, "", "The profile's `parallel.zero`."},
    {"software.defaults.sequence_parallel", flag, "", "The profile's `parallel.sequence_parallel`."},
    {"software.defaults.grad_precision", choice({"fp32", "fp16", "bf16", "weights", "auto"}), "", "The profile's `training.grad_precision`. `weights`: the same as theirs. `auto`: fp32, but the weights' type from `zero` 2 on."},

    {"simulation.network", choice({"analytic", "flow"}), "analytic", "The [network model](fabrics.md#the-two-models)."},
    {"simulation.routing", choice({"spread", "ecmp", "adaptive"}), "spread", "Over all shortest paths, on one that a hash picks, or [over longer paths too](fabrics.md#routing) where that is faster. `adaptive` is the default on a dragonfly. `ecmp` needs `flow`."},
    {"simulation.jitter", {Kind::number, "0", "1"}, "0", "The standard deviation of each device's speed from step to step, as a share."},
    {"simulation.jitter_steps", {Kind::count, "2", "10000"}, "20", "How many steps are simulated with it."},
    {"simulation.seed", {Kind::count, "0", "9007199254740991"}, "0", "For `verify`, `ecmp` and `jitter`."},
  }});
  // clang-format on
}

}  // namespace

const std::vector<Key>& config_keys() {
  static const std::vector<Key> keys = [] {
    Keys all = declare_keys();
    for (Key& key : all) key.type.planned = planned_choices(key.name);
    return all;
  }();
  return keys;
}

const std::vector<Section>& config_sections() {
  static const std::vector<Section> sections{{"model", "models"},
                                             {"cluster", "clusters"},
                                             {"cluster.device", "devices"},
                                             {"training"},
                                             {"training.precision_recipe", "recipes"},
                                             {"parallel"},
                                             {"software", "software"},
                                             {"simulation"}};
  return sections;
}

}  // namespace stepcast
