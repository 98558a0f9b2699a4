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
               .fuses = whole.fuses},
        held_(whole.tensors.size()) {}

  [[nodiscard]] const std::vector<OpStrategy>& taken() const { return taken_; }

  Graph run() {
    for (Tensor tensor{0}; tensor.id < length(whole_.tensors); ++tensor.id) {
      if (whole_[tensor].role != Role::intermediate) add_source(tensor, home(tensor));
    }
    if (whole_.input) local_.input = add_source(whole_.input, home(whole_.input));
    if (whole_.output_gradient) {
      const std::optional<Placement>& own = strategy_.output_gradient_home;
      local_.output_gradient = add_source(whole_.output_gradient, own ? own : home(whole_.output));
    }

    for (int index = 0; index < length(whole_.ops); ++index) {
      const Op& op = whole_.ops[index];
      if (!strategy_.planned.empty()) {
        shard_planned_op(op, strategy_of(whole_, strategy_, index));
      } else {
        op.stated.empty() ? shard_op(op) : shard_stated_op(op);
      }
    }

    if (whole_.output) local_.output = obtain(whole_.output, *home(whole_.output), Phase::forward);
    if (whole_.input_gradient) {
      local_.input_gradient =
          obtain(whole_.input_gradient, strategy_.input_gradient_home.value_or(*home(whole_.input)),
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
  /// One of the local tensors that hold a tensor of the whole graph.
  struct Copy {
    Tensor local;
    /// Set if the copy is larger than its source, and so is not kept beyond this pass.
    std::optional<Phase> only_in;
    /// The operators that make it from its source.
    int first_op = 0;
    int end_op = 0;
  };
  struct Held {
    /// As produced or, once it has been brought there, at home.
    Tensor main;
    std::vector<Copy> copies;
  };

  [[nodiscard]] const std::optional<Placement>& home(Tensor tensor) const {
    const Tensor original = whole_[tensor].repeats;
    return strategy_.homes[(original ? original : tensor).id];
  }
  [[nodiscard]] Tensor main_copy(Tensor tensor) const { return held_[tensor.id].main; }
  [[nodiscard]] const Placement& placement(Tensor tensor) const {
    return local_[main_copy(tensor)].placement;
  }

  void hold(Tensor tensor, Tensor local) { held_[tensor.id] = {local, {{local}}}; }

  Tensor add_source(Tensor tensor, const std::optional<Placement>& where) {
    TensorInfo info = whole_[tensor];
    info.placement = where.value();
    hold(tensor, local_.add(std::move(info)));
    return main_copy(tensor);
  }

  Tensor obtain(Tensor tensor, const Placement& wanted, Phase phase) {
    Held& held = held_[tensor.id];
    if (!strategy_.shares_collectives) return reshard(local_, held.main, wanted, phase);
    for (const Copy& copy : held.copies) {
      const bool alive = !copy.only_in || copy.only_in == pass_of(phase);
      if (!alive || local_[copy.local].placement != wanted) continue;
      // What an input gradient needs can't wait for the weight gradients.
      for (int op = copy.first_op; op < copy.end_op; ++op)
        local_.ops[op].phase = std::min(local_.ops[op].phase, phase);
      return copy.local;
    }
    const int first_op = length(local_.ops);
    const Tensor moved = strategy_.routes.follow(local_, held.main, wanted, phase);
    const bool grew = local_.local_elements(moved) > local_.local_elements(held.main);
    held.copies.push_back(
        {moved, grew ? std::optional(pass_of(phase)) : std::nullopt, first_op, length(local_.ops)});
    return moved;
  }

  [[nodiscard]] bool is_sharded_weight(Tensor tensor) const {
    return whole_[tensor].role == Role::weight &&
           placement(tensor).splits_on_any(strategy_.replicas);
  }

  /// Split as the weight is. It stays partial on the other axes, for the optimizer to sum.
  Tensor gradient_at_weight(const Parameter& parameter) {
    Placement wanted = placement(parameter.gradient);
    wanted.split = placement(parameter.weight).split;
    std::erase_if(wanted.partial, [&](Axis axis) { return wanted.splits_on(axis); });
    return reshard(local_, main_copy(parameter.gradient), wanted,
                   is_sharded_weight(parameter.weight) ? Phase::reduce : Phase::weight_gradient);
  }

  void hold_results(const Op& op, const std::vector<Tensor>& made) {
    for (int i = 0; i < length(made); ++i) {
      hold(op.outputs[i], made[i]);
      if (const Tensor original = whole_[op.outputs[i]].repeats) {
        local_[made[i]].repeats = held_[original.id].copies.front().local;
      }
    }
  }

  void shard_stated_op(const Op& op) {
    taken_.emplace_back();
    const Phase gather =
        op.phase == Phase::forward ? Phase::forward_gather : Phase::backward_gather;
    Op local = op;
    local.source = -1;
    for (int i = 0; i < length(op.inputs); ++i) {
      // A view may be read in a later pass, by when weights that were gathered ahead are gone.
      const bool ahead = is_sharded_weight(op.inputs[i]) && op.kind->pattern != Pattern::view;
      local.inputs[i] = obtain(op.inputs[i], op.stated[i].placement, ahead ? gather : op.phase);
    }
    const TensorInfo& result = whole_[op.outputs.front()];
    local.outputs = {local_.add({.name = result.name,
                                 .dims = result.dims,
                                 .type = result.type,
                                 .placement = op.stated.back().placement})};
    hold_results(op, local_.ops.emplace_back(std::move(local)).outputs);
  }

  /// The forward operator whose splits `op` takes, or -1. A partial gradient is summed before it is
  /// cast, and each rank needs only the part that its matmuls read.
  [[nodiscard]] int leader_of(const Op& op) const {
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
        if (home(input)) held_[input.id].main = obtain(input, *home(input), op.phase);
      }
    }
    const int leader = leader_of(op);
    const Splits splits = leader >= 0 ? taken_[leader].splits : choose_splits(op);

    // Terms that are partial alike are added first and reduced once.
    const bool adds_terms = op.kind->is_sum &&
                            whole_[op.inputs[0]].dims == whole_[op.inputs[1]].dims &&
                            placement(op.inputs[0]) == placement(op.inputs[1]);
    taken_.push_back({splits, adds_terms ? placement(op.inputs[0]).partial : AxisList()});
    Op local = op;
    local.source = -1;
    for (Tensor& input : local.inputs) {
      Placement wanted = splits.operand(local_, whole_[input].dims);
      if (adds_terms) wanted.partial = placement(input).partial;
      input = obtain(input, wanted, op.phase);
    }
    hold_results(op, expand(local, splits));
  }

  void shard_planned_op(const Op& op, const OpStrategy& planned) {
    Op local = op;
    local.source = -1;
    for (int i = 0; i < length(op.inputs); ++i)
      local.inputs[i] = obtain(op.inputs[i], planned.input(whole_, op, i), op.phase);
    if (op.stated.empty()) return hold_results(op, expand(local, planned.splits));

    Splits of_result(whole_);
    const Dims& dims = whole_[op.outputs.front()].dims;
    for (int place = 0; place < length(dims); ++place)
      of_result.set(dims[place], planned.splits.of(op.stated.back().indices[place]));
    hold_results(op, expand(local, of_result));
  }

  [[nodiscard]] Splits choose_splits(const Op& op) const {
    Splits splits(whole_);
    for (const bool weights : {true, false}) {
      for (const Tensor input : op.inputs) {
        if ((whole_[input].role == Role::weight) != weights) continue;
        splits.claim(op, whole_[input].dims, placement(input));
      }
    }
    const Tensor result = op.outputs.front();
    if (op.phase == Phase::forward && home(result)) {
      splits.claim(op, whole_[result].dims, *home(result));
    }
    if (op.rule.keys != no_dim && splits.of(op.rule.queries) == strategy_.ring)
      splits.set(op.rule.keys, strategy_.ring);
    if (op.routes_tokens()) splits.set(op.rule.need_replication.front(), strategy_.token_groups);
    return splits;
  }

  /// `op` has local inputs, and still the whole graph's outputs.
  std::vector<Tensor> expand(const Op& op, const Splits& splits) {
    std::vector<TensorInfo> results;
    for (const Tensor output : op.outputs) {
      const TensorInfo& info = whole_[output];
      results.push_back({info.name, info.dims, info.type});
    }
    return op.kind->partition == nullptr ? add_split_op(local_, op, results, splits)
                                         : op.kind->partition(local_, op, results, splits);
  }

  const Graph& whole_;
  const Strategy& strategy_;
  Graph local_;
  std::vector<Held> held_;
  /// By operator of the whole graph.
  std::vector<OpStrategy> taken_;
};

}  // namespace

void assign_input_shardings(const Graph& whole, Strategy& strategy) {
  strategy.homes.assign(whole.tensors.size(), std::nullopt);
  for (int index = 0; index < length(whole.ops); ++index) {
    const Op& op = whole.ops[index];
    for (int i = 0; i < length(op.inputs); ++i) {
      std::optional<Placement>& home = strategy.homes[op.inputs[i].id];
      if (!home && whole[op.inputs[i]].role != Role::intermediate)
        home = strategy_of(whole, strategy, index).input(whole, op, i);
    }
  }
  for (int id = 0; id < length(whole.tensors); ++id) {
    const TensorInfo& unread = whole.tensors[id];
    if (!strategy.homes[id] && unread.role != Role::intermediate)
      strategy.homes[id] = unread.placement;
  }
}

Graph shard(const Graph& whole, const Strategy& strategy) { return Sharder(whole, strategy).run(); }

std::vector<OpStrategy> strategies_taken(const Graph& whole, const Strategy& strategy) {
  Sharder sharder(whole, strategy);
  sharder.run();
  return sharder.taken();
}

}  // namespace stepcast
