#include "tools/frameworks/import_file.h"

#include <fmt/ranges.h>

#include "core/plain_text.h"
#include "formats/hugging_face.h"
#include "scenario/config/document.h"
#include "tools/frameworks/bridge/bridge.h"
#include "tools/frameworks/deepspeed/deepspeed.h"
#include "tools/frameworks/maxtext/maxtext.h"
#include "tools/frameworks/megatron/launch.h"
#include "tools/frameworks/megatron/log.h"
#include "tools/frameworks/megatron/log_figures.h"
#include "tools/frameworks/megatron/to_config.h"
#include "tools/frameworks/other_programs.h"
#include "tools/frameworks/torchtitan/torchtitan.h"

namespace stepcast {
namespace {

Imported import_megatron_log(const ImportSource& log) {
  return megatron::to_config(megatron::read_log(log.text, log.path));
}

LogFigures megatron_figures(const ImportSource& log, const Settings& job) {
  return megatron::read_log_figures(log.text, log.path, job.count("training.global_batch"));
}

struct LogKind {
  const char* name;
  bool (*is_one)(std::string_view text);
  Imported (*read)(const ImportSource&);
  LogFigures (*figures)(const ImportSource&, const Settings& job);
};

// Megatron-DeepSpeed's logs hold DeepSpeed's too, so Megatron comes first.
constexpr std::array<LogKind, 5> log_kinds{{
    {"a Megatron log", megatron::is_log, import_megatron_log, megatron_figures},
    {"a log of Megatron-Bridge", bridge::is_log, bridge::import_config, megatron_figures},
    {"a torchtitan log", torchtitan::is_log, torchtitan::import_log, torchtitan::log_figures},
    {"a MaxText log", maxtext::is_log, maxtext::import_log, maxtext::log_figures},
    {"a DeepSpeed log", deepspeed::is_log, deepspeed::import_log, deepspeed::log_figures},
}};

const LogKind* kind_of_log(std::string_view text) {
  const auto* kind =
      std::ranges::find_if(log_kinds, [&](const LogKind& each) { return each.is_one(text); });
  return kind == log_kinds.end() ? nullptr : kind;
}

struct FrameworkReader {
  bool (*is_config)(std::string_view text);
  Imported (*read_config)(const ImportSource&);
  bool (*is_call)(const ProgramCall&);
  Imported (*read_calls)(const ImportSource&, const std::vector<ProgramCall>&);
};

constexpr std::array<FrameworkReader, 3> framework_readers{{
    {torchtitan::is_toml, torchtitan::import_toml, torchtitan::is_call, torchtitan::import_calls},
    {maxtext::is_yaml, maxtext::import_yaml, maxtext::is_call, maxtext::import_calls},
    {deepspeed::is_config, deepspeed::import_config, deepspeed::is_call, deepspeed::import_calls},
}};

/// Nothing unless the text is a script that starts one of `framework_readers`.
std::optional<Imported> import_script(const ImportSource& source) {
  shell::Script script;
  try {
    script = shell::read_script(source.text, source.path, source.invocation);
  } catch (const InputError&) {
    return std::nullopt;  // It may be a list of Megatron's flags, whose reader reports the rest.
  }
  for (const FrameworkReader& reader : framework_readers) {
    std::vector<ProgramCall> calls;
    for (const shell::Words& command : script.commands) {
      const std::optional<ProgramCall> call = program_call(command);
      if (!call || !reader.is_call(*call)) continue;
      refuse_other_program(command, source.path, true);
      calls.push_back(*call);
    }
    if (calls.empty()) continue;
    Imported imported = reader.read_calls(source, calls);
    for (const shell::Word& file : script.unread_files) {
      imported.undetermined.push_back(fmt::format(
          "whatever {} (line {}) sets: the file was not found", excerpt(file.text), file.line));
    }
    return imported;
  }
  return std::nullopt;
}

Imported import_by_kind(const ImportSource& source) {
  const auto& [text, path, invocation, given] = source;
  const auto refuse_invocation = [&](const std::string& kind) {
    if (source.invocation.environment.empty() && !source.invocation.arguments) return;
    throw InputError(Location{source.path},
                     "it is " + kind + ", and only a script takes --env and arguments after --.");
  };
  if (const LogKind* kind = kind_of_log(text)) {
    refuse_invocation(kind->name);
    return kind->read(source);
  }
  if (std::ssize(text) > (1_MiB).count()) {
    throw InputError(Location{path},
                     "it is no config.json or script, and has no list of arguments as a Megatron "
                     "log does, or of settings as another framework's. Is it the right file?");
  }
  if (bridge::is_config(text)) {
    refuse_invocation("a config of Megatron-Bridge");
    return bridge::import_config(source);
  }
  const std::size_t start = text.find_first_not_of(" \t\n");
  const bool is_json = start != std::string::npos && text[start] == '{';
  // A script may hold a config in a here-document.
  if (const auto imported = is_json ? std::nullopt : import_script(source)) return *imported;
  for (const FrameworkReader& reader : framework_readers) {
    if (reader.is_config(text)) return reader.read_config(source);
  }
  if (is_json || is_hugging_face(text)) {
    refuse_invocation("a model's config");
    return read_hugging_face(text, path);
  }
  return megatron::to_config(megatron::read_launch(text, path, invocation));
}

}  // namespace

Imported import_source(const ImportSource& source) {
  // Arithmetic that overflows knows no place.
  return at_location({source.path}, [&] { return import_by_kind(source); });
}

Imported import_file(const std::string& path, const shell::Invocation& invocation) {
  return import_source({read_text(path, 1024_MiB), path, invocation});
}

bool is_training_log(std::string_view text) { return kind_of_log(text) != nullptr; }

LogFigures read_training_figures(const ImportSource& log, const Settings& job) {
  return kind_of_log(log.text)->figures(log, job);
}

Settings::Map given_keys(const std::vector<std::string>& overrides) {
  Settings::Map given;
  for (const std::string& assignment : overrides) apply_override(given, assignment);
  return given;
}

LoggedJob read_logged_job(std::string text, const std::string& path,
                          const std::vector<std::string>& overrides) {
  const ImportSource log{std::move(text), path, {}, given_keys(overrides)};
  Settings::Map values = read_imported(import_source(log));
  for (auto& [key, setting] : values) setting.folder = std::filesystem::path(path).parent_path();
  for (const std::string& assignment : overrides) apply_override(values, assignment);
  std::vector<std::string> open;
  for (const auto& [key, setting] : values) {
    if (setting.text.empty()) open.push_back(key);
  }
  if (!open.empty()) {
    throw InputError({path}, fmt::format("the log doesn't show {}. Give each with --set.",
                                         fmt::join(open, ", ")));
  }
  Settings settings = resolve_settings(path, std::move(values));
  const LogFigures figures = read_training_figures(log, settings);
  return {std::move(settings), figures};
}

}  // namespace stepcast
