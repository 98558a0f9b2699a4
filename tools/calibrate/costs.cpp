#include "tools/calibrate/costs.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "core/quantity.h"
#include "scenario/config/schema.h"

namespace stepcast {
namespace {

struct FittedParameter {
  std::string_view key;
  std::string_view least;
  std::string_view most;
  /// How far from its start it is believed to lie, as the standard deviation of its logarithm.
  double spread = 0;
  /// Where a shipped preset's fit starts, if the key's default won't do.
  std::string_view start;
};

// clang-format off
constexpr std::array<FittedParameter, 36> parameters{{
  {"cluster.device.kernel_overhead", "0.5 us", "200 us", 0.5},
  {"cluster.device.matmul_efficiency", "0.05", "1", 0.15},
  {"cluster.device.matmul_startup", "10", "1000", 0.5},
  {"cluster.device.sustained_rate", "0.3", "1", 0.1},
  {"cluster.device.fp8_speed", "0.3", "1.2", 0.15},
  {"cluster.device.memory_efficiency", "0.1", "1", 0.15},
  {"cluster.device.stream_efficiency", "0.05", "1", 0.3},
  {"cluster.device.attention_efficiency", "0.05", "1", 0.2},
  {"cluster.device.attention_softmax", "10", "400", 0.3},
  {"cluster.device.attention_startup", "0.2", "10", 0.5},
  {"cluster.device.attention_backward_speed", "0.3", "1.2", 0.1},
  {"cluster.device.flash2_speed", "0.1", "1", 0.7},
  {"cluster.collective_overhead", "1 us", "500 us", 0.7},
  {"cluster.scale_up.latency", "0.1 us", "100 us", 0.7, "1 us"},
  {"cluster.scale_up.efficiency", "0.05", "1", 0.3},
  {"cluster.scale_up.nvls_efficiency", "0.05", "1", 0.3, "0.65"},
  {"cluster.scale_up.fill", "0.01", "20", 1},
  {"cluster.scale_up.copy_cost", "0.02", "2", 0.5},
  {"cluster.scale_out.latency", "1 us", "10 ms", 0.4, "5 us"},
  {"cluster.scale_out.overhead", "1 us", "10 ms", 1},
  {"cluster.scale_out.efficiency", "0.02", "0.98", 1},
  {"cluster.scale_out.fill", "0.01", "100", 1},
  {"cluster.scale_out.tree_speed", "0.1", "1", 0.3},
  {"software.matmul_speed", "0.3", "1.4", 0.05},
  {"software.elementwise_speed", "0.1", "1.1", 0.3},
  // A kernel in training doesn't beat its own benchmark.
  {"software.flash_speed", "0.3", "1", 0.15},
  {"software.triton_speed", "0.2", "1.3", 0.3},
  {"software.launch_cost", "2 us", "1 ms", 0.35},
  {"software.pass_overhead", "10 us", "50 ms", 1},
  {"software.step_overhead", "0.1 ms", "2 s", 1},
  {"software.overlap_slowdown", "0.02", "0.9", 0.6},
  {"software.allocator_slack", "0.001", "0.5", 0.8},
  {"software.allocator_spare_blocks", "0.01", "6", 1.2},
  {"software.allocator_tp_buffers", "0.1", "128", 1.5},
  {"software.runtime_memory", "0.5 GiB", "12 GiB", 0.4},
  {"cluster.device.speed_spread", "0.0005", "0.1", 0.8},
}};
// clang-format on

/// A key that starts beside its bound may well end on it.
constexpr double far_move = 1.1;

const FittedParameter& parameter_of(std::string_view key) {
  return parameters.at(std::ranges::find(parameters, key, &FittedParameter::key) -
                       parameters.begin());
}

double cost_value(std::string_view key, std::string_view text) {
  const ValueType::Kind kind = find_key(key)->type.kind;
  if (kind == ValueType::Kind::duration) return in_seconds(parse_duration(text));
  return kind == ValueType::Kind::bytes ? static_cast<double>(parse_bytes(text).count())
                                        : parse_number(text);
}

}  // namespace

bool is_cost(std::string_view key) {
  return std::ranges::count(parameters, key, &FittedParameter::key) > 0;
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
  const auto [entry, is_new] = entries_.try_emplace({owners.of(key), key});
  if (is_new) {
    const std::string_view start = parameter_of(key).start;
    const std::string_view usual = start.empty() ? find_key(key)->fallback : start;
    const double value =
        cost_value(key, afresh_ || !settings.has(key) ? usual : settings.text(key));
    entry->second = {value, value};
  }
  return entry->second.value;
}

void Costs::set(const Name& name, double value) {
  Entry& entry = entries_.at(name);
  const double rounded = cost_value(name.second, cost_text(name.second, value));
  entry.is_fitted = entry.is_fitted || value != entry.value;
  entry.value = entry.is_fitted ? rounded : value;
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
    const FittedParameter& parameter = parameter_of(name.second);
    const bool fell = entry.value < entry.before / far_move;
    const bool rose = entry.value > entry.before * far_move;
    if ((fell && entry.value <= cost_value(name.second, parameter.least)) ||
        (rose && entry.value >= cost_value(name.second, parameter.most)))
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
  const FittedParameter& parameter = parameter_of(key);
  return add({owners.of(key), key},
             {costs_->start(owners, key, settings), spread.value_or(parameter.spread),
              cost_value(key, parameter.least), cost_value(key, parameter.most),
              key == "software.launch_cost" || key.ends_with("tree_speed") ||
                  key.ends_with("nvls_efficiency")});
}

int Unknowns::trait(const std::string& name, const Unknown& unknown) {
  return add({"", name}, unknown);
}

std::vector<Unknown> Unknowns::traits_only() const {
  std::vector<Unknown> unknowns = all_;
  for (int number = 0; number < length(names_); ++number) {
    if (!names_[number].first.empty()) unknowns[number].spread = 0;
  }
  return unknowns;
}

Settings Unknowns::applied(Settings settings, const std::vector<int>& numbers,
                           const std::vector<double>& values) const {
  for (const int number : numbers) {
    const auto& [owner, key] = names_[number];
    if (!owner.empty()) settings.set(key, cost_text(key, values[number], 9));
  }
  return settings;
}

void Unknowns::keep(const DistinctFit& fit) const {
  for (int number = 0; number < length(names_); ++number) {
    if (!names_[number].first.empty()) costs_->set(names_[number], fit.values[number]);
  }
  for (const int number : fit.undecided) costs_->leave_undecided(names_[number]);
}

void Agreement::note(const Setback& change) {
  constexpr double clearly = 0.05;
  if (std::abs(change.after) > std::abs(change.before) + clearly) setbacks.push_back(change);
}

}  // namespace stepcast
