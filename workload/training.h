#pragma once

// The batch, the number formats, and how memory is saved.

#include <cstdint>
#include <optional>

#include "core/data_type.h"

namespace stepcast {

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

}  // namespace stepcast
