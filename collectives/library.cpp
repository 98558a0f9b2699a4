#include "collectives/library.h"

#include <algorithm>
#include <cmath>
#include <span>

#include "core/error.h"

namespace stepcast {
namespace {

using Kind = CollectiveKind;

std::vector<Algorithm> algorithms_of_nccl(Kind kind, const GroupShape& group) {
  using A = Algorithm;
  const bool spans_domains = group.domains > 1;
  if (kind == Kind::all_reduce)
    return spans_domains ? std::vector{A::ring, A::tree, A::nvls} : std::vector{A::ring, A::nvls};
  // PAT has halving and doubling's steps and bytes, and is on only with one rank in each node.
  if ((kind == Kind::all_gather || kind == Kind::reduce_scatter) && group.domains == group.ranks)
    return {A::ring, A::halving_doubling};
  return {algorithms_for(kind).front()};
}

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
    return {named->second};
  }
  const bool is_nccl = options_.library == LibraryKind::nccl;
  std::vector<Algorithm> algorithms =
      is_nccl ? algorithms_of_nccl(kind, group) : algorithms_for(kind);
  if (!is_nccl || !switch_reduces || group.domains == group.ranks)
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
  const double speed = candidate.protocol->payload *
                       (candidate.algorithm == Algorithm::tree ? tuning.tree_speed : 1);
  for (PlanPhase& phase : phases) {
    phase.seconds_per_byte /= speed;
    phase.fill_seconds =
        in_seconds(phase.latency) * (in_one_domain ? tuning.scale_up_fill : tuning.scale_out_fill);
  }
  phases.front().latency += tuning.overhead + candidate.protocol->start;
  if (!in_one_domain) phases.front().latency += tuning.scale_out_overhead;
}

CollectiveLibrary::Candidates CollectiveLibrary::plan_candidates(Kind kind,
                                                                 const GroupShape& group) const {
  if (topology_.grid() != nullptr)
    return {{Algorithm::hierarchical, &bare_protocol,
             plan_on_grid(kind, group, topology_, options_.grid)}};
  Candidates candidates;
  for (const Algorithm algorithm : algorithms_to_try(kind, group)) {
    std::span<const Protocol> protocols(&bare_protocol, 1);
    if (options_.library == LibraryKind::nccl) {
      protocols = nccl_protocols;
      if (algorithm == Algorithm::nvls) protocols = {&nvls_protocol, 1};
    }
    for (const Protocol& protocol : protocols) {
      candidates.push_back({algorithm, &protocol,
                            plan_collective(algorithm, kind, group, topology_, protocol,
                                            options_.tuning.nvls_speed)});
      tune(candidates.back(), kind, group);
    }
  }
  return candidates;
}

CollectiveLibrary::Choice CollectiveLibrary::choose(Kind kind, const GroupShape& group,
                                                    Bytes bytes) {
  Candidates& candidates = plans_[group][kind];
  if (candidates.empty()) candidates = plan_candidates(kind, group);
  const auto fastest = std::ranges::min_element(candidates, {}, [&](const Candidate& candidate) {
    return std::round(candidate.plan.seconds(bytes) * picoseconds_per_second);
  });
  return {fastest->algorithm, fastest->protocol->name, &fastest->plan};
}

}  // namespace stepcast
