#include "collectives/crossings.h"

#include <fmt/format.h>

#include <algorithm>
#include <bit>
#include <map>
#include <utility>

#include "core/error.h"
#include "core/quantity.h"

namespace stepcast {
namespace {

using Pattern = Crossing::Pattern;

constexpr std::int64_t most_pairs = 1 << 25;

class Crossings {
 public:
  Crossings(const PlanPhase& phase, const PlacedGroup& group, const Topology& topology,
            LinkTally& tally, std::optional<int> channel)
      : phase_(phase),
        group_(group),
        topology_(topology),
        graph_(*topology.fabric().switches),
        tally_(tally),
        channel_(channel) {}

  /// Returns the latency that the switches add to the longest chain of messages.
  Duration run() && {
    switch (phase_.crossing.pattern) {
      case Pattern::ring:
        return go_around();
      case Pattern::doubling:
        return pass_by_doubling();
      case Pattern::neighbours:
        return pass_to_neighbours();
      default:
        return exchange() * phase_.crossing.hops;
    }
  }

 private:
  [[nodiscard]] int domains() const { return length(group_.domains); }
  [[nodiscard]] const std::vector<int>& positions(int place) const {
    return group_.positions(place);
  }
  [[nodiscard]] int device(int place, int position) const {
    return group_.domains[place].index * topology_.fabric().domain_size + position;
  }
  [[nodiscard]] double leaving(int place) const {
    return phase_.leaving[group_.domains[place].footprint];
  }

  /// From each member of one domain to its like in another. Returns the longest latency.
  Duration pass(int from, int to, double amount) {
    const std::vector<int>& senders = positions(from);
    const std::vector<int>& receivers = positions(to);
    Duration farthest;
    for (int member = 0; member < length(senders); ++member) {
      if (channel_.value_or(member) != member) continue;
      const auto send = [&](int position, double part) {
        farthest = std::max(farthest,
                            tally_.send(device(from, senders[member]), device(to, position), part));
      };
      if (senders.size() == receivers.size()) {
        send(receivers[member], amount);
        continue;
      }
      for (const int position : receivers) send(position, amount / length(receivers));
    }
    return farthest;
  }

  /// A ring waits for each of its hops in turn.
  Duration go_around() {
    Duration total;
    int passes = 0;
    for (int from = 0; from < domains(); ++from) {
      if (leaving(from) == 0) continue;
      total += pass(from, (from + 1) % domains(), leaving(from));
      ++passes;
    }
    return total.scaled(1.0 * phase_.crossing.hops / std::max(1, passes));
  }

  /// A domain passes on what it has received, so a far hop delays only what comes after it.
  Duration pass_by_doubling() {
    const auto count = static_cast<unsigned>(domains());
    const double whole = 1 - 1.0 / std::bit_ceil(count);
    std::vector<Duration> delays(count);
    int steps = 0;
    for (int apart = 1; apart < domains(); apart *= 2, ++steps) {
      const std::vector<Duration> before = delays;
      for (int from = 0; from < domains(); ++from) {
        const int to = std::has_single_bit(count) ? from ^ apart : (from + apart) % domains();
        const Duration hop = pass(from, to, 0.5 / apart / whole * leaving(from));
        delays[to] = std::max(delays[to], before[from] + hop);
      }
    }
    return std::ranges::max(delays).scaled(1.0 * phase_.crossing.hops / steps);
  }

  Duration pass_to_neighbours() {
    Duration farthest;
    for (int from = 0; from < domains(); ++from) {
      const int to = (from + 1) % domains();
      farthest = std::max(farthest, tally_.send(device(from, positions(from).back()),
                                                device(to, positions(to).front()), 1));
    }
    return farthest;
  }

  /// No message waits for another, so all are on their way at once.
  Duration exchange() {
    const double amount = leaving(0) / (group_.shape.ranks - length(positions(0)));
    if (!topology_.fabric().ecmp_seed) return exchange_between_nodes(amount);
    check_pairs(group_.shape.ranks);
    Duration farthest;
    for (int from = 0; from < domains(); ++from) {
      for (int to = 0; to < domains(); ++to) {
        if (from != to) farthest = std::max(farthest, send_all(from, to, amount));
      }
    }
    return farthest;
  }

  Duration send_all(int from, int to, double amount) {
    Duration farthest;
    for (const int sender : positions(from)) {
      for (const int receiver : positions(to))
        farthest =
            std::max(farthest, tally_.send(device(from, sender), device(to, receiver), amount));
    }
    return farthest;
  }

  /// Devices on one node take the same routes, so those are followed once.
  Duration exchange_between_nodes(double amount) {
    struct Cell {
      int device = 0;
      int members = 0;
    };
    std::map<int, Cell> cells;
    std::map<std::pair<int, int>, int> within_domains;
    std::map<int, int> on_position;
    for (int place = 0; place < domains(); ++place) {
      std::map<int, int> own;
      for (const int position : positions(place)) {
        const int node = graph_.node_of_device[device(place, position)];
        ++cells.try_emplace(node, Cell{device(place, position)}).first->second.members;
        ++own[node];
        ++on_position[position];
      }
      for (const auto& [from, senders] : own) {
        for (const auto& [to, receivers] : own) within_domains[{from, to}] += senders * receivers;
      }
    }
    check_pairs(length(cells));
    Duration farthest;
    for (const auto& [from, senders] : cells) {
      for (const auto& [to, receivers] : cells) {
        const auto within = within_domains.find({from, to});
        const double pairs = 1.0 * senders.members * receivers.members -
                             (within == within_domains.end() ? 0 : within->second);
        if (pairs <= 0) continue;
        const int entry = graph_.entry(senders.device, receivers.device);
        farthest = std::max(farthest, tally_.spread({entry, to}, pairs * amount));
      }
    }
    if (graph_.rail_domain > 0) change_rails_to_exchange(on_position, amount);
    return farthest;
  }

  void change_rails_to_exchange(const std::map<int, int>& on_position, double amount) {
    for (int place = 0; place < domains(); ++place) {
      const std::vector<int>& own = positions(place);
      for (const auto& [rail, members] : on_position) {
        const auto elsewhere = members - std::ranges::count(own, rail);
        for (const int position : own) {
          if (position == rail || elsewhere == 0) continue;
          tally_.forward(device(place, position), device(place, rail),
                         static_cast<double>(elsewhere) * amount);
        }
      }
    }
  }

  const PlanPhase& phase_;
  const PlacedGroup& group_;
  const Topology& topology_;
  const SwitchGraph& graph_;
  LinkTally& tally_;
  std::optional<int> channel_;
};

}  // namespace

Duration tally_crossings(const PlanPhase& phase, const PlacedGroup& group, const Topology& topology,
                         LinkTally& tally, std::optional<int> channel) {
  return Crossings(phase, group, topology, tally, channel).run();
}

void check_pairs(std::int64_t ends) {
  if (ends * ends <= most_pairs) return;
  throw InputError(
      fmt::format("a collective has {} flows to route, and the limit is {}. Use a "
                  "smaller group, another algorithm, or simulation.network: analytic.",
                  with_commas(ends * ends), with_commas(most_pairs)));
}

}  // namespace stepcast
