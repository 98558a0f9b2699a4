#include "collectives/flows.h"

#include <algorithm>
#include <map>
#include <tuple>

#include "collectives/routing.h"
#include "collectives/scale_out_routing.h"
#include "collectives/traffic.h"

namespace stepcast {
namespace {

using Pattern = ScaleOutTraffic::Pattern;

/// The number of flows grows with the square of the ranks. In an exchange among more ranks than
/// this, the domains are cut into batches, and all messages from one batch to another form one
/// flow.
constexpr int max_unbatched_ranks = 128;
constexpr int max_batches = 64;
/// Speeds are fixed-point fractions. They keep six digits if a phase's flows together demand no
/// more than this multiple of a link's rate.
constexpr double max_demand = 1024;

class PhaseSplitter {
 public:
  PhaseSplitter(RoutedPhase whole, const PlacedGroup& group, const Topology& topology)
      : whole_(std::move(whole)),
        phase_(*whole_.planned),
        group_(group),
        topology_(topology),
        fabric_(topology.fabric()),
        traffic_(topology, whole_.detours) {}

  std::vector<Flow> run() && {
    const Pattern pattern = phase_.scale_out.pattern;
    const bool crosses = domains() > 1 && phase_.scale_out.hops > 0;
    if (pattern == Pattern::direct) {
      exchange_within_domains();
      if (crosses) exchange_between_domains();
    } else if (pattern == Pattern::neighbours) {
      pass_to_neighbours();
    } else if (!has_equal_parts() && crosses) {
      // Each member then passes its data to all those of the next domain, which ties the channels.
      for (LinkDemand& demand : whole_.demands) demand.share *= whole_.slowdown;
      add(std::move(whole_.demands), 1);
    } else if (crosses) {
      for (int channel = 0; channel < group_.members(0); ++channel) add_channel(channel);
    } else {
      for (int index = 0; index < domains(); ++index) add_domain(index);
    }
    return std::move(flows_);
  }

 private:
  // An `index` is that of one of the group's domains.

  [[nodiscard]] int domains() const { return length(group_.domains); }
  [[nodiscard]] bool has_equal_parts() const {
    return std::ranges::all_of(group_.shape.footprints, [&](const Footprint& footprint) {
      return length(footprint.positions) == group_.members(0);
    });
  }
  /// The time that `amount` takes on a healthy link, as a share of the planned transfer time.
  [[nodiscard]] double length_on(LocalLink link, double amount) const {
    return amount / topology_.links()[link].bandwidth.per_second / phase_.wire_seconds_per_byte;
  }
  [[nodiscard]] double egress_length(double amount) const {
    return std::max(length_on(topology_.nic_out(0), amount),
                    fabric_.nic_behind_port ? length_on(topology_.port_of(0)[0], amount) : 0);
  }

  /// Makes a flow of the accumulated traffic and of `demands`, whose shares refer to the planned
  /// transfer time.
  void add(std::vector<LinkDemand> demands, double flow_length) {
    traffic_.move_into(demands, phase_);
    if (demands.empty()) return;
    flow_length = std::max(flow_length, whole_.slowdown / max_demand);
    for (LinkDemand& demand : demands) demand.share /= flow_length;
    flows_.push_back({std::move(demands), flow_length});
  }

  // Rings and trees

  /// The volume that the plan puts on a domain's link.
  [[nodiscard]] double planned_on(int footprint, LocalLink link) const {
    const std::vector<LinkShare>& busy = phase_.busy[footprint];
    const auto found = std::ranges::lower_bound(busy, link, {}, &LinkShare::link);
    return found != busy.end() && found->link == link
               ? phase_.volume[footprint][found - busy.begin()]
               : 0;
  }

  /// Adds one of `parts` equal parts of the traffic that stays in a domain. Returns its length.
  double add_inside(int index, int parts, std::vector<LinkDemand>& demands) const {
    const auto [domain, footprint, first_device] = group_.domains[index];
    double longest = 0;
    for (int entry = 0; entry < length(phase_.busy[footprint]); ++entry) {
      const auto [link, busy] = phase_.busy[footprint][entry];
      if (topology_.is_nic(link)) continue;
      const double all = phase_.volume[footprint][entry];
      double inside = all;
      if (fabric_.nic_behind_port) {
        const Link& port = topology_.links()[link];
        inside -= planned_on(footprint, port.from == port.npu ? topology_.nic_out(port.npu)
                                                              : topology_.nic_in(port.npu));
      }
      if (inside <= 0) continue;
      const double share = busy * (inside / all) / parts;
      demands.push_back({topology_.link_number(domain, link),
                         share / topology_.health(domain, link), inside / parts});
      longest = std::max(longest, share);
    }
    return longest;
  }

  void add_domain(int index) {
    std::vector<LinkDemand> demands;
    const double flow_length = add_inside(index, 1, demands);
    add(std::move(demands), flow_length);
  }

  /// A channel uses one member's NIC in each domain, and its part of the traffic inside each.
  void add_channel(int channel) {
    std::vector<LinkDemand> demands;
    double flow_length = 0;
    for (int index = 0; index < domains(); ++index) {
      const int footprint = group_.domains[index].footprint;
      const LocalLink nic_in = topology_.nic_in(group_.positions(index)[channel]);
      traffic_.use_nic(group_.device(index, channel), NicDirection::egress,
                       phase_.egress[footprint]);
      traffic_.use_nic(group_.device(index, channel), NicDirection::ingress,
                       planned_on(footprint, nic_in));
      flow_length = std::max({flow_length, add_inside(index, group_.members(0), demands),
                              egress_length(phase_.egress[footprint])});
    }
    if (fabric_.switches) route_scale_out(phase_, group_, topology_, traffic_, channel);
    add(std::move(demands), flow_length);
  }

  // Single messages

  void send_within(int index, int from, int to, double amount) {
    if (from == to) return;
    const std::vector<int>& positions = group_.positions(index);
    double flow_length = 0;
    for (const LinkShare& step : topology_.route(positions[from], positions[to]).links) {
      traffic_.add(group_.domains[index].index, step.link, amount * step.share);
      flow_length = std::max(flow_length, length_on(step.link, amount * step.share));
    }
    add({}, flow_length);
  }

  void send_between(int sender, int receiver, double amount) {
    traffic_.use_nic(sender, NicDirection::egress, amount);
    traffic_.use_nic(receiver, NicDirection::ingress, amount);
    if (fabric_.switches) traffic_.send(sender, receiver, amount);
    add({}, egress_length(amount));
  }

  void pass_to_neighbours() {
    for (int index = 0; index < domains(); ++index) {
      const int last = group_.members(index) - 1;
      for (int member = 0; member < last; ++member) send_within(index, member, member + 1, 1);
      if (domains() == 1) {
        send_within(index, last, 0, 1);
      } else {
        send_between(group_.device(index, last), group_.device((index + 1) % domains(), 0), 1);
      }
    }
  }

  // Exchanges

  [[nodiscard]] bool is_large() const { return group_.shape.ranks > max_unbatched_ranks; }

  void exchange_within_domains() {
    for (int index = 0; index < domains(); ++index) {
      // On a lattice, members pass on each other's data, a dimension at a time.
      if (is_large() || topology_.lattice() != nullptr) {
        add_domain(index);
        continue;
      }
      const double amount = phase_.pair_volume[group_.domains[index].footprint];
      for (int from = 0; amount > 0 && from < group_.members(index); ++from) {
        for (int to = 0; to < group_.members(index); ++to) send_within(index, from, to, amount);
      }
    }
  }

  void exchange_between_domains() {
    check_pairs(group_.shape.ranks);
    const double amount =
        phase_.egress[group_.domains[0].footprint] / (group_.shape.ranks - group_.members(0));
    const int batch = is_large() ? static_cast<int>(divide_up(domains(), max_batches)) : 1;
    std::vector<std::vector<int>> batches(divide_up(domains(), batch));
    for (int index = 0; index < domains(); ++index) {
      for (int member = 0; member < group_.members(index); ++member)
        batches[index / batch].push_back(group_.device(index, member));
    }
    for (const std::vector<int>& senders : batches) {
      for (const std::vector<int>& receivers : batches) exchange(senders, receivers, amount);
    }
  }

  void exchange(const std::vector<int>& senders, const std::vector<int>& receivers, double amount) {
    std::map<std::pair<int, int>, int> between_nodes;
    for (const int sender : senders) {
      for (const int receiver : receivers) {
        if (sender / fabric_.domain_size == receiver / fabric_.domain_size) continue;
        if (!is_large()) {
          send_between(sender, receiver, amount);
          continue;
        }
        traffic_.use_nic(sender, NicDirection::egress, amount);
        traffic_.use_nic(receiver, NicDirection::ingress, amount);
        if (!fabric_.switches) continue;
        if (fabric_.ecmp_seed) {
          traffic_.send(sender, receiver, amount);
        } else {
          ++between_nodes[traffic_.reach_switches(sender, receiver, amount)];
        }
      }
    }
    for (const auto& [nodes, pairs] : between_nodes) traffic_.spread(nodes, pairs * amount);
    add({}, egress_length(amount));
  }

  RoutedPhase whole_;
  const PlanPhase& phase_;
  const PlacedGroup& group_;
  const Topology& topology_;
  const Fabric& fabric_;
  LinkTraffic traffic_;
  std::vector<Flow> flows_;
};

}  // namespace

SplitPhase split_phase(const PlanPhase& phase, const PlacedGroup& group, const Topology& topology) {
  RoutedPhase whole = route_phase(phase, group, topology);
  SplitPhase split{&phase, whole.switch_latency};
  if (topology.fabric().has_flows && !whole.demands.empty()) {
    split.flows = PhaseSplitter(std::move(whole), group, topology).run();
  } else {
    split.flows.push_back({std::move(whole.demands), whole.slowdown});
  }
  return split;
}

bool have_same_traffic(const PlanPhase& a, const PlanPhase& b) {
  const auto traffic = [](const PlanPhase& phase) {
    return std::tie(phase.wire_seconds_per_byte, phase.scale_out.pattern, phase.scale_out.hops,
                    phase.egress, phase.pair_volume, phase.volume);
  };
  const auto is_same = [](const LinkShare& x, const LinkShare& y) {
    return x.link == y.link && x.share == y.share;
  };
  return &a == &b || (traffic(a) == traffic(b) &&
                      std::ranges::equal(a.busy, b.busy, [&](const auto& x, const auto& y) {
                        return std::ranges::equal(x, y, is_same);
                      }));
}

bool splits_symmetrically(const PlanPhase& phase, const GroupShape& group,
                          const Topology& topology) {
  if (group.domains == 1 || phase.scale_out.hops == 0) return true;
  const Fabric& fabric = topology.fabric();
  // Only some members' neighbours are in another domain, or under another switch.
  if (phase.scale_out.pattern == Pattern::neighbours) {
    return group.ranks > group.domains ? !charges_only_boundary_nics(fabric)
                                       : !(fabric.has_flows && fabric.switches);
  }
  // With batches of domains, only some members send within their own batch.
  return !fabric.has_flows || phase.scale_out.pattern != Pattern::direct ||
         group.ranks <= max_unbatched_ranks || group.domains <= max_batches;
}

}  // namespace stepcast
