#pragma once

// Attention of q [batch, seq, heads, width] on keys that all heads share, and whose first channels
// are also the values. One softmax covers a window of tokens [batch, key, width], some of the
// entries [batch, entry, width], and a sink. Each of the three may be absent. Ranks that split the
// sequence gather the keys.

#include "workload/ops/indexer.h"

namespace stepcast::ops {

struct SparseInputs {
  Tensor q, tokens, entries, sinks;
  /// From `select_entries`. Without them, a query sees the last `Selection::top_k` entries.
  Tensor selected;
  /// If these are set, the backward pass also trains the indexer.
  IndexerInputs indexer;
};

struct SparseAttention {
  static constexpr int absent = -1;

  Mask window;
  Selection selection;
  /// Places among the inputs, of its gradients too. The indexer's three follow `selected`.
  int tokens = absent;
  int entries = absent;
  int sinks = absent;
  int selected = absent;
  /// The mean share of the tokens, and of the entries, that a query sees.
  double visible_tokens = 0;
  double visible_entries = 0;
  int reach = 0;
  /// The channels of a key that are its value.
  std::int64_t value_dim = 1;
};

/// One key that a query sees.
struct SeenKey {
  int input = 0;
  int position = 0;
  /// Its place in the selection, if an indexer selected it.
  int place = no_entry;
  Traced weight;
};

inline std::vector<SeenKey> keys_seen(const SparseAttention& of, Arrays& in, int sample,
                                      int query) {
  std::vector<SeenKey> keys;
  const auto [first_token, last_token] = of.window.keys_of(sample, query);
  for (int token = first_token; of.tokens != of.absent && token <= last_token; ++token)
    keys.push_back({of.tokens, token});
  if (of.selected != of.absent) {
    for (const int place : in[of.selected].along(2)) {
      const auto entry = static_cast<int>(in[of.selected](sample, query, place).value());
      if (entry != no_entry) keys.push_back({of.entries, entry, place});
    }
  } else if (of.entries != of.absent) {
    const auto [first, end] = of.selection.entries_of(sample, query);
    const int top_k = of.selection.top_k;
    for (int entry = top_k > 0 ? std::max(first, end - top_k) : first; entry < end; ++entry)
      keys.push_back({of.entries, entry});
  }
  return keys;
}

/// Calls `visit(sample, query, head, key)` for each key that a head sees, with its weight.
template <class Visit>
void for_each_sparse_weight(const Op& op, Arrays& in, Visit visit) {
  const auto& of = op.get<SparseAttention>();
  Array& q = in[0];
  for (int row = 0; row < length(q.values()); row += q.size(3)) {
    const std::vector<int> at = q.shard().global_indices(row);
    std::vector<SeenKey> keys = keys_seen(of, in, at[0], at[1]);
    Traced sum = of.sinks != of.absent ? exp(in[of.sinks](at[2])) : Traced();
    for (SeenKey& key : keys) {
      Traced score;
      for (const int i : q.along(3))
        score += q.values()[row + i] * in[key.input](at[0], key.position, i);
      sum += key.weight = exp(score / std::sqrt(q.size(3)));
    }
    for (SeenKey& key : keys) {
      key.weight = key.weight / sum;
      visit(at[0], at[1], at[2], key);
    }
  }
}

inline void sparse_attention_formula(const Op& op, Arrays& in, Array& context) {
  for_each_sparse_weight(op, in, [&](int sample, int query, int head, const SeenKey& key) {
    for (const int i : context.along(3))
      context(sample, query, head, i) += key.weight * in[key.input](sample, key.position, i);
  });
}

/// The weight of each selected entry, summed over the heads, which the indexer learns to predict.
inline void index_target_formula(const Op& op, Arrays& in, Array& target) {
  for_each_sparse_weight(op, in, [&](int sample, int query, int /*head*/, const SeenKey& key) {
    if (key.place != no_entry) target(sample, query, key.place) += key.weight;
  });
}

enum class SparsePass : std::uint8_t { forward, backward, target };

template <SparsePass pass>
Kernel sparse_attention_kernel(const Graph& graph, const Op& op, Bytes traffic) {
  const auto& of = op.get<SparseAttention>();
  const std::vector<std::int64_t> q = graph.local_shape(op.inputs[0]);
  const auto size = [&](int input) {
    return input == of.absent ? 0 : graph.local_size(op.inputs[input], 1);
  };
  const std::int64_t tokens = pass == SparsePass::target ? 0 : size(of.tokens);
  const std::int64_t keys = tokens + size(of.entries);
  const double seen = static_cast<double>(tokens) * of.visible_tokens +
                      static_cast<double>(size(of.entries)) * of.visible_entries;
  return AttentionShape{.batch = q[0],
                        .heads = q[2],
                        .queries = q[1],
                        .keys = keys,
                        .head_dim = q[3],
                        .value_dim = pass == SparsePass::target ? 1 : of.value_dim,
                        .visible = seen / static_cast<double>(keys),
                        .backward = pass == SparsePass::backward,
                        .type = graph[op.inputs[0]].type.element,
                        .traffic = traffic,
                        .reach = of.reach};
}

/// The indexer's inputs are there only for the backward pass.
inline Bytes sparse_attention_traffic(const Graph& graph, const Op& op, Tensor operand) {
  const int selected = op.get<SparseAttention>().selected;
  const auto place = std::ranges::find(op.inputs, operand) - op.inputs.begin();
  const bool is_unread = selected >= 0 && place > selected && place < length(op.inputs);
  return is_unread ? Bytes() : graph.local_bytes(operand);
}

inline constexpr Operator sparse_attention_grad_op(Pattern::opaque,
                                                   sparse_attention_kernel<SparsePass::backward>,
                                                   no_gradient,
                                                   formula_gradients<sparse_attention_formula>,
                                                   {.indexes_weights = true});
inline constexpr Operator index_target_op(Pattern::opaque,
                                          sparse_attention_kernel<SparsePass::target>, no_gradient,
                                          formula_values<index_target_formula>,
                                          {.indexes_weights = true});

inline void emit_indexer_gradient(Backward& b, const SparseAttention& of) {
  const auto first = b.op.inputs.begin() + of.selected + 1;
  const Tensors indexer(first, b.op.inputs.end());
  if (std::ranges::none_of(indexer, [&](Tensor x) { return b.requires_grad(x); })) return;
  const Tensor selected = b.in(of.selected);
  const Tensor target = b.graph.add({"index.target", b.graph[selected].dims, DataType::fp32});
  Op& made = b.graph.ops.emplace_back(b.op);
  made.kind = &index_target_op;
  made.name = "index.target";
  made.phase = Phase::input_gradient;
  made.source = b.source;
  made.inputs.resize(of.selected + 1);
  made.outputs = {target};
  b.op.name = "index.loss";
  b.op.attributes = Indexing{of.selection, of.visible_entries, of.reach};
  b.emit(indexer, indexer_grad_op, {indexer[0], indexer[1], indexer[2], selected, target});
}

inline void sparse_attention_gradient(Backward& b) {
  const SparseAttention of = b.op.get<SparseAttention>();
  const int differentiable = of.selected == of.absent ? length(b.op.inputs) : of.selected;
  const Tensors primals(b.op.inputs.begin(), b.op.inputs.begin() + differentiable);
  Tensors saved = primals;
  if (of.selected != of.absent) saved.push_back(b.in(of.selected));
  saved.insert(saved.end(), {b.out(0), b.out(1), b.dy()});
  b.emit(primals, sparse_attention_grad_op, std::move(saved));
  if (of.selected != of.absent) emit_indexer_gradient(b, of);
}

/// -> (context, log-sum-exp)
inline constexpr Operator sparse_attention_op(
    Pattern::opaque, sparse_attention_kernel<SparsePass::forward>, sparse_attention_gradient,
    formula_values<sparse_attention_formula>,
    {.traffic = sparse_attention_traffic, .indexes_weights = true});

/// The result has `value_dim` in place of q's width.
inline Tensor sparse_attention(Builder& g, const SparseInputs& in, Dim value_dim,
                               const Mask& window, const Selection& selection) {
  const Dims queries = g.dims_of(in.q);
  const auto tokens = static_cast<int>(g.size_of(queries[1]));
  const Mask far = selection.as_mask(tokens);
  const Tensors inputs = present({in.q, in.tokens, in.entries, in.sinks, in.selected,
                                  in.indexer.queries, in.indexer.keys, in.indexer.weights});
  const auto place_of = [&](Tensor input) {
    return input ? static_cast<int>(std::ranges::find(inputs, input) - inputs.begin())
                 : SparseAttention::absent;
  };
  ShardingRule rule{.need_replication = {value_dim}};
  for (const Tensor input : inputs) {
    for (const Dim dim : g.dims_of(input)) {
      if (dim != queries[0] && dim != queries[1] && dim != queries[2])
        rule.need_replication.push_back(dim);
    }
  }
  const Tensor context = g.apply(
      sparse_attention_op, "attention", inputs, g.dims_of(in.q, queries[3], value_dim), rule,
      SparseAttention{window, selection, place_of(in.tokens), place_of(in.entries),
                      place_of(in.sinks), place_of(in.selected), window.visible(tokens),
                      far.visible(tokens), (in.entries ? far : window).reach(tokens),
                      g.size_of(value_dim)});
  g.graph().ops.back().tags = {"core_attn", "gathers_keys"};
  g.add_output("attention.log_sum_exp", {queries[0], queries[1], queries[2]}, DataType::fp32);
  return context;
}

}  // namespace stepcast::ops
