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
  /// The latency from one NPU to a neighbour, through the switch if there is one.
  Duration latency;

  bool operator==(const Tier&) const = default;
};

/// The rates of a device's links, as shares of their normal rates.
struct PortHealth {
  double scale_up = 1;
  double scale_out = 1;

  bool operator==(const PortHealth&) const = default;
};

/// Equal scale-up domains of consecutive devices, a NIC port on each device, and the scale-out
/// network that joins those ports.
struct Fabric {
  int domain_size = 1;
  Wiring wiring = Wiring::switched;
  Tier scale_up;
  Tier scale_out;

  /// The sides of a domain that is a mesh or a torus.
  std::vector<int> shape;
  /// A torus wraps only along the sides that are a multiple of this.
  int wraps_every = 1;
  /// As on PCIe, a device reaches its NIC through its one scale-up port.
  bool nic_behind_port = false;
  /// Null for one non-blocking switch.
  std::shared_ptr<const SwitchGraph> switches;
  /// Whether the flow model is used, in which each flow of a collective has its own rate.
  bool has_flows = false;
  /// With a seed, each pair of devices takes one hashed path (ECMP). Without, traffic is sprayed
  /// over all shortest paths.
  std::optional<std::uint64_t> ecmp_seed;
  /// The degraded devices.
  std::map<int, PortHealth> slow_ports;
  /// Each rank's device. If empty, rank n is on device n.
  std::vector<int> placement;

  [[nodiscard]] int device_of(int rank) const { return placement.empty() ? rank : placement[rank]; }
  bool operator==(const Fabric&) const = default;
};

/// The switches and cables of the scale-out fabric, unless it is an idealised one.
inline std::optional<Inventory> fabric_inventory(const Fabric& fabric) {
  if (!fabric.switches || !fabric.switches->is_physical) return std::nullopt;
  return take_inventory(*fabric.switches);
}

}  // namespace stepcast
