#include "workload/plan/upgrade.h"

#include <algorithm>
#include <map>

#include "core/text.h"
#include "workload/plan/apply.h"
#include "workload/plan/notation.h"

namespace stepcast {
namespace {

std::vector<PlannedOp> with_slot_gates(const Graph& graph, const std::vector<PlannedOp>& stored,
                                       const Notation& notation) {
  std::vector<PlannedOp> upgraded;
  std::vector<OpStrategy> strategies(graph.ops.size());
  std::map<Tensor, Placement> made;
  auto next = stored.begin();
  for (int index = 0; index < length(graph.ops); ++index) {
    const Op& op = graph.ops[index];
    OpStrategy& strategy = strategies[index];
    const auto add_with_result = [&](const Placement& result) {
      strategy = op.routes_tokens() ? strategies_of(graph, op, {}).front()
                                    : following(graph, op, length(op.inputs), result);
      upgraded.push_back({op.name, notation.name(op.kind, strategy.operands(graph, op))});
    };
    if (op.source >= 0) {
      strategy = strategies[op.source];
    } else if (op.name.starts_with("slot_gates") || op.name == "experts.weighted") {
      add_with_result(made.at(op.inputs.front()));
    } else if (next == stored.end()) {
      break;
    } else if (next->name == "experts.down.biased") {
      const std::vector<std::string> words = split(next->strategy, " =");
      add_with_result(notation.placement(words.empty() ? "" : words.front(), 4));
      if (op.kind->is_sum) ++next;
    } else {
      // A cast is named after its input.
      const bool is_renamed = op.name == "experts.weighted.cast";
      if (!is_renamed && next->name != op.name) break;  // Applying the plan will say so.
      strategy = strategy_with(graph, op, notation.operands(next->strategy, graph, op));
      upgraded.push_back({op.name, next++->strategy});
    }
    for (const Tensor output : op.outputs) made[output] = strategy.result(graph, op, output);
  }
  upgraded.insert(upgraded.end(), next, stored.end());
  return upgraded;
}

}  // namespace

bool lacks_slot_gates(const ShardingPlan& plan) {
  const auto has = [&](const char* name) {
    return std::ranges::any_of(plan.blocks, [&](const auto& block) {
      return std::ranges::count(block.second, name, &PlannedOp::name) > 0;
    });
  };
  return has("dispatch") && !has("slot_gates");
}

void add_slot_gates(const Modules& whole, ShardingPlan& plan) {
  const Notation notation(whole[whole.head()].mesh, plan.axes);
  for (const ModuleId id : whole.base_ids()) {
    const auto block = plan.blocks.find(whole.name(id));
    if (block != plan.blocks.end() && std::ranges::any_of(whole[id].ops, &Op::routes_tokens))
      block->second = with_slot_gates(whole[id], block->second, notation);
  }
}

}  // namespace stepcast
