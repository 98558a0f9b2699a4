#include "tools/partition/profile/staged_program.h"

#include <algorithm>
#include <deque>
#include <set>

#include "tools/partition/profile/chunk_passes.h"

namespace stepcast {
namespace {

using Kind = Action::Kind;

constexpr int sending = 1;
constexpr int receiving = 2;

/// The messages from one chunk to another, between the stages that run them.
struct Channel {
  int from_chunk = 0;
  int to_chunk = 0;
  int from_stage = 0;
  int to_stage = 0;
  Bytes bytes;

  auto operator<=>(const Channel&) const = default;
};

class StagedAssembly {
 public:
  StagedAssembly(const OperatorGraph& graph, const Staging& staging, const Schedule& schedule)
      : graph_(graph),
        staging_(staging),
        schedule_(schedule),
        passes_(graph, staging, length(schedule.stage_of_chunk)),
        program_{.mesh = Mesh({{"dp", staging.replicas}, {"pp", length(schedule.stages)}}),
                 .stage_axis = 1,
                 .streams = {{"main"}, {"send"}, {"receive"}},
                 .stages = std::vector<StageProgram>(schedule.stages.size())},
        held_(schedule.stages.size()),
        await_receives_(add_routine("wait for neighbours", {.waits = {{receiving}}})),
        await_sends_(add_routine("wait for neighbours", {.waits = {{sending}}})) {}

  Program run() && {
    for (int stage = 0; stage < length(held_); ++stage) {
      for (const Action& action : schedule_.stages[stage]) {
        held_[stage].insert(action.chunk);
        for (const Channel& channel : channels(action, stage, false))
          unreceived_[channel].push_back(action.micro_batch);
      }
    }
    for (int stage = 0; stage < length(held_); ++stage) {
      for (const Action& action : schedule_.stages[stage]) add_steps(action, stage);
      add_optimizer(stage);
      program_.stages[stage].steps = flat_;
      flat_.clear();
    }
    return std::move(program_);
  }

 private:
  int add_routine(const std::string& name, Block block, int passes = 0) {
    program_.routines.push_back({name, {{length(program_.blocks)}}, false, passes});
    program_.blocks.push_back(std::move(block));
    return length(program_.routines) - 1;
  }

  /// Gives the stage a slot for the communicator, which its other members find by the same key.
  int slot(int stage, const Channel& key, const Communicator& communicator) {
    const auto [entry, is_new] = communicators_.try_emplace(key, length(program_.communicators));
    if (is_new) program_.communicators.push_back(communicator);
    program_.stages[stage].communicators.push_back(entry->second);
    return length(program_.stages[stage].communicators) - 1;
  }

  /// The nearest chunk first, since it is the one that waits soonest.
  [[nodiscard]] std::vector<Channel> channels(const Action& action, int stage,
                                              bool incoming) const {
    std::vector<Channel> all;
    if (action.kind == Kind::weight_gradient) return all;
    const ChunkPasses::Chunk& chunk = passes_[action.chunk];
    for (const auto& [other, bytes] :
         (incoming ? chunk.incoming : chunk.outgoing).at(action.kind == Kind::forward ? 0 : 1)) {
      const int peer = schedule_.stage_of(other, action.micro_batch);
      if (peer == stage) continue;
      all.push_back(incoming ? Channel{other, action.chunk, peer, stage, bytes}
                             : Channel{action.chunk, other, stage, peer, bytes});
    }
    std::ranges::sort(
        all, {}, [](const Channel& each) { return std::abs(each.to_chunk - each.from_chunk); });
    return all;
  }

  /// Sends are eager: with tensors that skip stages, waiting for the receive could deadlock.
  int transfer(const Channel& channel, bool receives) {
    const auto [entry, is_new] = transfers_.try_emplace({channel, receives});
    if (!is_new) return entry->second;
    const bool gradient = channel.to_chunk < channel.from_chunk;
    const int own = slot(receives ? channel.to_stage : channel.from_stage, channel,
                         {"pp", {}, {channel.from_stage, channel.to_stage}});
    const std::string verb = receives ? "receive" : "send";
    const Task task{
        verb + (gradient ? " gradient" : " activation"),
        Communication{CollectiveKind::send, channel.bytes, own, receives, true, gradient},
        receives ? receiving : sending};
    return entry->second = add_routine(verb, {.tasks = {task}});
  }

  int pass(const Action& action) {
    constexpr std::array names{"forward", "backward", "input gradient", "weight gradient"};
    const auto [entry, is_new] = pass_routines_.try_emplace({action.chunk, action.kind});
    if (is_new) {
      entry->second = add_routine(names.at(static_cast<std::size_t>(action.kind)),
                                  passes_.block(action.chunk, action.kind), 1);
    }
    return entry->second;
  }

  void add_steps(const Action& action, int stage) {
    std::vector<Step>& steps = flat_;
    const int before = length(steps);
    // Messages pair up by order alone, so those sent before the wanted one are received with it.
    for (const Channel& channel : channels(action, stage, true)) {
      std::deque<int>& queue = unreceived_.at(channel);
      const auto wanted = std::ranges::find(queue, action.micro_batch);
      for (auto count = wanted == queue.end() ? 0 : wanted - queue.begin() + 1; count > 0;
           --count) {
        steps.push_back({transfer(channel, true), queue.front()});
        queue.pop_front();
      }
    }
    if (length(steps) > before) steps.push_back({await_receives_});
    steps.push_back({pass(action), action.micro_batch});
    for (const Channel& channel : channels(action, stage, false))
      steps.push_back({transfer(channel, false), action.micro_batch});
    if (!staging_.overlaps) steps.push_back({await_sends_});
  }

  /// With the stage's replicas, or with one other stage.
  void add_all_reduce(int stage, int other, Bytes bytes, Block& block) {
    if (!graph_.trains || bytes == Bytes()) return;
    const auto [low, high] = std::minmax(stage, other);
    const Communicator group =
        low == high ? Communicator{"dp", {0}, {stage}} : Communicator{"pp", {}, {low, high}};
    const int own = slot(stage, {-1, -1, low, high, bytes}, group);
    block.tasks.push_back(
        {"all_reduce gradients", Communication{CollectiveKind::all_reduce, bytes, own}});
  }

  [[nodiscard]] bool holds_both_tied(int stage) const {
    return graph_.tie && held_[stage].contains(staging_.chunk_of[graph_.tie->first]) &&
           held_[stage].contains(staging_.chunk_of[graph_.tie->second]);
  }

  void add_tie(int stage, Block& block) {
    if (!graph_.tie) return;
    const int first = schedule_.stage_of_chunk[staging_.chunk_of[graph_.tie->first]];
    const int second = schedule_.stage_of_chunk[staging_.chunk_of[graph_.tie->second]];
    if (holds_both_tied(first) || (stage != first && stage != second)) return;
    add_all_reduce(stage, first + second - stage, graph_.ops[graph_.tie->first].gradients, block);
  }

  void add_optimizer(int stage) {
    StageProgram& own = program_.stages[stage];
    Bytes gradients;
    Duration update;
    for (const int chunk : held_[stage]) {
      for (const int op : passes_[chunk].ops) {
        if (graph_.tie && op == graph_.tie->first && holds_both_tied(stage)) continue;
        own.resident += graph_.ops[op].resident;
        gradients += graph_.ops[op].gradients;
        update += graph_.ops[op].update;
      }
    }
    Block block;
    if (staging_.replicas > 1) add_all_reduce(stage, stage, gradients, block);
    if (schedule_.mirrored) add_all_reduce(stage, length(held_) - 1 - stage, gradients, block);
    add_tie(stage, block);
    if (update > Duration()) block.tasks.push_back({"update", Kernel(update)});
    flat_.push_back({await_sends_});
    flat_.push_back({add_routine("optimizer", std::move(block))});
  }

  const OperatorGraph& graph_;
  const Staging& staging_;
  const Schedule& schedule_;
  ChunkPasses passes_;
  Program program_;
  std::vector<Step> flat_;
  /// By stage: its chunks.
  std::vector<std::set<int>> held_;
  int await_receives_;
  int await_sends_;
  /// The micro-batches, in the order in which they are sent.
  std::map<Channel, std::deque<int>> unreceived_;
  std::map<Channel, int> communicators_;
  std::map<std::pair<Channel, bool>, int> transfers_;
  std::map<std::pair<int, Kind>, int> pass_routines_;
};

}  // namespace

Program staged_program(const OperatorGraph& graph, const Staging& staging, const Schedule& schedule,
                       int repeats) {
  Program program = StagedAssembly(graph, staging, schedule).run();
  program.repeats = repeats;
  return program;
}

}  // namespace stepcast
