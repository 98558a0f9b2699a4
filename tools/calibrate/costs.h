#pragma once

// The config keys that measurements can move, and the values that a calibration gives them.

#include <map>
#include <optional>

#include "scenario/config/settings.h"
#include "tools/calibrate/fits/distinct.h"

namespace stepcast {

/// Who takes the values that a measurement leads to: presets, such as "devices/h100", or the files
/// that a user gets.
struct Owners {
  std::string device;
  std::string cluster;
  std::string software;

  [[nodiscard]] const std::string& of(std::string_view key) const;
};

/// What a key is for one owner. Numbers are in seconds and bytes.
class Costs {
 public:
  using Name = std::pair<std::string, std::string>;
  struct Entry {
    double before = 0;
    double value = 0;
    /// False if no measurement moved it.
    bool is_fitted = false;
    /// Measurements were off in a way that it, but also other keys, could explain.
    bool is_undecided = false;
  };

  /// `afresh`: a key starts from its default, not from what the presets hold.
  explicit Costs(bool afresh) : afresh_(afresh) {}

  /// Where a fit of this key starts: at what an earlier one found, if any did.
  double start(const Owners& owners, const std::string& key, const Settings& settings);
  /// Keeps the digits that a preset will hold.
  void set(const Name& name, double value);
  void leave_undecided(const Name& name) { entries_.at(name).is_undecided = true; }
  /// `settings`, with the owners' values.
  [[nodiscard]] Settings applied(Settings settings, const Owners& owners) const;
  [[nodiscard]] bool is_fitted(const Owners& owners, const std::string& key) const;
  /// The keys that a fit drove to the least or the most that is physically plausible.
  [[nodiscard]] std::vector<Name> at_bounds() const;
  [[nodiscard]] const std::map<Name, Entry>& entries() const { return entries_; }

 private:
  bool afresh_;
  std::map<Name, Entry> entries_;
};

bool is_cost(std::string_view key);

/// A value of `key` as a config writes it, to so many digits.
std::string cost_text(std::string_view key, double value, int digits = 3);

/// The unknowns of one fit: keys, and traits of a benchmark that no preset keeps.
class Unknowns {
 public:
  explicit Unknowns(Costs& costs) : costs_(&costs) {}

  /// Returns its number. `spread`, if given, replaces the key's usual one.
  int key(const Owners& owners, const std::string& key, const Settings& settings,
          std::optional<double> spread = {});
  int trait(const std::string& name, const Unknown& unknown);
  [[nodiscard]] Unknown& at(int number) { return all_[number]; }

  [[nodiscard]] const std::vector<Unknown>& all() const { return all_; }
  /// The same with every key fixed.
  [[nodiscard]] std::vector<Unknown> traits_only() const;
  /// `settings`, with the keys among `numbers` at their `values`.
  [[nodiscard]] Settings applied(Settings settings, const std::vector<int>& numbers,
                                 const std::vector<double>& values) const;
  /// Hands the keys' values to the costs.
  void keep(const DistinctFit& fit) const;

 private:
  int add(const Costs::Name& name, const Unknown& unknown);

  Costs* costs_;
  std::vector<Unknown> all_;
  /// A trait has no owner.
  std::vector<Costs::Name> names_;
};

/// A measurement, and its signed errors as shares of it.
struct Setback {
  Location where;
  double before = 0;
  double after = 0;
};

/// How well one kind of measurement is predicted. Errors are absolute shares.
struct Agreement {
  std::string what;
  int count = 0;
  /// "median" or "mean".
  std::string statistic;
  double before = 0;
  double after = 0;
  /// On measurements that a fit had not seen. Absent if there are too few.
  std::optional<double> held_out;
  /// Those that the fit left clearly further off than they were.
  std::vector<Setback> setbacks;

  /// Adds the measurement to those if it is one.
  void note(const Setback& change);
};

}  // namespace stepcast
