#include "scenario/power.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "scenario/config/schema.h"

namespace stepcast {
namespace {

constexpr const char* rated_key = "cluster.device.power";
constexpr const char* limit_key = "cluster.device.power_limit";

/// A chip's sustained speed grows with this power of its watts: the MI325X is the MI300X at 1,000 W
/// in place of 750, and its best matmul reaches 785 TFLOP/s in place of 668.
constexpr double power_exponent = 0.56;
/// The H100, against which a data sheet is measured.
constexpr double reference_peak = 989e12;
constexpr double reference_watts = 700;
constexpr double peak_of_a100 = 312e12;
/// Without a power, it is taken to grow with this power of the peak, as from the H100 to the B200.
constexpr double usual_growth_of_power = 0.45;

std::optional<double> magnitude_of(const Setting* given, const char* key) {
  if (given == nullptr) return std::nullopt;
  return at_location(given->where, [&] {
    check_value(*find_key(key), given->text);
    return parse_magnitude(find_key(key)->type.kind, given->text);
  });
}

std::optional<double> magnitude_in(const Settings& settings, const char* key) {
  return magnitude_of(settings.find(key), key);
}

std::optional<double> magnitude_in(const Settings::Map& values, const char* key) {
  const auto given = values.find(key);
  return magnitude_of(given != values.end() ? &given->second : nullptr, key);
}

/// The 16-bit peak, as a multiple of the reference's.
double peak_of(const Settings::Map& values) {
  return std::max(magnitude_in(values, "cluster.device.flops.bf16").value_or(0),
                  magnitude_in(values, "cluster.device.flops.fp16").value_or(0)) /
         reference_peak;
}

/// The share of the reference's efficiency that the device's watts allow. Only known
/// watts take it above 1.
double share_of_reference(const Settings::Map& values, bool by_power = true) {
  const double peak = peak_of(values);
  double power = magnitude_in(values, rated_key).value_or(0) / reference_watts;
  const bool is_known = power > 0 && by_power;
  if (!is_known) power = std::pow(peak, usual_growth_of_power);
  const Key& key = *find_key("cluster.device.sustained_rate");
  const double usual = parse_number(key.fallback);
  return std::clamp(std::pow(power / peak, power_exponent),
                    parse_number(key.fit.value().min) / usual, is_known ? 1 / usual : 1);
}

}  // namespace

double speed_under_power_limit(const Settings& settings) {
  const std::optional<double> limit = magnitude_in(settings, limit_key);
  if (!limit) return 1;
  const std::optional<double> rated = magnitude_in(settings, rated_key);
  if (!rated) {
    throw settings.error({limit_key}, fmt::format("{} needs the device's rated power. Add {}.",
                                                  limit_key, rated_key));
  }
  if (*limit > *rated) {
    throw settings.error(
        {limit_key, rated_key},
        fmt::format("{} is {}, but the device is rated for only {}. Lower the limit.", limit_key,
                    settings.text(limit_key), settings.text(rated_key)));
  }
  return std::pow(*limit / *rated, power_exponent);
}

std::optional<double> device_watts(const Settings& settings) {
  return magnitude_in(settings, settings.has(limit_key) ? limit_key : rated_key);
}

std::map<std::string, double> costs_of_data_sheet(const Settings::Map& values) {
  if (peak_of(values) == 0) return {};
  // FlashAttention-2 was written for the A100, and falls behind as peaks grow.
  const double flash2 = std::sqrt(peak_of_a100 / (peak_of(values) * reference_peak));
  std::map<std::string, double> costs{
      {"cluster.device.flash2_speed", std::clamp(flash2, 0.1, 1.0)}};
  for (const char* key : throttled_keys)
    costs[key] = parse_number(find_key(key)->fallback) * std::min(1.0, share_of_reference(values));
  return costs;
}

double sustained_ratio(const Settings::Map& device, const Settings::Map& relative) {
  if (peak_of(device) == 0) return 1;
  const bool by_power = device.contains(rated_key) && relative.contains(rated_key);
  return share_of_reference(device, by_power) / share_of_reference(relative, by_power);
}

}  // namespace stepcast
