#pragma once

// How the training framework runs a step.

#include <vector>
#include "core/key.h"
#include "workload/expert_options.h"
#include "workload/launches.h"

namespace stepcast {

enum class AttentionKernel : std::uint8_t { unfused, flash };
template <>
inline constexpr auto enum_names<AttentionKernel> = std::array{"unfused", "flash"};

enum class TpHiding : std::uint8_t { none, backward, all };
template <>
inline constexpr auto enum_names<TpHiding> = std::array{"none", "backward", "all"};

enum class LossKernel : std::uint8_t { fused, fused_fp32, unfused, chunked, eager };
template <>
inline constexpr auto enum_names<LossKernel> =
    std::array{"fused", "fused-fp32", "unfused", "chunked", "eager"};

enum class Accumulation : std::uint8_t { fused, separate, buffered };
template <>
inline constexpr auto enum_names<Accumulation> = std::array{"fused", "separate", "buffered"};

enum class Balance : std::uint8_t { time, weights };
template <>
inline constexpr auto enum_names<Balance> = std::array{"time", "weights"};

enum class Bucketing : std::uint8_t { by_layer, by_size };
template <>
inline constexpr auto enum_names<Bucketing> = std::array{"by-layer", "by-size"};

enum class FsdpKind : std::uint8_t { megatron, fsdp2, xla };
template <>
inline constexpr auto enum_names<FsdpKind> = std::array{"megatron", "fsdp2", "xla"};

/// The part of a software profile that shapes the program. Its keys, below, say what each means.
struct Framework {
  AttentionKernel attention = AttentionKernel::flash;
  bool fusion = true;
  bool dp_overlap = false;
  bool fp32_gradient_copy = false;
  int vocab_multiple = 1;
  TpHiding tp_hiding = TpHiding::none;
  bool sp_overlap = false;
  bool pp_overlap = false;
  int prefetch_layers = 1;
  bool pp_scatter = false;
  LossKernel loss = LossKernel::fused_fp32;
  Accumulation accumulation = Accumulation::fused;
  Balance balance = Balance::time;
  Bucketing bucketing = Bucketing::by_layer;
  std::int64_t bucket_size = 0;
  bool clips_gradients = false;
  bool keeps_gradient_copy = false;
  bool packs_adapters = true;
  bool updates_on_cpu = true;
  FsdpKind fsdp = FsdpKind::megatron;
  std::int64_t fsdp_queue = 0;
  bool reshards_after_forward = true;
  bool compiles = false;
  bool compiles_step = false;
  bool scatters_gradients = true;
  std::int64_t gradient_buffer = 0;
  /// Those that it has no kernel of its own for.
  std::vector<FusedKernel> eager_kernels;
  std::vector<GraphPart> graphed_parts;
  ExpertOptions experts;

  bool operator==(const Framework&) const = default;
};

// clang-format off
inline Keys framework_keys() {
  using namespace key_type;
  using used_by::run_only;
  constexpr KeyLevel everyday = KeyLevel::everyday;
  constexpr OlderProfiles newer = OlderProfiles::take_named_preset;
  return {
    {"software.attention", choice({"unfused", "flash", "triton"}), "", everyday,
     "The attention kernel. `unfused` stores the matrix of scores, `flash` is one fused kernel, and `triton` is a slower fused kernel."},
    {"software.flash_version", choice({"2", "latest", "sdpa"}), "", used_by::model_and_replay,
     "Whether `flash` is FlashAttention-2, or the fastest fused kernel for the device. `sdpa` is PyTorch's choice: the latter from `compute_capability` 10 on, and otherwise the former."},
    {"software.dp_overlap", flag(), "", everyday, member<&Framework::dp_overlap>, "Whether gradient reductions and weight all-gathers overlap with compute."},
    {"software.tp_overlap", flag(), "", everyday, run_only, "Whether tensor-parallel collectives overlap with their matmuls, as far as `tp_hiding.with` says."},
    {"software.tp_hiding.with", choice<TpHiding>(), "", run_only,
     "Which tensor-parallel collectives overlap when `tp_overlap` is true. With `backward`, they overlap with the gradient matmuls that don't need them. With `all`, also with pieces of their own matmuls."},
    {"software.tp_hiding.without", choice<TpHiding>(), "", run_only, "Which tensor-parallel collectives overlap when `tp_overlap` is false. The values are those of `tp_hiding.with`."},
    {"software.sp_overlap", flag(), "", run_only, member<&Framework::sp_overlap>, "Whether ring attention computes while the next keys and values travel."},
    {"software.pp_overlap", flag(), "", everyday, used_by::partitions, member<&Framework::pp_overlap>,
     "Whether pipeline sends overlap with compute. If the profile doesn't say, they do, except under `gpipe` and `1f1b`."},
    {"software.pp_scatter", flag(), "", run_only, member<&Framework::pp_scatter>,
     "Whether, without `sequence_parallel`, each tp rank sends only a part of an activation, and the next stage all-gathers the parts."},
    {"software.balance", choice<Balance>(), "", run_only, member<&Framework::balance>, "Whether the `balanced` stage split evens out the stages' times or their weights."},
    {"software.prefetch_layers", count("0", "64"), "", member<&Framework::prefetch_layers>, "With `dp_overlap`, how many layers ahead the weights are gathered."},
    {"software.fusion", flag(), "", member<&Framework::fusion>, "Whether elementwise operators are fused with their neighbours into one kernel."},
    {"software.loss", choice<LossKernel>(), "", member<&Framework::loss>,
     "The cross-entropy's kernels. `fused` is one kernel on the logits, `fused-fp32` is one on an fp32 copy of them, and `unfused` is five on such a copy. `eager` is PyTorch's own, which also holds two fp32 gradients. `chunked` computes the logits and a `fused-fp32` loss for an eighth of the tokens at a time."},
    {"software.fused_kernels", list(), "", newer,
     "The operators that have a [kernel of their own](how-it-works/frameworks.md#launches): any of `norm`, `rope`, `router`, `permute` and `experts`, or `none`. The others run as PyTorch's eager kernels."},
    {"software.compile", flag(), "false", everyday, Presence::hidden_default, member<&Framework::compiles>,
     "Whether `torch.compile` fuses the memory-bound operators. It turns on `fusion` and all `fused_kernels`, and fuses an `unfused` or `eager` loss."},
    {"software.compiles_step", flag(), "false", Presence::hidden_default, used_by::model_and_replay, member<&Framework::compiles_step>,
     "Whether the whole step is [compiled into one program](how-it-works/frameworks.md#xla), as by XLA. It implies `compile`, and the host launches no kernel and waits for none."},
    {"software.cuda_graphs", list(), "none", everyday, Presence::hidden_default, used_by::model_and_replay,
     "What [CUDA graphs](how-it-works/frameworks.md#cuda-graphs) capture, so that the host needn't launch it: `none`, each `layer`, the `full` step, or a list of a layer's parts from `attn`, `mamba`, `mlp`, `moe_router`, `moe_preprocess` and `moe`."},
    {"software.fsdp", choice<FsdpKind>(), "megatron", newer, Presence::hidden_default, member<&Framework::fsdp>,
     "Whose [sharding of weights](how-it-works/frameworks.md#fsdp) `zero: 3` means: Megatron-FSDP's, PyTorch's FSDP2, or XLA's. The last two store only fp32 shards, and FSDP2 copies in and out of its collectives' buffers."},
    {"software.fsdp_queue", count("0", "1e12"), "", newer, member<&Framework::fsdp_queue>,
     "From `zero` 2 on, the number of gradient elements that may wait for their reduction. Half as many weights are gathered ahead, if that is more than `prefetch_layers`."},
    {"software.reshard_after_forward", flag(), "true", Presence::hidden_default, member<&Framework::reshards_after_forward>,
     "With `zero: 3`, whether a layer's gathered weights are freed after its forward pass, and gathered again for its backward pass."},
    {"software.gradient_accumulation", choice<Accumulation>(), "", member<&Framework::accumulation>,
     "How a micro-batch's weight gradient is added to the step's sum: inside its matmul (`fused`), by a kernel of its own (`separate`), or by such a kernel from a 16-bit buffer that holds all gradients (`buffered`)."},
    {"software.fp32_gradient_copy", flag(), "", member<&Framework::fp32_gradient_copy>, "Whether the optimizer step starts by copying 16-bit gradients to fp32, and holds the copy until it ends."},
    {"software.keeps_gradient_copy", flag(), "", newer, member<&Framework::keeps_gradient_copy>, "Whether the fp32 copy of the gradients is never freed, as in Megatron-LM until July 2021."},
    {"software.gradient_clipping", flag(), "", newer, member<&Framework::clips_gradients>, "Whether all ranks compute the gradients' global norm, and scale their own gradients, before the update."},
    {"software.bucketing", choice<Bucketing>(), "", newer, member<&Framework::bucketing>,
     "Whether a [bucket](how-it-works/frameworks.md#buckets), whose gradients are reduced and whose weights are gathered together, holds one layer or `bucket_size` parameters."},
    {"software.bucket_size", count("1", "1e12"), "", member<&Framework::bucket_size>,
     "With `bucketing: by-size`, the number of parameters that fill a bucket. The default is 40 million, or a million for each of the dp x sp ranks if that is more."},
    {"software.recomputes_unread", flag(), "true", Presence::hidden_default,
     "Whether `training.recompute: full` runs the whole layer again, as in Megatron. Otherwise it stops once backward has what it reads, as PyTorch's and JAX's checkpoints do."},
    {"software.scatters_gradients", flag(), "true", Presence::hidden_default, member<&Framework::scatters_gradients>,
     "Whether `zero` 1 and 2 reduce-scatter the gradients. Otherwise they all-reduce them and keep their own part, as [DeepSpeed](how-it-works/frameworks.md#deepspeed) does."},
    {"software.gradient_buffer", count("0", "1e12"), "0", Presence::hidden_default, member<&Framework::gradient_buffer>,
     "With any `zero`, the number of gradients that a buffer for their reduction holds. With `dp_overlap` and below `zero` 3, there are two such buffers."},
    {"software.packed_adapters", flag(), "true", newer, Presence::hidden_default, member<&Framework::packs_adapters>,
     "Whether projections that run as one matmul, such as query, key and value, share one LoRA adapter, as in Megatron. Otherwise each has its own, as in PEFT."},
    {"software.precision_aware_optimizer", flag(), "true", newer, Presence::hidden_default,
     "Whether `training.moment_precision` turns on Megatron's precision-aware optimizer, which stores only the low 16 bits of a bf16 weight's master copy, and makes no fp32 copy of the gradients."},
    {"software.cpu_update", flag(), "true", Presence::hidden_default, member<&Framework::updates_on_cpu>,
     "Whether an offloaded optimizer's update runs on the CPU, so that only gradients and weights cross the host link. Otherwise its state passes through the device."},
    {"software.vocab_multiple", count("1", "65536"), "", member<&Framework::vocab_multiple>, "The vocabulary is padded to a multiple of this number times tp."},
  };
}
// clang-format on

}  // namespace stepcast
