#include "tools/traces/generate.h"

#include <fmt/format.h>

#include "results/command.h"
#include "results/fields.h"
#include "tools/traces/stg/compat_2024.h"

namespace stepcast {
namespace {

struct GenerateRequest : Request {
  using Request::Request;
  ConfigInput config = config_options(
      "[CONFIG]", "the config file",
      "A config file or a built-in example. Without one, STG's flags describe the job.");
  Format format = format_option();
  /// The options that are named as in STG, whose reader checks them.
  stg::Flags flags = stg_options();

  [[nodiscard]] bool has_config() const { return !config.name.empty(); }

  stg::Flags stg_options() {
    stg::Flags all;
    const auto add = [&](const char* name, const char* value_name, const char* help,
                         const ValueType& type = key_type::text()) {
      if (const auto value = option(name, value_name, help, type)) all[name] = *value;
    };
    add("output_dir", "DIR", "Write the files to this folder.", key_type::path());
    add("output_name", "NAME",
        "Name the traces so, with %d for the rank. With .gz they are gzipped.");
    add("comm_group_file", "NAME",
        "Name the group file so. Alone among STG's flags, it implies STG 2024.");
    add("chakra_schema_version", "SCHEMA", "Write v0.0.4 (the default), v0.0.1 or json.");
    add("stg-version", "YEAR",
        "Take the following flags, and their defaults, from STG 2024 or 2025.");
    for (const stg::Flag& flag : stg::model_flags()) add(flag.name, "VALUE", flag.help);
    add("sheets", "DIR", "Take the model from this folder of sharding spreadsheets.",
        key_type::path());
    add("compat", "MODE",
        "With stg-2024, count elements, and place ranks, layers and collectives as STG did.");
    return all;
  }
};

void refuse_stg_job_flags(const GenerateRequest& request) {
  if (request.has("stg-version"))
    throw InputError("--stg-version chooses among STG's flags, and a config uses none of them.");
  for (const stg::Flag& flag : stg::model_flags()) {
    if (!request.has(flag.name) || std::string_view(flag.name) == "print_gpu_vram") continue;
    throw InputError(fmt::format(
        "--{} is STG's way to describe a job, and so is the config. Change a config with --set.",
        flag.name));
  }
}

SimulatedRun simulate_job(const GenerateRequest& request, const stg::Flags& flags,
                          const TraceFiles& names, std::vector<std::string>& warnings) {
  ConfigInput config = request.config;
  if (request.has_config() && flags.contains("sheets"))
    config.overrides.push_back("model.sheets=" + flags.at("sheets"));
  const Settings given =
      request.has_config() ? config.settings() : stg_settings(flags, config.overrides, warnings);
  SimulatedRun run{names.counts_elements ? read_stg_2024_scenario(given) : read_scenario(given)};
  warnings.insert(warnings.end(), run.scenario.model_warnings.begin(),
                  run.scenario.model_warnings.end());
  if (run.scenario.job.training.documents.varies())
    warnings.emplace_back(
        "the traces give every micro-batch the mean of training.documents, so a replay waits for "
        "no slow rank.");
  run.prediction =
      at_location({run.scenario.settings.source()}, [&] { return simulate(run.scenario); });
  return run;
}

/// Which sizes have to divide depends on the sheets and on --set, so sizes are rounded only after
/// the job has been refused as it stands.
SimulatedRun simulate_or_round(const GenerateRequest& request, const TraceFiles& names,
                               std::vector<std::string>& warnings) {
  try {
    return simulate_job(request, request.flags, names, warnings);
  } catch (const InputError&) {
    if (request.has_config()) throw;
    warnings.clear();
    const stg::Flags rounded = stg::with_whole_shares(request.flags, warnings);
    if (warnings.empty()) throw;
    return simulate_job(request, rounded, names, warnings);
  }
}

/// The two versions' defaults are far apart, so the user must see which was assumed.
std::string describe_stg_job(const stg::Flags& flags, const Scenario& scenario) {
  const int version = stg::version_of(flags);
  const bool is_guess =
      version == 2024 && !flags.contains("stg-version") && !flags.contains("compat");
  const Job& job = scenario.job;
  return fmt::format(
      "taking the flags and defaults of STG {}{}: {} model of {}, hidden size {}, {} "
      "heads{} and a batch of {}.",
      version, is_guess ? ", as --comm_group_file implies (or add --stg-version 2025)" : "",
      job.model.sheets ? "the sheets'" : "a " + scenario.settings.text("model.family"),
      counted(job.model.layers, "layer", "layers"), scenario.settings.text("model.hidden"),
      scenario.settings.text("model.heads"),
      job.model.has_experts() ? fmt::format(", {} experts", job.model.max("experts")) : "",
      job.training.global_batch);
}

std::string stage_memory_text(const Prediction& prediction) {
  std::string text = "\nStage";
  for (const MemoryKind kind : memory_kinds) text += fmt::format("{:>13}", name_of(kind));
  text += "  (GiB on each rank, at its peak)\n";
  for (int stage = 0; stage < length(prediction.stages); ++stage) {
    text += fmt::format("{:>5}", stage);
    for (const MemoryKind kind : memory_kinds)
      text += fmt::format("{:>13.2f}", in_gib(prediction.stages[stage].memory.live.use[kind]));
    text += '\n';
  }
  return text;
}

Report generate_traces(const GenerateRequest& request) {
  if (request.has_config()) refuse_stg_job_flags(request);
  const TraceFiles names = name_trace_files(request.flags);
  const bool shows_memory = request.has("print_gpu_vram") &&
                            stg::is_true("print_gpu_vram", request.needed("print_gpu_vram"));
  if (shows_memory && request.format != Format::text)
    throw InputError("--print_gpu_vram prints text. Leave out --format.");
  if (shows_memory && names.counts_elements)
    throw InputError("--print_gpu_vram needs bytes and an optimizer, and --compat has neither.");

  Report report;
  const SimulatedRun run = simulate_or_round(request, names, report.warnings);
  const int ranks = run.prediction.step.program.mesh.ranks();
  const auto announce = [&](Bytes size) {
    if (!request.has_config()) request.notify(describe_stg_job(request.flags, run.scenario));
    request.notify(
        fmt::format("writing about {} in {}.", pretty(size), counted(ranks, "trace", "traces")));
  };
  OutputFiles files;
  const std::int64_t nodes =
      add_traces(files, names, run.scenario, run.prediction, report.warnings, announce);
  report.files = files.commit();

  const std::string traces = names.folder / names.pattern;
  const std::string groups = names.folder / names.group_file;
  report.fields = {{"traces", traces},
                   {"group_file", groups},
                   enum_field("schema", names.schema),
                   {"devices", ranks},
                   {"nodes", nodes}};
  report.text = {fmt::format("Wrote {} nodes for {} to {} ({}), and their groups to {}.\n",
                             with_commas(nodes), counted(ranks, "rank", "ranks"), traces,
                             name_of(names.schema), groups)};
  if (shows_memory) report.text.emplace_back(stage_memory_text(run.prediction));
  return report;
}

}  // namespace

Command generate_command() {
  return make_command(
      generate_traces,
      {"generate", 120, "Write a Chakra trace for each rank, from a config or from STG's flags.",
       "stepcast generate --output_dir traces --output_name w.%d.et --dp 2 --tp 2 --pp 2 "
       "--num_stacks 4"});
}

}  // namespace stepcast
