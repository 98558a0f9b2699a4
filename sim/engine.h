#pragma once

#include "sim/device.h"
#include "sim/outcome.h"
#include "sim/runtime.h"

namespace stepcast {

/// Folding and region caching (`reuse`) only save time: the outcome is the same without them.
struct EngineOptions {
  bool fold = true;
  bool reuse = true;
  /// Records every task, which turns region caching off.
  bool timeline = false;
  /// Measures each link's traffic, which also turns region caching off.
  bool links = false;
  /// Records only the `steps` of the timelines, which costs next to nothing.
  bool passes = false;
};

/// How the devices differ from each other. Any list may be empty.
struct DeviceVariation {
  /// A device for each stage, in place of the common one.
  std::vector<Device> stage_devices;
  /// By rank: the factor by which its kernels take longer.
  std::vector<double> slowness;
  /// If micro-batches differ in their documents: the lengths that occur, and by dp coordinate and
  /// micro-batch an index into those.
  std::vector<DocumentLength> document_lengths;
  std::vector<std::vector<int>> documents_of_replica;
  /// The program describes the busiest rank of each ep group, which is taken to be its first. The
  /// others' experts receive this share of that rank's tokens.
  double other_expert_ranks = 1;
};

/// Runs one step of the program, event by event. Throws a SimulationError if it can't finish.
Outcome run_program(const Program& program, const Device& device, const Runtime& runtime,
                    CollectiveLibrary& library, const EngineOptions& options = {},
                    const DeviceVariation& variation = {});

}  // namespace stepcast
