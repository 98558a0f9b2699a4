#include "scenario/analysis/training_run.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "core/quantity.h"
#include "workload/layers/totals.h"

namespace stepcast {
namespace {

/// The expected time to complete a segment between checkpoints, restarting it after each failure.
/// This is exact for Poisson failures (J. T. Daly, Future Generation Computer Systems 22, 2006).
double expected_time(const Failures& failures, double segment) {
  return failures.mtbf * std::exp(failures.restart_time / failures.mtbf) *
         std::expm1(segment / failures.mtbf);
}

void add_cost_of_fabric(const Scenario& scenario, TrainingRun& run) {
  const Settings& settings = scenario.settings;
  const int devices = settings.count("cluster.devices") + unused_devices(settings);
  const int domain = unused_devices(settings) > 0 && !settings.has("cluster.scale_up.shape")
                         ? settings.count("cluster.scale_up.size")
                         : scenario.interconnect.fabric.domain_size;
  if (devices <= domain) return;
  for (const auto& [key, count] :
       {std::pair{"cluster.scale_out.price_per_switch_hour", &Inventory::switches},
        {"cluster.scale_out.price_per_cable_hour", &Inventory::cables}}) {
    if (!settings.has(key) || settings.number(key) == 0) continue;
    const std::optional<Inventory> parts = cluster_parts(scenario);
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
  const double hours = run.days * 24;
  if (scenario.watts) {
    run.energy_mwh = hours * settings.count("cluster.devices") * *scenario.watts *
                     settings.number("cluster.power_overhead") / 1e6;
  }
  if (const std::optional<double> price = hourly_price(settings))
    run.cost = run.device_cost = (run.device_hours + hours * run.idle_devices) * *price;
  if (!settings.has("cluster.price_per_kwh")) return;
  if (!run.energy_mwh || !run.cost) {
    throw settings.error({"cluster.price_per_kwh"},
                         "cluster.price_per_kwh needs cluster.device.power and "
                         "cluster.price_per_device_hour, which may be 0. Add them.");
  }
  run.energy_cost = *run.energy_mwh * 1000 * settings.number("cluster.price_per_kwh");
  *run.cost += run.energy_cost;
}

double period_of(const Settings& settings, std::string_view key) {
  return parse_period(settings.text(key));
}

/// The bytes of one trained parameter in a checkpoint: the weight, its master copy and its moments.
double checkpoint_bytes(const Training& training) {
  const auto bytes = [](DataType type) { return bits_of(type) / 8.0; };
  double sum = bytes(training.precision);
  if (training.precision != DataType::fp32 && training.master_weights != MasterWeights::none)
    sum += training.master_weights == MasterWeights::fp32 ? 4 : 2;
  const Optimizer* optimizer = find_optimizer(training.optimizer);
  if (optimizer == nullptr) return sum;
  // Nearly all parameters are in matrices.
  int moments = length(optimizer->state);
  if (optimizer->matrices) moments = optimizer->matrices->is_factored ? 0 : 1;
  const std::vector<DataType>& types = training.moment_types;
  for (int moment = 0; moment < moments; ++moment)
    sum += types.empty() ? 4 : bytes(types[std::min(moment, length(types) - 1)]);
  return sum;
}

}  // namespace

std::optional<double> hourly_price(const Settings& settings) {
  const char* rent = "cluster.price_per_device_hour";
  const char* price = "cluster.price_per_device";
  if (!settings.has(price))
    return settings.has(rent) ? std::optional(settings.number(rent)) : std::nullopt;
  if (settings.has(rent)) {
    throw settings.error({price, rent},
                         fmt::format("{} and {} are both given. A device is either bought or "
                                     "rented, so keep one.",
                                     price, rent));
  }
  return static_cast<double>(parse_count(settings.text(price))) * seconds_per_hour /
         parse_period(settings.text_or_default("cluster.lifetime"));
}

void set_checkpoint_time(Settings& settings, const Job& job) {
  if (!settings.has("training.tokens") || settings.has("training.checkpoint_time")) return;
  // Llama 3's 16,384 devices shared 2 TB/s (arXiv:2407.21783, section 3.3.1).
  constexpr double usual_rate_of_device = 125e6;
  const char* key = "cluster.storage_bandwidth";
  const double rate =
      settings.has(key)
          ? parse_bandwidth(settings.text(key)).per_second
          : usual_rate_of_device * (settings.count("cluster.devices") + unused_devices(settings));
  const double bytes =
      static_cast<double>(count_totals(job).trainable_parameters) * checkpoint_bytes(job.training);
  if (bytes / rate > seconds_per_day) {
    throw settings.error({key},
                         fmt::format("a checkpoint of {:.3g} GB would take over a day. Raise "
                                     "{}, or give training.checkpoint_time.",
                                     bytes / 1e9, key));
  }
  settings.set("training.checkpoint_time", fmt::format("{:.4g} s", bytes / rate));
}

double Failures::run_time(double step_time, std::int64_t steps, std::int64_t interval) const {
  const std::int64_t checkpoints = (steps - 1) / interval;
  const auto work = [&](std::int64_t count) { return step_time * static_cast<double>(count); };
  const double last = expected_time(*this, work(steps - checkpoints * interval));
  if (checkpoints == 0) return last;
  return last +
         static_cast<double>(checkpoints) * expected_time(*this, work(interval) + checkpoint_time);
}

double Failures::ideal_interval() const {
  // The time for each second of work is lowest where x, the interval over the MTBF, has
  // -ln(1 - x) - x = checkpoint_time / MTBF. The left side rises from 0 to infinity.
  double low = 0;
  double high = 1;
  for (int halving = 0; halving < 64; ++halving) {
    const double x = (low + high) / 2;
    (-std::log1p(-x) - x < checkpoint_time / mtbf ? low : high) = x;
  }
  return low * mtbf;
}

std::int64_t Failures::best_interval(double step_time) const {
  const double fewer = std::clamp(std::floor(ideal_interval() / step_time), 1.0, 1e18);
  const auto per_step = [&](double steps) {
    return expected_time(*this, steps * step_time + checkpoint_time) / steps;
  };
  return checked_round(per_step(fewer + 1) < per_step(fewer) ? fewer + 1 : fewer);
}

RunLength::RunLength(const Settings& settings, int devices)
    : failures_{period_of(settings, "cluster.device.mtbf") / devices,
                settings.has("training.checkpoint_time")
                    ? period_of(settings, "training.checkpoint_time")
                    : 0,
                period_of(settings, "training.restart_time")},
      steps_(divide_up(parse_count(settings.text("training.tokens")),
                       std::int64_t{settings.count("training.global_batch")} *
                           settings.count("training.seq_len"))),
      ideal_interval_(failures_.ideal_interval()) {
  if (settings.has("training.checkpoint_interval"))
    given_interval_ = period_of(settings, "training.checkpoint_interval");
}

std::int64_t RunLength::interval(double step_seconds) const {
  return std::clamp<std::int64_t>(given_interval_ ? checked_round(*given_interval_ / step_seconds)
                                                  : failures_.best_interval(step_seconds),
                                  1, steps_);
}

double RunLength::seconds(double step_seconds) const {
  return failures_.run_time(step_seconds, steps_, interval(step_seconds));
}

double RunLength::min_seconds(double step_seconds) const {
  // A segment's expected time is convex in its length, so n segments are fastest if they are
  // equal, and their total is convex in n.
  const double save = failures_.checkpoint_time;
  const double work = step_seconds * static_cast<double>(steps_);
  const auto in_segments = [&](double n) {
    return n * expected_time(failures_, save + (work - save) / n);
  };
  const double fewer = std::clamp(std::floor((work - save) / (ideal_interval_ + 1e-9)), 1.0, 1e18);
  constexpr double margin = 1 - 1e-6;
  return work > 0 ? margin * std::min(in_segments(fewer), in_segments(fewer + 1)) : 0;
}

int unused_devices(const Settings& settings) {
  return settings.has("cluster.unused_devices") ? settings.count("cluster.unused_devices") : 0;
}

int idle_devices(const Scenario& scenario) {
  const Settings& settings = scenario.settings;
  const int devices = settings.count("cluster.devices");
  const int used = scenario.interconnect.fabric.domain_size;
  if (devices <= used || !scenario.interconnect.fabric.shape.empty()) return 0;
  const int in_racks = devices / used * (settings.count("cluster.scale_up.size") - used);
  return std::max(0, in_racks - unused_devices(settings));
}

Fabric read_whole_fabric(const Settings& of_job) {
  const int devices = of_job.count("cluster.devices") + unused_devices(of_job);
  Settings::Map values = of_job.values();
  values.erase("parallel.placement");
  values.erase("cluster.unused_devices");
  Settings settings(of_job.source(), std::move(values));
  settings.set("cluster.devices", std::to_string(devices));
  settings.set("cluster.scale_up.aligned", "false");
  std::vector<Fault> faults;
  std::vector<std::string> ignored_warnings;
  return read_fabric(settings, Mesh({{"ranks", devices}}), faults, ignored_warnings);
}

std::optional<Inventory> cluster_parts(const Scenario& scenario) {
  if (unused_devices(scenario.settings) == 0) return fabric_inventory(scenario.interconnect.fabric);
  return fabric_inventory(read_whole_fabric(scenario.settings));
}

std::optional<TrainingRun> plan_training_run(const Scenario& scenario, double step_seconds) {
  const Settings& settings = scenario.settings;
  if (!settings.has("training.tokens")) return std::nullopt;
  const int devices = settings.count("cluster.devices");
  const int unused = unused_devices(settings);
  const RunLength whole(settings, devices);
  const Failures& failures = whole.failures();
  const std::int64_t steps = whole.steps();
  const std::int64_t interval = whole.interval(step_seconds);

  const double seconds = failures.run_time(step_seconds, steps, interval);
  const double goodput = step_seconds * static_cast<double>(steps) / seconds;
  constexpr double min_goodput = 1e-9;
  if (goodput < min_goodput) {
    throw settings.error(
        {"cluster.device.mtbf", "training.checkpoint_interval", "training.restart_time"},
        fmt::format("{} devices fail every {:.3g} s, so the run would never end. Check "
                    "cluster.device.mtbf, which is for one device, and the checkpoint and restart "
                    "times.",
                    with_commas(devices), failures.mtbf));
  }
  TrainingRun run{.days = seconds / seconds_per_day,
                  .device_hours = seconds / seconds_per_hour * (devices + unused),
                  .goodput = goodput,
                  .checkpoint_interval_seconds = step_seconds * static_cast<double>(interval),
                  .expected_failures = seconds / failures.mtbf};
  run.idle_devices = idle_devices(scenario);
  add_energy_and_cost(scenario, run);
  add_cost_of_fabric(scenario, run);
  return run;
}

}  // namespace stepcast
