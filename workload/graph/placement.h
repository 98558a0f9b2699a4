#pragma once

#include <algorithm>
#include <compare>

#include "core/mesh.h"

namespace stepcast {

/// How the ranks of a mesh hold a tensor. On any axis not named here, it is replicated.
///
/// The output of a row-parallel linear, [batch, seq, hidden], has split = {{dp}, {}, {}} and
/// partial = {tp}: each dp rank holds its samples, and the tp ranks' values add up to the truth.
struct Placement {
  /// For each dimension, the axes that cut it into equal, consecutive parts.
  SmallVector<AxisList, 4> split;
  /// Axes that cut the rank's part once more, as one flat, padded buffer. ZeRO shards this way, so
  /// that no dimension has to divide by the number of replicas.
  AxisList flat;
  /// Axes whose ranks each hold one term of the value. Ascending.
  AxisList partial;
  /// The terms combine by maximum, not by sum.
  bool maximum = false;

  /// Whether the axis cuts any dimension.
  [[nodiscard]] bool splits_on(Axis axis) const {
    return std::ranges::any_of(
        split, [&](const AxisList& axes) { return std::ranges::count(axes, axis) > 0; });
  }
  [[nodiscard]] bool splits_on_any(const AxisList& axes) const {
    return std::ranges::any_of(axes, [&](Axis axis) { return splits_on(axis); });
  }
  std::strong_ordering operator<=>(const Placement&) const = default;
};

}  // namespace stepcast
