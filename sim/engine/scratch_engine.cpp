// How an event loop computes the results that the caches of regions lack.

#include <algorithm>

#include "sim/engine/event_loop.h"

namespace stepcast {
namespace {

void begin_region(RankState& rank, const RankHardware& hardware, const CachedRegion& region,
                  Duration start, Duration lead) {
  rank.hardware = hardware;
  rank.host = Host(region.calls, start - lead);
  rank.account = RankAccount(start);
  rank.min_slack = lead;
  rank.slack_before_sync.reset();
}

RankResult result_of(const RankState& rank, Duration start, Duration lead) {
  RankResult result{rank.account.interval(),
                    lead - rank.slack_before_sync.value_or(rank.min_slack)};
  if (rank.slack_before_sync) result.host_clock = rank.host.clock() - start;
  return result;
}

}  // namespace

EventLoop& EventLoop::scratch_engine(int ranks) {
  std::unique_ptr<EventLoop>& engine = scratch_engines_[ranks];
  if (engine) return *engine;
  engine = std::make_unique<EventLoop>(state_, EngineOptions{.reuse = false},
                                       std::vector<RankHardware>(ranks));
  engine->state_.runs_serial_tasks = ranks == 1;
  return *engine;
}

RegionResult EventLoop::simulate_region(const RankHardware& hardware, const CachedRegion& region,
                                        const CacheKey& key) {
  const Duration lead = key.lead == CacheKey::unlimited_lead ? region.launches : key.lead;
  RankState& rank = state_.ranks.front();
  begin_region(rank, hardware, region, {}, lead);

  Background background;
  const auto change_to = [&](const Background& next) {
    for (std::size_t kind = 0; kind < next.transfers.size(); ++kind) {
      state_.count_transfer(rank, static_cast<TransferKind>(kind),
                            (next.transfers[kind] ? 1 : 0) - (background.transfers[kind] ? 1 : 0));
    }
    --rank.busy[background.category];
    ++rank.busy[next.category];
    background = next;
  };
  auto change = key.changes.begin();
  const auto change_time = [&] {
    return change == key.changes.end() ? EventQueue::never : change->time;
  };
  RankAccount::Interval before_change;
  state_.wake(rank);
  for (Duration now; now != EventQueue::never;
       now = std::min(state_.events.next_time(), change_time())) {
    state_.now = now;
    if (now == change_time()) {
      if (now > Duration()) before_change = state_.charged(rank.id).account.interval();
      rank.account = RankAccount(now);
      change_to((change++)->background);
    }
    state_.horizon = std::min(change_time(), Progress::out_of_reach);
    run_instant();
  }
  change_to({});
  return {result_of(rank, {}, lead), before_change};
}

std::vector<RankResult> EventLoop::simulate_group(const EngineState& outer,
                                                  const CachedRegion& region,
                                                  const GroupCache::Key& key) {
  const int members = length(region.members);
  const auto lead_of = [&](int place) {
    return length(key) > members ? Duration(key[members + place]) : region.launches;
  };
  for (RankState& rank : state_.ranks) {
    begin_region(rank, outer.ranks[region.members[rank.id]].hardware, region,
                 Duration(key[rank.id]), lead_of(rank.id));
    rank.calls_made.clear();
    for (const int group : rank.hardware.groups)
      rank.calls_made.push_back(
          group == FoldedGroups::no_group ? 0 : state_.groups[group].rendezvous.next_number());
    state_.events.schedule(state_.first_rank_timer + rank.id, Duration(key[rank.id]));
  }
  while ((state_.now = state_.events.next_time()) != EventQueue::never) run_instant();
  std::vector<RankResult> results;
  results.reserve(members);
  for (const RankState& rank : state_.ranks)
    results.push_back(result_of(rank, Duration(key[rank.id]), lead_of(rank.id)));
  return results;
}

}  // namespace stepcast
