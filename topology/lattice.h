#pragma once

#include <optional>

#include "core/mesh.h"
#include "topology/route.h"

namespace stepcast {

/// A mesh or, if it wraps around, a torus. The first dimension varies fastest. Each node has two
/// ports in each dimension: an even one upwards, and the next downwards.
class Lattice {
 public:
  Lattice(const std::vector<int>& shape, bool wraps);

  [[nodiscard]] const Mesh& mesh() const { return mesh_; }
  [[nodiscard]] int ports() const { return 2 * mesh_.axis_count(); }
  /// Absent at the edge of a mesh.
  [[nodiscard]] std::optional<int> neighbour(int node, int port) const;
  /// Dimension-order routing, the shorter way around, or half each way on a tie. A link's number is
  /// its node x `ports()` + its port.
  [[nodiscard]] Route route(int from, int to, Duration hop) const;

 private:
  Mesh mesh_;
  bool wraps_;
};

/// The shape with this many nodes whose longest side is the shortest. Its sides ascend.
std::vector<int> balanced_shape(int nodes, int dimensions);

}  // namespace stepcast
