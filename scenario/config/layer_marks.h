#pragma once

#include <functional>
#include <string_view>

#include "workload/model.h"

namespace stepcast {

/// Sets a flag of the layers for which `is_marked(layer)` holds, counted from 0. They get specs of
/// their own, whose names start with `prefix`.
void mark_layers(Model& model, bool LayerSpec::* flag, std::string_view prefix,
                 const std::function<bool(int)>& is_marked, bool marks_mtp = false);

}  // namespace stepcast
