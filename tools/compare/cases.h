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

/// The most devices that each limit of a purchase allows, before rounding to whole nodes.
struct PurchaseSize {
  std::optional<double> by_capital;
  std::optional<double> by_power;

  [[nodiscard]] double devices(double price_factor = 1) const;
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

Goal read_goal(const Settings& settings);
/// What one device draws, with its share of the overhead.
std::optional<double> watts_with_overhead(const Settings& settings);

/// Throws an InputError for whatever can be refused before any search has run.
std::vector<ClusterCase> list_cases(const Study& study);

}  // namespace stepcast
