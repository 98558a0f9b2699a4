#pragma once

#include "workload/layers/layer.h"

namespace stepcast::attention {

/// Causal attention and its output projection. The operands are [batch, seq, heads, head_dim], and
/// k and v may have fewer heads only if the framework has a flash kernel.
Tensor attend(LayerBuilder& g, Tensor q, Tensor k, Tensor v);

}  // namespace stepcast::attention
