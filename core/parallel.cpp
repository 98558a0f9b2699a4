#include "core/parallel.h"

#include <oneapi/tbb/parallel_for.h>
#include <oneapi/tbb/task_arena.h>

#include <exception>
#include <future>
#include <vector>

#include "core/activity.h"

#ifdef STEPCAST_TSAN
#include <sanitizer/tsan_interface.h>
#endif

namespace stepcast {
namespace {

/// Tells TSan of an order that it can't see, because the TBB library isn't built for it. So that
/// TBB's templates raise no false alarm either, this file isn't instrumented.
class HappensBefore {
 public:
#ifdef STEPCAST_TSAN
  void release() { __tsan_release(this); }
  void acquire() { __tsan_acquire(this); }
#else
  void release() {}
  void acquire() {}
#endif
};

}  // namespace

void for_each_index(int count, const std::function<void(int)>& work, int jobs, const char* unit) {
  std::vector<std::exception_ptr> failures(count);
  // Two separate objects, so that the calls stay unordered among themselves.
  HappensBefore start;
  HappensBefore finish;
  Activity activity(unit, count);
  WorkContext context = WorkContext::of_thread();
  const std::function<void()>* poll = std::exchange(context.poll, nullptr);
  const auto loop = [&] {
    tbb::parallel_for(
        0, count,
        [&](int index) {
          start.acquire();
          WorkContext own = context;
          own.log = WorkContext::of_thread().log;
          const ScopedContext inherited(own);
          try {
            if (context.is_cancelled == nullptr || !*context.is_cancelled) {
              work(index);
              activity.count_one();
            }
          } catch (...) {
            failures[index] = std::current_exception();
          }
          finish.release();
        },
        tbb::simple_partitioner());
  };
  const bool has_fewer_threads = jobs > 0 && jobs < tbb::this_task_arena::max_concurrency();
  start.release();
  const auto run = [&] { has_fewer_threads ? tbb::task_arena(jobs).execute(loop) : loop(); };
  if (poll == nullptr) {
    run();
  } else {
    // Inside the loop, this thread could be left waiting for another's long task, and not poll.
    std::future<void> done = std::async(std::launch::async, [&] {
      const ScopedContext inherited(context);
      run();
    });
    while (done.wait_for(poll_interval) != std::future_status::ready) (*poll)();
    (*poll)();
    done.get();
  }
  finish.acquire();
  throw_if_cancelled();
  for (const std::exception_ptr& failure : failures) {
    if (failure) std::rethrow_exception(failure);
  }
}

}  // namespace stepcast
