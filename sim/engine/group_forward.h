#pragma once

#include <functional>

#include "sim/engine/opening_barrier.h"
#include "sim/engine/state.h"

namespace stepcast {

/// Passes the regions that several classes share, as the ranks of a tp group do if their speeds or
/// their routes differ.
///
/// No member can get past the region's collectives before the last one arrives. So if all are
/// certain to arrive with idle streams, the early ones wait, and the last charges them all.
class GroupForward {
 public:
  /// Computes the members' results for a key that isn't in the cache.
  using SimulateRegion =
      std::function<std::vector<RankResult>(const CachedRegion&, const GroupCache::Key&)>;

  GroupForward(EngineState& state, RegionFinder& regions, SimulateRegion simulate)
      : state_(state), regions_(regions), simulate_(std::move(simulate)) {}

  /// Returns false if the rank has to run the region task by task, as all members then do.
  bool try_join(RankState& rank, const CachedRegion& region);

 private:
  [[nodiscard]] bool will_arrive_idle(const RankState& other, const Host& at) const;
  /// Charges all the regions that come next for these members.
  void run_ahead(const CachedRegion& first);
  /// How early the members come seldom recurs. If the region opens with a barrier, the result in
  /// which all get there together serves for any starts. Returns false if it doesn't.
  bool pass_from_barrier(const CachedRegion& region);
  const std::optional<OpeningBarrier>& barrier_of(const RankState& rank, int block);
  const std::vector<RankResult>& results(const CachedRegion& region);
  const std::vector<RankResult>& find(const CachedRegion& region);

  EngineState& state_;
  RegionFinder& regions_;
  SimulateRegion simulate_;
  GroupCache::Key key_;
  /// By block and slowness.
  using BarrierKey = std::pair<const CompiledBlock*, double>;
  std::unordered_map<BarrierKey, std::optional<OpeningBarrier>, boost::hash<BarrierKey>> barriers_;
  /// By member of the region that is being passed.
  std::vector<const OpeningBarrier*> member_barriers_;
  /// Most calls repeat the layer before them.
  const GroupCache* last_cache_ = nullptr;
  const decltype(GroupCache::entries)::value_type* last_entry_ = nullptr;
};

}  // namespace stepcast
