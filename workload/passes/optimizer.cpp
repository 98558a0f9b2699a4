#include "workload/passes/optimizer.h"

#include <algorithm>

#include "workload/ops/accumulate.h"
#include "workload/ops/adam.h"
#include "workload/ops/add.h"
#include "workload/ops/cast.h"
#include "workload/passes/reshard.h"

namespace stepcast {
namespace {

/// Each step handles all the parameters before the next begins, so that their collectives stand
/// together and lower to one bucket.
class OptimizerPass {
 public:
  OptimizerPass(Graph& graph, const OptimizerOptions& options)
      : graph_(graph), options_(options), zero_(options.zero) {
    for (Parameter& parameter : graph.parameters) {
      const bool of_experts = graph[parameter.weight].of_experts;
      entries_.push_back({&parameter, parameter.gradient,
                          of_experts ? options.expert_replicas : options.replicas});
      leave_out_split_axes(entries_.back());
      AxisList& partial = graph[parameter.gradient].placement.partial;
      if (of_experts && !options.expert_axes.empty())
        std::erase(partial, options.expert_axes.front());
      if (!options.dp.empty() && std::erase(partial, options.dp.front()) > 0)
        partial.insert(partial.end(), options.dp_regrouped.begin(), options.dp_regrouped.end());
    }
    std::ranges::stable_sort(entries_, {}, &Entry::replicas);
  }

  void run() {
    if (zero_ == 3) shard_weights();
    if (zero_ >= 2) reduce_over_replicas(Phase::reduce);
    if (!options_.plain_update) {
      for (Entry& entry : entries_) accumulate(entry);
    }

    if (options_.borrows_tied) {
      std::erase_if(entries_, [&](const Entry& entry) { return is_tied(entry); });
    }
    if (zero_ < 2) reduce_over_replicas(Phase::sync);
    // What remains partial is hybrid sharding's replicas, and tp for what saw only its own tokens.
    reduce_all_but(options_.tied_across, Phase::sync);
    reduce_all_but({}, Phase::embedding_grad_all_reduce);
    for (const Entry& entry : entries_)
      options_.plain_update ? add_to_weight(entry) : update(entry);
  }

 private:
  struct Entry {
    Parameter* parameter;
    /// As far as it has been summed.
    Tensor gradient;
    AxisList replicas;
  };

  void leave_out_split_axes(Entry& entry) const {
    const Placement& weight = graph_[entry.parameter->weight].placement;
    const bool on_dp = weight.splits_on_any(options_.dp);
    const auto left_out = std::erase_if(entry.replicas, [&](Axis axis) {
      return weight.splits_on(axis) ||
             (on_dp && std::ranges::count(options_.dp_regrouped, axis) > 0);
    });
    // What a sheet has sharded, ZeRO leaves alone.
    if (left_out > 0 && !options_.shards_split_weights) entry.replicas.clear();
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
    return state;
  }

  /// As frameworks do, each pass gathers all of a module's weights, whether it reads them or not.
  void shard_weights() {
    const int compute_ops = length(graph_.ops);
    for (const Entry& entry : entries_) {
      if (entry.replicas.empty()) continue;
      const Tensor weight = entry.parameter->weight;
      const Placement usable = graph_[weight].placement;
      graph_[weight].placement.flat = entry.replicas;
      const Tensor forward = reshard(graph_, weight, usable, Phase::forward_gather);
      const Tensor backward = reshard(graph_, weight, usable, Phase::backward_gather);
      graph_[backward].repeats = forward;
      for (int index = 0; index < compute_ops; ++index) {
        Op& op = graph_.ops[index];
        std::ranges::replace(op.inputs, weight, op.phase == Phase::forward ? forward : backward);
      }
    }
  }

  void reduce_over_replicas(Phase phase) {
    for (Entry& entry : entries_) {
      Placement wanted = graph_[entry.gradient].placement;
      std::size_t summed = 0;
      for (const Axis axis : entry.replicas) summed += std::erase(wanted.partial, axis);
      // Under a plan, some replicas may compute the same. A flat buffer is still cut only once.
      if (summed < entry.replicas.size())
        entry.gradient = reshard(graph_, entry.gradient, wanted, phase);
      if (zero_ > 0) wanted.flat = entry.replicas;
      entry.gradient = reshard(graph_, entry.gradient, wanted, phase);
    }
  }

  void reduce_all_but(const AxisList& kept, Phase phase) {
    for (Entry& entry : entries_) {
      Placement wanted = graph_[entry.gradient].placement;
      std::erase_if(wanted.partial, [&](Axis axis) { return std::ranges::count(kept, axis) == 0; });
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
    // Right behind its producer, the addition can fuse with it and need no temporary.
    const auto producer = std::ranges::find_if(graph_.ops, [&](const Op& op) {
      return std::ranges::count(op.outputs, entry.gradient) > 0;
    });
    Op op{&ops::accumulate_op, graph_[sum].name, {entry.gradient}, {sum}, Phase::weight_gradient};
    entry.gradient = sum;
    if (producer == graph_.ops.end()) return graph_.ops.push_back(std::move(op));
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

  /// The copies of all modules' gradients are alive together, but as a rule only in this step.
  Tensor as_the_update_reads_it(const Entry& entry) {
    const TensorInfo sum = graph_[entry.gradient];
    if (!options_.fp32_gradient_copy || sum.type == DataType::fp32) return entry.gradient;
    const Role role = options_.keeps_gradient_copy ? Role::optimizer : Role::intermediate;
    const Tensor copy = add_state(entry, ".grad_copy", role, DataType::fp32, sum.placement);
    graph_.ops.push_back(
        {&ops::cast_op, "gradients to fp32", {entry.gradient}, {copy}, Phase::upcast});
    return copy;
  }

  void update(const Entry& entry) {
    const Tensor weight = entry.parameter->weight;
    const NumberFormat weight_type = graph_[weight].type;
    const Placement owned = graph_[entry.gradient].placement;
    const auto fp32_state = [&](const std::string& suffix, Role role) {
      return add_state(entry, suffix, role, DataType::fp32, owned);
    };

    Op adam{.kind = &ops::adam_op, .name = "adam", .phase = Phase::update};
    // An fp32 weight is its own master copy.
    const Role master = weight_type == DataType::fp32 ? Role::weight_shard : Role::optimizer;
    adam.inputs = {as_the_update_reads_it(entry), fp32_state(".master", master),
                   fp32_state(".moment1", Role::optimizer),
                   fp32_state(".moment2", Role::optimizer)};

    const Placement stored = graph_[weight].placement;
    if (graph_[weight].quantized) {
      for (const char* suffix : {".fp8", ".fp8_transposed"}) {
        adam.inputs.push_back(add_state(entry, suffix, Role::weight, DataType::fp8, stored));
      }
    }
    const Tensor updated =
        owned == stored ? weight
                        : add_state(entry, ".updated", Role::weight_shard, weight_type, owned);
    adam.outputs = {updated};
    entry.parameter->update = length(graph_.ops);
    graph_.ops.push_back(std::move(adam));
    if (updated != weight) {
      reshard(graph_, updated, stored, Phase::param_all_gather);
      graph_.ops.back().outputs = {weight};
    }
  }

  Graph& graph_;
  const OptimizerOptions& options_;
  int zero_;
  std::vector<Entry> entries_;
};

}  // namespace

void add_optimizer(Graph& graph, const OptimizerOptions& options) {
  OptimizerPass(graph, options).run();
}

}  // namespace stepcast
