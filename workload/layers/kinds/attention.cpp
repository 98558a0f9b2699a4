// Causal self-attention with grouped key and value heads: over all earlier tokens, a window or a
// chunk, and perhaps with sinks and an output gate.

#include "workload/layers/kinds/attention.h"

#include <numeric>

#include "core/lists.h"
#include "workload/layers/strategy.h"
#include "workload/ops/activation.h"
#include "workload/ops/attention.h"
#include "workload/ops/dropout.h"
#include "workload/ops/einsum.h"
#include "workload/ops/repeat.h"
#include "workload/ops/reshape.h"
#include "workload/ops/rms.h"
#include "workload/ops/rope.h"
#include "workload/ops/softmax.h"

namespace stepcast {
namespace attention {
namespace {

/// Marks the operators from the scores to the context, which selective recomputation repeats.
constexpr const char* core_tag = "core_attn";

enum class QkNorm : std::uint8_t { per_head, all_heads, weightless };

void resolve(LayerConfig& config) {
  if (!config.has("head_dim"))
    config.require_divisor("heads", "hidden", " Or give " + config.full_name("head_dim") + ".");
  const int even_share = config["hidden"] / config["heads"];
  config.set_default("head_dim", even_share);
  config.set_default("kv_heads", config["heads"]);
  config.require_divisor("kv_heads", "heads", "");
  config.set_default("qkv_bias", config["biases"]);
  config.set_default("out_bias", config["biases"]);
}

bool is_flash(const LayerBuilder& g) {
  return g.framework.attention == AttentionKernel::flash && !g.spec.is_unfused;
}

Tensor unfused_core(LayerBuilder& g, Tensor q, Tensor k, Tensor v,
                    const ops::MaskedSoftmax& softmax, Tensor sinks) {
  const int first = length(g.graph().ops);
  const Dim heads = g.dims_of(q)[2];
  const Tensor scores = ops::einsum(g, "scores", q, k, {g.batch, heads, g.seq, g.dims_of(k)[1]});
  Tensor weights = ops::masked_softmax(g, scores, softmax, sinks);
  if (g.spec.has("dropout")) weights = ops::dropout(g, "softmax.dropout", weights);
  const Tensor context =
      ops::einsum(g, "context", weights, v, {g.batch, g.seq, heads, g.last_dim(v)});
  g.tag_since(first, core_tag);
  return context;
}

/// Of queries or keys.
Tensor normalised(LayerBuilder& g, const std::string& name, Tensor x) {
  if (!g.spec.has("qk_norm")) return x;
  const auto style = static_cast<QkNorm>(g.spec["qk_norm_style"]);
  if (style == QkNorm::per_head) return g.norm(name, x);
  if (style == QkNorm::weightless) return ops::row_norm(g, name, x);
  const Dims dims = g.dims_of(x);
  return ops::norm_over_heads(g, name, x, g.weight(name + ".gain", {dims[2], dims[3]}));
}

Tensor forward(LayerBuilder& g, Tensor x) {
  const LayerSpec& spec = g.spec;
  const Dim heads = g.dim("heads", spec["heads"], Split::tp);
  const Dim head_dim = g.dim("head_dim", spec["head_dim"], Split::replicated);
  const Dim kv_heads =
      spec["kv_heads"] == spec["heads"] ? heads : g.dim("kv_heads", spec["kv_heads"], Split::tp);
  const bool projects_values = !spec.has("values_from_keys");
  const Dim value_dim = projects_values && spec.has("v_head_dim")
                            ? g.dim("value_dim", spec["v_head_dim"], Split::replicated)
                            : head_dim;
  std::vector<LayerBuilder::Projection> projections{{"query", {heads, head_dim}},
                                                    {"key", {kv_heads, head_dim}}};
  if (projects_values) projections.push_back({"value", {kv_heads, value_dim}});
  if (spec.has("output_gate")) projections.push_back({"attention_gate", {heads, value_dim}});
  const Tensors projected = g.linears(x, projections, spec.has("qkv_bias"));
  Tensor v = projected[projects_values ? 2 : 1];
  if (spec.has("value_norm") || !projects_values) v = ops::row_norm(g, "value_norm", v);

  const auto positioned = [&](Tensor y) {
    const bool rotates = g.model.positions == Positions::rope && spec.has("rotary");
    return rotates ? ops::rope(g, y, {g.model.rope_fraction}) : y;
  };
  // A flash kernel shares keys between heads.
  const Dim read_heads = is_flash(g) ? kv_heads : heads;
  const Tensor q = positioned(normalised(g, "query_norm", projected[0]));
  const Tensor k =
      positioned(ops::repeat(g, normalised(g, "key_norm", projected[1]), kv_heads, read_heads));
  return attend(g, q, k, ops::repeat(g, v, kv_heads, read_heads),
                spec.has("output_gate") ? projected.back() : Tensor());
}

Dim add_heads_dim(Graph& graph, const std::string& name, int size) {
  graph.dims.push_back({.name = name, .size = size, .weight_axis = name_of(Split::tp)});
  return length(graph.dims) - 1;
}

/// Inserts, at `index`, an operator that copies x into the dimension `heads`. The chain of unary
/// operators that reads x then takes that dimension, and is renamed after the copy.
void insert_copy(Graph& graph, int index, Tensor x, Dim heads,
                 Tensor (*copy)(Builder&, Tensor, Dim, Dim)) {
  const Dim before = graph[x].dims[2];
  const DataType type = graph[x].type.element;
  Builder g(std::move(graph), type);
  g.set_inner_layer(g.graph().ops[index].inner_layer);
  const Tensor y = copy(g, x, before, heads);
  graph = std::move(g.graph());
  std::rotate(graph.ops.begin() + index, graph.ops.end() - 1, graph.ops.end());

  Tensor followed = x;
  for (auto op = graph.ops.begin() + index + 1; op != graph.ops.end(); ++op) {
    if (!contains(op->inputs, followed)) continue;
    std::ranges::replace(op->inputs, x, y);
    std::ranges::replace(op->rule.same_factor, before, heads);
    if (op->inputs.size() > 1) return;
    followed = op->outputs.front();
    std::ranges::replace(graph[followed].dims, before, heads);
    if (op->name.starts_with(graph[x].name))
      graph[followed].name = op->name.replace(0, graph[x].name.size(), graph[y].name);
  }
}

/// Megatron's one weight interleaves queries with their keys and values. Cut into more parts than
/// there are key heads, it gives no rank its own queries, so those are gathered.
void gather_queries(Graph& graph, const LayerSpec& spec) {
  const Dim mixed = add_heads_dim(graph, "mixed_heads", spec["heads"]);
  // The matmuls, and then any of their biases.
  const int matmuls = 3 - spec["values_from_keys"] + spec["output_gate"];
  const int projection_ops = spec.has("qkv_bias") ? 2 * matmuls : matmuls;
  for (int first = 0; first < length(graph.ops); ++first) {
    if (graph.ops[first].name != "query") continue;
    Tensor q = graph.ops[first].outputs.front();
    const Dim heads = graph[q].dims[2];
    for (int op = first; op < first + projection_ops; op += matmuls) {
      q = graph.ops[op].outputs.front();
      for (const Tensor tensor : {graph.ops[op].inputs[1], q})
        std::ranges::replace(graph[tensor].dims, heads, mixed);
    }
    insert_copy(graph, first + projection_ops, q, heads, ops::take_from_whole);
  }
}

/// Gives each rank that holds heads a whole key head. Keys are copied before they are rotated.
void copy_key_heads(Graph& graph, const LayerSpec& spec, const Job& job) {
  const Layout& layout = job.layout;
  if (layout.tp > spec["kv_heads"] && !layout.plan) gather_queries(graph, spec);
  const int ranks = layout.tp * layout.head_ranks();
  // Under a plan, the ranks need not divide the heads.
  const int copies = std::lcm(spec["kv_heads"], std::gcd(ranks, spec["heads"]));
  if (copies == spec["kv_heads"]) return;
  const Dim fewer = add_heads_dim(graph, "kv_copies", copies);
  for (int core = length(graph.ops) - 1; core >= 0; --core) {
    if (graph.ops[core].kind != &ops::attention_op) continue;
    const Dim heads = copies == spec["heads"] ? graph[graph.ops[core].inputs[0]].dims[2] : fewer;
    // Just before it, `forward` rotates the keys, and `attend` renames the keys and the values.
    const int keys = core - (graph.ops[core - 3].kind == &ops::rope_op ? 3 : 2);
    const Tensor k = graph.ops[keys].inputs[0];
    insert_copy(graph, core - 2, graph.ops[core - 1].inputs[0], heads, ops::repeat);
    insert_copy(graph, keys, k, heads, ops::repeat);
  }
}

/// With fewer key heads than tp ranks, their weights are still cut evenly, within each head.
void place_key_weights(const Graph& graph, const Layout& layout, Strategy& strategy) {
  for (const Parameter& parameter : graph.parameters) {
    for (const Dim dim : graph[parameter.weight].dims) {
      if (graph.dims[dim].name == "kv_heads" && graph.dims[dim].size % layout.tp != 0)
        place_tensor(graph, parameter.weight, {{"head_dim", {"tp"}}, {"value_dim", {"tp"}}},
                     strategy);
    }
  }
}

/// The core's operands are split by heads. Ulysses trades the sequence's split for a further split
/// of the heads while inside it.
void place(const Graph& graph, const Layout& layout, Strategy& strategy) {
  place_key_weights(graph, layout, strategy);
  const auto by_heads = [&](Tensor tensor, bool in_core) {
    AxesByDim axes{{"batch", {"dp"}}, {dim_name(graph, tensor, 2), {"tp"}}};
    std::vector<std::string>& of_tokens = axes[dim_name(graph, tensor, 1)];
    std::vector<std::string>& of_heads = axes[dim_name(graph, tensor, 2)];
    if (in_core && layout.ulysses_degree > 1) {
      of_tokens.emplace_back("sp_ring");
      of_heads.emplace_back("sp_heads");
    } else {
      (in_core && layout.sp_style == SpStyle::ulysses ? of_heads : of_tokens).emplace_back("sp");
    }
    place_tensor(graph, tensor, axes, strategy);
  };
  std::vector<bool> from_core(graph.tensors.size());
  for (const Op& op : graph.ops) {
    if (op.phase != Phase::forward) continue;
    const bool in_core = op.has_tag(core_tag) && !op.has_tag("gathers_keys");
    const bool copies = op.kind == &ops::repeat_op;
    for (const Tensor input : op.inputs) {
      if (graph[input].role != Role::weight && (in_core != from_core[input.id] || copies))
        by_heads(input, in_core);
    }
    for (const Tensor output : op.outputs) {
      from_core[output.id] = in_core;
      if (copies) by_heads(output, false);
    }
  }
}

/// Without a plan, keeps which of three cases holds: a key head for every head, at least one for
/// every tp rank, or fewer than tp ranks. With one, keeps which axes divide the heads.
void shrink(LayerSpec& spec, const ShrinkTarget& target) {
  const Layout& layout = target.layout;
  const int tp = layout.tp;
  int heads = tp * layout.head_ranks();
  int kv_heads = tp;
  int head_dim = 4;
  if (layout.plan) {
    const int parts = std::lcm(tp, target.parts({"heads", "kv_heads", "kv_copies"}));
    heads = std::gcd(spec["heads"], parts);
    heads *= smallest_factor(spec["heads"] / heads);
    kv_heads = std::gcd(spec["kv_heads"], parts);
    head_dim = target.fit(2, {"head_dim", "qk_dim"});
  } else if (spec["kv_heads"] >= target.original.tp) {
    heads = std::lcm(heads, 2 * tp);
  } else {
    kv_heads = spec["kv_heads"] > 1 && tp % 2 == 0 && tp > 2 ? 2 : 1;
    const int indivisible = tp == 2 ? 3 : 2;
    head_dim = spec["head_dim"] % target.original.tp == 0 ? std::lcm(2, tp) : indivisible;
  }
  spec.set("kv_heads", spec["kv_heads"] == spec["heads"] ? heads : kv_heads);
  spec.set("heads", heads);
  spec.set("head_dim", head_dim);
  if (spec.has("v_head_dim")) spec.set("v_head_dim", target.fit(head_dim, {"value_dim"}));
  spec.set("sliding_window", std::min(spec["sliding_window"], target.seq_len - 1));
  spec.set("attention_chunk", std::min(spec["attention_chunk"], target.seq_len - 1));
}

}  // namespace

ops::Mask mask_of(const LayerBuilder& g) {
  return {g.spec["sliding_window"], g.spec["attention_chunk"], g.documents};
}

Tensor sinks_of(LayerBuilder& g, Dim heads) {
  return g.spec.has("sinks") ? g.weight("sinks", {heads}) : Tensor();
}

Tensor as_keys(LayerBuilder& g, Tensor x) {
  const Dim key = g.dim("key", g.size_of(g.seq), Split::replicated, Dimension::Meaning::token);
  return ops::rename(g, x, g.seq, key);
}

Tensor attend(LayerBuilder& g, Tensor q, Tensor k, Tensor v, Tensor gate) {
  k = as_keys(g, k);
  v = as_keys(g, v);
  const Tensor sinks = sinks_of(g, g.dims_of(q)[2]);
  const ops::MaskedSoftmax softmax{mask_of(g), 1 / std::sqrt(g.size_of(g.last_dim(q))),
                                   g.model.positions == Positions::alibi ? g.spec["heads"] : 0};
  Tensor context = is_flash(g)
                       ? ops::flash_attention(g, q, k, v, softmax, g.spec.has("dropout"), sinks)
                       : unfused_core(g, q, k, v, softmax, sinks);
  if (gate) context = ops::multiply(g, "attention.gated", ops::sigmoid(g, gate), context);
  return g.linear("out", context, {g.hidden}, g.spec.has("out_bias"));
}

void refuse_keys(const LayerConfig& config, LayerConfig::Names keys, std::string_view kind) {
  for (const std::string_view key : keys) {
    if (!config.has(key) || config[key] == 0) continue;
    throw config.error({key}, fmt::format("{} is set, but {} has no such thing. Remove the key.",
                                          config.full_name(key), kind));
  }
}

}  // namespace attention

LayerKind attention_layer() {
  using namespace key_type;
  using Rule = Divisibility::Rule;
  return {.name = "attention",
          .part = LayerPart::mixer,
          .keys = {{"heads", count("1", "65536"), "", KeyLevel::everyday,
                    "Required with attention. The number of query heads."},
                   {"kv_heads", count("1", "65536"), "", KeyLevel::everyday,
                    "The number of key and value heads. The default is `heads`."},
                   {"head_dim", count("1", "1048576"), "", KeyLevel::everyday,
                    "The width of an attention head. The default is `hidden` / `heads`."},
                   {"qkv_bias", flag(), "",
                    "Whether the query, key and value projections have biases. The default is "
                    "`biases`."},
                   {"qk_norm", flag(), "false", "Whether queries and keys are normalised."},
                   {"sliding_window", count("1", "134217728"), "",
                    "The number of tokens that a query attends to, itself included. By default it "
                    "attends to all earlier tokens."},
                   {"attention_chunk", count("1", "134217728"), "",
                    "Cuts the sequence into chunks of this many tokens, within which attention "
                    "stays, as in Llama 4."},
                   {"v_head_dim", count("1", "1048576"), "",
                    "The width of a value head. The default is `head_dim`."},
                   {"out_bias", flag(), "", Presence::hidden_default,
                    "Whether attention's output projection has a bias. The default is `biases`."},
                   {"qk_norm_style", choice({"per-head", "all-heads", "weightless"}), "per-head",
                    "With `qk_norm`, whether each head is normalised by itself, all heads together "
                    "as in OLMo 2, or each head without a gain as in Llama 4."},
                   {"value_norm", flag(), "false",
                    "Whether each head's values are normalised, without a gain."},
                   {"values_from_keys", flag(), "false",
                    "Whether the values are the key projection's result, normalised, and have no "
                    "projection of their own, as in Gemma 4's global layers."},
                   {"rotary", flag(), "true",
                    "With `positions: rope`, whether this layer rotates its queries and keys."},
                   {"sinks", flag(), "false",
                    "Whether each head has an attention sink: a learned logit that takes a share "
                    "of every softmax, as in gpt-oss."},
                   {"output_gate", flag(), "false",
                    "Whether attention's result is multiplied by the sigmoid of one more "
                    "projection of the input, as in Qwen3-Next."}},
          .resolve = attention::resolve,
          .forward = attention::forward,
          .divisibility = {{Split::tp, "heads", Rule::then_ulysses},
                           {Split::tp, "kv_heads", Rule::or_multiple}},
          .fit_to_layout = attention::copy_key_heads,
          .place = attention::place,
          .shrink = attention::shrink};
}

}  // namespace stepcast
