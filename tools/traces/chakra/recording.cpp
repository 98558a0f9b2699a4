#include "tools/traces/chakra/recording.h"

#include <algorithm>
#include <charconv>
#include <set>
#include <utility>

#include "tools/traces/chakra/groups.h"

namespace stepcast::chakra {
namespace {

class DeviceOrder {
 public:
  explicit DeviceOrder(RankGraph& graph) : graph_(graph) {}

  void add_call(int place) {
    const Node& node = *graph_.nodes[place];
    wait(place, last_kernel_);
    if (node.work.kind == NodeKind::collective) {
      int& last = last_of_group_.try_emplace(node.group, none).first->second;
      wait(place, std::exchange(last, place));
    }
    wait_for_tensors(place);
    for (const std::int64_t storage : node.storages) calls_on_[storage].push_back(place);
    unawaited_.insert(place);
    kernel_after_calls_ = none;
  }

  void add_kernel(int place) {
    wait(place, std::exchange(last_kernel_, place));
    wait_for_tensors(place);
    if (kernel_after_calls_ == none) kernel_after_calls_ = place;
  }

  /// Where tensors don't tell, what follows the last call is taken for the optimizer.
  void finish() {
    if (kernel_after_calls_ == none) return;
    for (const int call : unawaited_) wait(kernel_after_calls_, call);
  }

 private:
  static constexpr int none = -1;

  void wait(int place, int parent) {
    std::vector<int>& parents = graph_.parents[place];
    const auto at = std::ranges::lower_bound(parents, parent);
    if (parent != none && (at == parents.end() || *at != parent)) parents.insert(at, parent);
  }

  void wait_for_tensors(int place) {
    // Sends and receives of one buffer's parts are under way together.
    const NodeKind kind = graph_.nodes[place]->work.kind;
    if (kind == NodeKind::send || kind == NodeKind::receive) return;
    for (const std::int64_t storage : graph_.nodes[place]->storages) {
      const auto calls = calls_on_.extract(storage);
      if (calls.empty()) continue;
      for (const int call : calls.mapped()) {
        wait(place, call);
        unawaited_.erase(call);
      }
    }
  }

  RankGraph& graph_;
  int last_kernel_ = none;
  int kernel_after_calls_ = none;
  std::map<std::int64_t, int> last_of_group_;
  /// The communication nodes that nothing waits for yet, by storage and in all.
  std::map<std::int64_t, std::vector<int>> calls_on_;
  std::set<int> unawaited_;
};

}  // namespace

void add_storages(std::string_view values, std::vector<std::int64_t>& storages) {
  // A tensor is [id, storage, offset, elements, bytes of each, 'device'].
  for (std::size_t at = values.find('['); at != std::string_view::npos;
       at = values.find('[', at + 1)) {
    std::string_view rest = values.substr(at + 1);
    std::array<std::int64_t, 5> numbers{};
    const auto read = [&](std::int64_t& number) {
      const auto [end, error] = std::from_chars(rest.data(), rest.data() + rest.size(), number);
      rest.remove_prefix(end - rest.data());
      if (error != std::errc() || !rest.starts_with(',')) return false;
      rest.remove_prefix(rest.starts_with(", ") ? 2 : 1);
      return true;
    };
    // Storage 0 is that of every absent tensor.
    if (std::ranges::all_of(numbers, read) && (rest.starts_with('\'') || rest.starts_with('"')) &&
        numbers[1] != 0)
      storages.push_back(numbers[1]);
  }
}

void add_device_order(RankGraph& graph, const std::vector<int>& launches) {
  DeviceOrder order(graph);
  for (const int place : launches) {
    const NodeWork& work = graph.nodes[place]->work;
    if (work.on_cpu || work.kind == NodeKind::marker) continue;
    if (work.kind >= NodeKind::send) {
      order.add_call(place);
    } else {
      order.add_kernel(place);
    }
  }
  order.finish();
}

RecordedJob recorded_job(const Trace& trace, Groups groups) {
  for (const Node& node : trace.nodes) add_group_definitions(node.definitions, groups);
  RecordedJob job{.groups = std::move(groups)};
  for (const auto& [id, members] : job.groups) {
    if (!members.empty()) job.ranks = std::max(job.ranks, members.back() + 1);
  }
  for (auto& [id, members] : job.groups) {
    if (length(members) == job.ranks) members.clear();
  }
  const auto partial = std::ranges::find_if(trace.nodes, [&](const Node& node) {
    if (node.work.kind < NodeKind::send || node.work.on_cpu) return false;
    const auto group = job.groups.find(node.group);
    return node.work.kind != NodeKind::collective ||
           (group != job.groups.end() && !group->second.empty());
  });
  if (partial != trace.nodes.end()) job.partial_call = describe(*partial);
  return job;
}

}  // namespace stepcast::chakra
