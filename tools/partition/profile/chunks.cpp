#include "tools/partition/profile/chunks.h"

#include <algorithm>
#include <ranges>
#include <set>
#include <utility>

namespace stepcast {
namespace {

/// Writes the passes of a profiled graph's chunks.
class ProfilePasses {
 public:
  ProfilePasses(const OperatorGraph& graph, const ProfileRun& run)
      : graph_(graph), run_(run), feeds_weights_(graph.ops.size()) {
    for (const ProfiledTensor& tensor : graph.tensors) {
      for (const int reader : tensor.readers) {
        if (graph.ops[reader].weight_gradient > Duration()) feeds_weights_[tensor.source] = true;
      }
    }
  }

  /// `ops` are in running order, and `phase` is `forward`, `backward` or one of its halves.
  [[nodiscard]] Block block(const std::vector<int>& ops, Phase phase) const {
    std::vector<Task> tasks;
    if (phase == Phase::forward || (run_.recomputes && phase != Phase::weight_gradient))
      add_forward(ops, phase != Phase::forward, tasks);
    if (phase != Phase::forward) add_backward(ops, phase, tasks);
    std::erase_if(tasks, [](const Task& task) {
      return std::get<Duration>(std::get<Kernel>(task.work)) == Duration() &&
             task.acquires == task.releases;
    });
    return {.tasks = std::move(tasks)};
  }

 private:
  void add_forward(const std::vector<int>& ops, bool is_recomputation,
                   std::vector<Task>& tasks) const {
    const bool keeps = is_recomputation || (graph_.trains && !run_.recomputes);
    for (const int index : ops) {
      const ProfiledOp& op = graph_.ops[index];
      if (op.is_backward) continue;
      Task task{op.id + (is_recomputation ? ".again" : ""), Kernel(op.forward.scaled(run_.share))};
      task.acquires[MemoryKind::activations] = op.saved.scaled(run_.share);
      if (!keeps) task.releases = task.acquires;
      tasks.push_back(std::move(task));
    }
  }

  void add_backward(const std::vector<int>& ops, Phase phase, std::vector<Task>& tasks) const {
    const bool of_weights = phase == Phase::weight_gradient;
    for (const int index : std::views::reverse(ops)) {
      const ProfiledOp& op = graph_.ops[index];
      const Duration weight_time = op.weight_gradient.scaled(run_.share);
      Duration time = of_weights ? weight_time : op.backward.scaled(run_.share);
      if (phase == Phase::input_gradient) time -= weight_time;
      Task task{op.id + (of_weights ? ".wgrad" : ".grad"), Kernel(time)};
      if (phase == Phase::backward || feeds_weights_[index] == of_weights)
        task.releases[MemoryKind::activations] = op.saved.scaled(run_.share);
      tasks.push_back(std::move(task));
    }
  }

  const OperatorGraph& graph_;
  const ProfileRun& run_;
  /// By operator: whether a weight gradient reads the activations that it saved.
  std::vector<bool> feeds_weights_;
};

/// Over the replicas, and under a bidirectional schedule with the stage that holds the other copy.
Block all_reduce_gradients(const Layout& layout, Bytes gradients, BlockLibrary& library) {
  const Mesh mesh = layout.mesh();
  Block block;
  for (const auto& [axis, copies] : {std::pair{"dp", layout.dp}, {"pp", layout.model_copies()}}) {
    if (copies == 1) continue;
    const int slot = library.slot({.span = {mesh.axis(axis)}});
    block.tasks.push_back(
        {"all_reduce gradients", Communication{CollectiveKind::all_reduce, gradients, slot}});
  }
  return block;
}

/// Kernels that run one after the other, as a single task.
struct KernelRun {
  Duration time;
  /// Relative to the memory in use at its start.
  MemoryUse peak;
  MemoryUse held;

  void append(const KernelRun& next) {
    time += next.time;
    if ((held + next.peak).total() > peak.total()) peak = held + next.peak;
    held += next.held;
  }
  [[nodiscard]] Task task() const {
    return {.name = "pass", .work = Kernel(time), .acquires = peak, .releases = peak - held};
  }
};

/// Absent if the block waits, communicates or uses another stream.
std::optional<KernelRun> as_kernel_run(const Block& block, const Device& device) {
  if (!block.waits.empty()) return std::nullopt;
  KernelRun run;
  for (const Task& task : block.tasks) {
    const auto* kernel = std::get_if<Kernel>(&task.work);
    if (kernel == nullptr || task.stream != main_stream) return std::nullopt;
    run.append({kernel_time(*kernel, device), task.acquires, task.acquires - task.releases});
  }
  return run;
}

}  // namespace

std::vector<ChunkEdge> chunk_edges(const OperatorGraph& graph, const ChunkAssignment& chunk_of,
                                   double share) {
  std::map<std::pair<int, int>, Bytes> messages;
  for (const ProfiledTensor& tensor : graph.tensors) {
    const int own = chunk_of[tensor.source];
    std::set<int> others;
    for (const int reader : tensor.readers) {
      if (chunk_of[reader] != own) others.insert(chunk_of[reader]);
    }
    for (const int other : others) {
      // Some files draw the backward pass's edges in the forward direction.
      const bool is_reversed = graph.ops[tensor.source].is_backward && own < other;
      if (!is_reversed) messages[{own, other}] += tensor.bytes.scaled(share);
      if (is_reversed || tensor.has_gradient) messages[{other, own}] += tensor.bytes.scaled(share);
    }
  }
  std::vector<ChunkEdge> edges;
  edges.reserve(messages.size());
  for (const auto& [ends, bytes] : messages) edges.push_back({ends.first, ends.second, bytes});
  // The nearest chunk is served first, since it needs its message soonest.
  std::ranges::stable_sort(edges, {},
                           [](const ChunkEdge& edge) { return std::abs(edge.to - edge.from); });
  return edges;
}

void hold_received(const ReceivedBytes& received, bool trains, std::map<Phase, Block>& blocks) {
  const auto tasks = [&](Phase phase) -> std::vector<Task>& {
    std::vector<Task>& own = blocks[phase].tasks;
    if (own.empty()) own.push_back({"pass", Kernel(Duration())});
    return own;
  };
  const auto free_activations = [&](Phase phase) {
    tasks(phase).back().releases[MemoryKind::activations] += received.activations;
  };
  const auto hold_gradients = [&](Phase phase) {
    tasks(phase).front().acquires[MemoryKind::temporary] += received.gradients;
    tasks(phase).back().releases[MemoryKind::temporary] += received.gradients;
  };
  tasks(Phase::forward).front().acquires[MemoryKind::activations] += received.activations;
  if (!trains) return free_activations(Phase::forward);
  hold_gradients(Phase::input_gradient);
  free_activations(blocks.contains(Phase::weight_gradient) ? Phase::weight_gradient
                                                           : Phase::input_gradient);
  if (!blocks.contains(Phase::backward)) return;
  hold_gradients(Phase::backward);
  free_activations(Phase::backward);
}

BlockLibrary lower_profile(const Job& job, const OperatorGraph& graph,
                           const ChunkAssignment& chunk_of, const ProfileRun& run,
                           const std::vector<ChunkEdge>& edges, TrainingStep& step) {
  struct Chunk {
    std::vector<int> ops;
    ModuleState state;
    ReceivedBytes received;
  };
  const Layout& layout = job.layout;
  std::vector<Chunk> chunks(layout.chunks());
  // By stage. The two stages that hold the same chunks count as the earlier one.
  std::vector<Bytes> gradients(layout.pp);
  const auto stage_of = [&](int chunk) {
    const int stage = layout.stage_of_chunk(chunk);
    return layout.traits().bidirectional ? std::min(stage, layout.pp - 1 - stage) : stage;
  };
  for (const int op : running_order(graph)) {
    Chunk& chunk = chunks[chunk_of[op]];
    chunk.ops.push_back(op);
    chunk.state.resident += graph.ops[op].resident;
    if (graph.trains) gradients[stage_of(chunk_of[op])] += graph.ops[op].gradients;
  }
  for (const ChunkEdge& edge : edges) {
    if (graph.memory_is_static) break;
    ReceivedBytes& received = chunks[edge.to].received;
    (edge.from < edge.to ? received.activations : received.gradients) += edge.bytes;
  }

  const ProfilePasses passes(graph, run);
  BlockLibrary library(job);
  for (const auto& [ops, state, received] : chunks) {
    const int chunk = length(step.chunk_of);
    std::map<Phase, Block> blocks;
    blocks[Phase::forward] = passes.block(ops, Phase::forward);
    if (graph.trains && layout.splits_backward()) {
      for (const Phase phase : {Phase::input_gradient, Phase::weight_gradient, Phase::backward})
        blocks[phase] = passes.block(ops, phase);
    } else if (graph.trains) {
      blocks[Phase::input_gradient] = passes.block(ops, Phase::backward);
    }
    hold_received(received, graph.trains, blocks);
    // A stage's first chunk takes the all-reduce of all its chunks.
    if (const Bytes sum = std::exchange(gradients[stage_of(chunk)], {}); sum > Bytes())
      blocks[Phase::sync] = all_reduce_gradients(layout, sum, library);
    step.module_of.push_back(library.add_module(state, std::move(blocks)));
    step.chunk_of.push_back(chunk);
  }
  return library;
}

void merge_kernels(Program& program, const Device& device) {
  std::vector<std::optional<KernelRun>> runs;
  for (Block& block : program.blocks) {
    if (runs.emplace_back(as_kernel_run(block, device))) block.tasks = {};
  }
  for (Routine& routine : program.routines) {
    const std::vector<Call> calls = std::exchange(routine.calls, {});
    for (auto call = calls.begin(); call != calls.end();) {
      if (!runs[call->block]) {
        routine.calls.push_back(*call++);
        continue;
      }
      KernelRun merged;
      for (; call != calls.end() && runs[call->block]; ++call) merged.append(*runs[call->block]);
      routine.calls.push_back({length(program.blocks)});
      program.blocks.push_back({.tasks = {merged.task()}});
    }
  }
}

}  // namespace stepcast
