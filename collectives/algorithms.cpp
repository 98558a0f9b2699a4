#include "collectives/algorithms.h"

#include <fmt/format.h>

#include <algorithm>

#include "collectives/traffic.h"
#include "core/error.h"

namespace stepcast {
namespace {

using Kind = CollectiveKind;
using Pattern = ScaleOutTraffic::Pattern;

/// The share of a buffer that belongs to the other n - 1 of n owners.
double others(int n) { return (n - 1.0) / n; }

class CollectivePlanner {
 public:
  CollectivePlanner(Kind kind, const GroupShape& group, const Topology& topology,
                    const Protocol& protocol)
      : kind_(kind),
        group_(group),
        topology_(topology),
        passes_(kind == Kind::all_reduce ? 2 : 1),
        domain_hop_cost_(protocol.scale_up_hop),
        network_hop_(topology.fabric().scale_out.latency + protocol.scale_out_hop) {
    for (const Footprint& footprint : group.footprints) {
      max_in_domain_ = std::max(max_in_domain_, length(footprint.positions));
    }
  }

  /// Parallel rings leave a domain through different members, so k members pool k NICs.
  [[nodiscard]] Plan ring() const {
    const double per_edge = ring_amount(group_.ranks);
    return {{phase({Pattern::ring, (group_.domains - 1) * passes_}, [&](DomainTraffic& domain) {
      const Duration hop = domain.send_on_rings(per_edge * share_inside(domain));
      if (spans_domains()) domain.use_nics(per_edge / domain.members());
      return (hop * (group_.ranks - group_.domains) + network_hop_ * (group_.domains - 1)) *
             passes_;
    })}};
  }

  /// A double binary tree over the domains with a chain inside each, or over the ranks of a lone
  /// domain. Each half of the data has a tree, and an inner node serves two children.
  [[nodiscard]] Plan tree() const {
    const int nodes = spans_domains() ? group_.domains : group_.ranks;
    const double per_node = nodes > 2 ? passes_ : 1;
    return {
        {phase({Pattern::doubling, log2_up(group_.domains) * passes_}, [&](DomainTraffic& domain) {
          if (!spans_domains()) return domain.send_on_rings(per_node) * log2_up(nodes) * passes_;
          const Duration hop = domain.send_on_rings(passes_ * others(domain.members()));
          domain.use_nics(per_node / domain.members());
          return (hop * (domain.members() - 1) + network_hop_ * log2_up(nodes)) * passes_;
        })}};
  }

  /// Peers 1, 2, 4 ... apart swap a half, a quarter ... so most data stays inside a domain.
  [[nodiscard]] Plan halving_doubling() const {
    const auto swap = [](DomainTraffic& domain, int distance) {
      const int members = domain.members();
      Duration longest;
      for (int member = 0; member < members && distance < members; ++member) {
        longest = std::max(longest, domain.send(member, doubling_peer(member, distance, members),
                                                halving_share(distance, members)));
      }
      return longest;
    };
    Plan scatter;
    for (int distance = 1; distance < max_in_domain_; distance *= 2) {
      // On a switch all steps use the same ports, and so are one phase.
      scatter.phases.push_back(phase({}, [&](DomainTraffic& domain) {
        if (!is_switched()) return swap(domain, distance);
        return domain.shift(others(domain.members())) * log2_up(domain.members());
      }));
      if (is_switched()) break;
    }
    if (spans_domains()) {
      scatter.phases.push_back(
          phase({Pattern::doubling, log2_up(group_.domains)}, [&](DomainTraffic& domain) {
            domain.use_nics(amount_between_domains(domain.members()));
            return network_hop_ * log2_up(group_.domains);
          }));
    }
    return from_reduce_scatter(scatter);
  }

  /// Every rank sends straight to every other: a port serves one peer after another, and a
  /// NIC one domain after another.
  [[nodiscard]] Plan direct() const {
    if (kind_ == Kind::send) return send();
    if (kind_ == Kind::send_recv) return send_recv();
    const double per_pair = kind_ == Kind::broadcast ? 1.0 : 1.0 * passes_ / group_.ranks;
    return {{phase({Pattern::direct, passes_}, [&](DomainTraffic& domain) {
      const Duration hop = domain.exchange(per_pair) * (is_switched() ? domain.members() - 1 : 1);
      domain.use_nics(per_pair * (group_.ranks - domain.members()));
      return std::max(hop, network_hop_ * (group_.domains - 1)) * passes_;
    })}};
  }

  /// A ring inside each domain, and rings between the domains, each member with its part. Chunks
  /// follow each other through the tiers, so the slower tier sets the pace.
  [[nodiscard]] Plan hierarchical() const {
    const bool exchanges = kind_ == Kind::all_to_all;
    if (!spans_domains() || max_in_domain_ == 1) return exchanges ? direct() : ring();
    // A broadcast is scattered within the first domain, and gathered within each.
    const int inner_passes = kind_ == Kind::broadcast ? 2 : passes_;
    const int hops = exchanges ? 1 : (group_.domains - 1) * passes_;
    return {{phase({exchanges ? Pattern::direct : Pattern::ring, hops}, [&](DomainTraffic& domain) {
      const int peers = domain.members() - 1;
      const Duration inside =
          exchanges ? domain.exchange(1.0 / domain.members()) * (is_switched() ? peers : 1)
                    : domain.send_on_rings(inner_passes * others(domain.members())) * peers;
      domain.use_nics(passes_ * amount_between_domains(domain.members()));
      return inside * inner_passes + network_hop_ * (group_.domains - 1) * passes_;
    })}};
  }

  /// The domain's switch adds up the members' data, hands each its part, and copies the parts to
  /// all. In between, a tree joins the domains.
  [[nodiscard]] Plan nvls(double speed) const {
    if (kind_ != Kind::all_reduce) return half_of_nvls(speed);
    return {{phase({Pattern::doubling, 2 * log2_up(group_.domains)}, [&](DomainTraffic& domain) {
      domain.set_speed(speed);
      const Duration hop = domain.shift(1 + 1.0 / domain.members());
      if (spans_domains()) domain.use_nics((group_.domains > 2 ? 2.0 : 1.0) / domain.members());
      return (hop + network_hop_ * log2_up(group_.domains)) * 2;
    })}};
  }

 private:
  [[nodiscard]] bool spans_domains() const { return group_.domains > 1; }

  [[nodiscard]] bool is_switched() const { return topology_.fabric().wiring == Wiring::switched; }

  /// The share of a member's ring edges that stay in its domain.
  [[nodiscard]] double share_inside(const DomainTraffic& domain) const {
    return spans_domains() ? others(domain.members()) : 1;
  }

  /// What each edge of a ring of n carries.
  [[nodiscard]] double ring_amount(int n) const {
    if (kind_ == Kind::broadcast) return 1;
    if (kind_ == Kind::all_to_all) return (n - 1) / 2.0;  // Blocks travel 0 to n - 1 hops.
    return passes_ * others(n);
  }

  /// What each of a domain's members sends between domains in one hierarchical pass.
  [[nodiscard]] double amount_between_domains(int members) const {
    if (kind_ == Kind::broadcast) return 1.0 / members;
    if (kind_ == Kind::all_to_all) return 1 - 1.0 * members / group_.ranks;
    if (kind_ == Kind::all_reduce) return others(group_.domains) / members;
    // The shards belong to ranks, so the emptiest domain has the most to fetch.
    return (1 - 1.0 * members / group_.ranks) / members;
  }

  /// An all-gather or a reduce-scatter in one domain. In an all-gather, each member sends its part
  /// to the switch, and gets all the parts back, including its own.
  [[nodiscard]] Plan half_of_nvls(double speed) const {
    return {{phase({}, [&](DomainTraffic& domain) {
      domain.set_speed(speed);
      const double part = 1.0 / domain.members();
      return kind_ == Kind::all_gather ? domain.use_switch(part, 1) : domain.use_switch(1, part);
    })}};
  }

  [[nodiscard]] Plan send() const {
    int footprint = 0;
    return {{phase({Pattern::ring, 1}, [&](DomainTraffic& domain) {
      if (!spans_domains()) return domain.send(0, 1, 1);
      domain.use_nics(footprint++ == 0 ? NicDirection::egress : NicDirection::ingress, 1);
      return network_hop_;
    })}};
  }

  /// One message crosses each boundary between domains, through one NIC.
  [[nodiscard]] Plan send_recv() const {
    return {{phase({Pattern::neighbours, 1}, [&](DomainTraffic& domain) {
      if (!spans_domains()) return domain.shift(1);
      if (charges_only_boundary_nics(topology_.fabric()))
        return std::max(domain.relay(1), network_hop_);
      domain.use_nics(1);
      return std::max(domain.shift(1), network_hop_);
    })}};
  }

  /// An all-gather is a reduce-scatter backwards, and an all-reduce is one of each.
  [[nodiscard]] Plan from_reduce_scatter(const Plan& scatter) const {
    Plan plan = kind_ == Kind::all_gather ? Plan{} : scatter;
    if (kind_ == Kind::all_gather || kind_ == Kind::all_reduce) {
      plan.phases.insert(plan.phases.end(), scatter.phases.rbegin(), scatter.phases.rend());
    }
    return plan;
  }

  /// `fill` puts one footprint's traffic on its links, and returns the latency seen from there.
  template <class Fill>
  [[nodiscard]] PlanPhase phase(ScaleOutTraffic scale_out, Fill fill) const {
    std::vector<DomainTraffic> footprints;
    Duration latency;
    for (const Footprint& footprint : group_.footprints) {
      latency = std::max(
          latency, fill(footprints.emplace_back(topology_, footprint.positions, domain_hop_cost_)));
    }
    PlanPhase phase = make_phase(topology_, footprints, latency);
    phase.scale_out = scale_out;
    return phase;
  }

  Kind kind_;
  const GroupShape& group_;
  const Topology& topology_;
  int passes_;
  Duration domain_hop_cost_;
  Duration network_hop_;
  int max_in_domain_ = 0;
};

}  // namespace

std::vector<Algorithm> algorithms_for(Kind kind) {
  using A = Algorithm;
  switch (kind) {
    case Kind::all_reduce:
      return {A::ring, A::tree, A::halving_doubling, A::direct, A::hierarchical, A::nvls};
    case Kind::all_gather:
    case Kind::reduce_scatter:
      return {A::ring, A::halving_doubling, A::direct, A::hierarchical, A::nvls};
    case Kind::all_to_all:
      return {A::direct, A::ring, A::hierarchical};
    case Kind::broadcast:
      return {A::ring, A::tree, A::direct, A::hierarchical};
    default:
      return {A::direct};
  }
}

void require_algorithm(Algorithm algorithm, Kind kind) {
  std::vector<std::string> names;
  for (const Algorithm each : algorithms_for(kind)) {
    if (each == algorithm) return;
    names.emplace_back(name_of(each));
  }
  throw InputError(fmt::format("there is no {} algorithm for {}. Use {}.", name_of(algorithm),
                               name_of(kind), one_of(names)));
}

Plan plan_collective(Algorithm algorithm, Kind kind, const GroupShape& group,
                     const Topology& topology, const Protocol& protocol, double nvls_speed) {
  if (group.ranks == 1) return {};
  const CollectivePlanner planner(kind, group, topology, protocol);
  switch (algorithm) {
    case Algorithm::ring:
      return planner.ring();
    case Algorithm::tree:
      return planner.tree();
    case Algorithm::halving_doubling:
      return planner.halving_doubling();
    case Algorithm::direct:
      return planner.direct();
    case Algorithm::nvls:
      return planner.nvls(nvls_speed);
    default:
      return planner.hierarchical();
  }
}

}  // namespace stepcast
