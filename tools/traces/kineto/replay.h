#pragma once

#include "results/report.h"

namespace stepcast::kineto {

struct ProfileReplayInput {
  /// One for each rank.
  std::vector<std::string> paths;
  /// They may name another cluster, and more devices.
  std::vector<std::string> overrides;
  /// The cluster that it was recorded on, if its device's name doesn't tell.
  std::optional<std::string> recorded_on;
  /// Kernels keep their times on any cluster.
  bool keeps_kernels = false;
  std::optional<std::filesystem::path> timeline;
  std::optional<std::filesystem::path> folder;
};

/// Runs the Kineto traces of one or more ranks on the engine.
Report replay_profile(const ProfileReplayInput& input);

}  // namespace stepcast::kineto
