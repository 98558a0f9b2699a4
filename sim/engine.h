#pragma once

#include "sim/device.h"
#include "sim/outcome.h"
#include "sim/runtime.h"

namespace stepcast {

/// Folding and reuse only save time: the outcome is the same without them.
struct EngineOptions {
  bool fold = true;
  bool reuse = true;
  /// Records every task, and so turns reuse off.
  bool timeline = false;
  /// Keeps the links' accounts, and so does too.
  bool links = false;
};

/// How the devices differ from each other. Either may be empty.
struct Unevenness {
  /// By stage, in place of the one device.
  std::vector<Device> stage_devices;
  /// By rank: how many times as long its kernels take.
  std::vector<double> slowness;
};

/// Runs one step of the program, event by event. Throws a SimulationError if it can't finish.
Outcome run_program(const Program& program, const Device& device, const Runtime& runtime,
                    CollectiveLibrary& library, const EngineOptions& options = {},
                    const Unevenness& uneven = {});

}  // namespace stepcast
