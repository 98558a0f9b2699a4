#include "topology/grid.h"

#include <algorithm>

#include "core/error.h"
#include "core/quantity.h"

namespace stepcast {
namespace {

constexpr std::int64_t max_links = 1 << 23;

std::vector<int> sizes_of(const std::vector<GridDimension>& dimensions) {
  std::vector<int> sizes(dimensions.size());
  std::ranges::transform(dimensions, sizes.begin(), &GridDimension::size);
  return sizes;
}

}  // namespace

int GridDimension::ports() const {
  if (wiring == Wiring::full_mesh) return size - 1;
  return wiring == Wiring::ring ? std::min(2, size - 1) : 2;
}

Grid::Grid(std::vector<GridDimension> dimensions)
    : dimensions_(std::move(dimensions)), torus_(sizes_of(dimensions_), true) {
  for (const GridDimension& dimension : dimensions_)
    first_port_.push_back(first_port_.back() + dimension.ports());
  if (const std::int64_t links = checked_multiply(mesh().ranks(), first_port_.back());
      links > max_links) {
    throw InputError("the network has " + with_commas(links) + " links, and the limit is " +
                     with_commas(max_links) + ".");
  }
}

std::vector<Link> Grid::links() const {
  std::vector<Link> links;
  for (int npu = 0; npu < mesh().ranks(); ++npu) {
    for (Axis axis = 0; axis < mesh().axis_count(); ++axis) {
      for (int port = first_port_[axis]; port < first_port_[axis + 1]; ++port)
        links.push_back({dimensions_[axis].bandwidth, npu, port});
    }
  }
  return links;
}

Route Grid::route(int from, int to) const {
  Route route;
  int at = from;
  for (Axis axis = 0; axis < mesh().axis_count(); ++axis) {
    const GridDimension& dimension = dimensions_[axis];
    const auto take = [&](int port) {
      route.links.push_back({at * first_port_.back() + first_port_[axis] + port, 1});
    };
    const int goal = mesh().coordinate(to, axis);
    for (int here = mesh().coordinate(at, axis); here != goal; here = mesh().coordinate(at, axis)) {
      const int ahead = (goal - here + dimension.size) % dimension.size;
      if (dimension.wiring == Wiring::ring) {
        const int way = 2 * ahead <= dimension.size ? 0 : 1;
        take(way);
        at = torus_.neighbour(at, 2 * axis + way).value();
      } else {
        take(dimension.wiring == Wiring::full_mesh ? ahead - 1 : 0);
        at = mesh().moved(at, axis, goal);
      }
      if (dimension.wiring == Wiring::switched) take(1);
      route.latency += dimension.latency;
    }
  }
  return route;
}

}  // namespace stepcast
