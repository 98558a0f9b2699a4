#include "results/run_files.h"

#include <fmt/format.h>

#include <ostream>

#include "core/lists.h"
#include "core/plain_text.h"
#include "results/fields.h"
#include "results/links.h"
#include "scenario/config/read_plan.h"

namespace stepcast {
namespace fs = std::filesystem;
namespace {

constexpr std::string_view config_prefix = "# Resolved by Stepcast, to reproduce the run.";
constexpr std::string_view plan_prefix = "{\n  \"format\": \"stepcast-plan\"";

/// Reads at most 16 MiB, since a file of that name may be someone else's, and of any size.
std::string config_text(const fs::path& folder) {
  return first_bytes(folder / "config.yaml", 16 << 20);
}

void check_not_the_input(const fs::path& folder, const Settings& settings) {
  std::error_code missing;
  if (!fs::equivalent(settings.source(), folder / "config.yaml", missing)) return;
  const std::vector<std::string> kept = lines_of(settings.to_yaml());
  for (const std::string& line : lines_of(config_text(folder))) {
    if (line.starts_with('#') || contains(kept, line)) continue;
    throw InputError(fmt::format(
        "{} is the input, and would be lost, as this job differs from it. Choose another folder.",
        settings.source()));
  }
}

void write_devices_csv(std::ostream& out, const Scenario& scenario, const Prediction& prediction) {
  std::vector<std::string> by_class;
  by_class.reserve(prediction.classes.size());
  for (const Usage& usage : prediction.classes) by_class.push_back(csv_row(usage_fields(usage)));

  const Mesh& mesh = prediction.step.program.mesh;
  const std::array axes{mesh.axis("dp"), mesh.axis("tp"), mesh.axis("pp"), mesh.axis("sp")};
  const Fabric& fabric = scenario.interconnect.fabric;
  out << "rank,domain,device,dp,tp,pp,sp," << csv_header(usage_fields({})) << '\n';
  for (Rank rank = 0; rank < mesh.ranks(); ++rank) {
    out << rank << ',' << fabric.device_of(rank) / fabric.domain_size << ','
        << fabric.device_of(rank) << ',';
    for (const Axis axis : axes) out << mesh.coordinate(rank, axis) << ',';
    out << by_class[prediction.outcome.folding.class_of(rank)] << '\n';
  }
}

}  // namespace

bool check_resolved_config(const fs::path& folder) {
  return check_replaceable(folder / "config.yaml", fmt::format("{} Checksum ", config_prefix));
}

bool has_unedited_config(const fs::path& folder) {
  return first_line_checksum(config_text(folder)) == Checksum::matches;
}

bool check_listed_csv(const fs::path& path, std::string_view prefix, std::string_view command) {
  if (!check_replaceable(path, prefix, command)) return false;
  check_listed(path, config_text(path.parent_path()));
  return true;
}

void add_resolved_config(OutputFiles& files, const fs::path& folder, const Settings& settings,
                         const std::string& checksums) {
  check_not_the_input(folder, settings);
  files.add(folder / "config.yaml", [&](std::ostream& out) {
    out << with_checksum(fmt::format("{}\n# {}\n{}", config_prefix, checksums, settings.to_yaml()),
                         ChecksumOf::later_lines);
  });
}

bool check_run_folder(const fs::path& folder) {
  bool any = check_resolved_config(folder);
  any = check_listed_csv(folder / "results.csv", "name,status,", "run") || any;
  any = check_listed_csv(folder / "devices.csv", "rank,domain,", "run") || any;
  return check_listed_csv(folder / "links.csv", "from,to,tier,", "run") || any;
}

bool add_run_folder(OutputFiles& files, const fs::path& folder, const Scenario& scenario,
                    const Prediction& prediction, const Record& more) {
  const bool replaces = check_run_folder(folder);
  Settings settings = scenario.settings;
  if (scenario.job.layout.plan) {
    add_plan_file(files, folder / plan_name, scenario);
    settings.set("parallel.plan", plan_name);
  }
  const Record record = join_records({run_record(scenario, prediction), more});
  std::string checksums;
  const auto add = [&](const char* name, const FileWriter& write) {
    add_listed(files, folder / name, write, checksums);
  };
  add("devices.csv", [&](std::ostream& out) { write_devices_csv(out, scenario, prediction); });
  add("links.csv", [&](std::ostream& out) { write_links_csv(out, scenario, prediction); });
  add("results.csv", [&](std::ostream& out) { out << to_csv({record}); });
  add_resolved_config(files, folder, settings, checksums);
  return replaces;
}

void check_plan_path(const fs::path& path) {
  check_replaceable(path, plan_prefix, "shard");
  check_sealed(path, ChecksummedFormat::json, plan_prefix);
}

void add_plan_file(OutputFiles& files, const fs::path& path, const Scenario& planned) {
  const FileWriter write = [&](std::ostream& out) { write_plan_file(out, plan_file_of(planned)); };
  // If the file is the job's own input, it stays as it is, even if it was edited.
  std::error_code missing;
  if (planned.settings.has("parallel.plan")) {
    const Setting& given = planned.settings.at("parallel.plan");
    if (fs::equivalent(given.folder / given.text, path, missing)) return;
  }
  check_plan_path(path);
  add_sealed(files, path, ChecksummedFormat::json, write, plan_prefix);
}

std::string replacement_warning(const fs::path& folder) {
  return fmt::format("replaced the earlier results in {}.{}", folder.string(),
                     path_exists(folder / "report.html")
                         ? " Its report.html is still of those: run `stepcast report` again."
                         : "");
}

}  // namespace stepcast
