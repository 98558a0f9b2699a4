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
  while (!leader.host.calls().empty()) {
    if (leader.hardware.blocks[leader.host.calls().front().block].tasks.empty()) {
      for (const int member : members) state_.ranks[member].host.launch(1, {});
      continue;
    }
    const CachedRegion* region = regions_.find(leader.id, leader.hardware, leader.host.calls());
    if (region == nullptr || !std::ranges::equal(region->members, members)) break;
    for (int place = 0; const RankResult& found : results(*region))
      state_.ranks[members[place++]].pass(*region, found);
  }
  for (const int member : members) {
    RankState& rank = state_.ranks[member];
    rank.fast_forward.awaits_group = false;
    state_.events.schedule(state_.first_rank_timer + member, rank.account.charged_until());
  }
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
