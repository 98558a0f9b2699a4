#pragma once

// How the training framework runs a step.

#include <cstdint>

#include "core/names.h"

namespace stepcast {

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

}  // namespace stepcast
