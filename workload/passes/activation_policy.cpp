#include "workload/passes/activation_policy.h"

#include <algorithm>
#include <map>
#include <ranges>
#include <utility>

namespace stepcast {
namespace {

bool reads(const Op& op, Tensor tensor) { return contains(op.inputs, tensor); }

bool reads_result_of(const Op& reader, const Op& op) {
  return std::ranges::any_of(op.outputs, [&](Tensor result) { return reads(reader, result); });
}

bool is_named_by(const RetentionRule& rule, const Op& op) {
  const auto matches = [&](std::string_view name) { return matches_glob(name, rule.tensors); };
  return matches(op.name) || std::ranges::any_of(op.tags, matches);
}

/// Copies the forward operators `region` to just before the first backward one that `needs` them.
template <class Needs>
void copy_into_backward(Graph& graph, const std::vector<int>& region, Phase phase, Needs needs) {
  const auto first_reader = std::ranges::find_if(
      graph.ops, [&](const Op& op) { return op.phase != Phase::forward && needs(op); });
  if (first_reader == graph.ops.end()) return;

  std::map<Tensor, Tensor> copy_of;
  std::vector<Op> copies;
  copies.reserve(region.size());
  for (const int original : region) {
    Op& copy = copies.emplace_back(graph.ops[original]);
    copy.name += ".again";
    copy.phase = phase;
    copy.source = original;
    for (Tensor& output : copy.outputs) {
      const Tensor again = graph.add_like(output, {});
      graph[again].repeats = output;
      output = copy_of[output] = again;
    }
  }
  const auto first_copy = graph.ops.insert(first_reader, std::move_iterator(copies.begin()),
                                           std::move_iterator(copies.end()));
  for (auto op = first_copy; op != graph.ops.end(); ++op) {
    for (Tensor& input : op->inputs) {
      if (const auto copy = copy_of.find(input); copy != copy_of.end()) input = copy->second;
    }
  }
}

/// Recomputes those operators of the region whose results backward needs, when it first does.
void recompute_on_demand(Graph& graph, const std::vector<int>& region, Phase phase) {
  std::vector<int> needed;
  for (int place = length(region) - 1; place >= 0; --place) {
    const Op& op = graph.ops[region[place]];
    const auto saves = [&](const Op& each) {
      return each.phase != Phase::forward && reads_result_of(each, op);
    };
    const auto feeds = [&](int later) { return reads_result_of(graph.ops[later], op); };
    if (std::ranges::any_of(needed, feeds) || std::ranges::any_of(graph.ops, saves))
      needed.insert(needed.begin(), region[place]);
  }
  copy_into_backward(graph, needed, phase, [&](const Op& reader) {
    return std::ranges::any_of(needed,
                               [&](int op) { return reads_result_of(reader, graph.ops[op]); });
  });
}

/// Consecutive forward operators that one rule recomputes.
struct RecomputedRegion {
  const RetentionRule* rule;
  std::vector<int> ops;
};

/// Finds the rule that recomputes each forward operator, when asked in their order.
class RuleFinder {
 public:
  RuleFinder(const Graph& graph, const ActivationPolicy& policy)
      : graph_(graph), policy_(policy), dropped_by_(graph.tensors.size()) {}

  /// Null if its results are saved.
  const RetentionRule* recomputing(const Op& op) {
    const auto first =
        std::ranges::find_if(policy_, [&](const RetentionRule& rule) { return applies(rule, op); });
    const RetentionRule* rule = first == policy_.end() ? nullptr : &*first;
    if (rule != nullptr && rule->retention != Retention::recompute) return nullptr;
    // A view or a quantized copy of a discarded tensor would save it after all.
    if (rule == nullptr &&
        (op.kind->pattern == Pattern::view || is_quantized(graph_[op.outputs.front()].type)))
      rule = dropped_by_[op.inputs.front().id];
    if (rule != nullptr && !rule->is_checkpoint) dropped_by_[op.outputs.front().id] = rule;
    return rule;
  }

 private:
  bool applies(const RetentionRule& rule, const Op& op) {
    if (rule.of_inputs || !is_named_by(rule, op)) return false;
    return !rule.alternates || (op.is_matmul() && matmuls_++ % 2 == 0);
  }

  const Graph& graph_;
  const ActivationPolicy& policy_;
  /// By tensor.
  std::vector<const RetentionRule*> dropped_by_;
  int matmuls_ = 0;
};

/// Marks what the forward operators under such rules read, and the tensors that hold its memory.
void offload_inputs(const Graph& layer, const ActivationPolicy& policy,
                    std::vector<bool>& offloaded) {
  std::vector<bool> is_read(offloaded.size());
  for (const Op& op : layer.ops | std::views::reverse) {
    if (op.phase != Phase::forward) continue;
    // A cast that isn't saved is made again from its input, so that is what has to leave.
    const bool only_moves =
        op.kind->pattern == Pattern::view || !op.movement.axes.empty() || op.has_tag(unsaved_tag);
    const auto names_it = [&](const RetentionRule& rule) {
      return rule.of_inputs && is_named_by(rule, op);
    };
    if (only_moves ? !is_read[op.outputs.front().id] : std::ranges::none_of(policy, names_it))
      continue;
    for (const Tensor input : op.inputs) is_read[input.id] = offloaded[input.id] = true;
  }
}

}  // namespace

void add_recomputation(Graph& graph, const ActivationPolicy& policy, bool is_layer) {
  std::vector<RecomputedRegion> regions;
  RuleFinder rules(graph, policy);
  int last_forward = -1;
  for (int index = 0; index < length(graph.ops); ++index) {
    const Op& op = graph.ops[index];
    if (op.phase != Phase::forward) continue;
    const int previous = std::exchange(last_forward, index);
    if (!is_layer && op.inner_layer == 0) continue;
    const RetentionRule* rule = rules.recomputing(op);
    if (rule == nullptr) continue;
    if (regions.empty() || regions.back().rule != rule || regions.back().ops.back() != previous ||
        graph.ops[previous].inner_layer != op.inner_layer)
      regions.push_back({rule});
    regions.back().ops.push_back(index);
  }
  // The last region goes first, since its copies may read what an earlier region recomputes.
  for (; !regions.empty(); regions.pop_back()) {
    const std::vector<int>& region = regions.back().ops;
    if (regions.back().rule->is_checkpoint) {
      copy_into_backward(graph, region, Phase::recompute, [&](const Op& op) {
        return region.back() == last_forward || contains(region, op.source);
      });
    } else {
      recompute_on_demand(graph, region, Phase::recompute);
    }
  }
}

void recompute_unsaved_results(Graph& graph) {
  std::vector<int> region;
  for (int op = 0; op < length(graph.ops) && graph.ops[op].phase == Phase::forward; ++op) {
    if (graph.ops[op].kind->is_always_recomputed || graph.ops[op].has_tag(unsaved_tag)) {
      region.push_back(op);
    } else if (!region.empty()) {
      recompute_on_demand(graph, std::exchange(region, {}), Phase::input_gradient);
    }
  }
}

void recompute_inside_fused_kernels(Graph& graph) {
  const auto stays_in_kernel = [&](int op) {
    if (op + 1 == length(graph.ops)) return false;
    const Op& next = graph.ops[op + 1];
    return next.phase == Phase::forward && next.is_elementwise() &&
           reads_result_of(next, graph.ops[op]);
  };
  for (int op = 0; op < length(graph.ops) && graph.ops[op].phase == Phase::forward; ++op) {
    if (!graph.ops[op].kind->is_activation) continue;
    std::vector<int> inside;
    for (int each = op; stays_in_kernel(each); ++each) inside.push_back(each);
    recompute_on_demand(graph, inside, Phase::input_gradient);
  }
}

std::vector<bool> offloaded_tensors(const Graph& layer, const ActivationPolicy& policy) {
  if (!layer.offloads || !offloads_any(policy)) return {};
  const auto is_offloaded = [&](const Op& op) {
    // What is saved although a rule recomputes it, such as the input, is left to the later rules.
    const auto rule = std::ranges::find_if(policy, [&](const RetentionRule& each) {
      return each.retention != Retention::recompute && !each.of_inputs && is_named_by(each, op);
    });
    return rule != policy.end() && rule->retention == Retention::offload;
  };
  std::vector<bool> offloaded(layer.tensors.size(), is_offloaded({.name = "input"}));
  for (const Op& op : layer.ops) {
    if (op.phase != Phase::forward) continue;
    const bool only_reshards = !op.movement.axes.empty();
    const bool goes = only_reshards ? offloaded[op.inputs.front().id] : is_offloaded(op);
    for (const Tensor result : op.outputs) offloaded[result.id] = goes;
  }
  offload_inputs(layer, policy, offloaded);
  return offloaded;
}

}  // namespace stepcast
