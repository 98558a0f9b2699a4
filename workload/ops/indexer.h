#pragma once

// DeepSeek's lightning indexer. It scores every earlier entry for each query, as a weighted sum of
// its heads' rectified dot products, and selects the best. An entry stands for `ratio` tokens.

#include "workload/ops/formula.h"
#include "workload/ops/mask.h"

namespace stepcast::ops {

/// queries [batch, seq, heads, width], keys [batch, entry, width] and weights [batch, seq, heads].
struct IndexerInputs {
  Tensor queries, keys, weights;
};

/// Which of a sequence's entries a query may select, and how many.
struct Selection {
  Documents documents;
  int ratio = 1;
  /// 0 for all.
  int top_k = 0;

  /// The first entry and the one past the last: those that end in the query's document, by then.
  [[nodiscard]] std::pair<int, int> entries_of(int sample, int query) const {
    return {Mask{.documents = documents}.keys_of(sample, query).first / ratio, (query + 1) / ratio};
  }

  /// As a mask on tokens, which leaves the same share of the scores.
  [[nodiscard]] Mask as_mask(int tokens) const {
    const auto window = std::min<std::int64_t>(std::int64_t{top_k} * ratio, tokens);
    return {.window = static_cast<int>(window), .documents = documents};
  }
};

/// The attribute of the indexer's operators.
struct Indexing {
  Selection selection;
  /// For `AttentionShape`.
  double visible = 0.5;
  int reach = 0;
};

/// Stands for a place in a query's selection that is left empty.
inline constexpr int no_entry = -1;

inline Traced index_score(Arrays& in, int sample, int query, int entry) {
  Traced score;
  for (const int head : in[0].along(2)) {
    Traced product;
    for (const int i : in[0].along(3))
      product += in[0](sample, query, head, i) * in[1](sample, entry, i);
    if (product.value() > 0) score += product * in[2](sample, query, head);
  }
  return score;
}

inline void select_formula(const Op& op, Arrays& in, Array& selected) {
  const Selection& selection = op.get<Indexing>().selection;
  std::ranges::fill(selected.values(), no_entry);
  for (const int sample : selected.along(0)) {
    for (const int query : selected.along(1)) {
      const auto [first, end] = selection.entries_of(sample, query);
      Values scores;
      for (int entry = first; entry < end; ++entry)
        scores.push_back(index_score(in, sample, query, entry).value());
      for (int place = 0; const int best : largest(scores, selected.size(2)))
        selected(sample, query, place++) = first + best;
    }
  }
}

/// The scores are those of attention without values: their sum over the heads takes that place.
template <bool backward>
Kernel indexer_kernel(const Graph& graph, const Op& op, Bytes traffic) {
  const std::vector<std::int64_t> queries = graph.local_shape(op.inputs[0]);
  const auto& indexing = op.get<Indexing>();
  return AttentionShape{.batch = queries[0],
                        .heads = queries[2],
                        .queries = queries[1],
                        .keys = graph.local_size(op.inputs[1], 1),
                        .head_dim = queries[3],
                        .value_dim = 1,
                        .visible = indexing.visible,
                        .backward = backward,
                        .type = graph[op.inputs[0]].type.element,
                        .traffic = traffic,
                        .reach = indexing.reach};
}

inline constexpr Operator select_op(Pattern::opaque, indexer_kernel<false>, no_gradient,
                                    formula_values<select_formula>, {.stops_gradient = true});

/// The entries [batch, seq, `selected`] that each query attends to.
inline Tensor select_entries(Builder& g, const IndexerInputs& in, Dim selected,
                             const Selection& selection) {
  const Dims queries = g.dims_of(in.queries);
  const auto tokens = static_cast<int>(g.size_of(queries[1]));
  const Mask all{.documents = selection.documents};
  const Tensor entries =
      g.apply(select_op, "index.select", {in.queries, in.keys, in.weights},
              {queries[0], queries[1], selected},
              {.need_replication = {queries[2], queries[3], g.dims_of(in.keys)[1], selected}},
              Indexing{selection, all.visible(tokens), all.reach(tokens)});
  g[entries].type = DataType::fp32;  // As wide as the kernels' 32-bit indices.
  return entries;
}

/// The indexer's own loss: over the selected entries, the cross-entropy of the softmax of its
/// scores against attention's weights. The inputs are the indexer's, the entries and those weights.
inline Traced indexer_loss(const Invocation& /*call*/, Arrays& in) {
  constexpr double coefficient = 0.01;
  Array& selected = in[3];
  Traced loss;
  for (const int sample : selected.along(0)) {
    for (const int query : selected.along(1)) {
      Traced exponentials;
      Traced weighted;
      double weights = 0;
      for (const int place : selected.along(2)) {
        const auto entry = static_cast<int>(selected(sample, query, place).value());
        if (entry == no_entry) continue;
        const Traced score = index_score(in, sample, query, entry);
        exponentials += exp(score);
        weighted += score * in[4](sample, query, place);
        weights += in[4](sample, query, place).value();
      }
      if (weights > 0) loss += coefficient * (log(exponentials) - weighted / weights);
    }
  }
  return loss;
}

inline constexpr Operator indexer_grad_op(Pattern::opaque, indexer_kernel<true>, no_gradient,
                                          loss_gradients<indexer_loss>);

}  // namespace stepcast::ops
