#pragma once

#include <array>

#include "workload/graph/graph.h"
#include "workload/job.h"
#include "workload/layers/modules.h"

namespace stepcast {

enum ModuleKind : std::uint8_t {
  embedding_module,
  layer_module,
  expert_layer_module,
  /// With the extra prediction layers, if there are any.
  head_module,
  /// Where only some layers are recomputed, the others are these.
  kept_layer_module,
  kept_expert_layer_module,
  kept_head_module,
  /// Where tensors are resharded on arrival, the layers next to the embedding and the head.
  first_layer_module,
  last_layer_module,
};

inline constexpr std::array module_kinds{
    embedding_module, layer_module,       expert_layer_module,
    head_module,      kept_layer_module,  kept_expert_layer_module,
    kept_head_module, first_layer_module, last_layer_module};

constexpr bool is_head(ModuleKind kind) { return kind == head_module || kind == kept_head_module; }

/// The module that stands in for this one where it is not recomputed.
inline ModuleKind kept_variant(ModuleKind kind, const Model& model) {
  if (kind == layer_module) return kept_layer_module;
  if (kind == head_module && model.mtp_layers > 0) return kept_head_module;
  return kind == expert_layer_module ? kept_expert_layer_module : kind;
}

/// A model is a chain of positions: 0 is the embedding, 1 to `layers` the layers, then the head.
inline ModuleKind module_at(int position, const Model& model) {
  if (position == 0) return embedding_module;
  if (position > model.layers) return head_module;
  return model.experts.are_in(position - 1) ? expert_layer_module : layer_module;
}

/// The forward pass, on one micro-batch of every dp rank. It leaves the kept modules empty.
Modules build_transformer(const Job& job);

}  // namespace stepcast
