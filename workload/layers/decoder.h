#pragma once

#include "core/key.h"
#include "workload/job.h"
#include "workload/layers/modules.h"

namespace stepcast {

/// The keys that a layer has whatever its mixer and its MLP.
const Keys& decoder_layer_keys();

/// The forward pass of the embedding, of a layer with this spec, or of the head, on one
/// micro-batch. It is the same under every layout.
Graph decoder_module(ModuleRole role, const LayerSpec& spec, const Model& model,
                     const Training& training, const Framework& framework);

/// The pass that adapts such a graph to the job's layout: a micro-batch for each dp rank, a padded
/// vocabulary, and what the layer's kinds add, such as expert slots and copies of key heads.
void fit_to_layout(Graph& graph, const LayerSpec& spec, const Job& job);

/// Both steps, for each of the model's own modules, with any LoRA adapters and frozen weights. The
/// variants' graphs are left empty.
Modules build_decoder(const Job& job);

/// By base module: whether gradients have to pass through it, since it or an earlier one trains.
std::vector<bool> modules_with_backward(const Modules& modules);

/// Gives the dimension of this name another size, if the graph has it.
void resize(Graph& graph, std::string_view dim, std::int64_t size);

}  // namespace stepcast
