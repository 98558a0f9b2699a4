#pragma once

#include "tools/frameworks/common/translation.h"

namespace stepcast::torchtitan {

/// Maps fields that have the names of v0.2.2, or with `is_current` those of later versions.
Imported to_config(Translation t, bool is_current);

/// The degrees, the schedule and the batch. Call it after the model is mapped.
void map_layout(Translation& t, bool is_current);

}  // namespace stepcast::torchtitan
