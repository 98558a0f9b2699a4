#pragma once

// The vision tower, as Qwen3-VL has it. It is a part of the embedding's module, and so of the first
// pipeline chunk. Its blocks are inner layers, which are recomputed one by one.

#include "workload/layers/layer_builder.h"
#include "workload/passes/sharding.h"

namespace stepcast {

/// Runs the tower on each sequence's images, and adds their tokens to the first of x's.
Tensor add_images(LayerBuilder& g, Tensor x, const Training& training);

/// Replicates the tower's weights along the dimensions that tp doesn't divide.
void fit_tower_to_layout(Graph& graph, const Layout& layout);

/// Splits the patches as the language model's tokens are split, as far as they divide.
void place_tower(const Graph& graph, const Layout& layout, Strategy& strategy);

/// For `verify`: a tiny tower that tp divides wherever it divided the real one.
VisionTower shrunken_tower(VisionTower tower, int original_tp, int tp);

}  // namespace stepcast
