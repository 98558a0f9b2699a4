#include "workload/program/kernels.h"

#include <algorithm>
#include <map>

namespace stepcast {
namespace {

/// A sheet's operators run at the rate of the module's activations, also where they read a gradient
/// of a wider type.
DataType arithmetic_type(const Graph& graph, const Op& op) {
  if (op.fp8) return DataType::fp8;
  return op.stated.empty() && op.cost == 0 ? graph[op.inputs[0]].type : graph.tensors.front().type;
}

MatmulShape matmul_shape(const Graph& graph, const Op& op, Bytes traffic) {
  enum Operand : std::uint8_t { left, right, result };
  const std::array operands{op.inputs[0], op.inputs[1], op.outputs[0]};
  const auto dims_of = [&](Operand operand) -> const Dims& {
    return op.stated.empty() ? graph[operands.at(operand)].dims : op.stated[operand].letters;
  };
  std::map<Dim, std::int64_t> sizes;
  for (const Operand operand : {result, left, right}) {
    const std::vector<std::int64_t> shape = graph.local_shape(operands.at(operand));
    for (int place = 0; place < length(shape); ++place)
      sizes[dims_of(operand)[place]] = shape[place];
  }
  const auto has = [&](Operand operand, Dim dim) {
    return std::ranges::count(dims_of(operand), dim) > 0;
  };

  MatmulShape shape{.type = arithmetic_type(graph, op), .traffic = traffic};
  for (const auto& [dim, size] : sizes) {
    std::int64_t* extent = &shape.batch;
    if (!has(result, dim)) {
      extent = &shape.k;
    } else if (!has(right, dim)) {
      extent = &shape.m;
    } else if (!has(left, dim)) {
      extent = &shape.n;
    }
    *extent = checked_multiply(*extent, size);
  }
  return shape;
}

AttentionShape attention_shape(const Graph& graph, const Op& op, Bytes traffic) {
  const std::vector<std::int64_t> queries = graph.local_shape(op.inputs[0]);
  // A window of w of the s tokens leaves a band: s w scores, less the corner before the first.
  const auto tokens = static_cast<double>(graph.dims[graph[op.inputs[0]].dims[1]].size);
  const double window = op.count > 0 ? std::min(1.0, op.count / tokens) : 1;
  return {.batch = queries[0],
          .heads = queries[2],
          .queries = queries[1],
          .keys = graph.local_shape(op.inputs[1])[1],
          .head_dim = queries[3],
          .value_dim = graph.local_shape(op.inputs[2])[3],
          .visible = window * (1 - window / 2),
          .backward = op.kind == OpKind::attention_grad,
          .type = graph[op.inputs[0]].type,
          .traffic = traffic};
}

/// The others reduce rows, transpose, gather, or read strided slices.
bool streams(const Graph& graph, const Op& op) {
  switch (op.kind) {
    case OpKind::cast:
      return graph[op.outputs.front()].type != DataType::fp8;
    case OpKind::add:
    case OpKind::accumulate:
    case OpKind::adam:
    case OpKind::cross_entropy:
    case OpKind::cross_entropy_grad:
    case OpKind::row_max:
    case OpKind::row_exp_sum:
      return true;
    default:
      return false;
  }
}

double product(std::initializer_list<std::int64_t> factors) {
  double result = 1;
  for (const std::int64_t factor : factors) result *= static_cast<double>(factor);
  return result;
}

/// Sheets also write elementwise products and dot products as einsums, and no matmul runs those.
Kernel einsum_kernel(const Graph& graph, const Op& op, Bytes traffic) {
  const MatmulShape shape = matmul_shape(graph, op, traffic);
  if (op.stated.empty() || (shape.k > 1 && (shape.m > 1 || shape.n > 1))) return shape;
  return Roofline{{product({shape.batch, shape.m, shape.n, shape.k})}, shape.type, traffic, false};
}

Flops stated_flops(const Graph& graph, const Op& op) {
  if (op.cost == 0) return {};
  return {op.cost * static_cast<double>(graph.local_elements(op.outputs.front()))};
}

}  // namespace

Kernel kernel_of(const Graph& graph, const Op& op, Bytes traffic) {
  if (op.kind == OpKind::einsum) return einsum_kernel(graph, op, traffic);
  if (op.kind == OpKind::attention || op.kind == OpKind::attention_grad) {
    return attention_shape(graph, op, traffic);
  }
  Roofline roofline{
      .flops = stated_flops(graph, op), .traffic = traffic, .streams = streams(graph, op)};
  if (op.cost > 0) roofline.type = arithmetic_type(graph, op);
  return roofline;
}

Kernel kernel_of(const Graph& graph, const OpGroup& group, Bytes traffic) {
  const Op& leader = graph.ops[group.leader];
  Kernel kernel = kernel_of(graph, leader, traffic);
  for (const int member : group.ops) {
    const Op& op = graph.ops[member];
    if (member == group.leader) continue;
    if (auto* roofline = std::get_if<Roofline>(&kernel); roofline != nullptr && op.cost > 0) {
      roofline->flops += stated_flops(graph, op);
      roofline->type = arithmetic_type(graph, op);
    }
    if (op.kind != OpKind::einsum) continue;
    // A pack grows along the side that its members don't share.
    auto& wide = std::get<MatmulShape>(kernel);
    const MatmulShape own = matmul_shape(graph, op, {});
    if (op.inputs[0] == leader.inputs[0]) {
      wide.n += own.n;
    } else if (op.inputs[1] == leader.inputs[1]) {
      wide.m += own.m;
    } else {
      wide.k += own.k;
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
  const bool is_first_input = operand == op.inputs.front();
  const bool looks_up =
      op.kind == OpKind::embedding || op.kind == OpKind::row_pick || op.kind == OpKind::slice;
  if (looks_up && is_first_input) return graph.local_bytes(op.outputs.front());

  // Transformer Engine writes an fp8 tensor twice: plain and transposed.
  if (op.kind == OpKind::cast && graph[operand].type == DataType::fp8)
    return graph.local_bytes(operand) * 2;

  const bool updated_in_place =
      op.kind == OpKind::accumulate
          ? !is_first_input
          : op.kind == OpKind::adam && !is_first_input && operand != op.outputs.front();
  return graph.local_bytes(operand) * (updated_in_place ? 2 : 1) * (is_first_input ? op.sweeps : 1);
}

Bytes collective_size(const Graph& graph, const Op& op) {
  // From the parts, so that a flat buffer's padding counts.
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
