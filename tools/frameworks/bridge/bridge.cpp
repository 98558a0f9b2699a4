// Sources are under src/megatron/bridge/training/ in Megatron-Bridge 067f987.

#include "tools/frameworks/bridge/bridge.h"

#include <fmt/ranges.h>

#include "core/lists.h"
#include "core/plain_text.h"
#include "core/text.h"
#include "tools/frameworks/common/field_readers.h"
#include "tools/frameworks/megatron/log.h"
#include "tools/frameworks/megatron/to_config.h"

namespace stepcast::bridge {
namespace {

constexpr std::string_view container = "_target_: megatron.bridge.training.config.ConfigContainer";

/// Others add layers or encoders in Python, which their fields don't show.
constexpr std::array plain_providers{
    "GPTModel", "BridgeGPTModel", "MLAModel",   "HybridModel", "MambaModel", "Llama2",
    "Llama3",   "LlamaModel",     "Qwen2Model", "Qwen25Model", "Qwen3Model", "Qwen3MoE",
    "DeepSeek", "MistralModel",   "NemotronH",  "GPTOSS",      "Moonlight",  "KimiK2Provider"};
constexpr std::array plain_specs{"default_layer_spec",
                                 "get_gpt_decoder_block_spec",
                                 "transformer_engine_layer_spec",
                                 "local_layer_spec",
                                 "get_gpt_layer_with_transformer_engine_spec",
                                 "transformer_engine_full_layer_spec",
                                 "get_transformer_block_with_experimental_attention_variant_spec"};

/// The config, without the lines of a log around it.
Fields bridge_fields(const ImportSource& source) {
  const std::string rest = text_from(source.text, container);
  std::string yaml;
  for (std::string_view lines = rest; !lines.empty();) {
    const std::string_view line = take_line(lines);
    const std::size_t end = line.find_first_not_of("abcdefghijklmnopqrstuvwxyz_");
    const bool is_key = end > 0 && line.substr(std::min(end, line.size())).starts_with(':');
    const bool is_report = line.find("elapsed time per iteration") != std::string_view::npos;
    if (is_report || (!is_key && !line.empty() && !contains(std::string_view(" \t#"), line[0])))
      break;
    yaml.append(line) += '\n';
  }
  return yaml_fields(yaml, source.place_of(container));
}

/// Lays a section's fields over the arguments. A type or a function stands for its name, and an
/// enum for its member.
void add_section(const Fields& fields, const std::string& section, Fields& arguments,
                 bool takes_null = false) {
  for (const auto& [name, field] : fields.all()) {
    if (!name.starts_with(section + ".") || (field.text.empty() && !takes_null)) continue;
    const std::vector<std::string> parts = split(name.substr(section.size()), ".");
    const bool is_enum = parts.size() == 2 && fields.has(section + "." + parts[0] + "._name_");
    if (parts.size() == 1 || (parts.size() == 2 && parts[1] == (is_enum ? "_name_" : "_target_")))
      arguments.set(parts[0], field);
  }
}

/// A config that is saved before the run starts doesn't have these applied (comm_overlap.py:422).
void apply_overlaps(const Fields& fields, Fields& arguments) {
  const auto first = std::ranges::find_if(
      fields.all(), [](const auto& field) { return field.first.starts_with("comm_overlap."); });
  if (first == fields.all().end()) return;
  Fields chosen(fields.place("").source);
  const Location where = fields.place(first->first);
  chosen.set_defaults(
      "tp_comm_overlap=false overlap_moe_expert_parallel_comm=false delay_wgrad_compute=false "
      "defer_embedding_wgrad_compute=false overlap_p2p_comm=true",
      where);
  if (arguments.flag("use_distributed_optimizer"))
    chosen.set_defaults("overlap_grad_reduce=true overlap_param_gather=true bucket_size=134217728",
                        where);
  add_section(fields, "comm_overlap", chosen);
  arguments.overlay(chosen);
  if (arguments.count("tensor_model_parallel_size", 1) == 1 || !arguments.flag("sequence_parallel"))
    arguments.remove("tp_comm_overlap");
}

void refuse_other_models(Fields& fields) {
  const std::string provider = last_part(fields.text("model._target_"));
  if (std::ranges::none_of(plain_providers,
                           [&](const char* start) { return provider.starts_with(start); })) {
    throw InputError(fields.place("model._target_"),
                     fmt::format("the model is a {}, whose layers are defined in Python. Import "
                                 "its config.json instead, and give the layout with --set.",
                                 excerpt(provider.empty() ? "class without a name" : provider)));
  }
  const std::string spec = "model.transformer_layer_spec._target_";
  if (fields.has(spec) && !contains(plain_specs, last_part(fields.text(spec))))
    throw fields.error(spec, "which defines its layers in Python. Import its config.json instead.");
  if (fields.has("peft._target_") && last_part(fields.text("peft._target_")) != "LoRA")
    throw fields.error("peft._target_", "but of all adapters only LoRA is modelled.");
}

Fields merged_arguments(Fields& fields) {
  Fields arguments(fields.place("").source);
  for (const char* section : {"train", "optimizer", "dist", "model", "model.transformer", "ddp"})
    add_section(fields, section, arguments);
  // Several sections have these, and one that is off doesn't turn off another.
  for (const std::string name : {"use_megatron_fsdp", "delay_wgrad_compute"}) {
    for (const std::string section : {"dist.", "model."}) {
      if (fields.flag(section + name)) arguments.set(name, fields.all().at(section + name));
    }
  }
  if (const std::string recipe = fields.text("mixed_precision"); recipe == "bf16_mixed") {
    arguments.set_defaults("bf16=true fp16=false grad_reduce_in_fp32=true",
                           fields.place("mixed_precision"));
  } else if (!recipe.empty()) {
    throw fields.error("mixed_precision",
                       "which names a recipe in Python. Import the config that "
                       "the run saves, which spells the recipe out.");
  }
  add_section(fields, "mixed_precision", arguments, true);
  apply_overlaps(fields, arguments);
  return arguments;
}

void translate_activation(Fields& arguments) {
  const Location where = arguments.place("activation_func");
  arguments.set("activation_func", {last_part(arguments.text("activation_func", "gelu")), where});
  const std::string flag =
      arguments.meaning("activation_func", "",
                        arguments.flag("gated_linear_unit")
                            ? "silu=swiglu quick_gelu=quick_geglu gelu=geglu fast_gelu=geglu"
                            : "gelu=gelu fast_gelu=gelu squared_relu=squared_relu");
  arguments.set(flag, {"true", where});
}

/// Python's spelling of a list of lists of modules is a layout string to Megatron.
void translate_layout(Fields& arguments) {
  const std::string name = "pipeline_model_parallel_layout";
  const std::string text = arguments.text(name);
  if (text.find("decoder") == std::string::npos) return;
  const auto letters = pairs_in("embedding=E decoder=t mtp=m loss=L");
  std::string layout;
  for (std::string_view rest = text; !rest.empty();) {
    const std::string_view item =
        rest.substr(0, std::max<std::size_t>(rest.find_first_of(",|"), 1));
    const auto letter =
        std::ranges::find(letters, item, [](const auto& pair) { return pair.first; });
    if (item != ",") layout += letter == letters.end() ? std::string(item) : letter->second;
    rest.remove_prefix(item.size());
  }
  arguments.set(name, {layout, arguments.place(name)});
}

/// Where Megatron Core's config and Megatron-LM's arguments name a thing differently.
void translate_names(Fields& arguments) {
  for (const auto& [from, to] : pairs_in(
           "grad_reduce_in_fp32=accumulate_allreduce_grads_in_fp32 bucket_size=ddp_bucket_size "
           "num_layers_in_first_pipeline_stage=decoder_first_pipeline_num_layers "
           "num_layers_in_last_pipeline_stage=decoder_last_pipeline_num_layers "
           "rope_scaling=use_rope_scaling "
           "seq_len_interpolation_factor=rotary_seq_len_interpolation_factor"))
    arguments.rename(from, to);
  const auto imply = [&](bool holds, const std::string& field, std::string_view pairs) {
    if (holds) arguments.set_defaults(pairs, arguments.place(field));
  };
  const auto imply_if_off = [&](const std::string& field, std::string_view pairs) {
    imply(!arguments.flag(field, true), field, pairs);
  };
  imply_if_off("share_embeddings_and_output_weights", "untie_embeddings_and_output_weights=true");
  imply_if_off("apply_rope_fusion", "no_rope_fusion=true");
  imply_if_off("bias_activation_fusion", "bias_gelu_fusion=false bias_swiglu_fusion=false");
  imply_if_off("should_pad_vocab", "make_vocab_size_divisible_by=1");
  imply(arguments.has("num_query_groups"), "num_query_groups", "group_query_attention=true");
  if (!arguments.flag("cpu_offloading")) arguments.remove("cpu_offloading_num_layers");
  if (!arguments.flag("optimizer_cpu_offload")) arguments.remove("optimizer_offload_fraction");
  if (arguments.text("optimizer").find("muon") == std::string::npos)
    arguments.remove("muon_tp_mode");
  if (arguments.text("position_embedding_type") == "learned_absolute")
    arguments.set("max_position_embeddings",
                  {arguments.text("seq_length"), arguments.place("seq_length")});
  translate_activation(arguments);
  translate_layout(arguments);
}

std::string python_spelling(const std::string& name, const std::string& text) {
  if (text.empty()) return "None";
  if (same_name(text, "true")) return "True";
  if (same_name(text, "false")) return "False";
  return name.ends_with("_freq") && contains(text, ',') ? "[" + text + "]" : text;
}

void add_world_size(Fields& fields, Fields& arguments, megatron::Flags& launcher) {
  const std::string field = "comm_overlap.data_parallel_size";
  if (fields.text(field).empty()) return;
  const std::int64_t ranks =
      product_of({fields.count(field, 1), arguments.count("tensor_model_parallel_size", 1),
                  arguments.count("pipeline_model_parallel_size", 1),
                  arguments.count("context_parallel_size", 1)});
  launcher.add("world-size", {{{std::to_string(ranks)}}, fields.place(field).line});
}

}  // namespace

bool is_log(std::string_view text) {
  return text.find(container) != std::string_view::npos &&
         text.find("elapsed time per iteration") != std::string_view::npos;
}

bool is_config(std::string_view text) {
  return text.find(container) != std::string_view::npos ||
         (has_line_starting(text, "train:") &&
          (has_line_starting(text, "optimizer:") || has_line_starting(text, "scheduler:")));
}

Imported import_config(const ImportSource& source) {
  if (source.text.find(container) == std::string::npos) {
    throw InputError({source.path},
                     "it looks like overrides for a recipe of Megatron-Bridge, which is Python. "
                     "Import the run_config.yaml that a run saves with its checkpoints.");
  }
  Fields fields = bridge_fields(source);
  // A file that is cut short would pass for one with defaults. Its sections are in name order.
  for (const char* needed : {"model._target_", "optimizer._target_", "train.micro_batch_size"}) {
    if (!fields.has(needed)) throw fields.error(needed, "so this is not a whole saved config.");
  }
  refuse_other_models(fields);
  Fields arguments = merged_arguments(fields);
  translate_names(arguments);
  if (fields.has("peft._target_")) {
    arguments.set(
        "lora_target_modules",
        {fields.text("peft.target_modules", "linear_qkv,linear_proj,linear_fc1,linear_fc2"),
         fields.place("peft.target_modules")});
    arguments.set("lora_r", {fields.text("peft.dim", "32"), fields.place("peft.dim")});
  }
  megatron::Launch launch{megatron::Flags(source.path), megatron::Flags(source.path)};
  launch.lists_defaults = true;
  for (const auto& [name, field] : arguments.all())
    megatron::add_argument(launch, name, python_spelling(name, field.text), field.where.line);
  add_world_size(fields, arguments, launch.launcher);
  if (const auto given = source.given.find("cluster.devices"); given != source.given.end())
    launch.launcher.add("world-size", {{{given->second.text}}});
  if (arguments.flag("activation_func_fp8_input_store"))
    launch.extras.set({"training.fp8_activation_input", "true", {source.path}});
  Imported config = megatron::to_config(std::move(launch));
  for (std::string& remark : config.undetermined) {
    if (remark.starts_with("cluster.devices"))
      remark = "cluster.devices: the config doesn't give the number of devices";
  }
  const std::string dataset = last_part(fields.text("dataset._target_", "GPTDatasetConfig"));
  if (!dataset.ends_with("GPTDatasetConfig") || fields.flag("dataset.reset_attention_mask"))
    config.unmodelled.emplace_back("the lengths of the data's documents. Set training.documents");
  return config;
}

}  // namespace stepcast::bridge
