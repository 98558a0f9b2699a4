#include "tools/traces/chakra/rank_layout.h"

#include <fmt/format.h>

#include <algorithm>
#include <numeric>
#include <set>

namespace stepcast::chakra {
namespace {

/// Ranks `stride` apart, over `extent` in all.
struct StridedRange {
  int stride = 1;
  int extent = 1;
};

/// The progressions that add up to the group's ranks within its first stage, if any do. That is
/// checked later, rank by rank.
std::vector<StridedRange> strided_ranges_of(const std::vector<Rank>& members, int stage_size) {
  std::vector<StridedRange> found;
  const auto count =
      std::ranges::lower_bound(members, (members.front() / stage_size + 1) * stage_size) -
      members.begin();
  for (std::ptrdiff_t covered = 1; covered < count;) {
    const int stride = members[covered] - members.front();
    int size = 2;
    while (size * covered < count && members[size * covered] - members.front() == size * stride)
      ++size;
    found.push_back({stride, size * stride});
    covered *= size;
  }
  return found;
}

class StageLayout {
 public:
  StageLayout(const std::vector<PlacedRank>& ranks, const Groups& groups, int stage_size,
              Program& program)
      : ranks_(ranks), groups_(groups), stage_size_(stage_size), program_(program) {}

  /// Returns whether the ranks form stages of a mesh.
  bool run() {
    if (!make_mesh()) return false;
    program_.communicators.clear();
    program_.stages.assign(ranks_.size() / stage_size_, {});
    for (Rank rank = 0; rank < length(ranks_); ++rank) {
      std::vector<int>& slots = program_.stages[rank / stage_size_].communicators;
      const std::vector<Endpoint>& endpoints = ranks_[rank].endpoints;
      for (int slot = 0; slot < length(endpoints); ++slot) {
        if (rank % stage_size_ == 0) slots.push_back(communicator(rank, endpoints[slot]));
        if (!agrees(rank, endpoints[slot], slots[slot])) return false;
      }
    }
    return true;
  }

 private:
  /// What both ends of a send, or all members of a group, have in common.
  using Key = std::array<std::int64_t, 4>;

  static Key key_of(Rank rank, const Endpoint& endpoint) {
    if (endpoint.kind == NodeKind::collective) return {-1, endpoint.other};
    if (endpoint.kind == NodeKind::send) return {rank, endpoint.other, endpoint.tag, endpoint.size};
    return {endpoint.other, rank, endpoint.tag, endpoint.size};
  }

  bool make_mesh() {
    std::set<int> cuts{1, stage_size_};
    for (Rank rank = 0; rank < length(ranks_); rank += stage_size_) {
      for (const Endpoint& endpoint : ranks_[rank].endpoints) {
        if (endpoint.kind != NodeKind::collective) continue;
        for (const auto& [stride, extent] :
             strided_ranges_of(groups_.at(endpoint.other), stage_size_))
          cuts.insert({stride, extent});
      }
    }
    std::vector<Mesh::NamedSize> axes;
    for (auto cut = cuts.begin(); *cut != stage_size_; ++cut) {
      if (*std::next(cut) % *cut != 0) return false;
      axes.push_back({"", *std::next(cut) / *cut});
    }
    program_.stage_axis = length(axes);
    axes.push_back({"stage", length(ranks_) / stage_size_});
    program_.mesh = Mesh(std::move(axes));
    return true;
  }

  int communicator(Rank rank, const Endpoint& endpoint) {
    const Key key = key_of(rank, endpoint);
    const auto [entry, is_new] = communicators_.try_emplace(key, length(program_.communicators));
    if (!is_new) return entry->second;
    Communicator& made = program_.communicators.emplace_back();
    if (endpoint.kind != NodeKind::collective) {
      made = {"pp",
              {},
              {static_cast<int>(key[0] / stage_size_), static_cast<int>(key[1] / stage_size_)}};
      return entry->second;
    }
    const std::vector<Rank>& members = groups_.at(endpoint.other);
    made.name = fmt::format("{} ranks, {} apart", members.size(),
                            members.size() > 1 ? members[1] - members[0] : 0);
    for (const Rank member : members) {
      if (made.stages.empty() || made.stages.back() != member / stage_size_)
        made.stages.push_back(member / stage_size_);
    }
    for (const auto& [stride, extent] : strided_ranges_of(members, stage_size_)) {
      for (Axis axis = 0; axis < program_.stage_axis; ++axis) {
        if (program_.mesh.stride(axis) >= stride && program_.mesh.stride(axis) < extent)
          made.span.push_back(axis);
      }
    }
    return entry->second;
  }

  /// Whether the communicator gives the rank this very endpoint, and gives it to no other.
  bool agrees(Rank rank, const Endpoint& endpoint, int index) {
    const Key key = key_of(rank, endpoint);
    const auto [entry, is_new] = checked_.try_emplace(key, index);
    if (!is_new) return entry->second == index;
    const std::vector<Rank> members = program_.members(program_.communicators[index], rank);
    if (!taken_.emplace(index, members.front()).second) return false;
    if (endpoint.kind == NodeKind::collective) return members == groups_.at(endpoint.other);
    return members.front() == key[0] && members.back() == key[1];
  }

  const std::vector<PlacedRank>& ranks_;
  const Groups& groups_;
  int stage_size_;
  Program& program_;
  std::map<Key, int> communicators_;
  std::map<Key, int> checked_;
  /// A communicator, and the first rank of one of its groups.
  std::set<std::pair<int, Rank>> taken_;
};

}  // namespace

void lay_out_ranks(const std::vector<PlacedRank>& ranks, const Groups& groups, Program& program) {
  // A stage ends wherever the work changes, and a send goes from one stage to another.
  std::int64_t stage_size = length(ranks);
  for (Rank rank = 0; rank < length(ranks); ++rank) {
    if (rank > 0 && ranks[rank].graph != ranks[rank - 1].graph)
      stage_size = std::gcd(stage_size, rank);
    for (const Endpoint& endpoint : ranks[rank].endpoints) {
      if (endpoint.kind != NodeKind::collective)
        stage_size = std::gcd(stage_size, endpoint.other - rank);
    }
  }
  if (!StageLayout(ranks, groups, static_cast<int>(stage_size), program).run())
    StageLayout(ranks, groups, 1, program).run();
}

}  // namespace stepcast::chakra
