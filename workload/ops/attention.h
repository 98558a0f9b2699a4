#pragma once

#include "workload/ops/add.h"
#include "workload/ops/collective.h"
#include "workload/ops/dropout.h"
#include "workload/ops/softmax.h"
#include "workload/passes/splits.h"

namespace stepcast::ops {

// Flash attention of q [batch, seq, heads, head_dim] on k and v [batch, key, kv heads, head_dim].

struct AttentionAttributes {
  MaskedSoftmax softmax;
  int dropout_seed = 0;
  /// For `AttentionShape`.
  double visible = 0.5;
  int reach = 0;
  /// They are the last input, of the gradient too.
  bool has_sinks = false;
  /// In ring attention: how many ranks back these keys and values came from.
  int ring_step = 0;

  /// In a ring, the sinks count once: with the rank's own keys.
  [[nodiscard]] bool adds_sinks() const { return has_sinks && ring_step == 0; }
};

template <bool backward>
Kernel attention_kernel(const Graph& graph, const Op& op, Bytes traffic) {
  const auto size = [&](int input, int dim_index) {
    return graph.local_size(op.inputs[input], dim_index);
  };
  const auto& attributes = op.get<AttentionAttributes>();
  return AttentionShape{.batch = size(0, 0),
                        .heads = size(0, 2),
                        .queries = size(0, 1),
                        .keys = size(1, 1),
                        .head_dim = size(0, 3),
                        .value_dim = size(2, 3),
                        .visible = attributes.visible,
                        .backward = backward,
                        .type = graph[op.inputs[0]].type.element,
                        .traffic = traffic,
                        .reach = attributes.reach,
                        .is_partial = size(0, 1) < graph.dims[graph[op.inputs[0]].dims[1]].size};
}

/// Calls `visit(query, key, score, dropout factor)` for each row of q and each row of k that it
/// sees.
template <class Visit>
void for_each_score(const Invocation& call, Visit visit) {
  const auto& attributes = call.op.get<AttentionAttributes>();
  const MaskedSoftmax& softmax = attributes.softmax;
  const LocalShard queries = call.input_shard(0);
  const LocalShard keys = call.input_shard(1, attributes.ring_step);
  const std::vector<Dimension>& dims = call.graph.dims;
  const auto group_size = static_cast<int>(dims[queries.dims[2]].size / dims[keys.dims[2]].size);
  for (int query = 0; query < queries.elements() / queries.row_size(); ++query) {
    const std::vector<int> at = queries.global_indices(query * queries.row_size());
    const int sample = query / (queries.size(1) * queries.size(2));
    const int kv_head = at[2] / group_size - keys.indices[2].front();
    const auto [first, last] = softmax.mask.keys_of(at[0], at[1]);
    for (int token = 0; token < keys.size(1); ++token) {
      const int position = keys.indices[1][token];
      if (position < first || position > last) continue;
      const int key = (sample * keys.size(1) + token) * keys.size(2) + kv_head;
      const double score = softmax.scale * (call.row(0, query) * call.row(1, key)).sum();
      visit(query, key, score + softmax.bias(at[2], at[1], position),
            dropout_factor(call, attributes.dropout_seed, {at[0], at[2], at[1], position}));
    }
  }
}

/// Calls `visit(query, head)` for each row of q, if the operator adds sinks.
template <class Visit>
void for_each_sink(const Invocation& call, Visit visit) {
  if (!call.op.get<AttentionAttributes>().adds_sinks()) return;
  const LocalShard queries = call.input_shard(0);
  for (int query = 0; query < queries.elements() / queries.row_size(); ++query)
    visit(query, queries.indices[2][query % queries.size(2)]);
}

inline void add_to_row(Values& to, int row, double factor, const Row& term) {
  for (int i = 0; i < length(term); ++i) to.at(row * length(term) + i) += factor * term[i];
}

/// The log-sum-exp of a query that sees no key, as happens in steps of a ring.
inline constexpr double nothing_seen = -HUGE_VAL;

inline double log_add_exp(double a, double b) {
  const double larger = std::max(a, b);
  return larger == nothing_seen ? larger : larger + std::log1p(std::exp(std::min(a, b) - larger));
}

inline Results attention_values(const Invocation& call) {
  Values log_sum_exp(call.input(0).size() / call.row_size(0), nothing_seen);
  Values context(log_sum_exp.size() * call.row_size(2));
  Values sinks = *call.inputs.back();
  for_each_sink(call,
                [&](int query, int head) { log_sum_exp[query] = sink_of(call, sinks, head); });
  for_each_score(call, [&](int query, int, double score, double) {
    log_sum_exp[query] = log_add_exp(log_sum_exp[query], score);
  });
  for_each_score(call, [&](int query, int key, double score, double kept) {
    add_to_row(context, query, std::exp(score - log_sum_exp[query]) * kept, call.row(2, key));
  });
  return {context, log_sum_exp};
}

/// The context and log-sum-exp are those over all keys, so the parts for any keys simply add up.
inline Results attention_grad_values(const Invocation& call) {
  enum Input : std::uint8_t { q, k, v, context, log_sum_exp, context_grad };
  Results grads;
  for (const Input input : {q, k, v}) grads.emplace_back(call.input(input).size());
  for_each_score(call, [&](int query, int key, double score, double kept) {
    const double weight = std::exp(score - call.input(log_sum_exp)[query]);
    const Row dy = call.row(context_grad, query);
    const double score_grad = call.op.get<AttentionAttributes>().softmax.scale * weight *
                              (dy * (kept * call.row(v, key) - call.row(context, query))).sum();
    add_to_row(grads[q], query, score_grad, call.row(k, key));
    add_to_row(grads[k], key, score_grad, call.row(q, query));
    add_to_row(grads[v], key, weight * kept, dy);
  });
  if (!call.op.get<AttentionAttributes>().has_sinks) return grads;
  Values sinks = *call.inputs.back();
  Values& sink_grads = grads.emplace_back(sinks.size());
  for_each_sink(call, [&](int query, int head) {
    const double weight = std::exp(sink_of(call, sinks, head) - call.input(log_sum_exp)[query]);
    sink_of(call, sink_grads, head) -=
        weight * (call.row(context_grad, query) * call.row(context, query)).sum();
  });
  return grads;
}

/// Merges two (context, log-sum-exp) pairs over different keys into one.
inline constexpr Operator merge_attention_op(
    Pattern::memory_bound, strided_kernel, no_gradient, [](const Invocation& call) -> Results {
      Values context(call.input(0).size());
      Values log_sum_exp(call.input(1).size());
      for (int row = 0; row < length(log_sum_exp); ++row) {
        log_sum_exp[row] = log_add_exp(call.input(1)[row], call.input(3)[row]);
        if (log_sum_exp[row] == nothing_seen) continue;
        for (const int part : {0, 2})
          add_to_row(context, row, std::exp(call.input(part + 1)[row] - log_sum_exp[row]),
                     call.row(part, row));
      }
      return {context, log_sum_exp};
    });

/// Sends the keys and values, or their gradients, to the next rank of the ring.
inline void send_to_next_rank(Graph& graph, Tensors& qkv, const Op& op, const Splits& splits) {
  const Movement hop{CollectiveKind::send_recv, splits.of(op.rule.keys)};
  for (const int i : {1, 2})
    qkv[i] = add_reshard_step(graph, qkv[i], {false, hop, graph[qkv[i]].placement}, op.phase);
}

inline void advance_ring(Graph& graph, Op& step, const Splits& splits) {
  send_to_next_rank(graph, step.inputs, step, splits);
  ++std::any_cast<AttentionAttributes&>(step.attributes).ring_step;
}

/// If the keys are split, they travel around a ring while each rank merges what its queries see.
inline Tensors partition_attention(Graph& graph, const Op& op,
                                   const std::vector<TensorInfo>& results, const Splits& splits) {
  Tensors merged = add_split_op(graph, op, results, splits);
  if (op.rule.keys == no_dim) return merged;
  Op step = op;
  for (int hop = 1; hop < graph.mesh.size(splits.of(op.rule.keys)); ++hop) {
    advance_ring(graph, step, splits);
    const Tensors part = add_split_op(graph, step, results, splits);
    const Op merge{&merge_attention_op,
                   op.name + ".merge",
                   {merged[0], merged[1], part[0], part[1]},
                   {},
                   op.phase};
    merged = add_split_op(graph, merge, results, splits);
  }
  return merged;
}

/// The sums of dk and dv travel with their keys. A rank takes its own keys last, since their sums
/// arrive then, and need no further hop.
inline Tensors partition_attention_grad(Graph& graph, const Op& op,
                                        const std::vector<TensorInfo>& results,
                                        const Splits& splits) {
  if (op.rule.keys == no_dim) return add_split_op(graph, op, results, splits);
  const int ranks = graph.mesh.size(splits.of(op.rule.keys));
  Op step = op;
  Tensors sums;
  for (int hop = 1; hop <= ranks; ++hop) {
    if (hop < ranks) advance_ring(graph, step, splits);
    if (hop > 1) send_to_next_rank(graph, sums, op, splits);
    Tensors parts = add_split_op(graph, hop < ranks ? step : op, results, splits);
    // Only the last step, on the rank's own keys, has a gradient for any sinks.
    for (int i = 0; i < std::min(length(sums), 3); ++i) {
      const Op sum{&add_op, results[i].name, {sums[i], parts[i]}, {}, op.phase};
      parts[i] = add_split_op(graph, sum, {results[i]}, splits).front();
    }
    sums = parts;
  }
  return sums;
}

/// (q, k, v, context, log-sum-exp, dy) -> (dq, dk, dv)
inline constexpr Operator attention_grad_op(
    Pattern::opaque, attention_kernel<true>, no_gradient, attention_grad_values,
    {.partition = partition_attention_grad, .indexes_weights = true, .kernels = {5}});

inline void attention_gradient(Backward& b) {
  const Tensor sinks = length(b.op.inputs) > 3 ? b.in(3) : Tensor();
  b.emit(b.op.inputs, attention_grad_op,
         present({b.in(0), b.in(1), b.in(2), b.out(0), b.out(1), b.dy(), sinks}));
}

/// (q, k, v) -> (context, log-sum-exp)
inline constexpr Operator attention_op(
    Pattern::opaque, attention_kernel<false>, attention_gradient, attention_values,
    {.partition = partition_attention,
     .hashed_attribute =
         [](const Op& op) { return op.get<AttentionAttributes>().softmax.mask.window; },
     .indexes_weights = true,
     .kernels = {3}});

/// Attention as one kernel that never stores the scores. `sinks` [heads] may be absent.
inline Tensor flash_attention(Builder& g, Tensor q, Tensor k, Tensor v,
                              const MaskedSoftmax& softmax, bool drops = false, Tensor sinks = {}) {
  const Dims queries = g.dims_of(q);
  const Dims keys = g.dims_of(k);
  const Mask& mask = softmax.mask;
  const ShardingRule rule{.need_replication = {keys[1], keys[3], g.last_dim(v)},
                          .same_factor = {queries[2], keys[2]},
                          .shares_entries = true,
                          .queries = mask.is_causal ? queries[1] : no_dim,
                          .keys = mask.is_causal ? keys[1] : no_dim};
  const auto tokens = static_cast<int>(g.size_of(queries[1]));
  const Tensor context =
      g.apply(attention_op, "attention", present({q, k, v, sinks}),
              g.dims_of(q, queries[3], g.last_dim(v)), rule,
              AttentionAttributes{softmax, drops ? g.new_seed() : 0, mask.visible(tokens),
                                  mask.reach(tokens), static_cast<bool>(sinks)});
  g.graph().ops.back().tags.emplace_back("core_attn");
  g.add_output("attention.log_sum_exp", {queries[0], queries[1], queries[2]}, DataType::fp32);
  return context;
}

}  // namespace stepcast::ops
