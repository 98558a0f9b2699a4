#include "sim/fair_share.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include "core/integers.h"

namespace stepcast {

Fraction to_fraction(double share) {
  return std::max<Fraction>(1, std::llround(share * whole_share));
}

Fraction speed_alone(std::span<const Load> loads) {
  Fraction heaviest = whole_share;
  for (const Load& load : loads) heaviest = std::max(heaviest, load.share);
  if (heaviest > whole_share * whole_share) throw_overflow();
  return whole_share * whole_share / heaviest;
}

void FairShare::add(int activity, std::span<const Load> loads) {
  if (activity >= length(activities_)) activities_.resize(activity + 1);
  activities_[activity].loads = loads;
  added_.push_back(activity);
  for (const Load& load : loads) {
    Link& link = links_[load.link];
    link.users.push_back({activity, load.share});
    link.demand += load.share;
    if (link.demand > whole_share)
      lowest_change_ = std::min(lowest_change_, whole_share * whole_share / link.demand);
  }
}

void FairShare::remove(int activity) {
  lowest_change_ = std::min(lowest_change_, activities_[activity].speed);
  for (const Load& load : std::exchange(activities_[activity].loads, {})) {
    Link& link = links_[load.link];
    *std::ranges::find(link.users, activity, &User::activity) = link.users.back();
    link.users.pop_back();
    if (link.demand > whole_share) affect(load.link);
    link.demand -= load.share;
  }
}

void FairShare::affect(int link) {
  if (links_[link].affected) return;
  links_[link].affected = true;
  links_[link].room = whole_share * whole_share;
  links_[link].rising = 0;
  affected_links_.push_back(link);
}

void FairShare::affect_user(int activity) {
  if (std::exchange(activities_[activity].affected, true)) return;
  affected_activities_.push_back(activity);
  for (const Load& load : activities_[activity].loads) {
    if (links_[load.link].demand <= whole_share) continue;
    affect(load.link);
    links_[load.link].rising += load.share;
  }
}

void FairShare::spread_to_neighbours() {
  for (const int activity : added_) affect_user(activity);
  added_.clear();
  for (int next = 0; next < length(affected_links_); ++next) {
    Link& link = links_[affected_links_[next]];
    for (const auto [user, share] : link.users) {
      const Activity& activity = activities_[user];
      if (activity.affected) continue;
      if (activity.speed < lowest_change_) {
        link.room -= share * activity.speed;
      } else {
        affect_user(user);
      }
    }
  }
  lowest_change_ = whole_share;
}

Fraction FairShare::limit_of(int link) const {
  const Link& own = links_[link];
  return own.rising <= own.room >> fraction_bits ? whole_share : own.room / own.rising;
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
    for (const auto [user, share] : links_[link].users) {
      if (std::exchange(activities_[user].affected, false)) stopping_.push_back(user);
    }
  }
  for (const int user : stopping_) {
    activities_[user].speed = level;
    for (const Load& load : activities_[user].loads) {
      if (links_[load.link].demand <= whole_share) continue;
      links_[load.link].room -= load.share * level;
      links_[load.link].rising -= load.share;
    }
  }
}

const std::vector<int>& FairShare::solve() {
  affected_activities_.clear();
  spread_to_neighbours();
  for (const int link : affected_links_) queue_limit(link);
  for (auto rising = affected_activities_.size(); rising > 0 && !limits_.empty();
       rising -= stopping_.size())
    raise_to_next_limit();
  limits_.clear();
  for (const int user : affected_activities_) {
    if (std::exchange(activities_[user].affected, false)) activities_[user].speed = whole_share;
  }
  for (const int link : affected_links_) links_[link].affected = false;
  affected_links_.clear();
  return affected_activities_;
}

}  // namespace stepcast
