#pragma once

#include "workload/layers/modules.h"
#include "workload/sheets/module_graph.h"

namespace stepcast {

/// By module.
using Strategies = std::vector<Strategy>;

/// What `build_decoder` and its strategy are for a built-in model.
struct SheetStack {
  /// How a module's own rows place what it hands on.
  struct BoundaryPlacement {
    Placement output;
    Placement input_gradient;
  };

  /// Those whose sheets have backward rows hold their gradients already.
  Modules modules;
  Strategies strategies = Strategies(modules.size());
  std::vector<BoundaryPlacement> handovers = std::vector<BoundaryPlacement>(modules.size());
  /// By module, in order: the indices of the operators that its sheets run again in backward.
  std::vector<std::vector<int>> recomputed = std::vector<std::vector<int>>(modules.size());
  std::vector<std::string> warnings;
  bool shards_weights = false;
  /// tp splits what passes between layers.
  bool splits_boundary = false;
  /// In inference, a layer's input has no `Seq`.
  bool decodes = false;
};

/// Links the job's sheets. A module hands on its result, and its input's gradient, in the layout in
/// which a layer takes them. Under a sharding plan, nothing is split yet. Throws an InputError that
/// names the file and the row.
SheetStack build_sheet_stack(const Job& job, DataType weight_gradient_type);

/// One sheet by itself, with its collectives, at the job's sizes and degrees.
Graph build_standalone_sheet(const Sheet& sheet, const Job& job,
                             std::vector<std::string>& warnings);

}  // namespace stepcast
