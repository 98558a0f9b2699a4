#pragma once

#include <map>
#include <string>

#include "workload/graph/graph.h"

namespace stepcast {

/// Writes a module's forward pass. A result is named after its operator.
class Builder {
 public:
  struct Projection {
    std::string name;
    Dims features;
  };

  /// `type` is that of weights and activations.
  Builder(std::string name, DataType type);

  /// From now on, linear layers cast their operands to fp8, or don't.
  void use_fp8(bool fp8) { fp8_ = fp8; }
  /// From now on, weights' names start with this.
  void prefix_weights(std::string prefix) { prefix_ = std::move(prefix); }
  /// From now on, operators belong to this inner layer, or with 0 to none.
  void set_inner_layer(int number) { inner_layer_ = number; }

  /// The dimension of this name, which is made if it is new.
  Dim dim(const std::string& name, std::int64_t size,
          Dimension::Meaning meaning = Dimension::Meaning::feature);
  [[nodiscard]] Dims dims_of(Tensor tensor) const { return graph_[tensor].dims; }

  Tensor input(const Dims& dims);
  Tensor data(const std::string& name, const Dims& dims);
  Tensor weight(const std::string& name, const Dims& dims, bool tied = false);

  Tensor einsum(const std::string& name, Tensor a, Tensor b, const Dims& result);
  /// Replaces x's dimensions after batch and sequence with `features`, through a new weight. On
  /// [group, expert, slot, feature], it replaces the last, with a weight for each expert.
  Tensor linear(const std::string& name, Tensor x, const Dims& features, bool bias);
  /// Several such projections of x, which run as one matmul.
  std::vector<Tensor> linears(Tensor x, const std::vector<Projection>& projections, bool bias);
  /// `b` may lack leading dimensions of `a`.
  Tensor add(const std::string& name, Tensor a, Tensor b);
  /// Adds a bias for each expert to its slots, times their gates.
  Tensor add_gated_bias(const std::string& name, Tensor slots, Tensor slot_gates);
  /// `b` may lack dimensions of `a`.
  Tensor multiply(const std::string& name, Tensor a, Tensor b);
  Tensor gelu(Tensor x);
  Tensor silu(Tensor x);
  Tensor cast(Tensor x, DataType type);
  Tensor dropout(const std::string& name, Tensor x);
  Tensor rope(Tensor x);
  Tensor rename(Tensor x, Dim from, Dim to);
  Tensor repeat(Tensor x, Dim from, Dim to);
  /// A copy under another dimension of that size. A rank takes its part from the whole of `from`.
  Tensor take_from_whole(Tensor x, Dim from, Dim to);
  Tensor layer_norm(const std::string& name, Tensor x);
  Tensor rms_norm(const std::string& name, Tensor x);
  Tensor embedding(const std::string& name, Tensor table, Tensor ids);

  Tensor concat(Tensor a, Tensor b, Dim joined);
  /// The `part` of each row that starts at `from`.
  Tensor narrow(Tensor x, Dim part, int from);
  /// Splits or merges one run of dimensions, and keeps the others.
  Tensor reshape(Tensor x, const Dims& result);

  Tensor route(Tensor logits, int top_k);
  Tensor dispatch(Tensor x, Tensor gates, Dim group, Dim expert, Dim slot);
  /// For the slots that `dispatch` filled.
  Tensor dispatch_gates(Tensor gates, Tensor slots);
  Tensor combine(Tensor slots, Tensor gates);

  /// Causal attention of q [batch, seq, heads, head_dim] on k and v [batch, key, kv heads,
  /// head_dim], as one kernel that never stores the scores.
  Tensor flash_attention(Tensor q, Tensor k, Tensor v, bool drops, int window);
  /// The same as separate operators. k and v must have q's heads.
  Tensor unfused_attention(Tensor q, Tensor k, Tensor v, bool drops, int window);

  /// Adds the cross-entropy of `logits` to the module's losses, as a mean over `step_tokens`.
  void add_loss(Tensor logits, Tensor labels, double step_tokens, int sweeps = 1);

  Graph finish(Tensor output = {}) &&;

 private:
  /// Adds `op` with one result.
  Tensor apply(Op op, const Dims& result);
  Tensor norm(OpKind kind, const std::string& name, Tensor x);
  Tensor relabel(OpKind kind, const std::string& name, Tensor x, Dim from, Dim to);
  /// Gives the last operator one more result.
  void add_result(const std::string& name, const Dims& dims, DataType type);
  [[nodiscard]] double attention_scale(Tensor q) const;

  Graph graph_;
  DataType type_;
  int dropouts_ = 0;
  int packs_ = 0;
  int inner_layer_ = 0;
  bool fp8_ = false;
  std::string prefix_;
  /// Consumers of one tensor share its cast.
  std::map<Tensor, Tensor> fp8_copies_;
};

}  // namespace stepcast
