#pragma once

// The two small languages inside Megatron's flags. Both readers give nothing for a mistake.

#include <optional>
#include <string>
#include <vector>

namespace stepcast::megatron {

/// A Python expression for --moe-layer-freq: "[0]*1+[1]*2" is {false, true, true}.
std::optional<std::vector<bool>> read_layer_pattern(const std::string& text);

struct PipelineLayout {
  std::vector<int> chunk_layers;
  int mtp_layers = 0;
  int mtp_chunk = 0;

  /// Whether the multi-token prediction layers are in another chunk than the loss.
  [[nodiscard]] bool parts_mtp_from_loss() const {
    return mtp_layers > 0 && mtp_chunk + 1U < chunk_layers.size();
  }
};

/// For --pipeline-model-parallel-layout: "Et|(tt|)*2,tmL" has the layers {1, 2, 2, 1}. E must be
/// first, L last, and all m in one chunk after the last t.
std::optional<PipelineLayout> read_pipeline_layout(const std::string& text);

}  // namespace stepcast::megatron
