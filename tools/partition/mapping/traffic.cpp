#include "tools/partition/mapping/traffic.h"

#include <limits>

#include "collectives/routing.h"
#include "core/parallel.h"

namespace stepcast::partition {
namespace {

/// Large enough that the rate decides, and the latency only between equal rates.
constexpr Bytes probe = 256_MiB;

struct StageTraffic {
  double compute = 0;
  /// By communicator and kind. Receives are left out.
  std::map<std::pair<int, CollectiveKind>, double> bytes;
};

StageTraffic stage_traffic(const Program& program, int stage, const Device& device) {
  StageTraffic work;
  const std::vector<std::int64_t> counts = program.block_counts(stage);
  for (int block = 0; block < length(counts); ++block) {
    if (counts[block] == 0) continue;
    const auto count = static_cast<double>(counts[block]);
    for (const Task& task : program.blocks[block].tasks) {
      const auto* call = std::get_if<Communication>(&task.work);
      if (call == nullptr) {
        work.compute += count * in_seconds(kernel_time(std::get<Kernel>(task.work), device));
      } else if (!call->receives) {
        work.bytes[{program.stages[stage].communicators[call->slot], call->kind}] +=
            count * static_cast<double>(call->bytes.count());
      }
    }
  }
  return work;
}

}  // namespace

Traffic traffic_of(const Program& program, const Device& device) {
  std::vector<StageTraffic> stages;
  stages.reserve(program.stages.size());
  for (int stage = 0; stage < length(program.stages); ++stage)
    stages.push_back(stage_traffic(program, stage, device));
  Traffic traffic{program.mesh};
  std::map<std::vector<Rank>, double> transfers;
  std::map<std::vector<Rank>, double> rings;
  for (Rank rank = 0; rank < program.mesh.ranks(); ++rank) {
    const StageTraffic& work = stages[program.stage_of(rank)];
    traffic.compute.push_back(work.compute);
    for (const auto& [call, bytes] : work.bytes) {
      const Communicator& communicator = program.communicators[call.first];
      // A group counts once, at its first member.
      if (program.mesh.coordinate(rank, communicator.span) != 0 ||
          communicator.stages.front() != program.stage_of(rank))
        continue;
      const std::vector<Rank> members = program.members(communicator, rank);
      if (length(members) < 2) continue;
      (call.second == CollectiveKind::send ? transfers : rings)[members] +=
          bytes * bus_factor(call.second, length(members));
    }
  }
  for (const auto& [ends, bytes] : transfers)
    traffic.transfers.push_back({ends[0], ends[1], bytes});
  for (const auto& [members, bytes] : rings) traffic.rings.push_back({members, bytes});
  return traffic;
}

bool DeviceSpeeds::is_uniform() const {
  return devices < 2 ||
         (std::ranges::count(seconds_per_byte, seconds_per_byte[1]) == devices * (devices - 1) &&
          std::ranges::count(slowness, slowness[0]) == devices);
}

Bandwidth DeviceSpeeds::typical_bandwidth() const {
  if (devices < 2) return {std::numeric_limits<double>::infinity()};
  std::vector<float> all = seconds_per_byte;
  // The diagonal's zeros come first.
  const auto middle = all.begin() + devices + (length(all) - devices) / 2;
  std::ranges::nth_element(all, middle);
  return {1.0 / *middle};
}

DeviceSpeeds measure_speeds(const Interconnect& interconnect, int devices, int jobs) {
  Fabric fabric = interconnect.fabric;
  fabric.placement.clear();
  DeviceSpeeds speeds{devices, fabric.domain_size, std::vector<float>(devices * devices),
                      slowness_of_ranks(interconnect.faults, fabric, devices)};
  speeds.slowness.resize(devices, 1);
  // A topology serves one thread, and remembers the routes to each receiver.
  constexpr int receivers_together = 64;
  const auto measure = [&](int batch) {
    const Topology topology(fabric);
    CollectiveLibrary library(topology, interconnect.collectives);
    const int first = batch * receivers_together;
    for (int to = first; to < std::min(devices, first + receivers_together); ++to) {
      for (int from = 0; from < devices; ++from) {
        if (from == to) continue;
        const PlacedGroup pair = place_group({from, to}, topology);
        const Plan& plan = *library.choose(CollectiveKind::send, pair.shape, probe).plan;
        speeds.seconds_per_byte[from * devices + to] = static_cast<float>(
            in_seconds(routed_time(plan, pair, topology, probe)) / probe.count());
      }
    }
  };
  for_each_index(static_cast<int>(divide_up(devices, receivers_together)), measure, jobs);
  return speeds;
}

MappingCost mapping_cost(const Traffic& traffic, const DeviceSpeeds& speeds,
                         const Mapping& mapping) {
  std::vector<double> costs;
  return mapping_cost(
      traffic, [&](Rank from, Rank to) { return speeds.between(mapping[from], mapping[to]); },
      [&](Rank rank) { return speeds.slowness[mapping[rank]]; }, costs);
}

}  // namespace stepcast::partition
