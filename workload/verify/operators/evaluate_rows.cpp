// Operators that work along their operands' last dimension.

#include <Eigen/Core>
#include <stdexcept>

#include "workload/verify/operators/evaluate.h"

namespace stepcast {
namespace {

using Rows = Eigen::Array<double, Eigen::Dynamic, Eigen::Dynamic, Eigen::RowMajor>;
using Column = Eigen::ArrayXd;

Rows rows_of(const Invocation& call, int input) {
  const Values& values = call.input(input);
  const int width = call.input_frame(input).row_size();
  return Rows::Map(values.data(), length(values) / width, width);
}

/// An input with one number for each row of another.
Column column_of(const Invocation& call, int input) {
  return Column::Map(call.input(input).data(), length(call.input(input)));
}

Values values_of(const Rows& rows) { return {rows.data(), rows.data() + rows.size()}; }

Rows exp_after_subtracting(const Rows& x, const Column& offsets) {
  return (x.colwise() - offsets).exp();
}

/// A row for each id, with a 1 under the id if it is among `held`.
Rows one_hot(const Values& ids, const std::vector<int>& held) {
  return Rows::NullaryExpr(length(ids), length(held), [&](Eigen::Index row, Eigen::Index column) {
    return ids[row] == held[column] ? 1.0 : 0.0;
  });
}

Rows product(const Rows& a, const Rows& b) { return a.matrix().lazyProduct(b.matrix()); }

/// RMSNorm is LayerNorm without taking out the mean.
class RowNorm {
 public:
  RowNorm(const Rows& x, bool centred) : centred_(centred), normal_(without_mean(x)) {
    constexpr double epsilon = 1e-5;
    deviation_ = (normal_.square().rowwise().mean() + epsilon).sqrt();
    normal_.colwise() /= deviation_;
  }

  [[nodiscard]] Rows forward(const Rows& gain) const { return normal_.rowwise() * gain.row(0); }
  [[nodiscard]] Rows gain_gradient(const Rows& dy) const { return (dy * normal_).colwise().sum(); }
  [[nodiscard]] Rows input_gradient(const Rows& dy, const Rows& gain) const {
    const Rows scaled = dy.rowwise() * gain.row(0);
    const Column along = (scaled * normal_).rowwise().mean();
    return (without_mean(scaled) - normal_.colwise() * along).colwise() / deviation_;
  }

 private:
  [[nodiscard]] Rows without_mean(const Rows& x) const {
    return centred_ ? Rows(x.colwise() - x.rowwise().mean()) : x;
  }

  bool centred_;
  Rows normal_;
  Column deviation_;
};

/// On [batch, heads, seq, key].
Rows causal_softmax(const Invocation& call) {
  const Frame frame = call.input_frame(0);
  const Rows scores = rows_of(call, 0) * call.op.scale;
  Rows weights = exp_after_subtracting(scores, scores.rowwise().maxCoeff());
  for (int row = 0; row < weights.rows(); ++row) {
    for (int key = 0; key < weights.cols(); ++key) {
      if (!call.sees(frame.indices[2][row % frame.size(2)], frame.indices[3][key]))
        weights(row, key) = 0;
    }
  }
  return weights.colwise() / weights.rowwise().sum();
}

Rows softmax_gradient(const Rows& dy, const Rows& y, double scale) {
  const Column mean = (dy * y).rowwise().sum();
  return y * (dy.colwise() - mean) * scale;
}

Rows label_marks(const Invocation& call) {
  return one_hot(call.input(1), call.input_frame(0).indices.back());
}

Column picked_logits(const Invocation& call) {
  return (rows_of(call, 0) * label_marks(call)).rowwise().sum();
}

std::vector<Values> loss(const Column& log_sum_exp, const Column& picked, double scale) {
  return {{(log_sum_exp - picked).sum() * scale}, values_of(log_sum_exp)};
}

Rows single_result(const Invocation& call) {
  const OpKind kind = call.op.kind;
  const bool centred = kind == OpKind::layer_norm || kind == OpKind::layer_norm_grad ||
                       kind == OpKind::layer_norm_gain_grad;
  const Rows first = rows_of(call, 0);
  switch (kind) {
    case OpKind::layer_norm:
    case OpKind::rms_norm:
      return RowNorm(first, centred).forward(rows_of(call, 1));
    case OpKind::layer_norm_grad:
    case OpKind::rms_norm_grad:
      return RowNorm(rows_of(call, 1), centred).input_gradient(first, rows_of(call, 2));
    case OpKind::layer_norm_gain_grad:
    case OpKind::rms_norm_gain_grad:
      return RowNorm(rows_of(call, 1), centred).gain_gradient(first);
    case OpKind::softmax:
      return causal_softmax(call);
    case OpKind::softmax_grad:
      return softmax_gradient(first, rows_of(call, 1), call.op.scale);
    case OpKind::embedding:
      return product(one_hot(call.input(1), call.input_frame(0).indices.front()), first);
    case OpKind::embedding_grad:
      return product(one_hot(call.input(1), call.output_frame().indices.front()).transpose(),
                     first);
    case OpKind::cross_entropy_grad:
      return (exp_after_subtracting(first, column_of(call, 2)) - label_marks(call)) * call.op.scale;
    case OpKind::concat:
      return (Rows(first.rows(), call.output_frame().row_size()) << first, rows_of(call, 1))
          .finished();
    case OpKind::narrow:
      return first.middleCols(call.op.count, call.output_frame().row_size());
    case OpKind::widen: {
      Rows wide = Rows::Zero(first.rows(), call.output_frame().row_size());
      wide.middleCols(call.op.count, first.cols()) = first;
      return wide;
    }
    case OpKind::row_max:
      return first.rowwise().maxCoeff();
    case OpKind::row_exp_sum:
      return exp_after_subtracting(first, column_of(call, 1)).rowwise().sum();
    case OpKind::row_pick:
      return picked_logits(call);
    default:
      throw std::logic_error("the interpreter cannot evaluate " + call.op.name);
  }
}

}  // namespace

std::vector<Values> evaluate_on_rows(const Invocation& call) {
  if (call.op.kind == OpKind::cross_entropy) {
    return loss(rows_of(call, 0).exp().rowwise().sum().log(), picked_logits(call), call.op.scale);
  }
  if (call.op.kind == OpKind::log_loss) {
    return loss(column_of(call, 0) + column_of(call, 1).log(), column_of(call, 2), call.op.scale);
  }
  return {values_of(single_result(call))};
}

}  // namespace stepcast
