#pragma once

// What a device's power lets it sustain. docs/how-it-works/costs.md derives the constants.

#include "scenario/config/settings.h"

namespace stepcast {

/// The share of their speed that matmuls and attention keep under `cluster.device.power_limit`.
/// Throws an InputError if there is no rated power, or a lower one.
double speed_under_power_limit(const Settings& settings);

/// The mean draw of the device: its limit or else its rated power, if it has either.
std::optional<double> device_watts(const Settings& settings);

/// The `sustained_rate` that follows from a data sheet alone. Absent without a 16-bit peak.
std::optional<double> sustained_rate_of_data_sheet(const Settings::Map& values);

/// By their data sheets, a device's `sustained_rate` as a multiple of its relative's.
double sustained_ratio(const Settings::Map& device, const Settings::Map& relative);

}  // namespace stepcast
