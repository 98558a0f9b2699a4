#pragma once

#include <algorithm>

#include "workload/documents.h"

namespace stepcast::ops {

/// Which keys a query sees: those of its own document and chunk, and within its window.
struct Mask {
  /// In tokens, or 0 for no limit. A window includes the query itself.
  int window = 0;
  int chunk = 0;
  Documents documents;
  /// If not, a query sees its whole chunk, which must then be set.
  bool is_causal = true;

  /// The positions of the first and the last key that a query sees.
  [[nodiscard]] std::pair<int, int> keys_of(int sample, int query) const {
    const int chunk_start = chunk > 0 ? query / chunk * chunk : 0;
    if (!is_causal) return {chunk_start, chunk_start + chunk - 1};
    const int document_start = query + 1 - documents.lengths_in(sample, query + 1).back();
    return {std::max({chunk_start, document_start, window > 0 ? query + 1 - window : 0}), query};
  }

  /// The mean share of a sequence's scores that are not masked out.
  [[nodiscard]] double visible(int tokens) const {
    if (!is_causal) return std::min(1.0, 1.0 * chunk / tokens);
    if (chunk == 0 && !documents.is_packed()) return causal_scores(1, 1.0 * window / tokens);
    const int run = chunk > 0 ? chunk : tokens;
    double scores = 0;
    for (int first = 0; first < tokens; first += run)
      scores += documents.scores(first, std::min(run, tokens - first), window);
    return scores / tokens / tokens;
  }

  /// For `AttentionShape::reach`.
  [[nodiscard]] int reach(int tokens) const {
    if (!documents.varies()) return 0;
    return std::min({tokens, window > 0 ? window : tokens, chunk > 0 ? chunk : tokens});
  }
};

}  // namespace stepcast::ops
