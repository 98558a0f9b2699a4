#pragma once

// The options of a comparison before their searches: each entry at each size, with its jobs.

#include "scenario/config/study.h"
#include "tools/compare/goal.h"

namespace stepcast {

struct JobCase {
  /// Empty unless the config has `jobs`.
  std::string name;
  Settings settings;
  /// The keys as they were written.
  Settings::Map written;
};

struct PurchaseSize {
  /// The most devices that each limit allows, before rounding to whole nodes.
  std::optional<double> by_capital;
  std::optional<double> by_power;

  /// The devices that are sold together.
  int unit = 1;
  /// A torus is also sold in powers of two below that.
  bool has_slices = false;
  /// Present if its jobs can't use all that the limits allow.
  std::optional<int> usable;

  [[nodiscard]] double limit(double price_factor = 1) const;
  /// What is bought.
  [[nodiscard]] int devices(double price_factor = 1) const;
  /// The smallest size on sale that has so many devices.
  [[nodiscard]] int rounded_up(int count) const;
};

struct ClusterCase {
  const ComparedCluster* contender = nullptr;
  std::vector<JobCase> jobs;
  /// Present if the purchase sized it.
  std::optional<PurchaseSize> purchase;
  /// Why it has no size. Empty if it has one.
  std::string error;

  /// For what all its jobs share.
  [[nodiscard]] const Settings& settings() const { return jobs.front().settings; }
};

/// Buys no more than `devices`, which its jobs use. Returns whether that is fewer than before.
bool shrink_purchase(ClusterCase& entry, int devices);
/// What a device takes of `purchase.capital`: its price, or else its rent over `cluster.lifetime`.
std::optional<double> outlay_of_device(const Settings& settings);

Goal read_goal(const Settings& settings);
/// What one device draws, with its share of the overhead.
std::optional<double> watts_with_overhead(const Settings& settings);

/// Throws an InputError for whatever can be refused before any search has run.
std::vector<ClusterCase> list_cases(const Study& study);

}  // namespace stepcast
