#pragma once

#include <map>
#include <unordered_map>

#include "collectives/algorithms.h"

namespace stepcast {

struct CollectiveOptions {
  /// The algorithm that the user named for a kind. Other kinds take their fastest.
  std::map<CollectiveKind, Algorithm> algorithms;
  /// What every call costs before its first hop.
  Duration overhead;
};

/// Plays the part of NCCL: picks an algorithm for each call, and remembers the plans it made.
class CollectiveLibrary {
 public:
  struct Choice {
    Algorithm algorithm = Algorithm::ring;
    /// Includes the overhead. Valid as long as the library.
    const Plan* plan = nullptr;
  };

  CollectiveLibrary(const Topology& topology, CollectiveOptions options)
      : topology_(topology), options_(std::move(options)) {}

  [[nodiscard]] const Topology& topology() const { return topology_; }

  /// Throws an InputError if the algorithm that the user named doesn't exist for this kind.
  Choice choose(CollectiveKind kind, const GroupShape& group, Bytes bytes);

 private:
  using Candidates = std::vector<std::pair<Algorithm, Plan>>;

  [[nodiscard]] Candidates plan_candidates(CollectiveKind kind, const GroupShape& group) const;

  const Topology& topology_;
  CollectiveOptions options_;
  std::unordered_map<GroupShape, std::map<CollectiveKind, Candidates>, GroupShape::Hash> plans_;
};

}  // namespace stepcast
