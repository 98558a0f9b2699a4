#include "tools/compare/confidence.h"

#include <fmt/format.h>

#include <boost/random/mersenne_twister.hpp>
#include <boost/random/normal_distribution.hpp>
#include <cmath>

#include "core/lists.h"

namespace stepcast {
namespace {

constexpr int error_draws = 20'000;
/// A normal error is within this many standard deviations nine times in ten.
constexpr double deviations_of_range = 1.645;
/// Between the held-out errors of two runs of one model on one device and software, over the 516
/// such pairs in data/frontier.csv.
constexpr double kin_correlation = 0.57;

/// Inputs are tried up to this factor in both directions, in steps of a percent.
constexpr int max_change_percent = 100;
constexpr int max_named_changes = 4;

double deviation_of(double error) { return std::log1p(error) / deviations_of_range; }

int winner_of(const std::vector<Totals>& all, const Goal& goal) {
  const auto rank = [&](const Totals& totals) { return goal.rank(totals); };
  return static_cast<int>(std::ranges::min_element(all, {}, rank) - all.begin());
}

/// A purchase buys fewer devices at a higher price, and is taken to be slower in proportion.
Totals repriced(const ClusterOption& option, double factor) {
  const std::optional<PurchaseSize>& purchase = option.entry->purchase;
  const double size = purchase ? 1.0 * purchase->devices(factor) / purchase->devices() : 1;
  Totals totals = option.totals;
  if (purchase) totals.devices = purchase->devices(factor);
  totals.days /= size;
  if (totals.cost) *totals.cost += (factor - 1) * totals.device_cost;
  totals.device_cost *= factor;
  if (totals.capital) *totals.capital *= factor * size;
  if (totals.lease) *totals.lease *= factor * size;
  if (totals.watts) *totals.watts *= size;
  return totals;
}

struct Input {
  /// "the price of H100".
  std::string name;
  /// The words for less of it, and for more.
  std::array<const char*, 2> words;
  std::function<void(double factor, std::vector<Totals>&, Goal&)> apply;
};

/// A limit of the purchase, which resizes the options that it sized.
Input size_limit(const char* name, std::span<const ClusterOption> options,
                 std::optional<double> PurchaseSize::* bound, std::optional<double> Goal::* limit) {
  const auto resize = [=](double factor, std::vector<Totals>& all, Goal& goal) {
    goal.*limit = (goal.*limit).value() * factor;
    for (int index = 0; index < length(all); ++index) {
      const std::optional<PurchaseSize>& before = options[index].entry->purchase;
      if (!before || !(*before.*bound)) continue;
      PurchaseSize after = *before;
      after.*bound = (after.*bound).value() * factor;
      all[index].devices = after.devices();
      all[index].days *= 1.0 * before->devices() / after.devices();
      all[index].capital = all[index].watts = 0;  // It is sized to meet both.
    }
  };
  return {name, {"lower", "higher"}, resize};
}

std::vector<Input> inputs_of(std::span<const ClusterOption> options, const Goal& given) {
  std::vector<Input> inputs;
  std::vector<std::string> seen;
  for (const ClusterOption& named : options) {
    if (contains(seen, named.name())) continue;
    seen.push_back(named.name());
    const auto for_its_sizes = [options, name = named.name()](auto change) {
      return [=](double factor, std::vector<Totals>& all, Goal&) {
        for (int index = 0; index < length(all); ++index) {
          if (options[index].name() == name) all[index] = change(options[index], factor);
        }
      };
    };
    inputs.push_back(
        {"the price of " + named.name(), {"lower", "higher"}, for_its_sizes(repriced)});
    inputs.push_back({"the training time on " + named.name(),
                      {"less than predicted", "more than predicted"},
                      for_its_sizes([](const ClusterOption& option, double factor) {
                        return option.totals.slowed(factor);
                      })});
  }
  inputs.push_back({"the price of energy",
                    {"lower", "higher"},
                    [](double factor, std::vector<Totals>& all, Goal&) {
                      for (Totals& totals : all) {
                        if (totals.cost) *totals.cost += (factor - 1) * totals.energy_cost;
                      }
                    }});
  const auto add_limit = [&](std::optional<double> Goal::* limit, Input input) {
    input.apply = [=](double factor, std::vector<Totals>&, Goal& goal) {
      goal.*limit = (goal.*limit).value() * factor;
    };
    if (given.*limit) inputs.push_back(std::move(input));
  };
  add_limit(&Goal::deadline_days, {"the deadline", {"shorter", "longer"}});
  add_limit(&Goal::budget, {"the budget", {"lower", "higher"}});
  if (given.capital)
    inputs.push_back(size_limit("the capital", options, &PurchaseSize::by_capital, &Goal::capital));
  if (given.watts)
    inputs.push_back(size_limit("the power cap", options, &PurchaseSize::by_power, &Goal::watts));
  return inputs;
}

/// Another size needs another layout, whose speed only a new search can tell.
std::string win_of(int winner, std::span<const ClusterOption> options,
                   const std::vector<Totals>& changed) {
  const auto is_resized = [&](int index) {
    return changed[index].devices != options[index].devices;
  };
  const auto label = [&](int index) {
    return fmt::format("{} x {}", with_commas(changed[index].devices), options[index].name());
  };
  if (changed[0].devices == 0 || (!is_resized(0) && !is_resized(winner)))
    return label(winner) + " wins";
  return fmt::format("{} may beat {}. Compare again to check", label(winner), label(0));
}

}  // namespace

std::vector<double> probabilities_of_best(const std::vector<UncertainOption>& options,
                                          const Goal& goal) {
  boost::random::mt19937_64 generator;  // Boost draws the same numbers on every platform.
  boost::random::normal_distribution<> normal;
  std::map<std::string, double> of_kin;
  std::vector<std::size_t> first_twin;
  for (const UncertainOption& option : options) {
    of_kin[option.kin] = 0;
    const auto is_twin = [&](const UncertainOption& other) {
      return &other == &option ||
             (!option.steps.empty() && other.kin == option.kin && other.steps == option.steps);
    };
    first_twin.push_back(std::ranges::find_if(options, is_twin) - options.begin());
  }
  std::vector<double> of_own(options.size());
  std::vector<Totals> drawn(options.size());
  std::vector<double> wins(options.size());
  for (int draw = 0; draw < error_draws; ++draw) {
    const double of_all = normal(generator);
    for (auto& entry : of_kin) entry.second = normal(generator);
    for (double& own : of_own) own = normal(generator);
    for (int index = 0; index < length(options); ++index) {
      const UncertainOption& option = options[index];
      const double whole = std::pow(deviation_of(option.error), 2);
      const double shared = std::min(whole, std::pow(deviation_of(option.shared_error), 2));
      const double with_kin = std::max(shared, kin_correlation * whole);
      drawn[index] = option.totals.slowed(
          std::exp(std::sqrt(shared) * of_all + std::sqrt(with_kin - shared) * of_kin[option.kin] +
                   std::sqrt(whole - with_kin) * of_own[first_twin[index]]));
    }
    ++wins[winner_of(drawn, goal)];
  }
  for (double& share : wins) share /= error_draws;
  return wins;
}

UncertainOption uncertainty_of(const ClusterOption& option) {
  const Scenario& longest = option.longest_job().layout.scenario;
  UncertainOption uncertain{.totals = option.totals,
                            .shared_error = longest.error_estimate.shared_error,
                            .kin = longest.settings.text("cluster.device.name") + "\n" +
                                   longest.settings.text("software.name")};
  for (const PlannedJob& job : option.jobs) {
    uncertain.error +=
        job.layout.scenario.error_estimate.time_error * job.run.days / option.totals.days;
    uncertain.steps.push_back(job.layout.prediction.outcome.step_time);
  }
  return uncertain;
}

std::optional<double> break_even_price(const ClusterOption& option, const ClusterOption& first) {
  const Totals& own = option.totals;
  if (!own.cost || !first.totals.cost || own.device_cost <= 0) return std::nullopt;
  const double factor = 1 + (*first.totals.cost - *own.cost) / own.device_cost;
  if (factor < 0) return std::nullopt;
  const Settings& settings = option.entry->settings();
  const Setting* price = settings.find("cluster.price_per_device");
  return factor * (price != nullptr ? static_cast<double>(parse_count(price->text))
                                    : hourly_price(settings).value());
}

std::vector<std::string> changes_of_winner(std::span<const ClusterOption> options,
                                           const Goal& goal) {
  std::vector<Totals> unchanged;
  for (const ClusterOption& option : options) unchanged.push_back(option.totals);
  std::vector<Input> inputs = inputs_of(options, goal);
  std::vector<std::string> sentences;
  for (int percent = 1; percent <= max_change_percent; ++percent) {
    const auto changes_winner = [&](const Input& input) {
      for (const int more : {0, 1}) {
        const double factor = 1 + (2 * more - 1) * percent / 100.0;
        if (factor < 0.5 || length(sentences) == max_named_changes) continue;
        std::vector<Totals> all = unchanged;
        Goal changed_goal = goal;
        input.apply(factor, all, changed_goal);
        const int winner = winner_of(all, changed_goal);
        if (winner == 0) continue;
        sentences.push_back(fmt::format("If {} is {}% {}, {}.", input.name, percent,
                                        input.words.at(more), win_of(winner, options, all)));
        return true;
      }
      return false;
    };
    std::erase_if(inputs, changes_winner);
  }
  return sentences;
}

}  // namespace stepcast
