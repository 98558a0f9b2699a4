#include "core/activity.h"

#include <algorithm>
#include <utility>

namespace stepcast {
namespace {

thread_local ActivityLog* log_of_thread = nullptr;

}  // namespace

Activity::Activity(const char* what, std::int64_t total)
    : what_(what), log_(log_of_thread), total_(total) {
  if (log_ == nullptr) return;
  start_ = std::chrono::steady_clock::now();
  const std::scoped_lock lock(log_->turn_);
  log_->activities_.push_back(this);
}

Activity::~Activity() {
  if (log_ == nullptr) return;
  const std::scoped_lock lock(log_->turn_);
  std::erase(log_->activities_, this);
}

void Activity::resume(std::int64_t done, std::int64_t total) {
  done_at_start_ = done;
  count(done, total);
}

ActivityLog::ActivityLog() : outer_(std::exchange(log_of_thread, this)) {}

ActivityLog::~ActivityLog() { log_of_thread = outer_; }

std::vector<ActivityLog::Entry> ActivityLog::entries() const {
  const std::scoped_lock lock(turn_);
  const auto now = std::chrono::steady_clock::now();
  std::vector<Entry> entries;
  entries.reserve(activities_.size());
  for (const Activity* each : activities_) {
    const std::int64_t total = each->total_;
    entries.push_back({each->what_, std::clamp<std::int64_t>(each->done_, 0, total), total,
                       each->done_at_start_,
                       std::chrono::duration<double>(now - each->start_).count()});
  }
  return entries;
}

}  // namespace stepcast
