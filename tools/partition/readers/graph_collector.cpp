#include "tools/partition/readers/graph_collector.h"

#include <fmt/format.h>

#include <algorithm>

#include "core/lists.h"
#include "core/plain_text.h"

namespace stepcast {
namespace {

/// These are far above any real operator's, so a larger value means a wrong unit.
constexpr double max_seconds = 1e5;
constexpr double max_bytes = 1e15;

void check_amount(double amount, double maximum, std::string_view limit) {
  if (amount < 0) throw InputError("but it can't be below 0.");
  if (amount > maximum) throw InputError(fmt::format("which is above {}. Check its unit.", limit));
}

}  // namespace

Duration profiled_time(double count, Duration unit) {
  check_amount(count * in_seconds(unit), max_seconds, "100,000 s");
  return unit.scaled(count);
}

Bytes profiled_size(double count, Bytes unit) {
  check_amount(count * static_cast<double>(unit.count()), max_bytes, "1,000 TB");
  return unit.scaled(count);
}

std::vector<bool> have_inputs(const OperatorGraph& graph) {
  std::vector<bool> reads(graph.ops.size());
  for (const ProfiledTensor& tensor : graph.tensors) {
    for (const int reader : tensor.readers) reads[reader] = true;
  }
  return reads;
}

void GraphCollector::add(ProfiledOp op, const Location& where) {
  if (!ops_.try_emplace(op.id, length(graph_.ops)).second) {
    throw InputError(where, fmt::format("the node id {} is a duplicate. Give each node its own.",
                                        excerpt(op.id)));
  }
  graph_.ops.push_back(std::move(op));
}

ProfiledOp* GraphCollector::find(const std::string& id) {
  const auto found = ops_.find(id);
  return found == ops_.end() ? nullptr : &graph_.ops[found->second];
}

ProfiledTensor& GraphCollector::connect(const std::string& from, int output, const std::string& to,
                                        const Location& where) {
  for (const std::string* end : {&from, &to}) {
    if (ops_.contains(*end)) continue;
    throw InputError(where, fmt::format("the edge from {} to {} names the unknown node {}. Add the "
                                        "node, or remove the edge.",
                                        excerpt(from), excerpt(to), excerpt(*end)));
  }
  const int source = ops_.at(from);
  const auto [entry, is_new] = tensors_.try_emplace({source, output}, length(graph_.tensors));
  if (is_new) graph_.tensors.push_back({source});
  ProfiledTensor& tensor = graph_.tensors[entry->second];
  tensor.readers.push_back(ops_.at(to));
  return tensor;
}

OperatorGraph GraphCollector::finish(const Location& where) && {
  if (graph_.ops.empty()) throw InputError(where, "the graph has no nodes.");
  for (ProfiledTensor& tensor : graph_.tensors) sort_unique(tensor.readers);
  at_location(where, [&] { running_order(graph_); });
  graph_.trains = std::ranges::any_of(
      graph_.ops, [](const ProfiledOp& op) { return op.is_backward || op.backward > Duration(); });
  return std::move(graph_);
}

OperatorGraph GraphCollector::finish_with_gradients(const Location& where,
                                                    double optimizer_states) && {
  OperatorGraph graph = std::move(*this).finish(where);
  if (!graph.trains) return graph;
  std::vector<bool> has_gradient = have_inputs(graph);
  for (int index = 0; index < length(graph.ops); ++index) {
    ProfiledOp& op = graph.ops[index];
    op.gradients = op.resident[MemoryKind::gradients] = op.resident[MemoryKind::weights];
    op.resident[MemoryKind::optimizer] = op.gradients.scaled(optimizer_states);
    if (op.gradients == Bytes()) continue;
    has_gradient[index] = true;
    // A matmul's or a convolution's two gradients are equal work.
    op.weight_gradient = op.backward.scaled(0.5);
  }
  for (ProfiledTensor& tensor : graph.tensors) tensor.has_gradient = has_gradient[tensor.source];
  return graph;
}

}  // namespace stepcast
