#include "scenario/config/unbuilt.h"

#include <algorithm>
#include <map>

#include "core/text.h"

namespace stepcast {
namespace {

bool is_listed_in(std::string_view names, std::string_view name) {
  return std::ranges::any_of(split(names, " "),
                             [&](const std::string& each) { return same_name(each, name); });
}

}  // namespace

const std::vector<std::string>& unbuilt_keys() {
  static const std::vector<std::string> keys = split(
      "model.layer_types model.layer_pattern model.mtp_shared model.parallel_block "
      "training.precision_recipe training.fp8_attention training.fp8_head "
      "training.quantized_weights training.bf16_first_layers training.bf16_last_layers "
      "training.optimizer training.moment_precision training.master_weights training.lora_targets "
      "training.lora_rank training.documents training.images training.image_tokens "
      "training.recompute_modules training.recomputed_layer_ids training.saved_tensors "
      "training.offloaded_tensors training.offload_modules training.offload_layers "
      "training.expert_load training.batch_tolerance software.dispatcher "
      "software.dispatch_precision software.expert_matmul software.ep_overlap software.sync_free "
      "software.cuda_graphs software.compile cluster.software cluster.device.flops.fp4 "
      "cluster.device.power_limit cluster.price_per_device cluster.lifetime purchase jobs",
      " ");
  return keys;
}

bool is_unbuilt_key(std::string_view key) {
  return std::ranges::any_of(unbuilt_keys(), [&](const std::string& planned) {
    return key == planned || key.starts_with(planned + ".");
  });
}

bool is_unbuilt_value(std::string_view key, std::string_view value) {
  static const std::map<std::string_view, std::string_view> values{
      {"training.precision", "fp4"},
      {"training.recompute", "per-op"},
      {"software.loss", "chunked"},
      {"--emit", "torchtitan deepspeed maxtext"}};
  return values.contains(key) && is_listed_in(values.at(key), value);
}

bool is_unbuilt_preset(std::string_view name) {
  constexpr std::string_view models =
      "gpt-oss-20b gpt-oss-120b llama4-scout llama4-maverick gemma3-12b kimi-k2 glm-5 "
      "qwen3-30b-a3b "
      "qwen3-next-80b-a3b nemotron-h-56b nemotron-3-nano nemotron-3-super nemotron-3-ultra "
      "deepseek-v4-flash deepseek-v4-pro";
  constexpr std::string_view hardware =
      "dgx-b300 b300 gb300-nvl72 gb300 dgx-h800 h800 hgx-h20 h20 gh200 vera-rubin-nvl72 mi250x "
      "mi325x mi355x tpu-v4 tpu-v5e tpu-v6e tpu-v7 trn1 trn2 gaudi2 gaudi3";
  constexpr std::string_view software =
      "torchtitan automodel transformers deepspeed megatron-rocm maxtext mindspeed neuronx";
  return is_listed_in(models, name) || is_listed_in(hardware, name) || is_listed_in(software, name);
}

}  // namespace stepcast
