#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "core/integers.h"
#include "core/small_vector.h"

namespace stepcast {

using Rank = int;
/// An axis of a mesh, by its index.
using Axis = int;
/// Where order matters, the first axis is the most significant.
using AxisList = SmallVector<Axis, 4>;

/// Ranks laid out as a grid with named axes. The first axis varies fastest: on {tp: 2, dp: 3},
/// rank 5 has tp coordinate 1 and dp coordinate 2.
class Mesh {
 public:
  struct NamedSize {
    std::string name;
    int size = 1;
  };

  Mesh() = default;
  explicit Mesh(std::vector<NamedSize> axes);

  /// Adds an axis that re-factors the ranks of other axes, as `ep` does. One list of axes must not
  /// mix two factorisations of the same ranks.
  void overlay(NamedSize axis, int stride);

  /// Overlays two axes on one, the inner first. `nontrivial_axes` then gives those in its place.
  void factor(std::string_view name, NamedSize inner, std::string outer);

  [[nodiscard]] int ranks() const { return ranks_; }
  [[nodiscard]] int axis_count() const { return length(axes_); }
  /// Throws std::logic_error if there is no such axis.
  [[nodiscard]] Axis axis(std::string_view name) const;
  /// The named axes, without those of size 1 and those that the mesh lacks.
  [[nodiscard]] AxisList nontrivial_axes(const std::vector<std::string>& names) const;

  [[nodiscard]] const std::string& name(Axis axis) const { return axes_[axis].name; }
  /// "dp+sp".
  [[nodiscard]] std::string name(const AxisList& axes) const;
  [[nodiscard]] int size(Axis axis) const { return axes_[axis].size; }
  [[nodiscard]] int size(const AxisList& axes) const;
  [[nodiscard]] int stride(Axis axis) const { return strides_[axis]; }

  [[nodiscard]] int coordinate(Rank rank, Axis axis) const {
    return rank / strides_[axis] % axes_[axis].size;
  }
  /// The rank's index in `group(rank, axes)`.
  [[nodiscard]] int coordinate(Rank rank, const AxisList& axes) const;
  /// The rank that differs from `rank` only in having this coordinate on `axis`.
  [[nodiscard]] Rank moved(Rank rank, Axis axis, int to) const {
    return rank + (to - coordinate(rank, axis)) * strides_[axis];
  }
  /// The ranks that differ from `rank` only along `axes`.
  [[nodiscard]] std::vector<Rank> group(Rank rank, const AxisList& axes) const;

 private:
  std::vector<NamedSize> axes_;
  std::vector<int> strides_;
  int ranks_ = 1;
  /// The axis that `factor` was called for, and its inner part, which the outer one follows.
  Axis factored_ = -1;
  Axis inner_factor_ = -1;
};

}  // namespace stepcast
