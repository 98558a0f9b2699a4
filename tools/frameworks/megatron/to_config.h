#pragma once

#include "tools/frameworks/megatron/flags.h"

namespace stepcast::megatron {

/// What differs between `training.offload: optimizer` and the flag that comes closest to it.
inline constexpr std::string_view update_on_the_cpu =
    "--optimizer-cpu-offload's update on the CPU: the state is brought to the device instead";

/// The config that a launch describes, with Megatron's defaults for the flags that it leaves out.
/// Throws an InputError, by name, for an architecture or a combination that isn't modelled.
Imported to_config(Launch launch);

}  // namespace stepcast::megatron
