#include "workload/model.h"
#include "scenario/keys/sections.h"

namespace stepcast {

Keys model_keys() {
  using namespace key_type;
  constexpr KeyLevel everyday = KeyLevel::everyday;
  constexpr KeyLevel pass_through = KeyLevel::pass_through;
  const ValueType width = count("1", "1048576");
  const ValueType wide = count("1", "16777216");
  const ValueType few = count("1", "65536");
  const ValueType share = number("0", "1");
  const ValueType constant = number("0", "1e9");
  // clang-format off
  return {
    {"model.name", text(), "custom model", "The model's label in results."},
    {"model.family", choice<Family>(), "", everyday,
     "Required. Sets the defaults of the architecture: `gpt` has LayerNorm, biases, GELU and learned positions, and `llama` has RMSNorm, a gated MLP and RoPE."},
    {"model.layers", count("1", "10000"), "", everyday, "Required. The number of transformer layers."},
    {"model.hidden", width, "", everyday, "Required. The hidden size, which is the width of the residual stream."},
    {"model.ffn_hidden", wide, "", everyday, "The MLP's intermediate size. The default is 4 x `hidden`."},
    {"model.heads", few, "", everyday, "Required. The number of query heads."},
    {"model.kv_heads", few, "", everyday, "The number of key and value heads. The default is `heads`."},
    {"model.head_dim", width, "", everyday, "The width of an attention head. The default is `hidden` / `heads`."},
    {"model.vocab", wide, "", everyday, "Required. The size of the vocabulary, before padding."},
    {"model.max_positions", count("1", "134217728"), "", "The number of rows in a learned position table. The default is `training.seq_len`."},
    {"model.tied_embeddings", flag(), "", "Whether the output head shares the embedding's weight. The default is true for `gpt` only."},
    {"model.dropout", flag(), "", "Whether dropout follows the embedding, the softmax and each residual branch. The default is true for `gpt` only."},
    {"model.norm", choice<Norm>(), "", "The kind of normalisation. The default is the family's."},
    {"model.positions", choice<Positions>(), "", "Whether positions come from a `learned` table or from rotary embeddings (`rope`). The default is the family's."},
    {"model.gated_mlp", flag(), "", "Whether the MLP uses SwiGLU instead of GELU. The default is the family's."},
    {"model.biases", flag(), "", "Whether linear layers have biases. The default is the family's."},
    {"model.qkv_bias", flag(), "", "Whether the query, key and value projections have biases. The default is `biases`."},
    {"model.qk_norm", flag(), "false", "Whether each head's queries and keys are normalised."},
    {"model.sliding_window", count("1", "134217728"), "", "The number of tokens that a query attends to, itself included. By default it attends to all earlier tokens."},
    {"model.kv_lora_rank", width, "", "Turns on multi-head latent attention (MLA), and gives the width of the latent vector that keys and values are projected from."},
    {"model.q_lora_rank", width, "", "With latent attention, the width of the latent vector that queries are projected from. By default they are projected directly from `hidden`."},
    {"model.rope_head_dim", width, "", "Required with latent attention. The width of the rotary part of a query or key, in addition to `head_dim`."},
    {"model.v_head_dim", width, "", "With latent attention, the width of a value head. The default is `head_dim`."},
    {"model.mtp_layers", count("0", "8"), "0", "The number of multi-token prediction layers after the last layer, as in DeepSeek-V3."},
    {"model.experts", few, "", everyday, "The number of routed experts in a mixture-of-experts layer. Without it, the model is dense."},
    {"model.top_k", few, "", everyday, "Required with `experts`. The number of experts that each token is routed to."},
    {"model.expert_ffn_hidden", wide, "", everyday, "The intermediate size of one routed expert. The default is `ffn_hidden`."},
    {"model.shared_expert_ffn_hidden", wide, "", "The total intermediate size of the shared experts, which process every token. By default there are none."},
    {"model.dense_layers", count("0", "10000"), "", "The number of layers at the start of the model that have no experts. The default is 0."},
    {"model.expert_layer_period", count("1", "10000"), "", "After the `dense_layers`, every n-th layer has experts, starting with the first. The default is 1."},
    {"model.norm_epsilon", share, "", pass_through, "The epsilon of the normalisation layers."},
    {"model.norm_zero_centered", flag(), "", pass_through, "Whether a normalisation layer scales by 1 plus its weight."},
    {"model.gelu", choice({"exact", "tanh"}), "", pass_through, "Whether an MLP without a gate uses the exact GELU or its tanh approximation."},
    {"model.hidden_dropout", share, "", pass_through, "With `dropout`, the dropout rate outside attention."},
    {"model.attention_dropout", share, "", pass_through, "The dropout rate after the softmax. Only `dropout` decides whether dropout takes time."},
    {"model.rope.theta", number("1", "1e15"), "", pass_through, "The base of the rotary frequencies, which Hugging Face calls `rope_theta`."},
    {"model.rope.fraction", share, "", pass_through, "The share of a head's channels that are rotated."},
    {"model.rope.interleaved", flag(), "", pass_through, "Whether RoPE pairs neighbouring channels, instead of channels from the two halves of a head."},
    {"model.rope.scaling", choice({"none", "linear", "llama3", "yarn", "dynamic", "longrope"}), "", pass_through, "The method that rescales the rotary frequencies for longer sequences."},
    {"model.rope.factor", constant, "", pass_through, "The factor by which RoPE scaling extends the context."},
    {"model.rope.original_positions", count("1", "1073741824"), "", pass_through, "The context length before RoPE scaling."},
    {"model.rope.low_freq_factor", constant, "", pass_through, "For `llama3` scaling, `low_freq_factor` of Hugging Face's `rope_scaling`."},
    {"model.rope.high_freq_factor", constant, "", pass_through, "For `llama3` scaling, `high_freq_factor` of Hugging Face's `rope_scaling`."},
    {"model.rope.beta_fast", constant, "", pass_through, "For `yarn` scaling, `beta_fast` of Hugging Face's `rope_scaling`."},
    {"model.rope.beta_slow", constant, "", pass_through, "For `yarn` scaling, `beta_slow` of Hugging Face's `rope_scaling`."},
    {"model.rope.mscale", constant, "", pass_through, "For `yarn` scaling, `mscale` of Hugging Face's `rope_scaling`."},
    {"model.rope.mscale_all_dim", constant, "", pass_through, "For `yarn` scaling, `mscale_all_dim` of Hugging Face's `rope_scaling`."},
    {"model.rope.attention_factor", constant, "", pass_through, "For `yarn` scaling, `attention_factor` of Hugging Face's `rope_scaling`."},
    {"model.rope.truncate", flag(), "", pass_through, "For `yarn` scaling, `truncate` of Hugging Face's `rope_scaling`."},
    {"model.router.score", choice({"softmax", "sigmoid", "sqrtsoftplus"}), "", pass_through, "The function that turns the router's logits into scores."},
    {"model.router.normalize", flag(), "", pass_through, "Whether the scores of a token's chosen experts are scaled to add up to 1."},
    {"model.router.scale", constant, "", pass_through, "The factor that multiplies the chosen experts' scores, after any normalisation."},
    {"model.router.groups", few, "", pass_through, "For group-limited routing, the number of equal groups that the experts form."},
    {"model.router.top_groups", few, "", pass_through, "For group-limited routing, the number of groups within which a token chooses its experts."},
    {"model.router.bias", flag(), "", pass_through, "Whether a bias for each expert steers the routing towards an even load."},
    {"model.router.balancing", choice({"aux_loss", "seq_aux_loss", "global_aux_loss", "sinkhorn", "quantile_balancing", "none"}), "", pass_through,
     "The load-balancing method, by its name in Megatron."},
    {"model.router.aux_loss", constant, "", pass_through, "The coefficient of the load-balancing loss."},
    {"model.sheets", path(), "", "A folder of [sharding spreadsheets](sheets.md) that describe the model, in place of a `family`."},
    {"model.attention_sheets", path(), "", "With `sheets`, another folder from which the attention sheets are taken."},
    {"model.symbols", list(), "", "With `sheets`, the values of further symbols, as in `[Din = 3072, Dstate = 16]`."},
  };
  // clang-format on
}

}  // namespace stepcast
