#pragma once

// A task's cost and memory as a node holds them, and back.

#include "tools/traces/chakra/trace.h"
#include "workload/program/program.h"

namespace stepcast::chakra {

/// A kernel as FLOPs and bytes, with its shape in Stepcast's attributes.
NodeWork work_of(const Kernel& kernel);
/// The kernel that Stepcast's attributes describe, if any. Throws an InputError if they are
/// damaged.
std::optional<Kernel> kernel_in(const NodeWork& work);

void put_memory(StepcastAttributes& attributes, const std::string& name, const MemoryUse& use);
MemoryUse memory_in(const StepcastAttributes& attributes, const std::string& name);

}  // namespace stepcast::chakra
