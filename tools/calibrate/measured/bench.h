#pragma once

// A kernel as a benchmark runs it: alone, and with no framework around it.

#include "scenario/config/settings.h"
#include "sim/device.h"
#include "tools/calibrate/measured/timings.h"

namespace stepcast {

bool is_flash2(const std::string& implementation);

/// Throws an InputError if the device has no rate for the timing's type.
void check_has_rate(const Settings& machine, const KernelMeasurement& timing);

/// `machine` without the software's own speeds, and with the attention kernel that was timed.
Settings bench_settings(Settings machine, const KernelMeasurement& timing);

double bench_seconds(const KernelMeasurement& timing, const Device& device);

}  // namespace stepcast
