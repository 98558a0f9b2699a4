#include "tools/search/fewer_devices.h"

namespace stepcast {
namespace {

/// A round's size doesn't depend on the number of threads, so that pruning doesn't either.
constexpr int max_round_families = 16;

}  // namespace

FewerDevices::FewerDevices(const SearchSpace& space, StateBound& state, int min_devices,
                           bool bounded)
    : space_(space), bounded_(bounded), bounds_(space, state) {
  for (const int devices : space.smaller_counts()) {
    if (devices < min_devices) continue;
    const Objective& score =
        scores_.try_emplace(devices, space.given(), devices, space.batch_of({})).first->second;
    counts_.emplace(bounded ? score.lower_bound(bounds_.on_devices(devices)) : 0, devices);
  }
}

void FewerDevices::add_lowered(const LayoutFamily& family,
                               const std::vector<Candidate>& candidates) {
  const std::string series = FamilyBounds::series_of(family.changes);
  for (const Candidate& each : candidates) {
    if (!each.error.empty()) continue;
    bounds_.add(series, each.changes,
                each.modules.empty() ? nullptr : each.modules.begin()->second.get());
  }
}

double FewerDevices::score_bound(const LayoutFamily& family) const {
  if (!bounded_) return 0;
  return scores_.at(family.devices)
      .lower_bound(std::max(bounds_.of_family(family.changes), bounds_.on_devices(family.devices)));
}

void FewerDevices::list_next_count(double cutoff) {
  const int devices = counts_.top().second;
  counts_.pop();
  if (bounded_ && !bounds_.may_fit_on(devices)) return;
  int place = 0;
  for (Changes& changes : space_.families(devices)) {
    LayoutFamily family{std::move(changes), devices, place++};
    const double bound = score_bound(family);
    if (bound > cutoff) continue;
    listed_.emplace(bound, length(families_));
    families_.push_back(std::move(family));
  }
}

std::vector<LayoutFamily> FewerDevices::take(double limit, double cutoff) {
  std::vector<LayoutFamily> round;
  std::set<std::string> series;
  // One family of a series is lowered in a round, since that may rule out the others.
  std::vector<BoundQueue::value_type> deferred;
  while (length(round) < max_round_families) {
    const double next_listed = listed_.empty() ? limit : std::min(limit, listed_.top().first);
    if (round.empty() && !counts_.empty() && counts_.top().first <= next_listed) {
      list_next_count(cutoff);
      continue;
    }
    if (listed_.empty() || listed_.top().first > limit) break;
    const auto [queued_bound, index] = listed_.top();
    listed_.pop();
    LayoutFamily& family = families_[index];
    if (const double bound = score_bound(family); bound > queued_bound) {
      listed_.emplace(bound, index);
    } else if (bounded_ && !bounds_.may_fit(family.changes)) {
      family = {};
    } else if (series.insert(FamilyBounds::series_of(family.changes)).second) {
      round.push_back(std::move(family));
    } else {
      deferred.emplace_back(queued_bound, index);
      if (length(deferred) == max_round_families) break;
    }
  }
  for (const auto& entry : deferred) listed_.push(entry);
  return round;
}

}  // namespace stepcast
