#include "tools/shard/strategy_groups.h"

#include <algorithm>
#include <map>

#include "core/lists.h"

namespace stepcast::sharding {
namespace {

/// The index of a linear layer's input that is not the weight, or -1 for other operators.
int shared_input(const Graph& graph, const Op& op) {
  if (!op.is_matmul()) return -1;
  const auto is_weight = [&](int input) { return graph[op.inputs[input]].role == Role::weight; };
  if (is_weight(0) == is_weight(1)) return -1;
  return is_weight(0) ? 1 : 0;
}

/// The indices of a linear layer's result that only its weight has.
Dims features(const Graph& graph, const Op& op) {
  Dims own = indices_of(graph, op, length(op.inputs));
  const Dims& given = indices_of(graph, op, shared_input(graph, op));
  erase_where(own, [&](Dim index) { return contains(given, index); });
  return own;
}

/// Takes the input as the leader does, and splits its features on the leader's axes. So one gather
/// serves both, and their gradients are added before they are reduced.
OpStrategy copy_leader_strategy(const Graph& graph, const Op& op, const Op& leader,
                                const OpStrategy& led) {
  OpStrategy strategy = following(graph, op, shared_input(graph, op),
                                  led.input(graph, leader, shared_input(graph, leader)));
  const Dims theirs = features(graph, leader);
  const Dims own = features(graph, op);
  for (int place = 0; place < length(theirs); ++place) {
    for (const Axis axis : led.splits.of(theirs[place])) {
      for (int turn = 0; turn < length(own); ++turn) {
        const Dim index = own[(std::min(place, length(own) - 1) + turn) % length(own)];
        AxisList axes = strategy.splits.of(index);
        axes.push_back(axis);
        OpStrategy further = strategy;
        further.splits.set(index, axes);
        if (!is_legal(graph, op, further)) continue;
        strategy = std::move(further);
        break;
      }
    }
  }
  return strategy;
}

class Grouping {
 public:
  explicit Grouping(const Graph& module)
      : module_(module),
        producers_(module.tensors.size(), -1),
        may_be_partial_(module.tensors.size()) {
    for (int index = 0; index < length(module.ops); ++index) {
      const Op& op = module.ops[index];
      followed_.push_back(op.source >= 0 ? op.source : op_to_follow(index));
      leaders_.push_back(followed_.back() < 0 ? index : leaders_[followed_.back()]);
      for (const Tensor output : op.outputs) {
        producers_[output.id] = index;
        may_be_partial_[output.id] = can_be_partial(op);
      }
    }
  }

  [[nodiscard]] std::vector<StrategyGroup> groups() const {
    std::vector<StrategyGroup> all;
    for (int leader = 0; leader < length(leaders_); ++leader) {
      if (leaders_[leader] != leader) continue;
      StrategyGroup& group = all.emplace_back(extract(leader));
      const StrategyOptions options{true, accepts_partial(module_.ops[leader])};
      for (OpStrategy& strategy : strategies_of(module_, module_.ops[leader], options))
        group.choices.push_back(with_followers(group, std::move(strategy)));
    }
    return all;
  }

 private:
  [[nodiscard]] bool accepts_partial(const Op& op) const {
    return op.kind->is_sum && std::ranges::all_of(op.inputs, [&](Tensor input) -> bool {
             return may_be_partial_[input.id];
           });
  }

  [[nodiscard]] bool can_be_partial(const Op& op) const {
    return op.kind->has_reduction || accepts_partial(op) ||
           (op.source >= 0 && op.kind != module_.ops[op.source].kind);
  }

  [[nodiscard]] int first_sibling(int index) const {
    const Op& op = module_.ops[index];
    const int shared = shared_input(module_, op);
    for (int earlier = 0; earlier < index && shared >= 0; ++earlier) {
      const Op& other = module_.ops[earlier];
      const int theirs = shared_input(module_, other);
      // Built-in models say which of their linear layers belong together.
      if (theirs >= 0 && other.inputs[theirs] == op.inputs[shared] && other.pack == op.pack &&
          (op.pack != 0 || !op.stated.empty()))
        return earlier;
    }
    return -1;
  }

  /// The operator whose strategy decides this one's, or -1 if it leads a group.
  [[nodiscard]] int op_to_follow(int index) const {
    const Op& op = module_.ops[index];
    if (op.is_matmul()) return first_sibling(index);
    const int first = producers_[op.inputs.front().id];
    if (op.phase != Phase::forward) {
      const int last = producers_[op.inputs.back().id];
      const bool adds_own_terms =
          op.kind->is_sum && first >= 0 && last >= 0 && leaders_[first] == leaders_[last];
      return adds_own_terms || op.phase == Phase::weight_gradient ? first : -1;
    }
    if (!op.follows_producer()) return -1;
    const int producer = length(op.inputs) == 1 ? first : index - 1;
    if (producer < 0) return -1;
    const Tensor made = module_.ops[producer].outputs.front();
    const bool fills = module_.local_elements(made) == module_.local_elements(op.outputs.front());
    return contains(op.inputs, made) && fills && !may_be_partial_[made.id] ? producer : -1;
  }

  [[nodiscard]] std::vector<OpStrategy> with_followers(const StrategyGroup& group,
                                                       OpStrategy first) const {
    std::vector<OpStrategy> strategies(group.ops.size());
    strategies.front() = std::move(first);
    const auto strategy_of = [&](int index) -> const OpStrategy& {
      const int own = module_.ops[index].source >= 0 ? module_.ops[index].source : index;
      return strategies[std::ranges::lower_bound(group.ops, own) - group.ops.begin()];
    };
    const auto placement_of = [&](Tensor tensor) {
      const int producer = producers_[tensor.id];
      return strategy_of(producer).result(module_, module_.ops[producer], tensor);
    };
    for (int place = 1; place < length(group.ops); ++place) {
      const Op& op = module_.ops[group.ops[place]];
      const int followed = followed_[group.ops[place]];
      if (op.source >= 0) continue;
      if (op.is_matmul()) {
        strategies[place] =
            copy_leader_strategy(module_, op, module_.ops[followed], strategy_of(followed));
        continue;
      }
      const auto input = std::ranges::find(op.inputs, followed,
                                           [&](Tensor tensor) { return producers_[tensor.id]; });
      const Placement given = placement_of(*input);
      strategies[place] =
          following(module_, op, static_cast<int>(input - op.inputs.begin()), given);
      // A weight's readers all make its gradient alike.
      if (op.phase == Phase::weight_gradient ||
          (op.phase != Phase::forward && placement_of(op.inputs.back()) == given))
        strategies[place].partial_inputs = given.partial;
    }
    return strategies;
  }

  [[nodiscard]] bool is_read_elsewhere(Tensor tensor, int leader) const {
    for (int index = 0; index < length(leaders_); ++index) {
      if (leaders_[index] != leader && contains(module_.ops[index].inputs, tensor)) return true;
    }
    return tensor == module_.output || tensor == module_.input_gradient;
  }

  [[nodiscard]] StrategyGroup extract(int leader) const {
    StrategyGroup group{{.name = module_.name, .mesh = module_.mesh, .dims = module_.dims}};
    // A sheet's operators compute in the type of the graph's first tensor.
    group.graph.add({.type = module_.tensors.front().type});
    std::map<Tensor, Tensor> own;
    for (int index = leader; index < length(leaders_); ++index) {
      if (leaders_[index] != leader) continue;
      Op op = module_.ops[index];
      if (op.source >= 0)
        op.source = static_cast<int>(std::ranges::find(group.ops, op.source) - group.ops.begin());
      for (Tensor& input : op.inputs) input = take_input(input, index, own, group);
      for (Tensor& output : op.outputs) {
        TensorInfo info = module_[output];
        info.repeats = {};
        const Tensor made = own[output] = group.graph.add(std::move(info));
        if (is_read_elsewhere(output, leader)) {
          group.exports.push_back(output);
          group.graph.losses.push_back(made);
        }
        output = made;
      }
      group.ops.push_back(index);
      group.graph.ops.push_back(std::move(op));
    }
    add_parameters(own, group);
    return group;
  }

  Tensor take_input(Tensor input, int reader, std::map<Tensor, Tensor>& own,
                    StrategyGroup& group) const {
    const auto [entry, is_new] = own.try_emplace(input);
    if (is_new) {
      TensorInfo info = module_[input];
      info.repeats = {};
      if (info.role == Role::intermediate) info.role = Role::data;
      entry->second = group.graph.add(std::move(info));
      if (module_[input].role == Role::intermediate)
        group.imports.push_back({input, entry->second});
    }
    const auto import = std::ranges::find(group.imports, input, &StrategyGroup::Import::in_module);
    if (import != group.imports.end()) import->readers.push_back(&module_.ops[reader]);
    return entry->second;
  }

  /// Adds each weight that the group reads, with the group's own term of the gradient.
  void add_parameters(const std::map<Tensor, Tensor>& own, StrategyGroup& group) const {
    for (const Parameter& parameter : module_.parameters) {
      if (!own.contains(parameter.weight)) continue;
      const std::string name = module_[parameter.weight].name + ".grad";
      const auto term = std::ranges::find(group.graph.tensors, name, &TensorInfo::name);
      if (own.contains(parameter.gradient)) {
        group.graph.parameters.push_back({own.at(parameter.weight), own.at(parameter.gradient)});
      } else if (term != group.graph.tensors.end()) {
        group.graph.parameters.push_back(
            {own.at(parameter.weight), {static_cast<int>(term - group.graph.tensors.begin())}});
      }
    }
  }

  const Graph& module_;
  /// Indexed by tensor.
  std::vector<int> producers_;
  std::vector<bool> may_be_partial_;
  /// For each operator: the one whose strategy decides its own, and the first of its group.
  std::vector<int> followed_;
  std::vector<int> leaders_;
};

}  // namespace

std::vector<StrategyGroup> strategy_groups(const Graph& module) {
  return Grouping(module).groups();
}

}  // namespace stepcast::sharding
