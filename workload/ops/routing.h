#pragma once

#include <numeric>

#include "workload/ops/softmax.h"

namespace stepcast::ops {

// A mixture of experts' routing between tokens [batch, seq, hidden] and the experts' slots
// [group, expert, slot, hidden]. Each rank's tokens are one group.

struct Routing {
  int top_k = 1;
  /// A token's experts come from the `top_groups` groups whose two best logits add up to most.
  int groups = 1;
  int top_groups = 1;
};

/// Without the groups if so many experts can't form them, of which a launch rule warns.
inline Routing routing_within(int experts, const Routing& wanted) {
  const bool has_groups = experts % wanted.groups == 0 && wanted.top_groups <= wanted.groups &&
                          experts / wanted.groups * wanted.top_groups >= wanted.top_k;
  return has_groups ? wanted : Routing{wanted.top_k};
}

inline Row within_best_groups(const Row& logits, const Routing& routing) {
  const int size = length(logits) / routing.groups;
  Values sums(routing.groups);
  for (int group = 0; group < routing.groups; ++group) {
    const Row own = logits[std::slice(group * size, size, 1)];
    for (const int expert : largest(own, 2)) sums[group] += own[expert];
  }
  Row allowed(-HUGE_VAL, logits.size());
  for (const int group : largest(sums, routing.top_groups)) {
    for (int expert = group * size; expert < (group + 1) * size; ++expert)
      allowed[expert] = logits[expert];
  }
  return allowed;
}

inline Results route_values(const Invocation& call) {
  const auto& routing = call.op.get<Routing>();
  return {call.map_rows([&](int row) -> Row {
    const Row logits = within_best_groups(call.row(0, row), routing);
    const std::vector<int> best = largest(logits, routing.top_k);
    Row gates(logits.size());
    for (const int expert : best) gates[expert] = std::exp(logits[expert] - logits[best[0]]);
    return gates / gates.sum();
  })};
}

inline Kernel routing_kernel(const Graph& /*graph*/, const Op& /*op*/, Bytes traffic) {
  return Roofline{.traffic = traffic, .streams = false, .specialty = Specialty::routing};
}

inline constexpr Operator route_op(Pattern::memory_bound, routing_kernel,
                                   [](Backward& b) { emit_softmax_gradient(b, 1); }, route_values,
                                   {.hashed_attribute =
                                        [](const Op& op) { return op.get<Routing>().top_k; },
                                    .kernels = {3, FusedKernel::router, 25, 8}});

/// The gates: a softmax over each token's `top_k` largest logits, and 0 for the other experts.
inline Tensor route(Builder& g, Tensor logits, Routing routing) {
  return g.apply(route_op, "gates", {logits}, g.dims_of(logits),
                 {.need_replication = {g.last_dim(logits)}}, routing);
}

enum class Routed : std::uint8_t { tokens, gates };

/// Tokens fill the slots of the experts that they chose in order, and those that find none are
/// dropped. On the way back, a token's experts are added up.
template <Routed what, bool to_slots>
Results permuted_values(const Invocation& call) {
  const Values& gates = *call.inputs.back();
  const LocalShard slots = to_slots ? call.output_shard() : call.input_shard(0);
  const int experts = slots.size(1);
  const int width = what == Routed::tokens ? slots.row_size() : 1;
  Values result(call.output_shard().elements());
  std::vector<int> filled(experts);
  for (int gate = 0; gate < length(gates); ++gate) {
    const int expert = gate % experts;
    if (gates[gate] == 0 || filled[expert] == slots.size(2)) continue;
    const int slot = (expert * slots.size(2) + filled[expert]++) * width;
    const int token = what == Routed::tokens ? gate / experts * width : gate;
    for (int i = 0; i < width; ++i)
      result.at((to_slots ? slot : token) + i) += call.input(0).at((to_slots ? token : slot) + i);
  }
  return {result};
}

template <Routed what, bool to_slots>
void permute_gradient(Backward& b);

/// The attribute of a permutation that runs as a matmul with each sequence's one-hot mask.
struct OneHot {};

template <Routed what, bool to_slots>
Kernel permute_kernel(const Graph& graph, const Op& op, Bytes traffic) {
  const Tensor slots = to_slots ? op.outputs.front() : op.inputs.front();
  if (std::any_cast<OneHot>(&op.attributes) == nullptr) {
    Kernel kernel = routing_kernel(graph, op, traffic);
    if (what == Routed::tokens) {
      std::get<Roofline>(kernel).routed_rows = static_cast<double>(graph.local_elements(slots)) /
                                               static_cast<double>(graph.local_shape(slots).back());
    }
    return kernel;
  }
  const std::int64_t sequences = graph.local_size(op.inputs.back(), 0);
  const std::int64_t tokens = graph.local_size(op.inputs.back(), 1);
  const std::int64_t width = graph.local_shape(slots).back();
  const std::int64_t places = divide_up(graph.local_elements(slots) / width, sequences);
  return MatmulShape{sequences,
                     to_slots ? places : tokens,
                     width,
                     to_slots ? tokens : places,
                     graph[slots].type.element,
                     traffic};
}

/// Only the way to the slots first builds the map of rows. Without a kernel for it, the way back
/// scatters into zeros.
constexpr KernelCount permute_kernels(Routed what, bool to_slots) {
  if (what == Routed::gates) return {1, FusedKernel::permute, 2, 1};
  return to_slots ? KernelCount{4, FusedKernel::permute, 6, 2}
                  : KernelCount{1, FusedKernel::permute, 2, 3};
}

/// (values, gates), or only (gates). The gradient of each direction is the other.
template <Routed what, bool to_slots>
inline constexpr Operator permute_op(Pattern::memory_bound, permute_kernel<what, to_slots>,
                                     permute_gradient<what, to_slots>,
                                     permuted_values<what, to_slots>,
                                     {.routes_tokens = true,
                                      .kernels = permute_kernels(what, to_slots)});

template <Routed what, bool to_slots>
void permute_gradient(Backward& b) {
  b.emit({b.in(0)}, permute_op<what, !to_slots>, {b.dy(), b.op.inputs.back()});
}

inline constexpr const Operator& dispatch_op = permute_op<Routed::tokens, true>;
inline constexpr const Operator& dispatch_gates_op = permute_op<Routed::gates, true>;
inline constexpr const Operator& combine_op = permute_op<Routed::tokens, false>;

/// Reorders the tokens that an all-to-all delivers by rank into those of each expert, or back.
/// Slots are already stored that way, so it only costs a copy.
inline constexpr Operator sort_op(Pattern::memory_bound, routing_kernel, no_gradient, copy_values,
                                  {.kernels = {2, FusedKernel::permute, 3, 1}});

/// Sorts each rank's tokens into the slots of the experts that their gates chose.
inline Tensor dispatch(Builder& g, Tensor x, Tensor gates, Dim group, Dim expert, Dim slot) {
  const Dims slots{group, expert, slot, g.last_dim(x)};
  return g.apply(dispatch_op, "dispatch", {x, gates}, slots, {.need_replication = slots});
}

/// The gate of the token in each of the `slots` that `dispatch` filled.
inline Tensor dispatch_gates(Builder& g, Tensor gates, Tensor slots) {
  Dims result = g.dims_of(slots);
  result.pop_back();
  return g.apply(dispatch_gates_op, "slot_gates", {gates}, result, {.need_replication = result});
}

/// The reverse of `dispatch`, which adds up the results of each token's experts.
inline Tensor combine(Builder& g, Tensor slots, Tensor gates) {
  return g.apply(combine_op, "combine", {slots, gates},
                 g.dims_of(gates, g.last_dim(gates), g.last_dim(slots)),
                 {.need_replication = g.dims_of(slots)});
}

}  // namespace stepcast::ops
