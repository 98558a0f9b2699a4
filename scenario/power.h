#pragma once

// What a device's peak and power let it sustain. docs/how-it-works/costs.md derives the constants.

#include <array>
#include "scenario/config/settings.h"

namespace stepcast {

/// The costs that a device's power limits.
inline constexpr std::array throttled_keys{"cluster.device.sustained_rate",
                                           "cluster.device.attention_efficiency"};

/// The share of their speed that matmuls and attention keep under `cluster.device.power_limit`.
/// Throws an InputError if there is no rated power, or a lower one.
double speed_under_power_limit(const Settings& settings);

/// The mean draw of the device: its limit or else its rated power, if it has either.
std::optional<double> device_watts(const Settings& settings);

/// The values of the `throttled_keys` and of `flash2_speed` that follow from a data sheet alone, by
/// key. Empty without a 16-bit peak.
std::map<std::string, double> costs_of_data_sheet(const Settings::Map& values);

/// By their data sheets, a device's `throttled_keys` as multiples of its relative's.
double sustained_ratio(const Settings::Map& device, const Settings::Map& relative);

}  // namespace stepcast
