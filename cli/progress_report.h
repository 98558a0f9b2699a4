#pragma once

#include <condition_variable>
#include <ostream>
#include <thread>

#include "core/activity.h"

namespace stepcast::cli {

/// Reports the activities of the thread that makes it, from a thread of its own, so that no step
/// is silent however long it takes. All other output must go through `out()` and `err()`.
class ProgressReport {
 public:
  struct Style {
    /// One line that is redrawn in place, rather than a new one each time.
    bool redraws = false;
    /// Quicker work shows nothing.
    std::chrono::milliseconds delay{};
    std::chrono::milliseconds period{};
  };
  /// As suits a terminal or a log.
  static Style of_standard_error();

  ProgressReport(std::ostream& out, std::ostream& err, const Style& style);
  ProgressReport(const ProgressReport&) = delete;
  ProgressReport& operator=(const ProgressReport&) = delete;
  ~ProgressReport();

  [[nodiscard]] std::ostream& out() { return out_; }
  [[nodiscard]] std::ostream& err() { return err_; }

 private:
  /// Erases the line of progress before it passes text on.
  class Passage : public std::streambuf {
   public:
    Passage(ProgressReport& progress, std::ostream& target)
        : progress_(progress), target_(target) {}

   protected:
    int_type overflow(int_type letter) override;
    std::streamsize xsputn(const char* letters, std::streamsize count) override;
    int sync() override;

   private:
    ProgressReport& progress_;
    std::ostream& target_;
  };

  void watch();
  void erase();

  Style style_;
  std::ostream& target_;
  ActivityLog log_;
  Passage to_out_;
  Passage to_err_;
  std::ostream out_;
  std::ostream err_;

  /// For the streams, and all that follows.
  std::mutex turn_;
  std::condition_variable ending_;
  bool has_ended_ = false;
  bool is_drawn_ = false;
  bool is_within_line_ = false;
  std::thread watcher_;
};

/// "[#####...............] 250 of 1,000 rows, 45.0 s left", for the outermost activity that is
/// counted. Then, or else, the innermost that has lasted a second. Empty if there is no activity.
std::string progress_line(const std::vector<ActivityLog::Entry>& entries);

}  // namespace stepcast::cli
