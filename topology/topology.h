#pragma once

#include <memory>
#include <vector>

#include "topology/fabric.h"
#include "topology/lattice.h"

namespace stepcast {

/// One direction of a cable, by its number inside a domain.
using LocalLink = int;

struct Link {
  Bandwidth bandwidth;
  /// The position of the NPU that it leaves or, if it leaves a switch, that it enters.
  int npu = 0;
  /// Which of that NPU's links it is.
  int port = 0;
  /// Its ends: positions, or one of the two switches that follow them.
  int from = 0;
  int to = 0;
};

/// A link of the whole cluster, for people.
struct NamedLink {
  std::string from;
  std::string to;
  LinkTier tier = LinkTier::scale_up;
  int cables = 1;
  Bandwidth bandwidth;
};

class Router;
class Grid;

/// NPUs, switches and links. Domains are equal, so this holds one of them with its NICs, and
/// the fabric's switches. The cluster's links are numbered: the switches' edges, and then each
/// domain's links. It remembers routes, and so serves one thread.
class Topology {
 public:
  explicit Topology(const Fabric& fabric);
  /// The whole grid is one domain, without NICs.
  explicit Topology(const Grid& grid);
  Topology(const Topology&) = delete;
  Topology& operator=(const Topology&) = delete;
  ~Topology();

  [[nodiscard]] const Fabric& fabric() const { return fabric_; }
  /// Null unless it was made of one.
  [[nodiscard]] const Grid* grid() const { return grid_.get(); }
  [[nodiscard]] int domain_of(Rank rank) const {
    return fabric_.device_of(rank) / fabric_.domain_size;
  }
  /// The rank's place inside its domain.
  [[nodiscard]] int position_of(Rank rank) const {
    return fabric_.device_of(rank) % fabric_.domain_size;
  }

  [[nodiscard]] const std::vector<Link>& links() const { return links_; }
  [[nodiscard]] int ports_per_npu() const { return length(links_) / fabric_.domain_size; }

  [[nodiscard]] LocalLink nic_out(int position) const;
  [[nodiscard]] LocalLink nic_in(int position) const;
  [[nodiscard]] bool is_nic(LocalLink link) const { return !grid_ && links_[link].port < 2; }
  /// On a switched domain: to its switch, and from there.
  [[nodiscard]] std::array<LocalLink, 2> port_of(int position) const;
  /// Between two different positions of a domain, over scale-up links. It spreads evenly over all
  /// shortest paths, or on a lattice follows the dimensions.
  [[nodiscard]] Route route(int from, int to) const;
  /// Null unless a domain is a mesh or a torus.
  [[nodiscard]] const Lattice* lattice() const { return lattice_ ? &*lattice_ : nullptr; }

  /// Only if the fabric has switches.
  [[nodiscard]] Router& router() const { return *router_; }
  [[nodiscard]] int switch_links() const { return switch_links_; }
  [[nodiscard]] int link_number(int domain, LocalLink link) const {
    return switch_links_ + domain * length(links_) + link;
  }
  /// Of the cluster that holds so many ranks.
  [[nodiscard]] int link_count(int ranks) const;
  /// The share of its normal rate that a domain's link has.
  [[nodiscard]] double health(int domain, LocalLink link) const;
  /// By a link's number in the cluster.
  [[nodiscard]] Bandwidth bandwidth(int number) const;
  [[nodiscard]] NamedLink describe(int number) const;

 private:
  struct LinkGraph;

  void connect(int from, int to, Bandwidth bandwidth);
  void connect_to_neighbours(int npu);
  [[nodiscard]] LocalLink link_between(int from, int to) const;
  [[nodiscard]] int scale_out_switch() const { return fabric_.domain_size; }
  [[nodiscard]] int scale_up_switch() const { return fabric_.domain_size + 1; }

  Fabric fabric_;
  std::vector<Link> links_;
  std::unique_ptr<LinkGraph> graph_;
  std::unique_ptr<const Grid> grid_;
  std::optional<Lattice> lattice_;
  std::unique_ptr<Router> router_;
  int switch_links_ = 0;
};

}  // namespace stepcast
