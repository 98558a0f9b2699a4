#include "cli/progress_report.h"

#include <fmt/format.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include <algorithm>
#include <csignal>
#include <utility>

#include "core/quantity.h"
#include "results/display.h"

namespace stepcast::cli {
namespace {

using namespace std::chrono_literals;
using LogEntry = ActivityLog::Entry;

constexpr std::string_view erase_line = "\r\x1b[K";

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

/// A line that wraps can't be erased.
std::size_t terminal_width() {
  winsize size{};
  return ioctl(STDERR_FILENO, TIOCGWINSZ, &size) == 0 && size.ws_col > 0 ? size.ws_col : 80;
}

}  // namespace

ProgressReport::Style ProgressReport::of_standard_error() {
  return isatty(STDERR_FILENO) != 0 ? Style{true, 1s, 200ms} : Style{false, 3s, 10s};
}

ProgressReport::ProgressReport(std::ostream& out, std::ostream& err, const Style& style)
    : style_(style),
      target_(err),
      to_out_(*this, out),
      to_err_(*this, err),
      out_(&to_out_),
      err_(&to_err_),
      watcher_([this] { watch(); }) {}

ProgressReport::~ProgressReport() {
  {
    const std::scoped_lock lock(turn_);
    has_ended_ = true;
    erase();
  }
  ending_.notify_one();
  watcher_.join();
}

void ProgressReport::watch() {
  // So that a closed pipe here doesn't end the work, and Ctrl-C goes to the thread that does it.
  sigset_t all;
  sigfillset(&all);
  pthread_sigmask(SIG_BLOCK, &all, nullptr);

  std::unique_lock lock(turn_);
  for (auto wait = style_.delay; !ending_.wait_for(lock, wait, [&] { return has_ended_; });
       wait = style_.period) {
    const std::string line = progress_line(log_.entries());
    if (line.empty() || is_within_line_) continue;
    if (style_.redraws) target_ << erase_line << line.substr(0, terminal_width() - 1);
    if (!style_.redraws) target_ << line + '\n';
    target_.flush();
    is_drawn_ = style_.redraws;
  }
}

void ProgressReport::erase() {
  if (std::exchange(is_drawn_, false)) target_ << erase_line << std::flush;
}

ProgressReport::Passage::int_type ProgressReport::Passage::overflow(int_type letter) {
  const char text = traits_type::to_char_type(letter);
  return xsputn(&text, 1) == 1 ? letter : traits_type::eof();
}

std::streamsize ProgressReport::Passage::xsputn(const char* letters, std::streamsize count) {
  const std::scoped_lock lock(progress_.turn_);
  progress_.erase();
  if (count > 0) progress_.is_within_line_ = letters[count - 1] != '\n';
  return target_.write(letters, count) ? count : 0;
}

int ProgressReport::Passage::sync() {
  const std::scoped_lock lock(progress_.turn_);
  return target_.flush() ? 0 : -1;
}

std::string progress_line(const std::vector<LogEntry>& entries) {
  if (entries.empty()) return "";
  // The brief ones would only flicker.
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

}  // namespace stepcast::cli
