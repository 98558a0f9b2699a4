// DeepSeek's multi-head latent attention: keys and values come from a narrow latent vector.

#include <fmt/format.h>

#include "workload/layers/kinds/attention.h"
#include "workload/layers/kinds/latent_attention.h"
#include "workload/ops/concat.h"
#include "workload/ops/repeat.h"
#include "workload/ops/rope.h"

namespace stepcast {
namespace latent_attention {
namespace {

/// Marks the operators from the latent vectors to the whole queries, keys and values.

void resolve(LayerConfig& config) {
  if (config["kv_heads"] != config["heads"] || config["qkv_bias"] != 0 || config["qk_norm"] != 0 ||
      static_cast<Positions>(config["positions"]) != Positions::rope) {
    throw config.error({"kv_lora_rank", "kv_heads", "positions", "qkv_bias", "qk_norm"},
                       fmt::format("latent attention ({}) needs kv_heads equal to heads, rope "
                                   "positions, and neither qkv_bias nor qk_norm. It normalises its "
                                   "latent vectors itself.",
                                   config.full_name("kv_lora_rank")));
  }
  attention::refuse_keys(config, {"output_gate", "value_norm", "values_from_keys"},
                         "latent attention");
  config.require({"kv_lora_rank", "rope_head_dim"});
  config.set_default("v_head_dim", config["head_dim"]);
}

/// Only a part of each query and key is rotated, and all heads share that part of the key.
Tensor forward(LayerBuilder& g, Tensor x) {
  const LayerSpec& spec = g.spec;
  const auto [heads, plain, rotated, joined] = head_dims(g, spec["head_dim"]);
  const Dim one = spec["heads"] == 1 ? heads : g.dim("shared_head", 1, Split::replicated);

  const Tensor for_q = spec.has("q_lora_rank") ? g.latent("q_latent", x, spec["q_lora_rank"]) : x;
  int first = length(g.graph().ops);
  const Tensors q =
      g.linears(for_q, {{"query", {heads, plain}}, {"query_rope", {heads, rotated}}}, false);
  const Tensor q_rotated = ops::rope(g, q[1]);
  g.tag_since(first, up_projection_tag);

  const Dim value_dim = g.dim("value_dim", spec["v_head_dim"], Split::replicated);
  const Tensor for_kv = g.latent("kv_latent", x, spec["kv_lora_rank"]);
  first = length(g.graph().ops);
  const Tensors kv =
      g.linears(for_kv, {{"key", {heads, plain}}, {"value", {heads, value_dim}}}, false);
  g.tag_since(first, up_projection_tag);
  const Tensor shared_key = g.linear("key_rope", x, {one, rotated}, false);

  first = length(g.graph().ops);
  const Tensor k_rotated = ops::rope(g, shared_key);
  const Tensor query = ops::concat(g, q[0], q_rotated, joined);
  const Tensor key = ops::concat(g, kv[0], ops::repeat(g, k_rotated, one, heads), joined);
  g.tag_since(first, up_projection_tag);
  return attention::attend(g, query, key, kv[1]);
}

void shrink(LayerSpec& spec, const ShrinkTarget& target) {
  spec.set("kv_lora_rank", target.fit(5, {"kv_latent"}));
  spec.set("q_lora_rank", target.fit(std::min(spec["q_lora_rank"], 6), {"q_latent"}));
  spec.set("rope_head_dim", target.fit(2, {"rope_dim", "qk_dim"}));
  spec.set("v_head_dim", target.fit(3, {"value_dim"}));
}

}  // namespace

HeadDims head_dims(LayerBuilder& g, int unrotated) {
  const LayerSpec& spec = g.spec;
  return {g.dim("heads", spec["heads"], Split::tp),
          g.dim("head_dim", spec["head_dim"], Split::replicated),
          g.dim("rope_dim", spec["rope_head_dim"], Split::replicated),
          g.dim("qk_dim", unrotated + spec["rope_head_dim"], Split::replicated)};
}

}  // namespace latent_attention

LayerKind latent_attention_layer() {
  const ValueType width = key_type::count("1", "1048576");
  return {.name = "latent_attention",
          .part = LayerPart::mixer,
          .extends = "attention",
          .implied_by = "kv_lora_rank",
          .keys = {{"kv_lora_rank", width, "",
                    "Turns on multi-head latent attention (MLA), and gives the width of the latent "
                    "vector that keys and values are projected from."},
                   {"q_lora_rank", width, "",
                    "With latent attention, the width of the latent vector that queries are "
                    "projected from. By default they are projected directly from `hidden`."},
                   {"rope_head_dim", width, "",
                    "Required with latent attention. The width of the rotary part of a query or "
                    "key, in addition to `head_dim`."}},
          .resolve = latent_attention::resolve,
          .forward = latent_attention::forward,
          .shrink = latent_attention::shrink};
}

}  // namespace stepcast
