// Every config key. docs/config.md is tested against this table.

#include "collectives/algorithms.h"
#include "scenario/config/schema.h"
#include "workload/job.h"

namespace stepcast {
namespace {

using Kind = ValueType::Kind;
using Names = std::vector<std::string>;

ValueType count(std::string_view most) { return {Kind::count, "1", most}; }
ValueType choice(Names choices, Names planned = {}) {
  return {.kind = Kind::choice, .choices = std::move(choices), .planned = std::move(planned)};
}
ValueType planned(Names harmless = {}) {
  return {.kind = Kind::planned, .choices = std::move(harmless)};
}
ValueType algorithm(CollectiveKind kind) {
  Names names{"auto"};
  for (const Algorithm each : algorithms_for(kind)) names.emplace_back(name_of(each));
  return choice(names);
}

std::vector<Key> declare_keys() {
  const ValueType text{Kind::text};
  const ValueType flag{Kind::flag};
  const ValueType list{Kind::list};
  const ValueType efficiency{Kind::number, "0.001", "1"};
  const ValueType bandwidth{Kind::bandwidth, "1 kB/s", "1e9 TB/s"};
  const ValueType delay{Kind::duration, "0 s", "10 s"};
  const ValueType flop_rate{Kind::flop_rate, "1 MFLOP/s", "1e9 PFLOP/s"};
  const ValueType devices = count("2097152");
  const ValueType zero{Kind::count, "0", "3"};
  const ValueType grad_precision = choice({"fp32", "fp16", "bf16"});

  // clang-format off
  return {
    {"version", count("1"), "1", "The version of the config format."},
    {"name", text, "", "A label for the results. Default: the file's name."},

    {"model.name", text, "custom model", "A label."},
    {"model.family", choice(all_names<Family>()), "", "Required. `gpt`: LayerNorm, biases, GELU, learned positions. `llama`: RMSNorm, gated MLP, RoPE."},
    {"model.layers", count("10000"), "", "Required. Transformer layers."},
    {"model.hidden", count("1048576"), "", "Required. Width of the residual stream."},
    {"model.ffn_hidden", count("16777216"), "", "Width of the MLP. Default: 4 x `hidden`."},
    {"model.heads", count("65536"), "", "Required. Query heads."},
    {"model.kv_heads", count("65536"), "", "Key and value heads. Default: `heads`."},
    {"model.head_dim", count("1048576"), "", "Width of a head. Default: `hidden` / `heads`."},
    {"model.vocab", count("16777216"), "", "Required. Vocabulary size, before padding."},
    {"model.max_positions", count("134217728"), "", "Rows of the `gpt` family's position table. Default: `training.seq_len`."},
    {"model.tied_embeddings", flag, "", "The head uses the embedding's weight. Default: true for `gpt`."},
    {"model.dropout", flag, "", "Dropout after the embedding, the softmax and each branch. Default: true for `gpt`."},
    {"model.experts", planned(), "", "mixture of experts"},
    {"model.top_k", planned(), "", "mixture of experts"},
    {"model.expert_ffn_hidden", planned(), "", "mixture of experts"},
    {"model.sheets", planned(), "", "reading sharding spreadsheets"},

    {"cluster.name", text, "custom cluster", "A label."},
    {"cluster.caveat", text, "", "Printed as a warning whenever the cluster is used."},
    {"cluster.devices", devices, "", "Devices in the job. Default: dp x tp x pp x sp."},
    {"cluster.device.name", text, "custom device", "A label."},
    {"cluster.device.memory", {Kind::bytes, "1 B", "1024 TiB"}, "", "Required. Capacity."},
    {"cluster.device.memory_bandwidth", bandwidth, "", "Required. Peak rate of the memory."},
    {"cluster.device.flops.fp32", flop_rate, "", "Dense peak. Required for the precision in use."},
    {"cluster.device.flops.fp16", flop_rate, "", "Likewise."},
    {"cluster.device.flops.bf16", flop_rate, "", "Likewise."},
    {"cluster.device.flops.fp8", flop_rate, "", "Likewise."},
    {"cluster.device.matmul_efficiency", efficiency, "0.748", "Share of the peak that matmuls reach. This default and the next three are the `h100` preset's."},
    {"cluster.device.attention_efficiency", efficiency, "0.535", "Share of the peak that flash attention reaches."},
    {"cluster.device.memory_efficiency", efficiency, "0.771", "Share of the memory's rate that kernels reach."},
    {"cluster.device.kernel_overhead", delay, "3.57 us", "Device time that every kernel takes on top."},
    {"cluster.scale_up.topology", choice(all_names<Wiring>(), {"mesh", "torus", "pcie"}), "switch", "How a domain's devices are wired."},
    {"cluster.scale_up.size", count("65536"), "", "Devices in a domain (a node or a rack). Required with any other `scale_up` key; otherwise 1."},
    {"cluster.scale_up.bandwidth", bandwidth, "", "Per device and direction, over all its links. Required if a domain holds several of the job's devices."},
    {"cluster.scale_up.latency", delay, "", "From a device to a neighbour. Default: 0, with a warning."},
    {"cluster.scale_up.efficiency", efficiency, "0.8", "Share of the bandwidth that collectives reach."},
    {"cluster.scale_out.topology", choice({"switch"}, {"fat-tree", "rail", "rail-optimised", "rail-only", "dragonfly", "mesh", "torus"}), "switch", "The fabric between domains. `switch` never blocks."},
    {"cluster.scale_out.bandwidth", bandwidth, "", "Of each device's NIC, per direction. Required if the job spans domains."},
    {"cluster.scale_out.latency", delay, "", "From a device to one in another domain. Default: 0, with a warning."},
    {"cluster.scale_out.efficiency", efficiency, "0.92", "Share of the bandwidth that collectives reach."},
    {"cluster.scale_out.oversubscription", planned({"1", "1.0", "1:1"}), "", "an oversubscribed fabric"},
    {"cluster.degraded", planned(), "", "slow devices and links"},
    {"cluster.price_per_device_hour", planned(), "", "the cost of a training run"},

    {"training.seq_len", count("134217728"), "", "Required. Tokens in a sequence."},
    {"training.global_batch", count("1073741824"), "", "Required. Sequences in a step."},
    {"training.micro_batch", count("1048576"), "1", "Sequences in one pass through a pipeline."},
    {"training.precision", choice({"fp32", "fp16", "bf16"}, {"fp8"}), "bf16", "Of weights and activations."},
    {"training.grad_precision", grad_precision, "", "Of gradient sums, in memory and on the wire. Default: the profile's."},
    {"training.recompute", choice(all_names<Recompute>()), "none", "`selective` repeats the attention core in backward, and `full` each whole layer."},
    {"training.tokens", planned(), "", "the days that a training run takes"},

    {"parallel.dp", devices, "", "Data-parallel degree. Default: what remains of `cluster.devices`, or 1."},
    {"parallel.tp", count("65536"), "1", "Tensor-parallel degree."},
    {"parallel.pp", count("4096"), "1", "Pipeline stages."},
    {"parallel.sp", count("1024"), "1", "Ranks that split each sequence. Also spelt `cp`."},
    {"parallel.sp_style", choice(all_names<SpStyle>()), "ring", "How attention works across `sp`."},
    {"parallel.sequence_parallel", flag, "", "Megatron's switch: split norms and residuals over tp. Default: the profile's."},
    {"parallel.zero", zero, "", "Shard over dp x sp: 1 the optimizer's state, 2 also gradients, 3 also weights. Default: the profile's."},
    {"parallel.schedule", choice(all_names<ScheduleKind>(), {"interleaved", "zb-1p", "zb-2p", "zb-v", "dualpipe", "dualpipe-v"}), "1f1b", "Pipeline schedule."},
    {"parallel.stage_split", list, "", "`even`, `ends-count`, `balanced`, or a list of layer counts. Default: the first of these that is possible."},
    {"parallel.order", list, "tp-sp-dp-pp", "Axes of the rank order, fastest first, as text or a list. Axes of size 1 may be left out."},
    {"parallel.virtual_stages", planned({"1"}), "", "more than one chunk a stage"},
    {"parallel.ep", planned({"1"}), "", "expert parallelism"},
    {"parallel.expert_tp", planned(), "", "expert parallelism"},
    {"parallel.plan", planned(), "", "automatic sharding"},

    // The profile gives all of these, and `megatron` is the profile unless another is named.
    {"software.name", text, "", "A label."},
    {"software.attention", choice(all_names<AttentionKernel>()), "", "`unfused` stores the scores; `flash` is one kernel."},
    {"software.dp_overlap", flag, "", "Gradient reductions and weight gathers run beside compute."},
    {"software.fusion", flag, "", "Elementwise operators share kernels with their neighbours."},
    {"software.fp32_gradient_copy", flag, "", "The optimizer keeps an fp32 copy of 16-bit gradients."},
    {"software.vocab_multiple", count("65536"), "", "The vocabulary is padded to a multiple of this x tp."},
    {"software.peak_rates", flag, "", "Ignore the cluster's efficiencies and `kernel_overhead`."},
    {"software.launch_cost", delay, "", "Host time for each kernel or collective."},
    {"software.collective_overhead", delay, "", "Time that every collective takes on top."},
    {"software.overlap_slowdown", {Kind::number, "0", "0.99"}, "", "Share of its speed that a kernel loses beside a collective."},
    {"software.allocator_slack", {Kind::number, "0", "10"}, "", "Memory reserved beyond the live tensors, as a share of them."},
    {"software.runtime_memory", {Kind::bytes, "0 B", "1024 TiB"}, "", "Taken by the driver and the communication library."},
    {"software.algorithms.all_reduce", algorithm(CollectiveKind::all_reduce), "auto", "`auto` takes the fastest for each group and size."},
    {"software.algorithms.all_gather", algorithm(CollectiveKind::all_gather), "auto", "Likewise."},
    {"software.algorithms.reduce_scatter", algorithm(CollectiveKind::reduce_scatter), "auto", "Likewise."},
    {"software.algorithms.all_to_all", algorithm(CollectiveKind::all_to_all), "auto", "Likewise."},
    {"software.defaults.zero", zero, "", "The profile's `parallel.zero`."},
    {"software.defaults.sequence_parallel", flag, "", "The profile's `parallel.sequence_parallel`."},
    {"software.defaults.grad_precision", grad_precision, "", "The profile's `training.grad_precision`."},
    {"software.tp_overlap", planned({"false", "no", "off"}), "", "overlapping tp communication with its matmul"},

    {"simulation.network", choice({"analytic"}, {"flow"}), "analytic", "The network model."},
    {"simulation.seed", {Kind::count, "0", "9007199254740991"}, "0", "For the random numbers of `verify`. `run` uses none."},
  };
  // clang-format on
}

}  // namespace

const std::vector<Key>& config_keys() {
  static const std::vector<Key> keys = declare_keys();
  return keys;
}

const std::vector<Section>& config_sections() {
  static const std::vector<Section> sections{{"model", "models"},
                                             {"cluster", "clusters"},
                                             {"cluster.device", "devices"},
                                             {"training"},
                                             {"parallel"},
                                             {"software", "software"},
                                             {"simulation"}};
  return sections;
}

}  // namespace stepcast
