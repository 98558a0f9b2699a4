#include "workload/program/kernels.h"

namespace stepcast {
namespace {

double product(std::initializer_list<std::int64_t> factors) {
  double result = 1;
  for (const std::int64_t factor : factors) result *= static_cast<double>(factor);
  return result;
}

}  // namespace

Kernel kernel_of(const Graph& graph, const OpGroup& group, Bytes traffic) {
  const Op& leader = graph.ops[group.leader];
  Kernel kernel = kernel_of(graph, leader, traffic);
  for (const int member : group.ops) {
    const Op& op = graph.ops[member];
    if (member == group.leader) continue;
    if (auto* roofline = std::get_if<Roofline>(&kernel)) {
      const auto own = std::get<Roofline>(kernel_of(graph, op, {}));
      roofline->flops += own.flops;
      if (own.flops.count > 0) roofline->type = own.type;
    } else if (op.is_matmul()) {
      // A pack grows along the side that its members don't share.
      auto side = op.inputs[1] == leader.inputs[1] ? &MatmulShape::m : &MatmulShape::k;
      if (op.inputs[0] == leader.inputs[0]) side = &MatmulShape::n;
      std::get<MatmulShape>(kernel).*side += std::get<MatmulShape>(kernel_of(graph, op, {})).*side;
    }
  }
  return kernel;
}

std::int64_t attention_width(const AttentionShape& shape) {
  // Forward has a matmul over the keys' width and one over the values'. Backward has two gradients
  // of each, and forms the scores again.
  return shape.backward ? 3 * shape.head_dim + 2 * shape.value_dim
                        : shape.head_dim + shape.value_dim;
}

Flops flops_of(const Kernel& kernel) {
  if (const auto* shape = std::get_if<MatmulShape>(&kernel)) {
    return {2 * shape->share * product({shape->batch, shape->m, shape->n, shape->k})};
  }
  if (const auto* shape = std::get_if<AttentionShape>(&kernel)) {
    const std::int64_t width = attention_width(*shape);
    return {2 * shape->visible *
            product({shape->batch, shape->heads, shape->queries, shape->keys, width})};
  }
  if (const auto* roofline = std::get_if<Roofline>(&kernel)) return roofline->flops;
  return {};
}

Bytes traffic_of(const Graph& graph, const Op& op, Tensor operand) {
  if (op.kind->traffic != nullptr) return op.kind->traffic(graph, op, operand);
  return graph.local_bytes(operand) * (operand == op.inputs.front() ? op.input_passes : 1);
}

Bytes collective_size(const Graph& graph, const Op& op) {
  // The size is taken from the shards, so that a flat buffer's padding counts.
  const int ranks = graph.mesh.size(op.movement.axes);
  if (op.movement.kind == CollectiveKind::all_gather) {
    return graph.local_bytes(op.inputs.front()) * ranks;
  }
  if (op.movement.kind == CollectiveKind::reduce_scatter) {
    return graph.local_bytes(op.outputs.front()) * ranks;
  }
  return graph.local_bytes(op.inputs.front());
}

}  // namespace stepcast
