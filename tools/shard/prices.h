#pragma once

// What a strategy group and a resharding cost. A group is sharded and lowered by itself, as a
// module is, and its tasks take the simulator's own times.

#include <map>

#include "scenario/simulate.h"
#include "tools/shard/strategy_groups.h"
#include "workload/plan/reshard_table.h"

namespace stepcast::sharding {

/// Times in seconds, by the resource that they take.
struct TimeSplit {
  /// The device's time, on the main stream and beside it.
  double exposed = 0;
  double hideable = 0;
  /// The host's time.
  double launching = 0;
};

/// What a strategy group costs under one of its choices.
struct ChoicePrice {
  TimeSplit each_micro_batch;
  TimeSplit each_step;
  Bytes resident;
  /// The activations that one micro-batch saves for its backward pass.
  Bytes saved;
  /// The placements of the group's imports and exports, in their order.
  std::vector<Placement> imports;
  std::vector<Placement> exports;
  /// The placement of each parameter's gradient, which is split as its weight is.
  std::vector<Placement> gradients;
};

/// The cost of resharding a tensor between any two placements, numbered as in its `ReshardTable`.
class RoutePrices {
 public:
  RoutePrices(const Graph& graph, Tensor tensor, const ReshardCost& cost, Duration launch_cost);

  ReshardTable& table() { return table_; }
  /// Collectives over tp alone count as hideable. `exposed` is infinite if there is no route.
  const TimeSplit& of(int from, int to);

 private:
  ReshardTable table_;
  AxisList tp_;
  Duration launch_cost_;
  std::vector<std::vector<TimeSplit>> known_;
};

/// Prices and caches work for one mesh on one cluster. A route costs its steps' times and launches.
class Prices {
 public:
  Prices(Mesh mesh, Device device, const Interconnect& interconnect, Duration launch_cost);

  ChoicePrice of(const Job& job, ModuleRole role, const StrategyGroup& group,
                 const std::vector<OpStrategy>& choice);
  /// The price of each byte that an edge saves for the backward pass.
  [[nodiscard]] ChoicePrice of_saved_byte(bool is_offloaded) const;
  RoutePrices& routes(const Graph& graph, Tensor tensor);
  Duration of(CollectiveKind kind, AxisList axes, Bytes size);

 private:
  Mesh mesh_;
  Device device_;
  Duration launch_cost_;
  Topology topology_;
  CollectiveLibrary library_;
  std::map<std::tuple<CollectiveKind, AxisList, Bytes>, Duration> collectives_;
  /// Cached by the tensor's bytes, its shape and the axes that may split it.
  std::map<std::tuple<Bytes, std::vector<std::int64_t>, AxisList>, RoutePrices> routes_;
};

}  // namespace stepcast::sharding
