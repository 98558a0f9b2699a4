#include "tools/traces/machine.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <climits>

#include "core/lists.h"
#include "core/plain_text.h"
#include "core/quantity.h"
#include "scenario/cluster/link_files.h"
#include "scenario/cluster/ns3_topology.h"
#include "scenario/config/document.h"
#include "scenario/hardware.h"
#include "scenario/stragglers.h"
#include "tools/traces/astra.h"

namespace stepcast {
namespace {

Grid grid_of(const std::vector<astra::Dimension>& network) {
  constexpr std::array wirings{Wiring::ring, Wiring::full_mesh, Wiring::switched};
  std::vector<GridDimension> dimensions;
  for (const auto& [shape, size, bandwidth, latency] : network) {
    const int hops = shape == astra::Shape::switched ? 2 : 1;
    dimensions.push_back(
        {wirings.at(static_cast<std::size_t>(shape)), size, bandwidth, latency * hops});
  }
  return Grid(std::move(dimensions));
}

GridAlgorithms algorithms_of(CollectiveKind kind, const std::vector<astra::Implementation>& named,
                             std::vector<std::string>& unmodelled) {
  constexpr std::array algorithms{Algorithm::ring, Algorithm::direct, Algorithm::halving_doubling,
                                  Algorithm::tree};
  GridAlgorithms chosen{{}, named.front().flat};
  for (const astra::Implementation& each : named) {
    chosen.by_dimension.push_back(algorithms.at(static_cast<std::size_t>(each.method)));
    const std::string note =
        fmt::format("{} for {} (a ring is taken)", name_of(each.method), name_of(kind));
    if (!exists_on_grid(chosen.by_dimension.back(), kind) && !contains(unmodelled, note))
      unmodelled.push_back(note);
  }
  return chosen;
}

GridOptions collectives_of(const astra::System& system, const AstraSetup& setup,
                           std::vector<std::string>& unmodelled) {
  GridOptions options{.scatters_first = system.scatters_first,
                      .rings_run_both_ways = setup.queues_per_dimension > 1,
                      .step_delay = system.endpoint_delay.scaled(setup.injection_scale),
                      .chunks = system.chunks,
                      .active_chunks = system.active_chunks};
  for (const auto& [kind, named] : system.implementations)
    options.algorithms[kind] = algorithms_of(kind, named, unmodelled);
  if (system.memory_bandwidth) {
    // It reads two operands and writes one.
    options.reduction_seconds_per_byte = 3 / system.memory_bandwidth->per_second;
  } else {
    unmodelled.emplace_back("the time of reductions (local-mem-bw is missing)");
  }
  return options;
}

/// Each NPU is a domain of its own, on a custom fabric whose links reach their rates.
Interconnect ns3_interconnect(const std::string& path, int devices, const astra::System& system,
                              std::vector<std::string>& warnings) {
  Settings::Map values;
  for (const std::string& assignment : std::vector<std::string>{
           "software.base=ideal", "simulation.network=flow",
           fmt::format("cluster.devices={}", devices), "cluster.scale_up.size=1",
           "cluster.scale_out={topology: custom, latency: 0 s}"})
    apply_override(values, assignment);
  values["cluster.scale_out.links"] = {.text = path, .where = {path}, .from_user = true};
  Settings settings = resolve_settings(path, std::move(values));
  Interconnect interconnect = read_interconnect(settings, Mesh({{"ranks", devices}}), warnings);
  std::vector<std::string> of_grids;
  for (const auto& [kind, named] : system.implementations) {
    const Algorithm algorithm = algorithms_of(kind, named, of_grids).by_dimension.front();
    if (contains(algorithms_for(kind), algorithm))
      interconnect.collectives.algorithms[kind] = algorithm;
  }
  return interconnect;
}

}  // namespace

Machine astra_machine(const AstraSetup& setup, std::vector<std::string>& warnings) {
  const bool is_ns3 = is_ns3_topology(read_text(setup.network, 256_MiB));
  const std::vector<astra::Dimension> network =
      is_ns3 ? std::vector<astra::Dimension>() : astra::read_network(setup.network);
  const astra::System system = astra::read_system(setup.system, is_ns3 ? INT_MAX : length(network));
  const astra::RemoteMemory remote = setup.remote_memory.empty()
                                         ? astra::RemoteMemory()
                                         : astra::read_remote_memory(setup.remote_memory);
  std::vector<std::string> unmodelled = system.unmodelled;

  Machine machine;
  if (is_ns3) {
    machine.dimensions = {devices_in_links(setup.network)};
    machine.interconnect =
        ns3_interconnect(setup.network, machine.dimensions.front(), system, warnings);
    unmodelled.emplace_back(
        "packets, chunks, endpoint delays, the time of reductions, and logical dimensions");
  } else {
    machine.grid = at_location({setup.network}, [&] { return grid_of(network); });
    for (const astra::Dimension& dimension : network) machine.dimensions.push_back(dimension.size);
    machine.interconnect.collectives.grid = collectives_of(system, setup, unmodelled);
  }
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
  refuse_uneven_devices(settings, "a replay");
  Machine machine{read_device(settings, ranks),
                  read_interconnect(settings, Mesh({{"ranks", ranks}}), warnings),
                  read_runtime(settings), settings.read<MemoryOverheads>()};
  // A roofline's operations have no type.
  if (machine.device.peak.contains(DataType::fp16))
    machine.device.peak.try_emplace(DataType::bf16, machine.device.peak.at(DataType::fp16));
  const int domain = machine.interconnect.fabric.domain_size;
  machine.dimensions = ranks > domain && ranks % domain == 0 ? std::vector{domain, ranks / domain}
                                                             : std::vector{ranks};
  return machine;
}

}  // namespace stepcast
