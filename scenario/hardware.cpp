#include "scenario/hardware.h"

#include <boost/math/distributions/normal.hpp>
#include "scenario/config/read_framework.h"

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

/// The speed of the software's fused attention kernel, relative to the device's fastest.
double attention_speed(const Settings& settings) {
  const double flash2 = settings.number("cluster.device.flash2_speed");
  if (settings.is("software.attention", "triton"))
    return flash2 * settings.number("software.triton_speed");
  return settings.number("software.flash_speed") *
         (settings.text("software.flash_version") == "2" ? flash2 : 1);
}

/// The expected maximum of this many standard normal draws, by Blom's formula.
double expected_maximum(int draws) {
  return boost::math::quantile(boost::math::normal(), (draws - 0.375) / (draws + 0.25));
}

KernelRates read_kernel_rates(const Settings& settings, int devices) {
  if (settings.flag("software.peak_rates")) return {};
  const double slowest =
      1 / (1 + settings.number("cluster.device.speed_spread") * expected_maximum(devices));
  auto rates = settings.read<KernelRates>();
  rates.sustained_rate = rates.sustained_rate * settings.number("software.matmul_speed") * slowest;
  rates.attention_efficiency = rates.attention_efficiency * attention_speed(settings) * slowest;
  return rates;
}

}  // namespace

Device read_device(const Settings& settings, int devices) {
  Device device = settings.read(Device{.rates = read_kernel_rates(settings, devices)});
  for (const DataType type : arithmetic_types) {
    if (const Setting* peak = settings.find("cluster.device.flops." + std::string(name_of(type))))
      device.peak[type] = parse_flop_rate(peak->text);
  }
  return device;
}

Runtime read_runtime(const Settings& settings) {
  const auto runtime = settings.read<Runtime>();
  return graphs_whole_step(settings) ? Runtime{.overlap_slowdown = runtime.overlap_slowdown}
                                     : runtime;
}

Interconnect read_interconnect(Settings& settings, const Mesh& mesh,
                               std::vector<std::string>& warnings) {
  if (settings.has("cluster.caveat")) warnings.push_back(settings.text("cluster.caveat"));
  Interconnect interconnect{.collectives = settings.read<CollectiveOptions>()};
  interconnect.fabric = read_fabric(settings, mesh, interconnect.faults, warnings);

  CollectiveOptions& options = interconnect.collectives;
  options.tuning = read_tuning(settings, options.library);
  for (const std::string& kind : all_names<CollectiveKind>()) {
    const Setting* given = settings.find("software.algorithms." + kind);
    if (const auto algorithm = from_name<Algorithm>(given != nullptr ? given->text : ""))
      options.algorithms[from_name<CollectiveKind>(kind).value()] = *algorithm;
  }
  return interconnect;
}

}  // namespace stepcast
