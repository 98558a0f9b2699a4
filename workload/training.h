#pragma once

// The batch, the number formats, the optimizer, and what is kept for the backward pass.

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "core/data_type.h"
#include "core/lists.h"
#include "workload/documents.h"
#include "workload/model_part.h"
#include "workload/optimizers/optimizer.h"

namespace stepcast {

/// A precision recipe: the formats in which linear layers' matmuls take their operands. All three
/// have the same element type.
struct Recipe {
  std::string name;
  NumberFormat activations;
  /// These copies are stored beside the 16-bit weight, and each optimizer step rewrites them.
  NumberFormat weights;
  NumberFormat gradients;

  /// A cast first reads its whole input to find the largest value.
  bool finds_maximum = false;
  /// Each expert's tokens are padded to a multiple of this.
  int token_multiple = 1;
  /// The matrix units apply the scales of blocks themselves.
  bool has_hardware_scales = false;
  /// Otherwise each pass casts the weights and the saved inputs anew.
  bool keeps_casts = true;
  /// Whether quantized weights can be gathered as they are.
  bool gathers_quantized = true;

  /// Its scales come from earlier steps.
  [[nodiscard]] bool is_delayed() const { return !finds_maximum && activations.block == 0; }
  bool operator==(const Recipe&) const = default;
};

/// What becomes of a forward tensor that backward reads.
enum class Retention : std::uint8_t { keep, recompute, offload };

struct RetentionRule {
  /// A glob for the name or a tag of the operator that produces the tensor. A layer's own input is
  /// called `input`, and can't be recomputed.
  std::string tensors;
  Retention retention = Retention::keep;
  /// Recomputes as torch.utils.checkpoint does: the whole region runs again when backward reaches
  /// it, and later operators still save its output. Otherwise the output is discarded too, and only
  /// what backward reads is recomputed.
  bool is_checkpoint = false;
  /// For an offload: the rule applies to what those operators read, not to what they produce.
  bool of_inputs = false;
  /// It applies only to the first, third, fifth ... of the matmuls that it names.
  bool alternates = false;

  bool operator==(const RetentionRule&) const = default;
};

/// The first rule that applies to a tensor decides. Without one, it is kept.
using ActivationPolicy = std::vector<RetentionRule>;

bool offloads_any(const ActivationPolicy& policy);

// How configs spell the common policies.
enum class Recompute : std::uint8_t { none, selective, full, per_op };
template <>
inline constexpr auto enum_names<Recompute> = std::array{"none", "selective", "full", "per-op"};

enum class Offload : std::uint8_t { none, optimizer, activations, both };
template <>
inline constexpr auto enum_names<Offload> = std::array{"none", "optimizer", "activations", "both"};

/// The projections that get LoRA's adapters: a mixer's inputs, its output, and those of MLPs.
enum class LoraTarget : std::uint8_t { qkv, out, mlp };
template <>
inline constexpr auto enum_names<LoraTarget> = std::array{"qkv", "out", "mlp"};

/// The copy of a weight that the optimizer updates.
enum class MasterWeights : std::uint8_t {
  fp32,
  /// Only the 16 bits of an fp32 copy that a bf16 weight lacks.
  remainders,
  none
};

struct Training {
  int seq_len = 1;
  int global_batch = 1;
  int micro_batch = 1;
  /// The type of weights and activations. It is never quantized: only a recipe's operands are.
  DataType precision = DataType::bf16;
  DataType grad_precision = DataType::fp32;
  Recompute recompute = Recompute::none;
  /// How many of each pipeline chunk's first layers `recompute` applies to. By default, all.
  std::optional<int> recompute_layers;
  Offload offload = Offload::none;
  /// Rules that come before those which `recompute` and `offload` spell.
  ActivationPolicy retention_rules;
  std::optional<Recipe> recipe;
  /// The name of one of `all_optimizers`. If it is empty, gradients are just added to the weights.
  std::string optimizer{default_optimizer};
  /// The type of each of the optimizer's moments. The last holds for the rest. If empty, fp32.
  std::vector<DataType> moment_types;
  MasterWeights master_weights = MasterWeights::fp32;
  std::vector<ModelPart> frozen;
  /// With any targets, only their adapters train.
  std::vector<LoraTarget> lora_targets;
  int lora_rank = 0;
  Documents documents;
  /// The images in each sequence, and the tokens of the sequence that each becomes.
  int images = 0;
  int image_tokens = 0;
  /// The tokens that an expert's buffer holds, as a multiple of an even share.
  double expert_load = 1;
  /// Inference: there are no gradients and no optimizer.
  bool forward_only = false;
  /// A step takes one new token of each sequence.
  bool decodes = false;
  /// The lists that spell a policy beside `recompute` and `offload`, by the names in policies.h.
  /// Full recomputation also repeats the operators whose results backward never reads.
  bool recomputes_unread = true;
  std::vector<std::string> recompute_modules{"core_attn"};
  std::vector<std::string> saved_tensors;
  std::vector<std::string> offloaded_tensors;
  std::vector<std::string> offload_modules;
  /// With a recipe: weights have no 16-bit copy, and attention and the head are quantized too.
  bool quantized_weights = false;
  bool fp8_attention = false;
  bool fp8_activation_input = false;
  bool fp8_head = false;
  /// Every expert's buffer is padded to its size, so no shape depends on the routing.
  bool pads_experts = false;
  /// The busiest rank differs from layer to layer, so that memory follows the mean load.
  bool load_averages_out = false;
  /// The tokens of each other ep rank, as a share of the busiest one's.
  double load_of_others = 1;

  /// The type whose rate the linear layers run at.
  [[nodiscard]] DataType matmul_type() const {
    return recipe ? recipe->activations.element : precision;
  }
  [[nodiscard]] bool trains(ModelPart part) const {
    return lora_targets.empty() ? !contains(frozen, part) : part == ModelPart::lora;
  }

  /// The index into `activation_policies` for the layer at this place in its chunk, counted from 0.
  [[nodiscard]] int policy_of_layer(int place) const {
    return recompute_layers && place >= *recompute_layers ? 1 : 0;
  }
  /// The same for layers inside the embedding or the head, which are recomputed only if all are.
  [[nodiscard]] int policy_of_ends() const { return recompute_layers ? 1 : 0; }

  /// Whether whole layers' activations go to the host, and whether any do.
  [[nodiscard]] bool offloads_layers() const {
    return offload == Offload::activations || offload == Offload::both;
  }
  [[nodiscard]] bool offloads_activations() const;
  [[nodiscard]] bool offloads_optimizer() const {
    return offload == Offload::optimizer || offload == Offload::both;
  }
  bool operator==(const Training&) const = default;
};

/// In a glob, `*` stands for any text.
bool matches_glob(std::string_view name, const std::string& glob);

}  // namespace stepcast
