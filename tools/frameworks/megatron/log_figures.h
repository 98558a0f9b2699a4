#pragma once

#include <cstdint>
#include <optional>
#include <string>

namespace stepcast::megatron {

/// What a log says of steady training.
struct LogFigures {
  double step_seconds = 0;
  /// The most that any rank reported.
  std::optional<double> allocated_gib;
  std::optional<double> reserved_gib;
};

/// The step time is the median over the reports at the full batch size, without the first, which
/// includes the warm-up, and without those that skipped updates. Throws an InputError if none is
/// left.
LogFigures read_log_figures(const std::string& text, const std::string& path,
                            std::int64_t global_batch);

}  // namespace stepcast::megatron
