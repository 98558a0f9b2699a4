#pragma once

// How configs spell activation policies: by Megatron's modules, by MaxText's tensors, or by
// torchtitan's rule for each operator.

#include <array>
#include <span>
#include <string_view>

#include "workload/training.h"

namespace stepcast {

/// A name that configs use, and the operators that it stands for.
struct PolicyName {
  std::string_view name;
  /// Globs for their names or tags, with spaces between them.
  std::string_view operators;
  bool is_checkpoint = false;
};

/// For `training.recompute_modules`. A module comes before those that it contains.
std::span<const PolicyName> recomputable_modules();
/// For `training.offload_modules`.
std::span<const PolicyName> offloadable_modules();
/// For `training.saved_tensors` and `training.offloaded_tensors`.
std::span<const PolicyName> layer_tensors();

/// The policy of a layer that is recomputed, and that of one which isn't. Both offload the same.
std::array<ActivationPolicy, 2> activation_policies(const Training& training);

}  // namespace stepcast
