#pragma once

#include "workload/layers/layer.h"

namespace stepcast::attention {

/// Causal attention and its output projection. The operands are [batch, seq, heads, head_dim], and
/// k and v may have fewer heads only if the framework has a flash kernel.
Tensor attend(LayerBuilder& g, Tensor q, Tensor k, Tensor v, Tensor gate = {});

/// What the layer's queries see.
ops::Mask mask_of(const LayerBuilder& g);
/// Absent if the layer has no sinks.
Tensor sinks_of(LayerBuilder& g, Dim heads);
/// Renames the sequence's dimension, so that the keys can be split apart from the queries.
Tensor as_keys(LayerBuilder& g, Tensor x);

/// For a kind that extends attention, but would ignore these of its keys.
void refuse_keys(const LayerConfig& config, LayerConfig::Names keys, std::string_view kind);

}  // namespace stepcast::attention
