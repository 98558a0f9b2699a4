#include "scenario/lowering_cache.h"

#include <algorithm>

namespace stepcast {
namespace {

/// These take about 9 MB with their tensors and tasks. A job has a few hundred operators, or many
/// more with a long attention ring.
constexpr int max_cached_operators = 6000;

int operators_of(const LoweringCache::Entry& entry) {
  int count = 0;
  for (const Graph& graph : entry.lowering->modules()) count += length(graph.ops);
  return count;
}

}  // namespace

LoweringCache::Entry LoweringCache::of(const Job& job) {
  Job part = lowered_part(job);
  std::unique_lock lock(mutex_);
  const auto known = std::ranges::find(entries_, part, &std::pair<Job, Entry>::first);
  if (known != entries_.end()) {
    entries_.splice(entries_.begin(), entries_, known);
    return known->second;
  }

  // Two threads may now lower the same job, which is better than making all wait for one.
  lock.unlock();
  Entry entry{std::make_shared<const Lowering>(job), count_totals(job)};
  // Sheets and plans are read anew for each scenario, and compare by their addresses.
  if (job.model.sheets || job.layout.plan) return entry;
  lock.lock();
  entries_.emplace_front(std::move(part), entry);
  for (operators_ += operators_of(entry); operators_ > max_cached_operators && length(entries_) > 1;
       entries_.pop_back())
    operators_ -= operators_of(entries_.back().second);
  return entry;
}

}  // namespace stepcast
