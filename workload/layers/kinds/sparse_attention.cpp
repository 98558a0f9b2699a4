// DeepSeek sparse attention (DSA): latent attention on the tokens that an indexer selects.

#include "workload/layers/kinds/sparse_attention.h"

#include "workload/layers/kinds/attention.h"
#include "workload/layers/kinds/latent_attention.h"
#include "workload/layers/strategy.h"
#include "workload/ops/concat.h"
#include "workload/ops/einsum.h"
#include "workload/ops/reshape.h"
#include "workload/ops/rope.h"

namespace stepcast {
namespace sparse_attention {
namespace {

void resolve(LayerConfig& config) {
  config.require({"q_lora_rank", "index_topk"});
  if (config.has("index_heads")) config.require({"index_head_dim"});
  attention::refuse_keys(config, {"sliding_window", "attention_chunk"}, "sparse attention");
}

/// Queries select different keys, so a kernel gains only if all heads share them. The keys'
/// up-projection is therefore absorbed into the queries, and the values' follows attention.
Tensor forward(LayerBuilder& g, Tensor x) {
  const LayerSpec& spec = g.spec;
  const auto [heads, plain, rotated, joined] = latent_attention::head_dims(g, spec["kv_lora_rank"]);
  const Dim value_dim = g.dim("value_dim", spec["v_head_dim"], Split::replicated);

  const Tensor q_latent = g.latent("q_latent", x, spec["q_lora_rank"]);
  const Tensor kv_latent = g.latent("kv_latent", x, spec["kv_lora_rank"]);
  const int first = length(g.graph().ops);
  const Tensors q =
      g.linears(q_latent, {{"query", {heads, plain}}, {"query_rope", {heads, rotated}}}, false);
  const Dim latent = g.last_dim(kv_latent);
  const Tensor key_weight = g.weight("key.weight", {latent, heads, plain}, {.rows = 1});
  const Tensor absorbed = ops::einsum(g, "key", q[0], key_weight, g.dims_of(q[0], plain, latent));
  const Tensor query = ops::concat(g, absorbed, ops::rope(g, q[1]), joined);
  g.tag_since(first, latent_attention::up_projection_tag);
  const Tensor k_rotated = ops::rope(g, g.linear("key_rope", x, {rotated}, false));
  const Tensor keys = attention::as_keys(g, ops::concat(g, kv_latent, k_rotated, joined));

  const ops::Selection selection{g.documents, 1, spec["index_topk"]};
  ops::SparseInputs in = index(g, x, q_latent, selection, [&](Tensor input, Dim width) {
    const Tensor key = g.linear("index.key", input, {width}, false);
    return attention::as_keys(g, ops::rope(g, g.norm("index.key_norm", key, Norm::layer_norm)));
  });
  in.q = query;
  in.entries = keys;
  in.sinks = attention::sinks_of(g, heads);
  const Tensor context = ops::sparse_attention(g, in, latent, {}, selection);
  const Tensor value_weight = g.weight("value.weight", {latent, heads, value_dim}, {.rows = 1});
  const Tensor values =
      ops::einsum(g, "value", context, value_weight, g.dims_of(context, latent, value_dim));
  return g.linear("out", values, {g.hidden}, spec.has("out_bias"));
}

}  // namespace

ops::SparseInputs index(LayerBuilder& g, Tensor x, Tensor latent, const ops::Selection& selection,
                        const std::function<Tensor(Tensor, Dim)>& make_keys) {
  if (!g.spec.has("index_heads") || selection.top_k == 0) return {};
  g.set_part(ModelPart::indexer);
  const Dim heads = g.dim("index_heads", g.spec["index_heads"], Split::replicated);
  const Dim width = g.dim("index_dim", g.spec["index_head_dim"], Split::replicated);
  ops::IndexerInputs indexer;
  indexer.queries =
      ops::rope(g, g.linear("index.query", ops::detach(g, latent), {heads, width}, false));
  const Tensor input = ops::detach(g, x);
  indexer.keys = make_keys(input, width);
  indexer.weights = g.linear("index.weights", input, {heads}, false);
  g.set_part(ModelPart::mixer);
  const std::int64_t entries = g.size_of(g.dims_of(indexer.keys)[1]);
  const Dim selected =
      g.dim("selected", std::min<std::int64_t>(selection.top_k, entries), Split::replicated);
  return {.selected = ops::select_entries(g, indexer, selected, selection), .indexer = indexer};
}

void place_indexer(const Graph& graph, const Layout& /*layout*/, Strategy& strategy) {
  for (const Op& op : graph.ops) {
    if (op.phase == Phase::forward && op.kind == &ops::detach_op)
      place_tensor(graph, op.outputs[0], {{"batch", {"dp"}}, {"seq", {"sp"}}}, strategy);
  }
}

void shrink_indexer(LayerSpec& spec, const ShrinkTarget& target) {
  spec.set("index_topk", std::min(spec["index_topk"], 2));
  if (!spec.has("index_heads")) return;
  spec.set("index_heads", 2);
  spec.set("index_head_dim", target.fit(4, {"index_dim"}));
}

}  // namespace sparse_attention

LayerKind sparse_attention_layer() {
  using namespace key_type;
  return {.name = "sparse_attention",
          .part = LayerPart::mixer,
          .extends = "latent_attention",
          .keys = {{"index_topk", count("1", "134217728"), "",
                    "Required with `mixer: sparse_attention`. The number of tokens, or of "
                    "compressed entries, that each query attends to."},
                   {"index_heads", count("1", "65536"), "",
                    "The number of heads of the indexer that selects them. A layer without it "
                    "reuses an earlier layer's selection."},
                   {"index_head_dim", count("1", "1048576"), "",
                    "Required with `index_heads`. The width of an indexer's head."}},
          .resolve = sparse_attention::resolve,
          .forward = sparse_attention::forward,
          .place = sparse_attention::place_indexer,
          .shrink = sparse_attention::shrink_indexer};
}

}  // namespace stepcast
