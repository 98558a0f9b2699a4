#include "workload/passes/optimizer.h"

#include <algorithm>

#include "workload/ops/accumulate.h"
#include "workload/ops/add.h"
#include "workload/ops/cast.h"
#include "workload/ops/optimizer_step.h"
#include "workload/ops/reshape.h"
#include "workload/passes/matrix_update.h"
#include "workload/passes/reshard.h"

namespace stepcast {
namespace {

/// Each step handles all the parameters before the next begins, so that their collectives stand
/// together and lower to one bucket.
class OptimizerPass {
 public:
  OptimizerPass(Graph& graph, const OptimizerOptions& options) : graph_(graph), options_(options) {
    for (Parameter& parameter : graph.parameters) {
      const bool of_experts = graph[parameter.weight].of_experts;
      entries_.push_back({&parameter, parameter.gradient,
                          of_experts ? options.expert_replicas : options.replicas});
      exclude_split_axes(entries_.back());
      if (!parameter.trainable) continue;
      AxisList& partial = graph[parameter.gradient].placement.partial;
      if (of_experts && !options.expert_axes.empty())
        erase_all(partial, options.expert_axes.front());
      if (!options.dp.empty() && erase_all(partial, options.dp.front()) > 0)
        partial.insert(partial.end(), options.dp_regrouped.begin(), options.dp_regrouped.end());
      if (!options.expert_dp.empty() && erase_all(partial, options.expert_dp.front()) > 0)
        partial.insert(partial.end(), options.expert_dp_regrouped.begin(),
                       options.expert_dp_regrouped.end());
      std::ranges::sort(partial);
    }
    std::ranges::stable_sort(entries_, {}, &Entry::replicas);
  }

  void run() {
    if (options_.zero == 3) shard_weights();
    for (const Entry& entry : entries_) {
      if (!entry.parameter->trainable) add_quantized_copies(entry);
    }
    std::erase_if(entries_, [](const Entry& entry) { return !entry.parameter->trainable; });
    if (graph_.output_gradient && !has_backward()) discard_output_gradient();

    if (options_.zero >= 2) reduce_over_replicas(Phase::reduce);
    if (options_.optimizer != nullptr) {
      for (Entry& entry : entries_) accumulate(entry);
    }

    if (options_.borrows_tied) {
      std::erase_if(entries_, [&](const Entry& entry) { return is_tied(entry); });
    }
    if (options_.zero < 2) reduce_over_replicas(Phase::sync);
    // Gradients are still partial over HSDP's replicas, and over tp under sequence parallelism.
    reduce_all_but(options_.tied_across, Phase::sync);
    reduce_all_but({}, Phase::embedding_grad_all_reduce);
    if (options_.optimizer != nullptr) return update_all();
    for (const Entry& entry : entries_) add_to_weight(entry);
  }

 private:
  struct Entry {
    Parameter* parameter;
    /// The gradient after the accumulation and the reductions that have been added so far.
    Tensor gradient;
    AxisList replicas;
  };

  void exclude_split_axes(Entry& entry) const {
    const Placement& weight = graph_[entry.parameter->weight].placement;
    const bool on_dp = weight.splits_on_any(options_.dp);
    const auto excluded = erase_where(entry.replicas, [&](Axis axis) {
      return weight.splits_on(axis) || (on_dp && contains(options_.dp_regrouped, axis));
    });
    // ZeRO doesn't shard a weight that a sheet has already sharded.
    if (excluded > 0 && !options_.shards_split_weights) entry.replicas.clear();
  }

  [[nodiscard]] bool is_tied(const Entry& entry) const {
    return graph_[entry.parameter->weight].tied;
  }

  Tensor add_state(const Entry& entry, const std::string& suffix, Role role, NumberFormat type,
                   Placement placement) {
    const Tensor state = graph_.add_like(entry.parameter->weight, std::move(placement));
    graph_[state].name += suffix;
    graph_[state].role = role;
    graph_[state].type = type;
    graph_[state].tied = is_tied(entry);
    graph_[state].part = graph_[entry.parameter->weight].part;
    graph_[state].matrix = graph_[entry.parameter->weight].matrix;
    return state;
  }

  [[nodiscard]] bool has_backward() const {
    return std::ranges::any_of(graph_.ops, is_backward, &Op::phase);
  }

  /// A module before the first that trains is still handed its output's gradient. It hands that on,
  /// as Megatron's stages do, and the embedding frees it.
  void discard_output_gradient() {
    const Tensor gradient = graph_.output_gradient;
    const Tensor view = graph_.add_like(gradient, graph_[gradient].placement);
    graph_.ops.push_back(
        {&ops::reshape_op, "discard gradient", {gradient}, {view}, Phase::input_gradient});
    if (graph_.input) graph_.input_gradient = view;
  }

  /// The copies that a recipe keeps of a weight. They are placed as the weight is stored, which may
  /// be the first of them itself.
  Tensors add_quantized_copies(const Entry& entry) {
    const Tensor weight = entry.parameter->weight;
    const std::optional<NumberFormat> format = graph_[weight].quantized;
    Tensors copies;
    const bool is_stored = is_quantized(graph_[weight].type);
    // A frozen weight under one scale is stored once, and transposed as backward reads it.
    if (!format || (is_stored && !entry.parameter->trainable && format->block == 0)) return copies;
    for (int i = is_stored ? 1 : 0; i < format->copies; ++i) {
      const std::string suffix = "." + std::string(name_of(*format)) + (i > 0 ? "_transposed" : "");
      copies.push_back(add_state(entry, suffix, Role::weight, *format, graph_[weight].placement));
    }
    return copies;
  }

  [[nodiscard]] double share_of_largest_weight() const {
    double largest = 0;
    double all = 0;
    for (const Entry& entry : entries_) {
      if (entry.replicas.empty()) continue;
      const auto elements = static_cast<double>(graph_.local_elements(entry.parameter->weight));
      largest = std::max(largest, elements);
      all += elements;
    }
    return all > 0 ? largest / all : 1;
  }

  /// As frameworks do, each pass gathers all of a module's weights, whether it reads them or not.
  void shard_weights() {
    const int compute_ops = length(graph_.ops);
    const bool gathers_twice = options_.gathers_twice && has_backward();
    const double held =
        options_.gathers_each_weight && options_.gathers_twice ? share_of_largest_weight() : 1;
    for (const Entry& entry : entries_) {
      if (entry.replicas.empty()) continue;
      const Tensor weight = entry.parameter->weight;
      const Placement usable = graph_[weight].placement;
      graph_[weight].placement.flat = entry.replicas;
      const Tensor forward = reshard(graph_, weight, usable, Phase::forward_gather);
      Tensor backward = forward;
      if (gathers_twice) {
        backward = reshard(graph_, weight, usable, Phase::backward_gather);
        graph_[backward].repeats = forward;
      }
      for (const Tensor whole : {forward, backward, entry.parameter->gradient}) {
        if (whole) graph_[whole].memory_share = held;
      }
      for (int index = 0; index < compute_ops; ++index) {
        Op& op = graph_.ops[index];
        std::ranges::replace(op.inputs, weight, op.phase == Phase::forward ? forward : backward);
      }
    }
  }

  void reduce_over_replicas(Phase phase) {
    for (Entry& entry : entries_) {
      Placement wanted = graph_[entry.gradient].placement;
      int summed = 0;
      for (const Axis axis : entry.replicas) summed += erase_all(wanted.partial, axis);
      // Under a plan, some replicas may compute the same. A flat buffer is still cut only once.
      if (summed < length(entry.replicas) || !options_.scatters_gradients)
        entry.gradient = reshard(graph_, entry.gradient, wanted, phase);
      if (options_.zero > 0) wanted.flat = entry.replicas;
      entry.gradient = reshard(graph_, entry.gradient, wanted, phase);
    }
  }

  void reduce_all_but(const AxisList& kept, Phase phase) {
    for (Entry& entry : entries_) {
      Placement wanted = graph_[entry.gradient].placement;
      erase_where(wanted.partial, [&](Axis axis) { return !contains(kept, axis); });
      entry.gradient = reshard(graph_, entry.gradient, wanted, phase);
    }
  }

  void accumulate(Entry& entry) {
    Placement placement = graph_[entry.gradient].placement;
    if (is_tied(entry) || options_.mirrored) {
      for (const Axis axis : options_.tied_across) {
        placement.partial.insert(std::ranges::lower_bound(placement.partial, axis), axis);
      }
    }
    const Tensor sum = add_state(entry, ".grad_sum", Role::gradient, options_.sum_type, placement);
    if (const NumberFormat type = graph_[entry.gradient].type;
        options_.buffers_gradients && type != options_.sum_type) {
      add_state(entry, ".grad_buffer", Role::gradient, type, placement);
    }
    add_to_sum(std::exchange(entry.gradient, sum), sum);
  }

  void add_to_sum(Tensor gradient, Tensor sum) {
    const auto producer = std::ranges::find_if(
        graph_.ops, [&](const Op& op) { return contains(op.outputs, gradient); });
    Op op{&ops::accumulate_op, graph_[sum].name, {gradient}, {sum}, Phase::weight_gradient};
    if (producer == graph_.ops.end()) return graph_.ops.push_back(std::move(op));
    // Each use of a weight adds its own part, so that no part waits in memory for the next.
    if (producer->kind == &ops::add_op && producer->phase == Phase::weight_gradient &&
        graph_.fuses) {
      const Tensors parts(producer->inputs.begin(), producer->inputs.end());
      graph_.ops.erase(producer);
      for (const Tensor part : parts) add_to_sum(part, sum);
      return;
    }
    // Right behind its producer, the addition can fuse with it and need no temporary.
    op.phase = producer->phase;
    const auto past_pack = std::find_if(producer + 1, graph_.ops.end(), [&](const Op& next) {
      return producer->pack == 0 || next.pack != producer->pack || next.phase != producer->phase;
    });
    graph_.ops.insert(producer->phase == Phase::reduce ? graph_.ops.end() : past_pack,
                      std::move(op));
  }

  void add_to_weight(const Entry& entry) {
    const Tensor weight = entry.parameter->weight;
    const Tensor updated = add_state(entry, ".updated", Role::weight_shard, graph_[weight].type,
                                     graph_[entry.gradient].placement);
    graph_.ops.push_back({.kind = &ops::add_op,
                          .name = graph_[updated].name,
                          .inputs = {weight, entry.gradient},
                          .outputs = {updated},
                          .phase = Phase::update,
                          .flops_per_element = 1});
  }

  /// The fp32 copies of all modules' gradients are alive together, usually only during the update.
  Tensor upcast_gradient(const Entry& entry) {
    const TensorInfo sum = graph_[entry.gradient];
    if (!options_.fp32_gradient_copy || sum.type == DataType::fp32) return entry.gradient;
    const Role role = options_.keeps_gradient_copy ? Role::optimizer : Role::intermediate;
    const Tensor copy = add_state(entry, ".grad_copy", role, DataType::fp32, sum.placement);
    graph_.ops.push_back(
        {&ops::cast_op, "gradients to fp32", {entry.gradient}, {copy}, Phase::upcast});
    return copy;
  }

  Tensor add_master(const Entry& entry, const Placement& owned) {
    const NumberFormat own = graph_[entry.parameter->weight].type;
    if (own == DataType::fp32 || options_.master_weights == MasterWeights::none)
      return add_state(entry, ".master", Role::weight_shard, own, owned);
    if (options_.stores_only_master) {
      graph_[entry.parameter->weight].role = Role::weight_shard;
      return add_state(entry, ".master", Role::weight, DataType::fp32, owned);
    }
    const bool is_remainder =
        options_.master_weights == MasterWeights::remainders && !is_quantized(own);
    return add_state(entry, ".master", Role::optimizer, is_remainder ? own : DataType::fp32, owned);
  }

  /// The inputs of the weight's optimizer step, without any summary.
  Tensors add_update_inputs(const Entry& entry, const MatrixRule* rule) {
    const Placement owned = graph_[entry.gradient].placement;
    Tensors inputs{upcast_gradient(entry), add_master(entry, owned)};
    const bool is_factored = rule != nullptr && rule->is_factored;
    const std::vector<DataType>& types = options_.moment_types;
    for (int index = 0; const OptimizerState& state : rule != nullptr
                                                          ? std::span(&rule->state, 1)
                                                          : std::span(options_.optimizer->state)) {
      const DataType type =
          types.empty() || is_factored ? state.type : types[std::min(index++, length(types) - 1)];
      inputs.push_back(
          add_state(entry, "." + std::string(state.name), Role::optimizer, type, owned));
    }
    if (is_factored) make_factored(graph_, entry.parameter->weight, inputs.back());
    for (const Tensor copy : add_quantized_copies(entry)) inputs.push_back(copy);
    return inputs;
  }

  void update_all() {
    std::vector<Tensors> inputs;
    std::vector<MatrixUpdate> of_matrices;
    for (const Entry& entry : entries_) {
      const Tensor weight = entry.parameter->weight;
      const MatrixRule* rule = matrix_rule_for(*options_.optimizer, graph_[weight]);
      const Tensors& own = inputs.emplace_back(add_update_inputs(entry, rule));
      if (rule != nullptr) of_matrices.push_back({rule, weight, own[0], own[2]});
    }
    add_summaries(graph_, of_matrices, options_.modules_on_stage);
    for (int index = 0; index < length(entries_); ++index) {
      const auto matrix =
          std::ranges::find(of_matrices, entries_[index].parameter->weight, &MatrixUpdate::weight);
      if (matrix != of_matrices.end()) inputs[index].push_back(matrix->summary);
      update(entries_[index], std::move(inputs[index]));
    }
  }

  void update(const Entry& entry, Tensors inputs) {
    const Tensor weight = entry.parameter->weight;
    NumberFormat weight_type = graph_[weight].type;
    if (is_quantized(weight_type) && options_.gathered_type) weight_type = *options_.gathered_type;
    const Placement owned = graph_[entry.gradient].placement;
    const Placement stored = graph_[weight].placement;
    const Optimizer* optimizer = options_.optimizer;
    const Tensor updated =
        owned == stored ? weight
                        : add_state(entry, ".updated", Role::weight_shard, weight_type, owned);
    entry.parameter->update = length(graph_.ops);
    graph_.ops.push_back({.kind = &ops::optimizer_step_op,
                          .name = std::string(optimizer->name),
                          .inputs = std::move(inputs),
                          .outputs = {updated},
                          .phase = Phase::update,
                          .attributes = optimizer});
    if (updated != weight) {
      reshard(graph_, updated, stored, Phase::param_all_gather);
      graph_.ops.back().outputs = {weight};
    }
  }

  Graph& graph_;
  const OptimizerOptions& options_;
  std::vector<Entry> entries_;
};

}  // namespace

void add_optimizer(Graph& graph, const OptimizerOptions& options) {
  OptimizerPass(graph, options).run();
}

}  // namespace stepcast
