#include "sim/engine/group_forward.h"

#include <algorithm>

namespace stepcast {
namespace {

/// Between two passes lie a few sends, receives and waits.
constexpr int max_steps_behind = 8;
/// Keys that hardly ever recur would otherwise fill the memory.
constexpr int max_entries_a_group = 8;

bool is_at_same_call(const Host& a, const Host& b) {
  return a.steps_done() == b.steps_done() && a.is_in_step() && a.calls().size() == b.calls().size();
}

}  // namespace

[[gnu::noinline]] bool GroupForward::try_join(RankState& rank, const CachedRegion& region) {
  if (!rank.queues.idle()) return false;
  const auto waiting = std::ranges::count_if(region.members, [&](int member) {
    const RankState& other = state_.ranks[member];
    return other.fast_forward.awaits_group && is_at_same_call(other.host, rank.host);
  });
  const auto will_join = [&](int member) {
    return member == rank.id || will_arrive_idle(state_.ranks[member], rank.host);
  };
  if (waiting == 0 && !std::ranges::all_of(region.members, will_join)) return false;
  rank.fast_forward.is_active = rank.fast_forward.awaits_group = true;
  if (waiting + 1 == length(region.members)) run_ahead(region);
  return true;
}

bool GroupForward::will_arrive_idle(const RankState& other, const Host& at) const {
  if (other.host.steps_done() + max_steps_behind < at.steps_done()) return false;
  StreamSet running = other.queues.busy();
  if (running != 0) running &= regions_.running_after(other.last_enqueued_block, running);
  for (Host host = other.host; host.steps_done() <= at.steps_done();) {
    if (!host.is_in_step()) {
      host.begin_step(state_.routines, {}, {});
    } else if (host.calls().empty()) {
      host.end_step({});
    } else {
      const int block = host.calls().front().block;
      running = regions_.running_at(block, running);
      if (is_at_same_call(host, at)) return running == 0;
      running = regions_.running_after(block, running);
      host.launch(1, {});
    }
  }
  return false;
}

void GroupForward::run_ahead(const CachedRegion& first) {
  const std::span<const int> members = first.members;
  const RankState& leader = state_.ranks[members.front()];
  // After one region, the starts no longer depend on how early the members came.
  for (bool is_first = true; !leader.host.calls().empty(); is_first = false) {
    if (leader.hardware.blocks[leader.host.calls().front().block].tasks.empty()) {
      for (const int member : members) state_.ranks[member].host.launch(1, {});
      continue;
    }
    const CachedRegion* region = regions_.find(leader.id, leader.hardware, leader.host.calls());
    if (region == nullptr || !std::ranges::equal(region->members, members)) break;
    if (is_first && pass_from_barrier(*region)) continue;
    for (int place = 0; const RankResult& found : results(*region))
      state_.ranks[members[place++]].pass(*region, found);
  }
  for (const int member : members) {
    RankState& rank = state_.ranks[member];
    rank.fast_forward.awaits_group = false;
    state_.events.schedule(state_.first_rank_timer + member, rank.account.charged_until());
  }
}

const std::optional<OpeningBarrier>& GroupForward::barrier_of(const RankState& rank, int block) {
  const BarrierKey key{&rank.hardware.blocks[block], rank.hardware.slowness};
  const auto [entry, is_new] = barriers_.try_emplace(key);
  if (is_new) entry->second = OpeningBarrier::of(*key.first, key.second);
  return entry->second;
}

bool GroupForward::pass_from_barrier(const CachedRegion& region) {
  if (length(region.calls) > 1) return false;
  member_barriers_.clear();
  for (const int member : region.members) {
    const std::optional<OpeningBarrier>& barrier =
        barrier_of(state_.ranks[member], region.calls.front().block);
    if (!barrier) return false;
    member_barriers_.push_back(&*barrier);
  }
  const CompiledTask& task = member_barriers_.front()->task();
  const FoldedGroup& group =
      state_.folded.groups[state_.ranks[region.members.front()].group_of(*task.call)];
  const Duration time = group.collective_of(*task.call).isolated_time.value_or(Duration());
  // Memory counts only once it has lasted, so the barrier must take time even without a wait.
  const int members = length(region.members);
  if (length(group.classes) != members || time == Duration()) return false;

  key_.resize(2 * region.members.size());
  Duration longest;
  Duration last_arrival;
  for (int place = 0; place < members; ++place) {
    const RankState& rank = state_.ranks[region.members[place]];
    const Duration arrival = member_barriers_[place]->arrival(rank.lead());
    if (!member_barriers_[place]->hides_launches(rank.lead(), arrival + time)) return false;
    longest = std::max(longest, arrival);
    last_arrival = std::max(last_arrival, rank.account.charged_until() + arrival);
    key_[place] = -arrival.count();
    // A host that has launched the barrier by the start never holds the device back.
    key_[members + place] =
        (rank.lead() < task.launched_after ? rank.lead() : region.launches).count();
  }
  for (int place = 0; place < members; ++place) key_[place] += longest.count();

  for (int place = 0; const RankResult& together : find(region)) {
    RankState& rank = state_.ranks[region.members[place]];
    const OpeningBarrier& barrier = *member_barriers_[place++];
    const Duration wait =
        last_arrival - rank.account.charged_until() - barrier.arrival(rank.lead());
    rank.pass(region, barrier.with_wait(together, rank.lead(), wait));
  }
  return true;
}

const std::vector<RankResult>& GroupForward::results(const CachedRegion& region) {
  Duration earliest = EventQueue::never;
  for (const int member : region.members)
    earliest = std::min(earliest, state_.ranks[member].account.charged_until());
  key_.clear();
  bool may_be_ahead = true;
  for (const int member : region.members) {
    key_.push_back((state_.ranks[member].account.charged_until() - earliest).count());
    may_be_ahead = may_be_ahead && state_.ranks[member].lead() >= region.first_launch;
  }
  if (may_be_ahead) {
    const std::vector<RankResult>& unlimited = find(region);
    const auto is_ahead = [&](int member, const RankResult& found) {
      return state_.ranks[member].lead() >= found.min_lead;
    };
    if (std::ranges::equal(region.members, unlimited, is_ahead)) return unlimited;
  }
  for (const int member : region.members) key_.push_back(state_.ranks[member].lead().count());
  return find(region);
}

const std::vector<RankResult>& GroupForward::find(const CachedRegion& region) {
  GroupCache& cache = *region.group_cache;
  if (last_cache_ == &cache && last_entry_->first == key_) return last_entry_->second;
  auto found = cache.entries.find(key_);
  if (found == cache.entries.end()) {
    if (length(cache.entries) >= max_entries_a_group * cache.groups) cache.entries.clear();
    found = cache.entries.emplace(key_, simulate_(region, key_)).first;
  }
  last_cache_ = &cache;
  last_entry_ = &*found;
  return found->second;
}

}  // namespace stepcast
