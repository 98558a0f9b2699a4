#include "tools/partition/profile/module_parts.h"

#include <algorithm>
#include <set>

namespace stepcast {
namespace {

Duration compute_time(const Task& task, const Device& device) {
  const auto* kernel = std::get_if<Kernel>(&task.work);
  return kernel != nullptr ? kernel_time(*kernel, device) : Duration();
}

/// Fills in the profile's tensors and its parameters' owners, once the forward ops have theirs.
void connect_operators(const Graph& graph, ModuleProfile& profile) {
  std::map<Tensor, int> writers;
  std::map<Tensor, std::set<int>> readers;
  for (int index = 0; index < length(graph.ops); ++index) {
    const Op& op = graph.ops[index];
    if (op.phase != Phase::forward) continue;
    const int owner = profile.owner_of_op[index];
    for (const Tensor input : op.inputs) {
      if (!writers.contains(input) || writers.at(input) != owner) readers[input].insert(owner);
    }
    for (const Tensor output : op.outputs) writers[output] = owner;
  }
  const auto readers_of = [&](Tensor tensor) {
    return std::vector(readers[tensor].begin(), readers[tensor].end());
  };
  for (const auto& [tensor, writer] : writers) {
    const ProfiledTensor profiled{writer, readers_of(tensor), graph.local_bytes(tensor), true};
    if (!profiled.readers.empty()) profile.tensors.push_back(profiled);
    if (tensor == graph.output) profile.output = profiled;
  }
  profile.input_readers = readers_of(graph.input);
  for (const Parameter& parameter : graph.parameters) {
    const std::vector<int> users = readers_of(parameter.weight);
    profile.owner_of_parameter.push_back(users.empty() ? 0 : users.front());
    // The head's weight also serves multi-token prediction. A stage that reads it has to hold it.
    if (length(users) < 2) continue;
    for (const int user : users) profile.ops[user].colour = users.front();
  }
}

/// Lowering allocates nothing for data, so that is what the other parts' tensors become.
void mark_foreign_tensors(const Graph& whole, const std::set<Tensor>& own,
                          const std::set<Tensor>& gradients, ModulePart& part) {
  Graph& graph = part.graph;
  for (const Op& op : graph.ops) {
    for (const Tensor input : op.inputs) {
      if (own.contains(input) || graph[input].role != Role::intermediate) continue;
      const bool is_gradient = gradients.contains(input);
      if (!is_gradient && op.phase != Phase::forward) continue;
      (is_gradient ? part.received.gradients : part.received.activations) +=
          whole.local_bytes(input);
      graph[input].role = Role::data;
    }
  }
  for (Tensor tensor{0}; tensor.id < length(graph.tensors); ++tensor.id) {
    if (!own.contains(tensor)) graph[tensor].role = Role::data;
  }
}

}  // namespace

ModuleProfile profile_module(const Graph& graph, const Block& forward, const Block& backward,
                             const Device& device) {
  ModuleProfile profile{.owner_of_op = std::vector(graph.ops.size(), -1)};
  std::map<std::string, std::vector<int>> by_name;
  for (const Task& task : forward.tasks) {
    if (task.ops.empty()) continue;  // It copies the whole module's weights.
    for (const int op : task.ops) {
      profile.owner_of_op[op] = length(profile.ops);
      by_name[graph.ops[op].name].push_back(length(profile.ops));
    }
    profile.ops.push_back({.id = task.name,
                           .forward = compute_time(task, device),
                           .saved = task.acquires[MemoryKind::activations]});
  }
  // `up.dgrad` belongs to `up`, and of several with that name to the one nearest to the last
  // launch's operator. A launch with another kind of name goes with the launch before it.
  int owner = length(profile.ops) - 1;
  for (const Task& task : backward.tasks) {
    const auto named = by_name.find(task.name.substr(0, task.name.rfind('.')));
    if (named != by_name.end())
      owner = std::ranges::min(named->second, {}, [&](int each) { return std::abs(each - owner); });
    profile.ops[owner].backward += compute_time(task, device);
    for (const int op : task.ops) profile.owner_of_op[op] = owner;
  }
  connect_operators(graph, profile);
  return profile;
}

ModulePart cut_out_part(const Graph& whole, const ModuleProfile& profile,
                        const std::vector<bool>& keeps) {
  ModulePart part{
      .graph = whole,
      .takes_input = !profile.input_readers.empty() && keeps[profile.input_readers.front()],
      .gives_output = profile.output && keeps[profile.output->source]};
  Graph& graph = part.graph;
  graph.ops.clear();
  graph.parameters.clear();
  graph.output_gradient = graph.input_gradient = {};
  if (!part.takes_input) graph.input = {};
  if (!part.gives_output) graph.output = {};

  std::set<Tensor> own{graph.input};
  std::set<Tensor> gradients;
  if (!part.gives_output) gradients.insert(whole.output_gradient);
  for (int index = 0; index < length(whole.ops); ++index) {
    const Op& op = whole.ops[index];
    if (keeps.at(profile.owner_of_op[index])) {
      graph.ops.push_back(op);
      own.insert(op.outputs.begin(), op.outputs.end());
    } else if (op.phase == Phase::input_gradient) {
      gradients.insert(op.outputs.begin(), op.outputs.end());
    }
  }
  for (int index = 0; index < length(whole.parameters); ++index) {
    if (!keeps[profile.owner_of_parameter[index]]) continue;
    graph.parameters.push_back(whole.parameters[index]);
    own.insert(whole.parameters[index].weight);
  }
  mark_foreign_tensors(whole, own, gradients, part);
  return part;
}

}  // namespace stepcast
