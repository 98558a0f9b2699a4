// MindSpeed's flags for LoRA, and MindSpeed-MM's files for a model with a vision tower.

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "core/files.h"
#include "core/lists.h"
#include "core/plain_text.h"
#include "formats/hugging_face/fields.h"
#include "formats/json_text.h"
#include "tools/frameworks/megatron/mapping.h"

namespace stepcast::megatron {
namespace {

using hugging_face::Fields;
using hugging_face::Json;

/// Such a script is started from its repository's root, which is some folder above it.
std::optional<std::filesystem::path> find_named_file(Flags& flags, const std::string& flag) {
  const std::filesystem::path name = flags.text(flag, "");
  for (auto folder = std::filesystem::absolute(flags.place(flag).source);
       folder.has_relative_path();) {
    folder = folder.parent_path();
    if (path_exists(folder / name)) return folder / name;
  }
  return path_exists(name) ? std::optional(name) : std::nullopt;
}

std::string joined_items(const Json& value) {
  std::vector<std::string> items;
  for (const Json& item : value)
    items.push_back(item.is_string() ? item.get<std::string>() : item.dump());
  return fmt::to_string(fmt::join(items, ", "));
}

/// The fields of `text_decoder` are Megatron's arguments, and replace the command's.
void add_decoder_flags(const Json& decoder, Flags& flags) {
  static const std::map<std::string, std::string> renamed{{"rope_theta", "rotary-base"},
                                                          {"pipeline_num_layers", "num-layer-list"},
                                                          {"use_qk_norm", "qk-layernorm"},
                                                          {"gated_linear_unit", "swiglu"}};
  const int line = flags.place("mm-model").line;
  const std::vector<std::string> passed_over = split(
      "model_id freeze params_dtype activation_func parallel_output seq_length vocab_size bf16 "
      "fp16 "
      "mrope_section rope_scaling norm_topk_prob bias_activation_fusion add_bias_linear",
      " ");
  for (const auto& [field, value] : decoder.items()) {
    if (value.is_null() || contains(passed_over, field)) continue;
    std::string name = renamed.contains(field) ? renamed.at(field) : field;
    std::ranges::replace(name, '_', '-');
    if (value == false) {
      flags.remove(name);
    } else {
      flags.add(name,
                {value == true ? shell::Words() : shell::Words{{joined_items(value), line}}, line});
    }
  }
  if (decoder.value("add_bias_linear", Json()) == false)
    flags.add("disable-bias-linear", {.line = line});
  for (const auto& [field, flag] :
       {std::pair{"vocab_size", "vocab-size"}, {"seq_length", "seq-length"}}) {
    // The data follow the command's length, and the embedding the file's size.
    if (decoder.contains(field) &&
        (!flags.all().contains(flag) || std::string_view(field) == "vocab_size"))
      flags.add(flag, {{{decoder.at(field).dump(), line}}, line});
  }
}

void map_tower(Mapping& m, const Fields& tower) {
  const auto set = [&](const std::string& key, const auto& value, const char* field) {
    m.config.set({"model.vision." + key, fmt::to_string(value), tower.location_of(field)});
  };
  tower.require_among("model_id", {"qwen2vit", "qwen3vit"});
  for (const auto& [key, field] : {std::pair{"layers", "num_layers"},
                                   {"hidden", "hidden_size"},
                                   {"ffn_hidden", "ffn_hidden_size"},
                                   {"heads", "num_attention_heads"}})
    set(key, tower.size(field), field);
  const int side = tower.size("patch_size", 1, 1024);
  const int merged = tower.size("spatial_merge_size", 1, 16);
  set("patch_values",
      tower.size("in_channels", 1, 32) * tower.size("temporal_patch_size", 1, 32) * side * side,
      "patch_size");
  set("merged_patches", merged * merged, "spatial_merge_size");
  set("patch_bias", tower.flag("add_bias_conv"), "add_bias_conv");
  set("gated_mlp", tower.flag("gated_linear_unit"), "gated_linear_unit");
  set("norm", tower.is("normalization", "RMSNorm") ? "rmsnorm" : "layernorm", "normalization");
  if (tower.is("model_id", "qwen3vit"))
    set("positions", tower.size("max_position_embeddings"), "max_position_embeddings");
  if (const char* field = "window_attn_size"; tower.has(field))
    set("window", std::pow(tower.size(field) / side, 2), field);
  for (const auto& [key, field] : {std::pair{"model.vision.full_layers", "fullatt_block_indexes"},
                                   {"model.vision.deepstack_layers", "deepstack_visual_indexes"}}) {
    if (!tower.list(field).empty())
      m.config.set({key, joined_items(tower.value(field)), tower.location_of(field), true});
  }
  const Json::array_t stages = tower.list("pipeline_num_layers");
  if (!stages.empty() && stages.front() != tower.size("num_layers"))
    throw tower.error("pipeline_num_layers",
                      "but a vision tower is modelled only as a whole, on the first stage.");
}

/// Images come with the data. Each sequence is taken to have one of the largest size allowed.
void map_images(Mapping& m, const Fields& tower) {
  m.set("training.images", 1, "mm-data");
  m.derive({"training.image_tokens"}, [&] {
    const auto path = m.flags.has("mm-data") ? find_named_file(m.flags, "mm-data") : std::nullopt;
    if (!path) throw Undetermined("the file of --mm-data was not found");
    const std::string text = read_text(*path, 1_MiB);
    const Fields data = Fields(parse_json(text, path->string()), text, path->string())
                            .nested("dataset_param")
                            .nested("preprocess_parameters");
    if (!data.has("image_max_pixels"))
      throw Undetermined("the file of --mm-data has no image_max_pixels");
    const int side = tower.size("patch_size") * tower.size("spatial_merge_size");
    m.set("training.image_tokens", std::max(1, data.size("image_max_pixels") / side / side),
          "mm-data");
    m.config.undetermined.emplace_back(
        "the data's images: each sequence is taken to hold one of image_max_pixels");
  });
}

}  // namespace

void map_multimodal(Mapping& m) {
  if (!m.flags.all().contains("mm-model")) {
    if (m.flags.all().contains("mm-data"))
      throw m.flags.error("mm-data", "but --mm-model, which describes the model, is missing.");
    return;
  }
  std::optional<std::filesystem::path> path;
  try {
    path = find_named_file(m.flags, "mm-model");
  } catch (const Undetermined& cause) {
    throw InputError(m.flags.place("mm-model"),
                     fmt::format("the model's file is not known: {}.", cause.what()));
  }
  if (!path)
    throw m.flags.error("mm-model",
                        "but that file, which describes the model, is in no folder above the "
                        "script, nor in this one.");
  const std::string text = read_text(*path, 1_MiB);
  const Fields model(parse_json(text, path->string()), text, path->string());
  for (const char* other :
       {"audio_encoder", "video_encoder", "text_encoder", "predictor", "init_from_hf_path"}) {
    if (model.has(other))
      throw model.error(other,
                        "but only a text_decoder and an image_encoder that the file itself "
                        "describes are modelled.");
  }
  if (!model.value("text_decoder").is_object())
    throw model.error("text_decoder", "but it must describe the language model.");
  add_decoder_flags(model.value("text_decoder"), m.flags);
  m.flags.has("mm-tool");
  const Fields encoder = model.nested("image_encoder");
  const Fields tower = encoder.nested("vision_encoder");
  std::vector<std::string> frozen;
  if (model.has("image_encoder")) {
    map_tower(m, tower);
    map_images(m, tower);
  }
  if (tower.flag("freeze")) frozen.emplace_back("vision");
  if (encoder.nested("vision_projector").flag("freeze")) frozen.emplace_back("merger");
  if (model.nested("text_decoder").flag("freeze"))
    frozen.emplace_back("embedding, mixer, mlp, router, experts, head");
  if (!frozen.empty() && !m.flags.all().contains("lora-target-modules"))
    m.config.set({"training.frozen", fmt::to_string(fmt::join(frozen, ", ")),
                  m.flags.place("mm-model"), true});
}

std::string lora_target_of(const std::string& module) {
  static const std::map<std::string, std::string> targets{
      {"linear_qkv", "qkv"}, {"query_key_value", "qkv"}, {"q_proj", "qkv"},
      {"k_proj", "qkv"},     {"v_proj", "qkv"},          {"linear_proj", "out"},
      {"dense", "out"},      {"o_proj", "out"},          {"linear_fc1", "mlp"},
      {"linear_fc2", "mlp"}, {"dense_h_to_4h", "mlp"},   {"dense_4h_to_h", "mlp"},
      {"gate_proj", "mlp"},  {"up_proj", "mlp"},         {"down_proj", "mlp"}};
  return targets.contains(module) ? targets.at(module) : "";
}

void map_lora(Mapping& m) {
  const std::string flag = "lora-target-modules";
  m.derive({"training.lora_targets"}, [&] {
    std::vector<std::string> found;
    for (const std::string& module : split(m.flags.text(flag, ""), ", ")) {
      const std::string target = lora_target_of(module);
      if (target.empty())
        throw m.flags.error(flag, fmt::format("but LoRA on {} is not modelled.", excerpt(module)));
      if (!contains(found, target)) found.push_back(target);
    }
    if (found.empty()) return;
    m.config.set({"training.lora_targets", fmt::to_string(fmt::join(found, ", ")),
                  m.flags.place(flag), true});
    m.copy_or("training.lora_rank", "lora-r", m.flags.has("mm-model") ? 8 : 16);
  });
}

}  // namespace stepcast::megatron
