#include "scenario/analysis/training_run.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "core/quantity.h"

namespace stepcast {
namespace {

/// The mean time to get through a stretch without a failure, trying again after each. This is exact
/// for such failures (J. T. Daly, Future Generation Computer Systems 22, 2006).
double time_to_get_through(const Failures& failures, double stretch) {
  return failures.mtbf * std::exp(failures.restart_time / failures.mtbf) *
         std::expm1(stretch / failures.mtbf);
}

void add_cost_of_fabric(const Scenario& scenario, TrainingRun& run) {
  const Settings& settings = scenario.settings;
  const Fabric& fabric = scenario.interconnect.fabric;
  if (settings.count("cluster.devices") <= fabric.domain_size) return;
  const std::optional<Inventory> parts = count_parts(fabric);
  for (const auto& [key, count] :
       {std::pair{"cluster.scale_out.price_per_switch_hour", &Inventory::switches},
        {"cluster.scale_out.price_per_cable_hour", &Inventory::cables}}) {
    if (!settings.has(key) || settings.number(key) == 0) continue;
    if (!parts || !run.cost) {
      throw settings.error(
          {key}, fmt::format("{} needs cluster.price_per_device_hour, which may be 0, and a "
                             "topology with switches to count, such as fat-tree.",
                             key));
    }
    *run.cost += run.days * 24 * static_cast<double>((*parts).*count) * settings.number(key);
  }
}

void add_energy_and_cost(const Scenario& scenario, TrainingRun& run) {
  const Settings& settings = scenario.settings;
  if (scenario.watts)
    run.energy_mwh =
        run.device_hours * *scenario.watts * settings.number("cluster.power_overhead") / 1e6;
  if (settings.has("cluster.price_per_device_hour"))
    run.cost = run.device_hours * settings.number("cluster.price_per_device_hour");
  if (!settings.has("cluster.price_per_kwh")) return;
  if (!run.energy_mwh || !run.cost) {
    throw settings.error({"cluster.price_per_kwh"},
                         "cluster.price_per_kwh needs cluster.device.power and "
                         "cluster.price_per_device_hour, which may be 0. Add them.");
  }
  *run.cost += *run.energy_mwh * 1000 * settings.number("cluster.price_per_kwh");
}

}  // namespace

double Failures::run_time(double step_time, std::int64_t steps, std::int64_t interval) const {
  const std::int64_t checkpoints = (steps - 1) / interval;
  const auto work = [&](std::int64_t count) { return step_time * static_cast<double>(count); };
  const double last = time_to_get_through(*this, work(steps - checkpoints * interval));
  if (checkpoints == 0) return last;
  return last + static_cast<double>(checkpoints) *
                    time_to_get_through(*this, work(interval) + checkpoint_time);
}

std::int64_t Failures::best_interval(double step_time) const {
  // The time for each second of work is least where x, the interval over the MTBF, has
  // -ln(1 - x) - x = checkpoint_time / MTBF. The left side rises from 0 to infinity.
  double low = 0;
  double high = 1;
  for (int halving = 0; halving < 64; ++halving) {
    const double x = (low + high) / 2;
    (-std::log1p(-x) - x < checkpoint_time / mtbf ? low : high) = x;
  }
  const double fewer = std::clamp(std::floor(low * mtbf / step_time), 1.0, 1e18);
  const auto per_step = [&](double steps) {
    return time_to_get_through(*this, steps * step_time + checkpoint_time) / steps;
  };
  return checked_round(per_step(fewer + 1) < per_step(fewer) ? fewer + 1 : fewer);
}

std::optional<TrainingRun> plan_training_run(const Scenario& scenario, double step_seconds) {
  const Settings& settings = scenario.settings;
  if (!settings.has("training.tokens")) return std::nullopt;
  const auto period = [&](std::string_view key) { return parse_period(settings.text(key)); };
  const Training& training = scenario.job.training;
  const std::int64_t steps = divide_up(parse_count(settings.text("training.tokens")),
                                       std::int64_t{training.global_batch} * training.seq_len);
  const int devices = settings.count("cluster.devices");
  const Failures failures{period("cluster.device.mtbf") / devices,
                          period("training.checkpoint_time"), period("training.restart_time")};
  const std::int64_t interval = std::clamp<std::int64_t>(
      settings.has("training.checkpoint_interval")
          ? checked_round(period("training.checkpoint_interval") / step_seconds)
          : failures.best_interval(step_seconds),
      1, steps);

  const double seconds = failures.run_time(step_seconds, steps, interval);
  const double goodput = step_seconds * static_cast<double>(steps) / seconds;
  constexpr double least_goodput = 1e-9;
  if (goodput < least_goodput) {
    throw settings.error(
        {"cluster.device.mtbf", "training.checkpoint_interval", "training.restart_time"},
        fmt::format("{} devices fail every {:.3g} s, so the run would never end. Check "
                    "cluster.device.mtbf, which is for one device, and the checkpoint and restart "
                    "times.",
                    with_commas(devices), failures.mtbf));
  }
  TrainingRun run{.days = seconds / seconds_per_day,
                  .device_hours = seconds / seconds_per_hour * devices,
                  .goodput = goodput,
                  .checkpoint_interval_seconds = step_seconds * static_cast<double>(interval),
                  .expected_failures = seconds / failures.mtbf};
  const int used = scenario.interconnect.fabric.domain_size;
  if (devices > used && scenario.interconnect.fabric.shape.empty())
    run.idle_devices = devices / used * (settings.count("cluster.scale_up.size") - used);
  add_energy_and_cost(scenario, run);
  add_cost_of_fabric(scenario, run);
  return run;
}

}  // namespace stepcast
