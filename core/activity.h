#pragma once

#include <atomic>
#include <chrono>
#include <cstdint>
#include <mutex>
#include <string>
#include <vector>

namespace stepcast {

class ActivityLog;

/// Names, while it lives, a piece of work that may take long. It costs next to nothing unless its
/// thread has an ActivityLog. Any thread may count.
class Activity {
 public:
  /// `what` must be a literal. It is a phrase such as "routing the collectives" or, for work that
  /// is counted, a unit such as "rows".
  explicit Activity(const char* what, std::int64_t total = 0);
  Activity(const Activity&) = delete;
  Activity& operator=(const Activity&) = delete;
  ~Activity();

  void count_one();
  void count(std::int64_t done);
  /// For work whose total is known only later.
  void count(std::int64_t done, std::int64_t total);
  /// Likewise. So much was done by an earlier attempt.
  void resume(std::int64_t done, std::int64_t total);

 private:
  friend class ActivityLog;

  void note_time();

  const char* what_;
  ActivityLog* log_;
  std::chrono::steady_clock::time_point start_;
  std::atomic<std::int64_t> done_ = 0;
  std::atomic<std::int64_t> done_at_start_ = 0;
  std::atomic<std::int64_t> total_;
  std::atomic<double> seconds_at_count_ = 0;
};

/// Keeps the activities of the thread that makes it, so that another thread can report them.
class ActivityLog {
 public:
  struct Entry {
    std::string what;
    std::int64_t done = 0;
    /// 0 if the work isn't counted.
    std::int64_t total = 0;
    /// It says nothing about the speed.
    std::int64_t done_at_start = 0;
    double seconds = 0;
    /// Those that `done` took.
    double seconds_at_count = 0;
  };

  ActivityLog();
  ActivityLog(const ActivityLog&) = delete;
  ActivityLog& operator=(const ActivityLog&) = delete;
  ~ActivityLog();

  /// Those under way, the outermost first.
  [[nodiscard]] std::vector<Entry> entries() const;

 private:
  friend class Activity;

  ActivityLog* outer_;
  mutable std::mutex turn_;
  std::vector<const Activity*> activities_;
};

}  // namespace stepcast
