#include "sim/engine/diagnosis.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>

#include "core/error.h"

namespace stepcast {
namespace {

constexpr int most_listed = 64;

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
  const int shown = std::min(length(items), most_listed);
  return fmt::format(
      "{}{}", fmt::join(items.begin(), items.begin() + shown, separator),
      shown < length(items) ? fmt::format("{}and {} more", separator, length(items) - shown) : "");
}

/// `present` is by class.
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

std::string wait_of_lane(const EngineState& state, int rank_class, const Lane& lane) {
  const GroupState& group = state.groups[lane.group];
  std::vector<bool> present(state.ranks.size());
  for (const Lane* other = group.meetings[lane.meeting - group.first_number].first_lane;
       other != nullptr; other = other->next_at_meeting) {
    present[other->rank->number] = true;
  }
  return wait_for_members(state, rank_class, *lane.ticket.task->task, lane.group, present);
}

/// Those that hold no lane.
void add_posted_calls(const EngineState& state, int rank_class, int group,
                      std::vector<std::string>& waits) {
  for (const Meeting& meeting : state.groups[group].meetings) {
    if (!meeting.started && meeting.passive && meeting.passive->rank->number == rank_class)
      waits.push_back(call_name(*meeting.task) + " is never sent");
  }
  for (const auto& [turn, members] : state.groups[group].roll_calls) {
    const auto own = std::ranges::find(members, &state.ranks[rank_class], &PostedCall::rank);
    if (own == members.end()) continue;
    std::vector<bool> present(state.ranks.size());
    for (const PostedCall& member : members) present[member.rank->number] = true;
    waits.push_back(wait_for_members(state, rank_class, *own->ticket.task->task, group, present));
  }
}

std::string blockage(const EngineState& state, int rank_class) {
  const TaskQueues& queues = state.ranks[rank_class].queues;
  std::vector<std::string> waits;
  for (const Lane& lane : state.ranks[rank_class].lanes) {
    if (lane.state != LaneState::idle) waits.push_back(wait_of_lane(state, rank_class, lane));
  }
  for (int group = 0; group < length(state.groups); ++group)
    add_posted_calls(state, rank_class, group, waits);
  if (waits.empty()) return queues.first_unmet_dependency() + ", in a cycle or behind one";
  return shortened(waits, "; ");
}

}  // namespace

void check_finished(const EngineState& state) {
  std::vector<std::string> problems;
  int blocked = 0;
  for (int rank = 0; rank < length(state.ranks); ++rank) {
    if (state.ranks[rank].finished()) continue;
    const bool shown = blocked++ < most_listed;
    problems.push_back(shown ? rank_name(state, rank) + ": " + blockage(state, rank) : "");
  }
  for (int group = 0; group < length(state.groups); ++group) {
    const int members = state.groups[group].members;
    for (const Meeting& meeting : state.groups[group].meetings) {
      if (!meeting.delivered || meeting.is_over(members)) continue;
      problems.push_back(fmt::format("{}: {} is never received",
                                     rank_name(state, meeting.first_rank),
                                     call_name(*meeting.task)));
    }
  }
  if (problems.empty()) return;
  throw SimulationError("deadlock: the step cannot finish.\n  " + shortened(problems, "\n  "));
}

[[gnu::noinline]] void report_mismatch(const EngineState& state, const Meeting& meeting, int rank,
                                       const Task& task) {
  throw SimulationError(
      fmt::format("calls that belong together differ: {} posts {}, but {} posts {}.",
                  rank_name(state, meeting.first_rank), call_name(*meeting.task),
                  rank_name(state, rank), call_name(task)));
}

}  // namespace stepcast
