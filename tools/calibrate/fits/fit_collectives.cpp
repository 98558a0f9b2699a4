#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <tuple>

#include "collectives/routing.h"
#include "scenario/hardware.h"
#include "scenario/single_collective.h"
#include "tools/calibrate/fits/fit_timings.h"
#include "tools/calibrate/fits/holdout.h"

namespace stepcast {
namespace {

using Values = std::vector<double>;
using CollectiveTimings = std::vector<CollectiveMeasurement>;
using CollectiveBench = Bench<CollectiveMeasurement>;

/// Sizes of one sweep share their quirks, and so count for less than independent timings.
constexpr double collective_timing_weight = 0.5;
/// Training's time goes into collectives from about this size on, so those count three times.
constexpr Bytes large_size = 128_MiB;
/// A larger domain is a rack of several hosts.
constexpr int largest_host = 16;

/// The machine as this sweep saw it: its ranks may fill only a part of each host.
Settings settings_for(const CollectiveMeasurement& sweep, Settings settings) {
  const int per_host = static_cast<int>(divide_up(sweep.ranks, sweep.nodes));
  const int size =
      settings.has("cluster.scale_up.size") ? settings.count("cluster.scale_up.size") : 1;
  if (per_host > size) {
    throw InputError(
        sweep.where,
        fmt::format(
            "it has {} ranks on a host, but cluster.scale_up.size is {}. Is it the right cluster?",
            per_host, size));
  }
  if (size <= largest_host) settings.set("cluster.scale_up.size", std::to_string(per_host));
  return settings;
}

/// All of `timings` are of one kind, on the same ranks.
Values errors_of(const CollectiveTimings& timings, Settings settings) {
  const CollectiveMeasurement& first = timings.front();
  std::vector<std::string> warnings;
  Interconnect interconnect = read_interconnect(settings, Mesh({{"ranks", first.ranks}}), warnings);
  if (!first.algorithm.empty()) {
    const std::optional<Algorithm> algorithm = from_name<Algorithm>(first.algorithm);
    if (!algorithm) {
      throw InputError(fmt::format("algorithm is '{}', which is unknown. Use {}.", first.algorithm,
                                   one_of(all_names<Algorithm>())));
    }
    interconnect.collectives.algorithms[first.kind] = *algorithm;
  }
  const Topology topology(interconnect.fabric);
  CollectiveLibrary library(topology, interconnect.collectives);
  const PlacedGroup group = first_ranks(first.kind, first.ranks, topology);
  Values errors;
  for (const CollectiveMeasurement& timing : timings) {
    const Plan& plan = *library.choose(timing.kind, group.shape, timing.bytes).plan;
    const double seconds = interconnect.fabric.switches || !interconnect.faults.empty()
                               ? in_seconds(routed_time(plan, group, topology, timing.bytes))
                               : plan.seconds(timing.bytes);
    errors.push_back(std::log(seconds / timing.seconds));
  }
  return errors;
}

std::vector<std::string> keys_for_preset(const CollectiveMeasurement& sweep,
                                         const Settings& settings) {
  const int domain = settings.count("cluster.scale_up.size");
  const bool reduces = sweep.kind == CollectiveKind::all_reduce;
  std::vector<std::string> keys{"collective_overhead"};
  if (domain > 1) keys.insert(keys.end(), {"scale_up.latency", "scale_up.efficiency"});
  if (domain > 1 && reduces && settings.number("cluster.scale_up.nvls_efficiency") > 0)
    keys.emplace_back("scale_up.nvls_efficiency");
  if (sweep.ranks <= domain) {
    keys.insert(keys.end(), {"scale_up.fill", "scale_up.copy_cost"});
  } else {
    keys.insert(keys.end(), {"scale_out.latency", "scale_out.overhead", "scale_out.efficiency",
                             "scale_out.fill"});
    if (reduces) keys.emplace_back("scale_out.tree_speed");
  }
  return keys;
}

/// A user's few sweeps can't tell the tiers apart, so those across nodes leave the node alone.
std::vector<std::string> keys_for_site(const CollectiveMeasurement& sweep,
                                       const Settings& settings) {
  std::vector<std::string> keys = keys_for_preset(sweep, settings);
  if (sweep.ranks > settings.count("cluster.scale_up.size"))
    std::erase_if(keys, [](const std::string& key) { return !key.starts_with("scale_out."); });
  return keys;
}

/// Large all-reduces are done by a switch that can, and so show only how slow a ring must be.
bool uses_in_network_reduction(const CollectiveTimings& timings, const Settings& settings) {
  return settings.number("cluster.scale_up.nvls_efficiency") > 0 &&
         std::ranges::all_of(timings, [](const CollectiveMeasurement& timing) {
           return timing.kind == CollectiveKind::all_reduce && timing.algorithm.empty();
         });
}

std::vector<int> unknowns_of(const CollectiveBench& bench, const CollectiveMeasurement& sweep,
                             const Settings& settings, Unknowns& unknowns) {
  std::vector<int> indices;
  for (const std::string& key :
       (bench.is_published ? keys_for_preset : keys_for_site)(sweep, settings)) {
    indices.push_back(unknowns.key(bench.owners, "cluster." + key, settings));
    if (bench.is_published) continue;
    Unknown& unknown = unknowns.at(indices.back());
    unknown.needs_probes = true;
    unknown.identification = Identification::from_free_parameters;
    unknown.needs_scan = unknown.needs_scan || key.ends_with("efficiency");
    if (key == "scale_up.efficiency" && uses_in_network_reduction(bench.timings, settings))
      unknown.most = unknown.prior;
  }
  return indices;
}

/// By sweep, half, and whether the size is large. Every other size of a sweep is held out.
auto split_sweeps(CollectiveTimings timings) {
  std::ranges::stable_sort(timings, {}, &CollectiveMeasurement::bytes);
  using Sweep = std::tuple<CollectiveKind, int, int, std::string>;
  std::map<Sweep, int> seen;
  std::map<std::tuple<Sweep, bool, bool>, CollectiveTimings> halves;
  for (const CollectiveMeasurement& timing : timings) {
    const Sweep sweep{timing.kind, timing.ranks, timing.nodes, timing.algorithm};
    halves[{sweep, seen[sweep]++ % 2 == 1, timing.bytes >= large_size}].push_back(timing);
  }
  return halves;
}

}  // namespace

std::vector<FitQuality> fit_collectives(const std::vector<CollectiveBench>& benches, Costs& costs) {
  Unknowns unknowns(costs);
  HoldoutFit fit;
  for (const CollectiveBench& bench : benches) {
    for (const auto& [half, timings] : split_sweeps(bench.timings)) {
      const auto& [sweep, held_out, is_large] = half;
      const CollectiveMeasurement& first = timings.front();
      const Settings settings = settings_for(first, bench.settings);
      const std::vector<int> indices = unknowns_of(bench, first, settings, unknowns);
      const auto errors = [&unknowns, indices, settings, own = timings](const Values& values) {
        return at_location(own.front().where, [&] {
          return errors_of(own, unknowns.applied(settings, indices, values));
        });
      };
      std::vector<Location> places(timings.size());
      std::ranges::transform(timings, places.begin(), &CollectiveMeasurement::where);
      fit.add({indices, errors, collective_timing_weight * (is_large ? 3 : 1)}, held_out,
              first.nodes > 1 ? "collectives across nodes" : "collectives in a node",
              std::move(places));
    }
  }
  std::vector<FitQuality> report;
  fit.run(unknowns, report);
  return report;
}

}  // namespace stepcast
