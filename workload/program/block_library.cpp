#include "workload/program/block_library.h"

#include <algorithm>

#include "workload/program/buckets.h"
#include "workload/program/module_blocks.h"
#include "workload/program/overlap.h"

namespace stepcast {
namespace {

MemoryUse net_memory(const Block& block) {
  MemoryUse net;
  for (const Task& task : block.tasks) net += task.acquires - task.releases;
  return net;
}

Task host_copy(bool to_host, MemoryKind kind, Bytes size, int stream) {
  const std::string what(name_of(kind));
  Task task{(to_host ? "offload " : "reload ") + what, Kernel(HostCopy{size}), stream};
  const std::string label =
      kind == MemoryKind::optimizer ? "reloaded optimizer state" : "offloaded";
  to_host ? task.release(kind, label, size) : task.acquire(kind, label, size);
  return task;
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
                 job.conventions.groups_operators},
      .tp_axes = job.layout.mesh().real_axes({"tp"}),
      .overlap_tp = job.framework.tp_hiding == TpHiding::all,
      .overlap_tp_backward = job.framework.tp_hiding == TpHiding::backward,
      .overlap_ring = job.framework.sp_overlap,
      .overlap_stream = overlap_stream,
      .stream_of = [&job, has_reduce](Phase phase) { return stream_of(job, phase, has_reduce); },
      .slot_of = [](const AxisList&, int) { return 0; }};
}

bool waits_for_sends(const Job& job) {
  return !job.framework.pp_overlap && job.layout.traits().allows_blocking_sends;
}

Bytes message_size(const Job& job, Bytes tensor) {
  const bool scatters = job.framework.pp_scatter && !job.layout.sequence_parallel;
  return scatters ? Bytes(divide_up(tensor.count(), job.layout.tp)) : tensor;
}

MemoryUse device_resident_memory(const Job& job, const Graph& graph, bool with_tied) {
  MemoryUse use = resident_memory(graph, with_tied);
  if (job.training.offloads(Offload::optimizer)) use[MemoryKind::optimizer] = {};
  return use;
}

BlockLibrary::BlockLibrary(const Job& job, const Modules& modules)
    : job_(&job), boundary_size_(modules[head_module].local_bytes(modules[head_module].input)) {
  for (const Graph& graph : modules) {
    for (const Op& op : graph.ops) phases_.at(static_cast<std::size_t>(op.phase)) = true;
  }
  BlockOptions options = block_options(job, has(Phase::reduce));
  options.slot_of = [this](const AxisList& axes, int stream) { return slot({axes, stream}); };
  for (const ModuleKind module : module_kinds) {
    if (modules[module].ops.empty()) continue;
    options.split_backward = false;
    std::map<Phase, Block> lowered = lower_module(modules[module], options);
    if (job.layout.splits_backward()) {
      // A pass that postpones nothing still hides collectives behind its weight gradients.
      auto whole = lowered.extract(Phase::input_gradient);
      options.split_backward = true;
      lowered = lower_module(modules[module], options);
      if (whole) lowered[Phase::backward] = std::move(whole.mapped());
    }
    add_offloads(modules[module], lowered);
    for (auto& [phase, block] : lowered)
      of_modules_.at(module).at(static_cast<std::size_t>(phase)) = add(std::move(block));
  }
}

BlockLibrary BlockLibrary::for_job(const Job& job) const {
  BlockLibrary copy = *this;
  copy.job_ = &job;
  return copy;
}

void BlockLibrary::add_offloads(const Graph& graph, std::map<Phase, Block>& blocks) const {
  if (job_->training.offloads(Offload::activations) && graph.input && graph.output) {
    const Bytes saved = net_memory(blocks.at(Phase::forward))[MemoryKind::activations];
    blocks[Phase::offload].tasks = {host_copy(true, MemoryKind::activations, saved, host_stream)};
    blocks[Phase::reload].tasks = {host_copy(false, MemoryKind::activations, saved, host_stream)};
  }
  if (job_->training.offloads(Offload::optimizer)) {
    // The state passes through the device one module at a time.
    const Bytes state = resident_memory(graph, true)[MemoryKind::optimizer];
    std::vector<Task>& tasks = blocks.at(Phase::update).tasks;
    tasks.insert(tasks.begin(), host_copy(false, MemoryKind::optimizer, state, main_stream));
    tasks.push_back(host_copy(true, MemoryKind::optimizer, state, main_stream));
  }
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

int BlockLibrary::task_count(ModuleKind module, Phase phase) const {
  const std::optional<int> block = find(module, phase);
  return block ? task_count(*block) : 0;
}

/// Until the main stream is done, with the waits for the block's own overlapped collectives.
Duration BlockLibrary::time_of(const Block& block, const TaskCost& cost) const {
  std::array<Duration, overlap_stream + 1> free_at{};
  std::vector<Duration> ends(block.tasks.size());
  for (int index = 0; index < length(block.tasks); ++index) {
    const Task& task = block.tasks[index];
    if (task.stream != main_stream && task.stream != overlap_stream) continue;
    const auto* call = std::get_if<Communication>(&task.work);
    Duration& time = free_at.at(task.stream);
    for (const int earlier : task.after) time = std::max(time, ends[earlier]);
    ends[index] = time += cost(task, call != nullptr ? slots_[call->slot].span : AxisList{});
  }
  return free_at[main_stream];
}

ChunkCosts BlockLibrary::costs_of(ModuleKind module, const TaskCost& cost,
                                  Duration launch_cost) const {
  ChunkCosts own;
  // How much sooner the two gradients are done as one block.
  Duration saving;
  for (std::size_t number = 0; number < phase_count; ++number) {
    const auto phase = static_cast<Phase>(number);
    const std::optional<int> index = find(module, phase);
    if (!index || is_once_a_step(phase) || phase == Phase::reload) continue;
    const Duration time =
        std::max(time_of(blocks_[*index], cost), launch_cost * task_count(*index));
    const Bytes net = net_memory(blocks_[*index]).total();
    if (is_backward(phase) && find(module, Phase::backward)) saving += time;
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

ModuleCosts BlockLibrary::module_costs(const TaskCost& cost, Duration launch_cost) const {
  ModuleCosts costs;
  for (const ModuleKind module : module_kinds) {
    costs.at(module) = costs_of(module, cost, launch_cost);
    // A module's output is the next one's input, and counts towards that.
    if (is_head(module)) costs.at(module).held_after_forward += boundary_size_;
  }
  costs[embedding_module].held_after_forward -= boundary_size_;
  return costs;
}

int BlockLibrary::wait(const std::vector<Wait>& waits) {
  const auto [entry, is_new] = waits_.try_emplace(waits);
  if (is_new) entry->second = add({.waits = waits});
  return entry->second;
}

int BlockLibrary::transfer(bool receives, bool gradient, int peer, Bytes size) {
  const auto [entry, is_new] = transfers_.try_emplace({receives, gradient, peer, size});
  if (!is_new) return entry->second;
  Task task{
      .name = std::string(receives ? "receive " : "send ") + (gradient ? "gradient" : "activation"),
      .stream = receives ? receive_stream : send_stream};
  task.work = Communication{CollectiveKind::send,          stepcast::message_size(*job_, size),
                            slot({{}, task.stream, peer}), receives,
                            !waits_for_sends(*job_),       gradient};
  const MemoryKind kind = gradient ? MemoryKind::temporary : MemoryKind::activations;
  receives ? task.acquire(kind, boundary_name(gradient), size)
           : task.release(kind, boundary_name(gradient), size);
  return entry->second = add({.tasks = {std::move(task)}});
}

std::optional<int> BlockLibrary::gather_message() {
  if (message_size() == boundary_size_ || gather_message_) return gather_message_;
  const int tp_slot = slot({job_->layout.mesh().real_axes({"tp"}), main_stream});
  return gather_message_ =
             add({.tasks = {{"gather message",
                             Communication{CollectiveKind::all_gather, boundary_size_, tp_slot}}}});
}

int BlockLibrary::pairing(std::optional<ModuleKind> forward, std::optional<ModuleKind> backward) {
  const auto [entry, is_new] = pairings_.try_emplace({forward, backward});
  if (!is_new) return entry->second;
  std::vector<Task> gradients;
  for (const Phase phase : {Phase::input_gradient, Phase::weight_gradient}) {
    const int offset = length(gradients);
    if (!backward || task_count(*backward, phase) == 0) continue;
    for (Task task : blocks_[find(*backward, phase).value()].tasks) {
      for (int& earlier : task.after) earlier += offset;
      gradients.push_back(std::move(task));
    }
  }
  const std::vector<Task> none;
  return entry->second = add(interleave_passes(
             forward ? blocks_[find(*forward, Phase::forward).value()].tasks : none, gradients,
             overlap_stream));
}

std::optional<int> BlockLibrary::bucket(Phase phase, const std::vector<ModuleKind>& modules) {
  if (length(modules) == 1) return find(modules.front(), phase);
  if (const auto known = buckets_.find({phase, modules}); known != buckets_.end())
    return known->second;
  std::vector<std::optional<int>> members;
  members.reserve(modules.size());
  for (const ModuleKind module : modules) members.push_back(find(module, phase));
  Block merged =
      merge_into_bucket(blocks_, members, phase == Phase::sync ? "gradients" : "weights");
  if (merged.tasks.empty()) return std::nullopt;
  return buckets_[{phase, modules}] = add(std::move(merged));
}

int BlockLibrary::reduce_and_sync(ModuleKind module) {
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
  // First over the replicas, if they hold different gradients, and then over the model's parts.
  // One group of all ranks would take as long, but make simulating it cost more with every device.
  const bool replicas_differ =
      layout.zero > 0 || layout.ep > 1 || layout.expert_tp > layout.tp || layout.plan;
  const AxisList replicas = mesh.real_axes({layout.zero_group > 0 ? "dp_shard" : "dp", "sp"});
  // Zero-bubble schedules check the norm after the update, so that no stage waits for another.
  const bool joins_stages = layout.pp > 1 && !is_zero_bubble(layout.schedule);
  Block block{.tasks = {{"gradient norm", Kernel(Roofline{.traffic = gradients})}}};
  for (const Slot& group : {Slot{.span = replicas_differ ? replicas : AxisList()},
                            Slot{.span = mesh.real_axes({"tp"}), .joins_stages = joins_stages}}) {
    if (group.span.empty() && !group.joins_stages) continue;
    block.tasks.push_back(
        {"all_reduce gradient norm",
         Communication{CollectiveKind::all_reduce, element_size(DataType::fp32), slot(group)}});
  }
  block.tasks.push_back({"clip gradients", Kernel(Roofline{.traffic = gradients * 2})});
  return entry->second = add(std::move(block));
}

}  // namespace stepcast
