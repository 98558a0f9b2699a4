#pragma once

#include <condition_variable>
#include <optional>
#include <ostream>
#include <thread>

#include "core/activity.h"

namespace stepcast::cli {

/// Prints the program's output, and between it the progress of the thread that made the console.
/// A thread of its own shows that progress, so that no step is silent however long it takes.
class Console {
 public:
  struct Style {
    /// Whether one line is redrawn in place, rather than a new one printed each time.
    bool redraws = false;
    /// Quicker work shows no progress.
    std::chrono::milliseconds delay{};
    std::chrono::milliseconds period{};
  };
  /// Depends on whether standard error is a terminal or a log.
  static Style stderr_style();

  /// Without a style, it shows no progress.
  Console(std::ostream& err, const std::optional<Style>& style);
  Console(const Console&) = delete;
  Console& operator=(const Console&) = delete;
  ~Console();

  /// Erases the line of progress first. `text` consists of whole lines.
  void print(std::ostream& stream, const std::string& text);

 private:
  void show_progress(const Style& style);
  void erase_progress();

  std::ostream& err_;
  ActivityLog log_;
  /// Guards the streams, and the members below.
  std::mutex mutex_;
  std::condition_variable stop_requested_;
  bool should_stop_ = false;
  bool is_drawn_ = false;
  std::thread thread_;
};

}  // namespace stepcast::cli
