#include "tools/partition/profile/chunk_passes.h"

#include <algorithm>
#include <ranges>
#include <set>

namespace stepcast {
namespace {

using Kind = Action::Kind;

Duration duration_of(const Task& task) { return std::get<Duration>(std::get<Kernel>(task.work)); }

/// One task that takes as long, and from its start holds the most that they ever do.
Task as_one(const std::vector<Task>& tasks) {
  Task whole{"pass"};
  Duration time;
  MemoryUse held;
  for (const Task& task : tasks) {
    time += duration_of(task);
    held += task.acquires;
    if (held.total() > whole.acquires.total()) whole.acquires = held;
    held -= task.releases;
  }
  whole.work = Kernel(time);
  whole.releases = whole.acquires - held;
  return whole;
}

}  // namespace

ChunkPasses::ChunkPasses(const OperatorGraph& graph, const Staging& staging, int chunks)
    : graph_(graph), staging_(staging), chunks_(chunks), feeds_weights_(graph.ops.size()) {
  for (const int op : running_order(graph)) chunks_[staging.chunk_of[op]].ops.push_back(op);
  for (const ProfiledTensor& tensor : graph.tensors) {
    add_messages(tensor);
    for (const int reader : tensor.readers) {
      if (graph.ops[reader].weight_gradient > Duration()) feeds_weights_[tensor.source] = true;
    }
  }
}

void ChunkPasses::add_messages(const ProfiledTensor& tensor) {
  const int own = staging_.chunk_of[tensor.source];
  std::set<int> others;
  for (const int reader : tensor.readers) others.insert(staging_.chunk_of[reader]);
  others.erase(own);
  const Bytes bytes = tensor.bytes.scaled(staging_.share);
  for (const int other : others) {
    // Some files draw the backward pass's edges in the forward direction.
    const bool is_reversed = graph_.ops[tensor.source].is_backward && own < other;
    if (!is_reversed) add_message(own, other, bytes);
    if (is_reversed || tensor.has_gradient) add_message(other, own, bytes);
  }
}

void ChunkPasses::add_message(int from, int to, Bytes bytes) {
  const int pass = to < from ? 1 : 0;
  chunks_[from].outgoing.at(pass)[to] += bytes;
  chunks_[to].incoming.at(pass)[from] += bytes;
}

Bytes ChunkPasses::received(int chunk, bool gradients) const {
  Bytes sum;
  for (const auto& [from, bytes] : chunks_[chunk].incoming.at(gradients ? 1 : 0)) sum += bytes;
  return graph_.memory_is_static ? Bytes() : sum;
}

void ChunkPasses::add_forward(int chunk, bool again, std::vector<Task>& tasks) const {
  const bool keeps = again || (graph_.trains && !staging_.recomputes);
  for (const int index : chunks_[chunk].ops) {
    const ProfiledOp& op = graph_.ops[index];
    if (op.is_backward) continue;
    Task task{op.id + (again ? ".again" : ""), Kernel(op.forward.scaled(staging_.share))};
    task.acquires[MemoryKind::activations] = op.saved.scaled(staging_.share);
    if (!keeps) task.releases = task.acquires;
    tasks.push_back(std::move(task));
  }
}

void ChunkPasses::add_backward(int chunk, Kind kind, std::vector<Task>& tasks) const {
  for (const int index : std::views::reverse(chunks_[chunk].ops)) {
    const ProfiledOp& op = graph_.ops[index];
    const Duration late = op.weight_gradient.scaled(staging_.share);
    Duration time = kind == Kind::weight_gradient ? late : op.backward.scaled(staging_.share);
    if (kind == Kind::input_gradient) time -= late;
    Task task{op.id + (kind == Kind::weight_gradient ? ".wgrad" : ".grad"), Kernel(time)};
    if (kind != Kind::weight_gradient) {
      task.acquires[MemoryKind::temporary] = op.scratch.scaled(staging_.share);
      task.releases = task.acquires;
    }
    if (kind == Kind::backward || feeds_weights_[index] == (kind == Kind::weight_gradient))
      task.releases[MemoryKind::activations] = op.saved.scaled(staging_.share);
    tasks.push_back(std::move(task));
  }
}

Block ChunkPasses::block(int chunk, Kind kind) const {
  const bool takes_gradients = kind == Kind::backward || kind == Kind::input_gradient;
  std::vector<Task> tasks;
  if (kind == Kind::forward || (takes_gradients && staging_.recomputes))
    add_forward(chunk, takes_gradients, tasks);
  if (kind != Kind::forward) add_backward(chunk, kind, tasks);
  std::erase_if(tasks, [](const Task& task) {
    return duration_of(task) == Duration() && task.acquires == task.releases;
  });
  if (tasks.empty() || !staging_.by_operator) tasks = {as_one(tasks)};

  if (kind == Kind::forward)
    tasks.front().acquires[MemoryKind::activations] += received(chunk, false);
  if (takes_gradients) {
    tasks.front().acquires[MemoryKind::temporary] += received(chunk, true);
    tasks.back().releases[MemoryKind::temporary] += received(chunk, true);
  }
  if (kind == Kind::backward || kind == Kind::weight_gradient || !graph_.trains)
    tasks.back().releases[MemoryKind::activations] += received(chunk, false);
  return {.tasks = std::move(tasks)};
}

std::vector<ChunkCosts> chunk_costs(const OperatorGraph& graph, const Staging& staging,
                                    int chunks) {
  const ChunkPasses passes(graph, staging, chunks);
  const auto kept = [](const Task& task) { return (task.acquires - task.releases).total(); };
  std::vector<ChunkCosts> costs;
  for (int chunk = 0; chunk < chunks; ++chunk) {
    const Task forward = as_one(passes.block(chunk, Kind::forward).tasks);
    const Task input = as_one(passes.block(chunk, Kind::input_gradient).tasks);
    const Task weight = as_one(passes.block(chunk, Kind::weight_gradient).tasks);
    costs.push_back({duration_of(forward), duration_of(input), duration_of(weight), kept(forward),
                     kept(forward) + kept(input)});
  }
  return costs;
}

}  // namespace stepcast
