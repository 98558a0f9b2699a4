#include "tools/traces/generate.h"

#include <fmt/format.h>

#include <algorithm>
#include <ostream>
#include <utility>

#include "core/activity.h"
#include "core/quantity.h"
#include "scenario/config/document.h"
#include "scenario/config/schema.h"
#include "tools/traces/chakra/find_files.h"
#include "tools/traces/chakra/from_program.h"
#include "tools/traces/chakra/groups.h"
#include "tools/traces/chakra/trace_file.h"
#include "tools/traces/existing_files.h"
#include "tools/traces/job_metadata.h"
#include "tools/traces/stg/compat_2024.h"

namespace stepcast {
namespace {

namespace fs = std::filesystem;

/// About 200 GB in v0.0.4.
constexpr std::int64_t max_nodes = 1'000'000'000;

/// The group file's path relative to a trace's folder, as the trace stores it.
std::string group_file_from_trace(const TraceFiles& names) {
  const auto whole = [](const fs::path& path) { return fs::absolute(path).lexically_normal(); };
  return whole(names.folder / names.group_file)
      .lexically_relative(whole(names.trace_of(0)).parent_path())
      .string();
}

/// Only v0.0.4 has room for the type and for the group file's name.
void warn_of_dropped_attributes(const TraceFiles& names, DataType precision,
                                std::vector<std::string>& warnings) {
  if (names.schema == chakra::Schema::v4 && !names.counts_elements) return;
  if (!names.counts_elements && bits_of(precision) != 16) {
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

/// The number of tasks that one rank of the stage runs.
std::int64_t count_stage_tasks(const Program& program, int stage) {
  std::int64_t tasks = 0;
  const std::vector<std::int64_t> counts = program.block_counts(stage);
  for (int block = 0; block < length(counts); ++block)
    tasks += counts[block] * length(program.blocks[block].tasks);
  return tasks;
}

std::int64_t count_tasks(const Program& program) {
  std::int64_t tasks = 0;
  for (int stage = 0; stage < length(program.stages); ++stage)
    tasks += count_stage_tasks(program, stage);
  return checked_multiply(tasks, program.mesh.ranks() / length(program.stages));
}

/// The groups that the job's traces will refer to.
chakra::Groups groups_of_program(const Program& program) {
  chakra::GroupTable groups;
  for (int stage = 0; stage < length(program.stages); ++stage) {
    chakra::StageTrace of_stage(program, stage, [](const Kernel&) { return Duration(); });
    for (Rank rank = 0; rank < program.mesh.ranks(); ++rank) {
      if (program.stage_of(rank) == stage) of_stage.address(rank, groups);
    }
  }
  return groups.groups();
}

/// False if the file that is there has to stay, and holds the job's groups already.
bool writes_group_file(const TraceFiles& names, const Program& program) {
  const fs::path path = names.folder / names.group_file;
  std::string reason;
  chakra::Groups earlier;
  try {
    reason = reason_to_keep_groups(names);
    if (reason.empty()) return true;
    earlier = chakra::read_group_file(path);
  } catch (const InputError& error) {
    throw InputError(
        fmt::format("a file of another kind would be lost, so remove it or choose another name. {}",
                    error.what()));
  }
  if (earlier == groups_of_program(program)) return false;
  throw InputError(fmt::format(
      "{} holds other groups than this job's, and would be lost: {}. Give each job its own "
      "--comm_group_file, or remove that file.",
      path.string(), reason));
}

}  // namespace

void check_room(const fs::path& output_folder, Bytes needed) {
  fs::path folder = fs::absolute(output_folder);
  while (!path_exists(folder) && folder.has_relative_path()) folder = folder.parent_path();
  std::error_code unknown;
  const fs::space_info space = fs::space(folder, unknown);
  if (unknown || space.capacity == 0 || std::cmp_less_equal(needed.count(), space.available))
    return;
  throw std::runtime_error(fmt::format(
      "cannot write the traces: they take about {}, and the disk of {} has only {} free. Choose "
      "another --output_dir, end --output_name in .gz, or use fewer ranks or micro-batches.",
      pretty(needed), output_folder.string(),
      pretty(Bytes(static_cast<std::int64_t>(space.available)))));
}

fs::path TraceFiles::trace_of(Rank rank) const {
  return folder / chakra::RankPattern::in(pattern).value_or(chakra::RankPattern()).of(rank);
}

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
                        const Prediction& prediction, std::vector<std::string>& warnings,
                        const std::function<void(Bytes)>& announce) {
  const Program& program = prediction.step.program;
  const int ranks = program.mesh.ranks();
  const std::int64_t tasks = count_tasks(program);
  if (tasks > max_nodes) {
    throw InputError(fmt::format(
        "the traces would hold {} nodes, and the limit is {}. Use fewer ranks or micro-batches.",
        with_commas(tasks), with_commas(max_nodes)));
  }
  if (has_earlier_traces(names, ranks))
    warnings.push_back("replaced the earlier traces in " + names.folder.string() + ".");
  const bool writes_groups = writes_group_file(names, program);
  if (program.repeats > 1)
    warnings.emplace_back(
        "a trace holds one step, so only `replay` of v0.0.4 on a cluster has the overlap between "
        "steps that this schedule has.");
  warn_of_dropped_attributes(names, scenario.job.training.precision, warnings);

  const std::vector<BlockSizes> sizes = block_sizes(scenario.job, prediction.step);
  chakra::GroupTable groups;
  std::int64_t nodes = 0;
  Activity activity("traces written", ranks);
  for (int stage = 0; stage < length(program.stages); ++stage) {
    chakra::StageTrace of_stage(program, stage, [&](const Kernel& kernel) {
      return kernel_time(kernel, scenario.device_of(stage));
    });
    write_job_metadata(scenario, prediction, sizes[stage], of_stage.trace().attributes);
    of_stage.trace().attributes.texts["group_file"] = group_file_from_trace(names);
    if (names.counts_elements) count_in_elements(of_stage.trace());
    if (!names.counts_elements || names.schema == chakra::Schema::json)
      of_stage.trace().attributes.texts["checksum"] =
          trace_checksum(of_stage.trace(), names.schema);
    const chakra::TraceWriter writer(of_stage.trace(), names.schema);
    for (Rank rank = 0; rank < ranks; ++rank) {
      if (program.stage_of(rank) != stage) continue;
      of_stage.address(rank, groups);
      const std::string bytes = writer.file(rank, names.pattern.ends_with(".gz"));
      if (rank == 0) {
        // A task takes about as many bytes on every rank.
        const Bytes size(
            checked_round(static_cast<double>(bytes.size()) * static_cast<double>(tasks) /
                          static_cast<double>(count_stage_tasks(program, stage))));
        if (announce) announce(size);
        check_room(names.trace_of(0).parent_path(), size);
      }
      files.add(names.trace_of(rank), [&](std::ostream& out) { out << bytes; });
      nodes += length(of_stage.trace().nodes);
      activity.count_one();
    }
  }
  if (writes_groups) {
    files.add(names.folder / names.group_file,
              [&](std::ostream& out) { out << chakra::group_file(groups.groups()); });
  }
  return nodes;
}

}  // namespace stepcast
