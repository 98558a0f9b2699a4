#include "collectives/routing.h"

#include <fmt/format.h>

#include <algorithm>
#include <bit>
#include <unordered_map>
#include <utility>

#include "core/error.h"
#include "core/quantity.h"
#include "topology/router.h"

namespace stepcast {
namespace {

using Pattern = Crossing::Pattern;

constexpr std::int64_t most_flows = 1 << 25;

/// Adds up the flows between a phase's domains on the links that they cross.
class Flows {
 public:
  Flows(const PlanPhase& phase, const PlacedGroup& group, const Topology& topology)
      : phase_(phase), group_(group), topology_(topology), graph_(*topology.fabric().switches) {
    if (phase.crossing.pattern == Pattern::direct) {
      exchange();
    } else if (phase.crossing.pattern == Pattern::ring) {
      for (int from = 0; from < domains(); ++from) pass(from, (from + 1) % domains(), 1);
    } else {
      pass_by_doubling();
    }
  }

  /// By link.
  [[nodiscard]] std::unordered_map<int, double>& carried() { return carried_; }

  /// A ring waits for each of its hops in turn, and other patterns for their farthest.
  [[nodiscard]] Duration detour() const {
    if (phase_.crossing.pattern != Pattern::ring || passes_ == 0)
      return farthest_ * phase_.crossing.hops;
    return farthest_of_passes_.scaled(1.0 * phase_.crossing.hops / passes_);
  }

 private:
  [[nodiscard]] int domains() const { return length(group_.domains); }
  [[nodiscard]] const std::vector<int>& positions(int place) const {
    return group_.shape.footprints[group_.domains[place].footprint].positions;
  }
  [[nodiscard]] int device(int place, int position) const {
    return group_.domains[place].index * topology_.fabric().domain_size + position;
  }

  void add(const Route& route, double amount) {
    for (const LinkShare& step : route.links) carried_[step.link] += amount * step.share;
    farthest_ = std::max(farthest_, route.latency);
  }

  /// To change rails, data first crosses its domain, whose members all pass on as much as they
  /// send.
  void change_rails(int from, double amount) {
    const int size = topology_.fabric().domain_size;
    for (const LocalLink link : topology_.port_of(from % size))
      carried_[topology_.link_number(from / size, link)] += amount;
  }

  void send(int from, int to, double amount) {
    const int entry = graph_.entry(from, to);
    const int exit = graph_.node_of_device[to];
    if (graph_.rail_domain > 0 && from % graph_.rail_domain != to % graph_.rail_domain)
      change_rails(from, amount);
    const std::optional<std::uint64_t>& seed = topology_.fabric().ecmp_seed;
    add(seed ? topology_.router().hashed(entry, exit, mix(mix(*seed, from), to))
             : topology_.router().spread(entry, exit),
        amount);
  }

  /// A share of what leaves one domain goes to another, from each member to its like there.
  void pass(int from, int to, double share) {
    const double amount = share * phase_.leaving[group_.domains[from].footprint];
    if (amount == 0) return;
    const std::vector<int>& senders = positions(from);
    const std::vector<int>& receivers = positions(to);
    const Duration before = std::exchange(farthest_, {});
    for (int member = 0; member < length(senders); ++member) {
      const int sender = device(from, senders[member]);
      if (senders.size() == receivers.size()) {
        send(sender, device(to, receivers[member]), amount);
        continue;
      }
      for (const int position : receivers)
        send(sender, device(to, position), amount / length(receivers));
    }
    ++passes_;
    farthest_of_passes_ += farthest_;
    farthest_ = std::max(farthest_, before);
  }

  void pass_by_doubling() {
    const auto count = static_cast<unsigned>(domains());
    const double whole = 1 - 1.0 / std::bit_ceil(count);
    for (int apart = 1; apart < domains(); apart *= 2) {
      for (int from = 0; from < domains(); ++from)
        pass(from, std::has_single_bit(count) ? from ^ apart : (from + apart) % domains(),
             0.5 / apart / whole);
    }
  }

  void exchange() {
    const double amount =
        phase_.leaving[group_.domains[0].footprint] / (group_.shape.ranks - length(positions(0)));
    if (!topology_.fabric().ecmp_seed) return exchange_between_nodes(amount);
    check_flows(group_.shape.ranks);
    for (int from = 0; from < domains(); ++from) {
      for (int to = 0; to < domains(); ++to) {
        if (from != to) send_all(from, to, amount);
      }
    }
  }

  void send_all(int from, int to, double amount) {
    for (const int sender : positions(from)) {
      for (const int receiver : positions(to))
        send(device(from, sender), device(to, receiver), amount);
    }
  }

  /// Devices on one node take the same routes, so those are followed once.
  void exchange_between_nodes(double amount) {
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
    check_flows(length(cells));
    for (const auto& [from, senders] : cells) {
      for (const auto& [to, receivers] : cells) {
        const auto within = within_domains.find({from, to});
        const double pairs = 1.0 * senders.members * receivers.members -
                             (within == within_domains.end() ? 0 : within->second);
        if (pairs > 0)
          add(topology_.router().spread(graph_.entry(senders.device, receivers.device), to),
              pairs * amount);
      }
    }
    if (graph_.rail_domain > 0) change_rails_to_exchange(on_position, amount);
  }

  void change_rails_to_exchange(const std::map<int, int>& on_position, double amount) {
    for (int place = 0; place < domains(); ++place) {
      for (const int position : positions(place)) {
        const int elsewhere =
            group_.shape.ranks - length(positions(place)) - (on_position.at(position) - 1);
        if (elsewhere > 0) change_rails(device(place, position), elsewhere * amount);
      }
    }
  }

  static void check_flows(std::int64_t ends) {
    if (ends * ends <= most_flows) return;
    throw InputError(
        fmt::format("a collective has {} flows to route, and the limit is {}. Use a "
                    "smaller group, another algorithm, or simulation.routing: spread.",
                    with_commas(ends * ends), with_commas(most_flows)));
  }

  const PlanPhase& phase_;
  const PlacedGroup& group_;
  const Topology& topology_;
  const SwitchGraph& graph_;
  std::unordered_map<int, double> carried_;
  Duration farthest_;
  Duration farthest_of_passes_;
  int passes_ = 0;
};

void add_flows(const PlacedGroup& group, const Topology& topology, RoutedPhase& routed) {
  Flows flows(*routed.planned, group, topology);
  routed.detour = flows.detour();
  const auto share_of = [&](int link, double amount) {
    const Bandwidth nic = topology.fabric().scale_out.bandwidth;
    const double rate = link < topology.switch_links()
                            ? nic.per_second * topology.fabric().switches->edges[link].rate
                            : topology.describe(link).bandwidth.per_second;
    return amount / rate / routed.planned->wire_seconds_per_byte;
  };
  for (RoutedPhase::Use& use : routed.uses) {
    const auto more = flows.carried().extract(use.link);
    if (!more) continue;
    use.share += share_of(use.link, more.mapped());
    use.carried += more.mapped();
  }
  for (const auto& [link, amount] : flows.carried()) {
    if (const double share = share_of(link, amount); share > 0)
      routed.uses.push_back({link, share, amount});
  }
}

}  // namespace

RoutedPhase route_phase(const PlanPhase& phase, const PlacedGroup& group,
                        const Topology& topology) {
  RoutedPhase routed{&phase};
  routed.uses.reserve(group.domains.size() * phase.busy.front().size());
  const bool is_sound = topology.fabric().slow_ports.empty();
  for (const PlacedGroup::Domain& domain : group.domains) {
    const std::vector<LinkShare>& busy = phase.busy[domain.footprint];
    for (int place = 0; place < length(busy); ++place) {
      const auto [link, share] = busy[place];
      routed.uses.push_back({topology.link_number(domain.index, link),
                             is_sound ? share : share / topology.health(domain.index, link),
                             phase.carried[domain.footprint][place]});
    }
  }
  if (topology.fabric().switches && group.shape.domains > 1 && phase.crossing.hops > 0)
    add_flows(group, topology, routed);
  // Sums in another order must not make a link look a little fuller than its equals.
  constexpr double noise = 0x1p-32;
  for (RoutedPhase::Use& use : routed.uses) {
    if (use.share > 1)
      routed.stretch = std::max(routed.stretch, std::round(use.share / noise) * noise);
  }
  if (routed.stretch == 1) return routed;
  for (RoutedPhase::Use& use : routed.uses) use.share /= routed.stretch;
  return routed;
}

Duration routed_time(const Plan& plan, const PlacedGroup& group, const Topology& topology,
                     Bytes bytes) {
  if (!topology.fabric().switches && topology.fabric().slow_ports.empty()) return plan.time(bytes);
  Duration total;
  for (const PlanPhase& phase : plan.phases) {
    const RoutedPhase routed = route_phase(phase, group, topology);
    total += routed.waiting_time(bytes) + routed.transfer_time(bytes);
  }
  return total;
}

}  // namespace stepcast
