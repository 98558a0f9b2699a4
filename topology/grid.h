#pragma once

#include <vector>

#include "topology/lattice.h"
#include "topology/topology.h"

namespace stepcast {

/// How the NPUs that differ in one coordinate are joined.
struct GridDimension {
  Wiring wiring = Wiring::switched;
  int size = 1;
  /// The bandwidth of one link, in one direction.
  Bandwidth bandwidth;
  /// The latency from one NPU to a neighbour, through the switch if there is one.
  Duration latency;

  /// The number of links that each NPU has in this dimension. To and from a switch count as two.
  [[nodiscard]] int ports() const;
};

/// A network of any number of dimensions, as ASTRA-sim describes one. The first varies fastest: on
/// 4 x 8 rings, NPU 6 is at (2, 1), and its neighbours are 5, 7, 2 and 10.
class Grid {
 public:
  /// Throws an InputError if it has too many links to simulate.
  explicit Grid(std::vector<GridDimension> dimensions);

  [[nodiscard]] const std::vector<GridDimension>& dimensions() const { return dimensions_; }
  /// An axis for each dimension.
  [[nodiscard]] const Mesh& mesh() const { return torus_.mesh(); }

  [[nodiscard]] std::vector<Link> links() const;
  /// Dimension-order routing. On a ring it takes the shorter way, or the ascending one on a tie.
  [[nodiscard]] Route route(int from, int to) const;

 private:
  std::vector<GridDimension> dimensions_;
  /// Numbers the NPUs, and knows their neighbours on a ring.
  Lattice torus_;
  /// The first port of each dimension, followed by the total number of ports.
  std::vector<int> first_port_{0};
};

}  // namespace stepcast
