#pragma once

// Rebuilds what each of a trace's kernels and launches waited for. docs/guides/diagnose.md gives
// the rules.

#include "tools/traces/kineto/profile.h"

namespace stepcast::kineto {

struct Dependencies {
  /// One launch, or the end of one wait of the host for the device.
  struct HostStep {
    /// When it was done in the recording.
    double time = 0;
    /// The host's own time since the step before, without its waits.
    double work = 0;
    /// The device's event that it waited for.
    int awaited = none;
  };
  struct DeviceStep {
    /// Into `host`.
    int launch = none;
    /// Events of other streams.
    std::vector<int> awaited;
    /// How long after all of those, and its stream, it started.
    double lag = 0;
  };

  std::vector<HostStep> host;
  /// By the profile's event.
  std::vector<DeviceStep> device;
};

/// A lag above this is more than the device's own latency, and so has a cause that wasn't found.
inline constexpr double max_explained_lag = 30e-6;

Dependencies rebuild_dependencies(const RankProfile& profile);

}  // namespace stepcast::kineto
