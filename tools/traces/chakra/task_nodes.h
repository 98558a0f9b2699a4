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

/// What the host does for a task, unless it launches one kernel and goes on. Read it after the
/// stream.
void put_launches(StepcastAttributes& attributes, const Task& task);
void read_launches(const StepcastAttributes& attributes, Task& task);

void put_dispatch(StepcastAttributes& attributes, const TokenDispatch& dispatch);
TokenDispatch dispatch_in(const StepcastAttributes& attributes);

}  // namespace stepcast::chakra
