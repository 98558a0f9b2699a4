#include "workload/program/block_library.h"

#include <algorithm>

#include "workload/layers/totals.h"
#include "workload/passes/activation_policy.h"
#include "workload/passes/expert_kernels.h"
#include "workload/policies.h"
#include "workload/program/fsdp_copies.h"
#include "workload/program/overlap.h"

namespace stepcast {
namespace {

MemoryUse net_memory(const Block& block) {
  MemoryUse net;
  for (const Task& task : block.tasks) net += task.acquires - task.releases;
  return net;
}

bool is_same_collective(const Task& a, const Task& b) {
  const auto* one = std::get_if<Communication>(&a.work);
  const auto* other = std::get_if<Communication>(&b.work);
  return one != nullptr && other != nullptr && one->kind == other->kind && one->slot == other->slot;
}

/// One block for the `members` of `blocks`, which belong to consecutive modules. Their collectives
/// of one kind and group become one, and each member's tasks keep their order.
Block merge_into_bucket(const std::vector<Block>& blocks,
                        const std::vector<std::optional<int>>& members, const std::string& what) {
  Block bucket;
  std::vector<Task>& merged = bucket.tasks;
  for (int offset = 0; offset < length(members); ++offset) {
    if (!members[offset]) continue;
    const std::vector<Task>& own = blocks[*members[offset]].tasks;
    auto next = merged.begin();
    for (int index = 0; index < length(own); ++index, ++next) {
      const Task& task = own[index];
      const auto* call = std::get_if<Communication>(&task.work);
      const auto same = std::find_if(
          next, merged.end(), [&](const Task& each) { return is_same_collective(each, task); });
      if (same == merged.end()) {
        const std::string name =
            call != nullptr ? std::string(name_of(call->kind)) + " bucket of " + what : task.name;
        next = merged.insert(next, {name, task.work, task.stream});
      } else {
        next = same;
        std::get<Communication>(next->work).bytes += std::get<Communication>(task.work).bytes;
      }
      next->parts.push_back({*members[offset], index, offset});
    }
  }
  return bucket;
}

LaunchOptions launch_options(const Job& job) {
  LaunchOptions options{job.framework.eager_kernels, job.framework.graphed_parts};
  // A graph has fixed shapes, and can't wait for the host.
  if (waits_for_token_counts(job)) std::erase(options.graphed_parts, GraphPart::moe);
  return options;
}

}  // namespace

std::span<const Phase> phases_of(Action::Kind kind, bool joined_backward) {
  using enum Phase;
  static const std::array<std::vector<Phase>, 5> by_kind{
      {{forward_gather, forward, offload},
       {reload, backward_gather, input_gradient, weight_gradient, reduce},
       {reload, backward_gather, input_gradient},
       {weight_gradient, reduce},
       {reload, backward_gather, backward, reduce}}};
  if (kind == Action::Kind::backward && joined_backward) return by_kind.back();
  return by_kind.at(static_cast<std::size_t>(kind));
}

int stream_of(const Job& job, Phase phase, bool has_reduce) {
  if (phase == Phase::offload || phase == Phase::reload) return host_stream;
  if (!job.framework.dp_overlap) return main_stream;
  switch (phase) {
    case Phase::forward_gather:
    case Phase::backward_gather:
    case Phase::param_all_gather:
      return gather_stream;
    case Phase::reduce:
      return reduce_stream;
    case Phase::sync:
      if (!has_reduce) return reduce_stream;
      // From ZeRO 2 on, the bulk has been reduced by then, but only within a group of shards.
      return job.layout.zero_group > 0 ? int{replica_stream} : main_stream;
    default:
      return main_stream;
  }
}

BlockOptions block_options(const Job& job, bool has_reduce) {
  return {
      .fusion = {job.framework.fusion, job.framework.accumulation == Accumulation::fused,
                 job.framework.compiles_step},
      .tp_axes = job.layout.mesh().nontrivial_axes({"tp"}),
      .overlap_tp = job.framework.tp_hiding == TpHiding::all,
      .overlap_tp_backward = job.framework.tp_hiding == TpHiding::backward,
      .overlap_ring = job.framework.sp_overlap,
      .overlap_stream = overlap_stream,
      .stream_of = [&job, has_reduce](Phase phase) { return stream_of(job, phase, has_reduce); },
      .slot_of = [](const AxisList&, int) { return 0; },
      .launches = launch_options(job)};
}

bool waits_for_sends(const Job& job) {
  return !job.framework.pp_overlap && job.layout.traits().allows_blocking_sends &&
         !job.layout.ep_overlap;
}

std::vector<Wait> transfer_waits(const Job& job) {
  if (job.framework.pp_overlap) return {{receive_stream}};
  return {{receive_stream}, {send_stream}};
}

std::vector<bool> offloaded_tensors(const Job& job, const Graph& module) {
  // Only layers offload, and their policies differ only in what they recompute.
  if (!module.input || !module.output) return {};
  return offloaded_tensors(module, activation_policies(job.training).back());
}

Bytes message_size(const Job& job, Bytes tensor) {
  const bool scatters = job.framework.pp_scatter && !job.layout.sequence_parallel;
  return scatters ? Bytes(divide_up(tensor.count(), job.layout.tp)) : tensor;
}

MemoryUse device_resident_memory(const Job& job, const Graph& graph, bool with_tied) {
  MemoryUse use = resident_memory(graph, with_tied);
  if (job.training.offloads_optimizer()) use[MemoryKind::optimizer] = {};
  return use;
}

Bytes gradient_buffers(const Job& job) {
  if (job.layout.zero == 0 || job.training.forward_only) return {};
  const int count = job.framework.dp_overlap && job.layout.zero < 3 ? 2 : 1;
  return element_size(job.training.grad_precision) * job.framework.gradient_buffer * count;
}

ModuleState module_state(const Job& job, const Graph& graph, bool with_tied) {
  ModuleState state{device_resident_memory(job, graph, with_tied),
                    stored_parameters(graph, with_tied)};
  for (const Parameter& parameter : graph.parameters) {
    const Tensor weight = parameter.weight;
    state.gathered_parameters +=
        graph.local_elements(weight) * graph.mesh.size(graph[weight].placement.flat);
    if (parameter.trainable && (with_tied || !graph[weight].tied))
      state.trained_parameters += graph.local_elements(weight);
    if (parameter.update >= 0)
      state.gradients += graph.local_bytes(graph.ops[parameter.update].inputs.front());
  }
  return state;
}

BlockLibrary::BlockLibrary(const Job& job, const Modules& modules, TensorNames names)
    : job_(&job),
      names_(names),
      boundary_size_(modules[modules.head()].local_bytes(modules[modules.head()].input)) {
  for (const Graph& graph : modules) {
    for (const Op& op : graph.ops) phases_.at(static_cast<std::size_t>(op.phase)) = true;
  }
  for (ModuleId module = 0; module < modules.size(); ++module) {
    const Graph& graph = modules[module];
    const ModuleRole role = modules.role(module);
    const bool borrows_tied = role == ModuleRole::head && job.layout.ends_share_a_stage();
    if (graph.ops.empty()) {
      modules_.emplace_back();
    } else {
      add_module(module_state(job, graph, !borrows_tied), lower(graph), role);
    }
  }
}

std::map<Phase, Block> BlockLibrary::lower(const Graph& graph) {
  BlockOptions options = block_options(*job_, has(Phase::reduce));
  options.slot_of = [this](const AxisList& axes, int stream) { return slot({axes, stream}); };
  options.offloaded = offloaded_tensors(*job_, graph);
  options.names = names_;
  std::map<Phase, Block> blocks = lower_module(graph, options);
  if (job_->layout.splits_backward()) {
    // A pass that postpones nothing still hides collectives behind its weight gradients.
    auto joined = blocks.extract(Phase::input_gradient);
    options.split_backward = true;
    blocks = lower_module(graph, options);
    if (joined) blocks[Phase::backward] = std::move(joined.mapped());
  }
  add_optimizer_offload(*job_, graph, blocks);
  if (job_->framework.fsdp == FsdpKind::fsdp2 && job_->zero_in_effect() == 3)
    add_fsdp2_copies(blocks);
  return blocks;
}

ModuleId BlockLibrary::add_module(const ModuleState& state, std::map<Phase, Block> blocks,
                                  ModuleRole role) {
  Module module{.state = state, .role = role};
  for (auto& [phase, block] : blocks) {
    phases_.at(static_cast<std::size_t>(phase)) = true;
    module.blocks.at(static_cast<std::size_t>(phase)) = add(std::move(block));
  }
  modules_.push_back(module);
  return length(modules_) - 1;
}

BlockLibrary BlockLibrary::for_job(const Job& job) const {
  BlockLibrary copy = *this;
  copy.job_ = &job;
  return copy;
}

void add_optimizer_offload(const Job& job, const Graph& graph, std::map<Phase, Block>& blocks) {
  if (!job.training.offloads_optimizer() || !blocks.contains(Phase::update)) return;
  std::vector<Task>& tasks = blocks.at(Phase::update).tasks;
  if (job.framework.updates_on_cpu) {
    // The module's one optimizer step comes last. Its gradients go out, and its weights come back.
    Task& step = tasks.back();
    HostCopy work{.cpu_traffic = std::get<Roofline>(std::get<Kernel>(step.work)).traffic};
    for (const int op : step.ops)
      work.size +=
          graph.local_bytes(graph.ops[op].inputs[0]) + graph.local_bytes(graph.ops[op].outputs[0]);
    step.work = Kernel(work);
    return;
  }
  // The state passes through the device one module at a time.
  const Bytes state = resident_memory(graph, true)[MemoryKind::optimizer];
  tasks.insert(tasks.begin(), host_copy(false, MemoryKind::optimizer, state, main_stream));
  tasks.push_back(host_copy(true, MemoryKind::optimizer, state, main_stream));
}

int BlockLibrary::add(Block block) {
  blocks_.push_back(std::move(block));
  return length(blocks_) - 1;
}

int BlockLibrary::slot(const Slot& wanted) {
  auto found = std::ranges::find(slots_, wanted);
  if (found == slots_.end()) found = slots_.insert(found, wanted);
  return static_cast<int>(found - slots_.begin());
}

int BlockLibrary::task_count(ModuleId module, Phase phase) const {
  const std::optional<int> block = find(module, phase);
  return block ? task_count(*block) : 0;
}

/// The time until the main stream is done, including what overlapped collectives make it wait or
/// lose.
Duration BlockLibrary::time_of(const Block& block, const TaskCost& cost, double slowdown) const {
  std::array<Duration, overlap_stream + 1> free_at{};
  std::vector<Duration> ends(block.tasks.size());
  Duration on_main;
  Duration beside;
  for (int index = 0; index < length(block.tasks); ++index) {
    const Task& task = block.tasks[index];
    if (task.stream != main_stream && task.stream != overlap_stream) continue;
    const auto* call = std::get_if<Communication>(&task.work);
    Duration& time = free_at.at(task.stream);
    for (const int earlier : task.after) time = std::max(time, ends[earlier]);
    const Duration own = cost(task, call != nullptr ? slots_[call->slot].span : AxisList{});
    ends[index] = time += own;
    (task.stream == main_stream ? on_main : beside) += own;
  }
  return std::max(free_at[main_stream], on_main + beside.scaled(slowdown));
}

ChunkCosts BlockLibrary::costs_of(ModuleId module, const TaskCost& cost,
                                  const Overheads& overheads) const {
  ChunkCosts own;
  // How much sooner the two gradients are done as one block.
  Duration saving;
  for (std::size_t number = 0; number < phase_count; ++number) {
    const auto phase = static_cast<Phase>(number);
    const std::optional<int> index = find(module, phase);
    if (!index || is_once_a_step(phase) || phase == Phase::reload) continue;
    const Duration time = std::max(time_of(blocks_[*index], cost, overheads.overlap_slowdown),
                                   host_time(blocks_[*index], overheads.launch));
    const Bytes net = net_memory(blocks_[*index]).total();
    if (is_backward(phase) && find(module, Phase::backward)) saving += time;
    for (const Task& task : blocks_[*index].tasks) {
      const auto* call = std::get_if<Communication>(&task.work);
      if (call != nullptr && task.of_experts && task.stream == main_stream &&
          phase != Phase::backward)
        own.token_exchanges += cost(task, slots_[call->slot].span);
    }
    if (phase == Phase::backward) {
      saving -= time;
    } else if (phase <= Phase::forward) {
      own.forward += time;
      own.held_after_forward += net;
    } else if (phase <= Phase::input_gradient) {
      own.input_gradient += time;
    } else {
      own.weight_gradient += time;
      own.held_after_input_gradient -= net;
    }
  }
  own.saving_if_joined = saving;
  return own;
}

ModuleCosts BlockLibrary::module_costs(const TaskCost& cost, const Overheads& overheads) const {
  ModuleCosts costs;
  for (ModuleId module = 0; module < length(modules_); ++module) {
    ChunkCosts& own = costs.emplace_back(costs_of(module, cost, overheads));
    // A module's output is the next one's input, and counts towards that.
    if (modules_[module].role == ModuleRole::head) own.held_after_forward += boundary_size_;
    if (modules_[module].role == ModuleRole::embedding) own.held_after_forward -= boundary_size_;
  }
  return costs;
}

int BlockLibrary::wait(const std::vector<Wait>& waits) {
  const auto [entry, is_new] = waits_.try_emplace(waits);
  if (is_new) entry->second = add({.waits = waits});
  return entry->second;
}

int BlockLibrary::transfer(const Transfer& wanted) {
  const auto& [receives, gradient, eager, peer, size, memory] = wanted;
  const auto [entry, is_new] = transfers_.try_emplace(wanted);
  if (!is_new) return entry->second;
  Task task{
      .name = std::string(receives ? "receive " : "send ") + (gradient ? "gradient" : "activation"),
      .stream = receives ? receive_stream : send_stream};
  task.work = Communication{CollectiveKind::send,
                            stepcast::message_size(*job_, size),
                            slot({{}, task.stream, peer}),
                            receives,
                            eager,
                            gradient};
  const MemoryKind kind = gradient ? MemoryKind::temporary : MemoryKind::activations;
  receives ? task.acquire(kind, boundary_name(gradient), memory)
           : task.release(kind, boundary_name(gradient), memory);
  return entry->second = add({.tasks = {std::move(task)}});
}

int BlockLibrary::gather_message() {
  const int tp_slot = slot({job_->layout.mesh().nontrivial_axes({"tp"}), main_stream});
  return add({.tasks = {{"gather message",
                         Communication{CollectiveKind::all_gather, boundary_size_, tp_slot}}}});
}

int BlockLibrary::pairing(std::optional<ModuleId> forward, std::optional<ModuleId> backward) {
  const auto [entry, is_new] = pairings_.try_emplace({forward, backward});
  if (!is_new) return entry->second;
  std::vector<Task> gradients;
  // Delayed weight gradients have their places within the whole backward pass.
  const bool is_whole = backward && job_->framework.experts.delays_weight_gradients &&
                        find(*backward, Phase::backward);
  for (const Phase phase : is_whole ? std::vector{Phase::backward}
                                    : std::vector{Phase::input_gradient, Phase::weight_gradient}) {
    const int offset = length(gradients);
    if (!backward || task_count(*backward, phase) == 0) continue;
    for (Task task : blocks_[find(*backward, phase).value()].tasks) {
      for (int& earlier : task.after) earlier += offset;
      gradients.push_back(std::move(task));
    }
  }
  const std::vector<Task> none;
  return entry->second =
             add(interleave_passes(forward ? blocks_[*find(*forward, Phase::forward)].tasks : none,
                                   gradients, overlap_stream));
}

std::optional<int> BlockLibrary::bucket(Phase phase, const std::vector<ModuleId>& modules) {
  if (length(modules) == 1) return find(modules.front(), phase);
  if (const auto known = buckets_.find({phase, modules}); known != buckets_.end())
    return known->second;
  std::vector<std::optional<int>> members;
  members.reserve(modules.size());
  for (const ModuleId module : modules) members.push_back(find(module, phase));
  Block merged =
      merge_into_bucket(blocks_, members, phase == Phase::sync ? "gradients" : "weights");
  if (merged.tasks.empty()) return std::nullopt;
  return buckets_[{phase, modules}] = add(std::move(merged));
}

int BlockLibrary::reduce_and_sync(ModuleId module) {
  const auto [entry, is_new] = reductions_with_sync_.try_emplace(module);
  if (!is_new) return entry->second;
  Block both;
  for (const Phase phase : {Phase::reduce, Phase::sync}) {
    const int first = length(both.tasks);
    if (task_count(module, phase) == 0) continue;
    std::ranges::copy(blocks_[*find(module, phase)].tasks, std::back_inserter(both.tasks));
    if (first > 0) both.tasks[first].after.push_back(first - 1);
  }
  return entry->second = add(std::move(both));
}

int BlockLibrary::clip(Bytes gradients) {
  const auto [entry, is_new] = clips_.try_emplace(gradients);
  if (!is_new) return entry->second;
  const Layout& layout = job_->layout;
  const Mesh mesh = layout.mesh();
  // The norm is reduced over the replicas, if their gradients differ, and then over tp and pp. One
  // group of all ranks would take as long, but would cost more to simulate with every device.
  const bool replicas_differ =
      layout.zero > 0 || layout.ep > 1 || layout.expert_tp > layout.tp || layout.plan;
  const AxisList replicas = mesh.nontrivial_axes({layout.zero_group > 0 ? "dp_shard" : "dp", "sp"});
  // Zero-bubble schedules check the norm after the update, so that no stage waits for another.
  const bool joins_stages = layout.pp > 1 && !layout.traits().zero_bubble;
  Block block{.tasks = {{"gradient norm", Kernel(Roofline{.traffic = gradients})}}};
  for (const Slot& group :
       {Slot{.span = replicas_differ ? replicas : AxisList()},
        Slot{.span = mesh.nontrivial_axes({"tp"}), .joins_stages = joins_stages}}) {
    if (group.span.empty() && !group.joins_stages) continue;
    block.tasks.push_back(
        {"all_reduce gradient norm",
         Communication{CollectiveKind::all_reduce, element_size(DataType::fp32), slot(group)}});
  }
  block.tasks.push_back({"clip gradients", Kernel(Roofline{.traffic = gradients * 2})});
  return entry->second = add(std::move(block));
}

}  // namespace stepcast
