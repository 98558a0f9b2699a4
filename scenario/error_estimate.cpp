#include "scenario/error_estimate.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <array>
#include <cmath>

#include "core/data_type.h"
#include "core/lists.h"

namespace stepcast {
namespace {

constexpr std::array<std::string_view, 3> job_kinds{"experts", "hybrid", "lora"};

/// Stored presets hold a fingerprint of these types' rates. No other type has kernel timings.
constexpr std::array timed_types{DataType::fp32, DataType::fp16, DataType::bf16, DataType::fp8};

/// A device with other rates than the measured one is another device, whatever it is based on.
bool is_measured(const Settings& settings) {
  const std::string key = "cluster.device.measured_rates";
  const auto precision = settings.choice<DataType>("training.precision");
  const bool has_fp4_runs = precision == DataType::fp4 && settings.has("cluster.device.fp4_speed");
  return settings.has(key) && (contains(timed_types, precision) || has_fp4_runs) &&
         without_spaces(settings.text(key)) == without_spaces(device_fingerprint(settings));
}

DeviceErrors read_errors(const Settings& settings, std::string_view errors_key,
                         std::string_view example) {
  DeviceErrors errors;
  if (!settings.has(errors_key)) return errors;
  for (const std::string& item : split(settings.text(errors_key), ",")) {
    const std::vector<std::string> parts = split(item, "=");
    at_location(settings.at(errors_key).where, [&] {
      if (parts.size() != 2) {
        throw InputError(fmt::format("{} has the item '{}'. Write it like '{} = 0.08'.", errors_key,
                                     item, example));
      }
      check_value({errors_key, find_key("software.range.device")->type}, parts[1]);
    });
    errors[parts[0]] = parse_number(parts[1]);
  }
  return errors;
}

}  // namespace

double ErrorEstimate::own_error() const {
  const double whole = std::log1p(time_error);
  const double shared = std::log1p(shared_error);
  return std::expm1(std::sqrt(std::max(0.0, whole * whole - shared * shared)));
}

std::string device_fingerprint(const Settings& settings) {
  std::vector<std::string> rates;
  for (const DataType type : timed_types) {
    const std::string key = fmt::format("cluster.device.flops.{}", name_of(type));
    if (settings.has(key))
      rates.push_back(fmt::format("{:.4g}", parse_flop_rate(settings.text(key)).per_second / 1e12));
  }
  const Bandwidth memory = parse_bandwidth(settings.text("cluster.device.memory_bandwidth"));
  return fmt::format("{} TFLOP/s and {:.4g} GB/s", fmt::join(rates, "/"), memory.per_second / 1e9);
}

std::string listed_name(const Settings& settings) {
  return fmt::to_string(fmt::join(split(settings.text("cluster.device.name"), ",= \t\n"), " "));
}

DeviceErrors read_device_errors(const Settings& settings) {
  return read_errors(settings, "software.range.runs", "H100 SXM");
}

DeviceErrors read_kind_errors(const Settings& settings) {
  const std::string key = "software.range.kinds";
  DeviceErrors errors = read_errors(settings, key, "experts");
  for (const auto& entry : errors) {
    if (contains(job_kinds, entry.first)) continue;
    throw settings.error({key}, fmt::format("{} names '{}'. Use {}.", key, entry.first,
                                            one_of({job_kinds.begin(), job_kinds.end()})));
  }
  return errors;
}

std::vector<std::string> kinds_of(const Job& job) {
  const std::array applies{job.model.has_experts(), job.model.has_scans(),
                           !job.training.lora_targets.empty()};
  std::vector<std::string> kinds;
  for (std::size_t kind = 0; kind < job_kinds.size(); ++kind) {
    if (applies.at(kind)) kinds.emplace_back(job_kinds.at(kind));
  }
  return kinds;
}

bool has_experts_or_scans(const Job& job) {
  return job.model.has_experts() || job.model.has_scans();
}

ErrorEstimate for_job(ErrorEstimate estimate, const Settings& settings, const Job& job) {
  DeviceErrors errors = read_kind_errors(settings);
  if (estimate.evidence == Evidence::ideal) return estimate;
  for (const std::string& kind : kinds_of(job))
    estimate.time_error = std::max(estimate.time_error, errors[kind]);
  if (has_experts_or_scans(job) && settings.has("software.range.memory_of_experts")) {
    estimate.memory_error =
        std::max(estimate.memory_error, settings.number("software.range.memory_of_experts"));
  }
  // What clusters share can't depend on the cluster, so it is a part of one range that all have.
  const double shared = std::sqrt(settings.number("software.range.shared")) *
                        std::log1p(settings.number("software.range.device"));
  estimate.shared_error = std::min(estimate.time_error, std::expm1(shared));
  return estimate;
}

std::string device_errors_text(const DeviceErrors& errors) {
  std::vector<std::string> items;
  for (const auto& [device, error] : errors)
    items.push_back(fmt::format("{} = {:.3f}", device, error));
  return fmt::to_string(fmt::join(items, ", "));
}

ErrorEstimate read_error_estimate(const Settings& settings) {
  const DeviceErrors errors = read_device_errors(settings);
  if (settings.flag("software.peak_rates")) return {};
  const double memory_error = settings.number("software.range.memory");
  // Less evidence never gives a narrower range.
  double elsewhere = settings.number("software.range.device");
  for (const auto& [device, error] : errors) elsewhere = std::max(elsewhere, error);
  if (!is_measured(settings)) {
    const double more =
        settings.number("software.range.none") - settings.number("software.range.device");
    return {Evidence::none, elsewhere + std::max(0.0, more), memory_error};
  }
  const auto own = errors.find(listed_name(settings));
  if (own != errors.end()) return {Evidence::runs, own->second, memory_error};
  return {Evidence::device, elsewhere, memory_error};
}

}  // namespace stepcast
