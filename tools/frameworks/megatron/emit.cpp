#include "tools/frameworks/emit.h"

#include <fmt/format.h>

#include "core/plain_text.h"
#include "core/quantity.h"
#include "scenario/config/document.h"
#include "scenario/config/presets.h"
#include "scenario/config/read_job.h"
#include "scenario/config/read_layers.h"
#include "scenario/config/read_plan.h"
#include "scenario/config/read_sheets.h"
#include "scenario/config/read_training.h"
#include "scenario/config/schema.h"
#include "scenario/launch_rules.h"
#include "tools/frameworks/common/emitted.h"
#include "tools/frameworks/common/model_match.h"
#include "tools/frameworks/common/plain_config.h"
#include "tools/frameworks/megatron/definition.h"
#include "tools/frameworks/megatron/from_config.h"
#include "tools/frameworks/megatron/launch.h"
#include "tools/frameworks/megatron/to_config.h"
#include "workload/layers/layer.h"

namespace stepcast::megatron {
namespace {

Settings::Map profile(const Preset& preset) {
  Settings::Map values =
      read_document(std::string(preset.text), "software", {std::string(preset.name)});
  if (const auto base = values.extract("software.base")) {
    values.merge(profile(find_preset("software", base.mapped().text).value()));
  }
  return values;
}

/// Whether the command itself would run otherwise if a flag could express the key.
bool affects_launch(const Config& config, const std::string& key) {
  if (key.starts_with("software."))
    return key != "software.name" && key != "software.launch_rules" &&
           !key.starts_with("software.defaults.");
  return key == "training.routing_skew" || key == "training.expert_load" ||
         key == "training.fp8_attention" || key == "training.fp8_activation_input" ||
         key == "training.documents" || key == "parallel.placement" || defines_model(config, key);
}

/// What importing `command` gives, over the profile that it is to name.
Config implied_by(const std::string& command, const Preset& named) {
  Settings::Map values = profile(named);
  values.merge(profile(find_preset("software", "megatron").value()));
  values.try_emplace("software.pp_overlap", Setting{"false"});  // As under plain 1F1B.
  values["training.routing_skew"] = {"1"};
  values["training.recompute_modules"] = {"core_attn"};
  for (const char* key : {"training.bf16_first_layers", "training.bf16_last_layers"})
    values[key] = {"0"};
  for (const char* key :
       {"model.norm_zero_centered", "model.rope.interleaved", "model.router.bias"})
    values[key] = {"false"};
  for (const ImportedValue& value : to_config(read_launch(command, "")).values)
    values[value.key] = {value.text};
  const bool drops = parse_flag(values.at("model.dropout").text);
  for (const char* key : {"model.hidden_dropout", "model.attention_dropout"})
    values.try_emplace(key, Setting{drops ? "0.1" : "0"});
  for (const Key& key : config_keys()) {
    if (!key.fallback.empty())
      values.try_emplace(std::string(key.name), Setting{std::string(key.fallback)});
  }
  return plain_config({"", values});
}

/// The settings that importing `command` would not bring back.
Config keys_without_flags(const Config& config, const std::string& command) {
  const Preset usual = find_preset("software", "megatron").value();
  const Preset named = find_preset("software", config.at("software.name")).value_or(usual);
  const Config implied = implied_by(command, named);
  Config missing;
  if (named.name != usual.name) missing["software.base"] = named.name;
  for (const auto& [key, text] : config) {
    // A launch rule has checked that the recipe is the preset which its flag names.
    if (key.starts_with("training.precision_recipe.")) continue;
    const bool counts = affects_launch(config, key) || key.starts_with("training.") ||
                        key.starts_with("simulation.");
    if (counts && (!implied.contains(key) || implied.at(key) != text)) missing[key] = text;
  }
  return missing;
}

/// Sets each layer key for the whole model, from the layers that have it. Megatron's `ffn_hidden`
/// is that of the dense layers, so they come last.
void add_layer_keys(const Model& model, Config& config) {
  std::vector<LayerSpec> specs = model.specs;
  std::ranges::stable_sort(specs, {},
                           [](const LayerSpec& spec) { return spec.mlp == find_layer("dense"); });
  for (const LayerSpec& spec : specs) {
    for (const Key& key : layer_keys()) {
      if (spec.takes(key.name) && (spec.has(key.name) || !is_removable(key)))
        config["model." + key.name] = layer_text(key.type, spec.number(key.name));
    }
  }
}

InputError no_flag_error(const Settings& settings, const std::string& key) {
  if (!settings.has(key))
    return settings.error(
        {"model.layer_pattern"},
        fmt::format("--emit megatron has no flags that give each layer its {}.", last_part(key)));
  return missing_flag_error(settings, "megatron", key);
}

/// Reads the command back, and refuses it by the key that makes its model another.
void check_same_model(const Settings& settings, const Model& model, const std::string& command) {
  Model read;
  try {
    Settings back = resolve_settings("", read_imported(to_config(read_launch(command, ""))));
    read = read_model(back);
  } catch (const InputError&) {
    throw no_flag_error(
        settings, settings.has("model.layer_pattern") ? "model.layer_pattern" : "model.mixer");
  }
  const auto require = [&](bool is_same, const std::string& key) {
    if (!is_same) throw no_flag_error(settings, key);
  };
  const auto compare = [&](const LayerSpec& wanted, const LayerSpec& found) {
    const std::string_view key = first_difference(wanted, found);
    require(key.empty(), layer_key_name(settings, wanted, key));
  };
  require(read.layers == model.layers, "model.layer_pattern");
  for (int layer = 0; layer < model.layers; ++layer)
    compare(model.specs[model.spec_index(layer)], read.specs[read.spec_index(layer)]);
  require(
      model.mtp_layers == 0 || first_difference(model.spec_of_mtp(), read.spec_of_mtp()).empty(),
      "model.mtp_layer_type");
  require(read.positions == model.positions, "model.positions");
  require(!model.embedding_norm, "model.embedding_norm");
  require(model.logit_softcap == 0, "model.logit_softcap");
}

/// pretrain_gpt.py would run another job than these describe.
void check_training_has_flags(const Settings& settings, const Training& training) {
  for (const auto& [is_set, key] :
       {std::pair{!training.lora_targets.empty(), settings.is_from_user("training.lora_rank")
                                                      ? "training.lora_rank"
                                                      : "training.lora_targets"},
        {settings.count_or("training.frozen_layers", 0) > 0, "training.frozen_layers"},
        {!training.frozen.empty(), "training.frozen"},
        {training.images > 0, "training.images"},
        {training.master_weights == MasterWeights::none, "training.master_weights"},
        {training.optimizer == "adafactor", "training.optimizer"}}) {
    if (is_set) throw no_flag_error(settings, key);
  }
}

/// What the flags ask for, but Megatron or the simulation does in another way.
std::vector<std::string> launch_caveats(const Scenario& scenario, const std::string& command) {
  std::vector<std::string> caveats;
  if (command.find("--rope-scaling-factor") != std::string::npos &&
      scenario.settings.number("model.rope.factor") != 8) {
    caveats.emplace_back(
        "pretrain_gpt.py takes --rope-scaling-factor but scales by 8 all the same. Pass "
        "model.rope.factor on in gpt_config_from_args.");
  }
  if (command.find("--moe-expert-rank-capacity-factor") != std::string::npos) {
    caveats.emplace_back(
        "software.sync_free needs a buffer of fixed size, so tokens beyond "
        "--moe-expert-rank-capacity-factor are dropped.");
  }
  return caveats;
}

}  // namespace
}  // namespace stepcast::megatron

namespace stepcast {

std::string megatron_flags(const Scenario& scenario, const std::vector<int>& chunk_layers,
                           std::vector<std::string>& warnings) {
  using namespace megatron;
  const Settings& settings = scenario.settings;
  const Model& model = scenario.job.model;
  refuse_sheets(settings, "--emit megatron");
  refuse_plan(settings, "--emit megatron");
  check_training_has_flags(settings, scenario.job.training);
  if (const LaunchRule* rule = broken_launch_rule(scenario.job, settings, launch_rules()))
    throw settings.error({rule->keys.front()}, rule->refusal(settings));
  Config config = plain_config(settings);
  add_layer_keys(model, config);
  const std::string command = launch_command(config, scenario.job, chunk_layers);
  check_same_model(settings, model, command);
  std::string comments;
  for (const std::string& caveat : launch_caveats(scenario, command)) {
    comments += "# " + caveat + "\n";
    warnings.push_back(caveat);
  }
  for (const auto& [key, text] : keys_without_flags(config, command)) {
    comments += fmt::format("{}{}={}\n", key_comment, key, excerpt(text, text.size()));
    if (!affects_launch(config, key)) continue;
    warnings.push_back(fmt::format(
        "{} is {}, which no flag of Megatron expresses. A comment keeps it for `import`.", key,
        excerpt(text)));
  }
  return comments + command;
}

}  // namespace stepcast
