#include "collectives/library.h"

#include <algorithm>
#include <cmath>

#include "collectives/dispatch.h"
#include "collectives/nccl.h"
#include "core/error.h"
#include "core/lists.h"

namespace stepcast {
namespace {

using Kind = CollectiveKind;

}  // namespace

std::vector<Algorithm> CollectiveLibrary::algorithms_to_try(Kind kind,
                                                            const GroupShape& group) const {
  const bool switch_reduces =
      options_.tuning.nvls_speed > 0 && topology_.fabric().wiring == Wiring::switched;
  if (const auto named = options_.algorithms.find(kind); named != options_.algorithms.end()) {
    require_algorithm(named->second, kind);
    if (named->second == Algorithm::nvls && !switch_reduces) {
      throw InputError(
          "nvls needs a switch that reduces. Set cluster.scale_up.nvls_efficiency, or use another "
          "algorithm.");
    }
    if (named->second == Algorithm::nvls && kind != Kind::all_reduce && group.domains > 1)
      return {Algorithm::ring};
    return {named->second};
  }
  if (options_.library == LibraryKind::nccl)
    return nccl_algorithms(kind, group, topology_.fabric(), switch_reduces);
  std::vector<Algorithm> algorithms = algorithms_for(kind);
  if (options_.library == LibraryKind::xla) {
    // Within one slice, `hierarchical` is a ring, or a direct all-to-all.
    return {contains(algorithms, Algorithm::hierarchical) ? Algorithm::hierarchical
                                                          : algorithms.front()};
  }
  std::erase(algorithms, Algorithm::nvls);
  return algorithms;
}

void CollectiveLibrary::tune(Candidate& candidate, Kind kind, const GroupShape& group) const {
  const Tuning& tuning = options_.tuning;
  std::vector<PlanPhase>& phases = candidate.plan.phases;
  if (phases.empty()) return;
  const bool in_one_domain = group.domains == 1;
  const bool copies_own_part = in_one_domain && candidate.algorithm != Algorithm::nvls &&
                               kind != Kind::send && kind != Kind::send_recv;
  if (copies_own_part) {
    phases.front().seconds_per_byte +=
        tuning.copy_cost / group.ranks / topology_.fabric().scale_up.bandwidth.per_second;
  }
  const Protocol& protocol = candidate.protocol;
  const double speed =
      protocol.speed * (candidate.algorithm == Algorithm::tree ? tuning.tree_speed : 1);
  double seconds_per_byte = 0;
  for (const PlanPhase& phase : phases) seconds_per_byte += phase.seconds_per_byte;
  const std::optional<Bandwidth>& cap = protocol.max_bus_bandwidth;
  const double capped =
      cap ? bus_factor(kind, group.ranks) / cap->per_second / seconds_per_byte : 0;
  for (PlanPhase& phase : phases) {
    phase.seconds_per_byte =
        std::max(phase.seconds_per_byte / speed, phase.seconds_per_byte * capped);
    phase.fill_seconds =
        in_seconds(phase.latency) * (in_one_domain ? tuning.scale_up_fill : tuning.scale_out_fill);
  }
  if (options_.library == LibraryKind::nccl && candidate.algorithm == Algorithm::nvls &&
      prefers_nvls(kind, group, topology_.fabric(), true))
    add_nvls_pipeline(phases.front(), group, topology_.fabric(), tuning.tree_speed);
  phases.front().latency += tuning.overhead + protocol.start;
  if (!in_one_domain) phases.front().latency += tuning.scale_out_overhead;
}

CollectiveLibrary::Candidates CollectiveLibrary::plan_candidates(Kind kind, const GroupShape& group,
                                                                 const TokenDispatch& dispatch,
                                                                 Bytes bytes) const {
  if (topology_.grid() != nullptr)
    return {{Algorithm::hierarchical, ideal_protocol,
             plan_on_grid(kind, group, topology_, options_.grid, bytes)}};
  if (deduplicates(dispatch.dispatcher)) {
    return {{Algorithm::hierarchical,
             {name_of(dispatch.dispatcher)},
             plan_dispatch(dispatch, group, topology_, options_.library != LibraryKind::ideal)}};
  }
  Candidates candidates;
  for (const Algorithm algorithm : algorithms_to_try(kind, group)) {
    const std::vector<Protocol> protocols =
        options_.library == LibraryKind::nccl
            ? nccl_protocols(algorithm, kind, group, topology_.fabric(),
                             options_.tuning.nvls_speed > 0)
            : std::vector{ideal_protocol};
    for (const Protocol& protocol : protocols) {
      candidates.push_back({algorithm, protocol,
                            plan_collective(algorithm, kind, group, topology_, protocol,
                                            options_.tuning.nvls_speed)});
      tune(candidates.back(), kind, group);
    }
  }
  return candidates;
}

CollectiveLibrary::Choice CollectiveLibrary::choose(Kind kind, const GroupShape& group, Bytes bytes,
                                                    const TokenDispatch& dispatch) {
  Candidates& candidates =
      plans_[group][{kind, dispatch, options_.grid.chunks > 1 ? bytes : Bytes()}];
  if (candidates.empty()) candidates = plan_candidates(kind, group, dispatch, bytes);
  const auto fastest = std::ranges::min_element(candidates, {}, [&](const Candidate& candidate) {
    return std::round(candidate.plan.seconds(bytes) * picoseconds_per_second);
  });
  return {fastest->algorithm, fastest->protocol.name, &fastest->plan};
}

}  // namespace stepcast
