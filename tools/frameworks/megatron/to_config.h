#pragma once

#include "tools/frameworks/megatron/flags.h"

namespace stepcast::megatron {

/// The config that a launch describes, with Megatron's defaults for the flags that it leaves out.
/// Throws an InputError, by name, for an architecture or a combination that isn't modelled.
Imported to_config(Launch launch);

}  // namespace stepcast::megatron
