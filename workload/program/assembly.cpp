#include "workload/program/assembly.h"

#include <algorithm>
#include <numeric>

#include "workload/program/stage_routines.h"

namespace stepcast {
namespace {

class Assembler {
 public:
  Assembler(const Job& job, const ChunkGraph& chunks, const TrainingStep& step,
            BlockLibrary& blocks)
      : job_(job),
        chunks_(chunks),
        step_(step),
        schedule_(step.schedule),
        blocks_(blocks),
        stages_(job.layout.pp),
        inboxes_(stages_),
        ports_(4 * schedule_.stage_of_chunk.size()),
        // If a tensor skips a chunk, a send that waits for its receive could deadlock.
        eager_sends_(chunks.eager_sends || !waits_for_sends(job) ||
                     std::ranges::any_of(chunks.edges, [](const ChunkEdge& edge) {
                       return std::abs(edge.to - edge.from) > 1;
                     })) {
    program_.mesh = job.layout.mesh();
    program_.stage_axis = program_.mesh.axis("pp");
    program_.streams = {{"main"}, {"weight gather"}, {"gradient reduce"},
                        {"send"}, {"receive"},       {"overlap"}};
    const bool has_replicas = blocks.stream_of(Phase::sync) == replica_stream;
    if (has_replicas || job.training.offloads_activations())
      program_.streams.push_back({"host link"});
    if (has_replicas) program_.streams.push_back({"replica reduce"});
    if (job.layout.traits().zero_bubble && !job.training.forward_only)
      program_.repeats = steps_to_settle;
  }

  Program run() && {
    open_channels();
    fill_inboxes();
    for (int stage = 0; stage < stages_; ++stage) {
      write_steps(stage);
      StageProgram& own = program_.stages.emplace_back();
      own.steps = StepList(steps_, micro_batch_period(job_.layout));
      for (const int position : step_.stage_positions[stage])
        own.resident += blocks_.state(step_.module_of[position]).resident;
      own.resident[MemoryKind::gradients] += gradient_buffers(job_);
    }
    for (int stage = 0; stage < stages_; ++stage) {
      for (const BlockLibrary::Slot& slot : blocks_.slots())
        program_.stages[stage].communicators.push_back(communicator(slot, stage));
    }
    program_.blocks = blocks_.take_blocks();
    return std::move(program_);
  }

 private:
  using Kind = Action::Kind;
  struct Inbox;

  /// An edge between chunks that are on different stages.
  struct Channel {
    struct End {
      /// The direction of the other end.
      int peer = 0;
      std::optional<int> routine;
    };

    const ChunkEdge* edge = nullptr;
    Inbox* inbox = nullptr;
    End sender;
    End receiver;
  };
  struct Message {
    Channel* channel = nullptr;
    int micro_batch = 0;

    bool operator==(const Message&) const = default;
  };
  /// What one stage sends to another, in its order, and how much of that has been received.
  struct Inbox {
    std::vector<Message> messages;
    int received = 0;
    /// Messages that were received on the way to a later one, before their own pass.
    std::vector<Message> early;
  };
  /// The channels of one pass.
  struct Ports {
    SmallVector<Channel*, 1> incoming;
    SmallVector<Channel*, 1> outgoing;
  };

  /// 1 if `to` is the next stage and -1 if it is the one before, going round from the last to the
  /// first. Otherwise, how many stages further on it is.
  [[nodiscard]] int direction(int from, int to) const {
    const bool goes_round = stages_ > 2 && std::abs(to - from) == stages_ - 1;
    return goes_round ? (to > from ? -1 : 1) : to - from;
  }

  Ports& ports(int chunk, bool backward, int micro_batch) {
    return ports_[4 * chunk + (backward ? 1 : 0) +
                  (schedule_.starts_at_other_end(micro_batch) ? 2 : 0)];
  }

  const Ports& ports_of(const Action& action) {
    if (action.kind == Kind::weight_gradient) return no_ports_;
    return ports(action.chunk, action.kind != Kind::forward, action.micro_batch);
  }

  void open_channels() {
    const int copies = schedule_.bidirectional ? 2 : 1;
    channels_.reserve(copies * chunks_.edges.size());
    for (const ChunkEdge& edge : chunks_.edges) {
      for (int copy = 0; copy < copies; ++copy) {
        const int micro_batch = copy * (schedule_.micro_batches - 1);
        const int from = schedule_.stage_of(edge.from, micro_batch);
        const int to = schedule_.stage_of(edge.to, micro_batch);
        if (from == to) continue;
        const int back = direction(to, from);
        channels_.push_back({&edge, &inboxes_[to][back], {direction(from, to)}, {back}});
        ports(edge.from, edge.to < edge.from, micro_batch).outgoing.push_back(&channels_.back());
        ports(edge.to, edge.to < edge.from, micro_batch).incoming.push_back(&channels_.back());
      }
    }
  }

  [[gnu::flatten]] void fill_inboxes() {
    for (int stage = 0; stage < stages_; ++stage) {
      for (auto& [sender, inbox] : inboxes_[stage])
        inbox.messages.reserve(schedule_.stages[stage].size() / 2);
    }
    for (const std::vector<Action>& actions : schedule_.stages) {
      for (const Action& action : actions) {
        for (Channel* channel : ports_of(action).outgoing)
          channel->inbox->messages.push_back({channel, action.micro_batch});
      }
    }
  }

  int add(Routine routine) {
    program_.routines.push_back(std::move(routine));
    return length(program_.routines) - 1;
  }

  /// The index of a routine that `make` writes on first use, and `known` remembers.
  template <class Make>
  int routine(std::optional<int>& known, Make make) {
    if (!known) known = add_made(make);
    return *known;
  }
  /// Apart, because all else that runs for every pass is inlined.
  template <class Make>
  [[gnu::noinline]] int add_made(Make make) {
    return add(make());
  }

  void transfer(const Message& message, bool receives) {
    Channel::End& end = receives ? message.channel->receiver : message.channel->sender;
    const auto write = [&] {
      const ChunkEdge& edge = *message.channel->edge;
      const int block = blocks_.transfer(
          {receives, edge.to < edge.from, eager_sends_, end.peer, edge.bytes, edge.memory});
      return Routine{receives ? "receive" : "send", {{block, edge.position}}};
    };
    steps_.push_back({routine(end.routine, write), message.micro_batch});
  }

  /// Messages pair up by order alone, so those sent before the wanted one are received with it.
  void receive(const Message& wanted) {
    Inbox& inbox = *wanted.channel->inbox;
    if (!inbox.early.empty() && std::erase(inbox.early, wanted) > 0) return;
    while (true) {
      const Message& next = inbox.messages.at(inbox.received++);
      transfer(next, true);
      if (next == wanted) return;
      inbox.early.push_back(next);
    }
  }

  /// Megatron synchronises the device after each batch of blocking transfers (batch_p2p_sync).
  Routine write_transfer_wait() {
    return {
        "wait for neighbours", {{blocks_.wait(transfer_waits(job_))}}, !job_.framework.pp_overlap};
  }

  /// `has_sent`: the passes before these have posted sends.
  [[gnu::flatten]] void receive_inputs(std::span<const Action> passes, bool has_sent) {
    const int before = length(steps_);
    for (const Action& action : passes) {
      for (Channel* channel : ports_of(action).incoming) receive({channel, action.micro_batch});
    }
    if (has_sent || length(steps_) > before)
      steps_.push_back({routine(transfer_wait_, [&] { return write_transfer_wait(); })});
    if (!gathers_messages_) return;
    const auto write = [&] { return Routine{"gather message", {{blocks_.gather_message()}}}; };
    for (const Action& action : passes) {
      if (!ports_of(action).incoming.empty())
        steps_.push_back({routine(gather_message_, write), action.micro_batch});
    }
  }

  /// Returns whether the passes send anything.
  [[gnu::flatten]] bool send_outputs(std::span<const Action> passes) {
    const int before = length(steps_);
    for (const Action& action : passes) {
      for (Channel* channel : ports_of(action).outgoing)
        transfer({channel, action.micro_batch}, false);
    }
    return length(steps_) > before;
  }

  /// By action: whether it overlaps a collective that runs once a step. A chunk's first forward
  /// pass may do so with the weights' gather, and its last weight gradient with their reduction.
  [[nodiscard]] std::vector<bool> overlapping_passes(const std::vector<Action>& actions) const {
    std::vector<bool> overlaps(actions.size());
    std::vector<bool> has_first(schedule_.stage_of_chunk.size(), !step_.gathers_weights_first);
    std::vector<bool> has_last(has_first.size(), blocks_.stream_of(Phase::sync) == main_stream);
    const auto mark = [&](int index, std::vector<bool>& has_one) {
      if (!has_one[actions[index].chunk]) overlaps[index] = has_one[actions[index].chunk] = true;
    };
    for (int index = 0, back = length(actions) - 1; back >= 0; ++index, --back) {
      if (actions[index].kind == Kind::forward) mark(index, has_first);
      if (actions[back].kind == Kind::backward || actions[back].kind == Kind::weight_gradient)
        mark(back, has_last);
    }
    return overlaps;
  }

  /// Without interleaving, Megatron overlaps no sends, and a stage starts to gather its weights
  /// only when its first input has arrived (arguments.py:1013).
  [[nodiscard]] bool gathers_on_first_use() const {
    return step_.gathers_weights_first && job_.framework.bucketing == Bucketing::by_size &&
           !job_.framework.pp_overlap && job_.layout.virtual_stages == 1;
  }

  void write_steps(int stage) {
    const std::vector<Action>& actions = schedule_.stages[stage];
    const std::vector<bool> overlaps = overlapping_passes(actions);
    StageRoutines writer(job_, step_, blocks_, stage);
    // Actions with one key run the same routine.
    constexpr int keys_of_a_chunk = 8;
    const auto key = [&](int index) {
      return keys_of_a_chunk * actions[index].chunk + 2 * static_cast<int>(actions[index].kind) +
             (overlaps[index] ? 1 : 0);
    };
    std::vector<std::optional<int>> singles(keys_of_a_chunk * schedule_.stage_of_chunk.size());
    std::map<std::pair<int, int>, std::optional<int>> pairs;

    steps_.clear();
    steps_.reserve(4 * actions.size() + 2);
    if (step_.gathers_weights_first && !gathers_on_first_use())
      steps_.push_back({add(writer.gather_weights())});
    bool has_sent = false;
    for (int at = 0; at < length(actions); at += actions[at].paired ? 2 : 1) {
      const Action& action = actions[at];
      const std::span passes(&action, action.paired ? 2 : 1);
      receive_inputs(passes, has_sent);
      if (at == 0 && gathers_on_first_use()) steps_.push_back({add(writer.gather_weights())});
      if (action.paired) {
        const int both = routine(pairs[{key(at), key(at + 1)}], [&] {
          return writer.paired_passes(action, overlaps[at], passes[1], overlaps[at + 1]);
        });
        steps_.push_back({both, action.micro_batch, passes[1].micro_batch});
      } else {
        const int own =
            routine(singles[key(at)], [&] { return writer.pass(action, overlaps[at]); });
        steps_.push_back({own, action.micro_batch});
      }
      has_sent = send_outputs(passes);
    }
    steps_.push_back({add(writer.optimizer())});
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
      // Gradients are reduced over pp where two stages hold a weight: the tied embedding, or under
      // a bidirectional schedule every weight.
      const auto [first, second] = chunks_.tied_chunks;
      wanted = {"pp", {}, {schedule_.stage_of_chunk[first], schedule_.stage_of_chunk[second]}};
      if (schedule_.bidirectional) wanted.stages = {stage, stages_ - 1 - stage};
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
  const ChunkGraph& chunks_;
  const TrainingStep& step_;
  const Schedule& schedule_;
  BlockLibrary& blocks_;
  int stages_;
  Program program_;
  /// The unrolled steps of the stage that is being written.
  std::vector<Step> steps_;
  std::vector<Channel> channels_;
  /// By stage, and the direction of the sender.
  std::vector<std::map<int, Inbox>> inboxes_;
  /// By chunk, the end of the pipeline that the micro-batch starts at, and forward or backward.
  std::vector<Ports> ports_;
  Ports no_ports_;
  bool eager_sends_;
  bool gathers_messages_ = blocks_.scatters_messages();
  /// The routines that all stages share.
  std::optional<int> transfer_wait_;
  std::optional<int> gather_message_;
  /// By (span, stream, joins_stages, stages). Calls are counted by slot, so no two slots of a stage
  /// may share one.
  std::map<std::tuple<AxisList, int, bool, std::vector<int>>, int> communicators_;
};

}  // namespace

int micro_batch_period(const Layout& layout) {
  return layout.virtual_stages > 1 && !layout.traits().v_shaped ? layout.pp : 1;
}

void assemble(const Job& job, const ChunkGraph& chunks, BlockLibrary& blocks, TrainingStep& step) {
  step.gathers_weights_first = blocks.stream_of(Phase::param_all_gather) != main_stream &&
                               blocks.has(Phase::param_all_gather);
  if (job.training.forward_only) step.schedule.drop_backward_passes();
  step.stage_positions.assign(job.layout.pp, {});
  for (int position = 0; position < length(step.chunk_of); ++position) {
    const int stage = step.schedule.stage_of_chunk[step.chunk_of[position]];
    step.stage_positions[stage].push_back(position);
    if (step.schedule.bidirectional)
      step.stage_positions[job.layout.pp - 1 - stage].push_back(position);
  }
  step.program = Assembler(job, chunks, step, blocks).run();
}

}  // namespace stepcast
