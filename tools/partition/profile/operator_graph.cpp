#include "tools/partition/profile/operator_graph.h"

#include <fmt/format.h>

#include <algorithm>
#include <queue>

#include "core/error.h"
#include "core/plain_text.h"

namespace stepcast {
namespace {

/// Every operator that still waits reads another that does, so walking back ends in a cycle.
[[noreturn]] void report_cycle(const OperatorGraph& graph, const std::vector<int>& waits) {
  constexpr int max_named = 12;
  std::vector<int> before(graph.ops.size());
  int op = 0;
  for (const ProfiledTensor& tensor : graph.tensors) {
    if (waits[tensor.source] == 0) continue;
    op = tensor.source;
    for (const int reader : tensor.readers) before[reader] = tensor.source;
  }
  for (int step = 0; step < length(before); ++step) op = before[op];
  std::vector<int> cycle{op};
  while (before[cycle.back()] != op) cycle.push_back(before[cycle.back()]);
  std::ranges::reverse(cycle);
  std::ranges::rotate(cycle, std::ranges::min_element(cycle));

  std::string path;
  for (int place = 0; place < std::min(length(cycle), max_named); ++place)
    path += excerpt(graph.ops[cycle[place]].id) + " -> ";
  throw InputError(fmt::format("the graph has a cycle: {}{}{}. Remove one of these edges.", path,
                               length(cycle) > max_named ? "... -> " : "",
                               excerpt(graph.ops[cycle.front()].id)));
}

}  // namespace

std::vector<int> running_order(const OperatorGraph& graph) {
  std::vector<int> waits(graph.ops.size());
  std::vector<std::vector<int>> readers(graph.ops.size());
  for (const ProfiledTensor& tensor : graph.tensors) {
    for (const int reader : tensor.readers) {
      ++waits[reader];
      readers[tensor.source].push_back(reader);
    }
  }
  std::priority_queue<int, std::vector<int>, std::greater<>> ready;
  for (int op = 0; op < length(waits); ++op) {
    if (waits[op] == 0) ready.push(op);
  }
  std::vector<int> order;
  while (!ready.empty()) {
    order.push_back(ready.top());
    ready.pop();
    for (const int reader : readers[order.back()]) {
      if (--waits[reader] == 0) ready.push(reader);
    }
  }
  if (order.size() < waits.size()) report_cycle(graph, waits);
  return order;
}

}  // namespace stepcast
