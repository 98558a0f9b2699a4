#pragma once

// The residual stream: one vector for each token or, with `model.residual_streams`, several that
// hyper-connections read, write and mix.

#include <functional>

#include "workload/layers/layer_builder.h"

namespace stepcast {

/// The dimensions of what passes from one module to the next.
Dims residual_dims(LayerBuilder& g);

/// From [batch, seq, hidden] to the residual stream, and back.
Tensor widen_residual(LayerBuilder& g, Tensor x);
Tensor collapse_residual(LayerBuilder& g, Tensor x);

/// Adds `branch` of the residual stream x to it, in an operator of this name.
Tensor add_branch(LayerBuilder& g, const std::string& name, Tensor x,
                  const std::function<Tensor(Tensor)>& branch);

}  // namespace stepcast
