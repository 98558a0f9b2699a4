#include "collectives/grid_plans.h"

#include <fmt/format.h>

#include <algorithm>
#include <bit>

#include "collectives/chunks.h"
#include "collectives/traffic.h"
#include "core/error.h"
#include "topology/grid.h"

namespace stepcast {
namespace {

using Kind = CollectiveKind;

/// The `size` members whose indices in the group start at `first`, and are `stride` apart.
struct Line {
  int first = 0;
  int stride = 1;
  int size = 1;

  int operator[](int index) const { return first + index % size * stride; }
};

/// All lines of one stride and size run one algorithm, side by side.
struct Round {
  Algorithm algorithm = Algorithm::ring;
  int stride = 1;
  int size = 1;
  bool on_one_switch = false;
};

class GridPlanner {
 public:
  GridPlanner(const std::vector<int>& members, const Topology& topology, const GridOptions& options)
      : members_(members), topology_(topology), options_(options) {}

  Plan run(Kind kind, Bytes bytes) && {
    if (options_.chunks == 1 || kind >= Kind::broadcast) return in_one_chunk(kind);
    const Plan whole = in_one_chunk(kind);
    return in_chunks(whole, legs_, bytes, options_.chunks, options_.active_chunks);
  }

 private:
  Plan in_one_chunk(Kind kind) {
    if (kind == Kind::send) {
      DomainTraffic traffic(topology_, members_, {});
      const Duration latency = traffic.send(0, 1, 1);
      return {{make_phase(topology_, {traffic}, latency)}};
    }
    if (kind == Kind::broadcast || kind == Kind::send_recv) {
      add_round(kind, {.size = length(members_)}, 1);
      return std::move(plan_);
    }
    const std::vector<Round> rounds = rounds_for(kind);
    if (kind == Kind::all_to_all || (kind == Kind::all_reduce && !options_.scatters_first)) {
      for (const Round& round : rounds) add_round(kind, round, 1);
      return std::move(plan_);
    }
    // The rounds before one have scattered the buffer into `stride` parts.
    for (auto round = rounds.begin(); kind != Kind::all_gather && round + 1 != rounds.end();
         ++round)
      add_round(Kind::reduce_scatter, *round, 1.0 / round->stride);
    add_round(kind, rounds.back(), 1.0 / rounds.back().stride);
    for (auto round = rounds.rbegin() + 1; kind != Kind::reduce_scatter && round != rounds.rend();
         ++round)
      add_round(Kind::all_gather, *round, 1.0 / round->stride);
    return std::move(plan_);
  }

  [[nodiscard]] std::vector<Round> rounds_for(Kind kind) const {
    const auto named = options_.algorithms.find(kind);
    const GridAlgorithms algorithms =
        named == options_.algorithms.end() ? GridAlgorithms() : named->second;
    const Grid& grid = *topology_.grid();
    std::vector<Round> rounds;
    int covered = 1;
    const std::vector<int> sides = extents_spanned(grid.mesh(), members_);
    for (Axis axis = 0; axis < length(sides); ++axis) {
      if (sides[axis] == 1) continue;
      const int entry = algorithms.flat ? 0 : std::min(axis, length(algorithms.by_dimension) - 1);
      rounds.push_back({algorithms.by_dimension[entry], covered, sides[axis],
                        grid.dimensions()[axis].wiring == Wiring::switched});
      covered *= sides[axis];
    }
    if (rounds.size() == 1 || (covered == length(members_) && !algorithms.flat)) return rounds;
    return {{rounds.front().algorithm, 1, length(members_)}};
  }

  /// `share` is the part of the collective's size that each line works on.
  void add_round(Kind kind, const Round& round, double share) {
    legs_.push_back({round.stride, length(plan_.phases)});
    plan_.phases.push_back({.latency = options_.step_delay, .busy = {{}}});
    if (kind == Kind::all_reduce || kind == Kind::reduce_scatter)
      plan_.phases.back().seconds_per_byte =
          options_.reduction_seconds_per_byte * share * (round.size - 1) / round.size;
    switch (exists_on_grid(round.algorithm, kind) ? round.algorithm : Algorithm::ring) {
      case Algorithm::direct:
        return add_direct(kind, round, share);
      case Algorithm::halving_doubling:
        return add_halving_doubling(kind, round, share);
      case Algorithm::tree:
        return add_trees(round, share);
      default:
        return add_ring(kind, round, share);
    }
  }

  void add_ring(Kind kind, const Round& round, double share) {
    const double n = round.size;
    double steps = kind == Kind::all_reduce ? 2 * (n - 1) : n - 1;
    if (kind == Kind::all_to_all) steps *= n / 2;  // Blocks travel 1 to n - 1 hops.
    if (kind == Kind::send_recv) steps = 1;
    const double amount =
        kind == Kind::broadcast || kind == Kind::send_recv ? share : share * steps / n;
    const double backwards = options_.rings_run_both_ways ? amount / 2 : 0;
    add_phase(round, [&](DomainTraffic& traffic, const Line& line) {
      Duration lap;
      for (int member = 0; member < line.size; ++member) {
        lap += traffic.send(line[member], line[member + 1], amount - backwards);
        traffic.send(line[member + 1], line[member], backwards);
      }
      return lap.scaled(steps / n);
    });
  }

  void add_direct(Kind kind, const Round& round, double share) {
    constexpr double max_hops = 1 << 26;
    const int passes = kind == Kind::all_reduce ? 2 : 1;
    // A switch port carries the same whoever is at the other end, so one peer stands for all.
    const int peers = round.on_one_switch ? 1 : round.size - 1;
    const double amount = share * passes * (round.size - 1) / round.size / peers;
    const Route far =
        topology_.route(members_[0], members_[Line{0, round.stride, round.size}[round.size / 2]]);
    if (1.0 * length(members_) * peers * length(far.links) > max_hops) {
      throw InputError(fmt::format(
          "a direct {} among {} NPUs has too many routes to follow. Use ring, or a Switch.",
          name_of(kind), round.size));
    }
    add_phase(round, [&](DomainTraffic& traffic, const Line& line) {
      Duration longest;
      for (int member = 0; member < line.size; ++member) {
        for (int ahead = 1; ahead <= peers; ++ahead)
          longest = std::max(longest, traffic.send(line[member], line[member + ahead], amount));
      }
      return longest * passes;
    });
  }

  void add_halving_doubling(Kind kind, const Round& round, double share) {
    const auto swap = [&](int distance) {
      const double amount = share * halving_share(distance, round.size);
      add_phase(round, [&](DomainTraffic& traffic, const Line& line) {
        Duration longest;
        for (int member = 0; member < line.size; ++member) {
          const int peer = doubling_peer(member, distance, line.size);
          longest = std::max(longest, traffic.send(line[member], line[peer], amount));
        }
        return longest;
      });
    };
    const int farthest = static_cast<int>(std::bit_floor(static_cast<unsigned>(round.size - 1)));
    for (int distance = 1; kind != Kind::all_gather && distance <= farthest; distance *= 2)
      swap(distance);
    for (int distance = farthest; kind != Kind::reduce_scatter && distance > 0; distance /= 2)
      swap(distance);
  }

  /// Each half of the data flows up and down a binary tree, in chunks. One tree is the other's
  /// mirror image, so that its inner nodes are the other's leaves.
  void add_trees(const Round& round, double share) {
    add_phase(round, [&](DomainTraffic& traffic, const Line& line) {
      Duration longest;
      const int last = line.size - 1;
      for (int child = 1; child <= last; ++child) {
        const int parent = (child - 1) / 2;
        for (const auto& [from, to] : {std::pair(child, parent), std::pair(parent, child)}) {
          longest = std::max({longest, traffic.send(line[from], line[to], share / 2),
                              traffic.send(line[last - from], line[last - to], share / 2)});
        }
      }
      return longest * 2 * log2_up(line.size);
    });
  }

  /// `fill` puts one line's traffic on the links, and returns its latency.
  template <class Fill>
  void add_phase(const Round& round, Fill fill) {
    std::vector<DomainTraffic> traffic{{topology_, members_, options_.step_delay}};
    Duration latency;
    for (int first = 0; first < length(members_); ++first) {
      if (first / round.stride % round.size == 0)
        latency = std::max(latency, fill(traffic.front(), Line{first, round.stride, round.size}));
    }
    plan_.phases.push_back(make_phase(topology_, traffic, latency));
  }

  const std::vector<int>& members_;
  const Topology& topology_;
  const GridOptions& options_;
  Plan plan_;
  std::vector<ChunkLeg> legs_;
};

}  // namespace

bool exists_on_grid(Algorithm algorithm, Kind kind) {
  if (algorithm == Algorithm::tree) return kind == Kind::all_reduce;
  if (algorithm == Algorithm::halving_doubling) return kind != Kind::all_to_all;
  return algorithm == Algorithm::ring || algorithm == Algorithm::direct;
}

Plan plan_on_grid(Kind kind, const GroupShape& group, const Topology& topology,
                  const GridOptions& options, Bytes bytes) {
  if (group.ranks == 1) return {};
  return GridPlanner(group.footprints.front().positions, topology, options).run(kind, bytes);
}

}  // namespace stepcast
