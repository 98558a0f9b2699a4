#pragma once

// The architecture of the model that is trained: an embedding, a list of layers, and a head.

#include <algorithm>
#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "core/names.h"

namespace stepcast {

enum class Family : std::uint8_t { gpt, llama };
template <>
inline constexpr auto enum_names<Family> = std::array{"gpt", "llama"};

enum class Norm : std::uint8_t { layer_norm, rms_norm };
template <>
inline constexpr auto enum_names<Norm> = std::array{"layernorm", "rmsnorm"};

enum class Positions : std::uint8_t { learned, rope, alibi, none };
template <>
inline constexpr auto enum_names<Positions> = std::array{"learned", "rope", "alibi", "none"};

/// The mesh axis that splits a dimension of a weight.
enum class Split : std::uint8_t { replicated, tp, ep, expert_tp };
template <>
inline constexpr auto enum_names<Split> = std::array{"replicated", "tp", "ep", "expert_tp"};

struct LayerKind;
struct SheetSet;

/// One layer: a token mixer and an MLP, of which either may be null, and the values of their keys.
struct LayerSpec {
  /// From `model.layer_types`, or else "layer" or "expert-layer".
  std::string name = "layer";
  const LayerKind* mixer = nullptr;
  const LayerKind* mlp = nullptr;
  /// In the order of `layer_keys`. A flag is 0 or 1, a choice its index, and an unset key 0.
  std::vector<double> values;
  /// These follow from the job: none of its weights train, no fused attention kernel suits it, or
  /// it is exempt from the recipe, from recomputation or from offload.
  bool is_frozen = false;
  bool is_unfused = false;
  bool is_unquantized = false;
  bool keeps_activations = false;
  bool stays_on_device = false;

  /// These throw std::logic_error for a key that no kind of layer declares.
  [[nodiscard]] double number(std::string_view key) const;
  int operator[](std::string_view key) const { return static_cast<int>(number(key)); }
  [[nodiscard]] bool has(std::string_view key) const { return number(key) != 0; }
  void set(std::string_view key, double value);

  /// The mixer and the MLP, each after the kinds that it extends.
  [[nodiscard]] std::vector<const LayerKind*> kinds() const;
  /// Whether the key applies to a layer of these kinds.
  [[nodiscard]] bool takes(std::string_view key) const;

  bool operator==(const LayerSpec&) const = default;
};

/// A vision transformer, and the mergers that turn its patches into the language model's tokens.
struct VisionTower {
  int layers = 0;
  int hidden = 1;
  int ffn_hidden = 1;
  int heads = 1;
  /// The numbers in one patch: its pixels, times their channels and frames.
  int patch_values = 1;
  /// The patches that are merged into one token.
  int merged_patches = 1;
  /// The rows of the learned position table, if it has one.
  int positions = 0;
  bool patch_bias = true;
  bool gated_mlp = false;
  Norm norm = Norm::layer_norm;
  /// If above 0, attention stays within windows of so many patches, except in `full_layers`.
  int window = 0;
  /// These count layers from 0. Each of the second has a merger of its own after it.
  std::vector<int> full_layers;
  std::vector<int> deepstack_layers;

  bool operator==(const VisionTower&) const = default;
};

struct Model {
  int layers = 1;
  /// No two are equal but for their names, and each is used by some layer, or is `mtp_spec`.
  std::vector<LayerSpec> specs;
  /// Indices into `specs`, repeated to fill `layers`.
  std::vector<int> pattern{0};
  int hidden = 1;
  int vocab = 1;
  Positions positions = Positions::rope;
  /// Rows of the position table, if positions are learned.
  int max_positions = 1;
  bool tied_embeddings = false;
  /// Of the embedding and the head. A layer has its own.
  Norm norm = Norm::rms_norm;
  bool dropout = false;
  int mtp_layers = 0;
  /// The multi-token prediction layers' index into `specs`. By default, that of the last layer.
  std::optional<int> mtp_spec;
  bool mtp_shared = false;
  /// The copies of the residual stream that hyper-connections mix.
  int residual_streams = 1;
  /// The limit on the inputs of a gated activation.
  std::optional<double> glu_clamp;
  bool embedding_norm = false;
  /// If above 0, tanh keeps the logits within this.
  double logit_softcap = 0;
  double rope_fraction = 1;
  /// A token's experts come from its best `router_top_groups` of so many groups.
  int router_groups = 1;
  int router_top_groups = 1;
  VisionTower vision;
  /// If set, these describe the modules, and only `layers`, `experts` and `top_k` apply.
  std::shared_ptr<const SheetSet> sheets;

  /// Layers count from 0.
  [[nodiscard]] int spec_index(int layer) const { return pattern[layer % pattern.size()]; }
  [[nodiscard]] const LayerSpec& spec_of_mtp() const {
    return specs[mtp_spec.value_or(spec_index(layers - 1))];
  }
  /// The largest value that any layer has for this key.
  [[nodiscard]] int max(std::string_view key) const;
  [[nodiscard]] bool any(std::string_view key) const { return max(key) > 0; }
  [[nodiscard]] bool has_experts() const { return any("experts"); }
  [[nodiscard]] bool has_layer_without_experts() const {
    return std::ranges::any_of(specs, [](const LayerSpec& spec) { return !spec.has("experts"); });
  }
  [[nodiscard]] bool has_scans() const { return any("mamba_heads") || any("linear_value_heads"); }
  /// The greatest common divisor of the sizes that this degree must divide. 0 if there are none.
  [[nodiscard]] int split_limit(Split axis) const;
  bool operator==(const Model&) const = default;
};

}  // namespace stepcast
