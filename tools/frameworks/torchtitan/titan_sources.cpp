// From TOML files and command lines to fields.

#include "core/plain_text.h"
#include "core/text.h"
#include "tools/frameworks/common/field_readers.h"
#include "tools/frameworks/torchtitan/catalog.h"
#include "tools/frameworks/torchtitan/mapping.h"
#include "tools/frameworks/torchtitan/torchtitan.h"

namespace stepcast::torchtitan {
namespace {

/// Gives a setting one name in all versions.
void rename_older_fields(Fields& fields) {
  std::vector<std::string> names;
  for (const auto& [name, field] : fields.all()) names.push_back(name);
  for (const std::string& name : names) {
    const std::string last = name.substr(name.find('.') + 1);
    if (name.starts_with("float8.") || name.starts_with("mx.")) {
      fields.rename(name, "quantize.linear." + name);
    } else if (last == "enable_async_tensor_parallel") {
      fields.rename(name, "compile." + last);
    } else if ((name.starts_with("training.") || name.starts_with("experimental.")) &&
               (last.find("_parallel_") != std::string::npos || last.starts_with("fsdp_"))) {
      fields.rename(name, "parallelism." + last);
    }
  }
  fields.rename("training.batch_size", "training.local_batch_size");
  fields.rename("training.compile", "compile.enable");
  const std::string first_switch = "quantize.linear.float8.enable_float8_linear";
  if (fields.has(first_switch) && same_name(fields.certain_text(first_switch), "true"))
    fields.set("model.converters", {"float8", fields.place(first_switch)});
}

/// As tyro reads them: `--a.no-b` turns a.b off, and `activation-checkpoint:full` picks a mode.
Fields titan_flags(shell::Words words, const std::string& path) {
  Fields fields(path);
  std::erase_if(words, [&](const shell::Word& word) {
    const std::size_t colon = word.text.find(':');
    if (colon == std::string::npos ||
        !same_name(word.text.substr(0, colon), "activation_checkpoint"))
      return false;
    fields.set("activation_checkpoint.mode",
               {word.text.substr(colon + 1), {path, word.line}, word.uncertainty});
    return true;
  });
  const Fields flags = flag_fields(words, path, "");
  for (auto [name, field] : flags.all()) {
    const std::size_t at = name.find(".no_");
    if (at != std::string::npos) field.text = "false";
    fields.set(at == std::string::npos ? name : std::string(name).erase(at + 1, 3), field);
  }
  rename_older_fields(fields);
  return fields;
}

Fields titan_toml(const std::string& text, const std::string& path) {
  Fields fields = toml_fields(text, path);
  rename_older_fields(fields);
  return fields;
}

Fields fields_of_function(Fields& flags) {
  const std::string module = flags.certain_text("module");
  const std::string name = flags.certain_text("config");
  if (module == "flux") throw flags.error("module", "but diffusion models are not modelled.");
  const auto function = std::ranges::find_if(config_functions(), [&](const ConfigFunction& each) {
    return each.name == name &&
           (module == each.model || module == emitted_module ||
            module.starts_with(fmt::format("torchtitan.models.{}", each.model)));
  });
  if (function == config_functions().end()) {
    throw flags.error(
        "config",
        fmt::format("but that function of {} is Python, which `import` doesn't run, and is not "
                    "among those that it knows. Import a log of the run instead.",
                    excerpt(module)));
  }
  Fields fields(flags.place("").source);
  fields.set_defaults(fmt::format("model.name={} model.flavor={} {}", function->model,
                                  function->flavor, function->fields),
                      flags.place("config"));
  flags.remove("module");
  flags.remove("config");
  return fields;
}

Fields fields_of_titan_call(const ProgramCall& call, const std::string& path) {
  Fields flags = titan_flags(call.arguments, path);
  Fields fields(path);
  if (flags.has("config")) {
    fields = fields_of_function(flags);
  } else if (flags.has("job.config_file")) {
    const std::string file = require_named_file(flags, "job.config_file").string();
    fields.overlay(titan_toml(read_text(file, 1_MiB), file));
  }
  fields.overlay(flags);
  return fields;
}

}  // namespace

bool is_toml(std::string_view text) {
  constexpr std::array marks{"[job]",         "[model]", "[training]",
                             "[parallelism]", "flavor=", "[activation_checkpoint]"};
  int found = 0;
  while (!text.empty()) {
    const std::string line = without_spaces(take_line(text));
    if (std::ranges::any_of(marks, [&](const char* mark) { return line.starts_with(mark); }))
      ++found;
  }
  return found >= 2;
}

Imported import_toml(const ImportSource& source) {
  Translation t(source);
  t.fields = titan_toml(source.text, source.path);
  t.fields.overlay(titan_flags(given_flags(source), "the arguments after --"));
  if (!t.fields.has("model.flavor") && !t.fields.has("model.name") &&
      !t.fields.has("job.dump_folder"))
    throw InputError({source.path}, "it is TOML, but names no model as torchtitan's files do.");
  return to_config(std::move(t), false);
}

bool is_call(const ProgramCall& call) {
  const std::string& program = call.program.text;
  return program.ends_with("torchtitan.train") || program.ends_with("torchtitan/train.py") ||
         std::ranges::any_of(call.arguments, [](const shell::Word& word) {
           return same_name(word.text.substr(0, word.text.find('=')), "--job.config_file");
         });
}

Imported import_calls(const ImportSource& source, const std::vector<ProgramCall>& calls) {
  Translation t(source);
  read_calls(t, calls,
             [&](const ProgramCall& call) { return fields_of_titan_call(call, source.path); });
  const bool is_current = t.fields.has("training.max_context_length");
  return to_config(std::move(t), is_current);
}

}  // namespace stepcast::torchtitan
