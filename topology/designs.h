#pragma once

// Generators of scale-out fabrics. docs/guides/fabrics.md gives their wiring.

#include "topology/switch_graph.h"

namespace stepcast {

enum class ScaleOut : std::uint8_t {
  non_blocking,
  fat_tree,
  rail,
  rail_only,
  dragonfly,
  mesh,
  torus,
  custom
};
template <>
inline constexpr auto enum_names<ScaleOut> =
    std::array{"switch", "fat-tree", "rail", "rail-only", "dragonfly", "mesh", "torus", "custom"};

struct FabricDesign {
  ScaleOut kind = ScaleOut::non_blocking;
  /// A multiple of `domain_size`.
  int devices = 0;
  int domain_size = 1;
  int devices_per_nic = 1;

  int radix = 64;
  /// The NICs on a leaf, or on a dragonfly's router. For this and the next two, 0 picks the
  /// default.
  int leaf_size = 0;
  int levels = 0;
  /// The routers in a dragonfly's group.
  int group_size = 0;
  double oversubscription = 1;
  double core_oversubscription = 1;
  /// The sides of a mesh or a torus, in domains.
  std::vector<int> shape;
  /// The latency of each link between two switches.
  Duration switch_latency;

  /// The devices in a site, or 0 if there is only one. The rate of each site's link is a multiple
  /// of a NIC's.
  int site_size = 0;
  double site_rate = 0;
  Duration site_latency;

  /// Models a switch's uplinks as one link to one parent, which is exact if traffic spreads evenly.
  bool pools_uplinks = true;
};

/// Builds any kind but `custom`. Throws an InputError if the switches can't be wired as designed.
SwitchGraph build_fabric(const FabricDesign& design);

}  // namespace stepcast
