#include <fmt/format.h>

#include "scenario/config/checks.h"
#include "scenario/config/read_job.h"

namespace stepcast {
namespace {

bool flag_or(Settings& settings, const std::string& key, bool fallback) {
  settings.set_default(key, fallback ? "true" : "false");
  return settings.flag(key);
}

int count_or(Settings& settings, const std::string& key, int fallback) {
  settings.set_default(key, std::to_string(fallback));
  return settings.count(key);
}

int count_or_zero(const Settings& settings, std::string_view key) {
  return settings.has(key) ? settings.count(key) : 0;
}

Style read_style(Settings& settings, Family family) {
  Style style = Style::of(family);
  settings.set_default("model.norm", std::string(name_of(style.norm)));
  settings.set_default("model.positions", std::string(name_of(style.positions)));
  style.norm = settings.choice<Norm>("model.norm");
  style.positions = settings.choice<Positions>("model.positions");
  style.gated_mlp = flag_or(settings, "model.gated_mlp", style.gated_mlp);
  style.biases = flag_or(settings, "model.biases", style.biases);
  style.qkv_bias = flag_or(settings, "model.qkv_bias", style.biases);
  style.qk_norm = settings.flag("model.qk_norm");
  return style;
}

int read_max_positions(Settings& settings, Positions positions) {
  const std::string key = "model.max_positions";
  const int seq_len = settings.count("training.seq_len");
  if (positions != Positions::learned) {
    forbid(settings, {key}, "learned positions");
    return seq_len;
  }
  if (count_or(settings, key, seq_len) >= seq_len) return settings.count(key);
  throw settings.error({"training.seq_len", key},
                       fmt::format("training.seq_len is {}, but {} is only {}. Raise that too.",
                                   seq_len, key, settings.count(key)));
}

LatentAttention read_latent_attention(Settings& settings, const Model& model) {
  if (!settings.has("model.kv_lora_rank")) {
    forbid(settings, {"model.q_lora_rank", "model.rope_head_dim", "model.v_head_dim"},
           "model.kv_lora_rank");
    return {};
  }
  const Style& style = model.style;
  if (model.kv_heads != model.heads || style.positions != Positions::rope || style.qkv_bias ||
      style.qk_norm) {
    throw settings.error(
        {"model.kv_lora_rank", "model.kv_heads", "model.positions", "model.qkv_bias",
         "model.qk_norm"},
        "latent attention (model.kv_lora_rank) needs kv_heads equal to heads, rope positions, and "
        "neither qkv_bias nor qk_norm. It normalises its latent vectors itself.");
  }
  return {settings.count("model.kv_lora_rank"), count_or_zero(settings, "model.q_lora_rank"),
          settings.count("model.rope_head_dim"),
          count_or(settings, "model.v_head_dim", model.head_dim)};
}

Experts read_experts(Settings& settings, const Model& model) {
  if (!settings.has("model.router.groups"))
    forbid(settings, {"model.router.top_groups"}, "model.router.groups");
  if (!settings.has("model.experts")) {
    forbid(settings,
           {"model.top_k", "model.expert_ffn_hidden", "model.shared_expert_ffn_hidden",
            "model.dense_layers", "model.expert_layer_period", "parallel.expert_tp",
            "training.routing_skew", "training.capacity_factor", "model.router.score",
            "model.router.normalize", "model.router.scale", "model.router.groups",
            "model.router.bias", "model.router.balancing", "model.router.aux_loss"},
           "model.experts");
    return {};
  }
  if (settings.has("model.router.groups"))
    settings.set_default("model.router.top_groups", settings.text("model.router.groups"));
  const Experts experts{settings.count("model.experts"),
                        settings.count("model.top_k"),
                        count_or(settings, "model.expert_ffn_hidden", model.ffn_hidden),
                        count_or_zero(settings, "model.shared_expert_ffn_hidden"),
                        count_or(settings, "model.dense_layers", 0),
                        count_or(settings, "model.expert_layer_period", 1)};
  check_top_k(settings, experts);
  if (experts.dense_layers >= model.layers) {
    throw settings.error(
        {"model.dense_layers", "model.layers"},
        fmt::format(
            "model.dense_layers is {}, which leaves none of the {} layers with experts. Lower it.",
            experts.dense_layers, model.layers));
  }
  return experts;
}

}  // namespace

void check_top_k(const Settings& settings, const Experts& experts) {
  if (experts.top_k <= experts.count) return;
  throw settings.error({"model.top_k", "model.experts"},
                       fmt::format("model.top_k is {}, but there are only {} experts. Lower it.",
                                   experts.top_k, experts.count));
}

Model read_model(Settings& settings) {
  const auto family = settings.choice<Family>("model.family");
  Model model{.style = read_style(settings, family),
              .layers = settings.count("model.layers"),
              .hidden = settings.count("model.hidden"),
              .heads = settings.count("model.heads"),
              .vocab = settings.count("model.vocab"),
              .sliding_window = count_or_zero(settings, "model.sliding_window"),
              .mtp_layers = settings.count("model.mtp_layers")};
  if (!settings.has("model.head_dim"))
    require_divisor(settings, "model.heads", "model.hidden", " Or give model.head_dim.");
  model.head_dim = count_or(settings, "model.head_dim", model.hidden / model.heads);
  model.ffn_hidden = count_or(settings, "model.ffn_hidden", 4 * model.hidden);
  model.kv_heads = count_or(settings, "model.kv_heads", model.heads);
  require_divisor(settings, "model.kv_heads", "model.heads");
  model.tied_embeddings = flag_or(settings, "model.tied_embeddings", family == Family::gpt);
  model.dropout = flag_or(settings, "model.dropout", family == Family::gpt);
  model.max_positions = read_max_positions(settings, model.style.positions);
  model.latent = read_latent_attention(settings, model);
  model.experts = read_experts(settings, model);
  return model;
}

}  // namespace stepcast
