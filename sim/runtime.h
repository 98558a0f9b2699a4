#pragma once

#include "core/units.h"

namespace stepcast {

/// How the software drives a device.
struct Runtime {
  /// Host time for each kernel or collective. The host runs ahead as far as it can.
  Duration launch_cost;
  /// The share of its speed that a kernel loses while a collective runs on its device.
  double overlap_slowdown = 0;
  /// Host time before each forward or backward pass, and before each step.
  Duration pass_overhead;
  Duration step_overhead;
};

}  // namespace stepcast
