#pragma once

// The config keys that measurements can move, and the values that a calibration gives them.

#include <map>
#include <optional>
#include <set>

#include "scenario/config/settings.h"
#include "tools/calibrate/fits/identifiability.h"

namespace stepcast {

/// The presets, such as "devices/h100", or a user's files, that receive a measurement's fitted
/// values.
struct Owners {
  std::string device;
  std::string cluster;
  std::string software;

  /// The same owner for all keys.
  static Owners all(const std::string& owner) { return {owner, owner, owner}; }
  [[nodiscard]] const std::string& of(std::string_view key) const;
};

/// The value of each fitted key for each owner, in seconds and bytes.
class Costs {
 public:
  using Name = std::pair<std::string, std::string>;
  struct Entry {
    double before = 0;
    double value = 0;
    /// False if no measurement moved it.
    bool is_fitted = false;
    /// The measurements show an error that this key could explain, but so could others.
    bool is_unidentified = false;
    /// It was measured directly, so no fit moves it.
    bool is_held = false;
  };

  struct Relative {
    std::string owner;
    Settings settings;
    /// What the two data sheets say of the owner's `sustained_rate`, as a multiple of this one's.
    double sustained_ratio = 1;
  };

  /// `from_defaults`: a key starts from its default, not from what the presets hold.
  explicit Costs(bool from_defaults) : from_defaults_(from_defaults) {}

  /// The owner's keys start from its relative's, and are expected to stay near them.
  void relate(const std::string& owner, Relative relative) {
    relatives_[owner] = std::move(relative);
  }
  [[nodiscard]] const std::map<std::string, Relative>& relatives() const { return relatives_; }

  /// Its timings are enough to have measured every key that they moved.
  void mark_timed(const std::string& owner) { timed_.insert(owner); }
  [[nodiscard]] bool is_timed(const Name& name) const {
    return timed_.contains(name.first) && entries_.at(name).is_fitted;
  }

  /// Where a fit of this key starts: at what an earlier one found, if any did.
  double start(const Owners& owners, const std::string& key, const Settings& settings);
  /// Keeps the digits that a preset will hold.
  void set(const Name& name, double value);
  void hold(const Name& name, const std::string& text);
  void mark_unidentified(const Name& name) { entries_.at(name).is_unidentified = true; }
  /// `settings`, with the owners' values.
  [[nodiscard]] Settings applied(Settings settings, const Owners& owners) const;
  [[nodiscard]] bool is_fitted(const Owners& owners, const std::string& key) const;
  /// The keys that a fit drove to the least or the most that is physically plausible.
  [[nodiscard]] std::vector<Name> at_bounds() const;
  [[nodiscard]] const std::map<Name, Entry>& entries() const { return entries_; }

 private:
  bool from_defaults_;
  std::map<Name, Entry> entries_;
  std::map<std::string, Relative> relatives_;
  std::set<std::string> timed_;
};

bool is_cost(std::string_view key);

/// A value of `key` as a config writes it, to so many digits.
std::string cost_text(std::string_view key, double value, int digits = 3);

/// The unknowns of one fit: config keys, and nuisance parameters, which describe a benchmark and go
/// into no preset.
class Unknowns {
 public:
  /// The spread of a key that has been timed. 0 leaves it as it is.
  using Correction = double (*)(std::string_view key);

  explicit Unknowns(Costs& costs, Correction correction = nullptr)
      : costs_(&costs), correction_(correction) {}

  /// Adds a key and returns its index. `spread`, if given, replaces that of the key's prior.
  int key(const Owners& owners, const std::string& key, const Settings& settings,
          std::optional<double> spread = {});
  /// Adds the keys of owners that have no measurement here, but follow a relative that has.
  void add_followers();
  int nuisance(const std::string& name, const Unknown& unknown);
  [[nodiscard]] Unknown& at(int number) { return all_[number]; }

  [[nodiscard]] const std::vector<Unknown>& all() const { return all_; }
  /// All unknowns, with every key fixed so that only nuisance parameters move.
  [[nodiscard]] std::vector<Unknown> nuisance_only() const;
  /// `settings`, with the keys among `indices` at their `values`.
  [[nodiscard]] Settings applied(Settings settings, const std::vector<int>& indices,
                                 const std::vector<double>& values) const;
  /// The values that the settings give the keys among `indices`, written into `values`.
  void read(const Settings& settings, const std::vector<int>& indices,
            std::vector<double>& values) const;
  /// Stores the keys' fitted values in the `Costs`.
  void keep(const IdentifiableFit& fit) const;

 private:
  int add(const Costs::Name& name, const Unknown& unknown);

  Costs* costs_;
  Correction correction_;
  std::vector<Unknown> all_;
  /// A nuisance parameter has an empty owner.
  std::vector<Costs::Name> names_;
};

/// A measurement's signed relative errors before and after a fit.
struct Regression {
  Location where;
  double before = 0;
  double after = 0;
};

/// How well one kind of measurement is predicted, as absolute relative errors.
struct FitQuality {
  std::string what;
  int count = 0;
  /// "median" or "mean".
  std::string statistic;
  double before = 0;
  double after = 0;
  /// On measurements that a fit had not seen. Absent if there are too few.
  std::optional<double> held_out;
  /// The measurements that the fit made clearly worse.
  std::vector<Regression> regressions;

  /// Records the measurement if the fit made it clearly worse.
  void note(const Regression& change);
};

}  // namespace stepcast
