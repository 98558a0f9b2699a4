#include "tools/compare/cases.h"

#include <fmt/format.h>

#include <bit>
#include <climits>
#include <cmath>

#include "results/display.h"
#include "scenario/analysis/training_run.h"
#include "scenario/cluster/read_fabric.h"
#include "scenario/power.h"
#include "tools/search/space.h"

namespace stepcast {
namespace {

/// The chips of one host.
constexpr int smallest_slice = 4;
constexpr const char* rent_key = "cluster.price_per_device_hour";
constexpr const char* price_key = "cluster.price_per_device";

std::optional<double> money_in(const Settings& settings, const char* key) {
  if (!settings.has(key)) return std::nullopt;
  return static_cast<double>(parse_count(settings.text(key)));
}

void require(const ClusterCase& entry, bool holds, std::string_view key, std::string_view why) {
  if (holds) return;
  throw InputError(entry.contender->cluster.where,
                   fmt::format("'{}' has no {}{}. Add it.", entry.contender->name, key, why));
}

ClusterCase case_of(const Study& study, const ComparedCluster& contender, const Choice* size) {
  ClusterCase entry{&contender};
  for (const ComparedJob& job : study.jobs().empty() ? std::vector<ComparedJob>(1) : study.jobs()) {
    std::vector<const Choice*> choices{&contender.cluster};
    if (size != nullptr) choices.push_back(size);
    for (const auto* changes : {&job.changes, &contender.changes}) {
      for (const Choice& change : *changes) choices.push_back(&change);
    }
    Settings::Map written = study.written(choices);
    // An entry that is bought doesn't also pay the rent of the config's cluster, nor the reverse.
    for (const auto& [own, other] : {std::pair{rent_key, price_key}, {price_key, rent_key}}) {
      const Settings::Map& values = contender.cluster.values;
      if (values.contains(own) && !values.contains(other)) written.erase(other);
    }
    Settings settings = resolve_settings(study.source(), written);
    settings.set("name", contender.name);
    entry.jobs.push_back({job.name, std::move(settings), std::move(written)});
  }
  return entry;
}

/// A node, a rack, or the smallest cube of a torus that wraps around.
int devices_sold_together(const Settings& settings) {
  const char* side = "cluster.scale_up.wraps_every";
  if (!settings.has(side) || settings.has("cluster.scale_up.shape"))
    return devices_in_domain(settings);
  const double cube = std::pow(settings.count(side), settings.count("cluster.scale_up.dimensions"));
  return static_cast<int>(std::min<double>(cube, devices_in_domain(settings)));
}

void set_devices(ClusterCase& entry, int devices) {
  for (JobCase& job : entry.jobs) job.settings.set("cluster.devices", std::to_string(devices));
}

void size_by_purchase(ClusterCase& entry, const Goal& goal) {
  const Settings& settings = entry.settings();
  PurchaseSize size{.unit = devices_sold_together(settings),
                    .has_slices = settings.has("cluster.scale_up.wraps_every") &&
                                  !settings.has("cluster.scale_up.shape")};
  if (goal.capital) {
    const std::optional<double> price = outlay_of_device(settings);
    require(entry, price.has_value(), "price_per_device",
            ", which purchase.capital needs. If it is rented, it needs `devices`, or a `lifetime` "
            "over which the capital pays the rent");
    if (price > 0) size.by_capital = *goal.capital / price.value();
  }
  if (goal.watts && watts_with_overhead(settings) > 0)
    size.by_power = *goal.watts / watts_with_overhead(settings).value();
  require(entry, size.limit() <= static_cast<double>(device_limit()), "devices",
          fmt::format(", and the purchase allows more than {}", with_commas(device_limit())));
  if (size.devices() == 0) {
    entry.error = fmt::format("the purchase allows {} devices, but they come in units of {}.",
                              std::floor(size.limit()), size.rounded_up(1));
  }
  set_devices(entry, std::max(size.devices(), size.rounded_up(1)));
  entry.purchase = size;
}

void check_case(const Study& study, const ClusterCase& entry, const Goal& goal,
                bool others_have_prices) {
  const bool has_price = hourly_price(entry.settings()).has_value();
  const char* price = "price_per_device_hour or price_per_device";
  require(entry, has_price || !goal.budget, price, ", which training.budget needs");
  require(entry, has_price || !goal.capital, price, ", which purchase.capital needs");
  require(entry, has_price || !goal.deadline_days || !others_have_prices, price,
          ", so the cheapest option can't be named");
  for (const auto& [name, settings, written] : entry.jobs) {
    require(entry, settings.has("parallel.dp") || settings.has("cluster.devices"), "devices", "");
    if (!settings.has("training.tokens")) {
      throw InputError({settings.source()},
                       fmt::format("training.tokens is missing{}. Add it under `training:`, as in "
                                   "tokens: 15T.",
                                   name.empty() ? "" : " for the job '" + name + "'"));
    }
    try {
      const SearchSpace searchable(settings, study.search());
    } catch (const InputError& error) {
      throw InputError(entry.contender->cluster.where,
                       fmt::format("for '{}', {}", entry.contender->name, study.cause_of(error)));
    }
  }
}

/// A fabric without a price would win against those with one.
void check_fabric_prices(const std::vector<ClusterCase>& cases) {
  const auto is_priced = [](const ClusterCase& entry) {
    return entry.settings().has("cluster.scale_out.price_per_switch_hour") ||
           entry.settings().has("cluster.scale_out.price_per_cable_hour");
  };
  const auto free = std::ranges::find_if_not(cases, is_priced);
  if (free == cases.end() || std::ranges::none_of(cases, is_priced)) return;
  throw InputError(free->contender->cluster.where,
                   fmt::format("'{}' has no scale_out.price_per_switch_hour, but another cluster's "
                               "fabric has a price. Add it, as 0 if need be.",
                               free->contender->name));
}

}  // namespace

double PurchaseSize::limit(double price_factor) const {
  return std::min(by_capital.value_or(HUGE_VAL) / price_factor, by_power.value_or(HUGE_VAL));
}

int PurchaseSize::devices(double price_factor) const {
  const int most = std::min(usable.value_or(INT_MAX), static_cast<int>(limit(price_factor) + 1e-6));
  if (most >= unit || !has_slices || most < smallest_slice) return most / unit * unit;
  return static_cast<int>(std::bit_floor(static_cast<unsigned>(most)));
}

int PurchaseSize::rounded_up(int count) const {
  if (count > unit || !has_slices) return static_cast<int>(divide_up(count, unit)) * unit;
  return std::min(unit, static_cast<int>(
                            std::bit_ceil(static_cast<unsigned>(std::max(count, smallest_slice)))));
}

bool shrink_purchase(ClusterCase& entry, int devices) {
  if (!entry.purchase || entry.purchase->rounded_up(devices) >= entry.purchase->devices())
    return false;
  entry.purchase->usable = entry.purchase->rounded_up(devices);
  set_devices(entry, entry.purchase->devices());
  return true;
}

std::optional<double> outlay_of_device(const Settings& settings) {
  if (!settings.has(rent_key) || !settings.has("cluster.lifetime"))
    return money_in(settings, price_key);
  return settings.number(rent_key) * parse_period(settings.text("cluster.lifetime")) /
         seconds_per_hour;
}

Goal read_goal(const Settings& settings) {
  Goal goal{.budget = money_in(settings, "training.budget"),
            .capital = money_in(settings, "purchase.capital")};
  if (settings.has("training.deadline"))
    goal.deadline_days = parse_period(settings.text("training.deadline")) / seconds_per_day;
  if (settings.has("purchase.power")) goal.watts = parse_power(settings.text("purchase.power"));
  return goal;
}

std::optional<double> watts_with_overhead(const Settings& settings) {
  const std::optional<double> watts = device_watts(settings);
  if (!watts) return std::nullopt;
  return *watts * settings.number("cluster.power_overhead");
}

std::vector<ClusterCase> list_cases(const Study& study) {
  if (study.compare().empty()) {
    throw InputError({study.source()},
                     "there is nothing under `compare:`. List the clusters there, as in compare: "
                     "[{name: h100, base: dgx-h100, devices: [256, 512]}].");
  }
  std::vector<ClusterCase> cases;
  for (const ComparedCluster& contender : study.compare()) {
    if (contender.sizes.empty()) cases.push_back(case_of(study, contender, nullptr));
    for (const Choice& size : contender.sizes) cases.push_back(case_of(study, contender, &size));
  }
  const Goal goal = read_goal(cases.front().settings());
  const bool has_prices = std::ranges::any_of(
      cases, [](const ClusterCase& entry) { return hourly_price(entry.settings()).has_value(); });
  for (ClusterCase& entry : cases) {
    require(entry, !goal.watts || device_watts(entry.settings()), "device.power",
            ", which purchase.power needs");
    if ((goal.capital || goal.watts) && entry.contender->sizes.empty() &&
        !study.overrides("cluster.devices"))
      size_by_purchase(entry, goal);
    check_case(study, entry, goal, has_prices);
  }
  check_fabric_prices(cases);
  return cases;
}

}  // namespace stepcast
