#include "sim/engine/fast_forward.h"

#include <algorithm>

namespace stepcast {

bool FastForward::try_begin(RankState& rank) {
  const CachedRegion* region = regions_.find(rank.id, rank.hardware, rank.host.calls());
  if (region == nullptr) return false;
  if (region->cache == nullptr) return groups_.try_join(rank, *region);
  if ((rank.queues.busy() & region->conflicts) != 0 || !takes_time(rank, *region)) return false;

  FastForwardState& current = rank.fast_forward;
  current.is_active = true;
  if (rank.queues.idle()) {
    run_ahead(rank);
    return true;
  }
  current.region = region;
  current.start = state_.now;
  current.lead = state_.now - rank.host.clock();
  rank.host.launch(region->calls.size(), region->launches);
  state_.note_background_change(rank);
  return true;
}

void FastForward::run_ahead(RankState& rank) {
  const CachedRegion* region = nullptr;
  const RegionResult* usual = nullptr;
  while (!rank.host.calls().empty()) {
    const int block = rank.host.calls().front().block;
    if (rank.hardware.blocks[block].tasks.empty()) {
      rank.host.launch(1, {});
      continue;
    }
    // Most calls repeat the layer before them, with the host far enough ahead.
    if (region == nullptr || length(region->calls) > 1 || region->calls.front().block != block) {
      region = regions_.find(rank.id, rank.hardware, rank.host.calls());
      if (region == nullptr || region->cache == nullptr || !takes_time(rank, *region)) break;
      usual = &uncontended_result(rank, *region);
    }
    const Duration lead = rank.lead();
    rank.pass(*region, lead >= usual->min_lead ? *usual : result(rank, *region, lead));
  }
  schedule_end(rank, rank.account.charged_until());
}

void FastForward::follow_background(RankState& rank) {
  FastForwardState& current = rank.fast_forward;
  current.is_queued = false;
  if (current.region == nullptr) return;
  std::vector<CacheKey::Change>& changes = current.key.changes;
  const MemoryAmount& memory = rank.account.memory().current();
  const Background background{
      rank.busy.dominant(), {rank.transfers[0] > 0, rank.transfers[1] > 0, rank.transfers[2] > 0}};
  const bool is_start = changes.empty();
  if (!is_start && background == changes.back().background && memory == current.base_memory) return;

  if (!is_start || !rank.queues.idle()) changes.push_back({state_.now - current.start, background});
  const RegionResult& found = result(rank, *current.region, current.lead);
  if (current.lead < found.min_lead) rank.host.note_wait();
  if (found.host_clock) rank.host.set_clock(current.start + *found.host_clock);
  if (!is_start) rank.account.append(found.before_change, current.base_memory);
  if (rank.queues.idle()) {
    rank.account.append(found.rest, memory);
    current.clear_region();
    return run_ahead(rank);
  }
  current.base_memory = memory;
  current.rest = found.rest;
  schedule_end(rank, state_.now + found.rest.length);
}

void FastForward::schedule_end(const RankState& rank, Duration time) {
  state_.events.schedule(state_.first_rank_timer + rank.id, time);
}

const RegionResult& FastForward::uncontended_result(const RankState& rank,
                                                    const CachedRegion& region) {
  const auto simulate = [&](const CacheKey& key) { return simulate_(rank.hardware, region, key); };
  return region.cache->uncontended_result(simulate);
}

[[gnu::noinline]] const RegionResult& FastForward::result(RankState& rank,
                                                          const CachedRegion& region,
                                                          Duration lead) {
  const auto simulate = [&](const CacheKey& key) { return simulate_(rank.hardware, region, key); };
  rank.fast_forward.key.lead = lead;
  return region.cache->find(rank.fast_forward.key, region.first_launch, simulate);
}

}  // namespace stepcast
