#pragma once

// What the host does to start a task.

#include <array>
#include <compare>
#include <cstdint>

#include "core/names.h"
#include "core/units.h"

namespace stepcast {

struct Launches {
  /// Kernels that the framework launches one by one.
  int single = 1;
  /// Kernels that a library launches in a loop of its own, such as a matmul for each expert.
  int batched = 0;

  constexpr auto operator<=>(const Launches&) const = default;
};

/// The host's time for one launch of each kind.
struct LaunchCosts {
  Duration single;
  Duration batched;

  [[nodiscard]] Duration of(const Launches& launches) const {
    return single * launches.single + batched * launches.batched;
  }
};

/// What a plan of the pipeline allows for, beside its tasks' own times.
struct Overheads {
  LaunchCosts launch;
  /// The share of its speed that a kernel loses beside a collective.
  double overlap_slowdown = 0;
};

/// The parts of a layer that a CUDA graph can capture, by Megatron's names.
enum class GraphPart : std::uint8_t {
  attn,
  mamba,
  mlp,
  moe_router,
  moe_preprocess,
  moe,
  /// No part of a layer.
  outside,
  /// An operator that a pass has added, and that goes with its neighbour.
  neighbour
};
template <>
inline constexpr auto enum_names<GraphPart> =
    std::array{"attn", "mamba", "mlp", "moe_router", "moe_preprocess", "moe"};

/// Operators that some frameworks run as a kernel of their own, and others as many eager ones.
enum class FusedKernel : std::uint8_t { norm, rope, router, permute, experts, always };
template <>
inline constexpr auto enum_names<FusedKernel> =
    std::array{"norm", "rope", "router", "permute", "experts"};

/// The kernels that one operator takes. docs/how-it-works/frameworks.md lists what they are.
struct KernelCount {
  int fused = 1;
  FusedKernel kind = FusedKernel::always;
  int eager = 1;
  /// The eager kernels' memory traffic, as a multiple of the fused ones'.
  double eager_traffic = 1;
};

}  // namespace stepcast
