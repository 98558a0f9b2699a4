#include <fmt/format.h>

#include "results/fields.h"
#include "scenario/config/read_training.h"

namespace stepcast {

const std::string& device_label(const Settings& settings) {
  return settings.text(settings.has("cluster.stage_devices") ? "cluster.stage_devices"
                                                             : "cluster.device.name");
}

std::vector<std::string> caveats_of(const Scenario& scenario, const Prediction& prediction) {
  const ErrorEstimate& error_estimate = scenario.error_estimate;
  std::vector<std::string> caveats;
  if (error_estimate.evidence == Evidence::ideal) return caveats;
  const auto add = [&](bool applies, std::string text) {
    if (applies) caveats.push_back(std::move(text));
  };
  const std::string& device = device_label(scenario.settings);
  add(error_estimate.evidence == Evidence::device,
      fmt::format("{} has been measured, but not in runs of {}, so the range is wide.", device,
                  scenario.settings.text("software.name")));
  add(error_estimate.evidence == Evidence::none,
      fmt::format("NO MEASUREMENTS of {} at these rates stand behind this. Its kernels are taken "
                  "to be as efficient as {}, and the real error may be larger. See `stepcast "
                  "calibrate --help`.",
                  device,
                  scenario.settings.has("cluster.device.like")
                      ? "those of " + scenario.settings.text("cluster.device.like")
                      : "NVIDIA's"));
  add(Range::around(in_gib(prediction.overall.memory.total), error_estimate.memory_error)
          .holds(in_gib(scenario.device_of(prediction.fullest_stage).memory)),
      "Whether it fits is a close call.");
  add(prediction.overall.times.launch_gap >= prediction.step_seconds / 20,
      "The host holds this step back, and hosts differ: see software.launch_cost. Try "
      "software.cuda_graphs.");
  add(scenario.interconnect.fabric.switches || !scenario.interconnect.faults.empty(),
      "No measured run tests congestion in a fabric, or degraded hardware: allow for more.");
  add(scenario.job.layout.plan != nullptr,
      "No measured run follows a plan, and a framework may lack some of its strategies.");
  add(scenario.job.model.sheets != nullptr,
      "No measured run is of a model from sheets, which costs only what its rows say.");
  const Training& training = scenario.job.training;
  add(training.recipe && (training.recipe->activations.block > 0 ||
                          training.matmul_type() != DataType::fp8 || training.fp8_attention),
      "These quantized kernels have not been timed alone: their speed follows from that of plain "
      "fp8 matmuls, and from whole runs.");
  const Model& model = scenario.job.model;
  add(model.any("index_topk") || model.any("out_groups") || model.residual_streams > 1,
      "Sparse attention and hyper-connections are costed from their kernels' arithmetic and "
      "traffic, and none of those kernels has been timed: allow for more.");
  add(training.images > 0,
      "No measured run has a vision tower, and real images differ in size from rank to rank: allow "
      "for more.");
  add(!training.offload_modules.empty(),
      "Offloaded activations move at the nominal rate of the host link, which hosts differ in "
      "reaching.");
  add(training.offloads_optimizer() && scenario.job.framework.updates_on_cpu,
      "The update on the CPU runs at cluster.device.host_memory_bandwidth, which differs widely "
      "between hosts.");
  add(scenario.settings.has("cluster.device.power_limit"),
      "What a power limit costs rests on two chips: allow for more.");
  return caveats;
}

}  // namespace stepcast
