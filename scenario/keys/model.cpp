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
  keys.emplace_back("model.mtp_layer_type", text(), "",
                    "The one of `layer_types` that the multi-token prediction layers have. By "
                    "default they are like the last layer.");
  return keys;
}

// clang-format off
Keys vision_keys() {
  using namespace key_type;
  using Tower = VisionTower;
  constexpr Presence hidden = Presence::hidden_default;
  const ValueType width = count("1", "65536");
  return {
    {"model.vision.layers", count("1", "256"), "", member<&Tower::layers>, "Gives the model a [vision tower](guides/fine-tuning.md#images) with this many layers. It runs only with `training.images`."},
    {"model.vision.hidden", width, "", member<&Tower::hidden>, "Required with a vision tower. The width of a patch's vector."},
    {"model.vision.ffn_hidden", width, "", member<&Tower::ffn_hidden>, "Required with a vision tower. The intermediate size of its MLPs."},
    {"model.vision.heads", width, "", member<&Tower::heads>, "Required with a vision tower. The number of its attention heads."},
    {"model.vision.patch_values", width, "1536", hidden, member<&Tower::patch_values>, "The numbers in one patch: its pixels, times their channels and frames."},
    {"model.vision.merged_patches", count("1", "256"), "4", hidden, member<&Tower::merged_patches>, "The number of patches that are merged into one token of the language model."},
    {"model.vision.positions", count("0", "1048576"), "0", hidden, member<&Tower::positions>, "The number of rows in the vision tower's learned position table, if it has one."},
    {"model.vision.patch_bias", flag(), "true", hidden, member<&Tower::patch_bias>, "Whether the projection of the patches has a bias."},
    {"model.vision.gated_mlp", flag(), "false", hidden, member<&Tower::gated_mlp>, "Whether the vision tower's MLPs have a gate."},
    {"model.vision.norm", choice<Norm>(), "layernorm", hidden, member<&Tower::norm>, "The vision tower's kind of normalisation."},
    {"model.vision.window", width, "", member<&Tower::window>, "The number of patches in a window, within which the vision tower's attention stays. By default a patch sees its whole image."},
    {"model.vision.full_layers", list(), "", "With a `window`, the vision tower's layers that still see the whole image, counted from 0."},
    {"model.vision.deepstack_layers", list(), "", "The vision tower's layers whose results have mergers of their own, as in Qwen3-VL, counted from 0."},
    {"model.multimodal", flag(), "false", hidden, "Marks a model with image or audio encoders that the config doesn't describe. Results then say that only its language model runs."},
  };
}
// clang-format on

}  // namespace

Keys model_keys() {
  using namespace key_type;
  constexpr KeyLevel everyday = KeyLevel::everyday;
  constexpr KeyLevel emit_only = KeyLevel::emit_only;
  const ValueType few = count("1", "65536");
  const ValueType share = number("0", "1");
  const ValueType constant = number("0", "1e9");
  // clang-format off
  return join_keys({with_layer_keys({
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
    {"model.positions", choice<Positions>(), "", "Whether positions come from a `learned` table, from rotary embeddings (`rope`), from linear biases on attention's scores (`alibi`), or from `none` of these. The default is the family's."},
    of_layer("gated_mlp"), of_layer("biases"), of_layer("qkv_bias"), of_layer("qk_norm"),
    of_layer("sliding_window"), of_layer("kv_lora_rank"), of_layer("q_lora_rank"), of_layer("rope_head_dim"), of_layer("v_head_dim"),
    {"model.mtp_layers", count("0", "8"), "0", "The number of multi-token prediction layers after the last layer, as in DeepSeek-V3."},
    of_layer("experts"), of_layer("top_k"), of_layer("expert_ffn_hidden"), of_layer("shared_expert_ffn_hidden"),
    {"model.dense_layers", count("0", "10000"), "", "The number of layers at the start of the model that have no experts. The default is 0."},
    {"model.expert_layer_period", count("1", "10000"), "", "After the `dense_layers`, every n-th layer has experts, starting with the first. The default is 1."},
    {"model.norm_epsilon", share, "", emit_only, "The epsilon of the normalisation layers."},
    {"model.norm_zero_centered", flag(), "", emit_only, "Whether a normalisation layer scales by 1 plus its weight."},
    {"model.gelu", choice({"exact", "tanh", "quick"}), "", emit_only, "Whether GELU is exact, its tanh approximation, or the `quick` one with a sigmoid, as in gpt-oss."},
    {"model.hidden_dropout", share, "", emit_only, "With `dropout`, the dropout rate outside attention."},
    {"model.attention_dropout", share, "", emit_only, "The dropout rate after the softmax. Only `dropout` decides whether dropout takes time."},
    {"model.rope.theta", number("1", "1e15"), "", emit_only, "The base of the rotary frequencies, which Hugging Face calls `rope_theta`."},
    {"model.rope.fraction", share, "", member<&Model::rope_fraction>, "The share of a head's channels that are rotated."},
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
    {"model.router.groups", few, "", member<&Model::router_groups>, "For group-limited routing, the number of equal groups that the experts form."},
    {"model.router.top_groups", few, "", member<&Model::router_top_groups>, "For group-limited routing, the number of groups within which a token chooses its experts."},
    {"model.router.bias", flag(), "", emit_only, "Whether a bias for each expert steers the routing towards an even load."},
    {"model.router.balancing", choice({"aux_loss", "seq_aux_loss", "global_aux_loss", "sinkhorn", "quantile_balancing", "none"}), "", emit_only,
     "The load-balancing method, by its name in Megatron."},
    {"model.router.aux_loss", constant, "", emit_only, "The coefficient of the load-balancing loss."},
    {"model.sheets", path(), "", "A folder of [sharding spreadsheets](reference/sheets.md) that describe the model, in place of a `family`."},
    {"model.attention_sheets", path(), "", "With `sheets`, another folder from which the attention sheets are taken."},
    {"model.symbols", list(), "", "With `sheets`, the values of further symbols, as in `[Din = 3072, Dstate = 16]`."},
    {"model.mtp_shared", flag(), "false", Presence::hidden_default, member<&Model::mtp_shared>, "Whether all the `mtp_layers` passes use one layer's weights, as in Nemotron 3."},
    {"model.residual_streams", count("1", "16"), "1", Presence::hidden_default, member<&Model::residual_streams>,
     "The number of copies of the residual stream, which hyper-connections (mHC) read, write and mix around each mixer and MLP, as in DeepSeek-V4."},
    {"model.glu_offset", constant, "", emit_only, "The constant that a gated MLP adds to its linear half, as in gpt-oss."},
    {"model.glu_clamp", constant, "", member<&Model::glu_clamp>, "The bound to which a gated MLP clamps both its halves, as in gpt-oss."},
    {"model.embedding_norm", flag(), "false", Presence::hidden_default, member<&Model::embedding_norm>, "Whether a norm follows the embedding, as in BLOOM."},
    {"model.logit_softcap", constant, "", member<&Model::logit_softcap>, "The bound within which tanh keeps the logits, as in Gemma 2. By default they are not bounded."},
  }), vision_keys()});
  // clang-format on
}

}  // namespace stepcast
