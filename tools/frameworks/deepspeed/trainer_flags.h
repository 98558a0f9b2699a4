#pragma once

// What the Trainer's flags say beyond DeepSpeed's JSON.

#include "tools/frameworks/common/translation.h"

namespace stepcast::deepspeed {

/// A flag's value, or the Trainer's default. Throws Undetermined if it is absent and the program
/// is not known to be a Trainer.
std::string trainer_flag(Translation& t, bool has_trainer, const std::string& name,
                         const std::string& fallback);

/// The model, the length of a sequence, recomputation, kernels and LoRA.
void map_trainer(Translation& t, bool has_trainer);

}  // namespace stepcast::deepspeed
