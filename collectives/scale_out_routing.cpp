#include "collectives/scale_out_routing.h"

#include <fmt/format.h>

#include <algorithm>
#include <bit>
#include <map>
#include <utility>

#include "collectives/traffic.h"
#include "core/error.h"
#include "core/quantity.h"

namespace stepcast {
namespace {

using Pattern = ScaleOutTraffic::Pattern;

constexpr std::int64_t max_pairs = 1 << 25;

class ScaleOutRouter {
 public:
  ScaleOutRouter(const PlanPhase& phase, const PlacedGroup& group, const Topology& topology,
                 LinkTraffic& traffic, std::optional<int> channel)
      : phase_(phase),
        group_(group),
        topology_(topology),
        graph_(*topology.fabric().switches),
        traffic_(traffic),
        channel_(channel) {}

  /// Returns the latency that the switches add to the longest chain of messages.
  Duration run() && {
    switch (phase_.scale_out.pattern) {
      case Pattern::ring:
        return pass_around_ring();
      case Pattern::doubling:
        return pass_by_doubling();
      case Pattern::neighbours:
        return pass_to_neighbours();
      case Pattern::rails:
        return pass_along_rails();
      default:
        return exchange() * phase_.scale_out.hops;
    }
  }

 private:
  [[nodiscard]] int domains() const { return length(group_.domains); }
  [[nodiscard]] double egress(int index) const {
    return phase_.egress[group_.domains[index].footprint];
  }

  /// Sends from each member of one domain to its counterpart in another. Returns the longest
  /// latency.
  Duration pass(int from, int to, double amount) {
    const int receivers = group_.members(to);
    Duration latency;
    for (int member = 0; member < group_.members(from); ++member) {
      if (channel_.value_or(member) != member) continue;
      const auto send = [&](int receiver, double part) {
        latency = std::max(
            latency, traffic_.send(group_.device(from, member), group_.device(to, receiver), part));
      };
      if (group_.members(from) == receivers) {
        send(member, amount);
        continue;
      }
      for (int receiver = 0; receiver < receivers; ++receiver) send(receiver, amount / receivers);
    }
    return latency;
  }

  /// A ring waits for each of its hops in turn.
  Duration pass_around_ring() {
    Duration total;
    int passes = 0;
    for (int from = 0; from < domains(); ++from) {
      if (egress(from) == 0) continue;
      total += pass(from, (from + 1) % domains(), egress(from));
      ++passes;
    }
    return total.scaled(1.0 * phase_.scale_out.hops / std::max(1, passes));
  }

  /// A domain passes on what it has received, so a far hop delays only what comes after it.
  Duration pass_by_doubling() {
    const auto count = static_cast<unsigned>(domains());
    const double whole = 1 - 1.0 / std::bit_ceil(count);
    std::vector<Duration> delays(count);
    int steps = 0;
    for (int distance = 1; distance < domains(); distance *= 2, ++steps) {
      const std::vector<Duration> before = delays;
      for (int from = 0; from < domains(); ++from) {
        const int to = doubling_peer(from, distance, domains());
        const Duration hop = pass(from, to, 0.5 / distance / whole * egress(from));
        delays[to] = std::max(delays[to], before[from] + hop);
      }
    }
    return std::ranges::max(delays).scaled(1.0 * phase_.scale_out.hops / steps);
  }

  Duration pass_along_rails() {
    check_pairs(domains());
    Duration latency;
    for (int from = 0; from < domains(); ++from) {
      for (int to = 0; to < domains(); ++to) {
        if (from != to) latency = std::max(latency, pass(from, to, egress(from) / (domains() - 1)));
      }
    }
    return latency;
  }

  Duration pass_to_neighbours() {
    Duration latency;
    for (int from = 0; from < domains(); ++from) {
      const int to = (from + 1) % domains();
      latency = std::max(latency, traffic_.send(group_.device(from, group_.members(from) - 1),
                                                group_.device(to, 0), 1));
    }
    return latency;
  }

  /// No message waits for another, so all are in flight at once.
  Duration exchange() {
    const double amount = egress(0) / (group_.shape.ranks - group_.members(0));
    if (!topology_.fabric().ecmp_seed) return exchange_between_nodes(amount);
    check_pairs(group_.shape.ranks);
    Duration latency;
    for (int from = 0; from < domains(); ++from) {
      for (int to = 0; to < domains(); ++to) {
        if (from != to) latency = std::max(latency, send_all(from, to, amount));
      }
    }
    return latency;
  }

  Duration send_all(int from, int to, double amount) {
    Duration latency;
    for (int sender = 0; sender < group_.members(from); ++sender) {
      for (int receiver = 0; receiver < group_.members(to); ++receiver)
        latency = std::max(latency, traffic_.send(group_.device(from, sender),
                                                  group_.device(to, receiver), amount));
    }
    return latency;
  }

  /// Devices on one node take the same routes, so those are computed once.
  Duration exchange_between_nodes(double amount) {
    struct NodeMembers {
      int device = 0;
      int members = 0;
    };
    std::map<int, NodeMembers> by_node;
    std::map<std::pair<int, int>, int> within_domains;
    std::map<int, int> on_position;
    for (int index = 0; index < domains(); ++index) {
      std::map<int, int> own;
      for (const int position : group_.positions(index)) {
        const int device = group_.domains[index].first_device + position;
        const int node = graph_.node_of_device[device];
        ++by_node.try_emplace(node, NodeMembers{device}).first->second.members;
        ++own[node];
        ++on_position[position];
      }
      for (const auto& [from, senders] : own) {
        for (const auto& [to, receivers] : own) within_domains[{from, to}] += senders * receivers;
      }
    }
    check_pairs(length(by_node));
    Duration latency;
    for (const auto& [from, senders] : by_node) {
      for (const auto& [to, receivers] : by_node) {
        const auto within = within_domains.find({from, to});
        const double pairs = 1.0 * senders.members * receivers.members -
                             (within == within_domains.end() ? 0 : within->second);
        if (pairs <= 0) continue;
        const int entry = graph_.entry(senders.device, receivers.device);
        latency = std::max(latency, traffic_.spread({entry, to}, pairs * amount));
      }
    }
    if (graph_.rail_domain > 0) forward_between_rails(on_position, amount);
    return latency;
  }

  void forward_between_rails(const std::map<int, int>& on_position, double amount) {
    for (int index = 0; index < domains(); ++index) {
      const std::vector<int>& own = group_.positions(index);
      const int first = group_.domains[index].first_device;
      for (const auto& [rail, members] : on_position) {
        const auto elsewhere = members - std::ranges::count(own, rail);
        for (const int position : own) {
          if (position == rail || elsewhere == 0) continue;
          traffic_.forward(first + position, first + rail, static_cast<double>(elsewhere) * amount);
        }
      }
    }
  }

  const PlanPhase& phase_;
  const PlacedGroup& group_;
  const Topology& topology_;
  const SwitchGraph& graph_;
  LinkTraffic& traffic_;
  std::optional<int> channel_;
};

}  // namespace

Duration route_scale_out(const PlanPhase& phase, const PlacedGroup& group, const Topology& topology,
                         LinkTraffic& traffic, std::optional<int> channel) {
  return ScaleOutRouter(phase, group, topology, traffic, channel).run();
}

void check_pairs(std::int64_t ends) {
  if (ends * ends <= max_pairs) return;
  throw InputError(
      fmt::format("a collective has {} flows to route, and the limit is {}. Use a "
                  "smaller group, another algorithm, or simulation.network: analytic.",
                  with_commas(ends * ends), with_commas(max_pairs)));
}

}  // namespace stepcast
