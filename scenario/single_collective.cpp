#include "scenario/single_collective.h"

#include <fmt/format.h>

#include <numeric>

#include "scenario/config/read_job.h"
#include "sim/isolated_time.h"
#include "workload/passes/expert_dispatch.h"

namespace stepcast {

namespace {

TokenDispatch read_dispatch(Settings& settings, const SingleCollective& collective, int ranks) {
  if (!collective.dispatcher) return {};
  if (collective.kind != CollectiveKind::all_to_all || collective.algorithm)
    throw InputError("--dispatcher goes only with --kind all_to_all, and without --algorithm.");
  settings.set("software.dispatcher", std::string(name_of(*collective.dispatcher)));
  settings.set_default("training.seq_len", "1");
  const Model model = read_model(settings);
  for (const LayerSpec& spec : model.specs) {
    if (spec.has("experts") && spec["experts"] % ranks == 0)
      return token_dispatch(spec, model, read_expert_options(settings, ranks));
  }
  throw settings.error(
      {"model.experts"},
      fmt::format("--dispatcher needs a model whose experts divide among the {} ranks.", ranks));
}

}  // namespace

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
  const CollectiveLibrary::Choice choice = library.choose(
      collective.kind, shape, collective.bytes, read_dispatch(settings, collective, timing.ranks));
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
