#include "scenario/single_collective.h"

#include <fmt/format.h>

#include <numeric>

#include "sim/isolated_time.h"

namespace stepcast {

PlacedGroup first_ranks(CollectiveKind kind, int ranks, const Topology& topology) {
  std::vector<Rank> members(ranks);
  std::iota(members.begin(), members.end(), 0);
  if (kind == CollectiveKind::send && ranks > 2) members = {0, ranks - 1};
  return place_group(members, topology);
}

CollectiveTiming time_collective(Settings settings, const SingleCollective& collective) {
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
  // A placement is of the whole job, of which these are the first ranks.
  const bool is_placed = settings.has("parallel.placement") && settings.has(devices);
  const Mesh mesh({{"ranks", is_placed ? settings.count(devices) : timing.ranks}});
  Interconnect interconnect = read_interconnect(settings, mesh, timing.warnings);
  if (collective.algorithm)
    interconnect.collectives.algorithms[collective.kind] = *collective.algorithm;

  const Topology topology(interconnect.fabric);
  CollectiveLibrary library(topology, interconnect.collectives);
  const PlacedGroup group = first_ranks(collective.kind, timing.ranks, topology);
  const GroupShape& shape = group.shape;
  const CollectiveLibrary::Choice choice = library.choose(collective.kind, shape, collective.bytes);
  timing.domains = shape.domains;
  timing.algorithm = choice.algorithm;
  timing.protocol = choice.protocol;
  timing.time = isolated_time(*choice.plan, group, topology, collective.bytes);
  if (timing.time > Duration()) {
    timing.bus_bandwidth = {static_cast<double>(collective.bytes.count()) *
                            bus_factor(collective.kind, timing.ranks) / in_seconds(timing.time)};
  }
  return timing;
}

}  // namespace stepcast
