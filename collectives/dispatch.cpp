#include "collectives/dispatch.h"

#include <algorithm>
#include <cmath>

#include "collectives/traffic.h"

namespace stepcast {
namespace {

/// docs/how-it-works/experts.md derives these from the libraries' published rates.
struct DispatchRates {
  /// The share of a collective's scale-up rate that it reaches.
  double scale_up_speed = 1;
  /// What one multiprocessor delivers within one domain, and if it also forwards between domains.
  Bandwidth within_domain;
  Bandwidth across_domains;
};
constexpr DispatchRates deepep_rates{0.76, {16.3e9}, {11e9}};
constexpr DispatchRates hybridep_rates{1, {33e9}, {33e9}};

/// The kernels that exchange the token counts first.
constexpr Duration dispatch_start = 50_us;

/// The probability that `draws` of `all`, without replacement, miss `some` given ones.
double share_missing(double all, double some, int draws) {
  double share = 1;
  for (int draw = 0; draw < draws && share > 0; ++draw)
    share *= std::max(0.0, all - some - draw) / (all - draw);
  return share;
}

}  // namespace

double share_reaching(const TokenDispatch& dispatch, int parts) {
  const int groups = dispatch.groups;
  const int chosen = dispatch.top_groups;
  const int spanned = std::max(1, static_cast<int>(std::lround(1.0 * groups / parts)));
  const double in_each = 1.0 * dispatch.experts / parts / spanned;
  const double eligible = 1.0 * dispatch.experts / groups * chosen;

  // By number: the probability that so many of the part's groups are among the chosen.
  std::vector<double> hits{1};
  for (int draw = 0; draw < chosen; ++draw) {
    hits.push_back(0);
    for (int count = draw; count >= 0; --count) {
      const double hit = hits[count] * std::max(0, spanned - count) / (groups - draw);
      hits[count + 1] += hit;
      hits[count] -= hit;
    }
  }
  double share = 0;
  for (int count = 1; count < length(hits); ++count)
    share += hits[count] * (1 - share_missing(eligible, count * in_each, dispatch.top_k));
  return share;
}

Plan plan_dispatch(const TokenDispatch& dispatch, const GroupShape& group, const Topology& topology,
                   bool has_losses) {
  if (group.ranks == 1) return {};
  const DispatchRates& rates =
      dispatch.dispatcher == Dispatcher::deepep ? deepep_rates : hybridep_rates;
  const bool crosses = group.domains > 1;
  // As multiples of the size, which holds top_k copies of each token.
  const double to_a_rank = share_reaching(dispatch, group.ranks) / dispatch.top_k;
  const double to_a_domain = share_reaching(dispatch, group.domains) / dispatch.top_k;

  std::vector<DomainTraffic> footprints;
  Duration hop;
  for (const Footprint& footprint : group.footprints) {
    DomainTraffic& domain = footprints.emplace_back(topology, footprint.positions, Duration());
    if (has_losses) domain.set_speed(rates.scale_up_speed);
    // Each member passes on its share of the tokens of all the group's ranks.
    hop = std::max(hop, domain.exchange(to_a_rank * group.ranks / domain.members()));
    domain.use_nics(to_a_domain * (group.domains - 1));
  }
  PlanPhase phase =
      make_phase(topology, footprints, crosses ? hop + topology.fabric().scale_out.latency : hop);
  phase.scale_out = {ScaleOutTraffic::Pattern::rails, crosses ? 1 : 0};
  if (has_losses) {
    const Bandwidth each = crosses ? rates.across_domains : rates.within_domain;
    phase.seconds_per_byte =
        std::max(phase.seconds_per_byte,
                 to_a_rank * group.ranks / each.per_second / dispatch.multiprocessors);
    phase.latency += dispatch_start;
  }
  return {{phase}};
}

}  // namespace stepcast
