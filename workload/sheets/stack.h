#pragma once

#include "workload/models/transformer.h"
#include "workload/sheets/module_graph.h"

namespace stepcast {

using Strategies = std::array<Strategy, module_kinds.size()>;

/// What `build_transformer` and its strategy are for a built-in model.
struct SheetStack {
  /// Those whose sheets have backward rows hold their gradients already.
  Modules modules;
  Strategies strategies;
  /// By module, in order: the places of the operators that its sheets run again in backward.
  std::array<std::vector<int>, module_kinds.size()> recomputed;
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
Graph build_lone_sheet(const Sheet& sheet, const Job& job, std::vector<std::string>& warnings);

}  // namespace stepcast
