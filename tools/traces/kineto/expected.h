#pragma once

// How long a profile's kernels and collectives should take on some cluster.

#include <memory>

#include "scenario/config/settings.h"
#include "scenario/hardware.h"
#include "tools/traces/kineto/profile.h"

namespace stepcast::kineto {

/// The cluster preset whose device the profile names. Empty if there is none.
std::string cluster_of(const RankProfile& profile);

/// A smaller collective is bound by latency, and not by the links.
inline constexpr Bytes smallest_bulk_call = 1_MiB;

class Expectation {
 public:
  /// For a job of so many ranks, which may be more than the cluster's `devices`.
  Expectation(Settings machine, int ranks, std::vector<std::string>& warnings);

  [[nodiscard]] const std::string& cluster() const { return cluster_; }
  [[nodiscard]] const Device& device() const { return device_; }
  /// Absent if the device has no rate for its type.
  [[nodiscard]] std::optional<double> seconds_of(const MatmulShape& shape) const;
  /// With the links to itself. Absent if its ranks are not known.
  std::optional<double> seconds_of(const CollectiveCall& call);
  /// Even the fastest call of a send, or of a small collective, may be mostly a wait for another
  /// rank. Those of `transfer_times` that are far above what they should take become that.
  void limit_to_transfers(const RankProfile& profile, std::vector<double>& transfer_times);
  /// The scale-up domains that its ranks are in.
  [[nodiscard]] int domains_of(const CollectiveCall& call) const;

 private:
  [[nodiscard]] PlacedGroup group_of(const CollectiveCall& call) const;

  std::string cluster_;
  Device device_;
  std::unique_ptr<const Topology> topology_;
  std::unique_ptr<CollectiveLibrary> library_;
};

/// Empty unless the profile is known to be from another device than the machine's.
std::string other_device_warning(const RankProfile& profile, const Settings& machine);

/// The overrides with the profile's own cluster, unless they name one. Absent if neither does.
std::optional<Settings> machine_of(const RankProfile& profile,
                                   const std::vector<std::string>& overrides);

}  // namespace stepcast::kineto
