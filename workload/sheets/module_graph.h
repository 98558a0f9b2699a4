#pragma once

#include "workload/job.h"
#include "workload/passes/sharding.h"
#include "workload/sheets/linking.h"
#include "workload/sheets/row_meaning.h"

namespace stepcast {

/// A module of sheets as a graph of whole tensors, whose operators state their placements.
struct SheetModule {
  /// A row at one of its ends. Null where it has none, or where gradients are yet to be derived.
  struct End {
    const SheetRow* row = nullptr;
    RowLayout layout;
    Placement placement;
  };

  Graph graph;
  /// It annotates weights and data. The module's ends are annotated once its neighbours are known.
  Strategy strategy;
  End input;
  End output;
  End output_gradient;
  End input_gradient;
  /// The indices of the backward operators that read no gradient.
  std::vector<int> recomputed;
  /// For each of the `sheet_axes`: whether it splits any tensor.
  std::array<bool, sheet_axes.size()> uses{};
  /// Whether dp or sp splits a weight, also where that degree is 1.
  bool shards_weights = false;
};

enum class ModulePlace : std::uint8_t { first, middle, last, standalone };

/// Throws an InputError that names the row if a size isn't whole, or if a row can't have an input
/// as it states it. Where an `I`, `E` or linked `T` row only misstates sizes, it gets a warning and
/// those of its input.
SheetModule build_module(const LinkSpec& spec, ModulePlace place, const Job& job,
                         DataType weight_gradient_type, std::vector<std::string>& warnings);

/// The mesh's axes for the sheets' dp and sp.
AxisList sheet_replicas(const Layout& layout);

}  // namespace stepcast
