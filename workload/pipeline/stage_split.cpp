#include "workload/pipeline/stage_split.h"

#include <algorithm>
#include <numeric>

namespace stepcast {
namespace {

/// Modules in each chunk.
std::vector<int> balance(int chunks, const std::vector<Duration>& times,
                         std::vector<double> speeds) {
  const int modules = length(times);
  speeds.resize(chunks, 1);
  // From here on, times are those on the fastest device.
  const double fastest = std::ranges::max(speeds);
  for (double& speed : speeds) speed /= fastest;
  const auto within = [&](Duration limit, int chunk) {
    return speeds[chunk] == 1 ? limit : limit.scaled(speeds[chunk]);
  };
  std::vector<Duration> before(modules + 1);
  std::partial_sum(times.begin(), times.end(), before.begin() + 1);
  // The earliest module that each chunk can start at, if none is to take longer than `limit`.
  std::vector<int> starts(chunks + 1, modules);
  const auto find_starts = [&](Duration limit) {
    for (int chunk = chunks - 1, start = modules; chunk >= 0; starts[chunk--] = start) {
      const Duration earliest = before[start] - within(limit, chunk);
      while (start > 0 && before[start - 1] >= earliest) --start;
    }
  };
  Duration low = *std::ranges::max_element(times);
  Duration limit = before.back();
  while (low < limit) {
    const Duration middle = low + Duration((limit - low).count() / 2);
    find_starts(middle);
    starts.front() == 0 ? limit = middle : low = middle + Duration(1);
  }

  // Within that limit, each chunk comes as near as it can to an even share of what is left.
  find_starts(limit);
  std::vector<int> counts;
  for (int chunk = 0, start = 0; chunk < chunks; start += counts.back(), ++chunk) {
    const double part = speeds[chunk] / std::accumulate(speeds.begin() + chunk, speeds.end(), 0.0);
    const Duration share = (before.back() - before[start]).scaled(part);
    int end = std::max(start + 1, starts[chunk + 1]);
    const auto takes_another = [&] {
      const Duration with = before[end + 1] - before[start];
      return with <= within(limit, chunk) && with - share < share - (before[end] - before[start]);
    };
    while (end < modules - (chunks - 1 - chunk) && takes_another()) ++end;
    counts.push_back(end - start);
  }
  return counts;
}

}  // namespace

bool can_split(SplitRule rule, int layers, int chunks) {
  if (rule == SplitRule::even) return layers % chunks == 0;
  if (rule == SplitRule::ends_count) return (layers + 2) % chunks == 0;
  return layers + 2 >= chunks;
}

std::vector<int> split_layers(SplitRule rule, int chunks, const std::vector<Duration>& times,
                              const std::vector<double>& speeds) {
  const bool even = rule == SplitRule::even;
  std::vector<int> counts(chunks, (length(times) - (even ? 2 : 0)) / chunks);
  if (even) return counts;
  if (rule == SplitRule::balanced) counts = balance(chunks, times, speeds);
  --counts.front();
  --counts.back();
  return counts;
}

std::vector<int> split_by_weights(int chunks, const std::vector<std::int64_t>& weights) {
  const int layers = length(weights) - 1;
  const Int128 total = std::accumulate(weights.begin(), weights.end(), Int128{0});
  std::vector<int> counts(chunks);
  Int128 so_far = 0;
  for (int layer = 0, chunk = 0; layer < layers; ++layer) {
    ++counts[chunk];
    so_far += weights[layer];
    const bool others_need_the_rest = layers - 1 - layer <= chunks - 2 - chunk;
    if (chunk + 1 < chunks && (so_far * chunks >= total * (chunk + 1) || others_need_the_rest))
      ++chunk;
  }
  return counts;
}

}  // namespace stepcast
