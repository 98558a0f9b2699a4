#include "tools/frameworks/emit.h"

#include <fmt/format.h>

#include "core/lists.h"
#include "core/plain_text.h"
#include "core/quantity.h"
#include "scenario/config/document.h"
#include "scenario/config/presets.h"
#include "scenario/config/read_layers.h"
#include "scenario/config/read_plan.h"
#include "scenario/config/read_sheets.h"
#include "scenario/config/read_training.h"
#include "scenario/config/schema.h"
#include "scenario/launch_rules.h"
#include "tools/frameworks/megatron/definition.h"
#include "tools/frameworks/megatron/from_config.h"
#include "tools/frameworks/megatron/launch.h"
#include "tools/frameworks/megatron/to_config.h"
#include "workload/layers/layer.h"

namespace stepcast {
namespace {

using Kind = ValueType::Kind;
using megatron::Config;

std::string usual_spelling(const ValueType& type, const std::string& text) {
  if (type.kind == Kind::flag) return parse_flag(text) ? "true" : "false";
  if (type.kind == Kind::count) return std::to_string(parse_count(text));
  if (type.kind == Kind::number) return fmt::format("{}", parse_number(text));
  for (const std::string& choice : type.choices) {
    if (same_name(choice, text)) return choice;
  }
  return text;
}

Config config_of(const Settings& settings) {
  Config config;
  for (const Key& key : config_keys()) {
    if (!settings.has(key.name)) continue;
    config.emplace(key.name, usual_spelling(key.type, settings.text(key.name)));
  }
  return config;
}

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
  return key == "training.routing_skew" || key == "parallel.placement" ||
         megatron::defines_model(config, key);
}

/// What importing `command` gives, over the profile that it is to name.
Config implied_by(const std::string& command, const Preset& named) {
  Settings::Map values = profile(named);
  values.merge(profile(find_preset("software", "megatron").value()));
  values.try_emplace("software.pp_overlap", Setting{"false"});  // As under plain 1F1B.
  values["training.routing_skew"] = {"1"};
  for (const char* key :
       {"model.norm_zero_centered", "model.rope.interleaved", "model.router.bias"})
    values[key] = {"false"};
  for (const ImportedValue& value : megatron::to_config(megatron::read_launch(command, "")).values)
    values[value.key] = {value.text};
  const bool drops = parse_flag(values.at("model.dropout").text);
  for (const char* key : {"model.hidden_dropout", "model.attention_dropout"})
    values.try_emplace(key, Setting{drops ? "0.1" : "0"});
  for (const Key& key : config_keys()) {
    if (!key.fallback.empty())
      values.try_emplace(std::string(key.name), Setting{std::string(key.fallback)});
  }
  return config_of({"", values});
}

/// The settings that importing `command` would not bring back.
Config keys_without_flags(const Config& config, const std::string& command) {
  const Preset usual = find_preset("software", "megatron").value();
  const Preset named = find_preset("software", config.at("software.name")).value_or(usual);
  const Config implied = implied_by(command, named);
  Config missing;
  if (named.name != usual.name) missing["software.base"] = named.name;
  for (const auto& [key, text] : config) {
    const bool counts = affects_launch(config, key) || key.starts_with("training.") ||
                        key.starts_with("simulation.");
    if (counts && (!implied.contains(key) || implied.at(key) != text)) missing[key] = text;
  }
  return missing;
}

/// The flags are written from the plain keys, to which a pattern of layer types must reduce.
Settings plain_settings(const Scenario& scenario) {
  const Settings& settings = scenario.settings;
  if (!settings.has("model.layer_pattern")) return settings;
  if (const auto plain = with_plain_layer_keys(settings, scenario.job.model)) return *plain;
  throw settings.error({"model.layer_pattern"},
                       "--emit megatron has no flags for this model.layer_pattern. Its layers may "
                       "differ only in having experts, as dense_layers and expert_layer_period "
                       "place them.");
}

void check_layers_have_flags(const Settings& settings, const Model& model) {
  const auto refuse = [&](const std::string& key) {
    throw settings.error({key}, fmt::format("{} is {}, which --emit megatron has no flag for.", key,
                                            excerpt(settings.text(key))));
  };
  const std::vector<std::string> written = split(
      "norm biases dropout heads kv_heads head_dim qkv_bias qk_norm sliding_window kv_lora_rank "
      "q_lora_rank rope_head_dim v_head_dim ffn_hidden gated_mlp experts top_k expert_ffn_hidden "
      "shared_expert_ffn_hidden",
      " ");
  const LayerSpec layer =
      std::ranges::max(model.specs, {}, [](const LayerSpec& spec) { return spec["experts"]; });
  for (const Key& key : layer_keys()) {
    const std::string name = "model." + key.name;
    if (layer.has(key.name) && settings.has(name) && !contains(written, key.name)) refuse(name);
  }
  if (layer.mixer != find_layer(layer.has("kv_lora_rank") ? "latent_attention" : "attention"))
    refuse("model.mixer");
  if (layer.mlp != find_layer(layer.has("experts") ? "moe" : "dense")) refuse("model.mlp");
}

/// What the flags ask for, but Megatron or the simulation does in another way.
std::vector<std::string> launch_caveats(const Scenario& scenario, const std::string& command) {
  std::vector<std::string> caveats;
  if (scenario.job.training.offloads_optimizer())
    caveats.push_back(fmt::format("not modelled: {}", megatron::update_on_the_cpu));
  if (command.find("--rope-scaling-factor") != std::string::npos &&
      scenario.settings.number("model.rope.factor") != 8) {
    caveats.emplace_back(
        "pretrain_gpt.py takes --rope-scaling-factor but scales by 8 all the same. Pass "
        "model.rope.factor on in gpt_config_from_args.");
  }
  return caveats;
}

}  // namespace

std::string megatron_flags(const Scenario& scenario, const std::vector<int>& chunk_layers,
                           std::vector<std::string>& warnings) {
  const Settings settings = plain_settings(scenario);
  refuse_sheets(settings, "--emit megatron");
  refuse_plan(settings, "--emit megatron");
  check_layers_have_flags(settings, scenario.job.model);
  if (const LaunchRule* rule = broken_launch_rule(scenario.job, settings))
    throw settings.error({rule->keys.front()}, rule->refusal(settings));
  if (const auto& recipe = scenario.job.training.recipe; recipe && *recipe != default_recipe()) {
    throw settings.error({"training.precision_recipe.type"},
                         "--emit megatron writes only the recipe delayed, and "
                         "training.precision_recipe is another.");
  }
  const Config config = config_of(settings);
  const std::string command = megatron::launch_command(config, chunk_layers);
  std::string comments;
  for (const std::string& caveat : launch_caveats(scenario, command)) {
    comments += "# " + caveat + "\n";
    warnings.push_back(caveat);
  }
  for (const auto& [key, text] : keys_without_flags(config, command)) {
    comments += fmt::format("{}{}={}\n", megatron::key_comment, key, excerpt(text, text.size()));
    if (!affects_launch(config, key)) continue;
    warnings.push_back(fmt::format(
        "{} is {}, which no flag of Megatron expresses. A comment keeps it for `import`.", key,
        excerpt(text)));
  }
  return comments + command;
}

}  // namespace stepcast
