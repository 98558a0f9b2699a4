#pragma once

// What a line of nccl-tests' output holds. Launchers and loggers put anything before it, and NCCL
// writes its own messages into it, so each part is found by its shape and not by its column.

#include <optional>
#include <string>
#include <vector>

namespace stepcast {

struct NcclTestsFigures {
  double micros = 0;
  /// In GB/s, to two decimals.
  double algorithm_bandwidth = 0;
  double bus_bandwidth = 0;
  /// The column that follows them is above 0.
  bool has_errors = false;
};

class NcclTestsLine {
 public:
  explicit NcclTestsLine(const std::string& text);

  [[nodiscard]] bool has(std::string_view word) const;
  /// Empty if there is none.
  [[nodiscard]] std::string word_after(std::string_view word) const;
  [[nodiscard]] bool is_header() const;
  [[nodiscard]] bool reports_failure() const;
  /// One of nccl-tests' programs that it names, without `_perf`.
  [[nodiscard]] std::optional<std::string> program() const;
  /// Without NCCL's message.
  [[nodiscard]] const std::string& text() const { return text_; }

  /// In bytes, if a row starts in it.
  [[nodiscard]] std::optional<double> size() const { return size_; }
  /// Each three numbers that could be a row's time and bandwidths, from left to right.
  [[nodiscard]] std::vector<NcclTestsFigures> figures() const;

 private:
  std::string text_;
  std::vector<std::string> words_;
  std::optional<double> size_;
  int first_figure_ = 0;
};

}  // namespace stepcast
