#include "results/progress.h"

#include <fmt/format.h>

#include <algorithm>
#include <future>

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

  constexpr std::int64_t width = 20;
  return fmt::format("[{:.<{}}] {}, {}{}", std::string(width * counted->done / counted->total, '#'),
                     width, count_of(*counted), time_of(*counted),
                     &*counted == &innermost ? "" : "; " + count_of(innermost));
}

void watch(const std::function<void()>& work,
           const std::function<void(const std::vector<LogEntry>&)>& tick) {
  ActivityLog log(ActivityLog::Detached{});
  // Its destructor waits for the thread.
  std::future<void> done = std::async(std::launch::async, [&, context = WorkContext::of_thread()] {
    const ScopedContext inherited(context);
    const ActivityLog::Attachment attached(log);
    const Activity activity("working");
    work();
  });
  try {
    while (done.wait_for(std::chrono::milliseconds(50)) != std::future_status::ready)
      tick(log.entries());
  } catch (...) {
    log.cancel();
    throw;
  }
  done.get();
}

}  // namespace stepcast
