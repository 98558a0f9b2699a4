#include "tools/frameworks/deepspeed/trainer_flags.h"

#include "core/lists.h"
#include "core/plain_text.h"
#include "core/text.h"
#include "formats/hugging_face.h"
#include "tools/frameworks/common/commands.h"
#include "tools/frameworks/megatron/mapping.h"

namespace stepcast::deepspeed {
namespace {

/// Names on Hugging Face's hub, without their owners, and the presets of the same shape.
constexpr std::string_view hub_models =
    "llama-3-8b=llama3-8b llama-3.1-8b=llama3-8b llama-3-70b=llama3-70b llama-3.1-70b=llama3-70b "
    "llama-3.3-70b=llama3-70b llama-3.1-405b=llama3-405b mixtral-8x7b=mixtral-8x7b "
    "qwen3-30b-a3b=qwen3-30b-a3b qwen3-235b-a22b=qwen3-235b-a22b deepseek-v3=deepseek-v3 "
    "qwen3-next-80b-a3b=qwen3-next-80b-a3b gpt-oss-20b=gpt-oss-20b gpt-oss-120b=gpt-oss-120b "
    "kimi-k2=kimi-k2";

/// The first of these flags that is given, or else the last.
std::string first_given(const Translation& t, std::string_view flags) {
  const std::vector<std::string> names = split(flags, " ");
  const auto given =
      std::ranges::find_if(names, [&](const std::string& name) { return t.fields.has(name); });
  return given == names.end() ? names.back() : *given;
}

std::string preset_on_hub(const std::string& path) {
  std::string name = lowercase(path.substr(path.rfind('/') + 1));
  if (name.starts_with("meta-")) name.erase(0, 5);
  for (const std::string_view ending : {"-v0.1", "-2507", "-instruct", "-thinking", "-base"}) {
    if (name.ends_with(ending)) name.resize(name.size() - ending.size());
  }
  for (const auto& [on_hub, preset] : pairs_in(hub_models)) {
    if (on_hub == name) return preset;
  }
  return "";
}

void map_trainer_model(Translation& t) {
  const std::string flag =
      first_given(t, "--config_name --model_name --model_id --model --model_name_or_path");
  const std::string name = t.fields.text(flag);
  if (name.empty()) throw Undetermined("no --model_name_or_path names it. Give --set model=NAME");
  if (t.fields.has("--config_overrides"))
    throw Undetermined("--config_overrides changes it. Give --set model=NAME");
  if (const auto file =
          find_named_file(name.ends_with(".json") ? name : name + "/config.json", t.source.path)) {
    const Imported model = read_hugging_face(read_text(*file, 1_MiB), file->string());
    for (const ImportedValue& value : model.values) t.config.set(value);
    for (const std::string& what : model.unmodelled) t.unmodelled(what);
    // transformers builds no extra prediction layers.
    std::erase_if(t.config.values,
                  [](const ImportedValue& value) { return value.key.starts_with("model.mtp_"); });
    return;
  }
  const std::string preset = preset_on_hub(name);
  if (preset.empty()) {
    throw Undetermined(fmt::format(
        "{} is no folder here, and no model that has a preset. Give --set model=PATH/config.json",
        excerpt(name)));
  }
  t.set("model.base", preset, flag);
  t.set("model.mtp_layers", 0);
}

void map_sequence_length(Translation& t) {
  const std::string flag = first_given(t,
                                       "--model_max_length --max_seq_length --max_seq_len "
                                       "--max_length --cutoff_len --seq_length --block_size");
  if (!t.fields.has(flag))
    throw Undetermined("no flag such as --block_size or --max_length gives it");
  t.set("training.seq_len", t.fields.count(flag, 1), flag);
  if (flag != "--block_size" && flag != "--seq_length" && !t.fields.flag("--packing"))
    t.unmodelled("sequences that are shorter than " + flag);
}

void map_checkpointing(Translation& t, bool has_trainer) {
  const std::string flag = "--gradient_checkpointing";
  trainer_flag(t, has_trainer, flag, "");
  t.set("training.recompute", t.fields.flag(flag) ? "full" : "none", flag);
  // It is JSON, whose quotes the shell's reader has taken off.
  const std::vector<std::string> words = split(t.fields.text(flag + "_kwargs"), "{}:,\" ");
  Fields options(t.source.path);
  for (std::size_t at = 0; at + 1 < words.size(); at += 2)
    options.set(words[at], {words[at + 1], t.fields.place(flag + "_kwargs")});
  if (!t.fields.flag(flag)) return;
  if (options.flag("offload")) t.set("training.offloaded_tensors", "input", flag);
  if (!options.flag("use_reentrant", true)) t.set("software.recomputes_unread", false, flag);
  t.set_recomputed_layers(0, options.count("every_n_layers", 1), flag);
}

void map_trainer_kernels(Translation& t) {
  t.derive({"software.attention"}, [&] {
    const std::string flag = "--attn_implementation";
    const std::string keys = t.fields.meaning(
        flag, "sdpa", "sdpa=sdpa eager=eager flash_attention_2=2 flash_attention_3=latest");
    if (keys == "eager") return t.set("software.attention", "unfused", flag);
    if (keys != "sdpa") t.set("software.flash_version", keys, flag);
  });
  t.derive({"software.compile"}, [&] {
    if (t.fields.flag("--torch_compile") ||
        !same_name(t.fields.text("--torch_compile_backend", "no"), "no"))
      t.set("software.compile", true, "--torch_compile");
  });
  t.derive({"software.loss"}, [&] {
    const std::string flag = "--use_liger_kernel";
    if (!t.fields.flag(flag)) return;
    t.set("software.loss", "chunked", flag);
    t.set_list("software.fused_kernels", split("norm rope", " "), flag);
  });
}

void map_trainer_lora(Translation& t) {
  const std::string rank = first_given(t, "--lora_rank --lora_r");
  const std::string chosen = first_given(t, "--use_peft --use_peft_lora --lora_enable --use_lora");
  if (!t.fields.flag(chosen, t.fields.has(rank))) return;
  if (!t.fields.has(rank)) throw Undetermined("LoRA is on, and the program chooses its rank");
  t.set("training.lora_rank", t.fields.count(rank, 1), rank);
  const std::string flag = first_given(t, "--target_modules --lora_target_modules");
  if (!t.fields.has(flag)) throw Undetermined("the program chooses the modules that get adapters");
  std::vector<std::string> targets;
  for (const std::string& module : t.fields.list(flag)) {
    const std::string target =
        module == "all-linear" ? "qkv out mlp" : megatron::lora_target_of(module);
    if (target.empty())
      throw t.fields.error(flag, fmt::format("but LoRA on {} is not modelled.", excerpt(module)));
    for (const std::string& each : split(target, " ")) targets.push_back(each);
  }
  sort_unique(targets);
  t.set_list("training.lora_targets", targets, flag);
}

}  // namespace

std::string trainer_flag(Translation& t, bool has_trainer, const std::string& name,
                         const std::string& fallback) {
  if (has_trainer || t.fields.has(name)) return t.fields.text(name, fallback);
  throw Undetermined(fmt::format("the program decides it, as a Trainer does by {}", name));
}

void map_trainer(Translation& t, bool has_trainer) {
  t.derive({"model.base"}, [&] { map_trainer_model(t); });
  t.derive({"training.seq_len"}, [&] { map_sequence_length(t); });
  t.derive({"training.recompute"}, [&] { map_checkpointing(t, has_trainer); });
  map_trainer_kernels(t);
  t.derive({"training.lora_rank", "training.lora_targets"}, [&] { map_trainer_lora(t); });
}

}  // namespace stepcast::deepspeed
