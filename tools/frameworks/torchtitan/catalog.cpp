#include "tools/frameworks/torchtitan/catalog.h"

#include <fmt/format.h>

namespace stepcast::torchtitan {
namespace {

std::string titan_sizes(int layers, int hidden, int heads, int kv_heads, int ffn, int vocab) {
  return fmt::format(
      "family=llama layers={} hidden={} heads={} kv_heads={} ffn_hidden={} vocab={} ", layers,
      hidden, heads, kv_heads, ffn, vocab);
}

std::string titan_qwen3(int layers, int hidden, int heads, int ffn, int vocab = 151936) {
  return titan_sizes(layers, hidden, heads, 8, ffn, vocab) + "head_dim=128 qk_norm=true ";
}

std::string titan_experts(int experts, int top_k, int width, int shared) {
  return fmt::format("experts={} top_k={} expert_ffn_hidden={} shared_expert_ffn_hidden={} ",
                     experts, top_k, width, shared * width);
}

std::string titan_batch(int sequences, int length, std::string_view recomputation) {
  return fmt::format(
      "training.num_tokens_per_microbatch_per_dp_rank={} training.max_context_length={} "
      "activation_checkpoint.mode={} ",
      sequences * length, length, recomputation);
}

}  // namespace

const std::vector<Flavor>& flavors() {
  static const std::vector<Flavor> all = [] {
    const std::string tied = "tied_embeddings=true";
    const std::string small_llama = titan_sizes(6, 256, 16, 16, 768, 2048);
    const std::string llama4 = titan_sizes(48, 5120, 40, 8, 16384, 202048);
    const std::string alternating = "dense_layers=1 expert_layer_period=2";
    const std::string latent =
        "kv_lora_rank=512 head_dim=128 rope_head_dim=64 v_head_dim=128 dense_layers=1 ";
    const std::string small_deepseek =
        titan_sizes(6, 256, 16, 16, 1024, 2048) + latent + titan_experts(8, 3, 256, 2);
    return std::vector<Flavor>{
        {"llama3", "8B", "base=llama3-8b"},
        {"llama3", "8B_flex", "base=llama3-8b"},
        {"llama3", "8B_varlen", "base=llama3-8b"},
        {"llama3", "70B", "base=llama3-70b"},
        {"llama3", "405B", "base=llama3-405b"},
        {"llama3", "1B", titan_sizes(16, 2048, 32, 8, 8192, 128256) + tied},
        {"llama3", "3B", titan_sizes(28, 3072, 24, 8, 8192, 128256) + tied},
        {"llama3", "debugmodel", small_llama},
        {"llama3", "debugmodel_flex_attn", small_llama},
        {"llama3", "debugmodel_varlen_attn", small_llama},
        {"llama4", "17bx16e", llama4 + titan_experts(16, 1, 8192, 1)},
        {"llama4", "17bx128e", llama4 + titan_experts(128, 1, 8192, 1) + alternating},
        {"llama4", "17bx16e_irope",
         llama4 + titan_experts(16, 1, 8192, 1) +
             "layer_types.chunked.attention_chunk=8192 layer_types.global.rotary=false "
             "layer_pattern=[chunked*3,global]"},
        {"llama4", "17bx128e_irope", "base=llama4-maverick"},
        {"llama4", "debugmodel", small_llama + titan_experts(8, 1, 512, 1) + alternating},
        {"qwen3", "0.6B", titan_qwen3(28, 1024, 16, 3072) + tied},
        {"qwen3", "1.7B", titan_qwen3(28, 2048, 16, 6144) + tied},
        {"qwen3", "4B", titan_qwen3(36, 2560, 32, 9728) + tied},
        {"qwen3", "8B", titan_qwen3(36, 4096, 32, 12288)},
        {"qwen3", "14B", titan_qwen3(40, 5120, 40, 17408)},
        {"qwen3", "32B", titan_qwen3(64, 5120, 64, 25600)},
        {"qwen3", "30B-A3B", "base=qwen3-30b-a3b"},
        {"qwen3", "235B-A22B", "base=qwen3-235b-a22b"},
        {"qwen3", "debugmodel", titan_qwen3(8, 256, 16, 3072, 2048) + tied},
        {"qwen3", "debugmodel_moe",
         titan_qwen3(8, 256, 16, 3072, 2048) + "experts=64 top_k=8 expert_ffn_hidden=768"},
        {"deepseek_v3", "16B",
         titan_sizes(27, 2048, 16, 16, 10944, 102400) + latent + titan_experts(64, 6, 1408, 2)},
        {"deepseek_v3", "236B",
         titan_sizes(60, 5120, 128, 128, 12288, 102400) + latent + titan_experts(160, 6, 1536, 2) +
             "q_lora_rank=1536 router.groups=8 router.top_groups=3"},
        {"deepseek_v3", "671B", "base=deepseek-v3 mtp_layers=0"},
        {"deepseek_v3", "debugmodel", small_deepseek},
        {"deepseek_v3", "debugmodel_flex_attn", small_deepseek},
        {"gpt_oss", "20b", "base=gpt-oss-20b"},
        {"gpt_oss", "120b", "base=gpt-oss-120b"},
        {"gpt_oss", "debugmodel", "base=gpt-oss-20b layers=4 hidden=256 experts=8"},
    };
  }();
  return all;
}

const std::vector<ConfigFunction>& config_functions() {
  static const std::vector<ConfigFunction> all = [] {
    const std::string small = titan_batch(8, 2048, "selective");
    const std::string looped = "parallelism.pipeline_parallel_schedule=Interleaved1F1B ";
    const std::string eager = "training.disable_cuda_graphs=true ";
    const std::string compiled = "compile.enable=true compile.components=model ";
    const std::string tp8 = "parallelism.tensor_parallel_degree=8 ";
    const std::string deepseek = titan_batch(4, 4096, "selective") + looped +
                                 "compile.enable=true compile.components=loss "
                                 "parallelism.expert_parallel_degree=";
    const std::string hybrid = "parallelism.expert_parallel_comm_backend=hybridep";
    const std::string short_batch = titan_batch(1, 2048, "selective");
    return std::vector<ConfigFunction>{
        {"llama3", "llama3_8b", "8B", titan_batch(1, 8192, "selective")},
        {"llama3", "llama3_70b", "70B", titan_batch(8, 8192, "full") + tp8},
        {"llama3", "llama3_405b", "405B",
         titan_batch(2, 8192, "full") + tp8 +
             "compile.enable=true compile.enable_async_tensor_parallel=true recipe=rowwise"},
        {"llama3", "llama3_8b_mxfp8", "8B",
         titan_batch(1, 8192, "selective") + compiled + "recipe=mxfp8 quantized_head=true"},
        {"llama3", "llama3_8b_first_85_pct_layers_nvfp4", "8B",
         titan_batch(1, 8192, "selective") + compiled + "recipe=nvfp4 bf16_last_layers=5"},
        {"llama3", "llama3_debugmodel", "debugmodel", small + looped},
        {"llama3", "llama3_debugmodel_varlen_attn", "debugmodel", small + looped + eager},
        {"llama3", "llama3_debugmodel_float8", "debugmodel",
         small + looped + "recipe=rowwise quantized_head=true"},
        {"llama3", "llama3_debugmodel_nvfp4", "debugmodel", small + looped + "recipe=nvfp4"},
        {"llama3", "llama3_debugmodel_ce_loss", "debugmodel", small + looped + "loss.num_chunks=1"},
        {"qwen3", "qwen3_0_6b", "0.6B", titan_batch(4, 4096, "selective")},
        {"qwen3", "qwen3_1_7b", "1.7B", titan_batch(4, 4096, "selective")},
        {"qwen3", "qwen3_14b", "14B", titan_batch(4, 4096, "full")},
        {"qwen3", "qwen3_32b", "32B", titan_batch(2, 4096, "full")},
        {"qwen3", "qwen3_30b_a3b", "30B-A3B", titan_batch(2, 4096, "full")},
        {"qwen3", "qwen3_8b_first_85_pct_layers_nvfp4", "8B",
         short_batch + compiled + "recipe=nvfp4 bf16_last_layers=6"},
        {"qwen3", "sft_qwen3_8b_math", "8B", short_batch + "fine_tunes=true"},
        {"qwen3", "qwen3_debugmodel", "debugmodel", small},
        {"qwen3", "qwen3_moe_debug", "debugmodel_moe", titan_batch(4, 4096, "selective")},
        {"qwen3", "qwen3_moe_deepep", "debugmodel_moe",
         titan_batch(2, 512, "selective") + eager +
             "parallelism.expert_parallel_degree=4 "
             "parallelism.expert_parallel_comm_backend=deepep"},
        {"deepseek_v3", "deepseek_v3_16b", "16B", deepseek + "8 " + eager},
        {"deepseek_v3", "deepseek_v3_16b_hybridep", "16B", deepseek + "8 " + hybrid},
        {"deepseek_v3", "deepseek_v3_671b", "671B", deepseek + "2 " + eager},
        {"deepseek_v3", "deepseek_v3_671b_float8", "671B", deepseek + "2 recipe=rowwise " + eager},
        {"deepseek_v3", "deepseek_v3_debugmodel", "debugmodel", small},
        {"deepseek_v3", "deepseek_v3_debugmodel_mtp", "debugmodel",
         small + "mtp_layers=1 loss.num_chunks=1"},
        {"deepseek_v3", "deepseek_v3_debugmodel_mxfp8", "debugmodel", small + "recipe=mxfp8"},
        {"deepseek_v3", "deepseek_v3_debugmodel_hybridep", "debugmodel", small + hybrid},
        {"gpt_oss", "gpt_oss_20b", "20b", titan_batch(1, 8192, "full")},
        {"gpt_oss", "gpt_oss_120b", "120b", titan_batch(1, 8192, "full")},
        {"gpt_oss", "gpt_oss_debugmodel", "debugmodel", titan_batch(8, 2048, "none")},
    };
  }();
  return all;
}

std::vector<int> default_split(int layers, int chunks, int first_weight, int last_weight) {
  const int places = layers + first_weight + last_weight;
  std::vector<int> split(chunks, places / chunks);
  for (int chunk = 0; chunk < places % chunks; ++chunk) ++split[chunk];
  split.front() -= first_weight;
  split.back() -= last_weight;
  return split;
}

}  // namespace stepcast::torchtitan
