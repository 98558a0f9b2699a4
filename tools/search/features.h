#pragma once

// What a search may tune besides the layout: the features that the profile's framework has, as far
// as the device and the model can use them. None of them changes the numerics.

#include "scenario/config/changes.h"
#include "workload/job.h"

namespace stepcast {

/// A key, and the values that it may take. The likeliest to be fastest comes first, and an empty
/// one leaves the key as the profile has it.
struct Switch {
  std::string key;
  KeyValues values;
  /// Whether every layout starts at the first value that can be launched. Otherwise only the best
  /// layouts try the values.
  bool is_preset = true;
};

/// A way to save activation memory, other than recomputing whole layers.
struct MemoryPolicy {
  Changes changes;
  /// Whether it may keep less on the device than `recompute: full` does.
  bool is_below_full = false;
  /// An earlier policy, all of whose recomputation and offload this one has too.
  std::optional<int> extends;
};

/// Whether some feature is turned on through this key.
bool is_feature_key(std::string_view key);

class Features {
 public:
  Features() = default;
  /// The keys in `listed`, and those that the user sets, are left alone. Throws an InputError if
  /// `software.tunes` names an unknown feature.
  Features(const Settings& given, const std::set<std::string>& listed);

  /// Whether the profile has the feature, and the search is free to set `key`.
  [[nodiscard]] bool tunes(std::string_view feature, std::string_view key) const;
  /// The keys that would be tuned if the user had not set them.
  [[nodiscard]] const std::set<std::string, std::less<>>& held_keys() const { return held_; }

  [[nodiscard]] std::vector<Switch> switches(const Job& job) const;
  [[nodiscard]] std::vector<MemoryPolicy> memory_policies(const Job& job) const;

 private:
  [[nodiscard]] static KeyValues graph_values(const Job& job);
  void add_expert_switches(const Job& job, std::vector<Switch>& all) const;
  void add_module_policies(const Job& job, std::vector<MemoryPolicy>& all) const;

  std::vector<std::string> names_;
  std::set<std::string, std::less<>> held_;
  std::set<std::string, std::less<>> listed_;
  bool is_gpu_ = false;
  /// NVIDIA's, or 0 for other vendors.
  double compute_capability_ = 0;
};

}  // namespace stepcast
