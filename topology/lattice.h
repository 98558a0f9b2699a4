#pragma once

#include <optional>

#include "core/mesh.h"
#include "topology/route.h"

namespace stepcast {

/// A mesh or, if it wraps around, a torus. The first dimension varies fastest. Each node has two
/// ports in each dimension: an even one upwards, and the next downwards.
class Lattice {
 public:
  /// If it `wraps`, then along the sides that are a multiple of `wraps_every`.
  Lattice(const std::vector<int>& shape, bool wraps, int wraps_every = 1);

  [[nodiscard]] const Mesh& mesh() const { return mesh_; }
  [[nodiscard]] int ports() const { return 2 * mesh_.axis_count(); }
  /// Absent at the edge of a mesh.
  [[nodiscard]] std::optional<int> neighbour(int node, int port) const;
  /// Dimension-order routing, the shorter way around, or half each way on a tie. A link's number is
  /// its node x `ports()` + its port.
  [[nodiscard]] Route route(int from, int to, Duration hop) const;

 private:
  [[nodiscard]] bool wraps(int side) const { return wraps_ && side % wraps_every_ == 0; }

  Mesh mesh_;
  bool wraps_;
  int wraps_every_;
};

/// The shape with this many nodes whose longest side is the shortest. Its sides ascend.
/// They are multiples of `unit` if that is possible.
std::vector<int> balanced_shape(int nodes, int dimensions, int unit = 1);

}  // namespace stepcast
