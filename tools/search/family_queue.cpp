#include "tools/search/family_queue.h"

#include <numeric>

#include "core/parallel.h"
#include "tools/search/families.h"

namespace stepcast {
namespace {

/// A round's size doesn't depend on the number of threads, so that pruning doesn't either.
constexpr int max_round_families = 16;

}  // namespace

FamilyQueue::FamilyQueue(const SearchSpace& space, FamilyBounds* bounds,
                         const std::set<int>& device_counts, int jobs)
    : space_(space), bounds_(bounds), jobs_(jobs) {
  for (const int devices : device_counts) {
    const Objective& score =
        scores_.try_emplace(devices, space.given(), devices, space.batch_of({})).first->second;
    counts_.emplace(bounds != nullptr ? score.lower_bound(bounds->on_devices(devices)) : 0,
                    devices);
  }
}

void FamilyQueue::list_next_count(double cutoff) {
  const int devices = counts_.top().second;
  counts_.pop();
  std::vector<int> added;
  for (const Changes& family : list_families(space_, devices)) {
    Entry& entry = entries_.emplace_back(
        Entry{.devices = devices,
              .place = length(added),
              .batch = space_.batch_of(family),
              .layouts = devices == space_.devices() ? space_.count_layouts(family) : 0,
              .bound = bounds_ != nullptr ? bounds_->of(family) : FamilyBound()});
    entry.changes.reserve(family.size());
    for (const auto& change : family) {
      const auto [known, is_new] = index_of_change_.try_emplace(change, length(changes_));
      if (is_new) changes_.push_back(&known->first);
      entry.changes.push_back(known->second);
    }
    layouts_left_ += entry.layouts;
    added.push_back(length(entries_) - 1);
  }
  queue(added, cutoff);
}

void FamilyQueue::queue(const std::vector<int>& indices, double cutoff) {
  std::vector<double> seconds(indices.size());
  const auto bound = [&](int place) {
    const Entry& entry = entries_[indices[place]];
    seconds[place] =
        entry.counts_memory ? entry.bound.of_fitting_layouts() : entry.bound.of_compute();
  };
  if (bounds_ != nullptr) for_each_index(length(indices), bound, jobs_);
  for (int place = 0; place < length(indices); ++place) {
    const Entry& entry = entries_[indices[place]];
    if (seconds[place] == HUGE_VAL) {
      too_large_.push_back(indices[place]);
      layouts_too_large_ += entry.layouts;
      continue;
    }
    const double with_given_batch = seconds[place] * space_.batch_of({}) / entry.batch;
    const double score =
        bounds_ == nullptr
            ? 0
            : scores_.at(entry.devices)
                  .lower_bound(std::max(with_given_batch, bounds_->on_devices(entry.devices)));
    if (score <= cutoff) listed_.emplace(score, indices[place]);
  }
}

LayoutFamily FamilyQueue::take_entry(int index) {
  const Entry& entry = entries_[index];
  LayoutFamily family{{}, entry.devices, entry.place, entry.bound};
  for (const int change : entry.changes)
    family.changes.insert(family.changes.end(), *changes_[change]);
  layouts_left_ -= entry.layouts;
  return family;
}

std::vector<LayoutFamily> FamilyQueue::take(double limit, double cutoff) {
  std::vector<LayoutFamily> round;
  while (round.empty()) {
    const double next_listed = listed_.empty() ? limit : std::min(limit, listed_.top().first);
    if (!counts_.empty() && counts_.top().first <= next_listed) {
      list_next_count(cutoff);
      continue;
    }
    std::vector<int> tightened;
    for (; !listed_.empty() && listed_.top().first <= limit &&
           length(round) + length(tightened) < max_round_families;
         listed_.pop()) {
      const int index = listed_.top().second;
      if (bounds_ == nullptr || std::exchange(entries_[index].counts_memory, true)) {
        round.push_back(take_entry(index));
      } else {
        tightened.push_back(index);
      }
    }
    if (tightened.empty()) break;
    queue(tightened, cutoff);
  }
  return round;
}

std::vector<LayoutFamily> FamilyQueue::take_too_large() {
  std::vector<LayoutFamily> round;
  for (; !too_large_.empty() && length(round) < max_round_families; too_large_.pop_front()) {
    layouts_too_large_ -= entries_[too_large_.front()].layouts;
    round.push_back(take_entry(too_large_.front()));
  }
  return round;
}

}  // namespace stepcast
