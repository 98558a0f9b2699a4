#pragma once

// What Megatron-LM and Transformer Engine can launch. Searches and `--emit megatron` obey these
// rules, and `run` warns about them.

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
  /// What Megatron or Transformer Engine needs, and how to get there.
  std::string_view cause;
  /// The source of the rule: in Megatron-LM d98e8a6, or after "TE" in Transformer Engine d0067d0.
  std::string_view source;
  /// Megatron lacks the value altogether, so whoever names it means another framework.
  bool is_foreign = false;

  /// "KEY is VALUE, which Megatron can't launch: CAUSE."
  [[nodiscard]] std::string refusal(const Settings& settings) const;
};

std::span<const LaunchRule> launch_rules();

/// Those among them that are about recipes, dispatchers, CUDA graphs and lists of modules.
std::vector<LaunchRule> stack_launch_rules();

/// The first rule that the job breaks, or null. `settings` are those that it was read from.
const LaunchRule* broken_launch_rule(const Job& job, const Settings& settings);

/// Whether the software profile stands for today's Megatron.
bool obeys_launch_rules(const Settings& settings);

/// The refusal, if the profile obeys the rules and the job breaks one. Otherwise empty.
std::string launch_warning(const Job& job, const Settings& settings);

/// Transformer Engine runs unfused attention if it has no fused kernel for the job, as in fp32.
/// This does the same, unless the user chose the kernel or the profile doesn't obey the rules. If
/// only some layers lack a kernel, they are marked, whoever chose it.
void fall_back_to_unfused_attention(Settings& settings, Job& job);

}  // namespace stepcast
