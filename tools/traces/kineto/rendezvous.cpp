#include "tools/traces/kineto/rendezvous.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include "core/lists.h"
#include "core/statistics.h"

namespace stepcast::kineto {
namespace {

struct MatchedEvent : Span {
  int profile = 0;
  int event = 0;
  /// Until its stream went on. To have waited for longer would make a cycle.
  double longest_wait = 0;
};
using MatchedCall = std::vector<MatchedEvent>;

/// By event, its length without any overlap with the next one of its stream.
std::vector<double> lengths_alone(const std::vector<DeviceEvent>& events) {
  std::vector<double> lengths(events.size());
  std::map<int, double> next_starts;
  for (int index = length(events) - 1; index >= 0; --index) {
    const DeviceEvent& event = events[index];
    double& next = next_starts.try_emplace(event.stream, HUGE_VAL).first->second;
    lengths[index] = std::min(event.end, std::exchange(next, event.start)) - event.start;
  }
  return lengths;
}

std::vector<MatchedCall> matched_calls(std::span<const RankProfile> all) {
  // A step's number, and a call without its size, which differs between ranks in an all-to-all.
  using Series = std::pair<std::int64_t, CollectiveCall>;
  std::map<std::pair<Series, int>, MatchedCall> by_place;
  for (int rank = 0; rank < length(all); ++rank) {
    const RankProfile& profile = all[rank];
    std::multimap<double, int> by_launch;
    for (int index = 0; index < length(profile.events); ++index) {
      const DeviceEvent& event = profile.events[index];
      if (event.kind == KernelKind::communication && event.shape != none && event.launch &&
          profile.calls[event.shape].kind < CollectiveKind::send)
        by_launch.emplace(event.launch->start, index);
    }
    const std::vector<double> alone = lengths_alone(profile.events);
    std::map<Series, int> seen;
    for (const auto& [time, index] : by_launch) {
      const DeviceEvent& event = profile.events[index];
      const std::int64_t begun = std::ranges::upper_bound(profile.markers, time, {}, &Span::start) -
                                 profile.markers.begin();
      Series series{profile.first_step + begun, profile.calls[event.shape]};
      series.second.bytes = {};
      by_place[{series, seen[series]++}].push_back(
          {{event.start, event.end}, rank, index, alone[index]});
    }
  }
  std::vector<MatchedCall> calls;
  for (auto& [place, call] : by_place) {
    if (call.size() > 1) calls.push_back(std::move(call));
  }
  return calls;
}

/// By profile, what to add to its times for a common clock. Each is set by those before it, and
/// one that shares a call with them goes first.
std::vector<double> clock_offsets(const std::vector<MatchedCall>& calls, int ranks) {
  std::vector<std::vector<std::pair<int, double>>> own_ends(ranks);
  for (int call = 0; call < length(calls); ++call) {
    for (const MatchedEvent& member : calls[call])
      own_ends[member.profile].emplace_back(call, member.end);
  }
  std::vector<double> offsets(ranks);
  std::vector<bool> is_call_set(calls.size());
  // For each rank that is left, the offsets that its calls suggest.
  std::map<int, std::vector<double>> left;
  for (int rank = 0; rank < ranks; ++rank) left.try_emplace(rank);
  while (!left.empty()) {
    const auto next =
        std::ranges::max_element(left, {}, [](const auto& entry) { return entry.second.size(); });
    const int rank = next->first;
    offsets[rank] = next->second.empty() ? 0 : median(next->second);
    left.erase(next);
    for (const auto& [call, end] : own_ends[rank]) {
      if (is_call_set[call]) continue;
      is_call_set[call] = true;
      for (const MatchedEvent& member : calls[call]) {
        if (member.profile != rank)
          left.at(member.profile).push_back(end + offsets[rank] - member.end);
      }
    }
  }
  return offsets;
}

}  // namespace

RendezvousTable find_rendezvous(std::span<const RankProfile> all) {
  const std::vector<MatchedCall> calls = matched_calls(all);
  const std::vector<double> offsets = clock_offsets(calls, length(all));
  RendezvousTable found;
  for (int rank = 0; rank < length(all); ++rank)
    found.ranks.push_back({all[rank].events.front().start + offsets[rank]});
  const double earliest =
      std::ranges::min_element(found.ranks, {}, &RendezvousTable::Member::start)->start;
  for (RendezvousTable::Member& rank : found.ranks) rank.start -= earliest;
  for (const MatchedCall& call : calls) {
    double last = -HUGE_VAL;
    for (const MatchedEvent& member : call)
      last = std::max(last, member.start + offsets[member.profile]);
    for (const MatchedEvent& member : call) {
      const double waited = last - (member.start + offsets[member.profile]);
      found.ranks[member.profile].arrivals[member.event] = {
          found.count, waited < member.longest_wait ? std::optional(waited) : std::nullopt};
    }
    ++found.count;
  }
  return found;
}

}  // namespace stepcast::kineto
