#pragma once

// What each framework can launch. Searches and `--emit` obey these rules, and `run` warns about
// them.

#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "scenario/config/settings.h"
#include "workload/job.h"

namespace stepcast {

struct LaunchRule {
  /// The keys that the rule depends on. The message names the first that has a value.
  std::vector<std::string> keys;
  bool (*is_broken)(const Job&, const Settings&);
  /// What the framework needs, and how to get there.
  std::string_view cause;
  /// Where the framework's source says so. The docs' tables of rules name the commits.
  std::string_view source;
  /// The framework lacks the value altogether, so whoever names it means another one.
  bool is_foreign = false;
  std::string_view framework = "Megatron";

  /// "KEY is VALUE, which FRAMEWORK can't launch: CAUSE."
  [[nodiscard]] std::string refusal(const Settings& settings) const;
};

/// The rules of one value of `software.launch_rules`. `none` has no rules.
std::span<const LaunchRule> launch_rules(std::string_view framework = "megatron");

/// The profile's value of `software.launch_rules`, with its default.
std::string_view launch_rules_name(const Settings& settings);

/// The first of `rules` that the job breaks, or null. `settings` are those that it was read from.
const LaunchRule* broken_launch_rule(const Job& job, const Settings& settings,
                                     std::span<const LaunchRule> rules);
/// The same for the rules of the job's own profile.
const LaunchRule* broken_launch_rule(const Job& job, const Settings& settings);

/// Whether the software profile stands for today's Megatron, on any vendor's devices.
bool obeys_launch_rules(const Settings& settings);

/// The refusal, if the job breaks a rule of its profile. Otherwise empty.
std::string launch_warning(const Job& job, const Settings& settings);

/// n if the recomputed layers are 0, n, 2n and so on, as the Trainer can choose them. Otherwise 0.
int recompute_period(const Model& model);

/// Whether the cluster is known to be of Google's TPUs.
bool is_tpu(const Settings& settings);
/// JAX sees each chip of TPU v7 as two devices.
inline int cores_of(const Settings& cluster) {
  return cluster.is("cluster.device.name", "TPU v7") ? 2 : 1;
}

/// Transformer Engine runs unfused attention if it has no fused kernel for the job, as in fp32.
/// This does the same, unless the user chose the kernel or the profile doesn't obey the rules. If
/// only some layers lack a kernel, they are marked, whoever chose it.
void fall_back_to_unfused_attention(Settings& settings, Job& job);

}  // namespace stepcast
