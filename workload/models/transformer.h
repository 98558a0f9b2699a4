#pragma once

#include <array>

#include "workload/graph/graph.h"
#include "workload/job.h"

namespace stepcast {

enum ModuleKind : std::uint8_t { embedding_module, layer_module, head_module };

/// A model's graphs, by ModuleKind. All its layers share one.
using Modules = std::array<Graph, 3>;

/// A model is a chain of positions: 0 is the embedding, 1 to `layers` the layers, then the head.
constexpr ModuleKind module_at(int position, int layers) {
  if (position == 0) return embedding_module;
  return position <= layers ? layer_module : head_module;
}

/// The forward pass of a GPT or Llama model, on one micro-batch of every dp rank.
Modules build_transformer(const Job& job);

}  // namespace stepcast
