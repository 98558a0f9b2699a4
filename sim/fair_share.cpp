#include "sim/fair_share.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include "core/integers.h"

namespace stepcast {

Fraction to_fraction(double share) {
  return std::max<Fraction>(1, std::llround(share * whole_share));
}

FairShare::FairShare(int links, int activities) : links_(links), activities_(activities) {}

void FairShare::add(int activity, std::span<const Load> loads) {
  activities_[activity].loads = loads;
  for (const Load& load : loads) {
    links_[load.link].users.push_back(activity);
    affect(load.link);
  }
}

void FairShare::remove(int activity) {
  for (const Load& load : activities_[activity].loads) {
    std::erase(links_[load.link].users, activity);
    if (!links_[load.link].users.empty()) affect(load.link);
  }
}

void FairShare::affect(int link) {
  if (links_[link].affected) return;
  links_[link].affected = true;
  links_[link].room = whole_share * whole_share;
  links_[link].rising = 0;
  affected_links_.push_back(link);
}

void FairShare::spread_to_neighbours() {
  for (int next = 0; next < length(affected_links_); ++next) {
    for (const int user : links_[affected_links_[next]].users) {
      Activity& activity = activities_[user];
      if (activity.affected) continue;
      activity.affected = true;
      affected_activities_.push_back(user);
      for (const Load& load : activity.loads) {
        affect(load.link);
        links_[load.link].rising += load.share;
      }
    }
  }
}

Fraction FairShare::limit_of(int link) const {
  const Link& own = links_[link];
  return own.rising <= own.room >> fraction_bits ? whole_share : own.room / own.rising;
}

void FairShare::queue_limit(int link) {
  const Fraction limit = limit_of(link);
  if (limit == whole_share) return;
  limits_.emplace_back(limit, link);
  std::ranges::push_heap(limits_, std::greater());
}

void FairShare::raise_to_next_limit() {
  const Fraction level = limits_.front().first;
  // All are found before any is booked, so that the links' order plays no part.
  stopping_.clear();
  while (!limits_.empty() && limits_.front().first == level) {
    std::ranges::pop_heap(limits_, std::greater());
    const int link = limits_.back().second;
    limits_.pop_back();
    if (limit_of(link) != level) {
      queue_limit(link);
      continue;
    }
    for (const int user : links_[link].users) {
      if (std::exchange(activities_[user].affected, false)) stopping_.push_back(user);
    }
  }
  for (const int user : stopping_) {
    activities_[user].speed = level;
    for (const Load& load : activities_[user].loads) {
      links_[load.link].room -= load.share * level;
      links_[load.link].rising -= load.share;
    }
  }
}

const std::vector<int>& FairShare::solve() {
  affected_activities_.clear();
  spread_to_neighbours();
  for (const int link : affected_links_) queue_limit(link);
  while (!limits_.empty()) raise_to_next_limit();
  for (const int user : affected_activities_) {
    if (std::exchange(activities_[user].affected, false)) activities_[user].speed = whole_share;
  }
  for (const int link : affected_links_) links_[link].affected = false;
  affected_links_.clear();
  return affected_activities_;
}

}  // namespace stepcast
