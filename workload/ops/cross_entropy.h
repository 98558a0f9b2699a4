#pragma once

#include "workload/ops/common.h"
#include "workload/passes/reshard.h"
#include "workload/passes/splits.h"

namespace stepcast::ops {

// Cross-entropy of logits [batch, seq, vocab]. The attribute is the factor on the summed loss.

/// 1 under the token's label, if this rank holds that part of the vocabulary, and otherwise 0.
inline Row one_hot_label(const Invocation& call, const LocalShard& logits, int token) {
  Row marks(logits.row_size());
  const int column = static_cast<int>(call.input(1)[token]) - logits.indices.back().front();
  if (column >= 0 && column < length(marks)) marks[column] = 1;
  return marks;
}

inline Results label_logits(const Invocation& call) {
  return {call.map_rows([&, logits = call.input_shard(0)](int token) {
    return Row{(call.row(0, token) * one_hot_label(call, logits, token)).sum()};
  })};
}

inline Results loss_values(const Invocation& call, const Values& log_sum_exp,
                           const Values& picked) {
  double sum = 0;
  for (int token = 0; token < length(picked); ++token) sum += log_sum_exp[token] - picked[token];
  return {{sum * call.op.get<double>()}, log_sum_exp};
}

/// (logits) -> each token's largest logit
inline constexpr Operator row_max_op(Pattern::memory_bound, streaming_kernel, no_gradient,
                                     [](const Invocation& call) -> Results {
                                       return {call.map_rows([&](int token) {
                                         return Row{call.row(0, token).max()};
                                       })};
                                     });

/// (logits, max) -> each token's sum of exponentials
inline constexpr Operator row_exp_sum_op(
    Pattern::memory_bound, streaming_kernel, no_gradient, [](const Invocation& call) -> Results {
      return {call.map_rows([&](int token) {
        return Row{std::exp(call.row(0, token) - call.input(1)[token]).sum()};
      })};
    });

/// (logits, labels) -> the label's logit, or 0 if another rank holds it
inline constexpr Operator label_logit_op(Pattern::memory_bound, strided_kernel, no_gradient,
                                         label_logits, {.traffic = gather_traffic});

/// (max, sum of exponentials, label's logit) -> (loss, log-sum-exp)
inline constexpr Operator log_loss_op(Pattern::memory_bound, strided_kernel, no_gradient,
                                      [](const Invocation& call) {
                                        Values log_sum_exp = call.input(0);
                                        for (int i = 0; i < length(log_sum_exp); ++i)
                                          log_sum_exp[i] += std::log(call.input(1)[i]);
                                        return loss_values(call, log_sum_exp, call.input(2));
                                      });

/// Over a split vocabulary, ranks exchange three numbers a token, and not the logits.
inline Tensors partition_cross_entropy(Graph& graph, const Op& op,
                                       const std::vector<TensorInfo>& results,
                                       const Splits& splits) {
  const Tensor logits = op.inputs[0];
  const Tensor labels = op.inputs[1];
  if (graph[logits].placement.split.back().empty()) return add_split_op(graph, op, results, splits);
  const auto all_reduced = [&](const Operator& kind, const char* suffix, Tensors inputs,
                               int passes = 1) {
    const TensorInfo per_token{op.name + suffix, graph[labels].dims, DataType::fp32};
    Op local{&kind, per_token.name, std::move(inputs), {}, op.phase};
    local.input_passes = passes;
    const Tensor part = add_split_op(graph, local, {per_token}, splits).front();
    graph[part].placement.maximum = &kind == &row_max_op;
    return reshard(graph, part, splits.operand(graph, per_token.dims), op.phase);
  };
  Op finish = op;
  finish.kind = &log_loss_op;
  finish.input_passes = 1;
  const Tensor max = all_reduced(row_max_op, ".max", {logits});
  finish.inputs = {
      max, all_reduced(row_exp_sum_op, ".exp_sum", {logits, max}, std::max(1, op.input_passes - 1)),
      all_reduced(label_logit_op, ".picked", {logits, labels})};
  return add_split_op(graph, finish, results, splits);
}

/// (logits, labels, log-sum-exp) -> the logits' gradient
inline constexpr Operator cross_entropy_grad_op(
    Pattern::memory_bound, streaming_kernel, no_gradient, [](const Invocation& call) -> Results {
      return {call.map_rows([&, logits = call.input_shard(0)](int token) -> Row {
        const Row softmax = std::exp(call.row(0, token) - call.input(2)[token]);
        return (softmax - one_hot_label(call, logits, token)) * call.op.get<double>();
      })};
    });

/// (logits, labels) -> (loss, log-sum-exp)
inline constexpr Operator cross_entropy_op(
    Pattern::memory_bound, streaming_kernel,
    [](Backward& b) { b.emit({b.in(0)}, cross_entropy_grad_op, {b.in(0), b.in(1), b.out(1)}); },
    [](const Invocation& call) {
      const Values log_sum_exp = call.map_rows(
          [&](int token) { return Row{std::log(std::exp(call.row(0, token)).sum())}; });
      return loss_values(call, log_sum_exp, label_logits(call).front());
    },
    {.partition = partition_cross_entropy});

/// Adds the mean over `step_tokens` to the module's losses. The framework's kernels read or write
/// the logits `passes` times.
inline void add_loss(Builder& g, Tensor logits, Tensor labels, double step_tokens, int passes = 1) {
  const Tensor loss = g.apply(cross_entropy_op, "loss", {logits, labels}, {},
                              {.self_reduced = g.last_dim(logits)}, 1 / step_tokens);
  g[loss].type = DataType::fp32;
  g.graph().ops.back().input_passes = passes;
  g.graph().losses.push_back(loss);
  g.add_output("loss.log_sum_exp", g.dims_of(labels), DataType::fp32);
}

}  // namespace stepcast::ops
