#include "scenario/hardware.h"

#include <boost/math/distributions/normal.hpp>
#include "scenario/config/checks.h"
#include "scenario/config/read_framework.h"
#include "scenario/power.h"

namespace stepcast {
namespace {

Tuning read_tuning(const Settings& settings, LibraryKind library) {
  Tuning tuning = library == LibraryKind::ideal ? Tuning() : settings.read<Tuning>();
  if (settings.is("cluster.scale_up.topology", "pcie")) return tuning;
  const double nvls = settings.number("cluster.scale_up.nvls_efficiency");
  tuning.nvls_speed = nvls / settings.number("cluster.scale_up.efficiency");
  if (settings.flag("software.peak_rates") && nvls > 0) tuning.nvls_speed = 1;
  return tuning;
}

/// The first is the one that loads least.
Tiles read_tiles(const Settings& settings) {
  const std::string key = "cluster.device.tiles";
  Tiles tiles;
  for (const std::string& item : split(lowercase(settings.text_or_default(key)), ",")) {
    const std::vector<std::string> sides = split(item, "x* ");
    if (sides.size() != 2 || tiles.size() == Tiles::capacity()) {
      throw settings.error(
          {key}, fmt::format("{} has the item '{}'. List up to {} tiles, each like 256x128.", key,
                             excerpt(item), Tiles::capacity()));
    }
    const auto side = [&](const std::string& text) -> double {
      return checked_count("a side in " + key, text, 1, 65'536);
    };
    tiles.push_back(at_location(settings.has(key) ? settings.at(key).where : Location(),
                                [&] { return Tile{side(sides[0]), side(sides[1])}; }));
  }
  if (tiles.empty()) throw settings.error({key}, key + " is empty. List a tile, like 256x128.");
  std::ranges::stable_sort(tiles, {}, &Tile::loads);
  return tiles;
}

/// The speed of the software's fused attention kernel, relative to the device's fastest.
double attention_speed(const Settings& settings) {
  const double flash2 = settings.number("cluster.device.flash2_speed");
  if (settings.is("software.attention", "triton"))
    return flash2 * settings.number("software.triton_speed");
  return settings.number("software.flash_speed") * (runs_flash2(settings) ? flash2 : 1);
}

/// The expected maximum of this many standard normal draws, by Blom's formula.
double expected_maximum(int draws) {
  return boost::math::quantile(boost::math::normal(), (draws - 0.375) / (draws + 0.25));
}

KernelRates read_kernel_rates(const Settings& settings, int devices) {
  const double capped = speed_under_power_limit(settings);
  if (settings.flag("software.peak_rates"))
    return {.sustained_rate = capped, .attention_efficiency = capped};
  const auto domains = static_cast<int>(divide_up(devices, devices_in_domain(settings)));
  const double of_domains =
      parse_number(settings.text_or_default("cluster.scale_out.speed_spread"));
  const double slowest =
      capped / (1 + settings.number("cluster.device.speed_spread") * expected_maximum(devices)) /
      (1 + of_domains * expected_maximum(domains));
  auto rates = settings.read(KernelRates{.tiles = read_tiles(settings)});
  rates.sustained_rate = rates.sustained_rate * settings.number("software.matmul_speed") * slowest;
  rates.attention_efficiency = rates.attention_efficiency * attention_speed(settings) * slowest;
  return rates;
}

}  // namespace

bool runs_flash2(const Settings& settings) {
  const std::string generation = "cluster.device.compute_capability";
  if (!settings.is("software.flash_version", "sdpa"))
    return settings.is("software.flash_version", "2");
  return !settings.has(generation) || settings.number(generation) < 10;
}

Device read_device(const Settings& settings, int devices) {
  Device device = settings.read(Device{.rates = read_kernel_rates(settings, devices)});
  for (const DataType type : arithmetic_types) {
    if (const Setting* peak = settings.find("cluster.device.flops." + std::string(name_of(type))))
      device.peak[type] = parse_flop_rate(peak->text);
  }
  return device;
}

Runtime read_runtime(const Settings& settings) {
  auto runtime = settings.read<Runtime>();
  if (graphs_whole_step(settings) || compiles_step(settings)) {
    Runtime bare = runtime.without_host();
    bare.host_jitter = runtime.host_jitter;
    if (compiles_step(settings)) bare.step_overhead = runtime.step_overhead;
    return bare;
  }
  const double speed = parse_number(settings.text_or_default("cluster.device.host_speed"));
  for (Duration* cost :
       {&runtime.launch_cost, &runtime.batched_launch_cost, &runtime.pass_overhead})
    *cost = cost->scaled(1 / speed);
  return runtime;
}

Interconnect read_interconnect(Settings& settings, const Mesh& mesh,
                               std::vector<std::string>& warnings) {
  if (settings.has("cluster.caveat")) warnings.push_back(settings.text("cluster.caveat"));
  Interconnect interconnect{.collectives = settings.read<CollectiveOptions>()};
  interconnect.fabric = read_fabric(settings, mesh, interconnect.faults, warnings);

  CollectiveOptions& options = interconnect.collectives;
  if (options.library == LibraryKind::xla && interconnect.fabric.wiring < Wiring::mesh)
    options.library = LibraryKind::nccl;
  options.tuning = read_tuning(settings, options.library);
  for (const std::string& kind : all_names<CollectiveKind>()) {
    const Setting* given = settings.find("software.algorithms." + kind);
    if (const auto algorithm = from_name<Algorithm>(given != nullptr ? given->text : ""))
      options.algorithms[from_name<CollectiveKind>(kind).value()] = *algorithm;
  }
  return interconnect;
}

}  // namespace stepcast
