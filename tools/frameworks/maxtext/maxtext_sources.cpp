// From YAML files, command lines and logs to fields, in the order of configs/pyconfig.py.

#include "core/files.h"
#include "core/lists.h"
#include "core/plain_text.h"
#include "core/text.h"
#include "tools/frameworks/common/field_readers.h"
#include "tools/frameworks/maxtext/mapping.h"
#include "tools/frameworks/maxtext/maxtext.h"

namespace stepcast::maxtext {
namespace {

namespace fs = std::filesystem;

constexpr std::string_view param_line = "Config param ";

Fields maxtext_yaml(const std::string& text, const std::string& path) {
  Fields fields = yaml_fields(text, {path, 1});
  // Only base.yml and its copies have these, and they list every setting.
  if (fields.has("mesh_axes") && fields.has("adam_b1")) fields.mark_as_defaults();
  return fields;
}

/// The file that a field names. A base.yml that isn't found stands for MaxText's defaults.
std::optional<fs::path> config_named_by(const Fields& fields, const std::string& field) {
  if (!fields.has(field)) return std::nullopt;
  const FieldValue& named = fields.all().at(field);
  if (fs::path(named.text).filename() == "base.yml")
    return find_named_file(named.text, named.where.source);
  return require_named_file(fields, field);
}

/// Puts each `base_config` under the fields.
Fields with_bases(Fields fields) {
  for (int depth = 0; const auto path = config_named_by(fields, "base_config"); ++depth) {
    if (depth == 16) throw fields.error("base_config", "which leads round in a circle.");
    Fields base = maxtext_yaml(read_text(*path, 1_MiB), path->string());
    fields.remove("base_config");
    base.overlay(fields);
    fields = std::move(base);
  }
  return fields;
}

/// The model's own file overrides the config, and the arguments override both.
Fields with_model(const Fields& config, const Fields& arguments, const std::string& beside) {
  Fields all(arguments.place("").source);
  all.overlay(config);
  all.overlay(arguments);
  if (!all.has("model_name")) return all;
  const FieldValue name = all.all().at("model_name");
  const auto known = std::ranges::find(named_models(), name.text, &NamedModel::name);
  if (!name.uncertainty.empty()) {
    all.set(unknown_model_field, name);
  } else if (const auto file = find_named_file("models/" + name.text + ".yml", beside)) {
    Fields of_model = yaml_fields(read_text(*file, 1_MiB), {file->string(), 1});
    of_model.mark_as_defaults();
    all.overlay(of_model);
  } else if (known != named_models().end()) {
    all.set_defaults(known->fields, name.where);
  } else if (name.text != "default") {
    all.set(unknown_model_field, {"", name.where,
                                  fmt::format("models/{}.yml was not found. Give --set model=NAME",
                                              excerpt(name.text))});
  }
  all.overlay(arguments);
  return all;
}

/// A variable M_KEY overrides the key.
void add_variables(const ImportSource& source, Fields& fields) {
  std::string_view text = source.text;
  for (int number = 1; !text.empty(); ++number) {
    const std::string line = trimmed(take_line(text));
    if (line.starts_with('#')) continue;
    for (const std::string& word : split(line, " ;")) {
      const std::string name = word.substr(0, word.find('='));
      if (name == word) continue;
      const Location where{source.path, number};
      if (name == "LIBTPU_INIT_ARGS" || name == "XLA_FLAGS")
        fields.set(name, {"(compiler flags)", where});
      if (name.starts_with("M_"))
        fields.set(lowercase(name.substr(2)),
                   {"?", where, name + " may set it. Give that with --env"});
    }
  }
  for (const auto& [name, value] : source.invocation.environment) {
    if (name.starts_with("M_")) fields.set(lowercase(name.substr(2)), {value, {"--env " + name}});
  }
}

/// The first word that is no KEY=VALUE is the config file, and goes under `base_config`.
Fields maxtext_arguments(const shell::Words& words, const std::string& path) {
  Fields fields(path);
  for (const shell::Word& word : words) {
    const std::size_t equals = word.text.find('=');
    const Location where{path, word.line};
    if (equals != std::string::npos) {
      fields.set(word.text.substr(0, equals),
                 {word.text.substr(equals + 1), where, word.uncertainty});
    } else if (&word == words.data() && !word.uncertainty.starts_with("$@")) {
      fields.set("base_config", {word.text, where, word.uncertainty});
    } else if (word.text != "?") {
      throw InputError(where, fmt::format("MaxText takes arguments as KEY=VALUE, but one is '{}'.",
                                          excerpt(word.text)));
    }
  }
  return fields;
}

Fields fields_of_maxtext_call(const ImportSource& source, const ProgramCall& call) {
  const std::string& program = call.program.text;
  const std::vector<std::string> parts = split(program, "./");
  const auto is_training = [](const std::string& part) {
    return part == "train" || part == "train_compile" || part == "pre_train";
  };
  if (std::ranges::none_of(parts, is_training)) {
    throw InputError(
        {source.path, call.program.line},
        fmt::format("the program is {}, but `import` reads only MaxText's pre-training.",
                    excerpt(program)));
  }
  Fields arguments = maxtext_arguments(call.arguments, source.path);
  add_variables(source, arguments);
  Fields config(source.path);
  if (arguments.has("base_config")) config.set("base_config", arguments.all().at("base_config"));
  const auto file = config_named_by(config, "base_config");
  return with_model(with_bases(config), arguments, file ? file->string() : source.path);
}

}  // namespace

bool is_yaml(std::string_view text) {
  return std::ranges::any_of(
      std::array{"base_config:", "base_emb_dim:", "ici_fsdp_parallelism:", "remat_policy:",
                 "decoder_block:", "per_device_batch_size:"},
      [&](const char* key) { return has_line_starting(text, key); });
}

Imported import_yaml(const ImportSource& source) {
  Fields arguments = maxtext_arguments(given_words(source), source.path);
  if (arguments.has("base_config") || !arguments.first_listed("--*").empty())
    throw InputError({source.path}, "MaxText takes the arguments after -- as KEY=VALUE.");
  add_variables({"", source.path, source.invocation}, arguments);
  Translation t(source);
  const Fields own = maxtext_yaml(source.text, source.path);
  t.fields = with_model(with_bases(own), arguments, source.path);
  // Without a base, a file that lacks these is a model's, and MaxText's defaults are not its job.
  if (!own.has("base_config")) {
    for (const char* field : {"per_device_batch_size", "max_target_length"}) {
      if (!t.fields.has(field))
        t.fields.set(field, {"", {source.path}, "the file describes only a model"});
    }
  }
  return to_config(std::move(t));
}

bool is_call(const ProgramCall& call) {
  const std::string program = lowercase(call.program.text);
  const bool is_tool = contains(split(program, "./"), "checkpoint_conversion");
  return !is_tool &&
         (program.starts_with("maxtext.") || program.find("maxtext/") != std::string::npos);
}

Imported import_calls(const ImportSource& source, const std::vector<ProgramCall>& calls) {
  Translation t(source);
  read_calls(t, calls,
             [&](const ProgramCall& call) { return fields_of_maxtext_call(source, call); });
  // A process of JAX drives any number of devices, so a launcher's count says nothing.
  t.fields.remove(ranks_field);
  return to_config(std::move(t));
}

bool is_log(std::string_view text) {
  return text.find("Config param per_device_batch_size:") != std::string_view::npos;
}

Imported import_log(const ImportSource& log) {
  Translation t(log);
  std::string_view text = log.text;
  for (int number = 1; !text.empty(); ++number) {
    const std::string entry = rest_of_line(param_line, take_line(text));
    const std::size_t colon = entry.find(':');
    if (colon == std::string::npos) continue;
    std::string value = trimmed(entry.substr(colon + 1));
    // An enum prints as DecoderBlockType.LLAMA2.
    const std::vector<std::string> parts = split(value, ".");
    if (parts.size() == 2 && std::isupper(static_cast<unsigned char>(value[0])) != 0)
      value = lowercase(parts[1]);
    t.fields.set(entry.substr(0, colon),
                 {value == "()" ? "" : value, {log.path, number}, "", true});
  }
  // They are printed in name order, so a log that is cut short lacks this one.
  if (!t.fields.has("weight_dtype")) {
    throw InputError({log.path},
                     "its list of config params is cut short. Give the whole list, as a "
                     "missing one would pass for its default.");
  }
  const std::vector<double> devices = numbers_after("Num_devices:", log.text);
  if (!devices.empty())
    t.fields.set(jax_devices_field,
                 {fmt::to_string(devices.front()), log.place_of("Num_devices:")});
  return to_config(std::move(t));
}

LogFigures log_figures(const ImportSource& log, const Settings& /*job*/) {
  // The first step compiles, and the host runs a step ahead, so the second is too short.
  return {.step_seconds = steady_figure(log.text, log.path, "completed step:", "seconds:", 2)};
}

}  // namespace stepcast::maxtext
