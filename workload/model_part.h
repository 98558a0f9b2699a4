#pragma once

#include <cstdint>

#include "core/names.h"

namespace stepcast {

/// What a weight belongs to. A norm belongs to the part that reads it, and shared experts to `mlp`.
enum class ModelPart : std::uint8_t {
  embedding,
  mixer,
  indexer,
  mlp,
  router,
  experts,
  head,
  vision,
  merger,
  lora
};
template <>
inline constexpr auto enum_names<ModelPart> =
    std::array{"embedding", "mixer", "indexer", "mlp",    "router",
               "experts",   "head",  "vision",  "merger", "lora"};

}  // namespace stepcast
