#pragma once

// What makes one option better than another.

#include <algorithm>
#include <optional>
#include <tuple>

namespace stepcast {

/// What an option's jobs take together.
struct Totals {
  int devices = 0;
  double days = 0;
  std::optional<double> cost;
  /// The parts of `cost` that pay for the devices, and for their energy.
  double device_cost = 0;
  double energy_cost = 0;
  /// What the hardware costs to buy, and draws.
  std::optional<double> capital;
  std::optional<double> watts;
  /// The rent for its whole lifetime, if it is rented and has one.
  std::optional<double> lease;

  /// What it takes of a purchase's capital. Rent without a lifetime is paid for these jobs alone.
  [[nodiscard]] double outlay() const { return capital.value_or(lease.value_or(device_cost)); }

  /// If the jobs take `factor` times as long.
  [[nodiscard]] Totals slowed(double factor) const {
    Totals scaled = *this;
    for (double* part : {&scaled.days, &scaled.device_cost, &scaled.energy_cost}) *part *= factor;
    if (scaled.cost) *scaled.cost *= factor;
    return scaled;
  }
};

/// With a deadline, cheaper is better. Otherwise faster is.
struct Goal {
  std::optional<double> deadline_days;
  std::optional<double> budget;
  std::optional<double> capital;
  std::optional<double> watts;

  /// The largest share of a limit that the option takes.
  [[nodiscard]] double strain(const Totals& totals) const {
    const auto share = [](std::optional<double> taken, std::optional<double> limit) {
      return taken && limit ? *taken / *limit : 0;
    };
    return std::max({share(totals.days, deadline_days), share(totals.cost, budget),
                     share(totals.outlay(), capital), share(totals.watts, watts)});
  }
  [[nodiscard]] bool is_met_by(const Totals& totals) const { return strain(totals) <= 1 + 1e-12; }
  /// Lower is better. Options that miss the goal are scored by how far they miss it.
  [[nodiscard]] double score(const Totals& totals) const {
    if (!is_met_by(totals)) return strain(totals);
    return deadline_days ? totals.cost.value_or(totals.days) : totals.days;
  }
  /// A sort key, the best first.
  [[nodiscard]] auto rank(const Totals& totals) const {
    return std::tuple(!is_met_by(totals), score(totals), totals.days, totals.cost);
  }
};

}  // namespace stepcast
