#include "workload/pipeline/stage_split.h"

#include <algorithm>

namespace stepcast {
namespace {

/// Layers are equal, so giving each to the chunk that is fastest so far is optimal.
std::vector<int> balance(int layers, int chunks, const ModuleTimes& times) {
  std::vector<int> counts(chunks, 1);
  std::vector<Duration> loads(chunks, times.layer);
  counts.front() = counts.back() = 0;
  loads.front() = times.embedding;
  loads.back() = times.head;
  for (int placed = std::max(chunks - 2, 0); placed < layers; ++placed) {
    // A tie goes to the later chunk, which holds fewer micro-batches under 1F1B.
    const auto chunk = loads.rend() - std::min_element(loads.rbegin(), loads.rend()) - 1;
    ++counts[chunk];
    loads[chunk] += times.layer;
  }
  return counts;
}

}  // namespace

bool can_split(SplitRule rule, int layers, int chunks) {
  if (rule == SplitRule::even) return layers % chunks == 0;
  if (rule == SplitRule::ends_count) return (layers + 2) % chunks == 0;
  return layers + 2 >= chunks;
}

std::vector<int> split_layers(SplitRule rule, int layers, int chunks, const ModuleTimes& times) {
  if (rule == SplitRule::balanced) return balance(layers, chunks, times);
  const int end_places = rule == SplitRule::ends_count ? 1 : 0;
  std::vector<int> counts(chunks, (layers + 2 * end_places) / chunks);
  counts.front() -= end_places;
  counts.back() -= end_places;
  return counts;
}

}  // namespace stepcast
