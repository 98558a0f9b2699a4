#include "workload/passes/reshard.h"

#include <algorithm>
#include <climits>
#include <optional>
#include <stdexcept>

#include "workload/ops/collective.h"

namespace stepcast {
namespace {

/// Finds one step at a time towards the target placement, and applies it to the current one.
class GreedyResharder {
 public:
  GreedyResharder(Placement from, const Placement& to, bool joins_axes)
      : current_(std::move(from)), to_(to), max_axes_(joins_axes ? INT_MAX : 1) {
    for (int dim = 0; dim < length(to.split); ++dim) dims_.push_back(dim);
    dims_.push_back(Movement::flat);
  }

  [[nodiscard]] const Placement& current() const { return current_; }

  std::optional<Movement> slice() {
    return take_split([&](Axis axis) {
      return !contains(current_.partial, axis) &&
             std::ranges::none_of(dims_, [&](int dim) { return contains(held(dim), axis); });
    });
  }

  std::optional<Movement> collective() {
    if (auto scatter = take_split([&](Axis axis) { return contains(current_.partial, axis); })) {
      scatter->kind = CollectiveKind::reduce_scatter;
      return reduced(*scatter);
    }
    AxisList finished = current_.partial;
    erase_where(finished, [&](Axis axis) { return contains(to_.partial, axis); });
    finished.resize(std::min(length(finished), max_axes_));
    if (!finished.empty()) return reduced({CollectiveKind::all_reduce, finished});
    if (auto exchange = all_to_all()) return exchange;
    return all_gather();
  }

 private:
  AxisList& held(int dim) { return dim == Movement::flat ? current_.flat : current_.split[dim]; }
  [[nodiscard]] const AxisList& wanted(int dim) const {
    return dim == Movement::flat ? to_.flat : to_.split[dim];
  }

  /// How many of a dimension's axes must be gathered before it can be split as wanted.
  int surplus(int dim) {
    return static_cast<int>(held(dim).end() - std::ranges::mismatch(held(dim), wanted(dim)).in1);
  }
  /// The wanted axes that could be appended now.
  AxisList missing(int dim) {
    // A flat buffer is cut from the final local shape, so it comes last.
    if (surplus(dim) > 0 || (dim == Movement::flat && current_.split != to_.split)) return {};
    return {wanted(dim).begin() + length(held(dim)), wanted(dim).end()};
  }

  /// Splits the first dimension that can be split further by axes for which `usable` holds.
  template <class Usable>
  std::optional<Movement> take_split(Usable usable) {
    for (const int dim : dims_) {
      AxisList axes = missing(dim);
      axes.erase(std::ranges::find_if_not(axes, usable), axes.end());
      if (axes.empty()) continue;
      axes.resize(std::min(length(axes), max_axes_));
      held(dim).insert(held(dim).end(), axes.begin(), axes.end());
      return Movement{.axes = axes, .cut = dim};
    }
    return std::nullopt;
  }

  Movement reduced(const Movement& movement) {
    erase_where(current_.partial, [&](Axis axis) { return contains(movement.axes, axis); });
    if (current_.partial.empty()) current_.maximum = false;
    return movement;
  }

  std::optional<Movement> all_to_all() {
    for (int from = 0; from < length(to_.split); ++from) {
      if (surplus(from) == 0) continue;
      const Axis axis = held(from).back();
      for (int onto = 0; onto < length(to_.split); ++onto) {
        if (missing(onto).empty() || missing(onto).front() != axis) continue;
        held(from).pop_back();
        held(onto).push_back(axis);
        return Movement{CollectiveKind::all_to_all, {axis}, from, onto};
      }
    }
    return std::nullopt;
  }

  std::optional<Movement> all_gather() {
    for (const int dim : dims_) {
      const AxisList axes(held(dim).end() - std::min(surplus(dim), max_axes_), held(dim).end());
      if (axes.empty()) continue;
      held(dim).resize(held(dim).size() - axes.size());
      return Movement{CollectiveKind::all_gather, axes, dim};
    }
    return std::nullopt;
  }

  Placement current_;
  const Placement& to_;
  int max_axes_;
  /// The positions of the tensor's dimensions, and then `Movement::flat`.
  std::vector<int> dims_;
};

}  // namespace

Tensor reshard(Graph& graph, Tensor tensor, const Placement& wanted, Phase phase) {
  if (graph[tensor].placement == wanted) return tensor;
  if (!graph[tensor].placement.flat.empty() && graph[tensor].placement.split != wanted.split) {
    throw std::logic_error("the flat shard of " + graph[tensor].name + " must be gathered first");
  }
  GreedyResharder resharder(graph[tensor].placement, wanted, graph.joins_axes);
  while (resharder.current() != wanted) {
    const std::optional<Movement> slice = resharder.slice();
    const std::optional<Movement> step = slice ? slice : resharder.collective();
    if (!step) throw std::logic_error("no collective makes " + graph[tensor].name + " partial");
    tensor = ops::add_reshard_step(graph, tensor, {slice.has_value(), *step, resharder.current()},
                                   phase);
  }
  return tensor;
}

}  // namespace stepcast
