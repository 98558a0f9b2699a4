#include "workload/pipeline/stage_split.h"

#include <algorithm>
#include <numeric>
#include <utility>

namespace stepcast {
namespace {

/// Cuts the modules into chunks. Each chunk gets at least one, however slow its device.
class Balancer {
 public:
  Balancer(const std::vector<std::vector<Duration>>& times, const std::vector<int>& kind_of_chunk)
      : kind_of_chunk_(kind_of_chunk),
        chunks_(length(kind_of_chunk)),
        modules_(length(times.front())) {
    for (const std::vector<Duration>& own : times)
      std::partial_sum(own.begin(), own.end(), before_.emplace_back(modules_ + 1).begin() + 1);
  }

  /// Finds the smallest possible limit on a chunk's time. Within that, each chunk comes as close as
  /// it can to its share of the remaining time.
  [[nodiscard]] std::vector<int> modules_of_chunks() const {
    const Duration limit = min_limit();
    const std::vector<int> starts = earliest_starts(limit);
    std::vector<double> speeds;
    speeds.reserve(chunks_);
    for (int chunk = 0; chunk < chunks_; ++chunk)
      speeds.push_back(1 / in_seconds(time(chunk, 0, modules_) + Duration(1)));
    const double fastest = std::ranges::max(speeds);
    for (double& speed : speeds) speed /= fastest;

    std::vector<int> counts;
    for (int chunk = 0, start = 0; chunk < chunks_; start += counts.back(), ++chunk) {
      const double part =
          speeds[chunk] / std::accumulate(speeds.begin() + chunk, speeds.end(), 0.0);
      const Duration share = time(chunk, start, modules_).scaled(part);
      int end = std::max(start + 1, starts[chunk + 1]);
      const auto takes_another = [&] {
        const Duration with = time(chunk, start, end + 1);
        return with <= limit && with - share < share - time(chunk, start, end);
      };
      while (end < modules_ - (chunks_ - 1 - chunk) && takes_another()) ++end;
      counts.push_back(end - start);
    }
    return counts;
  }

 private:
  [[nodiscard]] Duration time(int chunk, int start, int end) const {
    const std::vector<Duration>& before = before_[kind_of_chunk_[chunk]];
    return before[end] - before[start];
  }

  /// The earliest module at which each chunk can start, if no chunk with several modules may take
  /// longer than `limit`.
  [[nodiscard]] std::vector<int> earliest_starts(Duration limit) const {
    std::vector<int> starts(chunks_ + 1, modules_);
    for (int chunk = chunks_ - 1; chunk >= 0; --chunk) {
      const int end = starts[chunk + 1];
      int& start = starts[chunk] = end - 1;
      while (start > chunk && time(chunk, start - 1, end) <= limit) --start;
    }
    return starts;
  }

  [[nodiscard]] Duration min_limit() const {
    Duration low;
    Duration high;
    for (const std::vector<Duration>& before : before_) high = std::max(high, before.back());
    while (low < high) {
      const Duration middle = low + Duration((high - low).count() / 2);
      const std::vector<int> starts = earliest_starts(middle);
      // The limit is some chunk's time, so the search can skip to the nearest times that occur.
      Duration longest;
      Duration next = high;
      for (int chunk = 0; chunk < chunks_; ++chunk) {
        const int start = starts[chunk];
        const int end = starts[chunk + 1];
        if (end - start > 1) longest = std::max(longest, time(chunk, start, end));
        if (start > chunk) next = std::min(next, time(chunk, start - 1, end));
      }
      starts.front() == 0 ? high = longest : low = next;
    }
    return high;
  }

  const std::vector<int>& kind_of_chunk_;
  int chunks_;
  int modules_;
  /// By kind of device: the time of all modules before each.
  std::vector<std::vector<Duration>> before_;
};

std::vector<int> without_embedding_and_head(std::vector<int> modules) {
  --modules.front();
  --modules.back();
  return modules;
}

struct Slowest {
  Duration chunk_time;
  Duration stage_time;
  int stage = 0;
};

/// `before` has the time of all modules before each. Stage i holds chunk i and its mirror image.
Slowest slowest_of(const std::vector<int>& layers, const std::vector<Duration>& before) {
  const int chunks = length(layers);
  std::vector<Duration> stages((chunks + 1) / 2);
  Slowest slowest;
  for (int chunk = 0, start = 0; chunk < chunks; ++chunk) {
    const int end = start + layers[chunk] + (chunk == 0 ? 1 : 0) + (chunk == chunks - 1 ? 1 : 0);
    const Duration time = before[end] - before[std::exchange(start, end)];
    slowest.chunk_time = std::max(slowest.chunk_time, time);
    stages[std::min(chunk, chunks - 1 - chunk)] += time;
  }
  const auto stage = std::ranges::max_element(stages);
  return {slowest.chunk_time, *stage, static_cast<int>(stage - stages.begin())};
}

}  // namespace

void balance_mirrored_stages(std::vector<int>& layers, const std::vector<Duration>& times) {
  std::vector<Duration> before(times.size() + 1);
  std::partial_sum(times.begin(), times.end(), before.begin() + 1);
  Slowest best = slowest_of(layers, before);
  // A stage's sum sets the pace, and the slowest chunk only how the pipeline fills.
  const Duration chunk_limit = best.chunk_time.scaled(1.1);
  // Takes the split if it is better, or with `or_equal` no worse.
  const auto try_move = [&](std::vector<int> moved, int from, int to, bool or_equal) {
    if (--moved[from] < 1) return;
    ++moved[to];
    const Slowest found = slowest_of(moved, before);
    if (found.chunk_time > chunk_limit || found.stage_time > best.stage_time ||
        (found.stage_time == best.stage_time && !or_equal))
      return;
    best = found;
    layers = std::move(moved);
  };
  const int last = length(layers) - 1;
  for (std::vector<int> so_far; so_far != layers;) {
    so_far = layers;
    for (const int from : {best.stage, last - best.stage}) {
      for (int to = 0; to <= last; ++to) try_move(so_far, from, to, false);
    }
  }
  // A stage's later chunk holds fewer micro-batches, so a layer takes less memory there.
  for (int chunk = 0; chunk < last - chunk; ++chunk) {
    if (layers[chunk] > layers[last - chunk] + 1) try_move(layers, chunk, last - chunk, true);
  }
}

bool can_split(SplitRule rule, int layers, int chunks) {
  if (rule == SplitRule::even) return layers % chunks == 0;
  if (rule == SplitRule::ends_count) return (layers + 2) % chunks == 0;
  return layers + 2 >= chunks;
}

std::vector<int> split_layers(SplitRule rule, int chunks, const std::vector<Duration>& times) {
  if (rule == SplitRule::balanced) return balance_layers({times}, std::vector(chunks, 0));
  if (rule == SplitRule::even) return std::vector(chunks, (length(times) - 2) / chunks);
  return without_embedding_and_head(std::vector(chunks, length(times) / chunks));
}

std::vector<int> balance_layers(const std::vector<std::vector<Duration>>& times,
                                const std::vector<int>& kind_of_chunk) {
  return without_embedding_and_head(Balancer(times, kind_of_chunk).modules_of_chunks());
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
