#include "workload/verify/reference.h"

#include <cmath>
#include <functional>
#include <numeric>
#include <random>
#include <set>

#include "core/work_context.h"
#include "workload/layers/decoder.h"
#include "workload/passes/gradients.h"
#include "workload/passes/matrix_update.h"

namespace stepcast {
namespace {

/// This avoids std::uniform_real_distribution, whose numbers differ between standard libraries.
Values uniform(std::mt19937_64& random, std::int64_t count, double low, double high) {
  Values values(count);
  for (double& value : values)
    value = low + (high - low) * static_cast<double>(random() >> 11) * 0x1p-53;
  return values;
}

double dot(const Values& a, const Values& b) {
  return std::inner_product(a.begin(), a.end(), b.begin(), 0.0);
}

/// What the optimizer keeps for a weight, and the size of each.
std::pair<std::span<const OptimizerState>, std::int64_t> state_of(const Optimizer& optimizer,
                                                                  const Graph& graph,
                                                                  Tensor weight) {
  const MatrixRule* rule = matrix_rule_for(optimizer, graph[weight]);
  if (rule == nullptr) return {optimizer.state, graph.local_elements(weight)};
  const Matrices matrices(graph, weight);
  return {{&rule->state, 1}, matrices.count * matrices.summary_size(*rule)};
}

StateKey key_of(StateKey weight, const OptimizerState& state) {
  weight.name.append(".").append(state.name);
  return weight;
}

Values random_data(std::mt19937_64& random, const Graph& graph, Tensor tensor, const Model& model) {
  const TensorInfo& info = graph[tensor];
  if (info.type != DataType::index) return uniform(random, graph.local_elements(tensor), -1, 1);
  Values ids(graph.local_elements(tensor));
  for (int token = 0; token < length(ids); ++token) {
    ids[token] =
        static_cast<double>(info.name.ends_with("positions")
                                ? static_cast<std::uint64_t>(token % graph.local_size(tensor, 1))
                                : random() % model.vocab);
  }
  return ids;
}

}  // namespace

Reference::Reference(const Job& job) : job_(job.unsharded()), modules_(build_decoder(job_)) {
  for (Graph& graph : modules_) add_gradients(graph, job.training.grad_precision);
}

StepInputs Reference::random_inputs(std::uint64_t seed) const {
  std::mt19937_64 random(seed);
  const Optimizer& optimizer = *find_optimizer(job_.training.optimizer);
  StepInputs inputs;
  for (int position = 0; position < job_.model.layers + 2; ++position) {
    const Graph& graph = graph_at(position);
    for (const Parameter& parameter : graph.parameters) {
      const StateKey key = StateKey::of(graph, parameter.weight, position);
      const std::int64_t count = graph.local_elements(parameter.weight);
      inputs.weights[key] = key.name.ends_with(".gain") ? uniform(random, count, 0.5, 1.5)
                                                        : uniform(random, count, -0.5, 0.5);
      const auto [states, size] = state_of(optimizer, graph, parameter.weight);
      for (const OptimizerState& state : states)
        inputs.optimizer_state[key_of(key, state)] = uniform(random, size, state.min, state.max);
    }
  }
  for (const ModuleId end : {modules_.embedding(), modules_.head()}) {
    const Graph& graph = modules_[end];
    for (Tensor tensor{0}; tensor.id < length(graph.tensors); ++tensor.id) {
      if (graph[tensor].role == Role::data)
        inputs.data[graph[tensor].name] = random_data(random, graph, tensor, job_.model);
    }
  }
  return inputs;
}

State Reference::updated_weights(const StepInputs& inputs, const State& gradients) const {
  const Optimizer& optimizer = *find_optimizer(job_.training.optimizer);
  State weights = inputs.weights;
  State state = inputs.optimizer_state;
  std::set<StateKey> done;
  for (int position = 0; position < job_.model.layers + 2; ++position) {
    const Graph& graph = graph_at(position);
    for (const Parameter& parameter : graph.parameters) {
      const StateKey key = StateKey::of(graph, parameter.weight, position);
      if (!parameter.trainable || !done.insert(key).second) continue;
      std::vector<Values*> own;
      for (const OptimizerState& each : state_of(optimizer, graph, parameter.weight).first)
        own.push_back(&state.at(key_of(key, each)));
      const MatrixRule* rule = matrix_rule_for(optimizer, graph[parameter.weight]);
      if (rule == nullptr) {
        optimizer.step(gradients.at(key), weights.at(key), own);
        continue;
      }
      MatrixElements all{*rule, Matrices(graph, parameter.weight), {}, gradients.at(key), *own[0]};
      all.offsets.resize(all.gradient.size());
      std::iota(all.offsets.begin(), all.offsets.end(), 0);
      all.update(all.summary(), weights.at(key));
    }
  }
  return weights;
}

void Reference::run_pass(int position, bool backward, std::vector<Values>& values) const {
  const Graph& graph = graph_at(position);
  for (const Op& op : graph.ops) {
    throw_if_cancelled();
    if (is_backward(op.phase) != backward) continue;
    Invocation call{graph, op, {.position = position}};
    for (const Tensor input : op.inputs) call.inputs.push_back(&values[input.id]);
    std::vector<Values> results = evaluate(call);
    for (int i = 0; i < length(results); ++i) values[op.outputs[i].id] = std::move(results[i]);
  }
}

Reference::Tape Reference::forward(const StepInputs& inputs) const {
  Tape tape(job_.model.layers + 2);
  for (int position = 0; position < length(tape); ++position) {
    const Graph& graph = graph_at(position);
    std::vector<Values>& values = tape[position];
    values.resize(graph.tensors.size());
    for (Tensor tensor{0}; tensor.id < length(values); ++tensor.id) {
      if (graph[tensor].role == Role::data) values[tensor.id] = inputs.data.at(graph[tensor].name);
      if (graph[tensor].role == Role::weight) {
        values[tensor.id] = inputs.weights.at(StateKey::of(graph, tensor, position));
      }
    }
    if (graph.input) values[graph.input.id] = tape[position - 1][graph_at(position - 1).output.id];
    run_pass(position, false, values);
  }
  return tape;
}

double Reference::loss_of(const Tape& tape) const {
  double sum = 0;
  for (const Tensor part : modules_[modules_.head()].losses) sum += tape.back()[part.id].front();
  return sum;
}

double Reference::loss(const StepInputs& inputs) const { return loss_of(forward(inputs)); }

Reference::Result Reference::loss_and_gradients(const StepInputs& inputs) const {
  Tape tape = forward(inputs);
  Result result{loss_of(tape)};
  for (int position = length(tape) - 1; position >= 0; --position) {
    const Graph& graph = graph_at(position);
    std::vector<Values>& values = tape[position];
    if (graph.output) {
      values[graph.output_gradient.id] =
          tape[position + 1][graph_at(position + 1).input_gradient.id];
    }
    run_pass(position, true, values);
    for (const Parameter& parameter : graph.parameters) {
      if (!parameter.trainable) continue;
      const Values& part = values[parameter.gradient.id];
      Values& sum = result.gradients[StateKey::of(graph, parameter.weight, position)];
      sum.resize(part.size());
      std::ranges::transform(sum, part, sum.begin(), std::plus());
    }
  }
  result.updated = updated_weights(inputs, result.gradients);
  return result;
}

double Reference::finite_difference_error(std::uint64_t seed) const {
  constexpr double close_enough = 1e-11;
  std::mt19937_64 random(seed);
  StepInputs inputs = random_inputs(seed);
  double largest_gap = 0;
  double largest_gradient = 0;
  for (const auto& [key, gradient] : loss_and_gradients(inputs).gradients) {
    if (key.name.find("index.") != std::string::npos) continue;
    Values& weight = inputs.weights.at(key);
    const Values start = weight;
    const double reach = 1 / std::sqrt(length(start));
    const Values direction = uniform(random, length(start), -reach, reach);
    const auto loss_at = [&](double distance) {
      for (int i = 0; i < length(start); ++i) weight[i] = start[i] + distance * direction[i];
      return loss(inputs);
    };
    // A fourth-order formula. Its first step suits all but a sharply curved loss, as under a norm
    // of nearly equal values. A wrong gradient agrees at no step.
    const double expected = dot(gradient, direction);
    double gap = HUGE_VAL;
    for (const double step : {1e-3, 1e-4, 1e-5, 1e-6, 1e-7, 1e-8}) {
      const double near = loss_at(step) - loss_at(-step);
      const double far = loss_at(2 * step) - loss_at(-2 * step);
      gap = std::min(gap, std::abs((8 * near - far) / (12 * step) - expected));
      if (gap < close_enough) break;
    }
    weight = start;
    largest_gap = std::max(largest_gap, gap);
    largest_gradient = std::max(largest_gradient, std::abs(expected));
  }
  return largest_gap == 0 ? 0 : largest_gap / largest_gradient;
}

}  // namespace stepcast
