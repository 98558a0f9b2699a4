#pragma once

#include <vector>

#include "topology/topology.h"

namespace stepcast {

/// The positions that a group holds in a domain, and in how many domains it holds just those.
struct Footprint {
  std::vector<int> positions;
  int domains = 0;

  bool operator==(const Footprint&) const = default;
};

/// All that an algorithm needs to know of a group. Groups of one shape cost the same.
/// On domains of 8, ranks 6 to 25 are {6, 7} once, {0..7} twice, and {0, 1} once.
struct GroupShape {
  std::vector<Footprint> footprints;
  int ranks = 0;
  int domains = 0;

  bool operator==(const GroupShape&) const = default;
  struct Hash {
    std::size_t operator()(const GroupShape& shape) const;
  };
};

/// A group on a topology.
struct PlacedGroup {
  struct Domain {
    int index = 0;
    int footprint = 0;
    int first_device = 0;
  };

  GroupShape shape;
  std::vector<Domain> domains;

  /// The positions of its members in `domains[index]`.
  [[nodiscard]] const std::vector<int>& positions(int index) const {
    return shape.footprints[domains[index].footprint].positions;
  }
  [[nodiscard]] int members(int index) const { return length(positions(index)); }
  [[nodiscard]] int device(int index, int member) const {
    return domains[index].first_device + positions(index)[member];
  }
};

/// `members` are taken in ascending order. But a pair, such as a sender and a receiver, keeps its
/// order, and has two footprints if it spans two domains.
PlacedGroup place_group(const std::vector<Rank>& members, const Topology& topology);

}  // namespace stepcast
