#include "tools/search/bounds/pass_cache.h"

#include "scenario/allocator.h"
#include "workload/program/module_stages.h"

namespace stepcast {
namespace {

/// These take about 15 MB. Each search asks for the same jobs in much the same order, so a full
/// cache keeps the earliest.
constexpr int max_cached_tasks = 40'000;

}  // namespace

LoweredPasses::LoweredPasses(Job job) : job_(std::move(job)) {
  Modules modules = shard_modules(job_);
  // The optimizer accumulates a weight's gradients one by one, and then needs no sum of them.
  for (Graph& graph : modules) {
    std::erase_if(graph.ops, [](const Op& op) {
      return op.kind->is_sum && op.phase == Phase::weight_gradient;
    });
  }
  table_ = static_cast<const ModuleTable&>(modules);
  blocks_ = BlockLibrary(job_, modules, TensorNames::left_out);
  tp_buffer_ = stepcast::tp_buffer(job_, modules);
}

std::shared_ptr<const LoweredPasses> PassCache::of(const Job& job) {
  const std::array sizes{job.layout.tp, job.layout.sp, job.layout.ep, job.training.micro_batch};
  std::unique_lock lock(mutex_);
  for (auto [known, end] = entries_.equal_range(sizes); known != end; ++known) {
    if (known->second->job() == job) return known->second;
  }
  // Two threads may now lower the same job, which is better than making all wait for one.
  lock.unlock();
  auto lowered = std::make_shared<const LoweredPasses>(job);
  lock.lock();
  if (tasks_ < max_cached_tasks) {
    entries_.emplace(sizes, lowered);
    for (const Block& block : lowered->blocks().blocks()) tasks_ += length(block.tasks);
  }
  return lowered;
}

}  // namespace stepcast
