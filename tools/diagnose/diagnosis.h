#pragma once

// Sets a measured step beside what it should have been. docs/guides/diagnose.md gives the method.

#include "tools/traces/kineto/expected.h"
#include "tools/traces/kineto/steps.h"

namespace stepcast {

struct DiagnosedRank {
  int rank = 0;
  int stands_for = 1;
  kineto::StepTimes measured;
  /// The config's prediction for this rank. Without a config, its measured times with kernels and
  /// transfers at the hardware's rates, and no waits.
  kineto::StepTimes expected;
};

struct MatmulRate {
  MatmulShape shape;
  /// In a step, as a mean over ranks.
  double calls = 0;
  double seconds = 0;
  /// Of one call: the median, and what the hardware should reach.
  double call_seconds = 0;
  std::optional<double> expected_seconds;
  /// On some rank it never ran alone, and so is slower than expected for a good reason.
  bool is_beside_collectives = false;
};

struct CollectiveRate {
  kineto::CollectiveCall call;
  double calls = 0;
  double seconds = 0;
  /// Of its fastest call, and of the part of that which is taken to be no wait for other ranks.
  double call_seconds = 0;
  double transfer_seconds = 0;
  std::optional<double> expected_seconds;
};

enum class CauseKind : std::uint8_t {
  slow_network,
  straggler,
  host_bound,
  lost_overlap,
  slow_kernels,
  data_wait
};
template <>
inline constexpr auto enum_names<CauseKind> = std::array{
    "slow_network", "straggler", "host_bound", "lost_overlap", "slow_kernels", "data_wait"};

struct Cause {
  CauseKind kind = CauseKind::slow_network;
  double seconds = 0;
  std::string evidence;
  std::string advice;
};

struct Diagnosis {
  /// The device's name in the trace, and the cluster whose rates are expected. Either may be empty.
  std::string device;
  std::string cluster;
  int world_size = 1;
  int steps = 1;
  std::vector<DiagnosedRank> ranks;
  /// Means over the ranks.
  kineto::StepTimes measured;
  kineto::StepTimes expected;
  bool has_prediction = false;
  /// The prediction's stated error, as a share.
  double time_error = 0;
  /// The share of its speed that a kernel loses beside a transfer.
  double overlap_slowdown = 0;
  /// The longest first.
  std::vector<MatmulRate> matmuls;
  std::vector<CollectiveRate> collectives;
  std::vector<Cause> causes;
  std::optional<int> slowest_rank;

  [[nodiscard]] int recorded_ranks() const;
};

/// `config` is the job that the profiles are of, or null. Otherwise `overrides` may name a cluster.
Diagnosis diagnose(const std::vector<kineto::RankProfile>& profiles, const Settings* config,
                   const std::vector<std::string>& overrides, std::vector<std::string>& warnings);

/// Fills in `causes` and `slowest_rank` from the rest.
void find_causes(Diagnosis& diagnosis);

}  // namespace stepcast
