#include "tools/search/fewer_devices.h"

namespace stepcast {
namespace {

/// It doesn't depend on the threads, so neither does what is pruned.
constexpr int most_families_in_a_round = 16;

}  // namespace

FewerDevices::FewerDevices(const SearchSpace& space, int fewest, bool bounded)
    : space_(space), bounded_(bounded), floors_(space) {
  for (const int devices : space.smaller_counts()) {
    if (devices < fewest) continue;
    const Objective& score = scores_.try_emplace(devices, space.given(), devices).first->second;
    counts_.emplace(bounded ? score.least(floors_.on_devices(devices)) : 0, devices);
  }
}

double FewerDevices::least_score(const LayoutFamily& family) const {
  if (!bounded_) return 0;
  return scores_.at(family.devices)
      .least(std::max(floors_.of_family(family.changes), floors_.on_devices(family.devices)));
}

void FewerDevices::list_next_count(double cutoff) {
  const int devices = counts_.top().second;
  counts_.pop();
  // Until a layout is known to be legal, the answer may be that none is, and not that none fits.
  if (bounded_ && floors_.has_met_a_legal_layout() && !floors_.may_fit_on(devices)) return;
  int place = 0;
  for (Changes& changes : space_.families(devices)) {
    LayoutFamily family{std::move(changes), devices, place++};
    const double least = least_score(family);
    if (least > cutoff) continue;
    listed_.emplace(least, length(families_));
    families_.push_back(std::move(family));
  }
}

std::vector<LayoutFamily> FewerDevices::take(double limit, double cutoff) {
  std::vector<LayoutFamily> round;
  std::set<std::string> kin;
  // They wait to see what is learnt from their kin in this round.
  std::vector<Waiting> held_back;
  while (length(round) < most_families_in_a_round) {
    const double next_listed = listed_.empty() ? limit : std::min(limit, listed_.top().first);
    if (round.empty() && !counts_.empty() && counts_.top().first <= next_listed) {
      list_next_count(cutoff);
      continue;
    }
    if (listed_.empty() || listed_.top().first > limit) break;
    const auto [earlier, index] = listed_.top();
    listed_.pop();
    LayoutFamily& family = families_[index];
    if (const double least = least_score(family); least > earlier) {
      listed_.emplace(least, index);
    } else if (bounded_ && !floors_.may_fit(family.changes)) {
      family = {};
    } else if (kin.insert(StepFloors::kin_of(family.changes)).second) {
      round.push_back(std::move(family));
    } else {
      held_back.emplace_back(earlier, index);
      if (length(held_back) == most_families_in_a_round) break;
    }
  }
  for (const Waiting& waiting : held_back) listed_.push(waiting);
  return round;
}

}  // namespace stepcast
