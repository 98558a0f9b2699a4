#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <vector>

#include "workload/graph/graph.h"

namespace stepcast {

/// A tensor's numbers, row by row, whatever its data type.
using Values = std::vector<double>;

/// The part of a tensor that one rank holds.
struct Frame {
  Dims dims;
  /// For each dimension, what each local index is in the whole: a feature's number, a sample's
  /// place in the global batch, or a token's position in its sequence.
  std::vector<std::vector<int>> indices;

  [[nodiscard]] int size(int place) const { return length(indices[place]); }
  [[nodiscard]] int elements() const;
  /// The length of the last dimension.
  [[nodiscard]] int row_size() const { return length(indices.back()); }
  /// The element's indices in the whole.
  [[nodiscard]] std::vector<int> locate(int element) const;
};

/// Who computes, and on what.
struct Site {
  Rank rank = 0;
  /// The place in the global batch of the graph's first sample.
  int first_sample = 0;
  /// With the operator's seed and the element, this decides what dropout drops.
  int position = 0;
};

/// `ranks_back` gives the part of an earlier rank along the token dimension, as in a ring.
Frame frame_of(const Graph& graph, Tensor tensor, const Site& site, int ranks_back = 0);

/// A rank's part of the values of a whole tensor.
Values local_part(const Graph& graph, Tensor tensor, const Site& site, const Values& whole);

/// Part `index` of `parts` along the dimension at `place` of `shape`. For `Movement::flat`, it is
/// cut from the flat buffer, padded with zeros.
Values cut(const Values& values, const std::vector<std::int64_t>& shape, int place, int index,
           int parts);

/// The reverse: `shape` is that of the result.
Values join(const std::vector<Values>& parts, const std::vector<std::int64_t>& shape, int place);

/// Calls `visit(offsets)` for every combination of indices along all the frames' dimensions, with
/// that element's offset in each frame. Dimensions match by name.
template <std::size_t count, class Visit>
void for_each_element(const std::array<const Frame*, count>& frames, Visit visit) {
  struct Loop {
    Dim dim = 0;
    int size = 0;
    int index = 0;
    std::array<int, count> strides{};
  };
  std::vector<Loop> loops;
  for (std::size_t operand = 0; operand < count; ++operand) {
    const Frame& frame = *frames[operand];
    for (int place = length(frame.dims) - 1, stride = 1; place >= 0;
         stride *= frame.size(place--)) {
      auto loop = std::ranges::find(loops, frame.dims[place], &Loop::dim);
      if (loop == loops.end()) loop = loops.insert(loop, {frame.dims[place], frame.size(place)});
      loop->strides[operand] = stride;
    }
  }
  std::array<int, count> offsets{};
  for (bool more = true; more;) {
    visit(offsets);
    more = false;
    for (Loop& loop : loops) {
      more = ++loop.index < loop.size;
      const int move = more ? 1 : 1 - loop.size;
      for (std::size_t i = 0; i < count; ++i) offsets[i] += move * loop.strides[i];
      if (more) break;
      loop.index = 0;
    }
  }
}

}  // namespace stepcast
