#include "scenario/lone_collective.h"

#include <fmt/format.h>

#include <numeric>

namespace stepcast {
namespace {

double bus_factor(CollectiveKind kind, int ranks) {
  switch (kind) {
    case CollectiveKind::all_reduce:
      return 2 * (ranks - 1.0) / ranks;
    case CollectiveKind::all_gather:
    case CollectiveKind::reduce_scatter:
    case CollectiveKind::all_to_all:
      return (ranks - 1.0) / ranks;
    default:
      return 1;
  }
}

}  // namespace

CollectiveTiming time_collective(Settings settings, const LoneCollective& collective) {
  const std::string devices = "cluster.devices";
  if (!collective.ranks && !settings.has(devices)) {
    throw settings.error({}, "cluster.devices is missing. Add it, or give --ranks.");
  }
  CollectiveTiming timing{.ranks = collective.ranks ? *collective.ranks : settings.count(devices)};
  if (settings.has(devices) && timing.ranks > settings.count(devices)) {
    throw settings.error({devices},
                         fmt::format("cluster.devices is {}, but --ranks is {}. Raise the "
                                     "first, with --set cluster.devices={}.",
                                     settings.count(devices), timing.ranks, timing.ranks));
  }
  Interconnect interconnect = read_interconnect(settings, timing.ranks, timing.warnings);
  if (collective.algorithm)
    interconnect.collectives.algorithms[collective.kind] = *collective.algorithm;

  std::vector<Rank> members(timing.ranks);
  std::iota(members.begin(), members.end(), 0);
  if (collective.kind == CollectiveKind::send && timing.ranks > 2) members = {0, timing.ranks - 1};

  const Topology topology(interconnect.fabric);
  CollectiveLibrary library(topology, interconnect.collectives);
  const GroupShape shape = place_group(members, topology).shape;
  const CollectiveLibrary::Choice choice = library.choose(collective.kind, shape, collective.bytes);
  timing.domains = shape.domains;
  timing.algorithm = choice.algorithm;
  timing.time = choice.plan->time(collective.bytes);
  if (timing.time > Duration()) {
    timing.bus_bandwidth = {static_cast<double>(collective.bytes.count()) *
                            bus_factor(collective.kind, timing.ranks) / in_seconds(timing.time)};
  }
  return timing;
}

}  // namespace stepcast
