#pragma once

// The declarations of each section's keys. Their order is that of a resolved config.

#include "core/key.h"

namespace stepcast {

Keys model_keys();
Keys training_keys();

}  // namespace stepcast
