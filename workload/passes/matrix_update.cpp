#include "workload/passes/matrix_update.h"

#include <map>
#include <numeric>

#include "workload/ops/collective.h"

namespace stepcast {
namespace {

// On numbers, a summary always has its whole size, with zeros for what a rank lacks. So every
// collective on one adds up the members' values. Its placement says only how much of it travels.

/// For each of a rank's elements, its offset in the whole tensor, or -1 for padding.
std::vector<std::int64_t> whole_offsets(const Invocation& call, Tensor tensor) {
  Values numbers(call.graph.size_of(call.graph[tensor].dims));
  std::iota(numbers.begin(), numbers.end(), 1);
  std::vector<std::int64_t> offsets;
  for (const double number : local_part(call.graph, tensor, call.context, numbers))
    offsets.push_back(static_cast<std::int64_t>(number) - 1);
  return offsets;
}

struct Summarising {
  const MatrixRule* rule;
  Tensor weight;
};

/// (gradient, state) -> the rank's part of the summary
constexpr Operator summarise_op(Pattern::memory_bound, ops::strided_kernel, ops::no_gradient,
                                [](const Invocation& call) -> Results {
                                  const auto [rule, weight] = call.op.get<Summarising>();
                                  return {MatrixElements{*rule, Matrices(call.graph, weight),
                                                         whole_offsets(call, call.op.inputs[0]),
                                                         call.input(0),
                                                         call.state(call.op.inputs[1])}
                                              .summary()};
                                },
                                {.is_stateful = true});

constexpr Operator add_summaries_op(Pattern::collective, ops::strided_kernel, ops::no_gradient,
                                    [](const Invocation& call) {
                                      Values sum(call.input(0).size());
                                      for (const Values* part : call.inputs)
                                        std::ranges::transform(sum, *part, sum.begin(),
                                                               std::plus());
                                      return Results(call.inputs.size(), sum);
                                    },
                                    {.joins_launch = ops::shares_collective});

/// Its attribute is its cost. On numbers, the optimizer step finishes the summary itself.
constexpr Operator finish_op(
    Pattern::opaque,
    [](const Graph&, const Op& op, Bytes) -> Kernel { return op.get<MatmulShape>(); },
    ops::no_gradient, ops::copy_values);

/// The axes that split a matrix, which are taken off its placement.
AxisList take_matrix_axes(Placement& placement, const TensorInfo& weight) {
  AxisList axes;
  for (int index = weight.matrix.batch; index < length(placement.split); ++index) {
    for (const Axis axis : std::exchange(placement.split[index], {})) axes.push_back(axis);
  }
  return axes;
}

void add_collective(Graph& graph, Tensor& summary, CollectiveKind kind, AxisList axes,
                    Placement result) {
  if (axes.empty()) return;
  std::ranges::sort(axes);
  summary = ops::add_reshard_step(graph, summary, {false, {kind, axes}, std::move(result)},
                                  Phase::update);
  graph.ops.back().kind = &add_summaries_op;
}

double matmul_work(const Matrices& matrices, const MatrixRule& rule) {
  double work = 0;
  for (const auto& [m, n, k, count] : rule.matmuls(matrices.rows, matrices.columns))
    work += 1.0 * count * static_cast<double>(m) * static_cast<double>(n) * static_cast<double>(k);
  return work;
}

/// The matrices of a weight that a rank holds a part of.
double local_count(const Graph& graph, Tensor weight) {
  return graph[weight].matrix.batch == 0 ? 1 : static_cast<double>(graph.local_size(weight, 0));
}

/// The busiest replica has an even share of the work, but at least the largest matrix.
void add_matmuls(Graph& graph, std::span<MatrixUpdate> updates, double modules) {
  std::map<AxisList, std::pair<double, double>> total_and_largest;
  for (const MatrixUpdate& update : updates) {
    const double work = matmul_work(Matrices(graph, update.weight), *update.rule);
    auto& [total, largest] = total_and_largest[graph[update.gradient].placement.flat];
    total += work * local_count(graph, update.weight) * modules;
    largest = std::max(largest, work);
  }
  for (MatrixUpdate& update : updates) {
    const AxisList replicas = graph[update.gradient].placement.flat;
    const auto [total, largest] = total_and_largest.at(replicas);
    const double share = std::max(1.0 / graph.mesh.size(replicas), largest / total);
    const Matrices matrices(graph, update.weight);
    for (const auto& [m, n, k, count] : update.rule->matmuls(matrices.rows, matrices.columns)) {
      const double kernels = count * local_count(graph, update.weight) * share;
      const Bytes traffic = bytes_of(DataType::bf16, m * k + k * n + m * n).scaled(kernels);
      const Tensor next = graph.add_like(update.summary, graph[update.summary].placement);
      graph.ops.push_back(
          {.kind = &finish_op,
           .name = "orthogonalise " + graph[update.weight].name,
           .inputs = {std::exchange(update.summary, next)},
           .outputs = {next},
           .phase = Phase::update,
           .attributes = MatmulShape{1, m, n, k, DataType::bf16, traffic, kernels}});
    }
  }
}

}  // namespace

const MatrixRule* matrix_rule_for(const Optimizer& optimizer, const TensorInfo& weight) {
  if (!optimizer.matrices || weight.matrix.rows == 0) return nullptr;
  const bool is_table = weight.part == ModelPart::embedding || weight.part == ModelPart::head;
  return is_table && !optimizer.matrices->covers_embeddings ? nullptr : &*optimizer.matrices;
}

Matrices::Matrices(const Graph& graph, Tensor weight) {
  const std::span<const Dim> dims = graph[weight].dims;
  const auto [batch, row_dims] = graph[weight].matrix;
  count = graph.size_of(dims.first(batch));
  rows = graph.size_of(dims.subspan(batch, row_dims));
  columns = graph.size_of(dims.subspan(batch + row_dims));
}

Values MatrixElements::summary() const {
  const std::int64_t size = matrices.summary_size(rule);
  const auto& [count, rows, columns] = matrices;
  Values all(count * size);
  for (int index = 0; index < length(offsets); ++index) {
    const std::int64_t at = offsets[index];
    if (at < 0) continue;
    rule.summarise({rows, columns, at / columns % rows, at % columns, gradient[index],
                    rule.is_factored ? 0 : state[index]},
                   std::span(all).subspan(at / columns / rows * size, size));
  }
  return all;
}

void MatrixElements::update(Values summary, Values& master) const {
  const std::int64_t size = matrices.summary_size(rule);
  const auto& [count, rows, columns] = matrices;
  const auto of_matrix = [&](Values& all, std::int64_t matrix) {
    return std::span(all).subspan(matrix * size, size);
  };
  for (std::int64_t matrix = 0; matrix < count; ++matrix) {
    rule.finish(rows, of_matrix(summary, matrix),
                rule.is_factored ? of_matrix(state, matrix) : std::span<double>());
  }
  for (int index = 0; index < length(offsets); ++index) {
    const std::int64_t at = offsets[index];
    if (at < 0) continue;
    MatrixElement element{rows,         columns,         at / columns % rows,
                          at % columns, gradient[index], rule.is_factored ? 0 : state[index]};
    master[index] += rule.step(element, of_matrix(summary, at / columns / rows));
    if (!rule.is_factored) state[index] = element.state;
  }
}

void make_factored(Graph& graph, Tensor weight, Tensor state) {
  const Matrices matrices(graph, weight);
  graph.dims.push_back({"factors", matrices.rows + matrices.columns});
  TensorInfo& info = graph[state];
  info.dims.resize(graph[weight].matrix.batch);
  info.placement.split.resize(info.dims.size());
  info.placement.split.emplace_back();
  info.placement.flat.clear();
  info.dims.push_back(length(graph.dims) - 1);
}

void add_summaries(Graph& graph, std::span<MatrixUpdate> updates, double modules) {
  if (updates.empty()) return;
  const bool is_factored = updates.front().rule->is_factored;
  for (MatrixUpdate& update : updates) {
    update.summary = graph.add_like(update.state, graph[update.state].placement);
    graph[update.summary].type = is_factored ? DataType::fp32 : DataType::bf16;
    graph.ops.push_back({.kind = &summarise_op,
                         .name = graph[update.state].name,
                         .inputs = {update.gradient, update.state},
                         .outputs = {update.summary},
                         .phase = Phase::update,
                         .attributes = Summarising{update.rule, update.weight}});
  }
  // Each step handles all the weights, so that its collectives share a launch.
  for (MatrixUpdate& update : updates) {
    Placement whole = graph[update.gradient].placement;
    const AxisList axes = take_matrix_axes(whole, graph[update.weight]);
    add_collective(graph, update.summary,
                   is_factored ? CollectiveKind::all_reduce : CollectiveKind::all_gather, axes,
                   is_factored ? graph[update.summary].placement : whole);
  }
  for (MatrixUpdate& update : updates) {
    add_collective(graph, update.summary,
                   is_factored ? CollectiveKind::all_reduce : CollectiveKind::all_to_all,
                   graph[update.gradient].placement.flat, graph[update.summary].placement);
  }
  if (updates.front().rule->matmuls != nullptr) add_matmuls(graph, updates, modules);
}

Results matrix_step_values(const Invocation& call, const MatrixRule& rule) {
  const Tensors& inputs = call.op.inputs;
  Values& master = call.state(inputs[1]);
  Values& own = call.state(inputs[2]);
  // A factored state holds only the rank's own matrices.
  Values factors(rule.is_factored ? call.graph.size_of(call.graph[inputs[2]].dims) : 0);
  if (rule.is_factored) {
    for (int index = 0; const std::int64_t at : whole_offsets(call, inputs[2]))
      factors[at] = own[index++];
  }
  MatrixElements{rule, Matrices(call.graph, inputs[1]), whole_offsets(call, inputs[0]),
                 call.input(0), rule.is_factored ? factors : own}
      .update(call.state(inputs.back()), master);
  if (rule.is_factored) own = local_part(call.graph, inputs[2], call.context, factors);
  return {master};
}

}  // namespace stepcast
