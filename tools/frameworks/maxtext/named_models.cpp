#include "tools/frameworks/maxtext/mapping.h"

namespace stepcast::maxtext {
namespace {

std::string decoder(std::string_view block, int layers, int hidden, int heads, int kv_heads,
                    int ffn, int vocab) {
  return fmt::format(
      "decoder_block={} base_num_decoder_layers={} base_emb_dim={} base_num_query_heads={} "
      "base_num_kv_heads={} base_mlp_dim={} vocab_size={} ",
      block, layers, hidden, heads, kv_heads, ffn, vocab);
}

std::string routed(int experts, int top_k, int width, int shared = 0) {
  return fmt::format("num_experts={} num_experts_per_tok={} base_moe_mlp_dim={} shared_experts={} ",
                     experts, top_k, width, shared);
}

}  // namespace

const std::vector<NamedModel>& named_models() {
  static const std::vector<NamedModel> all = [] {
    const std::string tied = "logits_via_embedding=true ";
    const std::string normed = "use_qk_norm=true ";
    const std::string biased = "attention_bias=true ";
    const std::string gemma = tied + "mlp_activations=gelu,linear head_dim=256 ";
    const std::string gemma2 = gemma + "sliding_window_size=4096 final_logits_soft_cap=30 ";
    const std::string gemma3 = gemma + "sliding_window_size=1024 ";
    const std::string gpt3 = tied + "mlp_activations=gelu trainable_position_size=16384 ";
    const std::string small_gpt3 = gpt3 + "head_dim=256 max_target_length=1024";
    const std::string oss = "head_dim=64 sliding_window_size=128 mlp_activations=sigmoid,linear ";
    const std::string llama4 = "nope_layer_interval=4 chunk_attn_window_size=8192 ";
    const std::string llama8 = decoder("llama2", 32, 4096, 32, 8, 14336, 128256);
    const std::string llama70 = decoder("llama2", 80, 8192, 64, 8, 28672, 128256);
    const std::string llama405 = decoder("llama2", 126, 16384, 128, 8, 53248, 128256);
    const std::string latent = "first_num_dense_layers=1 q_lora_rank=1536 ";
    return std::vector<NamedModel>{
        {"llama3.1-8b", llama8},
        {"llama3.1-70b", llama70},
        {"llama3.1-405b", llama405},
        {"llama3-8b", llama8},
        {"llama3-70b", llama70},
        {"llama3.3-70b", llama70},
        {"llama3-405b", llama405},
        {"llama2-7b", decoder("llama2", 32, 4096, 32, 32, 11008, 32000)},
        {"llama2-13b", decoder("llama2", 40, 5120, 40, 40, 13824, 32000)},
        {"llama2-70b", decoder("llama2", 80, 8192, 64, 8, 28672, 32000)},
        {"llama4-17b-16e", decoder("llama4", 48, 5120, 40, 8, 8192, 202048) +
                               routed(16, 1, 8192, 1) + llama4 + normed},
        {"llama4-17b-128e", decoder("llama4", 48, 5120, 40, 8, 16384, 202048) +
                                routed(128, 1, 8192, 1) + llama4 + "interleave_moe_layer_step=2"},
        {"mistral-7b", decoder("mistral", 32, 4096, 32, 8, 14336, 32000)},
        {"mixtral-8x7b", decoder("mixtral", 32, 4096, 32, 8, 14336, 32000) + routed(8, 2, 14336)},
        {"mixtral-8x22b", decoder("mixtral", 56, 6144, 48, 8, 16384, 32768) + routed(8, 2, 16384)},
        {"deepseek3-671b", decoder("deepseek", 61, 7168, 128, 128, 18432, 129280) +
                               routed(256, 8, 2048, 1) + latent + "first_num_dense_layers=3"},
        {"deepseek2-236b",
         decoder("deepseek", 60, 5120, 128, 128, 12288, 102400) + routed(160, 6, 1536, 2) + latent},
        {"deepseek2-16b", decoder("deepseek", 27, 2048, 16, 16, 10944, 102400) +
                              routed(64, 6, 1408, 2) + "first_num_dense_layers=1"},
        {"kimi-k2-1t",
         decoder("deepseek", 61, 7168, 64, 64, 18432, 163840) + routed(384, 8, 2048, 1) + latent},
        {"gemma-2b", decoder("gemma", 18, 2048, 8, 1, 16384, 256128) + gemma},
        {"gemma-7b", decoder("gemma", 28, 3072, 16, 16, 24576, 256128) + gemma},
        {"gemma2-2b", decoder("gemma2", 13, 2304, 8, 4, 9216, 256128) + gemma2},
        {"gemma2-9b", decoder("gemma2", 21, 3584, 16, 8, 14336, 256128) + gemma2},
        {"gemma2-27b",
         decoder("gemma2", 23, 4608, 32, 16, 36864, 256128) + gemma2 + "head_dim=128"},
        {"gemma3-4b", decoder("gemma3", 34, 2560, 8, 4, 10240, 262144) + gemma3},
        {"gemma3-12b", decoder("gemma3", 48, 3840, 16, 8, 15360, 262144) + gemma3},
        {"gemma3-27b",
         decoder("gemma3", 62, 5376, 32, 16, 21504, 262144) + gemma3 + "head_dim=128"},
        {"gpt-oss-20b",
         decoder("gpt_oss", 24, 2880, 64, 8, 2880, 201088) + routed(32, 4, 2880) + oss},
        {"gpt-oss-120b",
         decoder("gpt_oss", 36, 2880, 64, 8, 2880, 201088) + routed(128, 4, 2880) + oss},
        {"gpt3-175b", decoder("gpt3", 96, 12288, 96, 96, 49152, 50304) + gpt3},
        {"gpt3-22b", decoder("gpt3", 48, 6144, 24, 24, 24576, 32768) + small_gpt3},
        {"gpt3-6b", decoder("gpt3", 48, 3072, 12, 12, 12288, 32768) + small_gpt3},
        {"qwen2.5-1.5b", decoder("qwen2", 28, 1536, 12, 2, 8960, 151936) + biased + tied},
        {"qwen2.5-7b", decoder("qwen2", 28, 3584, 28, 4, 18944, 152064) + biased},
        {"qwen2.5-14b", decoder("qwen2", 48, 5120, 40, 8, 13824, 152064) + biased},
        {"qwen3-0.6b", decoder("qwen3", 28, 1024, 16, 8, 3072, 151936) + normed + tied},
        {"qwen3-1.7b", decoder("qwen3", 28, 2048, 16, 8, 6144, 151936) + normed + tied},
        {"qwen3-4b", decoder("qwen3", 36, 2560, 32, 8, 9728, 151936) + normed + tied},
        {"qwen3-8b", decoder("qwen3", 36, 4096, 32, 8, 12288, 151936) + normed},
        {"qwen3-14b", decoder("qwen3", 40, 5120, 40, 8, 17408, 151936) + normed},
        {"qwen3-32b", decoder("qwen3", 64, 5120, 64, 8, 25600, 151936) + normed},
        {"qwen3-30b-a3b",
         decoder("qwen3_moe", 48, 2048, 32, 4, 768, 151936) + routed(128, 8, 768) + normed},
        {"qwen3-235b-a22b",
         decoder("qwen3_moe", 94, 4096, 64, 4, 1536, 151936) + routed(128, 8, 1536) + normed},
        {"qwen3-480b-a35b",
         decoder("qwen3_moe", 62, 6144, 96, 8, 2560, 151936) + routed(160, 8, 2560) + normed},
        {"qwen3-next-80b-a3b",
         decoder("qwen3_next", 48, 2048, 16, 2, 512, 151936) + routed(512, 10, 512, 1) +
             "head_dim=256 inhomogeneous_layer_cycle_interval=4 partial_rotary_factor=0.25"},
    };
  }();
  return all;
}

}  // namespace stepcast::maxtext
