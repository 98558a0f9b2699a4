#include "tools/frameworks/megatron/log_figures.h"

#include <fmt/format.h>

#include <algorithm>

#include "core/error.h"
#include "core/plain_text.h"
#include "core/statistics.h"

namespace stepcast::megatron {
namespace {

/// Megatron's "MB" are MiB.
std::optional<double> max_gib(std::string_view label, std::string_view text) {
  const std::optional<double> mib = largest_after(label, text);
  return mib ? std::optional(*mib / 1024) : std::nullopt;
}

}  // namespace

LogFigures read_log_figures(const std::string& text, const std::string& path,
                            std::int64_t global_batch) {
  std::vector<double> steady;
  int reports = 0;
  for (std::string_view rest = text; !rest.empty();) {
    const std::string_view line = take_line(rest);
    std::vector<double> seconds = numbers_after("elapsed time per iteration (s):", line);
    for (const double ms : numbers_after("elapsed time per iteration (ms):", line))
      seconds.push_back(ms / 1000);
    if (seconds.empty() || ++reports == 1) continue;
    const std::vector<double> batch = numbers_after("global batch size:", line);
    const bool ramps_up = !batch.empty() && batch.front() != static_cast<double>(global_batch);
    if (!ramps_up && numbers_after("number of skipped iterations:", line).empty())
      steady.push_back(seconds.front());
  }
  if (steady.empty()) {
    throw InputError(
        {path}, fmt::format("none of its {} reports of 'elapsed time per iteration' is of steady "
                            "training: after the first, at the global batch of {}, and with no "
                            "skipped iteration. Give a longer log.",
                            reports, global_batch));
  }
  return {median(steady), max_gib("max allocated:", text), max_gib("max reserved:", text)};
}

}  // namespace stepcast::megatron
