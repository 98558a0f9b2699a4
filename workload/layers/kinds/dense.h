#pragma once

#include "workload/layers/layer.h"

namespace stepcast::dense {

/// The first half of an MLP, on tokens or on the experts' slots. Names start with `prefix`.
Tensor activation(LayerBuilder& g, const std::string& prefix, Tensor x, Dim width);
Tensor mlp(LayerBuilder& g, const std::string& prefix, Tensor x, Dim width);

}  // namespace stepcast::dense
