// Flash attention on q [batch, seq, heads, head_dim] and k, v [batch, key, kv heads, head_dim].

#include <cmath>
#include <limits>

#include "workload/verify/operators/evaluate.h"

namespace stepcast {
namespace {

/// The log-sum-exp of a query that sees no key, as happens in steps of a ring.
constexpr double nothing_seen = -std::numeric_limits<double>::infinity();

double log_add_exp(double a, double b) {
  const double larger = std::max(a, b);
  return larger == nothing_seen ? larger : larger + std::log1p(std::exp(std::min(a, b) - larger));
}

class Attention {
 public:
  explicit Attention(const Invocation& call)
      : call_(call),
        queries_(call.input_frame(0)),
        keys_(call.input_frame(1, call.op.ring_step)),
        width_(queries_.row_size()),
        value_width_(call.input_frame(2).row_size()) {}

  [[nodiscard]] std::vector<Values> forward() const {
    Values log_sum_exp(queries_.elements() / width_, nothing_seen);
    Values context(log_sum_exp.size() * value_width_);
    for_each_pair([&](const Pair& pair) {
      log_sum_exp[pair.query] = log_add_exp(log_sum_exp[pair.query], pair.score);
    });
    for_each_pair([&](const Pair& pair) {
      const double weight = std::exp(pair.score - log_sum_exp[pair.query]) * pair.kept;
      add_row(value_width_, context, pair.query, weight, call_.input(2), pair.key);
    });
    return {context, log_sum_exp};
  }

  /// The context and log-sum-exp are those over all keys, so the parts for any keys simply add up.
  [[nodiscard]] std::vector<Values> backward() const {
    const Values& context = call_.input(3);
    const Values& log_sum_exp = call_.input(4);
    const Values& dy = call_.input(5);
    Values dq(queries_.elements());
    Values dk(keys_.elements());
    Values dv(call_.input(2).size());
    for_each_pair([&](const Pair& pair) {
      const double weight = std::exp(pair.score - log_sum_exp[pair.query]);
      const double weight_gradient =
          pair.kept * dot(value_width_, dy, pair.query, call_.input(2), pair.key);
      const double score_gradient =
          call_.op.scale * weight *
          (weight_gradient - dot(value_width_, dy, pair.query, context, pair.query));
      add_row(width_, dq, pair.query, score_gradient, call_.input(1), pair.key);
      add_row(width_, dk, pair.key, score_gradient, call_.input(0), pair.query);
      add_row(value_width_, dv, pair.key, weight * pair.kept, dy, pair.query);
    });
    return {dq, dk, dv};
  }

 private:
  /// A row of q and a row of k that the causal mask lets it see.
  struct Pair {
    int query;
    int key;
    double score;
    double kept;
  };

  template <class Visit>
  void for_each_pair(Visit visit) const {
    const std::vector<Dimension>& dims = call_.graph.dims;
    const auto sharing = static_cast<int>(dims[queries_.dims[2]].size / dims[keys_.dims[2]].size);
    for (int query = 0; query < queries_.elements() / width_; ++query) {
      const std::vector<int> at = queries_.locate(query * width_);
      const int sample = query / (queries_.size(1) * queries_.size(2));
      const int kv_head = at[2] / sharing - keys_.indices[2].front();
      std::vector<int> score_at{at[0], at[2], at[1], 0};
      for (int token = 0; token < keys_.size(1); ++token) {
        score_at[3] = keys_.indices[1][token];
        if (!call_.sees(at[1], score_at[3])) continue;
        const int key = (sample * keys_.size(1) + token) * keys_.size(2) + kv_head;
        visit(Pair{query, key,
                   call_.op.scale * dot(width_, call_.input(0), query, call_.input(1), key),
                   call_.dropout_factor(score_at)});
      }
    }
  }

  static double dot(int width, const Values& a, int a_row, const Values& b, int b_row) {
    double sum = 0;
    for (int i = 0; i < width; ++i) sum += a.at(a_row * width + i) * b.at(b_row * width + i);
    return sum;
  }

  static void add_row(int width, Values& to, int to_row, double factor, const Values& from,
                      int from_row) {
    for (int i = 0; i < width; ++i) to[to_row * width + i] += factor * from[from_row * width + i];
  }

  const Invocation& call_;
  Frame queries_;
  Frame keys_;
  int width_;
  int value_width_;
};

std::vector<Values> merge(const Invocation& call) {
  Values context(call.input(0).size());
  Values log_sum_exp(call.input(1).size());
  const int width = length(context) / length(log_sum_exp);
  for (int element = 0; element < length(context); ++element) {
    const int row = element / width;
    log_sum_exp[row] = log_add_exp(call.input(1)[row], call.input(3)[row]);
    if (log_sum_exp[row] == nothing_seen) continue;
    for (const int part : {0, 2}) {
      context[element] +=
          call.input(part)[element] * std::exp(call.input(part + 1)[row] - log_sum_exp[row]);
    }
  }
  return {context, log_sum_exp};
}

}  // namespace

std::vector<Values> evaluate_attention(const Invocation& call) {
  if (call.op.kind == OpKind::merge_attention) return merge(call);
  const Attention attention(call);
  return call.op.kind == OpKind::attention ? attention.forward() : attention.backward();
}

}  // namespace stepcast
