#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <optional>

#include "topology/switch_graph.h"

namespace stepcast {

/// How the NPUs of a scale-up domain are joined.
enum class Wiring : std::uint8_t { switched, ring, full_mesh, mesh, torus };

template <>
inline constexpr auto enum_names<Wiring> =
    std::array{"switch", "ring", "full-mesh", "mesh", "torus"};

struct Tier {
  /// What one NPU can send, and receive, over all its links of this tier together.
  Bandwidth bandwidth;
  /// From one NPU to a neighbour, through the switch if there is one.
  Duration latency;
};

/// A device's links, as shares of their normal rates.
struct PortHealth {
  double scale_up = 1;
  double scale_out = 1;
};

/// Equal scale-up domains of consecutive devices, a NIC port on each, and what joins those.
struct Fabric {
  int domain_size = 1;
  Wiring wiring = Wiring::switched;
  Tier scale_up;
  Tier scale_out;

  /// Of a domain that is a mesh or a torus.
  std::vector<int> shape;
  /// As on PCIe, a device reaches its NIC through its one scale-up port.
  bool nic_behind_port = false;
  /// Null for one switch that never blocks.
  std::shared_ptr<const SwitchGraph> switches;
  /// The flow model: a collective's flows each have their own rate, where they can.
  bool has_flows = false;
  /// If there is one, each pair of devices takes one hashed path. Otherwise traffic spreads.
  std::optional<std::uint64_t> ecmp_seed;
  /// By device.
  std::map<int, PortHealth> slow_ports;
  /// Each rank's device. Empty: the one with its own number.
  std::vector<int> placement;

  [[nodiscard]] int device_of(int rank) const { return placement.empty() ? rank : placement[rank]; }
};

/// Of the scale-out fabric, if it has one that can be built.
inline std::optional<Inventory> count_parts(const Fabric& fabric) {
  if (!fabric.switches || !fabric.switches->is_real) return std::nullopt;
  return take_inventory(*fabric.switches);
}

}  // namespace stepcast
