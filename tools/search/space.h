#pragma once

// What a search tries. docs/search.md has the default candidates.

#include <map>
#include <set>

#include "scenario/config/study.h"
#include "scenario/scenario.h"

namespace stepcast {

/// Values for some keys.
using Changes = std::map<std::string, std::string>;

Settings changed(Settings settings, const Changes& changes);

/// Three levels. The layouts of a family run the same modules in different pipelines. A layout's
/// tunings differ only in what is left to the search among the stage split and recomputation.
class SearchSpace {
 public:
  /// A key takes the `listed` candidates, or else the value that the config gives it, or else those
  /// that Megatron could launch. Throws an InputError if a listed key isn't one to search over.
  SearchSpace(Settings given, const std::vector<Variable>& listed);

  [[nodiscard]] const Settings& given() const { return given_; }
  /// All that the cluster has.
  [[nodiscard]] int devices() const { return devices_; }
  /// The numbers below that which the degrees may multiply to.
  [[nodiscard]] std::set<int> smaller_counts() const;

  /// Those that use just so many devices. They are the same for any cluster that has as many, so a
  /// larger one never has a slower answer.
  [[nodiscard]] std::vector<Changes> families(int devices) const;
  [[nodiscard]] std::vector<Changes> layouts(const Changes& family) const;

  /// Whether the key is neither given nor listed.
  [[nodiscard]] bool is_open(const std::string& key) const { return !fixed_.contains(key); }
  /// Whether it is listed with several values, or left to the default candidates.
  [[nodiscard]] bool varies(const std::string& key) const;
  /// The keys of the layout that are given, or listed with one value.
  [[nodiscard]] std::vector<std::string> fixed_keys() const;
  [[nodiscard]] std::vector<ScheduleKind> schedules() const;
  /// One sequence on one device under zero 3, for each choice among the listed keys that aren't of
  /// the layout. Throws an InputError if none of them can run.
  [[nodiscard]] std::vector<Scenario> on_one_device() const;
  /// For a layout whose job this is.
  [[nodiscard]] std::vector<Recompute> recompute_modes(const Job& job) const;
  [[nodiscard]] bool tunes_recomputation() const {
    return is_open("training.recompute") && is_open("training.recompute_layers");
  }

 private:
  /// An empty text leaves the key to its default.
  using Values = std::vector<std::string>;

  template <class Defaults>
  void expand(std::vector<Changes>& all, const std::string& key, Defaults defaults) const;
  [[nodiscard]] std::vector<Changes> meshes(int devices) const;
  [[nodiscard]] bool may_be_legal(const Changes& so_far) const;
  [[nodiscard]] Values micro_batches(const Changes& so_far) const;
  [[nodiscard]] Values zero_stages(const Changes& so_far) const;
  [[nodiscard]] Values virtual_stages(const Changes& so_far) const;
  void expand_experts(std::vector<Changes>& all, int devices) const;

  Settings given_;
  int devices_ = 1;
  std::map<std::string, Values> fixed_;
  std::set<std::string> listed_;
};

}  // namespace stepcast
