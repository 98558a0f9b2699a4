#include "cli/progress.h"

#include <sys/ioctl.h>
#include <unistd.h>

#include <csignal>
#include <utility>

#include "results/progress.h"

namespace stepcast::cli {
namespace {

using namespace std::chrono_literals;

constexpr const char* erase_line = "\r\x1b[K";

/// Progress is cut to this width, because a line that wraps can't be erased.
std::size_t terminal_width() {
  winsize size{};
  return ioctl(STDERR_FILENO, TIOCGWINSZ, &size) == 0 && size.ws_col > 0 ? size.ws_col : 80;
}

}  // namespace

Console::Style Console::stderr_style() {
  return isatty(STDERR_FILENO) != 0 ? Style{true, 1s, 200ms} : Style{false, 3s, 10s};
}

Console::Console(std::ostream& err, const std::optional<Style>& style) : err_(err) {
  if (style) thread_ = std::thread(&Console::show_progress, this, *style);
}

Console::~Console() {
  {
    const std::scoped_lock lock(mutex_);
    should_stop_ = true;
    erase_progress();
  }
  stop_requested_.notify_one();
  if (thread_.joinable()) thread_.join();
}

void Console::print(std::ostream& stream, const std::string& text) {
  const std::scoped_lock lock(mutex_);
  erase_progress();
  stream << text << std::flush;
}

void Console::show_progress(const Style& style) {
  // A closed pipe here must not end the work, and Ctrl-C must go to the working thread.
  sigset_t all;
  sigfillset(&all);
  pthread_sigmask(SIG_BLOCK, &all, nullptr);

  std::unique_lock lock(mutex_);
  for (auto wait = style.delay; !stop_requested_.wait_for(lock, wait, [&] { return should_stop_; });
       wait = style.period) {
    const std::string line = progress_line(log_.entries());
    if (line.empty()) continue;
    err_ << (style.redraws ? erase_line + line.substr(0, terminal_width() - 1) : line + '\n')
         << std::flush;
    is_drawn_ = style.redraws;
  }
}

void Console::erase_progress() {
  if (std::exchange(is_drawn_, false)) err_ << erase_line << std::flush;
}

}  // namespace stepcast::cli
