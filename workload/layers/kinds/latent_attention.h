#pragma once

#include "workload/layers/layer_builder.h"

namespace stepcast::latent_attention {

/// Megatron's name for the operators between the latent vectors and attention.
inline constexpr const char* up_projection_tag = "mla_up_proj";

/// The heads, the plain and the rotated part of each, and the width that scores sum over.
struct HeadDims {
  Dim heads, plain, rotated, joined;
};

/// Scores sum over the rotated part and `unrotated` more.
HeadDims head_dims(LayerBuilder& g, int unrotated);

}  // namespace stepcast::latent_attention
