#include "scenario/traces/machine.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>

#include "core/plain_text.h"
#include "core/quantity.h"
#include "formats/astra.h"
#include "scenario/scenario.h"

namespace stepcast {
namespace {

using astra::Shape;

Duration hop_of(const astra::Dimension& dimension, Duration endpoint_delay) {
  return dimension.latency * (dimension.shape == Shape::switched ? 2 : 1) + endpoint_delay;
}

Fabric fabric_of(std::vector<astra::Dimension> dimensions, Duration endpoint_delay,
                 std::vector<std::string>& unmodelled) {
  std::erase_if(dimensions, [](const astra::Dimension& dimension) { return dimension.size == 1; });
  if (dimensions.empty()) return {};
  if (dimensions.size() > 2)
    throw InputError("networks of more than two dimensions are not built yet.");
  const astra::Dimension& inner = dimensions.front();
  Fabric fabric{inner.size, Wiring::switched, {inner.bandwidth, hop_of(inner, endpoint_delay)}};
  if (inner.shape != Shape::switched) {
    if (inner.size > largest_wired_domain)
      throw InputError(fmt::format("a {} of more than {} NPUs is not built yet.",
                                   name_of(inner.shape), largest_wired_domain));
    fabric.wiring = inner.shape == Shape::ring ? Wiring::ring : Wiring::full_mesh;
    fabric.scale_up.bandwidth =
        inner.bandwidth *
        (inner.shape == Shape::ring ? std::min(2, inner.size - 1) : inner.size - 1);
  }
  if (dimensions.size() == 1) return fabric;
  const astra::Dimension& outer = dimensions.back();
  fabric.scale_out = {outer.bandwidth, hop_of(outer, endpoint_delay)};
  if (outer.shape != Shape::switched && outer.size > 2)
    unmodelled.push_back(fmt::format(
        "the second dimension's {} (it is taken as a switch, with one link to each NPU)",
        name_of(outer.shape)));
  return fabric;
}

/// The first dimension's name decides. Those that start with "one" take all dimensions as one.
Algorithm algorithm_of(const std::string& name, bool has_two_dimensions) {
  const std::string plain = lowercase(name.starts_with("one") ? name.substr(3) : name);
  if (plain == "ring")
    return has_two_dimensions && name == plain ? Algorithm::hierarchical : Algorithm::ring;
  if (plain.starts_with("direct"))
    return has_two_dimensions && name == plain ? Algorithm::hierarchical : Algorithm::direct;
  if (plain == "halvingdoubling") return Algorithm::halving_doubling;
  if (plain == "doublebinarytree") return Algorithm::tree;
  throw InputError(fmt::format(
      "the implementation '{}' is unknown. Use ring, direct, halvingDoubling or doubleBinaryTree.",
      excerpt(name)));
}

CollectiveOptions collectives_of(const astra::System& system, bool has_two_dimensions,
                                 std::vector<std::string>& unmodelled) {
  CollectiveOptions options;
  for (const auto& [kind, names] : system.algorithms) {
    Algorithm algorithm = algorithm_of(names.front(), has_two_dimensions);
    if (std::ranges::count(algorithms_for(kind), algorithm) == 0) {
      unmodelled.push_back(
          fmt::format("{} for {} (a ring is taken)", names.front(), name_of(kind)));
      algorithm = Algorithm::ring;
    } else if (std::ranges::count(names, names.front()) != length(names)) {
      unmodelled.push_back(
          fmt::format("other {} algorithms than the first dimension's", name_of(kind)));
    }
    options.algorithms[kind] = algorithm;
  }
  options.tuning.overhead = system.endpoint_delay;
  // It reads two operands and writes one.
  if (system.memory_bandwidth)
    options.tuning.reduction_seconds_per_byte = 3 / system.memory_bandwidth->per_second;
  return options;
}

}  // namespace

Machine astra_machine(const AstraSetup& setup, std::vector<std::string>& warnings) {
  const std::vector<astra::Dimension> network = astra::read_network(setup.network);
  astra::System system = astra::read_system(setup.system);
  system.endpoint_delay = system.endpoint_delay.scaled(setup.injection_scale);
  const astra::RemoteMemory remote = setup.remote_memory.empty()
                                         ? astra::RemoteMemory()
                                         : astra::read_remote_memory(setup.remote_memory);
  std::vector<std::string>& unmodelled = system.unmodelled;

  Machine machine;
  Interconnect& interconnect = machine.interconnect;
  for (const astra::Dimension& dimension : network) machine.dimensions.push_back(dimension.size);
  interconnect.fabric = at_location(
      {setup.network}, [&] { return fabric_of(network, system.endpoint_delay, unmodelled); });
  const bool has_two_dimensions = interconnect.fabric.scale_out.bandwidth > Bandwidth();
  interconnect.collectives = at_location(
      {setup.system}, [&] { return collectives_of(system, has_two_dimensions, unmodelled); });
  interconnect.collectives.tuning.plain_rings = setup.queues_per_dimension == 1;

  if (system.memory_bandwidth) machine.device.memory_bandwidth = *system.memory_bandwidth;
  if (system.memory_bandwidth && system.peak) machine.device.peak[DataType::bf16] = *system.peak;
  machine.rules = {.recorded_compute = !system.roofline, .recorded_all = system.replay_only};
  machine.rules.remote_memory = [remote](Bytes size) {
    if (!remote.bandwidth)
      throw InputError(
          "it moves data to or from remote memory, but --remote-memory-configuration gives none.");
    return remote.latency + size / *remote.bandwidth;
  };
  if (remote.is_shared)
    unmodelled.emplace_back("queues for shared remote memory (each NPU has its own)");
  if (!unmodelled.empty())
    warnings.push_back(fmt::format("not modelled: {}.", fmt::join(unmodelled, ", ")));
  return machine;
}

Machine cluster_machine(Settings settings, int ranks, std::vector<std::string>& warnings) {
  Machine machine{read_device(settings, ranks),
                  read_interconnect(settings, Mesh({{"ranks", ranks}}), warnings),
                  read_runtime(settings)};
  if (settings.has("cluster.device.host_bandwidth"))
    machine.device.host_bandwidth = parse_bandwidth(settings.text("cluster.device.host_bandwidth"));
  // A roofline's operations have no type.
  if (machine.device.peak.contains(DataType::fp16))
    machine.device.peak.try_emplace(DataType::bf16, machine.device.peak.at(DataType::fp16));
  const int domain = machine.interconnect.fabric.domain_size;
  machine.dimensions = ranks > domain && ranks % domain == 0 ? std::vector{domain, ranks / domain}
                                                             : std::vector{ranks};
  return machine;
}

}  // namespace stepcast
