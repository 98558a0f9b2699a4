#include "sim/fair_share.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include "core/integers.h"

namespace stepcast {

Fraction to_fraction(double share) {
  return std::max<Fraction>(1, std::llround(share * whole_share));
}

Fraction isolated_speed(std::span<const LinkLoad> loads) {
  Fraction heaviest = whole_share;
  for (const LinkLoad& load : loads) heaviest = std::max(heaviest, load.share);
  if (heaviest > whole_share * whole_share) throw_overflow();
  return whole_share * whole_share / heaviest;
}

void FairShare::add(int flow, std::span<const LinkLoad> loads) {
  if (links_.empty()) links_.resize(link_count_);
  if (flow >= length(flows_)) flows_.resize(flow + 1);
  flows_[flow].loads = loads;
  added_.push_back(flow);
  for (const LinkLoad& load : loads) {
    Link& link = links_[load.link];
    link.users.push_back({flow, load.share});
    link.demand += load.share;
    if (link.demand > whole_share)
      lowest_change_ = std::min(lowest_change_, whole_share * whole_share / link.demand);
  }
}

void FairShare::remove(int flow) {
  lowest_change_ = std::min(lowest_change_, flows_[flow].speed);
  for (const LinkLoad& load : std::exchange(flows_[flow].loads, {})) {
    Link& link = links_[load.link];
    *std::ranges::find(link.users, flow, &User::flow) = link.users.back();
    link.users.pop_back();
    if (link.demand > whole_share) affect(load.link);
    link.demand -= load.share;
  }
}

void FairShare::affect(int link) {
  if (links_[link].rising != unaffected) return;
  links_[link].residual = whole_share * whole_share;
  links_[link].rising = 0;
  affected_links_.push_back(link);
}

void FairShare::affect_user(int flow) {
  if (std::exchange(flows_[flow].affected, true)) return;
  affected_flows_.push_back(flow);
  for (const LinkLoad& load : flows_[flow].loads) {
    if (links_[load.link].demand <= whole_share) continue;
    affect(load.link);
    links_[load.link].rising += load.share;
  }
}

void FairShare::spread_to_neighbours() {
  for (const int flow : added_) affect_user(flow);
  added_.clear();
  for (int next = 0; next < length(affected_links_); ++next) {
    Link& link = links_[affected_links_[next]];
    for (const auto [user, share] : link.users) {
      const FlowState& flow = flows_[user];
      if (flow.affected) continue;
      if (flow.speed < lowest_change_) {
        link.residual -= share * flow.speed;
      } else {
        affect_user(user);
      }
    }
  }
  lowest_change_ = whole_share;
}

Fraction FairShare::limit_of(int link) const {
  const Link& own = links_[link];
  return own.rising <= own.residual >> fraction_bits ? whole_share : own.residual / own.rising;
}

void FairShare::queue_limit(int link) {
  const Fraction limit = limit_of(link);
  if (limit == whole_share) return;
  if (limit == 0) throw_overflow();
  limits_.emplace_back(limit, link);
  std::ranges::push_heap(limits_, std::greater());
}

void FairShare::raise_to_next_limit() {
  const Fraction level = limits_.front().first;
  // All the stopping flows are found before any link is updated, so that the links' order has no
  // effect.
  stopping_.clear();
  while (!limits_.empty() && limits_.front().first == level) {
    std::ranges::pop_heap(limits_, std::greater());
    const int link = limits_.back().second;
    limits_.pop_back();
    if (limit_of(link) != level) {
      queue_limit(link);
      continue;
    }
    for (const auto [user, share] : links_[link].users) {
      if (std::exchange(flows_[user].affected, false)) stopping_.push_back(user);
    }
  }
  for (const int user : stopping_) {
    flows_[user].speed = level;
    for (const LinkLoad& load : flows_[user].loads) {
      if (links_[load.link].demand <= whole_share) continue;
      links_[load.link].residual -= load.share * level;
      links_[load.link].rising -= load.share;
    }
  }
}

const std::vector<int>& FairShare::solve() {
  affected_flows_.clear();
  spread_to_neighbours();
  for (const int link : affected_links_) queue_limit(link);
  for (auto rising = affected_flows_.size(); rising > 0 && !limits_.empty();
       rising -= stopping_.size())
    raise_to_next_limit();
  limits_.clear();
  for (const int user : affected_flows_) {
    if (std::exchange(flows_[user].affected, false)) flows_[user].speed = whole_share;
  }
  for (const int link : affected_links_) links_[link].rising = unaffected;
  affected_links_.clear();
  return affected_flows_;
}

}  // namespace stepcast
