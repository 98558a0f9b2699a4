#pragma once

// The flags of layers beyond plain attention and experts, and of layers that differ.

#include <array>

#include "workload/model.h"

namespace stepcast::megatron {

struct LayerSwitch {
  const char* flag;
  const char* key;
  const char* value = "true";
};

/// The last ones are MindSpeed's and Megatron-DeepSpeed's, and are only read.
inline constexpr std::array<LayerSwitch, 15> layer_switches{{
    {"squared-relu", "model.activation", "squared-relu"},
    {"quick-geglu", "model.activation", "gelu"},
    {"quick-geglu", "model.gelu", "quick"},
    {"qk-l2-norm", "model.qk_norm"},
    {"qk-l2-norm", "model.qk_norm_style", "weightless"},
    {"attention-output-gate", "model.output_gate"},
    {"moe-shared-expert-gate", "model.shared_expert_gate"},
    {"mtp-use-repeated-layer", "model.mtp_shared"},
    {"geglu", "model.activation", "gelu"},
    {"geglu", "model.gelu", "tanh"},
    {"shared-expert-gate", "model.shared_expert_gate"},
    {"post-norm", "model.norm_position", "both"},
    {"embed-layernorm", "model.embedding_norm"},
    {"parallel-attn", "model.parallel_block"},
    {"add-dense-bias", "model.out_bias"},
}};

/// The sizes of a kind of mixer.
struct MixerSize {
  const char* mixer;
  const char* key;
  const char* flag;
};

inline constexpr std::array<MixerSize, 12> mixer_sizes{{
    {"mamba", "mamba_heads", "mamba-num-heads"},
    {"mamba", "mamba_head_dim", "mamba-head-dim"},
    {"mamba", "mamba_groups", "mamba-num-groups"},
    {"mamba", "mamba_state", "mamba-state-dim"},
    {"gated_delta_net", "linear_key_heads", "linear-num-key-heads"},
    {"gated_delta_net", "linear_value_heads", "linear-num-value-heads"},
    {"gated_delta_net", "linear_key_dim", "linear-key-head-dim"},
    {"gated_delta_net", "linear_value_dim", "linear-value-head-dim"},
    {"gated_delta_net", "conv_kernel", "linear-conv-kernel-dim"},
    {"sparse_attention", "index_topk", "dsa-indexer-topk"},
    {"sparse_attention", "index_heads", "dsa-indexer-n-heads"},
    {"sparse_attention", "index_head_dim", "dsa-indexer-head-dim"},
}};

/// A layer of --hybrid-layer-pattern, which is only a mixer or only an MLP.
struct HybridSymbol {
  char letter;
  const char* kind;
};

inline constexpr std::array<HybridSymbol, 7> hybrid_symbols{{{'M', "mamba"},
                                                             {'G', "gated_delta_net"},
                                                             {'*', "attention"},
                                                             {'+', "latent_attention"},
                                                             {'D', "sparse_attention"},
                                                             {'-', "dense"},
                                                             {'E', "moe"}}};

/// Whether a layer, counted from 0, has an indexer of its own.
inline bool has_own_indexer(std::int64_t layer, std::int64_t period, std::int64_t offset) {
  return std::max<std::int64_t>(layer + 1 - std::max<std::int64_t>(offset, 1), 0) % period == 0;
}

/// Whether only --hybrid-layer-pattern can describe the model's layers.
bool is_hybrid(const Model& model);

/// Flags with their values, quoted, and without the leading hyphens. They come as near to the
/// model as flags can, which only reading them back shows.
std::vector<std::string> layer_flags(const Model& model, const std::vector<int>& chunk_layers);

}  // namespace stepcast::megatron
