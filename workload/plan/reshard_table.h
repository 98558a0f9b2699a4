#pragma once

#include <functional>
#include <memory>
#include <optional>

#include "workload/plan/reshard_paths.h"

namespace stepcast {

/// The time of a step. The size is a collective's as in nccl-tests, or that of a slice's result.
using ReshardCost = std::function<Duration(const ReshardStep&, Bytes)>;

/// The cheapest reshardings between all placements of one tensor, as shortest paths over
/// `steps_from`.
class ReshardTable {
 public:
  struct Leg {
    ReshardStep step;
    Bytes size;
    Duration time;
  };

  ReshardTable(const Graph& graph, Tensor tensor, const ReshardCost& cost);
  ReshardTable(const ReshardTable&) = delete;
  ReshardTable& operator=(const ReshardTable&) = delete;
  ~ReshardTable();

  /// Placements are numbered from 0. All that divide the tensor have a number.
  [[nodiscard]] int count() const { return length(placements_); }
  [[nodiscard]] int number_of(const Placement& placement) const { return numbers_.at(placement); }
  [[nodiscard]] const Placement& placement(int number) const { return placements_[number]; }
  [[nodiscard]] Bytes local_size(int number) const { return sizes_[number]; }

  /// Absent if `to` is partial on an axis on which `from` is not. Of equally fast paths, one with
  /// the fewest steps.
  [[nodiscard]] std::optional<std::vector<const Leg*>> route(int from, int to);

 private:
  struct Paths;

  int add(const Graph& graph, Tensor tensor, const Placement& placement);

  std::vector<Placement> placements_;
  std::map<Placement, int> numbers_;
  std::vector<Bytes> sizes_;
  std::vector<Leg> legs_;
  std::unique_ptr<Paths> paths_;
};

}  // namespace stepcast
