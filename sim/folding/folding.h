#pragma once

#include <vector>

#include "collectives/library.h"
#include "sim/folding/communicator_use.h"

namespace stepcast {

/// Classes of ranks, and of links, that provably do the same at every instant.
///
/// Two ranks may share a class if they run one program and their groups match. Two groups match if
/// their calls take equally long, and they have equally many members, and flows whose link loads
/// match. Two links match if matching flows load them equally. By induction over the events, one
/// rank of each class then stands for all.
///
/// With tp 4 and dp 3 on nodes of 8, the dp group {0, 4, 8} has two NICs in the first node and one
/// in the second. So ranks 0 to 7 form one class, and ranks 8 to 11 another.
class Folding {
 public:
  struct RankClass {
    /// Its lowest rank. Classes are sorted by this.
    Rank first = 0;
    int size = 0;
  };

  Folding() = default;
  /// A class for every rank and link.
  static Folding none(const Program& program, const Topology& topology);
  /// The coarsest folding that can be proved exact. `slowness` is indexed by rank, or empty.
  static Folding find(const Program& program, const std::vector<CommunicatorUse>& uses,
                      CollectiveLibrary& library, const std::vector<double>& slowness = {});

  /// Whether symmetry makes each stage one class.
  [[nodiscard]] bool by_stage() const { return class_of_rank_.empty(); }
  [[nodiscard]] const std::vector<RankClass>& rank_classes() const { return rank_classes_; }
  [[nodiscard]] int class_of(Rank rank) const {
    return by_stage() ? rank / stage_stride_ % length(rank_classes_) : class_of_rank_[rank];
  }

  [[nodiscard]] const std::vector<int>& link_class_sizes() const { return link_class_sizes_; }
  /// `link` is the link's number in the cluster.
  [[nodiscard]] int class_of_link(const Topology& topology, int link) const {
    if (link < length(class_of_link_)) return class_of_link_[link];
    const int links = length(topology.links());
    const int domain = (link - topology.switch_links()) / links;
    const Link& info = topology.links()[(link - topology.switch_links()) % links];
    return class_of(domain * topology.fabric().domain_size + info.npu) * ports_ + info.port;
  }

 private:
  /// One class for each stage. It has no table of ranks, so its cost doesn't grow with the cluster.
  static Folding of_stages(const Program& program, const Topology& topology);
  /// `colours` holds the ranks' colours, followed by the links'.
  static Folding of_colours(const std::vector<int>& colours, int ranks);

  std::vector<RankClass> rank_classes_;
  std::vector<int> link_class_sizes_;
  std::vector<int> class_of_rank_;
  /// If each stage is one class, this covers only the links between switches.
  std::vector<int> class_of_link_;
  int stage_stride_ = 1;
  int ports_ = 0;
};

}  // namespace stepcast
