#include "workload/passes/recompute.h"

#include <algorithm>
#include <map>

namespace stepcast {
namespace {

bool reads(const Op& op, Tensor tensor) { return std::ranges::count(op.inputs, tensor) > 0; }

/// Copies the forward operators `region` to just before the first backward one that `needs` them.
template <class Needs>
void repeat(Graph& graph, const std::vector<int>& region, Phase phase, Needs needs) {
  const auto first_reader = std::ranges::find_if(
      graph.ops, [&](const Op& op) { return op.phase != Phase::forward && needs(op); });
  if (first_reader == graph.ops.end()) return;

  std::map<Tensor, Tensor> copy_of;
  std::vector<Op> copies;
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
  const auto first_copy = graph.ops.insert(first_reader, copies.begin(), copies.end());
  for (auto op = first_copy; op != graph.ops.end(); ++op) {
    for (Tensor& input : op->inputs) {
      if (const auto copy = copy_of.find(input); copy != copy_of.end()) input = copy->second;
    }
  }
}

}  // namespace

void add_recomputation(Graph& graph, Recompute recompute, int inner_layer) {
  if (recompute == Recompute::none) return;
  const auto in_region = [&](const Op& op) {
    return op.inner_layer == inner_layer &&
           (recompute == Recompute::full || op.has_tag("core_attn"));
  };
  std::vector<int> region;
  for (int op = 0; op < length(graph.ops); ++op) {
    if (graph.ops[op].phase == Phase::forward && in_region(graph.ops[op])) region.push_back(op);
  }
  repeat(graph, region, Phase::recompute, in_region);
}

void recompute_inside_fused_kernels(Graph& graph) {
  const auto result_of = [&](int op) { return graph.ops[op].outputs.front(); };
  const auto stays_in_kernel = [&](int op) {
    const Op& next = graph.ops[op + 1];
    return next.phase == Phase::forward && next.is_elementwise() && reads(next, result_of(op));
  };
  const auto is_saved = [&](int op) {
    return std::ranges::any_of(graph.ops, [&](const Op& reader) {
      return reader.phase != Phase::forward && reads(reader, result_of(op));
    });
  };
  for (int op = 0; op + 1 < length(graph.ops) && graph.ops[op].phase == Phase::forward; ++op) {
    if (!graph.ops[op].kind->is_activation) continue;
    std::vector<int> inside;
    for (int each = op; each + 1 < length(graph.ops) && stays_in_kernel(each); ++each)
      inside.push_back(each);
    while (!inside.empty() && !is_saved(inside.back())) inside.pop_back();
    repeat(graph, inside, Phase::input_gradient, [&](const Op& backward) {
      return std::ranges::any_of(inside,
                                 [&](int each) { return reads(backward, result_of(each)); });
    });
  }
}

}  // namespace stepcast
