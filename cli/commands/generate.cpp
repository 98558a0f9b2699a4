#include <fmt/format.h>

#include <csignal>
#include <ostream>

#include "cli/command.h"
#include "core/quantity.h"
#include "tools/traces/report/traces.h"
#include "tools/traces/stg/compat_2024.h"

namespace stepcast::cli {
namespace {

void check_generation_flags(const Request& request) {
  if (request.operand && request.has("stg-version"))
    throw InputError("--stg-version chooses among STG's flags, and a config uses none of them.");
  for (const stg::Flag& flag : stg::model_flags()) {
    if (request.operand && request.has(flag.name) &&
        std::string_view(flag.name) != "print_gpu_vram")
      throw InputError(
          "--" + std::string(flag.name) +
          " is STG's way to describe a job, and so is the config. Change a config with --set.");
  }
}

Settings config_of(const Request& request) {
  std::vector<std::string> overrides = request.values("set");
  if (request.has("sheets")) overrides.push_back("model.sheets=" + request.value("sheets"));
  return load_settings(*request.operand, overrides);
}

struct SimulatedJob {
  Scenario scenario;
  Prediction prediction;
  std::vector<std::string> warnings;
};

SimulatedJob simulate_job(const Request& request, const stg::Flags& flags, const TraceFiles& names,
                          std::vector<std::string> warnings = {}) {
  const Settings given =
      request.operand ? config_of(request) : stg_settings(flags, request.values("set"), warnings);
  Scenario scenario = names.counts_elements ? read_stg_2024_scenario(given) : read_scenario(given);
  warnings.insert(warnings.end(), scenario.model_warnings.begin(), scenario.model_warnings.end());
  Prediction prediction =
      at_location({scenario.settings.source()}, [&] { return simulate(scenario); });
  return {std::move(scenario), std::move(prediction), std::move(warnings)};
}

/// Which sizes have to divide depends on the sheets and on --set, so none is rounded before the
/// job has been refused as it stands.
SimulatedJob simulate_or_round(const Request& request, const stg::Flags& flags,
                               const TraceFiles& names) {
  try {
    return simulate_job(request, flags, names);
  } catch (const InputError&) {
    if (request.operand) throw;
    std::vector<std::string> roundings;
    const stg::Flags rounded = stg::with_whole_shares(flags, roundings);
    if (roundings.empty()) throw;
    return simulate_job(request, rounded, names, std::move(roundings));
  }
}

/// The versions' defaults are far apart, so a wrong guess must show.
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
      job.model.experts.count > 0 ? fmt::format(", {} experts", job.model.experts.count) : "",
      job.training.global_batch);
}

/// It comes before the files, and a closed pipe must not lose them.
void say_first(const Request& request, const std::string& line) {
  const auto usual = std::signal(SIGPIPE, SIG_IGN);
  request.err << line << '\n' << std::flush;
  std::signal(SIGPIPE, usual);
}

int generate(const Request& request) {
  const Format format = request.format();
  check_generation_flags(request);
  stg::Flags flags;
  for (const auto& [name, values] : request.flags) flags[name] = values.front();
  const TraceFiles names = name_trace_files(flags);
  const bool prints_memory = request.has("print_gpu_vram") &&
                             stg::is_true("print_gpu_vram", request.value("print_gpu_vram"));
  if (prints_memory && format != Format::text)
    throw InputError("--print_gpu_vram prints text. Leave out --format.");
  if (prints_memory && names.counts_elements)
    throw InputError("--print_gpu_vram needs bytes and an optimizer, and --compat has neither.");

  SimulatedJob job = simulate_or_round(request, flags, names);
  const Prediction& prediction = job.prediction;
  const auto announce = [&](Bytes size) {
    if (!request.operand) say_first(request, describe_stg_job(flags, job.scenario));
    say_first(request,
              fmt::format("writing about {} in {}.", pretty(size),
                          counted(prediction.step.program.mesh.ranks(), "trace", "traces")));
  };
  OutputFiles files;
  const std::int64_t nodes =
      add_traces(files, names, job.scenario, prediction, job.warnings, announce);
  files.commit();

  request.warn(job.warnings);
  if (format != Format::text) {
    request.print(generation_record(names, prediction, nodes));
    return 0;
  }
  write_generation_summary(request.out, names, prediction, nodes);
  if (prints_memory) write_stage_memory(request.out, prediction);
  return 0;
}

}  // namespace

Command generate_command() {
  Command command{
      "generate",
      "[CONFIG]",
      "Write a Chakra trace for each rank, from a config or from STG's flags.",
      "stepcast generate --output_dir traces --output_name w.%d.et --dp 2 --tp 2 --pp 2 "
      "--num_stacks 4",
      {{"output_dir", "DIR", "where the files go"},
       {"output_name", "NAME", "the traces' name, with %d for the rank; gzipped if it ends in .gz"},
       {"comm_group_file", "NAME",
        "the group file's name; alone among STG's flags, it implies its 2024 version"},
       {"chakra_schema_version", "SCHEMA", "v0.0.4 (the default), v0.0.1 or json"},
       set_flag,
       format_flag,
       {"stg-version", "YEAR", "2024 or 2025: whose flags and defaults the following are"}},
      generate};
  for (const stg::Flag& flag : stg::model_flags())
    command.flags.push_back({flag.name, "VALUE", flag.help});
  command.flags.insert(
      command.flags.end(),
      {{"sheets", "DIR", "take the model from this folder of sharding spreadsheets"},
       {"compat", "MODE",
        "stg-2024: count elements, and place ranks, layers and collectives as STG did"}});
  return command;
}

}  // namespace stepcast::cli
