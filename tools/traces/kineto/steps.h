#pragma once

// Where a profile's steps lie, and where their time went.

#include <map>
#include <span>

#include "tools/traces/kineto/profile.h"

namespace stepcast::kineto {

/// The steps that are measured. Of three or more, that leaves out the first and the last, and of
/// two the last.
struct Steps {
  Span span;
  int count = 1;

  [[nodiscard]] double seconds() const { return span.length() / count; }
  [[nodiscard]] bool has(const DeviceEvent& event) const {
    return event.start >= span.start && event.start < span.end;
  }
};

/// A step runs from its first kernel to the next step's, because the host runs ahead of the device.
/// Throws an InputError if they take no time.
Steps steps_of(const RankProfile& profile);

/// Each call's shortest time in any of the profiles.
using FastestCalls = std::map<CollectiveCall, double>;
FastestCalls fastest_calls(std::span<const RankProfile> all);

/// By each of the profile's `calls`, the time of its transfer without any wait for other ranks: its
/// shortest, or that of a larger call of its kind and group if that is less.
std::vector<double> transfer_times(const RankProfile& profile, const FastestCalls& fastest);
inline std::vector<double> transfer_times(const RankProfile& profile,
                                          std::span<const RankProfile> all) {
  return transfer_times(profile, fastest_calls(all));
}
double transfer_of(const DeviceEvent& event, const std::vector<double>& transfer_times);

/// Seconds in one step.
struct StepTimes {
  double step = 0;
  /// These three add up to the step.
  double compute = 0;
  double exposed_comm = 0;
  double idle = 0;
  /// The sum of the kernels' times, by `KernelKind`.
  std::array<double, 4> by_kind{};
  /// Data is moving, in all and beside compute.
  double transfer = 0;
  double hidden_transfer = 0;
  /// Only a collective is running, and it waits for other ranks. Sends and receives don't count.
  double exposed_wait = 0;
  /// The device has nothing to do until the next launch: for want of data, and for any other
  /// reason.
  double data_gap = 0;
  double host_gap = 0;
  /// The part of `compute` that is copies to or from the host, on a stream of kernels.
  double host_copies = 0;
  double kernels = 0;
};
inline constexpr std::array step_time_parts{
    &StepTimes::step,         &StepTimes::compute,  &StepTimes::exposed_comm,
    &StepTimes::idle,         &StepTimes::transfer, &StepTimes::hidden_transfer,
    &StepTimes::exposed_wait, &StepTimes::data_gap, &StepTimes::host_gap,
    &StepTimes::host_copies,  &StepTimes::kernels};

/// For a mean over ranks.
void add_share(StepTimes& sum, const StepTimes& own, double share);

StepTimes times_of(const RankProfile& profile, const Steps& steps,
                   const std::vector<double>& transfer_times);

/// The kernels of one matmul's shape in the steps: each call's time, without those beside a
/// collective unless there are no others.
struct MatmulTimes {
  int calls = 0;
  double seconds = 0;
  std::vector<double> undisturbed;
  /// No call ran alone, so its times say little of the kernel.
  bool is_beside_collectives = false;
};
std::vector<MatmulTimes> matmul_times(const RankProfile& profile, const Steps& steps);

}  // namespace stepcast::kineto
