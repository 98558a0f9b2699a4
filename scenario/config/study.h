#pragma once

// A config with its `sweep:`, `search:`, `compare:` and `jobs:`, which ask about many scenarios at
// once.

#include <optional>

#include "scenario/config/settings.h"

namespace stepcast {

/// One value of a key or of a whole section.
struct Choice {
  std::string key;
  /// The value as it was written: "4", "400 Gb/s", "tp: 8, pp: 2".
  std::string label;
  Location where;
  Settings::Map values;
};

/// A key, and the values that it is to take.
struct Variable {
  std::string key;
  Location where;
  std::vector<Choice> choices;
};

/// One of the clusters to compare.
struct ComparedCluster {
  std::string name;
  Choice cluster;
  /// Empty if it has the config's `cluster.devices`.
  std::vector<Choice> sizes;
  /// Its `set`.
  std::vector<Choice> changes;
};

/// One of the jobs that each compared cluster has to run.
struct ComparedJob {
  std::string name;
  Location where;
  std::vector<Choice> changes;
};

class Study {
 public:
  /// Reads as `load_settings` does. Overrides may also name `sweep`, `search`, `compare`, `jobs`,
  /// or a key under the first two. A key that is overridden no longer varies.
  Study(const std::string& path, const std::vector<std::string>& overrides,
        const std::optional<std::string>& text = {});

  [[nodiscard]] const std::string& source() const { return source_; }
  [[nodiscard]] const std::vector<Variable>& sweep() const { return sweep_; }
  [[nodiscard]] const std::vector<Variable>& search() const { return search_; }
  [[nodiscard]] const std::vector<ComparedCluster>& compare() const { return compare_; }

  [[nodiscard]] const std::vector<ComparedJob>& jobs() const { return jobs_; }
  [[nodiscard]] bool overrides(std::string_view key) const { return overridden_.contains(key); }

  /// Each choice acts as `--set` does, and the overrides of single keys come last.
  [[nodiscard]] Settings settings(std::vector<const Choice*> choices = {}) const;
  /// The same keys as they were written, without what bases and defaults add.
  [[nodiscard]] Settings::Map written(std::vector<const Choice*> choices) const;
  /// An error's message without its location, which depends on how the command was typed.
  [[nodiscard]] std::string cause_of(const std::exception& error) const;

 private:
  void override_lists(const std::string& assignment);

  std::string source_;
  /// The names that errors use for the config and the overrides.
  std::vector<std::string> source_names_;
  Settings::Map given_;
  Settings::Map overridden_;
  /// The settings without any choice. Absent if they are invalid, which a choice may still fix.
  std::optional<Settings> resolved_;
  /// The same with its model read, which most rows of a sweep share.
  std::optional<Settings> with_model_;
  std::vector<Variable> sweep_;
  std::vector<Variable> search_;
  std::vector<ComparedCluster> compare_;
  std::vector<ComparedJob> jobs_;
};

}  // namespace stepcast
