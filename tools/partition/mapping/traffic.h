#pragma once

// The mapper's simple model of a job and a cluster. Its mappings are then simulated in full.

#include <algorithm>

#include "scenario/hardware.h"

namespace stepcast::partition {

/// The compute and the traffic of one step of a program.
struct Traffic {
  struct Transfer {
    Rank from = 0;
    Rank to = 0;
    double bytes = 0;
  };
  /// A collective, as `bytes` from each member to the next.
  struct Ring {
    std::vector<Rank> members;
    double bytes = 0;
  };

  Mesh mesh;
  /// By rank, in seconds.
  std::vector<double> compute;
  std::vector<Transfer> transfers;
  std::vector<Ring> rings;
};

Traffic traffic_of(const Program& program, const Device& device);

/// The table of speeds grows with the square of the devices.
inline constexpr int max_mapped_devices = 2048;

struct DeviceSpeeds {
  int devices = 0;
  int domain_size = 1;
  /// By sender and then receiver, on idle links.
  std::vector<float> seconds_per_byte;
  /// By device: how many times as long its kernels take.
  std::vector<double> slowness;

  [[nodiscard]] double between(int from, int to) const {
    return seconds_per_byte[from * devices + to];
  }
  [[nodiscard]] bool is_uniform() const;
  /// The median bandwidth between two devices. It is infinite if there is only one.
  [[nodiscard]] Bandwidth typical_bandwidth() const;
};

/// Times a send between each two of the cluster's first `devices`, with the collective library.
DeviceSpeeds measure_speeds(const Interconnect& interconnect, int devices, int jobs);

/// By rank: its device.
using Mapping = std::vector<int>;

/// A rank's cost is its compute, its transfers in both directions, and each of its rings at the
/// pace of that ring's slowest link. In seconds.
struct MappingCost {
  double slowest = 0;
  double sum = 0;

  auto operator<=>(const MappingCost&) const = default;
};

/// Takes the functions `between(rank, rank)`, in seconds a byte, and `slowness(rank)`. `costs` is
/// scratch space.
template <class Between, class Slowness>
MappingCost mapping_cost(const Traffic& traffic, Between between, Slowness slowness,
                         std::vector<double>& costs) {
  costs = traffic.compute;
  for (Rank rank = 0; rank < length(costs); ++rank) costs[rank] *= slowness(rank);
  for (const auto& [from, to, bytes] : traffic.transfers) {
    const double time = bytes * between(from, to);
    costs[from] += time;
    costs[to] += time;
  }
  for (const auto& [members, bytes] : traffic.rings) {
    double slowest = between(members.back(), members.front());
    for (int place = 1; place < length(members); ++place)
      slowest = std::max(slowest, between(members[place - 1], members[place]));
    for (const Rank member : members) costs[member] += bytes * slowest;
  }
  MappingCost all;
  for (const double cost : costs) all = {std::max(all.slowest, cost), all.sum + cost};
  return all;
}

MappingCost mapping_cost(const Traffic& traffic, const DeviceSpeeds& speeds,
                         const Mapping& mapping);

}  // namespace stepcast::partition
