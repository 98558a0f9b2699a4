#pragma once

// A region is one call, or a few in a row, whose tasks have all ended by the time that the host
// moves past it, and whose collectives are on private groups. A layer's forward pass is an example.
// Only two things can affect it from outside: the host's lead, and what the rank's other streams do
// meanwhile. Its result can therefore be cached with those as the key. If a private group has
// several classes, they share the region, and it also depends on when each of them starts.

#include <array>
#include <map>
#include <unordered_map>
#include <vector>

#include "sim/engine/compiled_block.h"
#include "sim/engine/region_cache.h"
#include "sim/folding/folded_groups.h"

namespace stepcast {

/// What decides how long a rank's tasks take.
struct RankHardware {
  std::span<const CompiledBlock> blocks;
  double slowness = 1;
  /// The folded group in each communicator slot.
  std::span<const int> groups;
  /// If micro-batches differ, `blocks` becomes one of these as each step begins.
  std::span<const std::span<const CompiledBlock>> blocks_by_micro_batch;
};

struct CachedRegion {
  /// The first such calls that were seen. Only their blocks matter.
  std::span<const Call> calls;
  /// The cache applies only while these streams have no unfinished task. They carry the region's
  /// own tasks, kernels that it would slow, or traffic on its links.
  StreamSet conflicts = 0;
  /// The host's time to launch its first task, and all of them.
  Duration first_launch;
  Duration launches;
  /// If its collectives join several classes, these pass it together, with the second cache.
  std::span<const int> members;
  RegionCache* cache = nullptr;
  GroupCache* group_cache = nullptr;
};

/// Finds each rank's regions on demand.
class RegionFinder {
 public:
  RegionFinder(const Program& program, const FoldedGroups& folded,
               std::span<const RankHardware> hardware);

  /// The region that `calls` begin with, or null.
  const CachedRegion* find(int rank, const RankHardware& hardware, std::span<const Call> calls) {
    const BlockTraits& first = traits_[calls.front().block];
    if (!first.can_begin) return nullptr;
    // A block that is a region by itself is the same region wherever it is called.
    const RegionKey key{&hardware.blocks[calls.front().block],
                        first.left_running == 0 ? nullptr : calls.data()};
    RankRegions& own = by_rank_[rank];
    Recent& recent = own.recent[static_cast<std::size_t>(calls.front().block) % own.recent.size()];
    if (recent.key != key) {
      const auto [entry, is_new] = own.all.try_emplace(key);
      if (is_new) entry->second = analyse(rank, hardware, calls);
      recent = {key, entry->second.calls.empty() ? nullptr : &entry->second};
    }
    return recent.region;
  }

  /// Of the `running` streams, those that may still run when the block starts, and when the host
  /// has moved past it.
  [[nodiscard]] StreamSet running_at(int block, StreamSet running) const {
    return running & ~traits_[block].waits_for;
  }
  [[nodiscard]] StreamSet running_after(int block, StreamSet running) const {
    return (running & ~traits_[block].streams) | traits_[block].left_running;
  }

 private:
  struct BlockTraits {
    /// All its streams run in order, and it has no send, receive or call with a turn.
    bool is_cacheable = true;
    bool can_begin = false;
    StreamSet streams = 0;
    /// The streams that may still run its tasks when the main stream has finished its own.
    StreamSet left_running = 0;
    /// The streams that must be idle before it starts.
    StreamSet waits_for = stream_bit(main_stream);
  };
  struct Signature;
  using RegionKey = std::pair<const CompiledBlock*, const Call*>;
  struct Recent {
    RegionKey key;
    const CachedRegion* region = nullptr;
  };
  struct RankRegions {
    /// Direct-mapped by the first block's number, which is quicker than hashing.
    std::array<Recent, 16> recent;
    std::unordered_map<RegionKey, CachedRegion, boost::hash<RegionKey>> all;
  };

  void add_traits(const Block& block);
  /// The number of calls after which all their tasks have ended, or 0 if there is none.
  [[nodiscard]] int calls_until_drained(std::span<const Call> calls) const;
  /// The result has no calls if they begin no region.
  CachedRegion analyse(int rank, const RankHardware& hardware, std::span<const Call> calls);
  /// Adds all that decides the times of one member's tasks. Returns false if it can't be cached.
  bool add_member(const RankHardware& hardware, CachedRegion& region, Signature& signature) const;
  /// The largest group of several classes that the calls use, or null.
  [[nodiscard]] const FoldedGroup* joint_group(const RankHardware& hardware,
                                               std::span<const Call> calls) const;
  /// The streams whose traffic may cross the group's links.
  [[nodiscard]] StreamSet contending_streams(const FoldedGroup& group,
                                             const RankHardware& hardware) const;

  const Program& program_;
  const FoldedGroups& folded_;
  std::span<const RankHardware> hardware_;
  std::vector<BlockTraits> traits_;
  std::vector<StreamSet> streams_of_slot_;
  StreamSet kernel_streams_ = 0;
  std::vector<RankRegions> by_rank_;
  /// By signature.
  std::map<std::vector<std::int64_t>, RegionCache> caches_;
  std::map<std::vector<std::int64_t>, GroupCache> group_caches_;
};

}  // namespace stepcast
