#include "workload/passes/sharding.h"

#include <algorithm>

#include "core/lists.h"
#include "workload/passes/reshard.h"

namespace stepcast {
namespace {

const OpStrategy& strategy_of(const Graph& whole, const Strategy& strategy, int op) {
  const int source = whole.ops[op].source;
  return strategy.planned[source >= 0 ? source : op];
}

class Sharder {
 public:
  Sharder(const Graph& whole, const Strategy& strategy)
      : whole_(whole),
        strategy_(strategy),
        local_{.name = whole.name,
               .mesh = strategy.mesh,
               .dims = whole.dims,
               .zigzag_parts = strategy.zigzag_parts,
               .joins_axes = strategy.joins_axes,
               .fuses = whole.fuses,
               .offloads = whole.offloads},
        copies_(whole.tensors.size()) {
    // Resharding and the optimizer add about as many again.
    local_.tensors.reserve(2 * whole.tensors.size());
    local_.ops.reserve(2 * whole.ops.size());
    chosen_.reserve(whole.ops.size());
  }

  [[nodiscard]] const std::vector<OpStrategy>& chosen() const { return chosen_; }

  Graph run() {
    for (Tensor tensor{0}; tensor.id < length(whole_.tensors); ++tensor.id) {
      if (whole_[tensor].role != Role::intermediate) add_source(tensor, annotation(tensor));
    }
    if (whole_.input) local_.input = add_source(whole_.input, annotation(whole_.input));
    if (whole_.output_gradient) {
      const std::optional<Placement>& own = strategy_.output_gradient_annotation;
      local_.output_gradient =
          add_source(whole_.output_gradient, own ? own : annotation(whole_.output));
    }

    for (int index = 0; index < length(whole_.ops); ++index) {
      const Op& op = whole_.ops[index];
      if (!strategy_.planned.empty()) {
        shard_planned_op(op, strategy_of(whole_, strategy_, index));
      } else {
        op.stated.empty() ? shard_op(op) : shard_stated_op(op);
      }
    }

    if (whole_.output)
      local_.output = resharded(whole_.output, *annotation(whole_.output), Phase::forward);
    if (whole_.input_gradient) {
      local_.input_gradient =
          resharded(whole_.input_gradient,
                    strategy_.input_gradient_annotation.value_or(*annotation(whole_.input)),
                    Phase::input_gradient);
    }
    for (const Tensor loss : whole_.losses) local_.losses.push_back(main_copy(loss));
    for (const Parameter& parameter : whole_.parameters) {
      local_.parameters.push_back({main_copy(parameter.weight),
                                   parameter.gradient ? gradient_at_weight(parameter) : Tensor(),
                                   -1, parameter.trainable});
    }
    return std::move(local_);
  }

 private:
  /// One of the local tensors that hold a tensor of the unsharded graph.
  struct Copy {
    Tensor local;
    /// Set if the copy is larger than its source, and so is not kept beyond this pass.
    std::optional<Phase> only_in;
    /// The operators that make it from its source.
    int first_op = 0;
    int end_op = 0;
  };
  struct Copies {
    /// The copy that the others are resharded from: the annotated one, or else the producer's.
    Tensor main;
    SmallVector<Copy, 2> all;
  };

  [[nodiscard]] const std::optional<Placement>& annotation(Tensor tensor) const {
    const Tensor original = whole_[tensor].repeats;
    return strategy_.annotations[(original ? original : tensor).id];
  }
  [[nodiscard]] Tensor main_copy(Tensor tensor) const { return copies_[tensor.id].main; }
  [[nodiscard]] const Placement& placement(Tensor tensor) const {
    return local_[main_copy(tensor)].placement;
  }

  void define(Tensor tensor, Tensor local) { copies_[tensor.id] = {local, {{local}}}; }

  Tensor add_source(Tensor tensor, const std::optional<Placement>& where) {
    TensorInfo info = whole_[tensor];
    info.placement = where.value();
    define(tensor, local_.add(std::move(info)));
    return main_copy(tensor);
  }

  /// A local copy of `tensor` with this placement. It is resharded unless a live copy has it.
  Tensor resharded(Tensor tensor, const Placement& wanted, Phase phase) {
    Copies& known = copies_[tensor.id];
    if (!strategy_.shares_collectives) return reshard(local_, known.main, wanted, phase);
    for (const Copy& copy : known.all) {
      const bool alive = !copy.only_in || copy.only_in == pass_of(phase);
      if (!alive || local_[copy.local].placement != wanted) continue;
      // What an input gradient needs can't wait for the weight gradients.
      for (int op = copy.first_op; op < copy.end_op; ++op)
        local_.ops[op].phase = std::min(local_.ops[op].phase, phase);
      return copy.local;
    }
    const int first_op = length(local_.ops);
    const Tensor moved = strategy_.routes.follow(local_, known.main, wanted, phase);
    const bool grew = local_.local_elements(moved) > local_.local_elements(known.main);
    known.all.push_back(
        {moved, grew ? std::optional(pass_of(phase)) : std::nullopt, first_op, length(local_.ops)});
    return moved;
  }

  [[nodiscard]] bool is_sharded_weight(Tensor tensor) const {
    return whole_[tensor].role == Role::weight &&
           placement(tensor).splits_on_any(strategy_.replicas);
  }

  /// Splits a gradient like its weight. It stays partial on the other axes, for the optimizer to
  /// sum.
  Tensor gradient_at_weight(const Parameter& parameter) {
    Placement wanted = placement(parameter.gradient);
    wanted.split = placement(parameter.weight).split;
    erase_where(wanted.partial, [&](Axis axis) { return wanted.splits_on(axis); });
    return reshard(local_, main_copy(parameter.gradient), wanted,
                   is_sharded_weight(parameter.weight) ? Phase::reduce : Phase::weight_gradient);
  }

  void define_results(const Op& op, const Tensors& made) {
    for (int i = 0; i < length(made); ++i) {
      define(op.outputs[i], made[i]);
      if (const Tensor original = whole_[op.outputs[i]].repeats) {
        local_[made[i]].repeats = copies_[original.id].all.front().local;
      }
    }
  }

  /// A copy of `op` that reads `local_input(i)` for each input.
  template <class LocalInput>
  static Op with_inputs(Op op, LocalInput local_input) {
    op.source = -1;
    for (int i = 0; i < length(op.inputs); ++i) op.inputs[i] = local_input(i);
    return op;
  }

  void shard_stated_op(const Op& op) {
    chosen_.emplace_back();
    const Phase gather =
        op.phase == Phase::forward ? Phase::forward_gather : Phase::backward_gather;
    Op local = with_inputs(op, [&](int i) {
      // A view may be read in a later pass, by when weights that were gathered ahead are gone.
      const bool ahead = is_sharded_weight(op.inputs[i]) && op.kind->pattern != Pattern::view;
      return resharded(op.inputs[i], op.stated[i].placement, ahead ? gather : op.phase);
    });
    const TensorInfo& result = whole_[op.outputs.front()];
    local.outputs = {local_.add(
        {result.name, result.dims, result.type, Role::intermediate, op.stated.back().placement})};
    define_results(op, local_.ops.emplace_back(std::move(local)).outputs);
  }

  /// The forward operator whose splits `op` takes, or -1. A partial gradient is summed before it is
  /// cast, and each rank needs only the part that its matmuls read.
  [[nodiscard]] int split_source(const Op& op) const {
    if (op.source >= 0 || length(op.inputs) != 1 || op.phase != Phase::input_gradient ||
        placement(op.inputs[0]).partial.empty()) {
      return op.source;
    }
    const auto reads_cast = [&](const Op& each) { return contains(each.inputs, op.outputs[0]); };
    return std::ranges::find_if(whole_.ops, reads_cast)->source;
  }

  void shard_op(const Op& op) {
    if (op.phase == Phase::forward || op.phase == Phase::recompute) {
      for (const Tensor input : op.inputs) {
        if (annotation(input))
          copies_[input.id].main = resharded(input, *annotation(input), op.phase);
      }
    }
    const int source = split_source(op);
    Splits own = source >= 0 ? chosen_[source].splits : choose_splits(op);

    // Terms that are partial alike are added first and reduced once.
    const bool adds_partials = op.kind->is_sum &&
                               whole_[op.inputs[0]].dims == whole_[op.inputs[1]].dims &&
                               placement(op.inputs[0]) == placement(op.inputs[1]);
    const Splits& splits =
        chosen_
            .emplace_back(OpStrategy{std::move(own),
                                     adds_partials ? placement(op.inputs[0]).partial : AxisList()})
            .splits;
    add_local_ops(op, splits, [&](int i) {
      if (is_indexed_weight(op, op.inputs[i])) return placement(op.inputs[i]);
      Placement wanted = splits.operand(local_, whole_[op.inputs[i]].dims);
      wanted.partial = chosen_.back().partial_inputs;
      return wanted;
    });
    if (op.kind->indexes_weights) place_indexed_gradients(op);
  }

  [[nodiscard]] bool is_indexed_weight(const Op& op, Tensor input) const {
    return op.kind->indexes_weights && whole_[input].role == Role::weight;
  }

  /// A result with the dimensions of such a weight is its gradient.
  void place_indexed_gradients(const Op& op) {
    for (const Tensor result : op.outputs) {
      const auto weight = std::ranges::find_if(op.inputs, [&](Tensor input) {
        return is_indexed_weight(op, input) && whole_[input].dims == whole_[result].dims;
      });
      if (weight == op.inputs.end()) continue;
      Placement& made = local_[main_copy(result)].placement;
      AxisList work_axes = made.partial;
      for (const AxisList& axes : made.split)
        work_axes.insert(work_axes.end(), axes.begin(), axes.end());
      made = with_partial_sums(placement(*weight), std::move(work_axes));
    }
  }

  void shard_planned_op(const Op& op, const OpStrategy& planned) {
    const auto wanted = [&](int i) { return planned.input(whole_, op, i); };
    if (op.stated.empty()) return add_local_ops(op, planned.splits, wanted);
    // A sheet's splits are by index, and results are placed by dimension.
    Splits by_dim;
    const Dims& dims = whole_[op.outputs.front()].dims;
    for (int i = 0; i < length(dims); ++i)
      by_dim.set(dims[i], planned.splits.of(op.stated.back().indices[i]));
    add_local_ops(op, by_dim, wanted);
  }

  [[nodiscard]] Splits choose_splits(const Op& op) const {
    Splits splits;
    for (const bool weights : {true, false}) {
      for (const Tensor input : op.inputs) {
        if ((whole_[input].role == Role::weight) != weights) continue;
        splits.propagate(op.rule, whole_[input].dims, placement(input));
      }
    }
    const Tensor result = op.outputs.front();
    if (op.phase == Phase::forward && annotation(result)) {
      splits.propagate(op.rule, whole_[result].dims, *annotation(result));
    }
    if (op.rule.keys != no_dim && splits.of(op.rule.queries) == strategy_.ring)
      splits.set(op.rule.keys, strategy_.ring);
    if (op.routes_tokens()) splits.set(op.rule.need_replication.front(), strategy_.token_groups);
    return splits;
  }

  /// Reshards each input to `wanted(i)`, and adds what a rank runs for `op`.
  template <class Wanted>
  void add_local_ops(const Op& op, const Splits& splits, Wanted wanted) {
    Op local = with_inputs(op, [&](int i) { return resharded(op.inputs[i], wanted(i), op.phase); });
    std::vector<TensorInfo> results;
    results.reserve(op.outputs.size());
    for (const Tensor output : op.outputs) {
      const TensorInfo& info = whole_[output];
      results.push_back({info.name, info.dims, info.type});
    }
    if (op.kind->partition != nullptr)
      return define_results(op, op.kind->partition(local_, local, results, splits));
    define_results(op, add_split_op(local_, std::move(local), std::move(results), splits));
  }

  const Graph& whole_;
  const Strategy& strategy_;
  Graph local_;
  std::vector<Copies> copies_;
  /// By operator of the unsharded graph.
  std::vector<OpStrategy> chosen_;
};

}  // namespace

void assign_input_shardings(const Graph& whole, Strategy& strategy) {
  strategy.annotations.assign(whole.tensors.size(), std::nullopt);
  for (int index = 0; index < length(whole.ops); ++index) {
    const Op& op = whole.ops[index];
    for (int i = 0; i < length(op.inputs); ++i) {
      std::optional<Placement>& annotation = strategy.annotations[op.inputs[i].id];
      if (!annotation && whole[op.inputs[i]].role != Role::intermediate)
        annotation = strategy_of(whole, strategy, index).input(whole, op, i);
    }
  }
  for (int id = 0; id < length(whole.tensors); ++id) {
    const TensorInfo& unread = whole.tensors[id];
    if (!strategy.annotations[id] && unread.role != Role::intermediate)
      strategy.annotations[id] = unread.placement;
  }
}

Graph shard(const Graph& whole, const Strategy& strategy) { return Sharder(whole, strategy).run(); }

std::vector<OpStrategy> propagated_strategies(const Graph& whole, const Strategy& strategy) {
  Sharder sharder(whole, strategy);
  sharder.run();
  return sharder.chosen();
}

}  // namespace stepcast
