#pragma once

// The two small languages inside Megatron's flags. Both readers give nothing for a mistake.

#include <optional>
#include <string>
#include <vector>

namespace stepcast::megatron {

/// A Python expression for --moe-layer-freq: "[0]*1+[1]*2" is {false, true, true}.
std::optional<std::vector<bool>> read_layer_pattern(const std::string& text);

/// The layers in each chunk of --pipeline-model-parallel-layout: "Et|(tt|)*2,tmL" is {1, 2, 2, 1}.
/// Also nothing unless the embedding is in the first chunk, and all that follows the layers is in
/// the last.
std::optional<std::vector<int>> read_pipeline_layout(const std::string& text);

}  // namespace stepcast::megatron
