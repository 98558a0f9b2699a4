#include "workload/passes/reshard.h"

#include <algorithm>
#include <climits>
#include <optional>
#include <stdexcept>

#include "workload/ops/collective.h"

namespace stepcast {
namespace {

/// Finds one step at a time, and applies it to `now`.
class Path {
 public:
  Path(Placement from, const Placement& to, bool joins_axes)
      : now_(std::move(from)), to_(to), most_axes_(joins_axes ? INT_MAX : 1) {
    for (int place = 0; place < length(to.split); ++place) places_.push_back(place);
    places_.push_back(Movement::flat);
  }

  [[nodiscard]] const Placement& now() const { return now_; }

  std::optional<Movement> slice() {
    return cut([&](Axis axis) {
      return !contains(now_.partial, axis) &&
             std::ranges::none_of(places_, [&](int place) { return contains(held(place), axis); });
    });
  }

  std::optional<Movement> collective() {
    if (auto scatter = cut([&](Axis axis) { return contains(now_.partial, axis); })) {
      scatter->kind = CollectiveKind::reduce_scatter;
      return reduced(*scatter);
    }
    AxisList finished = now_.partial;
    std::erase_if(finished, [&](Axis axis) { return contains(to_.partial, axis); });
    finished.resize(std::min(length(finished), most_axes_));
    if (!finished.empty()) return reduced({CollectiveKind::all_reduce, finished});
    if (auto exchange = all_to_all()) return exchange;
    return all_gather();
  }

 private:
  AxisList& held(int place) { return place == Movement::flat ? now_.flat : now_.split[place]; }
  [[nodiscard]] const AxisList& wanted(int place) const {
    return place == Movement::flat ? to_.flat : to_.split[place];
  }

  /// How many of the held axes come after those that are already as wanted.
  int surplus(int place) {
    return static_cast<int>(held(place).end() -
                            std::ranges::mismatch(held(place), wanted(place)).in1);
  }
  /// The wanted axes that could be appended now.
  AxisList missing(int place) {
    // A flat buffer is cut from the final local shape, so it comes last.
    if (surplus(place) > 0 || (place == Movement::flat && now_.split != to_.split)) return {};
    return {wanted(place).begin() + length(held(place)), wanted(place).end()};
  }

  template <class Usable>
  std::optional<Movement> cut(Usable usable) {
    for (const int place : places_) {
      AxisList axes = missing(place);
      axes.erase(std::ranges::find_if_not(axes, usable), axes.end());
      if (axes.empty()) continue;
      axes.resize(std::min(length(axes), most_axes_));
      held(place).insert(held(place).end(), axes.begin(), axes.end());
      return Movement{.axes = axes, .cut = place};
    }
    return std::nullopt;
  }

  Movement reduced(const Movement& movement) {
    std::erase_if(now_.partial, [&](Axis axis) { return contains(movement.axes, axis); });
    if (now_.partial.empty()) now_.maximum = false;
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
    for (const int place : places_) {
      const AxisList axes(held(place).end() - std::min(surplus(place), most_axes_),
                          held(place).end());
      if (axes.empty()) continue;
      held(place).resize(held(place).size() - axes.size());
      return Movement{CollectiveKind::all_gather, axes, place};
    }
    return std::nullopt;
  }

  Placement now_;
  const Placement& to_;
  int most_axes_;
  std::vector<int> places_;
};

}  // namespace

Tensor reshard(Graph& graph, Tensor tensor, const Placement& wanted, Phase phase) {
  if (graph[tensor].placement == wanted) return tensor;
  if (!graph[tensor].placement.flat.empty() && graph[tensor].placement.split != wanted.split) {
    throw std::logic_error("the flat shard of " + graph[tensor].name + " must be gathered first");
  }
  Path path(graph[tensor].placement, wanted, graph.joins_axes);
  while (path.now() != wanted) {
    const std::optional<Movement> slice = path.slice();
    const std::optional<Movement> step = slice ? slice : path.collective();
    if (!step) throw std::logic_error("no collective makes " + graph[tensor].name + " partial");
    tensor = ops::add_reshard_step(graph, tensor, {slice.has_value(), *step, path.now()}, phase);
  }
  return tensor;
}

}  // namespace stepcast
