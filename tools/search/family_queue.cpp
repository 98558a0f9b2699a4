#include "tools/search/family_queue.h"

#include <numeric>

#include "core/parallel.h"

namespace stepcast {
namespace {

/// A round's size doesn't depend on the number of threads, so that pruning doesn't either.
constexpr int max_round_families = 32;
constexpr int max_round_bounds = 128;

}  // namespace

FamilyQueue::FamilyQueue(const SearchSpace& space, FamilyLister& lister, FamilyBounds* bounds,
                         const std::set<int>& device_counts, int jobs)
    : space_(space), lister_(lister), bounds_(bounds), jobs_(jobs) {
  for (const int devices : device_counts) {
    const Objective& score =
        scores_.try_emplace(devices, space.given(), devices, space.batch()).first->second;
    counts_.emplace(bounds != nullptr ? score.lower_bound(bounds->on_devices(devices)) : 0,
                    devices);
  }
}

void FamilyQueue::list_next_count(double cutoff) {
  const int devices = counts_.top().second;
  counts_.pop();
  std::vector<int> added;
  const std::vector<LayoutFamily> families = lister_.families(devices);
  if (bounds_ != nullptr) bounds_->prepare(families, jobs_);
  for (const LayoutFamily& family : families) {
    entries_.push_back(
        {family, length(added), bounds_ != nullptr ? bounds_->of(family) : FamilyBound()});
    layouts_left_ += layouts_of(family);
    added.push_back(length(entries_) - 1);
  }
  queue(added, cutoff);
}

void FamilyQueue::queue(const std::vector<int>& indices, double cutoff) {
  const auto bound = [&](int index) {
    QueuedFamily& entry = entries_[index];
    const double known = entry.seconds;
    entry.seconds = known > 0 ? std::max(known, entry.bound.of_fitting_layouts(known))
                              : entry.bound.of_compute();
    entry.is_tightest = entry.seconds == known;
  };
  // A thread takes a whole series, or it would wait for the other's lowering.
  std::map<const Series*, std::vector<int>> by_series;
  for (const int index : indices) by_series[entries_[index].bound.series()].push_back(index);
  std::vector<std::vector<int>> groups;
  groups.reserve(by_series.size());
  for (auto& entry : by_series) groups.push_back(std::move(entry.second));
  for_each_index(
      length(groups), [&](int group) { std::ranges::for_each(groups[group], bound); }, jobs_);
  for (const int index : indices) {
    const QueuedFamily& entry = entries_[index];
    if (entry.seconds == HUGE_VAL) {
      too_large_.push_back(index);
      layouts_too_large_ += layouts_of(entry);
      continue;
    }
    const double with_given_batch = entry.seconds * space_.batch() / entry.batch;
    const double score =
        bounds_ == nullptr
            ? 0
            : scores_.at(entry.devices)
                  .lower_bound(std::max(with_given_batch, bounds_->on_devices(entry.devices)));
    if (score <= cutoff) listed_.emplace(score, index);
  }
}

int FamilyQueue::layouts_of(const LayoutFamily& family) {
  if (family.devices < space_.devices()) return 0;
  const auto [known, is_new] = layouts_by_pp_.try_emplace(family.pp);
  if (is_new) known->second = space_.count_layouts(family.pp);
  return known->second;
}

QueuedFamily FamilyQueue::take_entry(int index) {
  layouts_left_ -= layouts_of(entries_[index]);
  return entries_[index];
}

std::vector<QueuedFamily> FamilyQueue::take(double due, double limit, double cutoff) {
  std::vector<QueuedFamily> round;
  // A round is filled up with families that are nearly due, so that threads have work to share.
  while (length(round) < max_round_families) {
    const double next_listed = listed_.empty() ? HUGE_VAL : listed_.top().first;
    const double reach = round.empty() ? due : limit;
    if (!counts_.empty() && counts_.top().first <= std::min(due, next_listed)) {
      list_next_count(cutoff);
      continue;
    }
    if (listed_.empty() || next_listed > reach) break;
    std::vector<int> tightened;
    for (; !listed_.empty() && listed_.top().first <= limit && length(round) < max_round_families &&
           length(tightened) < max_round_bounds;
         listed_.pop()) {
      const int index = listed_.top().second;
      if (bounds_ != nullptr && !entries_[index].is_tightest) {
        tightened.push_back(index);
      } else if (tightened.empty()) {
        round.push_back(take_entry(index));
      } else {
        break;
      }
    }
    queue(tightened, cutoff);
  }
  return round;
}

std::vector<QueuedFamily> FamilyQueue::take_too_large() {
  std::vector<QueuedFamily> round;
  for (; !too_large_.empty() && length(round) < max_round_families; too_large_.pop_front()) {
    layouts_too_large_ -= layouts_of(entries_[too_large_.front()]);
    round.push_back(take_entry(too_large_.front()));
  }
  return round;
}

}  // namespace stepcast
