#pragma once

// How far a comparison's ranking can be trusted. docs/guides/compare.md explains each figure.

#include "tools/compare/compare.h"

namespace stepcast {

/// An option whose time is uncertain. The errors are the 90th percentiles of relative errors.
struct UncertainOption {
  Totals totals;
  double error = 0;
  /// The part of `error` that all options share.
  double shared_error = 0;
  /// Options with the same text, which names their device and software, share more.
  std::string kin;
  /// Of its jobs. Kin with equal steps are two quotes for one cluster, and share all of their
  /// error.
  std::vector<Duration> steps;
};

/// How often each option is the best, in seeded draws of the errors.
std::vector<double> probabilities_of_best(const std::vector<UncertainOption>& options,
                                          const Goal& goal);
/// The option must have layouts.
UncertainOption uncertainty_of(const ClusterOption& option);

/// The value of the option's own price key at which it would cost as much as `first`. Absent if
/// it has no price, or if it would cost more even as a gift.
std::optional<double> break_even_price(const ClusterOption& option, const ClusterOption& first);

/// The smallest changes of one input that give another winner, as sentences. `options` have
/// layouts, and the first is the winner.
std::vector<std::string> changes_of_winner(std::span<const ClusterOption> options,
                                           const Goal& goal);

}  // namespace stepcast
