#include "sim/engine/deadlock.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>

#include "core/error.h"

namespace stepcast {
namespace {

constexpr int max_listed = 64;

std::string rank_name(const EngineState& state, int rank_class) {
  const Folding::RankClass& ranks = state.folding.rank_classes()[rank_class];
  return ranks.size == 1 ? fmt::format("rank {}", ranks.first)
                         : fmt::format("rank {} (and {} like it)", ranks.first, ranks.size - 1);
}

std::string call_name(const Task& task) {
  const auto& call = std::get<Communication>(task.work);
  return fmt::format("'{}' ({} of {} bytes)", task.name,
                     call.receives ? "receive" : name_of(call.kind), call.bytes.count());
}

std::string shortened(const std::vector<std::string>& items, std::string_view separator) {
  const int shown = std::min(length(items), max_listed);
  return fmt::format(
      "{}{}", fmt::join(items.begin(), items.begin() + shown, separator),
      shown < length(items) ? fmt::format("{}and {} more", separator, length(items) - shown) : "");
}

/// `present` is indexed by rank class.
std::string wait_for_members(const EngineState& state, int rank_class, const Task& task, int group,
                             const std::vector<bool>& present) {
  const Communicator& communicator =
      state.program.communicators[state.folded.groups[group].communicator];
  std::vector<std::string> absent;
  for (const Rank member :
       state.program.members(communicator, state.folding.rank_classes()[rank_class].first)) {
    if (!present[state.folding.class_of(member)]) absent.push_back(std::to_string(member));
  }
  if (absent.empty()) return call_name(task) + " is not next for every member";
  return fmt::format("{} waits for rank{} {}", call_name(task), length(absent) > 1 ? "s" : "",
                     shortened(absent, ", "));
}

std::string wait_of_stream(const EngineState& state, const StreamState& stream) {
  std::vector<bool> present(state.ranks.size());
  for (int id = state.groups[stream.group].rendezvous[stream.rendezvous].first_waiter;
       id != no_stream; id = state.streams[id].next_waiter)
    present[state.streams[id].rank] = true;
  return wait_for_members(state, stream.rank, *stream.ticket.task->task, stream.group, present);
}

/// Adds the waits of the calls that occupy no stream.
void add_posted_calls(const EngineState& state, int rank_class, int group,
                      std::vector<std::string>& waits) {
  for (const Rendezvous& rendezvous : state.groups[group].rendezvous.stored()) {
    if (!rendezvous.started && rendezvous.passive_receive &&
        rendezvous.passive_receive->rank == rank_class)
      waits.push_back(call_name(*rendezvous.task) + " is never sent");
  }
  for (const auto& [turn, members] : state.groups[group].ready) {
    const auto own = std::ranges::find(members, rank_class, &PostedCall::rank);
    if (own == members.end()) continue;
    std::vector<bool> present(state.ranks.size());
    for (const PostedCall& member : members) present[member.rank] = true;
    waits.push_back(wait_for_members(state, rank_class, *own->ticket.task->task, group, present));
  }
}

std::string what_blocks(const EngineState& state, int rank_class) {
  const RankState& rank = state.ranks[rank_class];
  std::vector<std::string> waits;
  for (const StreamState& stream :
       std::span(state.streams).subspan(rank.first_stream, state.streams_per_rank)) {
    if (stream.status != StreamStatus::idle) waits.push_back(wait_of_stream(state, stream));
  }
  for (int group = 0; group < length(state.groups); ++group)
    add_posted_calls(state, rank_class, group, waits);
  if (rank.fast_forward.awaits_group) return "its next collective waits for another rank";
  if (waits.empty()) return rank.queues.first_unmet_dependency() + ", in a cycle or behind one";
  return shortened(waits, "; ");
}

}  // namespace

void check_for_deadlock(const EngineState& state) {
  std::vector<std::string> problems;
  int blocked = 0;
  for (int rank = 0; rank < length(state.ranks); ++rank) {
    if (state.ranks[rank].is_finished()) continue;
    const bool shown = blocked++ < max_listed;
    problems.push_back(shown ? rank_name(state, rank) + ": " + what_blocks(state, rank) : "");
  }
  for (const GroupState& group : state.groups) {
    for (const Rendezvous& rendezvous : group.rendezvous.stored()) {
      if (!rendezvous.delivered || group.rendezvous.is_complete(rendezvous)) continue;
      problems.push_back(fmt::format("{}: {} is never received",
                                     rank_name(state, rendezvous.first_rank),
                                     call_name(*rendezvous.task)));
    }
  }
  if (problems.empty()) return;
  throw SimulationError("deadlock: the step cannot finish.\n  " + shortened(problems, "\n  "));
}

[[gnu::noinline]] void report_mismatch(const EngineState& state, const Rendezvous& rendezvous,
                                       int rank, const Task& task) {
  throw SimulationError(
      fmt::format("calls that belong together differ: {} posts {}, but {} posts {}.",
                  rank_name(state, rendezvous.first_rank), call_name(*rendezvous.task),
                  rank_name(state, rank), call_name(task)));
}

}  // namespace stepcast
