#pragma once

#include <map>
#include <unordered_map>

#include "collectives/algorithms.h"
#include "collectives/grid_plans.h"
#include "collectives/tuning.h"
#include "core/token_dispatch.h"

namespace stepcast {

/// `ideal` has every algorithm but NVLS, with no protocol overhead. `nccl` has only NCCL's
/// algorithms, with its protocols. `xla` has rings along all of a torus's axes, and goes between
/// slices with each rank's own part.
enum class LibraryKind : std::uint8_t { ideal, nccl, xla };
template <>
inline constexpr auto enum_names<LibraryKind> = std::array{"ideal", "nccl", "xla"};

struct CollectiveOptions {
  /// The algorithm that the user named for a kind. Other kinds take their fastest.
  std::map<CollectiveKind, Algorithm> algorithms;
  LibraryKind library = LibraryKind::ideal;
  Tuning tuning;
  /// On a grid, only these options apply.
  GridOptions grid;

  bool operator==(const CollectiveOptions&) const = default;
};

/// Models NCCL's tuner: picks an algorithm and a protocol for each call, and caches the plans.
class CollectiveLibrary {
 public:
  struct Choice {
    Algorithm algorithm = Algorithm::ring;
    std::string_view protocol;
    /// Includes the overhead. Valid as long as the library.
    const Plan* plan = nullptr;
  };

  CollectiveLibrary(const Topology& topology, CollectiveOptions options)
      : topology_(topology), options_(std::move(options)) {}

  [[nodiscard]] const Topology& topology() const { return topology_; }
  [[nodiscard]] const CollectiveOptions& options() const { return options_; }
  [[nodiscard]] int planned_shapes() const { return length(plans_); }

  /// Throws an InputError if the algorithm that the user named doesn't exist for this kind.
  Choice choose(CollectiveKind kind, const GroupShape& group, Bytes bytes,
                const TokenDispatch& dispatch = {});

 private:
  struct Candidate {
    Algorithm algorithm;
    Protocol protocol;
    Plan plan;
  };
  using Candidates = std::vector<Candidate>;

  [[nodiscard]] std::vector<Algorithm> algorithms_to_try(CollectiveKind kind,
                                                         const GroupShape& group) const;
  void tune(Candidate& candidate, CollectiveKind kind, const GroupShape& group) const;
  [[nodiscard]] Candidates plan_candidates(CollectiveKind kind, const GroupShape& group,
                                           const TokenDispatch& dispatch, Bytes bytes) const;

  const Topology& topology_;
  CollectiveOptions options_;
  std::unordered_map<GroupShape,
                     std::map<std::tuple<CollectiveKind, TokenDispatch, Bytes>, Candidates>,
                     GroupShape::Hash>
      plans_;
};

}  // namespace stepcast
