#pragma once

// How long a profile's kernels and collectives should take on some cluster.

#include <memory>

#include "scenario/config/settings.h"
#include "scenario/hardware.h"
#include "tools/traces/kineto/profile.h"

namespace stepcast::kineto {

/// The cluster preset whose device the profile names. Empty if there is none.
std::string cluster_of(const RankProfile& profile);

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
  /// The scale-up domains that its ranks are in.
  [[nodiscard]] int domains_of(const CollectiveCall& call) const;

 private:
  [[nodiscard]] PlacedGroup group_of(const CollectiveCall& call) const;

  std::string cluster_;
  Device device_;
  std::unique_ptr<const Topology> topology_;
  std::unique_ptr<CollectiveLibrary> library_;
};

/// The overrides with the profile's own cluster, unless they name one. Absent if neither does.
std::optional<Settings> machine_of(const RankProfile& profile,
                                   const std::vector<std::string>& overrides);

}  // namespace stepcast::kineto
