#include "tools/partition/enumeration.h"

#include <numeric>

namespace stepcast::partition {
namespace {

/// Bounds the recursion. A chain of so many nodes already has thousands of cuts into three parts.
constexpr int max_enumerated_nodes = 256;

class CutLister {
 public:
  CutLister(const CutGraph& graph, int parts, std::int64_t max_count)
      : predecessors_(graph.predecessors()),
        sizes_(parts),
        max_count_(max_count),
        work_(max_count * length(graph.nodes) * parts) {}

  std::vector<Cut> run() && { return extend() ? std::move(all_) : std::vector<Cut>(); }

 private:
  /// Returns false to give up. Dead ends, which leave an early part empty, count as work too.
  bool extend() {
    if (--work_ < 0) return false;
    if (std::ranges::count(sizes_, 0) > length(predecessors_) - length(cut_)) return true;
    if (cut_.size() == predecessors_.size()) {
      all_.push_back(cut_);
      return length(all_) <= max_count_;
    }
    int part = 0;
    for (const int before : predecessors_[cut_.size()]) part = std::max(part, cut_[before]);
    for (; part < length(sizes_); ++part) {
      cut_.push_back(part);
      ++sizes_[part];
      if (!extend()) return false;
      --sizes_[part];
      cut_.pop_back();
    }
    return true;
  }

  std::vector<std::vector<int>> predecessors_;
  std::vector<int> sizes_;
  std::int64_t max_count_;
  std::int64_t work_;
  Cut cut_;
  std::vector<Cut> all_;
};

}  // namespace

std::vector<Cut> every_cut(const CutGraph& graph, int parts, std::int64_t max_count) {
  if (parts == 1) return {Cut(graph.nodes.size())};
  if (length(graph.nodes) > max_enumerated_nodes) return {};
  return CutLister(graph, parts, max_count).run();
}

std::vector<Mapping> every_mapping(int ranks, int devices, std::int64_t max_count) {
  std::int64_t count = 1;
  for (int rank = 0; rank < ranks; ++rank) {
    count *= devices - rank;
    if (count > max_count) return {};
  }
  std::vector<Mapping> all;
  Mapping order(devices);
  std::iota(order.begin(), order.end(), 0);
  do {
    all.emplace_back(order.begin(), order.begin() + ranks);
    // Skips the orders that differ only in the idle devices.
    std::reverse(order.begin() + ranks, order.end());
  } while (std::ranges::next_permutation(order).found);
  return all;
}

}  // namespace stepcast::partition
