#include "workload/program/step_list.h"

#include <stdexcept>

namespace stepcast {
namespace {

/// A loop of at least two iterations around the middle of the steps, if there is one.
std::optional<StepList::Loop> loop_at_middle(std::span<const Step> steps, int stride) {
  const int size = length(steps);
  // A step without a micro-batch is the same in every iteration, and so says nothing of the period.
  int seed = size / 2;
  while (seed < size && steps[seed].micro_batch == Step::no_micro_batch) ++seed;
  for (int period = 1; seed + period < size; ++period) {
    const auto repeats = [&](int at) { return steps[at].shifted(stride) == steps[at + period]; };
    if (!repeats(seed)) continue;
    int first = seed;
    int last = seed;
    while (first > 0 && repeats(first - 1)) --first;
    while (last + period < size && repeats(last)) ++last;
    const int repeated = last - first;
    if (repeated >= period)
      return {{first, first + period, repeated / period + 1, repeated % period}};
  }
  return std::nullopt;
}

}  // namespace

void StepList::append(std::span<const Step> body, int count) {
  if (body.empty()) return;
  if (count > 1 || loops_.empty() || loops_.back().count > 1)
    loops_.push_back({length(stored_), length(stored_), count});
  stored_.insert(stored_.end(), body.begin(), body.end());
  loops_.back().end = length(stored_);
  size_ += std::ssize(body) * count;
}

/// Rolls up the loop around the middle, and then those of the steps on either side of it. That
/// second level finds GPipe's two loops, which meet in the middle.
std::optional<int> StepList::roll_up(std::span<const Step> steps, int depth) {
  if (depth == 0) {
    append(steps, 1);
    return std::nullopt;
  }
  const int middle = length(steps) / 2;
  const auto [begin, end, count, continued] =
      loop_at_middle(steps, stride_).value_or(Loop{middle, middle});
  roll_up(steps.first(begin), depth - 1);
  append(steps.subspan(begin, end - begin), count);
  const std::optional<int> loop = count > 1 ? std::optional(length(loops_) - 1) : std::nullopt;
  if (loop) loops_.back().continued = continued;
  const std::span<const Step> rest = steps.subspan(begin + (end - begin) * count);
  append(rest.first(continued), 1);
  roll_up(rest.subspan(continued), depth - 1);
  return loop;
}

void StepList::stretch(int iterations) {
  if (!middle_loop_) throw std::logic_error("a stage's steps have no steady state to stretch");
  Loop& loop = loops_[*middle_loop_];
  loop.count += iterations;
  size_ += std::int64_t{loop.end - loop.begin} * iterations;
  for (Step& step : std::span(stored_).subspan(loop.end)) step = step.shifted(iterations * stride_);
}

}  // namespace stepcast
