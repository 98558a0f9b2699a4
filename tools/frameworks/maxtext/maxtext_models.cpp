// The layers of each `decoder_block` are those in MaxText's models/.

#include <bit>

#include "core/lists.h"
#include "formats/imported_layers.h"
#include "tools/frameworks/maxtext/mapping.h"

namespace stepcast::maxtext {
namespace {

/// A size, which `global_parameter_scale` doubles in turn with the others (configs/types.py:2857).
std::int64_t scaled_size(Translation& t, const std::string& field, std::int64_t fallback,
                         int turn) {
  const std::int64_t scale = t.fields.count("global_parameter_scale", 1);
  if (!std::has_single_bit(static_cast<std::uint64_t>(scale)))
    throw t.fields.error("global_parameter_scale", "but it must be a power of two.");
  const int doublings = (std::countr_zero(static_cast<std::uint64_t>(scale)) + 2 - turn) / 3;
  return product_of({t.fields.count(field, fallback), std::int64_t{1} << doublings});
}

void copy_size(Translation& t, const std::string& key, const std::string& field, int fallback) {
  if (const std::int64_t size = t.fields.count(field, fallback, -1); size > 0)
    t.set("model." + key, size, field);
}

void map_maxtext_sizes(Translation& t, const std::string& block) {
  const auto set_scaled = [&](const std::string& key, const std::string& field, int usual,
                              int turn) {
    // Each of Gemma 2's blocks is two layers.
    const int factor = key == "layers" && block == "gemma2" ? 2 : 1;
    t.set("model." + key, factor * scaled_size(t, field, usual, turn), field);
  };
  set_scaled("layers", "base_num_decoder_layers", 16, 2);
  set_scaled("hidden", "base_emb_dim", 2048, 1);
  set_scaled("heads", "base_num_query_heads", 16, 0);
  set_scaled("ffn_hidden", "base_mlp_dim", 7168, 0);
  copy_size(t, "vocab", "vocab_size", 32000);
  copy_size(t, "mtp_layers", "mtp_num_layers", 0);
  t.set("model.tied_embeddings", t.fields.flag("logits_via_embedding"), "logits_via_embedding");
  if (block != "deepseek") {
    set_scaled("kv_heads", "base_num_kv_heads", 16, 0);
    return copy_size(t, "head_dim", "head_dim", 128);
  }
  copy_size(t, "head_dim", "qk_nope_head_dim", 128);
  copy_size(t, "rope_head_dim", "qk_rope_head_dim", 64);
  copy_size(t, "v_head_dim", "v_head_dim", 128);
  copy_size(t, "kv_lora_rank", "kv_lora_rank", 512);
  copy_size(t, "q_lora_rank", "q_lora_rank", 0);
}

void map_maxtext_experts(Translation& t, const std::string& block) {
  if (t.fields.count("num_experts", 1) == 1) return;
  if (!contains(std::array{"mixtral", "qwen3_moe", "qwen3_next", "deepseek", "gpt_oss", "llama4"},
                block))
    throw t.fields.error("num_experts", "but decoder_block " + block + " has no experts.");
  // Older versions have one width for both kinds of MLP.
  const std::string field =
      t.fields.count_or_rest("base_moe_mlp_dim", -1) < 0 ? "base_mlp_dim" : "base_moe_mlp_dim";
  const std::int64_t width = scaled_size(t, field, 7168, 0);
  copy_size(t, "experts", "num_experts", 1);
  copy_size(t, "top_k", "num_experts_per_tok", 1);
  t.set("model.expert_ffn_hidden", width, field);
  const std::int64_t shared = t.fields.count("shared_experts", 0, 0);
  if (shared > 0 && (block == "deepseek" || block == "llama4" || block == "qwen3_next"))
    t.set("model.shared_expert_ffn_hidden", product_of({shared, width}), "shared_experts");
  if (block != "deepseek") return;
  copy_size(t, "dense_layers", "first_num_dense_layers", 0);
  copy_size(t, "router.groups", "n_routing_groups", -1);
  copy_size(t, "router.top_groups", "topk_routing_group", -1);
}

void map_maxtext_style(Translation& t, const std::string& block) {
  const auto set_if = [&](bool holds, std::string_view keys) {
    if (holds) t.set_all("model", keys, "decoder_block");
  };
  const std::vector<std::string> activations = t.fields.list("mlp_activations", "silu,linear");
  if (activations.empty() || activations.size() > 2)
    throw t.fields.error("mlp_activations", "but only one or two are modelled.");
  t.set("model.family", block == "gpt3" ? "gpt" : "llama");
  t.set("model.gated_mlp", activations.size() == 2, "mlp_activations");
  t.set("model.activation", activations[0] == "silu" ? "silu" : "gelu", "mlp_activations");
  set_if(block == "gpt3", "dropout=false");
  if (block == "gpt3") copy_size(t, "max_positions", "trainable_position_size", -1);
  set_if(block == "qwen2" && t.fields.flag("attention_bias"), "qkv_bias=true");
  set_if(block == "gemma3" || (block.starts_with("qwen") && t.fields.flag("use_qk_norm")),
         "qk_norm=true");
  set_if(block == "gemma2" || block == "gemma3", "norm_position=both");
  set_if(block == "gpt_oss", "sinks=true biases=true router_linear_bias=true glu_clamp=7");
  if (const double cap = t.fields.number("final_logits_soft_cap", 0); cap > 0)
    t.set("model.logit_softcap", cap, "final_logits_soft_cap");
  if (block != "qwen3_next") return;
  set_if(true, "qk_norm=true output_gate=true shared_expert_gate=true");
  t.set("model.rope.fraction", t.fields.number("partial_rotary_factor", 1));
  copy_size(t, "linear_key_heads", "gdn_num_key_heads", 16);
  copy_size(t, "linear_value_heads", "gdn_num_value_heads", 32);
  copy_size(t, "linear_key_dim", "gdn_key_head_dim", 128);
  copy_size(t, "linear_value_dim", "gdn_value_head_dim", 128);
  copy_size(t, "conv_kernel", "gdn_conv_kernel_dim", 4);
}

/// Layers count from 1 here, as in the periods of MaxText's models.
ImportedLayer maxtext_layer(Translation& t, const std::string& block, int number) {
  ImportedLayer layer{"global", "attention",
                      t.config.find("model.experts") != nullptr ? "moe" : "dense"};
  const auto add = [&](const std::string& key, const std::string& text) {
    layer.keys[key] = {key, text, t.fields.place("decoder_block")};
  };
  if (block == "qwen3_next") {
    if (number % t.fields.count("inhomogeneous_layer_cycle_interval", 1) != 0)
      layer = {"linear", "gated_delta_net", layer.mlp};
  } else if (block != "llama4") {
    if (number % (block == "gemma3" ? 6 : 2) == 0) return layer;
    layer.name = "local";
    add("sliding_window", t.fields.text("sliding_window_size", "0"));
  } else {
    const std::int64_t period = t.fields.count_or_rest("nope_layer_interval", -1);
    if (period > 0 && number % period == 0) {
      add("rotary", "false");
    } else {
      layer.name = "chunked";
      add("attention_chunk", t.fields.text("chunk_attn_window_size", "0"));
      if (t.fields.flag("use_qk_norm")) add("qk_norm", "true");
      if (t.fields.flag("use_qk_norm")) add("qk_norm_style", "weightless");
    }
    if (number % t.fields.count("interleave_moe_layer_step", 1) != 0)
      layer = {layer.name + "-dense", layer.mixer, "dense", layer.keys};
  }
  return layer;
}

void map_maxtext_layers(Translation& t, const std::string& block) {
  if (!contains(std::array{"gemma2", "gemma3", "gpt_oss", "llama4", "qwen3_next"}, block)) return;
  const std::int64_t count = std::stoll(t.config.find("model.layers")->text);
  if (count > max_model_layers)
    throw t.fields.error("base_num_decoder_layers", "which makes more layers than are modelled.");
  std::vector<ImportedLayer> layers;
  for (int number = 1; number <= count; ++number) layers.push_back(maxtext_layer(t, block, number));
  set_layers(t.config, layers, std::nullopt, t.fields.place("decoder_block"));
}

}  // namespace

void map_model(Translation& t) {
  t.fields.text(unknown_model_field);
  const std::string block = t.fields.meaning(
      "decoder_block", "llama2",
      "llama2=llama2 mistral=llama2 mixtral=mixtral llama4=llama4 deepseek=deepseek gemma=llama2 "
      "gemma2=gemma2 gemma3=gemma3 gpt3=gpt3 gpt_oss=gpt_oss qwen2=qwen2 qwen3=qwen3 "
      "qwen3_moe=qwen3_moe qwen3_next=qwen3_next");
  // A model is mapped whole or not at all, because a missing key would take its default.
  Translation whole = t;
  map_maxtext_sizes(whole, block);
  map_maxtext_style(whole, block);
  map_maxtext_experts(whole, block);
  map_maxtext_layers(whole, block);
  if (const std::string name = whole.fields.text("model_name", "default"); name != "default")
    whole.set("model.name", name);
  t.fields = std::move(whole.fields);
  t.config = std::move(whole.config);
}

}  // namespace stepcast::maxtext
