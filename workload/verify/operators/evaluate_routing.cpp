// Routing between tokens [batch, seq, hidden] and one group's slots [1, expert, slot, hidden].

#include <cmath>
#include <functional>
#include <numeric>

#include "workload/verify/operators/evaluate.h"

namespace stepcast {
namespace {

Values route(const Invocation& call) {
  const Values& logits = call.input(0);
  const int experts = call.input_frame(0).row_size();
  Values gates(logits.size());
  std::vector<int> best(experts);
  for (int row = 0; row < length(logits); row += experts) {
    std::iota(best.begin(), best.end(), row);
    std::ranges::stable_sort(best, std::greater(), [&](int at) { return logits[at]; });
    double sum = 0;
    for (int i = 0; i < call.op.count; ++i)
      sum += gates[best[i]] = std::exp(logits[best[i]] - logits[best[0]]);
    for (int i = 0; i < call.op.count; ++i) gates[best[i]] /= sum;
  }
  return gates;
}

/// Calls `visit(gate, in_token, in_slot)` for each value of each token and each expert that it
/// chose. Tokens fill an expert's slots in order, and those that find none are dropped. Slots
/// without a hidden dimension hold one value each.
template <class Visit>
void for_each_assignment(const Values& gates, const Frame& slots, Visit visit) {
  const int experts = slots.size(1);
  const int width = slots.elements() / (experts * slots.size(2));
  std::vector<int> filled(experts);
  for (int gate = 0; gate < length(gates); ++gate) {
    const int expert = gate % experts;
    if (gates[gate] == 0 || filled[expert] == slots.size(2)) continue;
    const int slot = expert * slots.size(2) + filled[expert]++;
    for (int i = 0; i < width; ++i) visit(gate, gate / experts * width + i, slot * width + i);
  }
}

}  // namespace

Values evaluate_routing(const Invocation& call) {
  if (call.op.kind == OpKind::route) return route(call);
  const Values& x = call.input(0);
  const Values& gates = *call.inputs.back();
  const OpKind kind = call.op.kind;
  const bool fills_slots = kind == OpKind::dispatch || kind == OpKind::dispatch_gates;
  const bool moves_gates = kind == OpKind::dispatch_gates || kind == OpKind::gate_grad;
  Values result(call.output_frame().elements());
  for_each_assignment(gates, fills_slots ? call.output_frame() : call.input_frame(0),
                      [&](int gate, int token, int slot) {
                        const int outside = moves_gates ? gate : token;
                        result.at(fills_slots ? slot : outside) +=
                            x.at(fills_slots ? outside : slot);
                      });
  return result;
}

}  // namespace stepcast
