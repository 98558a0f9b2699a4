#include "workload/program/assembly.h"

#include <algorithm>
#include <stdexcept>

#include "workload/program/module_blocks.h"

namespace stepcast {
namespace {

enum SideStream : std::uint8_t { gather_stream = 1, reduce_stream, send_stream, receive_stream };

std::string axis_name(const Mesh& mesh, AxisList span) {
  std::ranges::sort(span, {}, [&](Axis axis) { return mesh.name(axis); });
  return mesh.name(span);
}

}  // namespace

Assembly::Assembly(const Job& job, const Modules& modules) : job_(job), modules_(modules) {
  program_.mesh = job.layout.mesh();
  program_.stage_axis = program_.mesh.axis("pp");
  program_.streams = {{"main"}, {"weight gather"}, {"gradient reduce"}, {"send"}, {"receive"}};
  const BlockOptions options{.fuse = job.framework.fusion,
                             .stream_of = [this](Phase phase) { return stream_of(phase); },
                             .slot_of =
                                 [this](const AxisList& axes, int stream) {
                                   return slot({axes, stream});
                                 }};
  for (int module = 0; module < length(modules); ++module) {
    for (auto& [phase, lowered] : lower_module(modules[module], options)) {
      blocks_[module][phase] = length(program_.blocks);
      program_.blocks.push_back(std::move(lowered));
    }
  }
}

int Assembly::stream_of(Phase phase) const {
  if (!job_.framework.dp_overlap) return main_stream;
  switch (phase) {
    case Phase::forward_gather:
    case Phase::backward_gather:
    case Phase::publish:
      return gather_stream;
    case Phase::reduce:
      return reduce_stream;
    case Phase::sync:
      // From ZeRO 2 on, the replicas have been reduced by then.
      return reduces_each_micro_batch() ? main_stream : int{reduce_stream};
    default:
      return main_stream;
  }
}

bool Assembly::reduces_each_micro_batch() const {
  return job_.layout.zero >= 2 && job_.layout.dp * job_.layout.sp > 1;
}

bool Assembly::publishes_first() const {
  return job_.framework.dp_overlap && blocks_[layer_module].contains(Phase::publish);
}

int Assembly::slot(const Slot& wanted) {
  auto found = std::ranges::find(slots_, wanted);
  if (found == slots_.end()) found = slots_.insert(found, wanted);
  return static_cast<int>(found - slots_.begin());
}

Duration Assembly::pass_time(ModuleKind module, const TaskCost& cost) const {
  Duration total;
  for (const Phase phase : {Phase::forward, backward_phase}) {
    for (const Task& task : program_.blocks[blocks_[module].at(phase)].tasks) {
      const auto* call = std::get_if<Communication>(&task.work);
      total += cost(task, call != nullptr ? slots_[call->slot].span : AxisList{});
    }
  }
  return total;
}

std::optional<int> Assembly::block(int position, Phase phase) const {
  const std::map<Phase, int>& blocks = blocks_[module_at(position, job_.model.layers)];
  const auto found = blocks.find(phase);
  return found == blocks.end() ? std::nullopt : std::optional(found->second);
}

int Assembly::add_routine(Routine routine) {
  program_.routines.push_back(std::move(routine));
  return length(program_.routines) - 1;
}

void Assembly::call(Routine& routine, int position, Phase phase) const {
  if (const auto found = block(position, phase)) routine.calls.push_back({*found, position});
}

void Assembly::wait(Routine& routine, const std::vector<Wait>& waits) {
  auto found = std::ranges::find(wait_blocks_, waits,
                                 [&](int index) { return program_.blocks[index].waits; });
  if (found == wait_blocks_.end()) {
    found = wait_blocks_.insert(found, length(program_.blocks));
    program_.blocks.push_back({.waits = waits});
  }
  routine.calls.push_back({*found});
}

void Assembly::gather(Routine& routine, const Chunk& chunk, int index, Phase phase) {
  if (!block(chunk[index], phase)) return;
  if (!job_.framework.dp_overlap) return call(routine, chunk[index], phase);
  if (index == 0) call(routine, chunk[0], phase);
  int ahead = 0;
  if (index + 1 < length(chunk)) {
    call(routine, chunk[index + 1], phase);
    ahead = length(program_.blocks[block(chunk[index + 1], phase).value()].tasks);
  }
  wait(routine, {{gather_stream, ahead}});
}

Routine Assembly::forward(const Chunk& chunk, bool first) {
  Routine routine{"forward"};
  for (int index = 0; index < length(chunk); ++index) {
    gather(routine, chunk, index,
           first && publishes_first() ? Phase::publish : Phase::forward_gather);
    call(routine, chunk[index], Phase::forward);
  }
  return routine;
}

Routine Assembly::backward(Chunk chunk, bool last) {
  std::ranges::reverse(chunk);
  Routine routine{"backward"};
  for (int index = 0; index < length(chunk); ++index) {
    gather(routine, chunk, index, Phase::backward_gather);
    call(routine, chunk[index], backward_phase);
    // As in FSDP, one module's reduction ends before the next begins, which bounds their buffers.
    if (reduces_each_micro_batch()) wait(routine, {{reduce_stream}});
    call(routine, chunk[index], Phase::reduce);
    if (last && stream_of(Phase::sync) != main_stream) call(routine, chunk[index], Phase::sync);
  }
  if (reduces_each_micro_batch()) wait(routine, {{reduce_stream}});
  return routine;
}

Routine Assembly::optimizer(const Chunk& chunk) {
  Routine routine{"optimizer"};
  wait(routine, {{reduce_stream}});
  for (const Phase phase : {Phase::sync, Phase::tie, Phase::update, Phase::publish}) {
    if (stream_of(phase) != main_stream) continue;
    for (const int position : chunk) call(routine, position, phase);
  }
  return routine;
}

std::optional<Step> Assembly::transfer(const Action& action, bool receives) {
  const bool is_forward = action.kind == Action::Kind::forward;
  const int peer = is_forward == receives ? -1 : 1;
  if (action.chunk + peer < 0 || action.chunk + peer >= job_.layout.pp) return std::nullopt;

  const auto [entry, is_new] = transfer_routines_.try_emplace({is_forward, receives});
  if (is_new) {
    const Graph& layer = modules_[layer_module];
    const Bytes size = layer.local_bytes(layer.input);
    Task task{.name = std::string(receives ? "receive " : "send ") +
                      (is_forward ? "activation" : "gradient"),
              .stream = receives ? receive_stream : send_stream};
    task.work = Communication{CollectiveKind::send, size, slot({{}, task.stream, peer}), receives};
    (receives ? task.acquires
              : task.releases)[is_forward ? MemoryKind::activations : MemoryKind::temporary] = size;
    entry->second = add_routine({task.name, {{length(program_.blocks)}}});
    program_.blocks.push_back({.tasks = {std::move(task)}});
  }
  return Step{entry->second, action.micro_batch};
}

std::vector<Step> Assembly::steps(const std::vector<Action>& actions, const Chunk& chunk) {
  // Megatron synchronises the device after each batch of pipeline transfers (batch_p2p_sync).
  Routine join{.name = "wait for neighbours", .synchronises_host = true};
  wait(join, {{send_stream}, {receive_stream}});
  const Step joined{add_routine(std::move(join))};
  const int plain_forward = add_routine(forward(chunk, false));
  const int plain_backward = add_routine(backward(chunk, false));
  const int first_forward = publishes_first() ? add_routine(forward(chunk, true)) : plain_forward;
  const int last_backward =
      stream_of(Phase::sync) != main_stream ? add_routine(backward(chunk, true)) : plain_backward;

  std::vector<Step> all;
  std::optional<Step> sent;
  for (const Action& action : actions) {
    const std::optional<Step> received = transfer(action, true);
    if (received) all.push_back(*received);
    if (sent || received) all.push_back(joined);
    if (action.kind == Action::Kind::forward) {
      all.push_back(
          {&action == &actions.front() ? first_forward : plain_forward, action.micro_batch});
    } else if (action.kind == Action::Kind::backward) {
      all.push_back(
          {&action == &actions.back() ? last_backward : plain_backward, action.micro_batch});
    } else {
      throw std::logic_error("cannot lower the split backward pass " + action.text());
    }
    sent = transfer(action, false);
    if (sent) all.push_back(*sent);
  }
  if (sent) all.push_back(joined);
  all.push_back({add_routine(optimizer(chunk))});
  return all;
}

int Assembly::communicator(const Slot& slot, int stage) {
  const int last_stage = job_.layout.pp - 1;
  Communicator wanted{axis_name(program_.mesh, slot.span), slot.span, {stage}};
  if (slot.peer != 0) {
    wanted = {"pp", {}, {stage, stage + slot.peer}};
    if (slot.stream == receive_stream) std::ranges::reverse(wanted.stages);
    if (stage + slot.peer < 0 || stage + slot.peer > last_stage) return StageProgram::unused_slot;
  } else if (slot.span == AxisList{program_.stage_axis}) {
    // Only the tied embedding is partial on pp, and only the end stages hold it.
    wanted = {"pp", {}, {0, last_stage}};
    if (stage != 0 && stage != last_stage) return StageProgram::unused_slot;
  }
  const int stream = slot.peer != 0 ? send_stream : slot.stream;
  const auto [entry, is_new] = communicators_.try_emplace({wanted.span, stream, wanted.stages},
                                                          length(program_.communicators));
  if (is_new) program_.communicators.push_back(std::move(wanted));
  return entry->second;
}

Program Assembly::finish(const Schedule& schedule, const std::vector<int>& chunk_layers) && {
  const int stages = job_.layout.pp;
  const std::array resident{resident_memory(modules_[embedding_module], true),
                            resident_memory(modules_[layer_module], true),
                            resident_memory(modules_[head_module], stages > 1)};
  int position = 0;
  for (int stage = 0; stage < stages; ++stage) {
    StageProgram program;
    Chunk chunk(chunk_layers[stage] + (stage == 0 ? 1 : 0) + (stage == stages - 1 ? 1 : 0));
    for (int& each : chunk) {
      each = position++;
      program.resident += resident.at(module_at(each, job_.model.layers));
    }
    program.steps = steps(schedule.stages[stage], chunk);
    program_.stages.push_back(std::move(program));
  }
  for (int stage = 0; stage < stages; ++stage) {
    for (const Slot& each : slots_) {
      program_.stages[stage].communicators.push_back(communicator(each, stage));
    }
  }
  return std::move(program_);
}

}  // namespace stepcast
