#include "tools/frameworks/emit.h"

#include "core/lists.h"
#include "scenario/config/presets.h"
#include "scenario/config/read_plan.h"
#include "scenario/config/read_sheets.h"
#include "scenario/launch_rules.h"
#include "tools/frameworks/deepspeed/deepspeed.h"
#include "tools/frameworks/maxtext/maxtext.h"
#include "tools/frameworks/torchtitan/torchtitan.h"

namespace stepcast {
namespace {

/// The training programs that the commands start train all weights, on text alone.
void refuse_fine_tuning(const Settings& settings, std::string_view framework) {
  for (const char* key : {"training.lora_rank", "training.lora_targets", "training.frozen"}) {
    if (settings.is_given(key)) throw missing_flag_error(settings, framework, key);
  }
  for (const char* key : {"training.frozen_layers", "training.images"}) {
    if (settings.count_or(key, 0) > 0) throw missing_flag_error(settings, framework, key);
  }
}

}  // namespace

std::optional<std::string_view> framework_to_emit(const Settings& settings) {
  const std::string_view rules = launch_rules_name(settings);
  if (obeys_launch_rules(settings)) return "megatron";
  if (contains(emitted_frameworks, rules)) return rules;
  if (rules != "none") return std::nullopt;
  // The rules are turned off, or the profile is an older Megatron or an idealised one.
  const std::string& name = settings.text("software.name");
  if (name == "fsdp") return "torchtitan";
  if (name == "ideal" || !find_preset("software", name)) return "megatron";
  for (const std::string_view framework : emitted_frameworks) {
    if (name.starts_with(framework)) return framework;
  }
  return std::nullopt;
}

std::string emit_command(std::string_view framework, const Scenario& scenario,
                         const std::vector<int>& chunk_layers, std::vector<std::string>& warnings) {
  if (framework == "megatron") return megatron_flags(scenario, chunk_layers, warnings);
  const Settings& settings = scenario.settings;
  const std::string option = "--emit " + std::string(framework);
  refuse_sheets(settings, option);
  refuse_plan(settings, option);
  refuse_fine_tuning(settings, framework);
  if (const LaunchRule* rule = broken_launch_rule(scenario.job, settings, launch_rules(framework)))
    throw settings.error({rule->keys.front()}, rule->refusal(settings));
  const Emitted emitted = [&] {
    if (framework == "torchtitan") return torchtitan::emit(scenario, chunk_layers);
    return framework == "maxtext" ? maxtext::emit(scenario) : deepspeed::emit(scenario);
  }();
  return with_comments(scenario, framework, emitted, warnings);
}

}  // namespace stepcast
