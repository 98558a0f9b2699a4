#pragma once

#include <memory>
#include <vector>

#include "core/mesh.h"
#include "topology/fabric.h"

namespace stepcast {

/// One direction of a cable, by its number inside a domain.
using LocalLink = int;

struct Link {
  Bandwidth bandwidth;
  /// The position of the NPU that it leaves or, if it leaves a switch, that it enters.
  int npu = 0;
  /// Which of that NPU's links it is.
  int port = 0;
};

struct LinkShare {
  LocalLink link = 0;
  double share = 0;
};

/// The way of a message inside a domain. It spreads evenly over all shortest paths.
struct Route {
  std::vector<LinkShare> links;
  Duration latency;
};

class Grid;

/// NPUs, switches and links. Domains are equal, so the graph holds one of them, with its NICs and
/// the scale-out switch, and its size doesn't depend on the cluster's.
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
  [[nodiscard]] int domain_of(Rank rank) const { return rank / fabric_.domain_size; }
  /// The rank's place inside its domain.
  [[nodiscard]] int position_of(Rank rank) const { return rank % fabric_.domain_size; }

  [[nodiscard]] const std::vector<Link>& links() const { return links_; }
  [[nodiscard]] int ports_per_npu() const { return length(links_) / fabric_.domain_size; }

  [[nodiscard]] LocalLink nic_out(int position) const;
  [[nodiscard]] LocalLink nic_in(int position) const;
  /// Between two different positions of a domain, over scale-up links.
  [[nodiscard]] Route route(int from, int to) const;

 private:
  struct LinkGraph;

  void connect(int from, int to, Bandwidth bandwidth);
  [[nodiscard]] LocalLink link_between(int from, int to) const;
  [[nodiscard]] int scale_out_switch() const { return fabric_.domain_size; }
  [[nodiscard]] int scale_up_switch() const { return fabric_.domain_size + 1; }

  Fabric fabric_;
  std::vector<Link> links_;
  std::unique_ptr<LinkGraph> graph_;
  std::unique_ptr<const Grid> grid_;
};

}  // namespace stepcast
