#include "scenario/scenario.h"

#include <fmt/format.h>

#include <algorithm>

#include "core/quantity.h"
#include "scenario/config/read_job.h"
#include "scenario/config/read_sheets.h"

namespace stepcast {
namespace {

Device read_device_for(const Training& training, const Settings& settings) {
  Device device = read_device(settings, settings.count("cluster.devices"));
  for (const DataType type :
       {training.precision, settings.choice<DataType>("training.precision")}) {
    if (device.peak.contains(type)) continue;
    throw settings.error({"training.precision", "cluster.device.memory"},
                         fmt::format("training.precision is {0}, but the device has no {1} rate. "
                                     "Add cluster.device.flops.{1}, or train in another type.",
                                     settings.text("training.precision"), name_of(type)));
  }
  if (training.offload != Offload::none)
    device.host_bandwidth = parse_bandwidth(settings.text("cluster.device.host_bandwidth"));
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
  if (layout.sp > 1 && layout.sp_style == SpStyle::ring && !scenario.job.model.sheets &&
      scenario.job.framework.attention == AttentionKernel::unfused) {
    scenario.warnings.emplace_back(
        "unfused attention needs whole rows of scores, so sp_style ring collects all keys and "
        "values first, as allgather does.");
  }
}

}  // namespace

Runtime read_runtime(const Settings& settings) {
  return {parse_duration(settings.text("software.launch_cost")),
          settings.number("software.overlap_slowdown"),
          parse_duration(settings.text("software.pass_overhead")),
          parse_duration(settings.text("software.step_overhead"))};
}

MemoryOverheads read_memory_overheads(const Settings& settings) {
  return {settings.number("software.allocator_slack"),
          settings.number("software.allocator_spare_blocks"),
          settings.number("software.allocator_tp_buffers"),
          parse_bytes(settings.text("software.runtime_memory"))};
}

Scenario read_scenario(Settings settings) {
  settings.set_default("name", std::filesystem::path(settings.source()).stem().string());
  Scenario scenario;
  scenario.job = settings.has("model.sheets") ? read_sheet_job(settings, scenario.warnings)
                                              : read_job(settings);
  scenario.model_warnings = scenario.warnings;
  scenario.device = read_device_for(scenario.job.training, settings);
  scenario.interconnect =
      read_interconnect(settings, scenario.job.layout.mesh(), scenario.warnings);
  scenario.runtime = read_runtime(settings);
  scenario.memory_overheads = read_memory_overheads(settings);
  scenario.trust = read_trust(settings);
  scenario.seed = parse_count(settings.text("simulation.seed"));
  scenario.settings = std::move(settings);
  warn_about_layout(scenario);
  return scenario;
}

}  // namespace stepcast
