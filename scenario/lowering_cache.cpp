#include "scenario/lowering_cache.h"

#include <algorithm>

namespace stepcast {
namespace {

/// Each holds up to about a megabyte.
constexpr std::size_t most_lowerings = 256;

}  // namespace

LoweringCache::Entry LoweringCache::of(const Job& job) {
  Job part = lowered_part(job);
  std::unique_lock lock(turn_);
  const auto known = std::ranges::find(entries_, part, &std::pair<Job, Entry>::first);
  if (known != entries_.end()) return known->second;

  // Two threads may now lower the same job, which is better than that all wait for one.
  lock.unlock();
  Entry entry{std::make_shared<const Lowering>(job), count_totals(job)};
  // Sheets and plans are read anew for each scenario, and compare by their addresses.
  if (job.model.sheets || job.layout.plan) return entry;
  lock.lock();
  if (entries_.size() == most_lowerings) entries_.pop_front();
  entries_.emplace_back(std::move(part), entry);
  return entry;
}

}  // namespace stepcast
