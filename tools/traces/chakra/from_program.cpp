#include "tools/traces/chakra/from_program.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <utility>

#include "core/lists.h"
#include "tools/traces/chakra/task_nodes.h"

namespace stepcast::chakra {
namespace {

CommType comm_type_of(CollectiveKind kind) {
  constexpr std::array types{CommType::all_reduce, CommType::all_gather, CommType::reduce_scatter,
                             CommType::all_to_all, CommType::broadcast};
  return types.at(static_cast<std::size_t>(kind));
}

}  // namespace

std::int64_t GroupTable::id_of(int communicator, const std::vector<Rank>& members) {
  const std::int64_t id =
      ids_.try_emplace({communicator, members.front()}, length(ids_) + 1).first->second;
  groups_.try_emplace(id, members);
  return id;
}

StageTrace::StageTrace(const Program& program, int stage,
                       std::function<Duration(const Kernel&)> time_of)
    : program_(program),
      stage_(stage),
      time_of_(std::move(time_of)),
      streams_(program.streams.size()) {
  for (const Step& step : program.stages[stage].steps) add_step(step);
  // To ASTRA-sim, what is read and never written has been there from the start.
  if (!trace_.nodes.empty())
    trace_.nodes.back().freed.emplace_back(allocations_,
                                           program.stages[stage].resident.total().count());
  if (program.repeats > 1) trace_.attributes.numbers["last_waits"] = last_waits_;
  std::vector<std::string> names;
  names.reserve(program.streams.size());
  for (const Stream& stream : program.streams) names.push_back(stream.name);
  trace_.attributes.texts["streams"] = fmt::to_string(fmt::join(names, ","));
  trace_.attributes.numbers["nodes"] = {static_cast<double>(trace_.nodes.size())};
  trace_.attributes.numbers["ranks"] = {static_cast<double>(program.mesh.ranks())};
  if (program.repeats > 1) trace_.attributes.numbers["steps_overlap"] = {1.0 * program.repeats};
  put_memory(trace_.attributes, "resident", program.stages[stage].resident);
}

void StageTrace::add_step(const Step& step) {
  const Routine& routine = program_.routines[step.routine];
  if (routine.passes > 0)
    pending_.numbers["passes"] = {1.0 * pending_.whole("passes") + routine.passes};
  for (const Call& call : routine.calls) add_block(program_.blocks[call.block], step, call);
  if (routine.synchronises_host) pending_.numbers["synchronises"] = {1};
}

void StageTrace::add_block(const Block& block, const Step& step, const Call& call) {
  for (const Wait& wait : block.waits) {
    const Ids& stream = streams_[wait.stream];
    if (length(stream) > wait.max_pending)
      gate_.push_back(stream[stream.size() - wait.max_pending - 1]);
    last_waits_.insert(last_waits_.end(), {1.0 * wait.stream, 1.0 * wait.max_pending});
  }
  if (block.tasks.empty()) return;
  // A dependency can't name a task of the step before.
  if (program_.repeats > 1 && !last_waits_.empty()) pending_.numbers["waits"] = last_waits_;
  last_waits_.clear();
  pending_.numbers["opens_block"] = {1};
  Ids ends;
  std::vector<bool> begun(streams_.size());
  for (const Task& task : block.tasks) {
    Ids parents = begun[task.stream] ? Ids() : gate_;
    begun[task.stream] = true;
    if (!streams_[task.stream].empty()) parents.push_back(streams_[task.stream].back());
    for (const int earlier : task.after) parents.push_back(ends.at(earlier));
    const int micro_batch = call.micro_batch_of(task, step);
    const std::string name = fmt::format(
        "{}m{}.{}", micro_batch == Step::no_micro_batch ? "" : fmt::format("mb{}.", micro_batch),
        call.position_of(task), task.name);
    ends.push_back(add_task(task, name, std::move(parents)));
    streams_[task.stream].push_back(ends.back());
  }
  if (begun[main_stream]) gate_ = {streams_[main_stream].back()};
}

std::uint64_t StageTrace::add_task(const Task& task, std::string name, Ids parents) {
  sort_unique(parents);
  Node node;
  node.id = trace_.nodes.size() + 1;
  node.name = std::move(name);
  node.data_deps = std::move(parents);
  node.result_size = task.acquires.total().count();
  const auto* call = std::get_if<Communication>(&task.work);
  if (call != nullptr) {
    describe_call(*call, node);
  } else {
    node.work = work_of(std::get<Kernel>(task.work));
    if (node.work.kind == NodeKind::compute)
      node.work.duration_micros = std::max<std::int64_t>(
          1, checked_round(1e6 * in_seconds(time_of_(std::get<Kernel>(task.work)))));
    if (node.work.kind == NodeKind::load && task.acquires == MemoryUse())
      node.work.kind = NodeKind::store;
  }
  StepcastAttributes& attributes = node.work.attributes;
  attributes.numbers.merge(std::exchange(pending_.numbers, {}));
  if (task.stream != main_stream) attributes.numbers["stream"] = {1.0 * task.stream};
  track_memory(task.tensors, node);
  put_launches(attributes, task);
  put_memory(attributes, "acquires", task.acquires);
  put_memory(attributes, "releases", task.releases);
  trace_.nodes.push_back(node);
  if (call != nullptr && call->kind == CollectiveKind::send_recv) {
    // Chakra has no hop around a ring, so it is a send to the next rank and then a receive.
    node.data_deps = {node.id++};
    node.freed = node.allocated = {};
    node.work = {.kind = NodeKind::receive,
                 .comm_size = node.work.comm_size,
                 .attributes = {.numbers = {{"ring", {1}}}}};
    calls_.emplace_back(length(trace_.nodes), calls_.back().second);
    trace_.nodes.push_back(node);
  }
  return node.id;
}

/// ASTRA-sim needs a tensor to be written before it is read. The oldest one of its name surely is.
void StageTrace::track_memory(const std::vector<NamedBytes>& tensors, Node& node) {
  std::map<std::string, std::int64_t> changes;
  for (const NamedBytes& tensor : tensors) changes[tensor.name] += tensor.bytes.count();
  for (auto [name, bytes] : changes) {
    std::deque<std::pair<int, std::int64_t>>& live = live_[name];
    if (bytes > 0) live.push_back(node.allocated.emplace_back(allocations_++, bytes));
    for (; bytes < 0 && !live.empty(); live.pop_front())
      bytes += node.freed.emplace_back(live.front()).second;
  }
}

void StageTrace::describe_call(const Communication& call, Node& node) {
  const int index = program_.stages[stage_].communicators[call.slot];
  const Communicator& communicator = program_.communicators[index];
  calls_.emplace_back(length(trace_.nodes), index);
  NodeWork& work = node.work;
  work.attributes.texts["axis"] = communicator.name;
  work.comm_size = call.bytes.count();
  if (call.kind == CollectiveKind::send || call.kind == CollectiveKind::send_recv) {
    work.kind = call.receives ? NodeKind::receive : NodeKind::send;
    // Two communicators may join the same two ranks.
    node.tag = calls_made_[index]++ * length(program_.communicators) + index;
    work.attributes.numbers["channel"] = {1.0 * index};
    if (call.kind == CollectiveKind::send_recv) work.attributes.numbers["ring"] = {1};
    if (call.eager) work.attributes.numbers["eager"] = {1};
    return;
  }
  work.kind = NodeKind::collective;
  work.comm_type = comm_type_of(call.kind);
  put_dispatch(work.attributes, call.dispatch);
  if (call.kind == CollectiveKind::all_gather)
    work.comm_size = divide_up(
        call.bytes.count(),
        checked_multiply(program_.mesh.size(communicator.span), length(communicator.stages)));
}

void StageTrace::address(Rank rank, GroupTable& groups) {
  struct Address {
    std::int64_t group = 0;
    Rank next = 0;
    Rank previous = 0;
  };
  std::map<int, Address> addresses;
  for (const auto& [place, index] : calls_) {
    Node& node = trace_.nodes[place];
    const bool is_grouped =
        node.work.kind == NodeKind::collective || node.work.attributes.has("ring");
    const auto [entry, is_new] = addresses.try_emplace(index);
    Address& address = entry->second;
    if (is_new) {
      const std::vector<Rank> members = program_.members(program_.communicators[index], rank);
      const auto own = std::ranges::find(members, rank) - members.begin();
      address = {is_grouped ? groups.id_of(index, members) : 0, members[(own + 1) % members.size()],
                 members[(own + members.size() - 1) % members.size()]};
    }
    if (is_grouped) node.group = address.group;
    if (node.work.kind != NodeKind::collective)
      node.peer = node.work.kind == NodeKind::send ? address.next : address.previous;
  }
}

}  // namespace stepcast::chakra
