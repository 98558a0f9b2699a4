#include "scenario/stragglers.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <boost/algorithm/string/replace.hpp>
#include <boost/random/normal_distribution.hpp>
#include <cmath>
#include <random>

#include "core/activity.h"
#include "scenario/lowering_cache.h"
#include "scenario/packing.h"

namespace stepcast {
namespace {

/// Trying a fault alone takes a simulation, so only this many of the most severe are tried.
constexpr int max_isolated_faults = 16;
/// Under jitter no two devices are alike, so every one has to be simulated.
constexpr int max_jittered_devices = 4096;

double step_seconds_with(const Scenario& scenario, const std::string& faults,
                         const EngineOptions& options) {
  Settings settings = scenario.settings;
  settings.set("cluster.degraded", faults);
  return simulate(read_scenario(std::move(settings)), options).step_seconds;
}

/// One key of `cluster.degraded` on some devices, or on the cables between two switches.
struct SingleFault {
  std::string key;
  std::vector<int> devices;
  std::vector<std::string> between;
  double share = 1;

  [[nodiscard]] std::string as_only_fault() const {
    if (devices.empty()) {
      return fmt::format("[{{between: [{}, {}], bandwidth: {}}}]", yaml_text(between[0]),
                         yaml_text(between[1]), share > 0 ? std::max(share, 0.001) : 0);
    }
    return fmt::format("[{{devices: [{}], {}: {}}}]", fmt::join(devices, ", "), key,
                       std::max(share, 0.001));
  }

 private:
  static std::string yaml_text(const std::string& text) {
    return "'" + boost::replace_all_copy(text, "'", "''") + "'";
  }
};

/// Returns the most severe fault first. Entries for the same devices or cables multiply.
std::vector<SingleFault> split_faults(const std::vector<Fault>& faults) {
  std::vector<SingleFault> singles;
  for (const Fault& fault : faults) {
    for (const auto& [key, share] : {std::pair{"compute", fault.compute},
                                     {"scale_up", fault.ports.scale_up},
                                     {"scale_out", fault.ports.scale_out},
                                     {"bandwidth", fault.bandwidth}}) {
      if (share == 1) continue;
      auto same = std::ranges::find_if(singles, [&, name = key](const SingleFault& each) {
        return each.key == name && each.devices == fault.devices && each.between == fault.between;
      });
      if (same == singles.end()) same = singles.insert(same, {key, fault.devices, fault.between});
      same->share *= share;
    }
  }
  std::ranges::stable_sort(singles, {}, &SingleFault::share);
  singles.resize(std::min(length(singles), max_isolated_faults));
  return singles;
}

/// The one among `devices` that computes longest.
int busiest_device(const std::vector<int>& devices, const Fabric& fabric,
                   const Prediction& prediction) {
  std::pair best{Duration(-1), devices.front()};
  for (Rank rank = 0; rank < prediction.step.program.mesh.ranks(); ++rank) {
    const Duration compute = prediction.outcome.of(rank).times.compute;
    if (compute > best.first && std::ranges::binary_search(devices, fabric.device_of(rank)))
      best = {compute, fabric.device_of(rank)};
  }
  return best.second;
}

void find_worst_fault(const Scenario& scenario, const EngineOptions& options,
                      Prediction& prediction) {
  prediction.healthy_step_seconds = step_seconds_with(scenario, "[]", options);
  const std::vector<SingleFault> singles = split_faults(scenario.interconnect.faults);
  if (singles.empty() || prediction.step_seconds <= *prediction.healthy_step_seconds * (1 + 1e-6))
    return;
  std::vector<double> alone(singles.size());
  Activity activity("faults tried alone", length(singles));
  for (int place = 0; length(singles) > 1 && place < length(singles); ++place) {
    alone[place] = step_seconds_with(scenario, singles[place].as_only_fault(), options);
    activity.count_one();
  }
  const SingleFault& worst = singles[std::ranges::max_element(alone) - alone.begin()];
  if (worst.devices.empty()) {
    prediction.slowest_link = fmt::format("{} to {}", worst.between[0], worst.between[1]);
  } else if (worst.key == "compute") {
    prediction.slowest_device =
        busiest_device(worst.devices, scenario.interconnect.fabric, prediction);
  } else {
    prediction.slowest_device = worst.devices.front();
    prediction.slowest_link = fmt::format(
        "{} of device{}{}", worst.key == "scale_out" ? "nic" : "scale-up", worst.devices.front(),
        length(worst.devices) > 1 ? fmt::format(" and {} more", length(worst.devices) - 1) : "");
  }
}

void add_jitter(const Scenario& scenario, double spread, bool reuse, Prediction& prediction) {
  const int ranks = prediction.step.program.mesh.ranks();
  if (ranks > max_jittered_devices) {
    throw scenario.settings.error(
        {"simulation.jitter"},
        fmt::format("simulation.jitter simulates every device, and so takes at most {}.",
                    max_jittered_devices));
  }
  // Boost's distribution gives the same numbers with any standard library.
  std::mt19937_64 random(scenario.seed);
  boost::random::normal_distribution<double> normal(0, spread);
  Scenario jittered = scenario;
  jittered.job.layout.chunk_layers = prediction.step.chunk_layers;
  const int steps = scenario.settings.count("simulation.jitter_steps");
  const std::vector<DeviceVariation> drawn = scenario.job.training.documents.varies()
                                                 ? draw_documents(scenario, steps)
                                                 : std::vector<DeviceVariation>();
  prediction.sampled_seconds.clear();
  LoweringCache cache;
  Activity activity("steps with jitter", steps);
  for (int step = 0; step < steps; ++step) {
    activity.count(step);
    jittered.uneven = drawn.empty() ? scenario.uneven : drawn[step];
    jittered.uneven.slowness.resize(ranks, 1);
    for (double& slowness : jittered.uneven.slowness) slowness *= std::exp(normal(random));
    prediction.sampled_seconds.push_back(
        simulate(jittered, {.fold = false, .reuse = reuse}, &cache).step_seconds);
  }
  std::ranges::sort(prediction.sampled_seconds);
}

}  // namespace

void add_stragglers(const Scenario& scenario, Prediction& prediction,
                    const EngineOptions& options) {
  if (!scenario.interconnect.faults.empty()) find_worst_fault(scenario, options, prediction);
  if (const double spread = scenario.settings.number("simulation.jitter"); spread > 0)
    add_jitter(scenario, spread, options.reuse, prediction);
}

void refuse_uneven_devices(const Settings& settings, const std::string& what) {
  const bool has_stage_devices = settings.has("cluster.stage_devices");
  if (!has_stage_devices && settings.number("simulation.jitter") == 0) return;
  const char* key = has_stage_devices ? "cluster.stage_devices" : "simulation.jitter";
  throw settings.error(
      {key}, fmt::format("{} with {} is not built. `run` and `sweep` take that key.", what, key));
}

}  // namespace stepcast
