#pragma once

// A task's cost and memory as a node holds them, and back.

#include "tools/traces/chakra/trace.h"
#include "workload/program/program.h"

namespace stepcast::chakra {

/// In FLOPs and bytes, with the shape in its extras.
Work work_of(const Kernel& kernel);
/// Absent if it has no such extras. Throws an InputError if they are damaged.
std::optional<Kernel> kernel_in(const Work& work);

void put_memory(Extras& extras, const std::string& name, const MemoryUse& use);
MemoryUse memory_in(const Extras& extras, const std::string& name);

}  // namespace stepcast::chakra
