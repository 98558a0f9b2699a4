#pragma once

// What a unit and a resharding cost. A unit is sharded and lowered by itself, as a block is, and
// its tasks take the simulator's own times.

#include <map>
#include <memory>

#include "scenario/simulate.h"
#include "tools/shard/units.h"
#include "workload/plan/route_table.h"

namespace stepcast::sharding {

/// In seconds.
struct Work {
  /// The device's time, apart from the collectives that the software may run beside compute.
  double exposed = 0;
  double hideable = 0;
  /// The host's.
  double launching = 0;

  Work& operator+=(const Work& other) {
    exposed += other.exposed;
    hideable += other.hideable;
    launching += other.launching;
    return *this;
  }
};

/// Of a unit under one of its choices.
struct UnitPrice {
  Work each_micro_batch;
  Work each_step;
  Bytes resident;
  /// For the backward pass of one micro-batch.
  Bytes saved;
  /// As the unit's lists are.
  std::vector<Placement> imports;
  std::vector<Placement> exports;
  /// Of each parameter's gradient, which is split as its weight is.
  std::vector<Placement> gradients;
};

/// The resharding from one placement to another, by their numbers in a `RouteTable`.
class RoutePrices {
 public:
  RoutePrices(const Graph& graph, Tensor tensor, const StepCost& cost, Duration launch_cost);

  RouteTable& table() { return table_; }
  /// Collectives over tp alone count as hideable. `exposed` is infinite if there is no route.
  const Work& of(int from, int to);

 private:
  RouteTable table_;
  AxisList tp_;
  Duration launch_cost_;
  std::vector<std::vector<Work>> known_;
};

/// For one mesh on one cluster. A route's cost is its steps' times and their launches.
class Prices {
 public:
  Prices(Mesh mesh, Device device, const Interconnect& interconnect, Duration launch_cost);

  UnitPrice of(const Job& job, ModuleKind module, const Unit& unit,
               const std::vector<OpStrategy>& choice);
  RoutePrices& routes(const Graph& graph, Tensor tensor);
  Duration of(CollectiveKind kind, const AxisList& axes, Bytes size);

 private:
  Mesh mesh_;
  Device device_;
  Duration launch_cost_;
  Topology topology_;
  CollectiveLibrary library_;
  std::map<std::tuple<CollectiveKind, AxisList, Bytes>, Duration> collectives_;
  /// By the bytes of an element, the sizes and the axes.
  std::map<std::tuple<Bytes, std::vector<std::int64_t>, AxisList>, std::unique_ptr<RoutePrices>>
      routes_;
};

}  // namespace stepcast::sharding
