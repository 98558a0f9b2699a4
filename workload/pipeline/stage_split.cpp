#include "workload/pipeline/stage_split.h"

#include <algorithm>
#include <numeric>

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
      earliest_starts(middle).front() == 0 ? high = middle : low = middle + Duration(1);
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

}  // namespace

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
