#pragma once

#include <array>
#include <bit>
#include <boost/container_hash/hash.hpp>
#include <optional>
#include <unordered_map>
#include <vector>

#include "sim/engine/compiled_block.h"
#include "sim/engine/rank_account.h"

namespace stepcast {

/// What a rank's other streams do while a region runs.
struct Background {
  TimeCategory category = TimeCategory::idle;
  ByTransferKind<bool> transfers{};

  bool operator==(const Background&) const = default;
  [[nodiscard]] int code() const { return std::bit_cast<int>(*this); }
};

/// All that can affect a region from outside.
struct CacheKey {
  struct Change {
    /// From the region's start.
    Duration time;
    Background background;

    bool operator==(const Change&) const = default;
  };
  /// A lead so long that no task waits for its launch.
  static constexpr Duration unlimited_lead{INT64_MAX};

  /// How far the host is ahead of the device at the region's start.
  Duration lead = unlimited_lead;
  /// The first is at the start. Empty if the other streams are idle throughout.
  std::vector<Change> changes;

  bool operator==(const CacheKey&) const = default;
  friend std::size_t hash_value(const CacheKey& key) {
    auto hash = static_cast<std::size_t>(key.lead.count());
    for (const Change& change : key.changes)
      boost::hash_combine(hash, change.time.count() + change.background.code());
    return hash;
  }
};

/// What a region does on one rank.
struct RankResult {
  /// From its start, or from the last change of its background, to its end.
  RankAccount::Interval rest;
  /// For an unlimited lead: the shortest lead that gives the same result.
  Duration min_lead;
  /// If a task synchronises the host: its clock after the region, from the region's start.
  std::optional<Duration> host_clock;
};

struct RegionResult : RankResult {
  /// The interval between the key's last two changes.
  RankAccount::Interval before_change;
};

/// The results of a region whose collectives join several classes. A key lists when each member
/// starts, and then their leads unless those are unlimited.
struct GroupCache {
  using Key = std::vector<std::int64_t>;

  std::unordered_map<Key, std::vector<RankResult>, boost::hash<Key>> entries;
  /// The groups that share it.
  int groups = 0;
};

/// The results of one region, shared by all ranks on which its tasks take the same times. A miss
/// calls `simulate(key)`. A result stays valid until the next look-up.
class RegionCache {
 public:
  /// With an unlimited lead and no background, which is the most common case. It stays valid.
  template <class Simulate>
  const RegionResult& uncontended_result(const Simulate& simulate) {
    if (!undisturbed_) undisturbed_ = simulate(CacheKey());
    return *undisturbed_;
  }

  /// All leads from `min_lead` up share one entry. Overwrites `key.lead`, to avoid copying the key.
  template <class Simulate>
  const RegionResult& find(CacheKey& key, Duration first_launch, const Simulate& simulate) {
    const Duration lead = key.lead;
    // With a shorter lead, the first task is sure to wait.
    if (lead >= first_launch) {
      key.lead = CacheKey::unlimited_lead;
      const RegionResult& unlimited =
          key.changes.empty() ? uncontended_result(simulate) : find_exact(key, simulate);
      if (lead >= unlimited.min_lead) return unlimited;
      key.lead = lead;
    }
    return find_exact(key, simulate);
  }

 private:
  using Entries = std::unordered_map<CacheKey, RegionResult, boost::hash<CacheKey>>;
  /// Keys that hardly ever recur would otherwise fill the memory.
  static constexpr std::size_t max_entries = 4096;

  template <class Simulate>
  const RegionResult& find_exact(const CacheKey& key, const Simulate& simulate) {
    auto& recent = recent_[key.changes.size() % recent_.size()];
    if (recent != nullptr && recent->first == key) return recent->second;
    auto found = entries_.find(key);
    if (found == entries_.end()) {
      if (entries_.size() == max_entries) {
        entries_.clear();
        recent_ = {};
      }
      found = entries_.emplace(key, simulate(key)).first;
    }
    recent = &*found;
    return found->second;
  }

  std::optional<RegionResult> undisturbed_;
  Entries entries_;
  /// The last hit for each number of changes. A pipeline in its steady state repeats these.
  std::array<const Entries::value_type*, 4> recent_{};
};

}  // namespace stepcast
