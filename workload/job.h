#pragma once

// What to train, and how. Everything in `workload` takes a Job as valid; `scenario` checks it.

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "core/data_type.h"
#include "core/mesh.h"
#include "workload/pipeline/schedule.h"

namespace stepcast {

enum class Family : std::uint8_t { gpt, llama };
template <>
inline constexpr auto enum_names<Family> = std::array{"gpt", "llama"};

enum class Norm : std::uint8_t { layer_norm, rms_norm };
template <>
inline constexpr auto enum_names<Norm> = std::array{"layernorm", "rmsnorm"};

enum class Positions : std::uint8_t { learned, rope };
template <>
inline constexpr auto enum_names<Positions> = std::array{"learned", "rope"};

/// What a family decides, unless a config says otherwise.
struct Style {
  Norm norm = Norm::rms_norm;
  Positions positions = Positions::rope;
  bool gated_mlp = true;
  bool biases = false;
  bool qkv_bias = false;
  bool qk_norm = false;

  static Style of(Family family) {
    return family == Family::gpt ? Style{Norm::layer_norm, Positions::learned, false, true, true}
                                 : Style{};
  }
  bool operator==(const Style&) const = default;
};

/// Attention whose keys and values come from a narrow latent vector, if `kv_rank` isn't 0.
struct LatentAttention {
  int kv_rank = 0;
  /// 0: queries come straight from the residual stream.
  int q_rank = 0;
  int rope_dim = 0;
  int value_dim = 0;

  bool operator==(const LatentAttention&) const = default;
};

/// A mixture of experts, if `count` isn't 0.
struct Experts {
  int count = 0;
  int top_k = 0;
  int ffn_hidden = 0;
  int shared_ffn_hidden = 0;
  int dense_layers = 0;
  int period = 1;

  /// Layers count from 0.
  [[nodiscard]] bool are_in(int layer) const {
    return count > 0 && layer >= dense_layers && (layer - dense_layers) % period == 0;
  }
  bool operator==(const Experts&) const = default;
};

struct SheetSet;

struct Model {
  Style style;
  int layers = 1;
  int hidden = 1;
  int ffn_hidden = 1;
  int heads = 1;
  int kv_heads = 1;
  int head_dim = 1;
  int vocab = 1;
  /// Rows of the position table, if positions are learned.
  int max_positions = 1;
  bool tied_embeddings = false;
  bool dropout = false;
  /// 0: a query sees all earlier tokens.
  int sliding_window = 0;
  LatentAttention latent;
  Experts experts;
  int mtp_layers = 0;
  /// If set, these describe the modules, and of the above only `layers` and `experts` count.
  std::shared_ptr<const SheetSet> sheets;

  bool operator==(const Model&) const = default;
};

enum class Recompute : std::uint8_t { none, selective, full };
template <>
inline constexpr auto enum_names<Recompute> = std::array{"none", "selective", "full"};

enum class Offload : std::uint8_t { none, optimizer, activations, both };
template <>
inline constexpr auto enum_names<Offload> = std::array{"none", "optimizer", "activations", "both"};

struct Training {
  int seq_len = 1;
  int global_batch = 1;
  int micro_batch = 1;
  DataType precision = DataType::bf16;
  DataType grad_precision = DataType::fp32;
  Recompute recompute = Recompute::none;
  /// Of each chunk. Absent: all.
  std::optional<int> recompute_layers;
  /// The layers' linear matmuls take fp8 operands. All else stays in `precision`.
  bool fp8 = false;
  Offload offload = Offload::none;
  /// The tokens that an expert's buffer holds, against an even share.
  double expert_load = 1;
  /// Inference: there are no gradients and no optimizer.
  bool forward_only = false;
  /// A step takes one new token of each sequence.
  bool decodes = false;

  [[nodiscard]] bool offloads(Offload what) const {
    return offload == what || offload == Offload::both;
  }
  bool operator==(const Training&) const = default;
};

enum class SpStyle : std::uint8_t { ring, ulysses, allgather };
template <>
inline constexpr auto enum_names<SpStyle> = std::array{"ring", "ulysses", "allgather"};

enum class SplitRule : std::uint8_t { even, ends_count, balanced };
template <>
inline constexpr auto enum_names<SplitRule> = std::array{"even", "ends-count", "balanced"};

struct ShardingPlan;

struct Layout {
  int dp = 1;
  int tp = 1;
  int pp = 1;
  int sp = 1;
  SpStyle sp_style = SpStyle::ring;
  bool sequence_parallel = false;
  int zero = 0;
  ScheduleKind schedule = ScheduleKind::one_f_one_b;
  SplitRule split_rule = SplitRule::even;
  /// Layers in each chunk. If not empty, it replaces `split_rule`.
  std::vector<int> chunk_layers;
  /// The four axes, the fastest-varying first.
  std::vector<std::string> order{"tp", "sp", "dp", "pp"};

  int virtual_stages = 1;
  /// The order of the `custom` schedule.
  Schedule custom_schedule;
  /// Both regroup a stage's ranks, which must be consecutive. A dense model has expert_tp 0.
  /// So do sheets, whose ep is a factor of dp.
  int ep = 1;
  int expert_tp = 0;
  /// ZeRO shards over this many of the dp x sp ranks. 0: over all.
  int zero_group = 0;
  /// If set, it splits every operator, and dp, sp and tp only give the mesh its shape.
  std::shared_ptr<const ShardingPlan> plan;

  /// Parts of the model. DualPipe holds each of its `pp` parts twice.
  [[nodiscard]] int chunks() const {
    return schedule == ScheduleKind::dualpipe ? pp : pp * virtual_stages;
  }
  /// The four axes, and over them `expert_tp`, `ep` and `expert_dp`, and `dp_shard` and
  /// `dp_replica`.
  [[nodiscard]] Mesh mesh() const;
  bool operator==(const Layout&) const = default;
};

enum class AttentionKernel : std::uint8_t { unfused, flash };
template <>
inline constexpr auto enum_names<AttentionKernel> = std::array{"unfused", "flash"};

/// Which tp collectives run beside compute. `backward`: those that a gradient's matmul doesn't
/// need. `all`: the others too, beside pieces of their own matmuls.
enum class TpHiding : std::uint8_t { none, backward, all };
template <>
inline constexpr auto enum_names<TpHiding> = std::array{"none", "backward", "all"};

enum class LossKernel : std::uint8_t { fused, fused_fp32, unfused };
template <>
inline constexpr auto enum_names<LossKernel> = std::array{"fused", "fused-fp32", "unfused"};

/// How a micro-batch's weight gradient joins the step's sum: inside its matmul, by a kernel of its
/// own, or by such a kernel from a 16-bit buffer that holds all of them.
enum class Accumulation : std::uint8_t { fused, separate, buffered };
template <>
inline constexpr auto enum_names<Accumulation> = std::array{"fused", "separate", "buffered"};

/// What the `balanced` stage split evens out.
enum class Balance : std::uint8_t { time, weights };
template <>
inline constexpr auto enum_names<Balance> = std::array{"time", "weights"};

/// Which modules' gradients are reduced, and weights gathered, by one collective.
enum class Bucketing : std::uint8_t { by_layer, by_size };
template <>
inline constexpr auto enum_names<Bucketing> = std::array{"by-layer", "by-size"};

/// The part of a software profile that shapes the program.
struct Framework {
  AttentionKernel attention = AttentionKernel::flash;
  /// Neighbouring elementwise operators share a kernel.
  bool fusion = true;
  /// Gradient reductions and weight gathers run beside compute.
  bool dp_overlap = false;
  /// The optimizer step starts by making an fp32 copy of 16-bit gradients.
  bool fp32_gradient_copy = false;
  /// The vocabulary is padded to a multiple of this times tp.
  int vocab_multiple = 1;
  TpHiding tp_hiding = TpHiding::none;
  /// Beside compute run: ring attention's hops, and pipeline sends.
  bool sp_overlap = false;
  bool pp_overlap = false;
  int prefetch_layers = 1;
  /// tp ranks that hold the same activation each send a part to the next stage, and gather it
  /// there.
  bool pp_scatter = false;
  LossKernel loss = LossKernel::fused_fp32;
  Accumulation accumulation = Accumulation::fused;
  Balance balance = Balance::time;
  Bucketing bucketing = Bucketing::by_layer;
  /// The parameters that fill a bucket, `by_size`.
  std::int64_t bucket_size = 0;
  bool clips_gradients = false;
  /// The fp32 copy of the gradients is never freed.
  bool keeps_gradient_copy = false;

  bool operator==(const Framework&) const = default;
};

/// Where STG lowers a model in another way. The defaults are Stepcast's own.
struct Conventions {
  /// A collective serves all the consumers of a pass.
  bool shares_collectives = true;
  /// Axes that take the same step share one collective.
  bool joins_axes = true;
  /// A launch may hold several operators: fused kernels, packs and buckets.
  bool groups_operators = true;
  /// The update only adds the one micro-batch's gradient to the weight.
  bool plain_update = false;
  /// Between sheets' modules, a tensor travels as it was made, and its reader reshards it.
  bool reshards_on_arrival = false;
  /// The embedding's input gets a gradient, and a reshape reads its operand twice.
  bool counts_spare_work = false;

  bool operator==(const Conventions&) const = default;
};

struct Job {
  Model model;
  Training training;
  Layout layout;
  Framework framework;
  Conventions conventions;

  /// In one step, on each pipeline.
  [[nodiscard]] int micro_batches() const {
    return training.global_batch / training.micro_batch / layout.dp;
  }
  [[nodiscard]] double step_tokens() const {
    return 1.0 * training.global_batch * (training.decodes ? 1 : training.seq_len);
  }
  [[nodiscard]] std::int64_t padded_vocab() const {
    return round_up(model.vocab, checked_multiply(framework.vocab_multiple, layout.tp));
  }
  /// The same job on one device, as a single micro-batch. The vocabulary keeps its padding.
  [[nodiscard]] Job unsharded() const;
  bool operator==(const Job&) const = default;
};

}  // namespace stepcast
