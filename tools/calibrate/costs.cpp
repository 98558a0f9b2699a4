#include "tools/calibrate/costs.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include "core/lists.h"
#include "scenario/power.h"

namespace stepcast {
namespace {

/// A site's key that starts beside its bound may well end on it.
constexpr double far_move = 1.1;
/// Related devices differ this much less than unrelated ones.
constexpr double spread_in_family = 0.5;

const Fit& fit_of(std::string_view key) { return find_key(key)->fit.value(); }

double cost_value(std::string_view key, std::string_view text) {
  return parse_magnitude(find_key(key)->type.kind, text);
}

}  // namespace

bool is_cost(std::string_view key) {
  const Key* known = find_key(key);
  return known != nullptr && known->fit;
}

std::string cost_text(std::string_view key, double value, int digits) {
  const ValueType::Kind kind = find_key(key)->type.kind;
  if (kind == ValueType::Kind::bytes) return fmt::format("{:.{}g} GiB", value / 0x1p30, digits);
  if (kind != ValueType::Kind::duration) return fmt::format("{:.{}g}", value, digits);
  return value < 0.9995e-3 ? fmt::format("{:.{}g} us", value * 1e6, digits)
                           : fmt::format("{:.{}g} ms", value * 1e3, digits);
}

const std::string& Owners::of(std::string_view key) const {
  if (key.starts_with("cluster.device.")) return device;
  return key.starts_with("cluster.") ? cluster : software;
}

double Costs::start(const Owners& owners, const std::string& key, const Settings& settings) {
  const Name name{owners.of(key), key};
  if (const auto known = entries_.find(name); known != entries_.end()) return known->second.value;
  const std::string_view first = fit_of(key).start;
  double value = cost_value(key, first.empty() ? find_key(key)->fallback : first);
  if (!from_defaults_) {
    if (settings.has(key))
      value = cost_value(key, settings.text(key));
    else if (find_key(key)->presence == Presence::hidden_default)
      value = cost_value(key, find_key(key)->fallback);
  } else if (const auto related = relatives_.find(name.first); related != relatives_.end()) {
    const Relative& relative = related->second;
    value = start(Owners::all(relative.owner), key, relative.settings);
    if (contains(throttled_keys, key)) value = std::min(1.0, value * relative.sustained_ratio);
  } else if (const auto derived = costs_of_data_sheet(settings.values()); derived.contains(key)) {
    value = derived.at(key);
  }
  entries_[name] = {value, value};
  return value;
}

void Costs::set(const Name& name, double value) {
  Entry& entry = entries_.at(name);
  if (entry.is_held) return;
  const double rounded = cost_value(name.second, cost_text(name.second, value));
  entry.is_fitted = entry.is_fitted || value != entry.value;
  entry.value = entry.is_fitted ? rounded : value;
}

void Costs::hold(const Name& name, const std::string& text) {
  const double value = cost_value(name.second, text);
  entries_[name] = {.before = value, .value = value, .is_held = true};
}

Settings Costs::applied(Settings settings, const Owners& owners) const {
  for (const auto& [name, entry] : entries_) {
    if (owners.of(name.second) == name.first)
      settings.set(name.second, cost_text(name.second, entry.value, 6));
  }
  return settings;
}

bool Costs::is_fitted(const Owners& owners, const std::string& key) const {
  const auto entry = entries_.find({owners.of(key), key});
  return entry != entries_.end() && entry->second.is_fitted;
}

std::vector<Costs::Name> Costs::at_bounds() const {
  std::vector<Name> names;
  for (const auto& [name, entry] : entries_) {
    const Fit& parameter = fit_of(name.second);
    const double far = from_defaults_ ? 1 : far_move;
    const bool fell = entry.value < entry.before / far;
    const bool rose = entry.value > entry.before * far;
    if ((fell && entry.value <= cost_value(name.second, parameter.min)) ||
        (rose && entry.value >= cost_value(name.second, parameter.max)))
      names.push_back(name);
  }
  return names;
}

int Unknowns::add(const Costs::Name& name, const Unknown& unknown) {
  const int number = static_cast<int>(std::ranges::find(names_, name) - names_.begin());
  if (number == length(names_)) {
    names_.push_back(name);
    all_.push_back(unknown);
  }
  return number;
}

int Unknowns::key(const Owners& owners, const std::string& key, const Settings& settings,
                  std::optional<double> spread) {
  const Fit& parameter = fit_of(key);
  const Costs::Name name{owners.of(key), key};
  Unknown unknown{costs_->start(owners, key, settings), spread.value_or(parameter.spread),
                  cost_value(key, parameter.min), cost_value(key, parameter.max),
                  parameter.has_threshold};
  if (const auto related = costs_->relatives().find(name.first);
      related != costs_->relatives().end()) {
    unknown.parent =
        this->key(Owners::all(related->second.owner), key, related->second.settings, spread);
    if (key.starts_with("cluster.device."))
      unknown.spread = std::min(unknown.spread, parameter.spread * spread_in_family);
  }
  if (correction_ != nullptr && costs_->is_timed(name)) {
    unknown.spread = correction_(key);
    // An untimed relative moves to find its value, which says nothing of how training corrects
    // timings.
    if (unknown.parent && !costs_->is_timed(names_[*unknown.parent])) unknown.parent.reset();
  }
  if (costs_->entries().at(name).is_held) unknown.spread = 0;
  return add(name, unknown);
}

void Unknowns::add_followers() {
  for (int number = 0; number < length(names_); ++number) {
    const auto [relative, name] = names_[number];
    for (const auto& [owner, related] : costs_->relatives()) {
      if (related.owner == relative &&
          (owner.starts_with("clusters/") || costs_->entries().contains({owner, name})))
        key(Owners::all(owner), name, {});
    }
  }
}

void Unknowns::read(const Settings& settings, const std::vector<int>& indices,
                    std::vector<double>& values) const {
  for (const int number : indices) {
    const std::string& name = names_[number].second;
    if (settings.has(name)) values[number] = cost_value(name, settings.text(name));
  }
}

int Unknowns::nuisance(const std::string& name, const Unknown& unknown) {
  return add({"", name}, unknown);
}

std::vector<Unknown> Unknowns::nuisance_only() const {
  std::vector<Unknown> unknowns = all_;
  for (int number = 0; number < length(names_); ++number) {
    if (!names_[number].first.empty()) unknowns[number].spread = 0;
  }
  return unknowns;
}

Settings Unknowns::applied(Settings settings, const std::vector<int>& indices,
                           const std::vector<double>& values) const {
  for (const int number : indices) {
    const auto& [owner, key] = names_[number];
    if (!owner.empty()) settings.set(key, cost_text(key, values[number], 9));
  }
  return settings;
}

void Unknowns::keep(const IdentifiableFit& fit) const {
  for (int number = 0; number < length(names_); ++number) {
    if (!names_[number].first.empty()) costs_->set(names_[number], fit.values[number]);
  }
  for (const int number : fit.unidentified) costs_->mark_unidentified(names_[number]);
}

void FitQuality::note(const Regression& change) {
  constexpr double clearly = 0.05;
  if (std::abs(change.after) > std::abs(change.before) + clearly) regressions.push_back(change);
}

}  // namespace stepcast
