#include "tools/partition/profile/model_graph.h"

#include <fmt/format.h>

#include <algorithm>
#include <set>
#include <utility>

#include "workload/program/module_blocks.h"
#include "workload/program/module_stages.h"

namespace stepcast {
namespace {

/// Its tensors' sources and readers count from the module's first operator.
struct ModuleProfile {
  std::vector<ProfiledOp> ops;
  std::vector<ProfiledTensor> tensors;
  std::vector<int> input_readers;
  ProfiledTensor output;
  /// The reader of the largest weight, which in the embedding and the head may be tied.
  int heaviest = 0;
};

class ModuleProfiler {
 public:
  ModuleProfiler(const Graph& graph, const TaskCost& cost, const BlockOptions& options)
      : graph_(graph), cost_(cost), blocks_(lower_module(graph, options)) {}

  ModuleProfile run() && {
    for (const Task& task : blocks_.at(Phase::forward).tasks) add_forward(task);
    for (const Phase phase : {Phase::input_gradient, Phase::weight_gradient}) add_backward(phase);
    share_out_state();
    for (const auto& [tensor, set] : readers_) {
      const std::vector<int> readers(set.begin(), set.end());
      if (tensor == graph_.input) profile_.input_readers = readers;
      if (writers_.contains(tensor)) profile_.tensors.push_back(output(tensor, readers));
    }
    if (writers_.contains(graph_.output)) profile_.output = output(graph_.output, {});
    return std::move(profile_);
  }

 private:
  [[nodiscard]] ProfiledTensor output(Tensor tensor, const std::vector<int>& readers) const {
    return {writers_.at(tensor), readers, graph_.local_bytes(tensor), true};
  }

  void add_forward(const Task& task) {
    const int own = length(profile_.ops);
    profile_.ops.push_back({.id = task.name,
                            .forward = cost_(task, {}),
                            .saved = task.acquires[MemoryKind::activations]});
    for (const int member : task.ops) {
      const Op& op = graph_.ops[member];
      owners_.try_emplace(op.name, own);
      for (const Tensor input : op.inputs) {
        if (!writers_.contains(input) || writers_.at(input) != own) readers_[input].insert(own);
      }
      for (const Tensor result : op.outputs) writers_[result] = own;
    }
  }

  /// `up.dgrad` belongs to `up`. A launch with another kind of name goes with the one before.
  void add_backward(Phase phase) {
    int owner = length(profile_.ops) - 1;
    for (const Task& task : blocks_[phase].tasks) {
      const auto named = owners_.find(task.name.substr(0, task.name.rfind('.')));
      if (named != owners_.end()) owner = named->second;
      ProfiledOp& op = profile_.ops[owner];
      const Duration time = cost_(task, {});
      op.backward += time;
      if (phase == Phase::weight_gradient) op.weight_gradient += time;
      op.scratch = std::max(op.scratch, task.acquires[MemoryKind::temporary]);
    }
  }

  /// Each weight's part of the module's state and update, by its elements.
  void share_out_state() {
    const MemoryUse resident = resident_memory(graph_, true);
    Duration update;
    for (const Phase phase : {Phase::upcast, Phase::update}) {
      for (const Task& task : blocks_[phase].tasks) update += cost_(task, {});
    }
    const auto elements = [&](const Parameter& each) { return graph_.local_elements(each.weight); };
    double all = 0;
    for (const Parameter& parameter : graph_.parameters) all += elements(parameter);
    std::int64_t most = 0;
    for (const Parameter& parameter : graph_.parameters) {
      const int reader = *readers_.at(parameter.weight).begin();
      ProfiledOp& op = profile_.ops[reader];
      const double share = elements(parameter) / all;
      for (const MemoryKind kind : memory_kinds) op.resident[kind] += resident[kind].scaled(share);
      op.gradients = op.resident[MemoryKind::gradients];
      op.update += update.scaled(share);
      if (elements(parameter) <= most) continue;
      most = elements(parameter);
      profile_.heaviest = reader;
    }
  }

  const Graph& graph_;
  const TaskCost& cost_;
  std::map<Phase, Block> blocks_;
  ModuleProfile profile_;
  std::map<std::string, int> owners_;
  std::map<Tensor, int> writers_;
  std::map<Tensor, std::set<int>> readers_;
};

void append(OperatorGraph& graph, const ModuleProfile& module, const std::string& name,
            std::optional<ProfiledTensor> input) {
  const int first = length(graph.ops);
  const auto add_tensor = [&](ProfiledTensor tensor) {
    for (int& reader : tensor.readers) reader += first;
    graph.tensors.push_back(std::move(tensor));
  };
  std::map<std::string, int> uses;
  for (ProfiledOp op : module.ops) {
    const int use = ++uses[op.id];
    op.id = fmt::format("{}.{}{}", name, op.id, use > 1 ? fmt::format(".{}", use) : "");
    graph.ops.push_back(std::move(op));
  }
  if (input) {
    input->readers = module.input_readers;
    add_tensor(*input);
  }
  for (ProfiledTensor tensor : module.tensors) {
    tensor.source += first;
    add_tensor(std::move(tensor));
  }
}

}  // namespace

OperatorGraph profile_model(Job job, const TaskCost& cost, bool split_backward) {
  // A cut may part the two, so the head is lowered with a weight of its own.
  const bool is_tied = std::exchange(job.model.tied_embeddings, false);
  const Modules modules = build_sharded_modules(job);
  const BlockOptions options{
      .fusion = {job.framework.fusion, job.framework.accumulation == Accumulation::fused},
      .split_backward = split_backward,
      .stream_of = [](Phase) { return main_stream; },
      .slot_of = [](const AxisList&, int) { return 0; }};

  OperatorGraph graph{.trains = true};
  std::map<ModuleKind, ModuleProfile> profiles;
  std::optional<ProfiledTensor> passed_on;
  for (int position = 0; position < job.model.layers + 2; ++position) {
    const ModuleKind kind = module_at(position, job.model);
    if (!profiles.contains(kind))
      profiles[kind] = ModuleProfiler(modules[kind], cost, options).run();
    const ModuleProfile& module = profiles.at(kind);
    const int first = length(graph.ops);
    const bool is_layer = kind != embedding_module && kind != head_module;
    append(graph, module, is_layer ? fmt::format("layer{}", position - 1) : modules[kind].name,
           passed_on);
    passed_on = module.output;
    passed_on->source += first;
    if (is_tied && kind == head_module)
      graph.tie = {first + module.heaviest, profiles.at(embedding_module).heaviest};
  }
  return graph;
}

}  // namespace stepcast
