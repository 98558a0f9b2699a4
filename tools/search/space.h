#pragma once

// What a search tries, and what it minimises. docs/guides/search.md lists the default candidates.

#include "scenario/analysis/training_run.h"
#include "scenario/config/changes.h"
#include "scenario/config/study.h"
#include "scenario/launch_rules.h"
#include "tools/search/features.h"

namespace stepcast {

/// The space has three levels. A family's layouts run the same modules in different pipelines. A
/// layout's tunings differ only in their stage split and recomputation, where those are open.
class SearchSpace {
 public:
  /// A key takes the `listed` candidates, or else the value that the config gives it, or else the
  /// default candidates. Throws an InputError if a listed key can't be searched over.
  SearchSpace(Settings given, const std::vector<Variable>& listed);

  [[nodiscard]] const Settings& given() const { return given_; }
  [[nodiscard]] const Features& features() const { return features_; }
  [[nodiscard]] int devices() const { return devices_; }
  [[nodiscard]] int batch() const { return batch_; }
  [[nodiscard]] const Model& model() const { return model_; }

  [[nodiscard]] std::vector<Changes> layouts(const Changes& family) const;
  /// Of a family with so many stages.
  [[nodiscard]] int count_layouts(int pp) const;
  [[nodiscard]] Changes family_of(Changes layout) const;

  /// Whether the key is neither given nor listed.
  [[nodiscard]] bool is_open(const std::string& key) const { return !fixed_.contains(key); }
  /// Of a key that isn't open.
  [[nodiscard]] const KeyValues& values_of(const std::string& key) const { return fixed_.at(key); }
  [[nodiscard]] const std::set<std::string>& listed_keys() const { return listed_; }
  /// False for the keys in which the layouts of one family differ.
  [[nodiscard]] static bool varies_by_family(const std::string& key);
  /// Whether it is listed with several values, or left to the default candidates.
  [[nodiscard]] bool varies(const std::string& key) const;
  /// Absent unless the key is given, or listed with one value.
  [[nodiscard]] std::optional<std::string> only_value(const std::string& key) const;
  /// The keys of the layout that are given, or listed with one value.
  [[nodiscard]] std::vector<std::string> fixed_keys() const;
  [[nodiscard]] std::vector<ScheduleKind> schedules() const;
  /// The job with one sequence on one device under ZeRO 3, for each combination of the listed
  /// keys that aren't layout keys. Throws an InputError if none of them can run.
  [[nodiscard]] std::vector<Scenario> on_one_device() const;
  /// A launch rule that the job breaks, and that the search could keep by choosing otherwise. What
  /// the user asks for outright is searched all the same, and its scenario has the warning.
  [[nodiscard]] const LaunchRule* avoidable_violation(const Job& job,
                                                      const Settings& settings) const;
  [[nodiscard]] std::vector<Recompute> recompute_modes(const Job& job) const;
  [[nodiscard]] bool tunes_recomputation() const {
    return is_open("training.recompute") && is_open("training.recompute_layers");
  }

  /// Varies the key over its fixed values or, if it is open, over `defaults`.
  void vary(std::vector<Changes>& all, const std::string& key,
            const std::function<KeyValues(const Changes&)>& defaults = nullptr) const;
  /// Throws an InputError at the key if there are too many families.
  void check_count(const std::string& key, int families) const;

 private:
  void share_checkpoint_time();
  [[nodiscard]] KeyValues virtual_stages(const Changes& so_far) const;

  Settings given_;
  Model model_;
  Features features_;
  int devices_ = 1;
  int batch_ = 1;
  std::map<std::string, KeyValues> fixed_;
  std::set<std::string> listed_;
};

/// The keys that a search chooses unless the config sets them.
std::vector<std::string> searched_keys();

/// How many of its framework's launch rules the job breaks.
int broken_rules(const Job& job, const Settings& settings);

/// The score of a layout on some number of devices. With `training.tokens` it is the whole run's
/// seconds, since more devices also fail more often. Otherwise it is the step's.
class Objective {
 public:
  /// Steps of another `batch` than the given one count for what they would take with its tokens.
  Objective(const Settings& given, int devices, int batch)
      : scale_(1.0 * given.count("training.global_batch") / batch) {
    if (given.has("training.tokens")) run_.emplace(given, devices);
  }
  Objective(const Settings& given, const Scenario& of)
      : Objective(given, of.job.layout.mesh().ranks(), of.job.training.global_batch) {}

  [[nodiscard]] double of(double step_seconds) const {
    return run_ ? run_->seconds(scale_ * step_seconds) : scale_ * step_seconds;
  }
  /// A lower bound on the score of any step that takes at least so long.
  [[nodiscard]] double lower_bound(double step_seconds) const {
    return run_ ? run_->min_seconds(scale_ * step_seconds) : scale_ * step_seconds;
  }

 private:
  double scale_;
  std::optional<RunLength> run_;
};

}  // namespace stepcast
