#pragma once

#include <atomic>
#include <chrono>
#include <functional>
#include <stdexcept>
#include <utility>

namespace stepcast {

inline constexpr std::chrono::milliseconds poll_interval(50);

class ActivityLog;

/// What a command's work takes from its caller. `for_each_index` hands it on to other threads.
struct WorkContext {
  /// Null if nobody can cancel the work.
  const std::atomic<bool>* is_cancelled = nullptr;
  /// If false, no file exists, and none can be read or written.
  bool may_use_files = true;
  /// Called whenever the work looks whether it is cancelled, on this thread alone. May be null.
  const std::function<void()>* poll = nullptr;
  /// Lists the activities of this thread alone. May be null.
  ActivityLog* log = nullptr;

  static WorkContext& of_thread() {
    thread_local WorkContext context;
    return context;
  }
};

/// Replaces the thread's context while it lives.
class ScopedContext {
 public:
  explicit ScopedContext(const WorkContext& context)
      : outer_(std::exchange(WorkContext::of_thread(), context)) {}
  ScopedContext(const ScopedContext&) = delete;
  ScopedContext& operator=(const ScopedContext&) = delete;
  ~ScopedContext() { WorkContext::of_thread() = outer_; }

 private:
  WorkContext outer_;
};

class Cancelled : public std::runtime_error {
 public:
  Cancelled() : std::runtime_error("cancelled") {}
};

inline void throw_if_cancelled() {
  const WorkContext& context = WorkContext::of_thread();
  if (context.poll != nullptr) (*context.poll)();
  if (context.is_cancelled != nullptr && *context.is_cancelled) throw Cancelled();
}

}  // namespace stepcast
