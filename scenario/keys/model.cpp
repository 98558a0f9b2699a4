#include <algorithm>

#include "scenario/config/read_layers.h"
#include "scenario/keys/sections.h"
#include "workload/layers/layer.h"

namespace stepcast {
namespace {

Key with_prefix(const char* prefix, Key key) {
  key.name.insert(0, prefix);
  return key;
}

/// A key that a kind of layer declares, at the place that it has in stored configs.
Key of_layer(std::string_view name) { return with_prefix("model.", *find_layer_key(name)); }

/// Adds the layers' keys that have no such place, and then all of them again for each layer type.
Keys with_layer_keys(Keys keys) {
  using namespace key_type;
  const Keys of_any_type = join_keys(
      {{{"mixer", choice(layer_names(LayerPart::mixer)), "",
         "The part of a layer that mixes tokens. The default is `attention`, or `latent_attention` "
         "if `kv_lora_rank` is set."},
        {"mlp", choice(layer_names(LayerPart::mlp)), "",
         "The part of a layer that acts on each token. The default is `dense`, or `moe` if "
         "`experts` is set."}},
       layer_keys()});
  for (const Key& key : of_any_type) {
    if (std::ranges::count(keys, "model." + key.name, &Key::name) > 0) continue;
    Key& added = keys.emplace_back(with_prefix("model.", key));
    if (!added.fallback.empty()) added.presence = Presence::hidden_default;
  }
  keys.emplace_back("model.layer_types.*", ValueType{Kind::mapping}, "",
                    "A named type of layer, for `layer_pattern`. It may set any key that describes "
                    "one layer, and takes the others from the model. A size of 0 removes the "
                    "model's value, as in `sliding_window: 0`.");
  for (const Key& key : of_any_type) {
    Key& own = keys.emplace_back(with_prefix("model.layer_types.*.", key));
    own.fallback = "";
    own.level = KeyLevel::advanced;
    if (is_removable(key)) own.type.min = "0";
  }
  keys.emplace_back("model.layer_pattern", ValueType{Kind::tree}, "",
                    "The layers' types, in order. An item of the list is a name from "
                    "`layer_types`, a run such as `local*5`, or a repeated list such as "
                    "`{repeat: 8, layers: [local*5, global]}`.");
  return keys;
}

}  // namespace

Keys model_keys() {
  using namespace key_type;
  constexpr KeyLevel everyday = KeyLevel::everyday;
  constexpr KeyLevel emit_only = KeyLevel::emit_only;
  const ValueType few = count("1", "65536");
  const ValueType share = number("0", "1");
  const ValueType constant = number("0", "1e9");
  // clang-format off
  return with_layer_keys({
    {"model.name", text(), "custom model", "The model's label in results."},
    {"model.family", choice<Family>(), "", everyday,
     "Required. Sets the defaults of the architecture: `gpt` has LayerNorm, biases, GELU and learned positions, and `llama` has RMSNorm, a gated MLP and RoPE."},
    {"model.layers", count("1", "10000"), "", everyday, "The number of layers. It is required without `layer_pattern`. With one, it defaults to the pattern's length, and a multiple of that repeats the pattern."},
    {"model.hidden", count("1", "1048576"), "", everyday, "Required. The hidden size, which is the width of the residual stream."},
    of_layer("ffn_hidden"), of_layer("heads"), of_layer("kv_heads"), of_layer("head_dim"),
    {"model.vocab", count("1", "16777216"), "", everyday, "Required. The size of the vocabulary, before padding."},
    {"model.max_positions", count("1", "134217728"), "", "The number of rows in a learned position table. The default is `training.seq_len`."},
    {"model.tied_embeddings", flag(), "", "Whether the output head shares the embedding's weight. The default is true for `gpt` only."},
    of_layer("dropout"), of_layer("norm"),
    {"model.positions", choice<Positions>(), "", "Whether positions come from a `learned` table or from rotary embeddings (`rope`). The default is the family's."},
    of_layer("gated_mlp"), of_layer("biases"), of_layer("qkv_bias"), of_layer("qk_norm"),
    of_layer("sliding_window"), of_layer("kv_lora_rank"), of_layer("q_lora_rank"), of_layer("rope_head_dim"), of_layer("v_head_dim"),
    {"model.mtp_layers", count("0", "8"), "0", "The number of multi-token prediction layers after the last layer, as in DeepSeek-V3."},
    of_layer("experts"), of_layer("top_k"), of_layer("expert_ffn_hidden"), of_layer("shared_expert_ffn_hidden"),
    {"model.dense_layers", count("0", "10000"), "", "The number of layers at the start of the model that have no experts. The default is 0."},
    {"model.expert_layer_period", count("1", "10000"), "", "After the `dense_layers`, every n-th layer has experts, starting with the first. The default is 1."},
    {"model.norm_epsilon", share, "", emit_only, "The epsilon of the normalisation layers."},
    {"model.norm_zero_centered", flag(), "", emit_only, "Whether a normalisation layer scales by 1 plus its weight."},
    {"model.gelu", choice({"exact", "tanh"}), "", emit_only, "Whether an MLP without a gate uses the exact GELU or its tanh approximation."},
    {"model.hidden_dropout", share, "", emit_only, "With `dropout`, the dropout rate outside attention."},
    {"model.attention_dropout", share, "", emit_only, "The dropout rate after the softmax. Only `dropout` decides whether dropout takes time."},
    {"model.rope.theta", number("1", "1e15"), "", emit_only, "The base of the rotary frequencies, which Hugging Face calls `rope_theta`."},
    {"model.rope.fraction", share, "", emit_only, "The share of a head's channels that are rotated."},
    {"model.rope.interleaved", flag(), "", emit_only, "Whether RoPE pairs neighbouring channels, instead of channels from the two halves of a head."},
    {"model.rope.scaling", choice({"none", "linear", "llama3", "yarn", "dynamic", "longrope"}), "", emit_only, "The method that rescales the rotary frequencies for longer sequences."},
    {"model.rope.factor", constant, "", emit_only, "The factor by which RoPE scaling extends the context."},
    {"model.rope.original_positions", count("1", "1073741824"), "", emit_only, "The context length before RoPE scaling."},
    {"model.rope.low_freq_factor", constant, "", emit_only, "For `llama3` scaling, `low_freq_factor` of Hugging Face's `rope_scaling`."},
    {"model.rope.high_freq_factor", constant, "", emit_only, "For `llama3` scaling, `high_freq_factor` of Hugging Face's `rope_scaling`."},
    {"model.rope.beta_fast", constant, "", emit_only, "For `yarn` scaling, `beta_fast` of Hugging Face's `rope_scaling`."},
    {"model.rope.beta_slow", constant, "", emit_only, "For `yarn` scaling, `beta_slow` of Hugging Face's `rope_scaling`."},
    {"model.rope.mscale", constant, "", emit_only, "For `yarn` scaling, `mscale` of Hugging Face's `rope_scaling`."},
    {"model.rope.mscale_all_dim", constant, "", emit_only, "For `yarn` scaling, `mscale_all_dim` of Hugging Face's `rope_scaling`."},
    {"model.rope.attention_factor", constant, "", emit_only, "For `yarn` scaling, `attention_factor` of Hugging Face's `rope_scaling`."},
    {"model.rope.truncate", flag(), "", emit_only, "For `yarn` scaling, `truncate` of Hugging Face's `rope_scaling`."},
    {"model.router.score", choice({"softmax", "sigmoid", "sqrtsoftplus"}), "", emit_only, "The function that turns the router's logits into scores."},
    {"model.router.normalize", flag(), "", emit_only, "Whether the scores of a token's chosen experts are scaled to add up to 1."},
    {"model.router.scale", constant, "", emit_only, "The factor that multiplies the chosen experts' scores, after any normalisation."},
    {"model.router.groups", few, "", emit_only, "For group-limited routing, the number of equal groups that the experts form."},
    {"model.router.top_groups", few, "", emit_only, "For group-limited routing, the number of groups within which a token chooses its experts."},
    {"model.router.bias", flag(), "", emit_only, "Whether a bias for each expert steers the routing towards an even load."},
    {"model.router.balancing", choice({"aux_loss", "seq_aux_loss", "global_aux_loss", "sinkhorn", "quantile_balancing", "none"}), "", emit_only,
     "The load-balancing method, by its name in Megatron."},
    {"model.router.aux_loss", constant, "", emit_only, "The coefficient of the load-balancing loss."},
    {"model.sheets", path(), "", "A folder of [sharding spreadsheets](reference/sheets.md) that describe the model, in place of a `family`."},
    {"model.attention_sheets", path(), "", "With `sheets`, another folder from which the attention sheets are taken."},
    {"model.symbols", list(), "", "With `sheets`, the values of further symbols, as in `[Din = 3072, Dstate = 16]`."},
  });
  // clang-format on
}

}  // namespace stepcast
