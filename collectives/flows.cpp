#include "collectives/flows.h"

#include <algorithm>
#include <map>

#include "collectives/crossings.h"
#include "collectives/routing.h"
#include "collectives/traffic.h"

namespace stepcast {
namespace {

using Pattern = Crossing::Pattern;

/// Flows grow with the square of the ranks. In an exchange among more than these, the messages from
/// one run of domains to another move together.
constexpr int most_single_ranks = 128;
constexpr int most_runs = 64;
/// Speeds are fixed-point fractions. They keep six digits if a phase's flows together ask no more
/// than this many times its rate of a link.
constexpr double most_demand = 1024;

class Splitter {
 public:
  Splitter(RoutedPhase whole, const PlacedGroup& group, const Topology& topology)
      : whole_(std::move(whole)),
        phase_(*whole_.planned),
        group_(group),
        topology_(topology),
        fabric_(topology.fabric()),
        tally_(topology, whole_.longer_routes) {}

  std::vector<Flow> run() && {
    const Pattern pattern = phase_.crossing.pattern;
    const bool crosses = domains() > 1 && phase_.crossing.hops > 0;
    if (pattern == Pattern::direct) {
      exchange_within_domains();
      if (crosses) exchange_between_domains();
    } else if (pattern == Pattern::neighbours) {
      pass_to_neighbours();
    } else if (!has_equal_parts() && crosses) {
      // Each member then passes its data to all those of the next domain, which ties the channels.
      for (LinkNeed& need : whole_.needs) need.share *= whole_.stretch;
      add(std::move(whole_.needs), 1);
    } else if (crosses) {
      for (int channel = 0; channel < members(0); ++channel) add_channel(channel);
    } else {
      for (int place = 0; place < domains(); ++place) add_domain(place);
    }
    return std::move(flows_);
  }

 private:
  [[nodiscard]] int domains() const { return length(group_.domains); }
  [[nodiscard]] int members(int place) const { return length(group_.positions(place)); }
  [[nodiscard]] int device(int place, int member) const {
    return group_.domains[place].index * fabric_.domain_size + group_.positions(place)[member];
  }
  [[nodiscard]] bool has_equal_parts() const {
    return std::ranges::all_of(group_.shape.footprints, [&](const Footprint& footprint) {
      return length(footprint.positions) == members(0);
    });
  }
  /// The share of the planned transfer that so much takes on a sound link.
  [[nodiscard]] double length_on(LocalLink link, double amount) const {
    return amount / topology_.links()[link].bandwidth.per_second / phase_.wire_seconds_per_byte;
  }
  [[nodiscard]] double length_of_leaving(double amount) const {
    return std::max(length_on(topology_.nic_out(0), amount),
                    fabric_.nic_behind_port ? length_on(topology_.port_of(0)[0], amount) : 0);
  }

  /// Makes a flow of the tally and of `needs`, whose shares are of the planned transfer.
  void add(std::vector<LinkNeed> needs, double flow_length) {
    tally_.move_into(needs, phase_);
    if (needs.empty()) return;
    flow_length = std::max(flow_length, whole_.stretch / most_demand);
    for (LinkNeed& need : needs) need.share /= flow_length;
    flows_.push_back({std::move(needs), flow_length});
  }

  // Rings and trees

  /// What the plan has a domain's link carry.
  [[nodiscard]] double planned_on(int footprint, LocalLink link) const {
    const std::vector<LinkShare>& busy = phase_.busy[footprint];
    const auto found = std::ranges::lower_bound(busy, link, {}, &LinkShare::link);
    return found != busy.end() && found->link == link
               ? phase_.carried[footprint][found - busy.begin()]
               : 0;
  }

  /// Adds one of so many equal parts of the traffic that stays in a domain. Returns its length.
  double add_inside(int place, int parts, std::vector<LinkNeed>& needs) const {
    const auto [domain, footprint] = group_.domains[place];
    double longest = 0;
    for (int index = 0; index < length(phase_.busy[footprint]); ++index) {
      const auto [link, busy] = phase_.busy[footprint][index];
      if (topology_.is_nic(link)) continue;
      const double all = phase_.carried[footprint][index];
      double inside = all;
      if (fabric_.nic_behind_port) {
        const Link& port = topology_.links()[link];
        inside -= planned_on(footprint, port.from == port.npu ? topology_.nic_out(port.npu)
                                                              : topology_.nic_in(port.npu));
      }
      if (inside <= 0) continue;
      const double share = busy * (inside / all) / parts;
      needs.push_back({topology_.link_number(domain, link), share / topology_.health(domain, link),
                       inside / parts});
      longest = std::max(longest, share);
    }
    return longest;
  }

  void add_domain(int place) {
    std::vector<LinkNeed> needs;
    const double flow_length = add_inside(place, 1, needs);
    add(std::move(needs), flow_length);
  }

  /// One member's NIC in each domain, and its part of the way through each.
  void add_channel(int channel) {
    std::vector<LinkNeed> needs;
    double flow_length = 0;
    for (int place = 0; place < domains(); ++place) {
      const int footprint = group_.domains[place].footprint;
      const LocalLink way_in = topology_.nic_in(group_.positions(place)[channel]);
      tally_.leave(device(place, channel), phase_.leaving[footprint]);
      tally_.enter(device(place, channel), planned_on(footprint, way_in));
      flow_length = std::max({flow_length, add_inside(place, members(0), needs),
                              length_of_leaving(phase_.leaving[footprint])});
    }
    if (fabric_.switches) tally_crossings(phase_, group_, topology_, tally_, channel);
    add(std::move(needs), flow_length);
  }

  // Single messages

  void send_within(int place, int from, int to, double amount) {
    if (from == to) return;
    const std::vector<int>& positions = group_.positions(place);
    double flow_length = 0;
    for (const LinkShare& step : topology_.route(positions[from], positions[to]).links) {
      tally_.add(group_.domains[place].index, step.link, amount * step.share);
      flow_length = std::max(flow_length, length_on(step.link, amount * step.share));
    }
    add({}, flow_length);
  }

  void send_between(int sender, int receiver, double amount) {
    tally_.leave(sender, amount);
    tally_.enter(receiver, amount);
    if (fabric_.switches) tally_.send(sender, receiver, amount);
    add({}, length_of_leaving(amount));
  }

  void pass_to_neighbours() {
    for (int place = 0; place < domains(); ++place) {
      const int last = members(place) - 1;
      for (int member = 0; member < last; ++member) send_within(place, member, member + 1, 1);
      if (domains() == 1) {
        send_within(place, last, 0, 1);
      } else {
        send_between(device(place, last), device((place + 1) % domains(), 0), 1);
      }
    }
  }

  // Exchanges

  [[nodiscard]] bool is_large() const { return group_.shape.ranks > most_single_ranks; }

  void exchange_within_domains() {
    for (int place = 0; place < domains(); ++place) {
      // On a lattice, members pass on each other's data, a dimension at a time.
      if (is_large() || topology_.lattice() != nullptr) {
        add_domain(place);
        continue;
      }
      const double amount = phase_.exchanged[group_.domains[place].footprint];
      for (int from = 0; amount > 0 && from < members(place); ++from) {
        for (int to = 0; to < members(place); ++to) send_within(place, from, to, amount);
      }
    }
  }

  void exchange_between_domains() {
    check_pairs(group_.shape.ranks);
    const double amount =
        phase_.leaving[group_.domains[0].footprint] / (group_.shape.ranks - members(0));
    const int run = is_large() ? static_cast<int>(divide_up(domains(), most_runs)) : 1;
    std::vector<std::vector<int>> runs(divide_up(domains(), run));
    for (int place = 0; place < domains(); ++place) {
      for (int member = 0; member < members(place); ++member)
        runs[place / run].push_back(device(place, member));
    }
    for (const std::vector<int>& senders : runs) {
      for (const std::vector<int>& receivers : runs) exchange(senders, receivers, amount);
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
        tally_.leave(sender, amount);
        tally_.enter(receiver, amount);
        if (!fabric_.switches) continue;
        if (fabric_.ecmp_seed) {
          tally_.send(sender, receiver, amount);
        } else {
          ++between_nodes[tally_.reach_switches(sender, receiver, amount)];
        }
      }
    }
    for (const auto& [nodes, pairs] : between_nodes) tally_.spread(nodes, pairs * amount);
    add({}, length_of_leaving(amount));
  }

  RoutedPhase whole_;
  const PlanPhase& phase_;
  const PlacedGroup& group_;
  const Topology& topology_;
  const Fabric& fabric_;
  LinkTally tally_;
  std::vector<Flow> flows_;
};

}  // namespace

SplitPhase split_phase(const PlanPhase& phase, const PlacedGroup& group, const Topology& topology) {
  RoutedPhase whole = route_phase(phase, group, topology);
  SplitPhase split{&phase, whole.detour};
  if (topology.fabric().has_flows && !whole.needs.empty()) {
    split.flows = Splitter(std::move(whole), group, topology).run();
  } else {
    split.flows.push_back({std::move(whole.needs), whole.stretch});
  }
  return split;
}

bool splits_symmetrically(const PlanPhase& phase, const GroupShape& group,
                          const Topology& topology) {
  if (group.domains == 1 || phase.crossing.hops == 0) return true;
  const Fabric& fabric = topology.fabric();
  // Only some members' neighbours are in another domain, or under another switch.
  if (phase.crossing.pattern == Pattern::neighbours) {
    return group.ranks > group.domains ? !charges_border_nics_alone(fabric)
                                       : !(fabric.has_flows && fabric.switches);
  }
  // Only some are in their own run of domains.
  return !fabric.has_flows || phase.crossing.pattern != Pattern::direct ||
         group.ranks <= most_single_ranks || group.domains <= most_runs;
}

}  // namespace stepcast
