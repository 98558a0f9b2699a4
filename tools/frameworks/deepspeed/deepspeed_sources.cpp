// From JSON, Accelerate's YAML, command lines and logs to fields.

#include "core/lists.h"
#include "core/plain_text.h"
#include "core/text.h"
#include "tools/frameworks/common/field_readers.h"
#include "tools/frameworks/deepspeed/deepspeed.h"
#include "tools/frameworks/deepspeed/fsdp.h"

namespace stepcast::deepspeed {
namespace {

constexpr std::string_view json_line = "json = {";

/// Accelerate's settings, with the fields or flags that they stand for.
constexpr std::string_view accelerate_names =
    "zero_stage=zero_optimization.stage gradient_accumulation_steps=gradient_accumulation_steps "
    "gradient_clipping=gradient_clipping mixed_precision=--mixed_precision "
    "offload_optimizer_device=zero_optimization.offload_optimizer.device "
    "offload_param_device=zero_optimization.offload_param.device "
    "parallelism_config_sp_size=sequence_parallel_size dynamo_backend=--torch_compile_backend";

bool has_flag(const shell::Words& words, std::initializer_list<std::string_view> names) {
  return std::ranges::any_of(words, [&](const shell::Word& word) {
    const std::string flag = word.text.substr(0, word.text.find('='));
    return flag.starts_with("--") &&
           std::ranges::any_of(names, [&](std::string_view name) { return same_name(flag, name); });
  });
}

bool is_accelerate(const ProgramCall& call) {
  return std::ranges::any_of(call.launcher, [](const shell::Word& word) {
    return word.text.ends_with("accelerate") || word.text.ends_with("accelerate-launch");
  });
}

/// The JSON file that a field names. A script may write it itself, from a here-document.
Fields named_json(const ImportSource& source, const Fields& fields, const std::string& field) {
  const std::string name = std::filesystem::path(fields.all().at(field).text).filename().string();
  std::string_view text = source.text;
  for (int number = 1; !text.empty() && !name.empty(); ++number) {
    const std::string_view line = take_line(text);
    if (line.find("<<") == std::string_view::npos || line.find(name) == std::string_view::npos)
      continue;
    if (contains(text.substr(0, text.find("\n}")), '$')) {
      throw InputError({source.path, number},
                       "this here-document has variables, which `import` doesn't fill in. Import "
                       "the JSON that it writes, with the Trainer's flags after --.");
    }
    return json_fields(std::string(text), {source.path, number + 1});
  }
  const std::string path = require_named_file(fields, field).string();
  return json_fields(read_text(path, 1_MiB), {path, 1}, true);
}

/// Accelerate's YAML, by the names that its flags have.
Fields accelerate_yaml(const std::string& text, const std::string& path) {
  const Fields nested = yaml_fields(text, {path, 1});
  Fields flat(path);
  for (const auto& [name, field] : nested.all()) flat.set(name.substr(name.find('.') + 1), field);
  return flat;
}

Fields fields_of_accelerate(const ImportSource& source, Fields settings) {
  const bool uses_deepspeed = settings.has("use_deepspeed") ||
                              same_name(settings.certain_text("distributed_type"), "deepspeed");
  Fields fields(source.path);
  if (settings.has("deepspeed_config_file")) {
    fields.overlay(named_json(source, settings, "deepspeed_config_file"));
  } else if (uses_deepspeed) {
    // utils/dataclasses.py, DeepSpeedPlugin.
    fields.set_defaults("zero_optimization.stage=2 train_batch_size=auto", settings.place(""));
  }
  for (const auto& [name, field] : pairs_in(accelerate_names)) {
    if (settings.has(name)) fields.set(field, settings.all().at(name));
  }
  if (settings.has("use_fsdp") || same_name(settings.certain_text("distributed_type"), "fsdp")) {
    fields.set(fsdp_flag, {"true", settings.place("distributed_type")});
    for (const auto& [name, field] : settings.all()) {
      if (name.starts_with("fsdp_") || name.starts_with("parallelism_config_"))
        fields.set(name, field);
    }
  }
  if (settings.has("num_processes"))
    fields.set("--num_processes", settings.all().at("num_processes"));
  return fields;
}

/// A flat JSON object in a flag, whose quotes the shell's reader has taken off. Of a list, only the
/// first item is kept.
Fields inline_json(const FieldValue& flag) {
  Fields fields(flag.where.source);
  std::string name;
  for (const std::string& piece : split(flag.text, ":")) {
    const std::vector<std::string> words = split(piece, "{}[],\" ");
    if (words.empty()) continue;
    if (!name.empty()) fields.set(name, {words.front(), flag.where, flag.uncertainty});
    name = words.back();
  }
  return fields;
}

/// Lays the Trainer's flags, and FSDP's settings that one of them names, over the fields.
Fields with_trainer_flags(const ImportSource& source, Fields fields, Fields flags,
                          const Location& where) {
  const std::string config = "--fsdp_config";
  if (flags.has(config)) {
    const FieldValue named = flags.all().at(config);
    const Fields settings =
        named.text.starts_with('{') ? inline_json(named) : named_json(source, flags, config);
    for (const auto& [name, field] : settings.all())
      fields.set(name.starts_with("fsdp_") ? name : "fsdp_" + name, field);
    flags.remove(config);
  }
  const bool uses_deepspeed = std::ranges::any_of(fields.all(), [](const auto& entry) {
    return entry.first.starts_with("zero_optimization") || entry.first.starts_with("train_");
  });
  if (flags.has(fsdp_flag) && same_name(flags.certain_text(fsdp_flag, "false"), "false"))
    flags.remove(fsdp_flag);
  fields.overlay(flags);
  if (uses_deepspeed != fields.has(fsdp_flag)) return fields;
  if (uses_deepspeed) throw InputError(where, "this job names both DeepSpeed and FSDP. Keep one.");
  throw InputError(where,
                   "this job doesn't use DeepSpeed or FSDP, and `import` reads a Trainer's or "
                   "Accelerate's settings only together with one of those. Import the model's "
                   "config.json instead, and give the layout with --set.");
}

Fields fields_of_trainer_call(const ImportSource& source, const ProgramCall& call) {
  const std::vector<std::string> words = split(lowercase(call.program.text), "_-./");
  for (const char* other : {"dpo", "grpo", "ppo", "rlhf", "reward", "rloo", "kto", "orpo"}) {
    if (!contains(words, other)) continue;
    throw InputError({source.path, call.program.line},
                     "the program is " + excerpt(call.program.text) +
                         ", and learning from preferences or rewards is not modelled.");
  }
  Fields fields(source.path);
  if (is_accelerate(call)) {
    const Fields flags = flag_fields(call.launcher, source.path, "");
    Fields settings(source.path);
    if (flags.has("config_file")) {
      const std::string path = require_named_file(flags, "config_file").string();
      settings = accelerate_yaml(read_text(path, 1_MiB), path);
    }
    settings.overlay(flags);
    fields = fields_of_accelerate(source, settings);
  }
  const Fields flags = flag_fields(call.arguments, source.path, "--");
  for (const char* name : {"--deepspeed", "--deepspeed_config"}) {
    if (flags.has(name) && flags.all().at(name).text != "true")
      fields.overlay(named_json(source, flags, name));
  }
  return with_trainer_flags(source, std::move(fields), flags, {source.path, call.program.line});
}

/// TRL's trainers take the same flags, but have other defaults.
bool runs_a_trainer(const ProgramCall& call) {
  return has_flag(call.arguments, {"--per_device_train_batch_size"}) &&
         !contains(split(call.program.text, "./"), "trl");
}

}  // namespace

bool is_config(std::string_view text) {
  if (has_line_starting(text, "distributed_type:")) return true;
  const std::size_t start = text.find_first_not_of(" \t\n");
  return start != std::string_view::npos && contains(std::string_view("{/`"), text[start]) &&
         std::ranges::any_of(
             std::array{"\"zero_optimization\"", "\"train_batch_size\"",
                        "\"train_micro_batch_size_per_gpu\""},
             [&](const char* key) { return text.find(key) != std::string_view::npos; });
}

Imported import_config(const ImportSource& source) {
  Translation t(source);
  t.fields = has_line_starting(source.text, "distributed_type:")
                 ? fields_of_accelerate(source, accelerate_yaml(source.text, source.path))
                 : json_fields(source.text, {source.path, 1}, true);
  t.fields = with_trainer_flags(source, t.fields,
                                flag_fields(given_flags(source), "the arguments after --", "--"),
                                {source.path});
  return to_config(std::move(t), source.invocation.arguments.has_value());
}

bool is_call(const ProgramCall& call) {
  // Megatron-DeepSpeed has a reader of its own.
  if (has_flag(call.arguments, {"--num-layers", "--hidden-size", "--micro-batch-size",
                                "--tensor-model-parallel-size"}) ||
      call.program.text.find("pretrain_gpt") != std::string::npos)
    return false;
  return is_accelerate(call) ||
         has_flag(call.arguments, {"--deepspeed", "--deepspeed_config", fsdp_flag});
}

Imported import_calls(const ImportSource& source, const std::vector<ProgramCall>& calls) {
  Translation t(source);
  read_calls(t, calls,
             [&](const ProgramCall& call) { return fields_of_trainer_call(source, call); });
  return to_config(std::move(t), std::ranges::all_of(calls, runs_a_trainer));
}

bool is_log(std::string_view text) {
  return text.find("DeepSpeedEngine configuration") != std::string_view::npos &&
         text.find(json_line) != std::string_view::npos;
}

Imported import_log(const ImportSource& log) {
  Translation t(log);
  t.fields = json_fields(text_from(log.text, json_line).substr(json_line.size() - 1),
                         log.place_of(json_line));
  // The engine lists what it has worked out. Its world is that of the data-parallel ranks.
  for (const std::string name :
       {"train_batch_size", "train_micro_batch_size_per_gpu", "gradient_accumulation_steps"}) {
    const std::string label = "  " + name + " ";
    const std::vector<std::string> words = split(rest_of_line(label, log.text), " ");
    if (!words.empty()) t.fields.set(name, {words.back(), log.place_of(label)});
  }
  return to_config(std::move(t), false);
}

LogFigures log_figures(const ImportSource& log, const Settings& job) {
  const double rate = steady_figure(log.text, log.path, "global_step=", "CurrSamplesPerSec=", 1);
  return {.step_seconds = job.number("training.global_batch") / rate,
          .allocated_gib = largest_after("MaxMemAllocated=", log.text)};
}

}  // namespace stepcast::deepspeed
