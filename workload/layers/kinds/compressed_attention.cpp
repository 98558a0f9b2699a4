// DeepSeek-V4's attention. All heads share one vector for each token, which is both its key and its
// value. A query sees a window of tokens, and beyond that entries that each compress several: all
// of them, or those that an indexer selects.

#include <fmt/format.h>

#include "workload/layers/kinds/attention.h"
#include "workload/layers/kinds/sparse_attention.h"
#include "workload/ops/compress.h"
#include "workload/ops/einsum.h"
#include "workload/ops/reshape.h"
#include "workload/ops/rms.h"
#include "workload/ops/rope.h"

namespace stepcast {
namespace compressed_attention {
namespace {

void resolve(LayerConfig& config) {
  config.require({"q_lora_rank", "sliding_window", "out_groups", "out_lora_rank"});
  config.require_divisor("out_groups", "heads", "");
  if (config.has("index_heads")) config.require({"index_head_dim", "index_topk", "compress_ratio"});
  attention::refuse_keys(
      config,
      {"qkv_bias", "qk_norm", "output_gate", "value_norm", "values_from_keys", "v_head_dim"},
      "compressed attention");
  if (config["kv_heads"] == config["heads"]) return;
  throw config.error(
      {"kv_heads"},
      fmt::format("{} is set, but all heads of compressed attention share one key. Remove it.",
                  config.full_name("kv_heads")));
}

/// From x to entries [batch, entry, `channel`].
Tensor compressor(LayerBuilder& g, const std::string& name, Tensor x, Dim channel) {
  const int ratio = g.spec["compress_ratio"];
  const std::int64_t size = g.size_of(channel) * (g.spec.has("compress_overlap") ? 2 : 1);
  const Dim width = g.dim(name + "_width", size, Split::replicated);
  const Dim entry = g.dim("entry", std::max<std::int64_t>(1, g.size_of(g.seq) / ratio),
                          Split::replicated, Dimension::Meaning::token);
  const Tensors projected =
      g.linears(x, {{name + ".value", {width}}, {name + ".gate", {width}}}, false);
  const Tensor bias = g.weight(name + ".bias", {g.dim("ratio", ratio, Split::replicated), width});
  const Tensor entries = ops::compress(g, name, projected[0], projected[1], bias, entry,
                                       g.dim(name + "_sums", 2 * size, Split::replicated), channel);
  return ops::rope(g, g.norm(name + ".norm", entries), {g.model.rope_fraction});
}

/// Each group of heads has a projection of its own, to a narrow vector.
Tensor grouped_output(LayerBuilder& g, Tensor context) {
  const LayerSpec& spec = g.spec;
  const Dim groups = g.dim("out_groups", spec["out_groups"], Split::tp);
  const Dim width =
      g.dim("group_width", std::int64_t{spec["heads"]} / spec["out_groups"] * spec["head_dim"],
            Split::replicated);
  const Dim rank = g.dim("out_latent", spec["out_lora_rank"], Split::replicated);
  const Tensor grouped = ops::reshape(g, context, {g.batch, g.seq, groups, width});
  const Tensor weight =
      g.weight("out_latent.weight", {groups, width, rank}, {.batch = 1, .rows = 1});
  const Tensor narrow =
      ops::einsum(g, "out_latent", grouped, weight, {g.batch, g.seq, groups, rank});
  g.graph().ops.back().tags.emplace_back("linear");
  return g.linear("out", narrow, {g.hidden}, spec.has("out_bias"));
}

Tensor forward(LayerBuilder& g, Tensor x) {
  const LayerSpec& spec = g.spec;
  const double fraction = g.model.rope_fraction;
  const Dim heads = g.dim("heads", spec["heads"], Split::tp);
  const Dim head_dim = g.dim("head_dim", spec["head_dim"], Split::replicated);
  const Tensor q_latent = g.latent("q_latent", x, spec["q_lora_rank"]);
  const Tensor q =
      ops::row_norm(g, "query_norm", g.linear("query", q_latent, {heads, head_dim}, false));
  const Tensor kv = g.norm("key_norm", g.linear("key", x, {head_dim}, false));

  const ops::Selection selection{g.documents, std::max(spec["compress_ratio"], 1),
                                 spec["index_topk"]};
  ops::SparseInputs in = sparse_attention::index(
      g, x, q_latent, selection,
      [&](Tensor input, Dim width) { return compressor(g, "index.entries", input, width); });
  in.q = ops::rope(g, q, {fraction});
  in.tokens = attention::as_keys(g, ops::rope(g, kv, {fraction}));
  if (spec.has("compress_ratio")) in.entries = compressor(g, "entries", x, head_dim);
  in.sinks = attention::sinks_of(g, heads);
  const Tensor context = ops::sparse_attention(g, in, head_dim, attention::mask_of(g), selection);
  // The values were rotated as keys, so the result is rotated back.
  return grouped_output(g, ops::rope(g, context, {fraction, -1}));
}

void shrink(LayerSpec& spec, const ShrinkTarget& target) {
  sparse_attention::shrink_indexer(spec, target);
  spec.set("q_lora_rank", target.fit(5, {"q_latent"}));
  spec.set("out_groups", target.fit(target.layout.tp, {"out_groups"}));
  spec.set("out_lora_rank", target.fit(3, {"out_latent"}));
  spec.set("compress_ratio", std::min(spec["compress_ratio"], 2));
}

}  // namespace
}  // namespace compressed_attention

LayerKind compressed_attention_layer() {
  using namespace key_type;
  return {.name = "compressed_attention",
          .part = LayerPart::mixer,
          .extends = "attention",
          .keys = {{"compress_ratio", count("1", "65536"), "",
                    "With `mixer: compressed_attention`, the number of tokens that are compressed "
                    "into one entry. Without it, a query sees only its `sliding_window`."},
                   {"compress_overlap", flag(), "false",
                    "Whether a compressed entry also takes in the tokens of the entry before it."},
                   {"out_groups", count("1", "65536"), "",
                    "Required with compressed attention. The number of groups of heads, each of "
                    "which has its own first output projection."},
                   {"out_lora_rank", count("1", "1048576"), "",
                    "Required with compressed attention. The width to which each of the "
                    "`out_groups` is projected."}},
          .borrowed_keys = {"q_lora_rank", "index_topk", "index_heads", "index_head_dim"},
          .resolve = compressed_attention::resolve,
          .forward = compressed_attention::forward,
          .divisibility = {{Split::tp, "out_groups"}},
          .token_unit = "compress_ratio",
          .place = sparse_attention::place_indexer,
          .shrink = compressed_attention::shrink};
}

}  // namespace stepcast
