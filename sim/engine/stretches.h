#pragma once

// A stretch is one call, or a few in a row, whose tasks have all ended by the time that the host
// moves past it, and whose collectives are on private groups. A layer's pass is one. Only two
// things can reach it from outside: the host's lead, and what its rank's other streams do
// meanwhile. So a run of it is remembered by those.

#include <array>
#include <map>
#include <optional>
#include <unordered_map>
#include <vector>

#include "sim/engine/compiled_block.h"
#include "sim/engine/ledger.h"
#include "sim/folding/folded_groups.h"

namespace stepcast {

/// What a rank's other streams do beside a stretch.
struct Background {
  Doing doing = Doing::nothing;
  bool slows_kernels = false;

  bool operator==(const Background&) const = default;
};

struct Circumstances {
  struct Change {
    /// From the stretch's start.
    Duration time;
    Background background;

    bool operator==(const Change&) const = default;
  };
  /// So long that no task waits for its launch.
  static constexpr Duration ample_lead{INT64_MAX};

  Duration lead = ample_lead;
  /// The first is at the start. None means that the other streams are idle throughout.
  std::vector<Change> changes;

  bool operator==(const Circumstances&) const = default;
};

struct StretchRun {
  /// Between the last two changes, and from the last one on.
  Ledger::Excerpt before_change;
  Ledger::Excerpt rest;
  /// With an ample lead: the shortest that gives the same run.
  Duration needed_lead;
};

/// The runs of a stretch, on all the ranks whose tasks in it take the same times.
struct StretchRuns {
  struct Hash {
    std::size_t operator()(const Circumstances& circumstances) const;
  };

  using Runs = std::unordered_map<Circumstances, StretchRun, Hash>;

  /// With an ample lead and idle streams, which is what most runs have.
  std::optional<StretchRun> undisturbed;
  Runs others;
  /// Of those, the last that was found for each number of changes. A steady pipeline repeats them.
  std::array<const Runs::value_type*, 4> recent{};
};

struct Stretch {
  /// The first such calls that were seen. Only their blocks matter.
  std::span<const Call> calls;
  /// It is a stretch only while these have nothing unfinished: they carry its own tasks, kernels
  /// that it would slow, or traffic on its links.
  StreamSet conflicts = 0;
  std::int64_t launches = 0;
  StretchRuns* runs = nullptr;
};

/// Finds each rank's stretches when they are first asked for.
class Stretches {
 public:
  /// What a rank's tasks take their times from.
  struct Hardware {
    std::span<const CompiledBlock> blocks;
    double slowness = 1;
    /// By slot.
    std::span<const int> groups;
  };

  Stretches(const Program& program, const FoldedGroups& folded, int ranks);

  /// The one that `calls` begin with, or null.
  const Stretch* find(int rank, const Hardware& hardware, std::span<const Call> calls) {
    const BlockTraits& first = traits_[calls.front().block];
    if (!first.can_begin) return nullptr;
    // What a block makes by itself, it makes wherever it is called.
    const void* key = first.left_running == 0 ? static_cast<const void*>(&first) : calls.data();
    RankStretches& own = by_rank_[rank];
    Recent& recent = own.recent[static_cast<std::size_t>(calls.front().block) % own.recent.size()];
    if (recent.key != key) {
      const auto [entry, is_new] = own.all.try_emplace(key);
      if (is_new) entry->second = describe(hardware, calls);
      recent = {key, entry->second.runs != nullptr ? &entry->second : nullptr};
    }
    return recent.stretch;
  }

 private:
  struct BlockTraits {
    /// All its streams are in order, and it has no part in a send or a roll call.
    bool is_plain = true;
    bool can_begin = false;
    StreamSet streams = 0;
    /// The streams that may still run its tasks when the main one has finished its own.
    StreamSet left_running = 0;
  };

  struct Recent {
    const void* key = nullptr;
    const Stretch* stretch = nullptr;
  };
  struct RankStretches {
    /// By the last bits of the first block's number, which is quicker than a hash.
    std::array<Recent, 16> recent;
    std::unordered_map<const void*, Stretch> all;
  };

  void add_traits(const Block& block);
  /// How many of the calls it takes until all their tasks have ended, or 0.
  [[nodiscard]] int calls_until_drained(std::span<const Call> calls) const;
  /// Without runs if there is none.
  Stretch describe(const Hardware& hardware, std::span<const Call> calls);
  /// The streams whose traffic may cross the group's links.
  [[nodiscard]] StreamSet rivals_of(const FoldedGroup& group, const Hardware& hardware) const;

  const Program& program_;
  const FoldedGroups& folded_;
  std::vector<BlockTraits> traits_;
  std::vector<StreamSet> streams_of_slot_;
  StreamSet kernel_streams_ = 0;
  std::vector<RankStretches> by_rank_;
  /// By the device, and then all other numbers that decide the tasks' times.
  std::map<const void*, std::map<std::vector<std::int64_t>, StretchRuns>> runs_;
};

}  // namespace stepcast
