#include "tools/frameworks/megatron/definition.h"

#include <cmath>

#include "core/lists.h"
#include "core/plain_text.h"
#include "core/text.h"
#include "tools/frameworks/megatron/mapping.h"

namespace stepcast::megatron {
namespace {

/// What a model must have for a key to apply.
enum class Part : std::uint8_t { any, rope, linear, llama3, yarn, plain_yarn, experts, groups };
enum class Form : std::uint8_t { number, whole, on_off, name };

struct KeyFlagPair {
  Part part;
  const char* key;
  const char* flag;
  Form form = Form::number;
};

// clang-format off
constexpr std::array<KeyFlagPair, 22> key_flag_pairs{{
    {Part::any, "model.norm_epsilon", "norm-epsilon"},
    {Part::any, "model.norm_zero_centered", "apply-layernorm-1p", Form::on_off},
    {Part::any, "model.glu_clamp", "activation-func-clamp-value"},
    {Part::any, "model.glu_offset", "glu-linear-offset"},
    {Part::rope, "model.rope.theta", "rotary-base", Form::whole},
    {Part::rope, "model.rope.fraction", "rotary-percent"},
    {Part::rope, "model.rope.interleaved", "rotary-interleaved", Form::on_off},
    {Part::linear, "model.rope.factor", "rotary-seq-len-interpolation-factor", Form::whole},
    {Part::llama3, "model.rope.factor", "rope-scaling-factor"},
    {Part::yarn, "model.rope.factor", "rotary-scaling-factor"},
    {Part::yarn, "model.rope.mscale", "mscale"},
    {Part::yarn, "model.rope.mscale_all_dim", "mscale-all-dim"},
    {Part::plain_yarn, "model.rope.original_positions", "yarn-original-max-position-embeddings", Form::whole},
    {Part::plain_yarn, "model.rope.beta_fast", "yarn-beta-fast"},
    {Part::plain_yarn, "model.rope.beta_slow", "yarn-beta-slow"},
    {Part::experts, "model.router.score", "moe-router-score-function", Form::name},
    {Part::experts, "model.router.scale", "moe-router-topk-scaling-factor"},
    {Part::experts, "model.router.bias", "moe-router-enable-expert-bias", Form::on_off},
    {Part::experts, "model.router.balancing", "moe-router-load-balancing-type", Form::name},
    {Part::experts, "model.router.aux_loss", "moe-aux-loss-coeff"},
    {Part::groups, "model.router.groups", "moe-router-num-groups", Form::whole},
    {Part::groups, "model.router.top_groups", "moe-router-group-topk", Form::whole},
}};
// clang-format on

std::string value_in(const Config& config, const std::string& key, const char* fallback = "") {
  return config.contains(key) ? config.at(key) : fallback;
}

bool has_part(const Config& config, Part part) {
  const bool rope = value_in(config, "model.positions") == "rope";
  const bool latent = config.contains("model.kv_lora_rank");
  const std::string scaling = rope ? value_in(config, "model.rope.scaling") : "";
  switch (part) {
    case Part::any:
      return true;
    case Part::rope:
      return rope;
    case Part::linear:
      return scaling == "linear" && !latent;
    case Part::llama3:
      return scaling == "llama3" && !latent;
    case Part::yarn:
      return scaling == "yarn";
    case Part::plain_yarn:
      return scaling == "yarn" && !latent;
    case Part::experts:
      return config.contains("model.experts");
    case Part::groups:
      return value_in(config, "model.router.groups", "1") != "1";
  }
  return false;
}

void add_position_flags(const Config& config, std::vector<std::string>& flags) {
  if (value_in(config, "model.positions") == "none")
    flags.emplace_back("position-embedding-type none");
  if (!has_part(config, Part::rope)) return;
  const bool plain_yarn = has_part(config, Part::plain_yarn);
  flags.emplace_back(plain_yarn ? "position-embedding-type yarn" : "position-embedding-type rope");
  if (has_part(config, Part::yarn) && !plain_yarn) flags.emplace_back("rope-type yarn");
  if (has_part(config, Part::llama3)) flags.emplace_back("use-rope-scaling");
  if (plain_yarn && value_in(config, "model.rope.truncate") == "false")
    flags.emplace_back("no-yarn-correction-range-round-to-int");
}

/// The values that no flag changes are spelt out.
void map_rope_scaling(Mapping& m) {
  Flags& flags = m.flags;
  const auto set = [&](const char* name, const auto& value) {
    m.set(std::string("model.rope.") + name, value);
  };
  if (flags.has("multi-latent-attention")) {
    // At a factor of 1, yarn is plain rope.
    if (flags.text("rope-type", "yarn") != "yarn" || flags.number("rotary-scaling-factor", 1) == 1)
      return;
    set("scaling", "yarn");
    set("original_positions", 4096);
    set("beta_fast", 32);
    set("beta_slow", 1);
    set("truncate", true);
  } else if (flags.text("position-embedding-type", "") == "yarn") {
    set("scaling", "yarn");
    set("truncate", !flags.has("no-yarn-correction-range-round-to-int"));
  } else if (flags.has("use-rope-scaling")) {
    set("scaling", "llama3");
    set("factor", 8);
    set("original_positions", 8192);
    set("low_freq_factor", 1);
    set("high_freq_factor", 4);
  } else if (flags.has("rotary-seq-len-interpolation-factor")) {
    set("scaling", "linear");
  }
}

void map_key_flag_pair(Mapping& m, const KeyFlagPair& each) {
  static const std::vector<std::string> names{
      "softmax",         "sigmoid",  "sqrtsoftplus",      "none", "aux_loss", "seq_aux_loss",
      "global_aux_loss", "sinkhorn", "quantile_balancing"};
  if (!m.flags.has(each.flag)) return;
  if (each.form == Form::on_off) return m.set(each.key, true, each.flag);
  const std::string text = m.flags.text(each.flag, "");
  // Several balancing losses at once, or a fork's own names.
  if (each.form == Form::name ? !contains(names, text) : split(text, " ").size() > 1)
    return m.unmodelled(fmt::format("--{} {}", each.flag, excerpt(text)));
  if (each.form == Form::name) return m.set(each.key, text, each.flag);
  // A log lists this one for every model.
  if (each.key == std::string_view("model.glu_offset") && m.flags.number(each.flag, 0) == 0) return;
  m.set(each.key, m.flags.number(each.flag, 0), each.flag);
}

/// What `has_part` asks about, as far as it has been mapped.
Config mapped_parts(const Mapping& m) {
  Config config;
  for (const ImportedValue& value : m.config.values) {
    if (!value.text.empty()) config[value.key] = value.text;
  }
  config.try_emplace("model.positions", value_in(config, "model.family") == "llama" ? "rope" : "");
  if (config.contains("model.experts") && m.flags.all().contains("moe-router-group-topk") &&
      m.flags.all().contains("moe-router-num-groups") &&
      m.flags.all().at("moe-router-num-groups").text() != "-1")
    config["model.router.groups"] = m.flags.all().at("moe-router-num-groups").text();
  return config;
}

}  // namespace

bool defines_model(const Config& config, const std::string& key) {
  if (key == "model.gelu") return value_in(config, "model.activation") == "gelu";
  if (key == "model.router_linear_bias") return has_part(config, Part::experts);
  if (key == "model.hidden_dropout") return value_in(config, "model.dropout") == "true";
  if (key.ends_with("groups")) return has_part(config, Part::groups);
  if (!key.starts_with("model.rope."))
    return key.starts_with("model.norm_") || key.starts_with("model.router.") ||
           key == "model.attention_dropout";
  const bool is_of_scaling =
      key != "model.rope.theta" && key != "model.rope.fraction" && key != "model.rope.interleaved";
  return has_part(config, Part::rope) &&
         (!is_of_scaling || value_in(config, "model.rope.scaling", "none") != "none");
}

std::vector<std::string> definition_flags(const Config& config) {
  std::vector<std::string> flags;
  add_position_flags(config, flags);
  for (const KeyFlagPair& each : key_flag_pairs) {
    if (!config.contains(each.key) || !has_part(config, each.part)) continue;
    const std::string& text = config.at(each.key);
    if (each.form == Form::whole) {
      flags.push_back(fmt::format("{} {}", each.flag, std::llround(std::stod(text))));
    } else if (each.form != Form::on_off) {
      flags.push_back(fmt::format("{} {}", each.flag, text));
    } else if (text == "true") {
      flags.emplace_back(each.flag);
    }
  }
  // A softmax over one chosen expert would be constant, so Megatron insists on it there.
  if (has_part(config, Part::experts) &&
      value_in(config, "model.router.score", "softmax") == "softmax" &&
      (value_in(config, "model.router.normalize") == "false" || config.at("model.top_k") == "1"))
    flags.emplace_back("moe-router-pre-softmax");
  return flags;
}

void map_definition(Mapping& m) {
  if (has_part(mapped_parts(m), Part::rope))
    m.derive_if_certain("model.rope.scaling", [&] { map_rope_scaling(m); });
  const Config parts = mapped_parts(m);
  for (const KeyFlagPair& each : key_flag_pairs) {
    if (has_part(parts, each.part))
      m.derive_if_certain(each.key, [&] { map_key_flag_pair(m, each); });
  }
  if (!has_part(parts, Part::experts)) return;
  m.derive_if_certain("model.router.normalize", [&] {
    const bool softmax = m.flags.text("moe-router-score-function", "softmax") == "softmax";
    const bool before_the_choice = m.flags.has("moe-router-pre-softmax") && softmax;
    m.set("model.router.normalize", !before_the_choice && value_in(parts, "model.top_k") != "1");
  });
}

}  // namespace stepcast::megatron
