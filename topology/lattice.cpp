#include "topology/lattice.h"

#include <algorithm>
#include <array>
#include <cmath>

namespace stepcast {

Lattice::Lattice(const std::vector<int>& shape, bool wraps, int wraps_every)
    : wraps_(wraps), wraps_every_(wraps_every) {
  std::vector<Mesh::NamedSize> axes;
  axes.reserve(shape.size());
  for (const int size : shape) axes.push_back({"", size});
  mesh_ = Mesh(std::move(axes));
}

std::optional<int> Lattice::neighbour(int node, int port) const {
  const Axis axis = port / 2;
  const int size = mesh_.size(axis);
  const int next = mesh_.coordinate(node, axis) + (port % 2 == 0 ? 1 : -1);
  if (size == 1 || (!wraps(size) && (next < 0 || next == size))) return std::nullopt;
  return mesh_.moved(node, axis, (next + size) % size);
}

Route Lattice::route(int from, int to, Duration hop) const {
  Route route;
  for (Axis axis = 0; axis < mesh_.axis_count(); ++axis) {
    const int size = mesh_.size(axis);
    const int ahead = mesh_.coordinate(to, axis) - mesh_.coordinate(from, axis);
    std::array steps{(ahead + size) % size, (size - ahead) % size};
    if (!wraps(size) && ahead != 0) steps.at(ahead > 0 ? 1 : 0) = size;
    const int min_steps = std::min(steps[0], steps[1]);
    for (const int way : {0, 1}) {
      const int port = 2 * axis + way;
      for (int step = 0, at = from; steps.at(way) == min_steps && step < min_steps; ++step) {
        route.links.push_back({at * ports() + port, steps[0] == steps[1] ? 0.5 : 1});
        at = neighbour(at, port).value();
      }
    }
    route.latency += hop * min_steps;
    from = mesh_.moved(from, axis, mesh_.coordinate(to, axis));
  }
  return route;
}

std::vector<int> balanced_shape(int nodes, int dimensions, int unit) {
  if (const double cube = std::pow(unit, dimensions); unit > 1 && std::fmod(nodes, cube) == 0) {
    std::vector<int> shape = balanced_shape(static_cast<int>(nodes / cube), dimensions);
    for (int& side : shape) side *= unit;
    return shape;
  }
  if (dimensions == 1) return {nodes};
  for (int longest = static_cast<int>(std::pow(nodes, 1.0 / dimensions));; ++longest) {
    if (nodes % longest != 0) continue;
    std::vector<int> shape = balanced_shape(nodes / longest, dimensions - 1);
    if (shape.back() > longest) continue;
    shape.push_back(longest);
    return shape;
  }
}

}  // namespace stepcast
