#include "scenario/config/unbuilt.h"

#include <algorithm>

#include "scenario/config/presets.h"
#include "scenario/config/schema.h"

namespace stepcast {
namespace {

constexpr std::string_view planned_keys =
    "training.batch_tolerance cluster.software cluster.device.power_limit cluster.price_per_device "
    "cluster.lifetime purchase jobs";

constexpr std::string_view planned_presets =
    "dgx-b300 b300 gb300-nvl72 gb300 hgx-h20 h20 gh200 vera-rubin-nvl72 mi250x "
    "mi325x mi355x tpu-v4 tpu-v5e tpu-v6e tpu-v7 trn1 trn2 gaudi2 gaudi3 "
    "torchtitan automodel transformers deepspeed megatron-rocm maxtext mindspeed neuronx";

}  // namespace

const std::vector<std::string>& unbuilt_keys() {
  static const std::vector<std::string> keys = [] {
    std::vector<std::string> all = split(planned_keys, " ");
    std::erase_if(all, [](const auto& key) { return find_key(key) || is_key_prefix(key); });
    return all;
  }();
  return keys;
}

bool is_unbuilt_key(std::string_view key) {
  return std::ranges::any_of(unbuilt_keys(), [&](const std::string& planned) {
    return key == planned || key.starts_with(planned + ".");
  });
}

bool is_unbuilt_preset(std::string_view name) {
  const auto is_it = [&](std::string_view other) { return same_name(other, name); };
  return std::ranges::any_of(split(planned_presets, " "), is_it) &&
         std::ranges::none_of(all_presets(), is_it, &Preset::name);
}

}  // namespace stepcast
