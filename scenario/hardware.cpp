#include "scenario/hardware.h"

#include <fmt/format.h>

#include <algorithm>
#include <boost/math/distributions/normal.hpp>

#include "core/quantity.h"

namespace stepcast {
namespace {

Tuning read_tuning(const Settings& settings, LibraryKind library) {
  const bool is_pcie = same_name(settings.text("cluster.scale_up.topology"), "pcie");
  const double nvls = is_pcie ? 0 : settings.number("cluster.scale_up.nvls_efficiency");
  Tuning tuning{.nvls_speed = nvls / settings.number("cluster.scale_up.efficiency")};
  if (settings.flag("software.peak_rates")) tuning.nvls_speed = nvls > 0 ? 1 : 0;
  if (library == LibraryKind::ideal) return tuning;
  tuning.overhead = parse_duration(settings.text("cluster.collective_overhead"));
  tuning.scale_out_overhead = parse_duration(settings.text("cluster.scale_out.overhead"));
  tuning.scale_up_fill = settings.number("cluster.scale_up.fill");
  tuning.scale_out_fill = settings.number("cluster.scale_out.fill");
  tuning.copy_cost = settings.number("cluster.scale_up.copy_cost");
  tuning.tree_speed = settings.number("cluster.scale_out.tree_speed");
  return tuning;
}

/// Of the software's flash kernel, against the device's best.
double attention_speed(const Settings& settings) {
  const double flash2 = settings.number("cluster.device.flash2_speed");
  if (same_name(settings.text("software.attention"), "triton"))
    return flash2 * settings.number("software.triton_speed");
  return settings.number("software.flash_speed") *
         (settings.text("software.flash_version") == "2" ? flash2 : 1);
}

/// How many standard deviations above the mean the largest of so many normal draws is expected, by
/// Blom's formula.
double expected_maximum(int draws) {
  return boost::math::quantile(boost::math::normal(), (draws - 0.375) / (draws + 0.25));
}

KernelRates read_kernel_rates(const Settings& settings, int devices) {
  if (settings.flag("software.peak_rates")) return {};
  const std::string prefix = "cluster.device.";
  const auto number = [&](const char* name) { return settings.number(prefix + name); };
  const double slowest = 1 / (1 + number("speed_spread") * expected_maximum(devices));
  return {
      .overhead = parse_duration(settings.text(prefix + "kernel_overhead")),
      .multiprocessors = settings.count(prefix + "multiprocessors"),
      .matmul_efficiency = number("matmul_efficiency"),
      .matmul_startup = number("matmul_startup"),
      .fp8_speed = number("fp8_speed"),
      .sustained_rate =
          number("sustained_rate") * settings.number("software.matmul_speed") * slowest,
      .attention_efficiency = number("attention_efficiency") * attention_speed(settings) * slowest,
      .attention_backward_speed = number("attention_backward_speed"),
      .attention_softmax = number("attention_softmax"),
      .attention_startup = number("attention_startup"),
      .memory_efficiency = number("memory_efficiency"),
      .stream_efficiency = number("stream_efficiency"),
      .elementwise_speed = settings.number("software.elementwise_speed")};
}

}  // namespace

Device read_device(const Settings& settings, int devices) {
  Device device{
      .memory = parse_bytes(settings.text("cluster.device.memory")),
      .memory_bandwidth = parse_bandwidth(settings.text("cluster.device.memory_bandwidth")),
      .rates = read_kernel_rates(settings, devices)};
  for (const DataType type : arithmetic_types) {
    const std::string key = fmt::format("cluster.device.flops.{}", name_of(type));
    if (settings.has(key)) device.peak[type] = parse_flop_rate(settings.text(key));
  }
  return device;
}

Interconnect read_interconnect(Settings& settings, const Mesh& mesh,
                               std::vector<std::string>& warnings) {
  if (settings.has("cluster.caveat")) warnings.push_back(settings.text("cluster.caveat"));
  Interconnect interconnect;
  interconnect.fabric = read_fabric(settings, mesh, interconnect.faults, warnings);

  CollectiveOptions& options = interconnect.collectives;
  options.library = settings.choice<LibraryKind>("software.collective_library");
  options.tuning = read_tuning(settings, options.library);
  for (const std::string& kind : all_names<CollectiveKind>()) {
    const std::string key = "software.algorithms." + kind;
    if (!settings.has(key)) continue;
    if (const auto algorithm = from_name<Algorithm>(settings.text(key))) {
      options.algorithms[from_name<CollectiveKind>(kind).value()] = *algorithm;
    }
  }
  return interconnect;
}

}  // namespace stepcast
