#include "web/limits.h"

#include <fmt/format.h>

#include "scenario/scenario.h"

namespace stepcast::web {
namespace {

constexpr std::int64_t max_devices = 131'072;
/// Where ranks differ, each is simulated on its own.
constexpr std::int64_t max_uneven_devices = 256;
constexpr std::int64_t max_layers = 512;
constexpr std::int64_t max_passes = 200'000;
constexpr std::int64_t max_recorded_layer_passes = 100'000;

void require_at_most(std::int64_t value, std::int64_t limit, const char* what) {
  if (value > limit)
    refuse_size(fmt::format("it has {} {}, and the limit is {}", with_commas(value), what,
                            with_commas(limit)));
}

void check_devices(const Settings& settings, std::int64_t devices) {
  require_at_most(devices, max_devices, "devices");
  if (settings.number("simulation.jitter") > 0 || settings.is("simulation.routing", "ecmp"))
    require_at_most(devices, max_uneven_devices, "devices under jitter or ECMP");
}

}  // namespace

void refuse_size(const std::string& cause) {
  throw InputError(
      fmt::format("it is too large for this page: {}. The command line has no such limit.", cause));
}

void check_size(const Settings& settings) {
  check_devices(settings, std::max(settings.count_or("cluster.devices", 1),
                                   settings.count_or("parallel.dp", 1)));
  require_at_most(settings.count_or("model.layers", 1), max_layers, "layers");
}

void check_run_cost(const Settings& settings) {
  check_size(settings);
  const Job job = read_scenario(settings).job;
  check_devices(settings, job.layout.mesh().ranks());
  require_at_most(job.model.layers, max_layers, "layers");
  require_at_most(std::int64_t{job.micro_batches()} * job.layout.chunks(), max_passes,
                  "forward passes a step");
}

void check_report_cost(const Settings& settings) {
  const Job job = read_scenario(settings).job;
  require_at_most(std::int64_t{job.micro_batches()} * job.model.layers, max_recorded_layer_passes,
                  "layers times micro-batches to record for a report");
}

}  // namespace stepcast::web
