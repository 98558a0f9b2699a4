#include "scenario/scenario.h"

#include <fmt/format.h>

#include <algorithm>

#include "core/quantity.h"
#include "scenario/config/read_job.h"

namespace stepcast {
namespace {

/// Without a switch, the links to plan grow with the square of a domain's size.
constexpr int largest_wired_domain = 256;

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

Device read_device(const Settings& settings, const Training& training) {
  const std::string prefix = "cluster.device.";
  Device device{.memory = parse_bytes(settings.text(prefix + "memory")),
                .memory_bandwidth = parse_bandwidth(settings.text(prefix + "memory_bandwidth")),
                .matmul_efficiency = efficiency(settings, prefix + "matmul_efficiency"),
                .attention_efficiency = efficiency(settings, prefix + "attention_efficiency"),
                .memory_efficiency = efficiency(settings, prefix + "memory_efficiency")};
  if (!settings.flag("software.peak_rates")) {
    device.kernel_overhead = parse_duration(settings.text(prefix + "kernel_overhead"));
  }
  for (const DataType type : {DataType::fp32, DataType::fp16, DataType::bf16, DataType::fp8}) {
    const std::string key = fmt::format("{}flops.{}", prefix, name_of(type));
    if (settings.has(key)) device.peak[type] = parse_flop_rate(settings.text(key));
  }
  for (const DataType type :
       {training.precision, settings.choice<DataType>("training.precision")}) {
    if (device.peak.contains(type)) continue;
    throw settings.error({"training.precision", "cluster.device.memory"},
                         fmt::format("training.precision is {0}, but the device has no {1} rate. "
                                     "Add cluster.device.flops.{1}, or train in another type.",
                                     settings.text("training.precision"), name_of(type)));
  }
  if (training.offload != Offload::none)
    device.host_bandwidth = parse_bandwidth(settings.text(prefix + "host_bandwidth"));
  return device;
}

void warn_about_layout(Scenario& scenario) {
  const Layout& layout = scenario.job.layout;
  const Mesh mesh = layout.mesh();
  const int domain = scenario.interconnect.fabric.domain_size;
  const int tp_extent = mesh.stride(mesh.axis("tp")) * layout.tp;
  if (layout.tp > 1 && mesh.ranks() > domain && domain % tp_extent != 0) {
    scenario.warnings.push_back(fmt::format(
        "tp groups of {} reach across scale-up domains of {}, so their traffic uses the NICs.",
        layout.tp, domain));
  }
  if (const int rest = mesh.ranks() % domain; mesh.ranks() > domain && rest != 0) {
    scenario.warnings.push_back(fmt::format(
        "the last scale-up domain holds only {} of {} devices. Groups that reach into it have few "
        "NICs there, which can slow the whole step; {} or {} devices fill whole domains.",
        rest, domain, mesh.ranks() - rest, mesh.ranks() - rest + domain));
  }
  if (layout.sp > 1 && layout.sp_style == SpStyle::ring &&
      scenario.job.framework.attention == AttentionKernel::unfused) {
    scenario.warnings.emplace_back(
        "unfused attention needs whole rows of scores, so sp_style ring collects all keys and "
        "values first, as allgather does.");
  }
}

}  // namespace

Interconnect read_interconnect(Settings& settings, int devices,
                               std::vector<std::string>& warnings) {
  if (settings.has("cluster.caveat")) warnings.push_back(settings.text("cluster.caveat"));
  Interconnect interconnect{read_fabric(settings, devices, warnings)};
  CollectiveOptions& options = interconnect.collectives;
  options.overhead = parse_duration(settings.text("software.collective_overhead"));
  for (const std::string& kind : all_names<CollectiveKind>()) {
    const std::string key = "software.algorithms." + kind;
    if (!settings.has(key)) continue;
    if (const auto algorithm = from_name<Algorithm>(settings.text(key))) {
      options.algorithms[from_name<CollectiveKind>(kind).value()] = *algorithm;
    }
  }
  return interconnect;
}

Scenario read_scenario(Settings settings) {
  settings.set_default("name", std::filesystem::path(settings.source()).stem().string());
  Scenario scenario{.job = read_job(settings)};
  scenario.device = read_device(settings, scenario.job.training);
  scenario.interconnect =
      read_interconnect(settings, settings.count("cluster.devices"), scenario.warnings);
  scenario.runtime = {parse_duration(settings.text("software.launch_cost")),
                      settings.number("software.overlap_slowdown")};
  scenario.memory_overheads = {settings.number("software.allocator_slack"),
                               parse_bytes(settings.text("software.runtime_memory"))};
  scenario.seed = parse_count(settings.text("simulation.seed"));
  scenario.settings = std::move(settings);
  warn_about_layout(scenario);
  return scenario;
}

}  // namespace stepcast
