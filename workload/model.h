#pragma once

// The architecture of the model that is trained.

#include <cstdint>
#include <memory>
#include <numeric>

#include "core/names.h"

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

/// The mesh axis that a weight's dimension is split on.
enum class Split : std::uint8_t { replicated, tp, ep, expert_tp };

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

  /// Whether any layer has a value other than 0 for this key.
  [[nodiscard]] bool any(std::string_view key) const {
    return (key == "sliding_window" ? sliding_window : experts.count) > 0;
  }
  [[nodiscard]] bool has_experts() const { return any("experts"); }
  /// The greatest common divisor of the sizes that this degree must divide. 0 if there are none.
  [[nodiscard]] int split_limit(Split axis) const {
    return axis == Split::tp ? std::gcd(heads, ffn_hidden) : experts.count;
  }
  bool operator==(const Model&) const = default;
};

}  // namespace stepcast
