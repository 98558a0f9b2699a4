#include "core/activity.h"

#include <algorithm>

namespace stepcast {
namespace {

double seconds_since(std::chrono::steady_clock::time_point start) {
  return std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
}

}  // namespace

Activity::Activity(const char* what, std::int64_t total)
    : what_(what), log_(WorkContext::of_thread().log), total_(total) {
  throw_if_cancelled();
  if (log_ == nullptr) return;
  start_ = std::chrono::steady_clock::now();
  const std::scoped_lock lock(log_->mutex_);
  log_->activities_.push_back(this);
}

Activity::~Activity() {
  if (log_ == nullptr) return;
  const std::scoped_lock lock(log_->mutex_);
  std::erase(log_->activities_, this);
}

void Activity::count_one() {
  ++done_;
  throw_if_cancelled();
  if (log_ == nullptr) return;
  seconds_at_count_ = seconds_since(start_);
}

void Activity::count(std::int64_t done) {
  throw_if_cancelled();
  if (log_ == nullptr) return;
  if (done_.exchange(done) != done) seconds_at_count_ = seconds_since(start_);
}

ActivityLog::ActivityLog()
    : context_({.is_cancelled = &is_cancelled_,
                .may_use_files = WorkContext::of_thread().may_use_files,
                .log = this}) {}

std::vector<ActivityLog::Entry> ActivityLog::entries() const {
  const std::scoped_lock lock(mutex_);
  std::vector<Entry> entries;
  entries.reserve(activities_.size());
  for (const Activity* each : activities_) {
    const std::int64_t total = each->total_;
    entries.push_back({each->what_, std::clamp<std::int64_t>(each->done_, 0, total), total,
                       each->done_at_start_, seconds_since(each->start_), each->seconds_at_count_});
  }
  return entries;
}

}  // namespace stepcast
