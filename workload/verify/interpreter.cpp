#include "workload/verify/interpreter.h"

#include <fmt/format.h>

#include <utility>

#include "core/error.h"

namespace stepcast {

Interpreter::Interpreter(const Job& job, const TrainingStep& step, const StepInputs& inputs)
    : job_(job),
      step_(step),
      inputs_(inputs),
      ranks_of_stage_(step.program.stages.size()),
      memory_(step.program.mesh.ranks()) {
  for (Rank rank = 0; rank < length(memory_); ++rank) {
    ranks_of_stage_[step.program.stage_of(rank)].push_back(rank);
    initialize(rank);
  }
}

void Interpreter::initialize(Rank rank) {
  for (const int position : step_.stage_positions[step_.program.stage_of(rank)]) {
    const Graph& graph = graph_at(position);
    for (const Parameter& parameter : graph.parameters) {
      const auto fill = [&](Tensor tensor, const State& whole) {
        memory_[rank][address(position, tensor, 0)] = local_part(
            graph, tensor, {rank}, whole.at(StateKey::of(graph, parameter.weight, position)));
      };
      if (!parameter.trainable) fill(parameter.weight, inputs_.weights);
      if (parameter.update < 0) continue;
      const Op& update = graph.ops[parameter.update];
      fill(update.inputs[1], inputs_.weights);
      for (const Tensor state : std::span(update.inputs).subspan(2)) {
        if (graph[state].role != Role::optimizer) continue;
        memory_[rank][address(position, state, 0)] = local_part(
            graph, state, {rank}, inputs_.optimizer_state.at(StateKey::of(graph, state, position)));
      }
      fill(step_.gathers_weights_first ? update.outputs[0] : parameter.weight, inputs_.weights);
    }
  }
}

Interpreter::Address Interpreter::address(int position, Tensor tensor, int micro_batch) const {
  const Graph& graph = graph_at(position);
  if (is_state(graph[tensor].role)) {
    const StateKey key = StateKey::of(graph, tensor, position);
    return {key.position, 0, -1, key.name};
  }
  if (tensor == graph.input) return {position, micro_batch, -1, "activation"};
  if (tensor == graph.output) return {position + 1, micro_batch, -1, "activation"};
  if (tensor == graph.input_gradient) return {position, micro_batch, -1, "gradient"};
  if (tensor == graph.output_gradient) return {position + 1, micro_batch, -1, "gradient"};
  return {position, micro_batch, tensor.id, ""};
}

const Values& Interpreter::read(Rank rank, const Address& where, const std::string& name) const {
  const auto found = memory_[rank].find(where);
  if (found != memory_[rank].end()) return found->second;
  throw SimulationError(fmt::format("rank {} reads '{}' at position {} before anything wrote it.",
                                    rank, name, std::get<0>(where)));
}

const Values& Interpreter::value(Rank rank, int position, Tensor tensor, int micro_batch) const {
  return read(rank, address(position, tensor, micro_batch), graph_at(position)[tensor].name);
}

/// Holds each stream's instructions back until something needs them.
class Interpreter::Streams {
 public:
  explicit Streams(int count) : queued_(count), done_(count) {}

  /// Returns the instruction's stream, and its position there counted from 1.
  std::pair<int, int> add(Instruction instruction) {
    const int stream = instruction.task->stream;
    const auto* call = std::get_if<Communication>(&instruction.task->work);
    queued_[stream].push_back(std::move(instruction));
    // Another stage may need a send before this one waits for it.
    if (call != nullptr && call->kind == CollectiveKind::send && !call->receives) wait({stream});
    return {stream, length(queued_[stream])};
  }

  void wait(const Wait& until) {
    run(until.stream, length(queued_[until.stream]) - until.max_pending);
  }

  std::vector<Instruction> finish() && {
    for (int stream = 0; stream < length(queued_); ++stream) wait({stream});
    return std::move(order_);
  }

 private:
  void run(int stream, int count) {
    while (done_[stream] < count) {
      const Instruction& next = queued_[stream][done_[stream]++];
      for (const auto& [other, needed] : next.after) run(other, needed);
      order_.push_back(next);
    }
  }

  std::vector<std::vector<Instruction>> queued_;
  std::vector<int> done_;
  std::vector<Instruction> order_;
};

std::vector<Interpreter::Instruction> Interpreter::linearize(int stage) const {
  const Program& program = step_.program;
  Streams streams(length(program.streams));
  for (const Step& step : program.stages[stage].steps) {
    for (const Call& call : program.routines[step.routine].calls) {
      const Block& block = program.blocks[call.block];
      for (const Wait& wait : block.waits) streams.wait(wait);
      std::vector<std::pair<int, int>> queued;
      for (const Task& task : block.tasks) {
        const int position = call.position_of(task);
        const bool once =
            !task.ops.empty() && is_once_a_step(graph_at(position).ops[task.ops[0]].phase);
        Instruction instruction{&task, position,
                                once ? Step::no_micro_batch : call.micro_batch_of(task, step)};
        for (const int earlier : task.after) instruction.after.push_back(queued.at(earlier));
        queued.push_back(streams.add(std::move(instruction)));
      }
      streams.wait({main_stream});
    }
  }
  std::vector<Instruction> order;
  for (Instruction& each : std::move(streams).finish()) {
    for (const BucketPart& part : each.task->parts) {
      order.push_back({&program.blocks[part.block].tasks[part.task], each.position + part.offset,
                       Step::no_micro_batch});
    }
    if (each.task->parts.empty()) order.push_back(std::move(each));
  }
  return order;
}

void Interpreter::run() {
  std::vector<std::vector<Instruction>> by_stage(ranks_of_stage_.size());
  for (int stage = 0; stage < length(by_stage); ++stage) by_stage[stage] = linearize(stage);
  run_all(by_stage);
  if (!step_.gathers_weights_first) return;
  // The updated weights are those that the next step's opening gathers deliver.
  for (std::vector<Instruction>& instructions : by_stage) {
    std::erase_if(instructions, [&](const Instruction& each) {
      const auto& ops = each.task->ops;
      return ops.empty() || graph_at(each.position).ops[ops[0]].phase != Phase::param_all_gather;
    });
  }
  run_all(by_stage);
}

void Interpreter::run_all(const std::vector<std::vector<Instruction>>& by_stage) {
  posted_.clear();
  std::vector<int> next(by_stage.size());
  for (bool moved = true; std::exchange(moved, false);) {
    for (int stage = 0; stage < length(by_stage); ++stage) {
      while (next[stage] < length(by_stage[stage]) &&
             execute(stage, by_stage[stage][next[stage]])) {
        ++next[stage];
        moved = true;
      }
    }
  }
  for (int stage = 0; stage < length(by_stage); ++stage) {
    if (next[stage] == length(by_stage[stage])) continue;
    throw SimulationError(fmt::format("deadlock: stage {} waits for ever in '{}'.", stage,
                                      by_stage[stage][next[stage]].task->name));
  }
}

bool Interpreter::execute(int stage, const Instruction& instruction) {
  const Graph& graph = graph_at(instruction.position);
  const Communicator* group = nullptr;
  if (const auto* call = std::get_if<Communication>(&instruction.task->work)) {
    group = &step_.program.communicators[step_.program.stages[stage].communicators[call->slot]];
    if (call->kind == CollectiveKind::send) return transfer(stage, instruction, *group);
    std::vector<const Instruction*>& own = posted_[{group, stage}];
    if (own.empty() || own.back() != &instruction) own.push_back(&instruction);
    for (const int each : group->stages) {
      if (posted_[{group, each}].size() < own.size()) return false;
    }
  }
  for (int index = 0; index < length(instruction.task->ops); ++index) {
    const Op& op = graph.ops[instruction.task->ops[index]];
    if (group != nullptr && op.is_collective()) {
      run_collective(stage, *group, index);
    } else {
      for (const Rank rank : ranks_of_stage_[stage]) run_local(rank, instruction, op);
    }
  }
  return true;
}

bool Interpreter::transfer(int stage, const Instruction& instruction, const Communicator& channel) {
  const auto& call = std::get<Communication>(instruction.task->work);
  const bool receives = call.receives;
  const Address where{instruction.position, instruction.micro_batch, -1,
                      call.carries_gradient ? "gradient" : "activation"};
  for (const Rank rank : ranks_of_stage_[stage]) {
    const std::vector<Rank> ends = step_.program.members(channel, rank);
    // Messages pair up by their order alone, as they do in NCCL.
    std::deque<Values>& messages = in_transit_[{ends[0], ends[1]}];
    if (!receives) {
      messages.push_back(read(rank, where, instruction.task->name));
      continue;
    }
    if (messages.empty()) return false;
    memory_[rank][where] = std::move(messages.front());
    messages.pop_front();
  }
  return true;
}

void Interpreter::run_collective(int stage, const Communicator& group, int index) {
  const Program& program = step_.program;
  const std::size_t number = posted_.at({&group, stage}).size() - 1;
  const Instruction& own = *posted_.at({&group, stage})[number];
  const Graph& graph = graph_at(own.position);
  const Op& op = graph.ops[own.task->ops[index]];

  for (const Rank first_member : ranks_of_stage_[stage]) {
    if (program.mesh.coordinate(first_member, group.span) != 0) continue;
    std::vector<Rank> members;
    Invocation call{graph, op};
    for (const int each_stage : group.stages) {
      const Instruction& peer = *posted_.at({&group, each_stage})[number];
      const Tensor input = graph_at(peer.position).ops[peer.task->ops.at(index)].inputs[0];
      for (const Rank member : program.mesh.group(
               program.mesh.moved(first_member, program.stage_axis, each_stage), group.span)) {
        members.push_back(member);
        call.inputs.push_back(&value(member, peer.position, input, peer.micro_batch));
      }
    }
    Results results = evaluate(call);
    for (int i = 0; i < length(members); ++i) {
      if (program.stage_of(members[i]) != stage) continue;
      memory_[members[i]][address(own.position, op.outputs[0], own.micro_batch)] =
          std::move(results[i]);
    }
  }
}

void Interpreter::run_local(Rank rank, const Instruction& instruction, const Op& op) {
  const int position = instruction.position;
  const Graph& graph = graph_at(position);
  const auto slot = [&](Tensor tensor) -> Values& {
    return memory_[rank][address(position, tensor, instruction.micro_batch)];
  };
  const int samples = job_.training.micro_batch * job_.layout.dp;
  Invocation call{graph, op, {rank, instruction.micro_batch * samples, position}, {}, slot};
  for (const Tensor input : op.inputs) {
    if (graph[input].role == Role::data)
      slot(input) = local_part(graph, input, call.context, inputs_.data.at(graph[input].name));
    call.inputs.push_back(&value(rank, position, input, instruction.micro_batch));
    if (op.kind->is_stateful) break;
  }
  std::vector<Values> results = evaluate(call);
  for (int i = 0; i < length(results); ++i) slot(op.outputs[i]) = std::move(results[i]);
}

}  // namespace stepcast
