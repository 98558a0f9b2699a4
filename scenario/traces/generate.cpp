#include "scenario/traces/generate.h"

#include <fmt/format.h>

#include <algorithm>
#include <ostream>

#include "core/quantity.h"
#include "formats/chakra/find_files.h"
#include "formats/chakra/from_program.h"
#include "formats/chakra/groups.h"
#include "formats/chakra/trace_file.h"
#include "scenario/config/document.h"
#include "scenario/config/schema.h"
#include "scenario/traces/job_facts.h"
#include "scenario/traces/stg_2024.h"

namespace stepcast {
namespace {

namespace fs = std::filesystem;

/// About 200 GB in v0.0.4.
constexpr std::int64_t most_nodes = 1'000'000'000;

fs::path file_of(const TraceFiles& names, Rank rank) {
  return names.folder /
         chakra::RankPattern::in(names.pattern).value_or(chakra::RankPattern()).of(rank);
}

/// As a trace names it: from its own folder.
std::string group_file_from_trace(const TraceFiles& names) {
  const auto whole = [](const fs::path& path) { return fs::absolute(path).lexically_normal(); };
  return whole(names.folder / names.group_file)
      .lexically_relative(whole(file_of(names, 0)).parent_path())
      .string();
}

/// Only v0.0.4 has room for the type and for the group file's name.
void warn_of_losses(const TraceFiles& names, DataType precision,
                    std::vector<std::string>& warnings) {
  if (names.schema == chakra::Schema::v4 && !names.counts_elements) return;
  if (!names.counts_elements && element_size(precision) != element_size(DataType::bf16)) {
    warnings.push_back(fmt::format(
        "the job is in {}, which {} can't say, so a replay on a cluster costs its FLOPs as bf16. "
        "Use v0.0.4, or a 16-bit job (among STG's flags, --mixed_precision true).",
        name_of(precision), name_of(names.schema)));
  }
  const fs::path usual = chakra::default_group_file(names.pattern);
  if (names.group_file != usual && names.group_file != usual.parent_path() / "comm_group.json") {
    warnings.push_back(fmt::format(
        "these traces can't name their group file, so replay needs --comm-group-configuration {}.",
        (names.folder / names.group_file).string()));
  }
}

std::int64_t count_tasks(const Program& program) {
  std::int64_t tasks = 0;
  for (int stage = 0; stage < length(program.stages); ++stage) {
    const std::vector<std::int64_t> counts = program.block_counts(stage);
    for (int block = 0; block < length(counts); ++block)
      tasks += counts[block] * length(program.blocks[block].tasks);
  }
  return checked_multiply(tasks, program.mesh.ranks() / length(program.stages));
}

struct EarlierFiles {
  bool has_traces = false;
  std::optional<chakra::Groups> groups;
};

/// STG's files may be replaced as well as ours, but nothing else.
EarlierFiles files_to_replace(const TraceFiles& names) {
  const auto holds_anything = [](const fs::path& path) {
    std::error_code unreadable;
    return fs::is_regular_file(path, unreadable) && !fs::is_empty(path, unreadable);
  };
  EarlierFiles earlier{holds_anything(file_of(names, 0))};
  try {
    if (earlier.has_traces) chakra::TraceReader().read(file_of(names, 0));
    if (holds_anything(names.folder / names.group_file))
      earlier.groups = chakra::read_group_file(names.folder / names.group_file);
  } catch (const InputError& error) {
    throw InputError(
        fmt::format("a file of another kind would be lost, so remove it or choose another name. {}",
                    error.what()));
  }
  return earlier;
}

/// STG replaces a group file too, so scripts that give every job the same one must keep working.
void warn_of_lost_groups(const TraceFiles& names, const EarlierFiles& earlier,
                         const chakra::Groups& groups, std::vector<std::string>& warnings) {
  const bool was_ours_alone =
      earlier.has_traces && names.group_file == chakra::default_group_file(names.pattern);
  if (!earlier.groups || *earlier.groups == groups || was_ours_alone) return;
  warnings.push_back(fmt::format(
      "replaced {}, which held other groups. Any other traces that used it can't be replayed with "
      "it now: give each job its own --comm_group_file.",
      (names.folder / names.group_file).string()));
}

}  // namespace

TraceFiles name_trace_files(const stg::Flags& flags) {
  for (const char* flag : {"output_dir", "output_name"}) {
    if (!flags.contains(flag))
      throw InputError(fmt::format("--{} is missing. See --help for an example.", flag));
  }
  TraceFiles names{flags.at("output_dir"), flags.at("output_name")};
  const bool gzipped = names.pattern.ends_with(".gz");
  // STG 2024 ends the names in .eg, which ASTRA-sim doesn't find.
  if (!chakra::RankPattern::in(names.pattern))
    names.pattern.insert(names.pattern.size() - (gzipped ? 3 : 0), ".%d.et");
  if (std::ranges::count(names.pattern, '%') > 1) {
    throw InputError(fmt::format(
        "--output_name is '{}', but its only % must be the rank's: %d, or %04d and the like.",
        flags.at("output_name")));
  }
  names.group_file = chakra::default_group_file(names.pattern);
  if (flags.contains("comm_group_file")) names.group_file = flags.at("comm_group_file");
  const auto has_choice = [&](const std::string& flag, std::vector<std::string> choices) {
    if (!flags.contains(flag)) return false;
    check_value({"--" + flag, {.kind = ValueType::Kind::choice, .choices = std::move(choices)}},
                flags.at(flag));
    return true;
  };
  if (has_choice("chakra_schema_version", all_names<chakra::Schema>()))
    names.schema = from_name<chakra::Schema>(flags.at("chakra_schema_version")).value();
  names.counts_elements = has_choice("compat", {"stg-2024"});
  return names;
}

Settings stg_settings(const stg::Flags& flags, const std::vector<std::string>& overrides,
                      std::vector<std::string>& warnings) {
  const Imported imported = stg::to_config(flags, warnings);
  for (const std::string& what : imported.unmodelled)
    warnings.push_back("not modelled: " + what + ".");
  Settings::Map values = read_imported(imported);
  // It only decides the durations, and an uneven stage split.
  values["cluster.base"] = {"dgx-h100"};
  for (const std::string& assignment : overrides) apply_override(values, assignment);
  return resolve_settings("generate", std::move(values));
}

std::int64_t add_traces(OutputFiles& files, const TraceFiles& names, const Scenario& scenario,
                        const Prediction& prediction, std::vector<std::string>& warnings) {
  const Program& program = prediction.step.program;
  const int ranks = program.mesh.ranks();
  if (const std::int64_t tasks = count_tasks(program); tasks > most_nodes) {
    throw InputError(fmt::format(
        "the traces would hold {} nodes, and the limit is {}. Use fewer ranks or micro-batches.",
        with_commas(tasks), with_commas(most_nodes)));
  }
  if (fs::exists(file_of(names, ranks))) {
    throw InputError(fmt::format(
        "{} is left from a job with more than these {} ranks, and would be replayed with them. "
        "Remove those traces, or choose another name.",
        file_of(names, ranks).string(), ranks));
  }
  const EarlierFiles earlier = files_to_replace(names);
  if (earlier.has_traces)
    warnings.push_back("replaced the earlier traces in " + names.folder.string() + ".");
  if (program.repeats > 1)
    warnings.emplace_back(
        "a trace holds one step, so its replay lacks the overlap between steps that this schedule "
        "has.");
  warn_of_losses(names, scenario.job.training.precision, warnings);

  const std::vector<BlockSizes> sizes = block_sizes(scenario.job, prediction.step);
  chakra::GroupTable groups;
  std::int64_t nodes = 0;
  for (int stage = 0; stage < length(program.stages); ++stage) {
    chakra::StageTrace of_stage(program, stage, [&](const Kernel& kernel) {
      return kernel_time(kernel, scenario.device_of(stage));
    });
    put_job_facts(scenario, prediction, sizes[stage], of_stage.trace().extras);
    of_stage.trace().extras.texts["group_file"] = group_file_from_trace(names);
    if (names.counts_elements) count_in_elements(of_stage.trace());
    const chakra::TraceWriter writer(of_stage.trace(), names.schema);
    for (Rank rank = 0; rank < ranks; ++rank) {
      if (program.stage_of(rank) != stage) continue;
      of_stage.address(rank, groups);
      files.add(file_of(names, rank), [&](std::ostream& out) {
        out << writer.file(rank, names.pattern.ends_with(".gz"));
      });
      nodes += length(of_stage.trace().nodes);
    }
  }
  warn_of_lost_groups(names, earlier, groups.groups(), warnings);
  files.add(names.folder / names.group_file,
            [&](std::ostream& out) { out << chakra::group_file(groups.groups()); });
  return nodes;
}

}  // namespace stepcast
