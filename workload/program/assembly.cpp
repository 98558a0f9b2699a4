#include "workload/program/assembly.h"

#include <algorithm>
#include <numeric>

#include "workload/pipeline/schedule_rules.h"
#include "workload/program/module_blocks.h"
#include "workload/program/stage_routines.h"

namespace stepcast {
namespace {

using Kind = Action::Kind;

/// An activation or its gradient, on its way into a chunk from another stage.
struct Message {
  int chunk = 0;
  int micro_batch = 0;
  bool gradient = false;

  bool operator==(const Message&) const = default;
};

class Assembly {
 public:
  Assembly(const Job& job, const TrainingStep& step, BlockLibrary& blocks)
      : job_(job),
        step_(step),
        schedule_(step.schedule),
        blocks_(blocks),
        stages_(job.layout.pp),
        inboxes_(stages_),
        crossings_(schedule_.stage_of_chunk.size()) {
    program_.mesh = job.layout.mesh();
    program_.stage_axis = program_.mesh.axis("pp");
    program_.streams = {{"main"}, {"weight gather"}, {"gradient reduce"},
                        {"send"}, {"receive"},       {"overlap"}};
    const bool has_replicas = blocks.stream_of(Phase::sync) == replica_stream;
    if (has_replicas || job.training.offloads(Offload::activations))
      program_.streams.push_back({"host link"});
    if (has_replicas) program_.streams.push_back({"replica reduce"});
    if (is_zero_bubble(job.layout.schedule)) program_.repeats = steps_to_settle;
  }

  Program run() && {
    find_crossings();
    for (const std::vector<Action>& actions : schedule_.stages) {
      for (const Action& action : actions) {
        const Message sent = message(action, false);
        if (const Crossing* crossing = crossing_of(action, sent))
          crossing->inbox->messages.push_back(sent);
      }
    }
    for (int stage = 0; stage < stages_; ++stage)
      program_.stages.push_back({steps(stage), {}, resident(stage)});
    for (int stage = 0; stage < stages_; ++stage) {
      for (const BlockLibrary::Slot& slot : blocks_.slots()) {
        program_.stages[stage].communicators.push_back(communicator(slot, stage));
      }
    }
    program_.blocks = blocks_.take_blocks();
    return std::move(program_);
  }

 private:
  /// What one neighbour sends, in its order, and how much of that has been received.
  struct Inbox {
    std::vector<Message> messages;
    int received = 0;
    /// Those that came with a later one, before they were wanted.
    std::vector<Message> early;
  };

  /// How the activations or the gradients come into a chunk.
  struct Crossing {
    struct End {
      /// The direction of the other end.
      int peer = 0;
      std::optional<int> routine;
    };

    /// Null if they come from no other stage.
    Inbox* inbox = nullptr;
    End sender;
    End receiver;
  };

  /// 1 if `to` is the next stage and -1 if it is the one before, going round from the last to the
  /// first. Otherwise, how many stages further on it is.
  [[nodiscard]] int direction(int from, int to) const {
    const bool goes_round = stages_ > 2 && std::abs(to - from) == stages_ - 1;
    return goes_round ? (to > from ? -1 : 1) : to - from;
  }

  Crossing& crossing(const Message& message) {
    return crossings_[message.chunk][(message.gradient ? 1 : 0) +
                                     (schedule_.starts_at_other_end(message.micro_batch) ? 2 : 0)];
  }

  void find_crossings() {
    for (int chunk = 1; chunk < length(crossings_); ++chunk) {
      for (const int micro_batch : {0, schedule_.micro_batches - 1}) {
        const int before = schedule_.stage_of(chunk - 1, micro_batch);
        const int after = schedule_.stage_of(chunk, micro_batch);
        if (before == after) continue;
        const int onward = direction(before, after);
        const int back = direction(after, before);
        crossing({chunk, micro_batch, false}) = {&inboxes_[after][back], {onward}, {back}};
        crossing({chunk - 1, micro_batch, true}) = {&inboxes_[before][onward], {back}, {onward}};
      }
    }
  }

  /// What `action` would need from another stage, or have for one.
  static Message message(const Action& action, bool incoming) {
    const bool gradient = action.kind != Kind::forward;
    return {action.chunk + (incoming ? 0 : gradient ? -1 : 1), action.micro_batch, gradient};
  }

  /// Null if the action has no such message.
  Crossing* crossing_of(const Action& action, const Message& message) {
    if (action.kind == Kind::weight_gradient || message.chunk < 0 ||
        message.chunk >= length(crossings_))
      return nullptr;
    Crossing& found = crossing(message);
    return found.inbox != nullptr ? &found : nullptr;
  }

  int add(Routine routine) {
    program_.routines.push_back(std::move(routine));
    return length(program_.routines) - 1;
  }

  /// The routine that `known` names, which `make` writes the first time.
  template <class Make>
  int routine(std::optional<int>& known, Make make) {
    if (!known) known = add(make());
    return *known;
  }

  Step transfer(const Message& message, Crossing::End& end, bool receives) {
    return {routine(end.routine, [&] { return write_transfer(message, receives, end.peer); }),
            message.micro_batch};
  }

  Routine write_transfer(const Message& message, bool receives, int peer) {
    // The boundary is the input of the first module after it.
    const auto after = static_cast<int>(
        std::ranges::lower_bound(step_.chunk_of, message.chunk + (message.gradient ? 1 : 0)) -
        step_.chunk_of.begin());
    const Graph& graph = step_.graph_at(after);
    const Bytes size = graph.local_bytes(message.gradient ? graph.input_gradient : graph.input);
    return {receives ? "receive" : "send",
            {{blocks_.transfer(receives, message.gradient, peer, size), after}}};
  }

  /// Messages pair up by order alone, so those sent before the wanted one are received with it.
  void receive(const Action& action, std::vector<Step>& steps) {
    const Message wanted = message(action, true);
    const Crossing* way_in = crossing_of(action, wanted);
    if (way_in == nullptr) return;
    Inbox& inbox = *way_in->inbox;
    if (!inbox.early.empty() && std::erase(inbox.early, wanted) > 0) return;
    while (true) {
      const Message& next = inbox.messages.at(inbox.received++);
      steps.push_back(transfer(next, crossing(next).receiver, true));
      if (next == wanted) return;
      inbox.early.push_back(next);
    }
  }

  void send(const Action& action, std::vector<Step>& steps) {
    const Message sent = message(action, false);
    if (Crossing* way_out = crossing_of(action, sent))
      steps.push_back(transfer(sent, way_out->sender, false));
  }

  /// Megatron synchronises the device after each batch of blocking transfers (batch_p2p_sync).
  Step join() {
    const bool blocking = !job_.framework.pp_overlap;
    return {routine(join_, [&] {
      std::vector<Wait> waits{{receive_stream}};
      if (blocking) waits.push_back({send_stream});
      return Routine{"wait for neighbours", {{blocks_.wait(waits)}}, blocking};
    })};
  }

  void gather_message(const Action& action, std::vector<Step>& steps) {
    if (crossing_of(action, message(action, true)) == nullptr) return;
    if (const std::optional<int> block = blocks_.gather_message()) {
      steps.push_back(
          {routine(gather_message_, [&] { return Routine{"gather message", {{*block}}}; }),
           action.micro_batch});
    }
  }

  /// By action: whether it is its chunk's first forward, or its last weight gradient.
  [[nodiscard]] std::vector<bool> edges(const std::vector<Action>& actions) const {
    std::vector<bool> is_edge(actions.size());
    std::vector<bool> has_first(schedule_.stage_of_chunk.size(), !step_.publishes_first);
    std::vector<bool> has_last(has_first.size(), blocks_.stream_of(Phase::sync) == main_stream);
    const auto mark = [&](int index, std::vector<bool>& has_one) {
      if (!has_one[actions[index].chunk]) is_edge[index] = has_one[actions[index].chunk] = true;
    };
    for (int index = 0, back = length(actions) - 1; back >= 0; ++index, --back) {
      if (actions[index].kind == Kind::forward) mark(index, has_first);
      if (actions[back].kind == Kind::backward || actions[back].kind == Kind::weight_gradient)
        mark(back, has_last);
    }
    return is_edge;
  }

  /// Unless Megatron interleaves, it overlaps no sends, and a stage starts to gather its weights
  /// only when its first input has come (arguments.py:1013).
  [[nodiscard]] bool gathers_on_first_use() const {
    return step_.publishes_first && job_.framework.bucketing == Bucketing::by_size &&
           !job_.framework.pp_overlap && job_.layout.virtual_stages == 1;
  }

  std::vector<Step> steps(int stage) {
    const std::vector<Action>& actions = schedule_.stages[stage];
    const std::vector<bool> is_edge = edges(actions);
    StageRoutines writer(job_, step_, blocks_, stage);
    const auto describe = [&](int index) {
      return 2 * static_cast<int>(actions[index].kind) + (is_edge[index] ? 1 : 0);
    };

    std::vector<Step> all;
    all.reserve(4 * actions.size() + 2);
    // By chunk and description, and then by those of the partner.
    std::vector<std::array<std::optional<int>, 8>> passes(schedule_.stage_of_chunk.size());
    std::map<std::array<int, 4>, std::optional<int>> pairs;
    if (step_.publishes_first && !gathers_on_first_use()) all.push_back({add(writer.opening())});
    for (int first = 0, settled = length(all); first < length(actions);) {
      const int last = actions[first].paired ? first + 1 : first;
      for (int index = first; index <= last; ++index) receive(actions[index], all);
      if (length(all) > settled) all.push_back(join());
      for (int index = first; index <= last; ++index) gather_message(actions[index], all);
      if (first == 0 && gathers_on_first_use()) all.push_back({add(writer.opening())});
      std::optional<int>& known =
          first == last
              ? passes[actions[first].chunk].at(describe(first))
              : pairs[{actions[first].chunk, describe(first), actions[last].chunk, describe(last)}];
      const int pass = routine(known, [&] {
        return first == last ? writer.pass(actions[first], is_edge[first])
                             : writer.paired_passes(actions[first], is_edge[first], actions[last],
                                                    is_edge[last]);
      });
      all.push_back({pass, actions[first].micro_batch,
                     first == last ? Step::no_micro_batch : actions[last].micro_batch});
      settled = length(all);
      for (; first <= last; ++first) send(actions[first], all);
    }
    all.push_back({add(writer.optimizer())});
    return all;
  }

  MemoryUse resident(int stage) {
    MemoryUse sum;
    for (const int position : step_.stage_positions[stage]) {
      const auto [entry, is_new] = residents_.try_emplace(step_.module_of[position]);
      if (is_new)
        entry->second =
            resident_memory(step_.graph_at(position), step_.stores_tied_weight(position));
      sum += entry->second;
    }
    if (job_.training.offloads(Offload::optimizer)) sum[MemoryKind::optimizer] = {};
    return sum;
  }

  int communicator(const BlockLibrary::Slot& slot, int stage) {
    AxisList by_name = slot.span;
    if (slot.joins_stages) by_name.push_back(program_.stage_axis);
    std::ranges::sort(by_name, {}, [&](Axis axis) { return program_.mesh.name(axis); });
    Communicator wanted{program_.mesh.name(by_name), slot.span, {stage}};
    if (slot.joins_stages) {
      wanted.stages.resize(stages_);
      std::iota(wanted.stages.begin(), wanted.stages.end(), 0);
    } else if (slot.peer != 0) {
      const int other = (stage + slot.peer + stages_) % stages_;
      if (direction(stage, other) != slot.peer) return StageProgram::unused_slot;
      wanted = {"pp", {}, {stage, other}};
      if (slot.stream == receive_stream) std::ranges::reverse(wanted.stages);
    } else if (slot.span == AxisList{program_.stage_axis}) {
      // What is partial on pp is held twice: the tied embedding, or everything if mirrored.
      wanted = {"pp", {}, {schedule_.stage_of_chunk.front(), schedule_.stage_of_chunk.back()}};
      if (schedule_.mirrored) wanted.stages = {stage, stages_ - 1 - stage};
      std::ranges::sort(wanted.stages);
      if (std::ranges::count(wanted.stages, stage) == 0) return StageProgram::unused_slot;
    }
    const int stream = slot.peer != 0 ? send_stream : slot.stream;
    const auto [entry, is_new] = communicators_.try_emplace(
        {wanted.span, stream, slot.joins_stages, wanted.stages}, length(program_.communicators));
    if (is_new) program_.communicators.push_back(std::move(wanted));
    return entry->second;
  }

  const Job& job_;
  const TrainingStep& step_;
  const Schedule& schedule_;
  BlockLibrary& blocks_;
  int stages_;
  Program program_;
  /// By stage, and the direction of the sender.
  std::vector<std::map<int, Inbox>> inboxes_;
  /// By chunk, and then by kind and by the end that the micro-batch starts at.
  std::vector<std::array<Crossing, 4>> crossings_;
  /// The routines that all stages share.
  std::optional<int> join_;
  std::optional<int> gather_message_;
  std::map<ModuleKind, MemoryUse> residents_;
  /// By (span, stream, joins_stages, stages). Calls are counted by slot, so no two slots of a stage
  /// may share one.
  std::map<std::tuple<AxisList, int, bool, std::vector<int>>, int> communicators_;
};

}  // namespace

Program assemble(const Job& job, const TrainingStep& step, BlockLibrary& blocks) {
  return Assembly(job, step, blocks).run();
}

}  // namespace stepcast
