#include "results/progress.h"

#include <fmt/format.h>

#include <algorithm>
#include <chrono>

#include "core/quantity.h"
#include "results/display.h"

namespace stepcast {
namespace {

using LogEntry = ActivityLog::Entry;

std::string count_of(const LogEntry& entry) {
  if (entry.total == 0) return entry.what;
  return fmt::format("{} of {} {}", with_commas(entry.done), with_commas(entry.total), entry.what);
}

std::string time_of(const LogEntry& entry) {
  const auto done = static_cast<double>(entry.done - entry.done_at_start);
  const auto wanted = static_cast<double>(entry.total - entry.done_at_start);
  const double left = done > 0 ? entry.seconds_at_count * wanted / done - entry.seconds : 0;
  return left > 0 ? rounded_period(left) + " left" : rounded_period(entry.seconds) + " so far";
}

}  // namespace

std::string progress_line(const std::vector<LogEntry>& entries) {
  if (entries.empty()) return "";
  // Brief activities would only flicker.
  const auto end = std::find_if(entries.begin() + 1, entries.end(),
                                [](const LogEntry& entry) { return entry.seconds < 1; });
  const LogEntry& innermost = *(end - 1);
  const auto counted =
      std::find_if(entries.begin(), end, [](const LogEntry& entry) { return entry.total > 0; });
  if (counted == end) return fmt::format("{}, {}", innermost.what, time_of(innermost));

  // A loop over threads counts the same items as the command that runs it.
  const bool repeats_count = innermost.total == counted->total;
  constexpr std::int64_t width = 20;
  return fmt::format("[{:.<{}}] {}, {}{}", std::string(width * counted->done / counted->total, '#'),
                     width, count_of(*counted), time_of(*counted),
                     repeats_count ? "" : "; " + count_of(innermost));
}

void watch(const std::function<void()>& work,
           const std::function<void(const std::vector<LogEntry>&)>& tick) {
  using Clock = std::chrono::steady_clock;
  ActivityLog log;
  std::exception_ptr interruption;
  Clock::time_point next_tick = Clock::now() + poll_interval;
  const std::function<void()> poll = [&] {
    if (interruption || Clock::now() < next_tick) return;
    try {
      tick(log.entries());
    } catch (...) {
      interruption = std::current_exception();
      log.cancel();
    }
    next_tick = Clock::now() + poll_interval;
  };
  WorkContext context = WorkContext::of_thread();
  context.poll = &poll;
  const ScopedContext polled(context);
  try {
    const Activity activity("working");
    work();
  } catch (...) {
    if (!interruption) throw;
  }
  if (interruption) std::rethrow_exception(interruption);
}

}  // namespace stepcast
