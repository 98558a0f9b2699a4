#pragma once

// The declarations of each section's keys, in the order of a resolved config. A struct of costs
// declares its keys in its own header, and its section splices them in.

#include "core/key.h"

namespace stepcast {

Keys model_keys();
Keys cluster_keys();
Keys training_keys();
/// The rest of `training`: about the whole run, not one step.
Keys training_run_keys();
Keys purchase_keys();
Keys parallel_keys();
Keys software_keys();

}  // namespace stepcast
