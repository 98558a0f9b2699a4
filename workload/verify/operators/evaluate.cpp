#include "workload/verify/operators/evaluate.h"

#include <cmath>
#include <numbers>
#include <stdexcept>

namespace stepcast {
namespace {

double sigmoid(double x) { return 1 / (1 + std::exp(-x)); }
double normal_cdf(double x) { return std::erfc(-x / std::numbers::sqrt2) / 2; }
double normal_density(double x) { return std::exp(-x * x / 2) / std::sqrt(2 * std::numbers::pi); }

/// Sums `term(a, b)` over the dimensions that the result lacks. With one input, a is b.
template <class Term>
Values combine(const Invocation& call, Term term) {
  const int second = length(call.inputs) - 1;
  const Frame result_frame = call.output_frame();
  const Frame a_frame = call.input_frame(0);
  const Frame b_frame = call.input_frame(second);
  const Values& a = call.input(0);
  const Values& b = call.input(second);
  Values result(result_frame.elements());
  for_each_element<3>({&result_frame, &a_frame, &b_frame}, [&](const std::array<int, 3>& at) {
    result[at[0]] += term(a[at[1]], b[at[2]]);
  });
  return result;
}

std::vector<Values> dropout(const Invocation& call) {
  const Frame frame = call.input_frame(0);
  Values kept = call.input(0);
  Values mask(kept.size());
  for (int element = 0; element < length(kept); ++element) {
    mask[element] = call.dropout_factor(frame.locate(element));
    kept[element] *= mask[element];
  }
  return {kept, mask};
}

/// On [batch, seq, heads, head_dim].
Values rope(const Invocation& call) {
  constexpr double base = 10'000;
  const Frame frame = call.input_frame(0);
  const int width = frame.row_size();
  Values x = call.input(0);
  for (int row = 0; row < length(x); row += width) {
    const int position = frame.locate(row)[1];
    for (int pair = 0; pair + 1 < width; pair += 2) {
      const double angle = call.op.scale * position * std::pow(base, -1.0 * pair / width);
      const double first = x[row + pair];
      const double second = x[row + pair + 1];
      x[row + pair] = first * std::cos(angle) - second * std::sin(angle);
      x[row + pair + 1] = first * std::sin(angle) + second * std::cos(angle);
    }
  }
  return x;
}

/// `repeat` and its gradient, on [batch, seq, heads, head_dim].
Values repeat(const Invocation& call) {
  const bool forward = call.op.kind == OpKind::repeat;
  const Frame few = forward ? call.input_frame(0) : call.output_frame();
  const Frame many = forward ? call.output_frame() : call.input_frame(0);
  const auto copies =
      static_cast<int>(call.graph.dims[many.dims[2]].size / call.graph.dims[few.dims[2]].size);
  const int width = many.row_size();
  Values result((forward ? many : few).elements());
  for (int element = 0; element < many.elements(); ++element) {
    const int token = element / width / many.size(2);
    const int head = many.indices[2][element / width % many.size(2)] / copies - few.indices[2][0];
    const int original = (token * few.size(2) + head) * width + element % width;
    result.at(forward ? element : original) += call.input(0).at(forward ? original : element);
  }
  return result;
}

Values slice(const Invocation& call) {
  const Mesh& mesh = call.graph.mesh;
  const Movement& movement = call.op.movement;
  return cut(call.input(0), call.graph.local_shape(call.op.inputs[0]), movement.cut,
             mesh.coordinate(call.site.rank, movement.axes), mesh.size(movement.axes));
}

}  // namespace

double Invocation::dropout_factor(const std::vector<int>& indices) const {
  constexpr double kept_share = 0.75;
  if (op.dropout_seed == 0) return 1;
  std::uint64_t hash = 0;
  const auto mix = [&](std::uint64_t value) {
    hash = (hash + value + 1) * 0x9E3779B97F4A7C15U;
    hash ^= hash >> 32;
  };
  mix(op.dropout_seed);
  mix(site.position);
  for (const int index : indices) mix(index);
  return static_cast<double>(hash) < kept_share * 0x1p64 ? 1 / kept_share : 0;
}

std::vector<Values> evaluate(const Invocation& call) {
  switch (call.op.kind) {
    case OpKind::einsum:
    case OpKind::multiply:
      return {combine(call, [](double a, double b) { return a * b; })};
    case OpKind::add:
      return {combine(call, [](double a, double b) { return a + b; })};
    case OpKind::sum:
      return {combine(call, [](double x, double) { return x; })};
    case OpKind::gelu:
      return {combine(call, [](double x, double) { return x * normal_cdf(x); })};
    case OpKind::gelu_grad:
      return {combine(
          call, [](double dy, double x) { return dy * (normal_cdf(x) + x * normal_density(x)); })};
    case OpKind::silu:
      return {combine(call, [](double x, double) { return x * sigmoid(x); })};
    case OpKind::silu_grad:
      return {combine(
          call, [](double dy, double x) { return dy * sigmoid(x) * (1 + x * (1 - sigmoid(x))); })};
    case OpKind::cast:
    case OpKind::rename:
      return {call.input(0)};
    case OpKind::dropout:
      return dropout(call);
    case OpKind::rope:
      return {rope(call)};
    case OpKind::repeat:
    case OpKind::repeat_grad:
      return {repeat(call)};
    case OpKind::slice:
      return {slice(call)};
    case OpKind::route:
    case OpKind::dispatch:
    case OpKind::dispatch_gates:
    case OpKind::combine:
    case OpKind::gate_grad:
      return {evaluate_routing(call)};
    case OpKind::attention:
    case OpKind::attention_grad:
    case OpKind::merge_attention:
      return evaluate_attention(call);
    default:
      return evaluate_on_rows(call);
  }
}

std::vector<Values> evaluate_collective(const Graph& graph, const Op& op,
                                        const std::vector<Values>& inputs) {
  const Movement& movement = op.movement;
  const int members = length(inputs);
  const std::vector<std::int64_t> shape_before = graph.local_shape(op.inputs[0]);
  const std::vector<std::int64_t> shape_after = graph.local_shape(op.outputs[0]);
  const bool maximum = graph[op.inputs[0]].placement.maximum;
  Values reduced = inputs.front();
  for (int member = 1; member < members; ++member) {
    for (int i = 0; i < length(reduced); ++i) {
      reduced[i] =
          maximum ? std::max(reduced[i], inputs[member][i]) : reduced[i] + inputs[member][i];
    }
  }

  const auto result_for = [&](int member) {
    std::vector<Values> pieces;
    switch (movement.kind) {
      case CollectiveKind::all_reduce:
        return reduced;
      case CollectiveKind::reduce_scatter:
        return cut(reduced, shape_before, movement.cut, member, members);
      case CollectiveKind::all_gather:
        return join(inputs, shape_after, movement.joined);
      case CollectiveKind::all_to_all:
        for (const Values& input : inputs) {
          pieces.push_back(cut(input, shape_before, movement.cut, member, members));
        }
        return join(pieces, shape_after, movement.joined);
      case CollectiveKind::send_recv:
        return inputs[(member + members - 1) % members];
      default:
        throw std::logic_error("no graph holds a collective like " + op.name);
    }
  };
  std::vector<Values> results(members);
  for (int member = 0; member < members; ++member) results[member] = result_for(member);
  return results;
}

void apply_adam(const Values& gradient, Values& master, Values& moment1, Values& moment2) {
  using Adam = AdamConstants;
  for (int i = 0; i < length(master); ++i) {
    moment1[i] = Adam::beta1 * moment1[i] + (1 - Adam::beta1) * gradient.at(i);
    moment2[i] = Adam::beta2 * moment2[i] + (1 - Adam::beta2) * gradient[i] * gradient[i];
    master[i] -= Adam::learning_rate * moment1[i] / (std::sqrt(moment2[i]) + Adam::epsilon);
  }
}

}  // namespace stepcast
