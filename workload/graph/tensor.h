#pragma once

#include <compare>

#include "core/small_vector.h"

namespace stepcast {

/// A tensor, as an index into the graph's list.
struct Tensor {
  int id = -1;

  explicit operator bool() const { return id >= 0; }
  constexpr auto operator<=>(const Tensor&) const = default;
};

using Tensors = SmallVector<Tensor, 4>;

}  // namespace stepcast
