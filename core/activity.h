#pragma once

// Progress reporting: long-running code declares an Activity, and another thread polls the log.

#include <atomic>
#include <chrono>
#include <cstdint>
#include <mutex>
#include <string>
#include <vector>

#include "core/work_context.h"

namespace stepcast {

class Activity;

/// Registers the activities of the thread that constructs it.
class ActivityLog {
 public:
  struct Entry {
    std::string what;
    std::int64_t done = 0;
    std::int64_t total = 0;          ///< 0 if the activity isn't counted.
    std::int64_t done_at_start = 0;  ///< By an earlier attempt, so it says nothing about the speed.
    double seconds = 0;
    double seconds_at_count = 0;  ///< When `done` last changed.
  };

  ActivityLog();

  /// The activities in progress, the outermost first.
  [[nodiscard]] std::vector<Entry> entries() const;
  /// From any thread. Its activities then throw Cancelled when they start or update their count.
  void cancel() { is_cancelled_ = true; }

 private:
  friend class Activity;

  std::atomic<bool> is_cancelled_ = false;
  mutable std::mutex mutex_;
  std::vector<const Activity*> activities_;
  ScopedContext context_;
};

/// A scope that may take long. It is nearly free unless its thread has an ActivityLog. Any thread
/// may update its count.
class Activity {
 public:
  /// `what` must be a literal: a phrase such as "routing the collectives", or a unit such as
  /// "rows".
  explicit Activity(const char* what, std::int64_t total = 0);
  ~Activity();

  void count_one();
  void count(std::int64_t done);
  /// For an activity whose total is known only after it has started.
  void count(std::int64_t done, std::int64_t total) {
    count(done);
    total_ = total;
  }
  /// For an activity of which an earlier attempt has finished `done`.
  void resume(std::int64_t done, std::int64_t total) { count(done_at_start_ = done, total); }

 private:
  friend class ActivityLog;

  const char* what_;
  ActivityLog* log_;
  std::chrono::steady_clock::time_point start_;
  std::atomic<std::int64_t> done_ = 0;
  std::atomic<std::int64_t> done_at_start_ = 0;
  std::atomic<std::int64_t> total_;
  std::atomic<double> seconds_at_count_ = 0;
};

}  // namespace stepcast
