#include "workload/program/module_blocks.h"

#include <algorithm>
#include <numeric>
#include <span>
#include <utility>

#include "workload/ops/collective.h"
#include "workload/program/kernels.h"
#include "workload/program/overlap.h"

namespace stepcast {
namespace {

void describe_exchange(const ops::TokenExchange& exchange, Communication& call, Task& task) {
  if (exchange.kind != call.kind) {
    // Between the collective and the experts, all ranks' tokens lie in one buffer.
    task.name.replace(0, task.name.find(' '), name_of(exchange.kind));
    task.acquire(MemoryKind::temporary, "gathered tokens", call.bytes);
    task.release(MemoryKind::temporary, "gathered tokens", call.bytes);
  }
  call.kind = exchange.kind;
  call.dispatch = exchange.dispatch;
}

class ModuleLowering {
 public:
  ModuleLowering(const Graph& graph, const BlockOptions& options)
      : graph_(graph),
        options_(options),
        storage_(graph.tensors.size()),
        buffers_(graph.tensors.size()),
        writers_(graph.tensors.size(), -1),
        counted_in_(graph.tensors.size(), -1) {
    std::iota(storage_.begin(), storage_.end(), 0);
    launches_.reserve(graph.ops.size());
  }

  std::map<Phase, Block> run() {
    find_launches();
    for (int launch = 0; launch < length(launches_); ++launch) record_accesses(launch);
    for (int launch = 0; launch < length(launches_); ++launch) describe_task(launch);
    for (Tensor tensor{0}; tensor.id < length(graph_.tensors); ++tensor.id) assign_memory(tensor);

    std::map<Phase, Block> blocks;
    for (auto first = launches_.begin(); first != launches_.end();) {
      const Phase phase = first->phase;
      const auto end = launches_.begin() + last_launch_of_[phase] + 1;
      LaunchCounter counter(options_.launches);
      for (Launch& launch : std::span(first, end))
        counter.count(graph_.ops[launch.group.leader], launch.task);
      blocks[phase] = take_block({first, end});
      first = end;
    }
    if (offloaded_ > Bytes())
      blocks.merge(offload_blocks(offloaded_, options_.stream_of(Phase::offload)));
    return blocks;
  }

 private:
  struct Launch {
    Phase phase;
    OpGroup group;
    Task task;
  };
  /// The launches that first write and last read a tensor's storage; -1 if this module has none.
  struct Buffer {
    int written = -1;
    int last_read = -1;
  };

  [[nodiscard]] Phase block_of(Phase phase) const {
    const bool is_apart = phase == Phase::weight_gradient && options_.split_backward;
    return is_backward(phase) && !is_apart ? Phase::input_gradient : phase;
  }

  void find_launches() {
    std::map<Phase, std::vector<int>> ops_by_block;
    for (int op = 0; op < length(graph_.ops); ++op)
      ops_by_block[block_of(graph_.ops[op].phase)].push_back(op);
    for (const auto& [phase, ops] : ops_by_block) {
      const int first = length(launches_);
      for (OpGroup& group : group_into_launches(graph_, ops, options_.fusion))
        launches_.push_back({phase, std::move(group)});
      start_collectives_early(std::span(launches_).subspan(first));
      last_launch_of_[phase] = length(launches_) - 1;
    }
  }

  [[nodiscard]] bool may_overlap(std::span<const Launch> launches) const {
    return std::ranges::any_of(launches, [&](const Launch& launch) {
      return overlappable_ranks(graph_.ops[launch.group.leader]) > 0;
    });
  }

  Block take_block(std::span<Launch> launches) {
    if (may_overlap(launches))
      return overlap_collectives(dependents(launches), options_.overlap_stream);
    Block block;
    block.tasks.reserve(launches.size());
    for (Launch& launch : launches) block.tasks.push_back(std::move(launch.task));
    return block;
  }

  void start_collectives_early(std::span<Launch> launches) {
    if (!may_overlap(launches)) return;
    std::vector<OpGroup> groups;
    groups.reserve(launches.size());
    // The order depends only on the kind of kernel, so its traffic is left out.
    for (Launch& launch : launches)
      launch.task.work = kernel_of(graph_, graph_.ops[launch.group.leader], {});
    for (const int index : early_order(dependents(launches)))
      groups.push_back(std::move(launches[index].group));
    for (int index = 0; index < length(launches); ++index)
      launches[index] = {launches[index].phase, std::move(groups[index])};
  }

  [[nodiscard]] bool splits_matmul(const Op& op) const {
    return options_.overlap_tp && op.movement.axes == options_.tp_axes;
  }

  /// 0 unless the operator is a collective that may run beside kernels.
  [[nodiscard]] int overlappable_ranks(const Op& op) const {
    if (!op.is_collective() || moves_parameters(op.phase)) return 0;
    const ops::TokenExchange* exchange = ops::exchange_of(op);
    const bool hides_behind_gradients = options_.overlap_tp_backward &&
                                        op.phase >= Phase::input_gradient &&
                                        op.movement.axes == options_.tp_axes;
    const bool overlaps =
        splits_matmul(op) || hides_behind_gradients ||
        (options_.overlap_ring && op.movement.kind == CollectiveKind::send_recv) ||
        (exchange != nullptr && exchange->overlaps);
    return overlaps ? graph_.mesh.size(op.movement.axes) : 0;
  }

  /// Takes the tasks out of the launches of one block.
  [[nodiscard]] std::vector<Dependent> dependents(std::span<Launch> launches) {
    std::vector<Dependent> all;
    all.reserve(launches.size());
    // Launches are numbered on from block to block, so that no block has to clear the writers.
    const int first = std::exchange(next_writer_, next_writer_ + length(launches));
    for (Launch& launch : launches) {
      Dependent& dependent = all.emplace_back(Dependent{std::move(launch.task)});
      const int own = length(all) - 1;
      for (const int member : launch.group.ops) {
        for (const Tensor input : graph_.ops[member].inputs) {
          const int writer = writers_[input.id] - first;
          if (writer >= 0 && writer != own) dependent.reads.push_back(writer);
        }
        for (const Tensor output : graph_.ops[member].outputs) writers_[output.id] = first + own;
      }
      const Op& leader = graph_.ops[launch.group.leader];
      dependent.overlappable_ranks = overlappable_ranks(leader);
      dependent.splits_matmul = dependent.overlappable_ranks > 0 && splits_matmul(leader);
    }
    return all;
  }

  Buffer& buffer(Tensor tensor) { return buffers_[storage_[tensor.id]]; }

  void record_accesses(int launch) {
    for (const int index : launches_[launch].group.ops) {
      const Op& op = graph_.ops[index];
      for (const Tensor input : op.inputs) buffer(input).last_read = launch;
      const bool in_place = is_view(graph_, op) ||
                            (op.is_collective() && op.movement.kind == CollectiveKind::all_reduce);
      for (const Tensor output : op.outputs) {
        if (in_place) {
          storage_[output.id] = storage_[op.inputs.front().id];
        } else {
          buffer(output).written = launch;
        }
      }
    }
  }

  [[nodiscard]] bool shares_storage(Tensor tensor, Tensor other) const {
    return other && storage_[tensor.id] == storage_[other.id];
  }
  [[nodiscard]] bool leaves_module(Tensor tensor) const {
    return shares_storage(tensor, graph_.output) || shares_storage(tensor, graph_.input_gradient);
  }
  bool stays_in_kernel(Tensor tensor) {
    const Buffer& own = buffer(tensor);
    return graph_[tensor].role == Role::intermediate && own.written >= 0 &&
           own.last_read == own.written && !leaves_module(tensor);
  }

  void describe_task(int index) {
    Launch& launch = launches_[index];
    const Op& leader = graph_.ops[launch.group.leader];
    Task& task = launch.task;
    task.name = leader.name;
    task.stream = options_.stream_of(launch.phase);
    task.ops = launch.group.ops;
    task.synchronises_host = leader.synchronises_host;
    task.of_experts = leader.of_experts;

    Bytes bytes;
    for (const int member : task.ops) {
      const Op& op = graph_.ops[member];
      if (is_view(graph_, op)) continue;
      if (op.is_collective()) {
        const ops::TokenExchange* exchange = ops::exchange_of(op);
        bytes += exchange != nullptr ? collective_size(graph_, op).scaled(exchange->scale)
                                     : collective_size(graph_, op);
        continue;
      }
      bytes += op.extra_traffic;
      for (const auto* operands : {&op.inputs, &op.outputs}) {
        for (const Tensor operand : *operands) {
          if (stays_in_kernel(operand) || std::exchange(counted_in_[operand.id], index) == index)
            continue;
          bytes += traffic_of(graph_, op, operand);
        }
      }
    }

    if (!leader.is_collective()) {
      task.work = kernel_of(graph_, launch.group, bytes);
      return;
    }
    Communication call{leader.movement.kind, bytes,
                       options_.slot_of(leader.movement.axes, task.stream)};
    if (const ops::TokenExchange* exchange = ops::exchange_of(leader))
      describe_exchange(*exchange, call, task);
    task.work = call;
    if (launch.phase != Phase::forward && !is_backward(launch.phase)) {
      task.name =
          std::string(name_of(leader.movement.kind)) + " " + graph_.name +
          (launch.phase < Phase::reduce || launch.phase == Phase::param_all_gather ? " weights"
                                                                                   : " gradients");
    }
  }

  [[nodiscard]] bool crosses_forward(Tensor tensor) const {
    return tensor == graph_.input || shares_storage(tensor, graph_.output);
  }

  /// A tensor between two modules has one name in both.
  [[nodiscard]] std::string memory_name(Tensor tensor) const {
    const bool crosses_backward =
        tensor == graph_.output_gradient || shares_storage(tensor, graph_.input_gradient);
    return crosses_forward(tensor) || crosses_backward ? boundary_name(crosses_backward)
                                                       : graph_[tensor].name;
  }

  void acquire(Task& task, MemoryKind kind, Tensor tensor, Bytes size) const {
    if (options_.names == TensorNames::listed) return task.acquire(kind, memory_name(tensor), size);
    task.acquire(kind, size);
  }
  void release(Task& task, MemoryKind kind, Tensor tensor, Bytes size) const {
    if (options_.names == TensorNames::listed) return task.release(kind, memory_name(tensor), size);
    task.releases[kind] += size;
  }

  [[nodiscard]] int end_of_pass(Phase phase) const {
    const Phase pass = phase > Phase::forward ? Phase::input_gradient : Phase::forward;
    return last_launch_of_.lower_bound(pass)->second;
  }

  void assign_memory(Tensor tensor) {
    if (storage_[tensor.id] != tensor.id || graph_[tensor].role != Role::intermediate) return;
    const Buffer& own = buffer(tensor);
    int end = std::max(own.written, own.last_read);
    if (end < 0 || stays_in_kernel(tensor)) return;
    const Phase allocated_in = own.written >= 0 ? launches_[own.written].phase : Phase::forward;
    // Apart from the upcast, whatever runs once a step works in place, on the gradient sums and the
    // weights.
    if (is_once_a_step(launches_[end].phase) && allocated_in != Phase::upcast) return;

    // Gathered weights are freed together, when their pass is over.
    const bool is_gathered =
        allocated_in == Phase::forward_gather || allocated_in == Phase::backward_gather;
    if (is_gathered) end = end_of_pass(launches_[end].phase);

    const bool saved = allocated_in == Phase::forward && launches_[end].phase > Phase::forward &&
                       tensor != graph_.output_gradient;
    MemoryKind kind = allocated_in == Phase::upcast ? MemoryKind::optimizer : MemoryKind::temporary;
    if (saved || crosses_forward(tensor)) kind = MemoryKind::activations;
    const double share = graph_[tensor].memory_share;
    const Bytes own_size = graph_.local_bytes(tensor);
    const Bytes size = share == 1 ? own_size : own_size.scaled(share);
    // A share above 1 stands for further tensors of the same size, and not for a larger block.
    const Bytes whole = std::min(size, own_size);
    for (const Bytes part : {whole, size - whole}) {
      if (own.written >= 0) acquire(launches_[own.written].task, kind, tensor, part);
      if (!leaves_module(tensor)) release(launches_[end].task, kind, tensor, part);
      if (whole == size) break;
    }
    if (leaves_module(tensor)) return;
    if (saved && !options_.offloaded.empty() && options_.offloaded[tensor.id]) offloaded_ += size;
  }

  const Graph& graph_;
  const BlockOptions& options_;
  /// In running order.
  std::vector<Launch> launches_;
  std::map<Phase, int> last_launch_of_;
  /// By tensor: the tensor that owns its memory.
  std::vector<int> storage_;
  std::vector<Buffer> buffers_;
  /// By tensor: the last launch that wrote it, and the last whose traffic counts it.
  std::vector<int> writers_;
  std::vector<int> counted_in_;
  int next_writer_ = 0;
  Bytes offloaded_;
};

}  // namespace

std::map<Phase, Block> lower_module(const Graph& graph, const BlockOptions& options) {
  return ModuleLowering(graph, options).run();
}

Task host_copy(bool to_host, MemoryKind kind, Bytes size, int stream) {
  const std::string what(name_of(kind));
  Task task{(to_host ? "offload " : "reload ") + what, Kernel(HostCopy{size}), stream};
  const std::string label =
      kind == MemoryKind::optimizer ? "reloaded optimizer state" : "offloaded";
  to_host ? task.release(kind, label, size) : task.acquire(kind, label, size);
  return task;
}

std::map<Phase, Block> offload_blocks(Bytes size, int stream) {
  std::map<Phase, Block> blocks;
  for (const Phase phase : {Phase::offload, Phase::reload})
    blocks[phase].tasks = {
        host_copy(phase == Phase::offload, MemoryKind::activations, size, stream)};
  return blocks;
}

MemoryUse resident_memory(const Graph& graph, bool with_tied) {
  const std::map<Role, MemoryKind> kinds{{Role::weight, MemoryKind::weights},
                                         {Role::gradient, MemoryKind::gradients},
                                         {Role::optimizer, MemoryKind::optimizer},
                                         {Role::cache, MemoryKind::activations}};
  MemoryUse use;
  for (Tensor tensor{0}; tensor.id < length(graph.tensors); ++tensor.id) {
    const auto kind = kinds.find(graph[tensor].role);
    if (kind != kinds.end() && (with_tied || !graph[tensor].tied)) {
      use[kind->second] += graph.local_bytes(tensor);
    }
  }
  return use;
}

}  // namespace stepcast
