#include "scenario/hardware.h"

#include <fmt/format.h>

#include <algorithm>
#include <boost/math/distributions/normal.hpp>

#include "core/quantity.h"

namespace stepcast {
namespace {

double efficiency(const Settings& settings, const std::string& key) {
  return settings.flag("software.peak_rates") ? 1 : settings.number(key);
}

Tier read_tier(Settings& settings, const std::string& name, std::vector<std::string>& warnings) {
  const Bandwidth bandwidth = parse_bandwidth(settings.text(name + ".bandwidth"));
  if (!settings.has(name + ".latency")) {
    warnings.push_back(name + ".latency is not given, and is taken as 0.");
    settings.set(name + ".latency", "0 us");
  }
  return {bandwidth * efficiency(settings, name + ".efficiency"),
          parse_duration(settings.text(name + ".latency"))};
}

Fabric read_fabric(Settings& settings, int devices, std::vector<std::string>& warnings) {
  const auto is_given = [&](const std::string& name) {
    const std::string key = "cluster.scale_up." + name;
    return settings.has(key) && settings.at(key).from_user;
  };
  if (std::ranges::none_of(std::array{"topology", "bandwidth", "latency", "efficiency"},
                           is_given)) {
    settings.set_default("cluster.scale_up.size", "1");
  }
  Fabric fabric{.domain_size = settings.count("cluster.scale_up.size"),
                .wiring = settings.choice<Wiring>("cluster.scale_up.topology")};
  if (fabric.wiring != Wiring::switched && fabric.domain_size > largest_wired_domain) {
    throw settings.error(
        {"cluster.scale_up.size", "cluster.scale_up.topology"},
        fmt::format("cluster.scale_up.size is {}, but a {} holds at most {} devices. Use "
                    "topology: switch.",
                    fabric.domain_size, name_of(fabric.wiring), largest_wired_domain));
  }
  if (devices > fabric.domain_size) {
    if (!settings.has("cluster.scale_out.bandwidth")) {
      throw settings.error(
          {"cluster.devices", "cluster.scale_up.size"},
          fmt::format("the job has {} devices and a scale-up domain holds {}, but nothing joins "
                      "the domains. Add cluster.scale_out.bandwidth, or name a cluster preset.",
                      devices, fabric.domain_size));
    }
    fabric.scale_out = read_tier(settings, "cluster.scale_out", warnings);
  }
  if (std::min(devices, fabric.domain_size) > 1) {
    fabric.scale_up = read_tier(settings, "cluster.scale_up", warnings);
  }
  return fabric;
}

/// Schedulers leave a few of a rack's devices idle rather than cut a group in two. This is the most
/// that can be used so, or `size` if that would idle more than a quarter.
int aligned_domain(int size, const Mesh& mesh) {
  for (int used = size; mesh.ranks() > size && 4 * used >= 3 * size; --used) {
    bool cuts = false;
    for (Axis axis = 0; axis < mesh.axis_count(); ++axis) {
      const int extent = mesh.stride(axis) * mesh.size(axis);
      cuts = cuts || (used % extent != 0 && extent % used != 0);
    }
    if (!cuts) return used;
  }
  return size;
}

Tuning read_tuning(const Settings& settings, LibraryKind library) {
  const double nvls = settings.number("cluster.scale_up.nvls_efficiency");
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
  for (const DataType type : {DataType::fp32, DataType::fp16, DataType::bf16, DataType::fp8}) {
    const std::string key = fmt::format("cluster.device.flops.{}", name_of(type));
    if (settings.has(key)) device.peak[type] = parse_flop_rate(settings.text(key));
  }
  return device;
}

Interconnect read_interconnect(Settings& settings, const Mesh& mesh,
                               std::vector<std::string>& warnings) {
  if (settings.has("cluster.caveat")) warnings.push_back(settings.text("cluster.caveat"));
  Interconnect interconnect{read_fabric(settings, mesh.ranks(), warnings)};
  int& domain = interconnect.fabric.domain_size;
  if (settings.flag("cluster.scale_up.aligned") && interconnect.fabric.wiring == Wiring::switched)
    domain = aligned_domain(domain, mesh);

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
