#pragma once

#include "core/key.h"
#include "workload/launches.h"

namespace stepcast {

/// How the software drives a device. Its keys, below, say what each member means.
struct Runtime {
  Duration launch_cost;
  double overlap_slowdown = 0;
  Duration pass_overhead;
  Duration step_overhead;
  Duration batched_launch_cost;
  double nic_overlap_share = 1;
  Duration host_jitter;

  /// The time before a step of so many ranks can start, which is when the latest host is ready.
  [[nodiscard]] Duration delay_before_step(int ranks) const;
  /// With a host that costs no time.
  [[nodiscard]] Runtime without_host() const {
    return {.overlap_slowdown = overlap_slowdown, .nic_overlap_share = nic_overlap_share};
  }
  [[nodiscard]] LaunchCosts launch_costs() const { return {launch_cost, batched_launch_cost}; }
  [[nodiscard]] Overheads overheads() const { return {launch_costs(), overlap_slowdown}; }
};

// clang-format off
inline Keys runtime_keys() {
  using namespace key_type;
  constexpr KeyUses uses = used_by::model_and_replay;
  return {
    {"software.launch_cost", delay(), "45 us", uses, member<&Runtime::launch_cost>, Fit{"2 us", "1 ms", 0.25, "", true},
     "The host's time from one launch of a kernel or collective to the next, with the framework's own work. The host runs ahead of the device as far as it can."},
    {"software.batched_launch_cost", delay(), "6 us", uses, member<&Runtime::batched_launch_cost>, Fit{"2 us", "100 us", 0.5, "", true},
     "The host's time for a kernel that a library launches in a loop of its own, such as the matmul of one of several grouped experts."},
    {"software.pass_overhead", delay(), "300 us", uses, member<&Runtime::pass_overhead>, Fit{"10 us", "50 ms", 1},
     "The host's time before each forward or backward pass."},
    {"software.step_overhead", delay(), "10 ms", uses, member<&Runtime::step_overhead>, Fit{"0.1 ms", "2 s", 1},
     "The host's time before each training step."},
    {"software.host_jitter", delay(), "0 ms", Presence::hidden_default, uses, member<&Runtime::host_jitter>, Fit{"0.05 ms", "100 ms", 0.7, "2 ms"},
     "The mean of the random delay with which a rank's host starts a step. All ranks [wait for the latest](how-it-works/costs.md#the-host-and-the-allocator)."},
    {"software.overlap_slowdown", number("0", "0.99"), "0.2", used_by::all, member<&Runtime::overlap_slowdown>, Fit{"0.02", "0.9", 0.25},
     "The share of its speed that a kernel loses while a collective runs on its device."},
    {"software.nic_overlap_share", number("0", "1"), "1", Presence::hidden_default, used_by::all, member<&Runtime::nic_overlap_share>, Fit{"0.05", "1", 0.4, "0.25"},
     "The share of `overlap_slowdown` that a collective causes if slow NICs set its pace, so that it needs few multiprocessors and little of the memory's rate."},
  };
}
// clang-format on

}  // namespace stepcast
