#pragma once

// Generators of scale-out fabrics. docs/fabrics.md gives their wiring.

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

struct Design {
  ScaleOut kind = ScaleOut::non_blocking;
  /// In whole domains.
  int devices = 0;
  int domain_size = 1;
  int devices_per_nic = 1;

  int radix = 64;
  /// The NICs on a leaf, or on a dragonfly's router. For this and the next two, 0 is the default.
  int leaf_size = 0;
  int levels = 0;
  /// The routers in a dragonfly's group.
  int group_size = 0;
  double oversubscription = 1;
  double core_oversubscription = 1;
  /// Of a mesh or a torus, in domains.
  std::vector<int> shape;
  /// For each link between two switches.
  Duration switch_latency;

  /// Devices in a site, or 0 for one site. Each site's link has this rate, in NICs.
  int site_size = 0;
  double site_rate = 0;
  Duration site_latency;

  /// A switch's uplinks are one link, to one parent. That is exact if traffic spreads evenly.
  bool pools_uplinks = true;
};

/// Any but a custom one. Throws an InputError if the switches can't be wired so.
SwitchGraph build_fabric(const Design& design);

}  // namespace stepcast
