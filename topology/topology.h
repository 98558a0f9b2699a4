#pragma once

#include <array>
#include <memory>
#include <vector>

#include "topology/fabric.h"
#include "topology/lattice.h"

namespace stepcast {

/// One direction of a cable, by its number inside a domain.
using LocalLink = int;

enum class NicDirection : std::uint8_t { egress, ingress };

struct Link {
  Bandwidth bandwidth;
  /// The position of the NPU that it leaves or, if it leaves a switch, that it enters.
  int npu = 0;
  /// Which of that NPU's links it is.
  int port = 0;
  /// Its ends: NPUs' positions, or the two switches, which are numbered after the NPUs.
  int from = 0;
  int to = 0;
};

/// A link of the whole cluster, as reports show it.
struct NamedLink {
  std::string from;
  std::string to;
  LinkTier tier = LinkTier::scale_up;
  int cables = 1;
  Bandwidth bandwidth;
};

class Router;
class Grid;

/// NPUs, switches and links. Domains are equal, so this holds only one of them, with its NICs, and
/// the fabric's switches. In the cluster's numbering of links, the switches' edges come first, and
/// then each domain's links. It caches routes, so only one thread may use it.
class Topology {
 public:
  explicit Topology(const Fabric& fabric);
  /// The whole grid is one domain, without NICs.
  explicit Topology(const Grid& grid);
  Topology(const Topology&) = delete;
  Topology& operator=(const Topology&) = delete;
  ~Topology();

  [[nodiscard]] const Fabric& fabric() const { return fabric_; }
  /// Null unless it was built from a grid.
  [[nodiscard]] const Grid* grid() const { return grid_.get(); }
  [[nodiscard]] int domain_of(Rank rank) const {
    return fabric_.device_of(rank) / fabric_.domain_size;
  }
  /// The rank's position inside its domain.
  [[nodiscard]] int position_of(Rank rank) const {
    return fabric_.device_of(rank) % fabric_.domain_size;
  }

  [[nodiscard]] const std::vector<Link>& links() const { return links_; }
  [[nodiscard]] int ports_per_npu() const { return length(links_) / fabric_.domain_size; }

  [[nodiscard]] LocalLink nic_out(int position) const { return position * ports_per_npu(); }
  [[nodiscard]] LocalLink nic_in(int position) const { return nic_out(position) + 1; }
  [[nodiscard]] bool is_nic(LocalLink link) const { return !grid_ && links_[link].port < 2; }
  /// In a switched domain: the links to the switch, and from it.
  [[nodiscard]] std::array<LocalLink, 2> port_of(int position) const {
    return {nic_out(position) + 2, nic_out(position) + 3};
  }
  /// Visits the links between an NPU and the scale-out network, in one direction.
  template <class Visit>
  void for_each_nic_link(int position, NicDirection direction, Visit visit) const {
    const int offset = direction == NicDirection::egress ? 0 : 1;
    visit(nic_out(position) + offset);
    if (fabric_.nic_behind_port) visit(port_of(position)[offset]);
  }
  /// The route over scale-up links between two different positions of a domain. On a ring or a
  /// lattice it is in dimension order, and splits on a tie.
  [[nodiscard]] Route route(int from, int to) const;
  /// Null unless a domain is a mesh or a torus.
  [[nodiscard]] const Lattice* lattice() const {
    return fabric_.wiring >= Wiring::mesh ? &*lattice_ : nullptr;
  }

  /// The fabric must have switches.
  [[nodiscard]] Router& router() const { return *router_; }
  [[nodiscard]] int switch_links() const { return switch_links_; }
  [[nodiscard]] int link_number(int domain, LocalLink link) const {
    return switch_links_ + domain * length(links_) + link;
  }
  /// The number of links in a cluster with this many ranks.
  [[nodiscard]] int link_count(int ranks) const;
  /// The share of its normal rate that a domain's link has.
  [[nodiscard]] double health(int domain, LocalLink link) const;
  /// These two take a link's number in the cluster.
  [[nodiscard]] Bandwidth bandwidth(int number) const;
  [[nodiscard]] NamedLink describe(int number) const;

 private:
  void add_links_of(int npu);
  [[nodiscard]] int scale_out_switch() const { return fabric_.domain_size; }
  [[nodiscard]] int scale_up_switch() const { return fabric_.domain_size + 1; }

  Fabric fabric_;
  std::vector<Link> links_;
  std::unique_ptr<const Grid> grid_;
  /// Also routes a ring, which is a torus of one dimension.
  std::optional<Lattice> lattice_;
  std::unique_ptr<Router> router_;
  int switch_links_ = 0;
};

}  // namespace stepcast
