#pragma once

#include "tools/frameworks/common/emitted.h"
#include "tools/frameworks/torchtitan/catalog.h"

namespace stepcast::torchtitan {

/// torchtitan's name for the job's dispatcher.
std::string backend_of(const Job& job);

/// Since v0.2.2, no flag chooses the model, its number format or its dispatcher. This starts the
/// script with a Python module that does, by changing what `start` returns.
void write_module(const Scenario& scenario, const Flavor& flavor, const ConfigFunction& start,
                  Emitted& out);

}  // namespace stepcast::torchtitan
