#include <fmt/format.h>
#include <fmt/ranges.h>

#include <ostream>

#include "core/quantity.h"
#include "core/seal.h"
#include "results/fields.h"
#include "tools/partition/report/results.h"

namespace stepcast {
namespace {

namespace fs = std::filesystem;

constexpr std::string_view dot_suffix = "_stages.dot";

MappingConf mapping_conf_of(const PartitionResults& results) {
  const Schedule& schedule = results.found.prediction.step.schedule;
  MappingConf conf{schedule.stage_of_chunk, results.stage_devices()};
  for (const std::vector<Action>& order : schedule.stages) {
    const auto backward = std::ranges::find_if(
        order, [](const Action& action) { return action.kind != Action::Kind::forward; });
    conf.depths.push_back(static_cast<int>(backward - order.begin()) - 1);
  }
  return conf;
}

void write_devices(std::ostream& out, const PartitionResults& results) {
  const Prediction& prediction = results.found.prediction;
  std::vector<Record> rows = placement_records(results);
  for (Rank rank = 0; rank < length(rows); ++rank) {
    const Usage& usage = prediction.classes[prediction.outcome.folding.class_of(rank)];
    rows[rank] = join_records({rows[rank], usage_fields(usage)});
  }
  out << to_csv(rows);
}

void write_assignment(std::ostream& out, const PartitionResults& results) {
  const std::vector<ProfiledOp>& ops = results.problem.profile.graph.ops;
  out << "node_id,stage_id\n";
  for (int op = 0; op < length(ops); ++op)
    out << csv_text(ops[op].id) << ',' << results.plan().chunk_of[op] << '\n';
}

/// Writers of the input's own format with each operator's stage added, by the suffix of the file.
std::map<std::string, FileWriter> staged_input(const PartitionResults& results) {
  const Profile& profile = results.problem.profile;
  const std::vector<int>& stages = results.plan().chunk_of;
  switch (profile.format) {
    case ProfileFormat::parmesan:
      return {
          {"_nodes.csv", [&](std::ostream& out) { write_parmesan_nodes(out, profile, stages); }},
          {"_edges.csv", [&](std::ostream& out) { write_parmesan_edges(out, profile); }}};
    case ProfileFormat::pipedream:
      return {{".graph.txt", [&](std::ostream& out) { write_pipedream(out, profile, stages); }}};
    case ProfileFormat::dnn_partitioning:
      return {{"_split.json", [&](std::ostream& out) {
                 write_dnn_split(out, profile, stages, results.found.best.loads);
               }}};
    default:
      return {{"_stages.csv", [&](std::ostream& out) { write_assignment(out, results); }}};
  }
}

/// Each plan's DOT file ends with the checksums of that plan's other files.
std::string checksums_in(const fs::path& folder) {
  std::string lists;
  std::error_code missing;
  for (const fs::directory_entry& entry : fs::directory_iterator(folder, missing)) {
    if (entry.path().string().ends_with(dot_suffix)) lists += last_bytes(entry.path(), 256);
  }
  return lists;
}

}  // namespace

bool add_partition_folder(OutputFiles& files, const fs::path& folder,
                          const PartitionResults& results) {
  const Profile& profile = results.problem.profile;
  const auto row_prefix = csv_row({{"", profile.name}}) + ",";
  const bool replaces = check_replaceable(folder / "results.csv", "name,objective,", "partition");
  // results.csv names the graph whose files an earlier call wrote. Only those may be replaced.
  const std::vector<std::string> earlier =
      replaces ? lines_of(read_file(folder / "results.csv", 1_MiB)) : std::vector<std::string>();
  const bool is_same_graph = length(earlier) > 1 && earlier[1].starts_with(row_prefix);
  // The copy of the input is from that call only if its input had the same format.
  const std::vector<std::string> cells =
      is_same_graph ? split(earlier[1].substr(row_prefix.size()), ",") : std::vector<std::string>();
  const bool is_same_format = length(cells) > 1 && cells[1] == name_of(profile.format);
  check_replaceable(folder / "devices.csv", "rank,device,stage,", "partition");

  const std::map<std::string, FileWriter> copies = staged_input(results);
  std::map<std::string, FileWriter> writers = copies;
  writers["_mapping_conf.json"] = [&](std::ostream& out) {
    write_mapping_conf(out, mapping_conf_of(results));
  };
  const auto check = [&](const fs::path& path, bool is_ours) {
    const bool is_input = std::ranges::any_of(profile.files, [&](const fs::path& input) {
      std::error_code missing;
      return fs::equivalent(path, input, missing);
    });
    if (is_input || (path_exists(path) && !is_ours)) {
      throw InputError(fmt::format("{} is {}, and would be lost. Choose another folder.",
                                   path.string(), is_input ? "the input" : "there already"));
    }
  };
  const std::string earlier_checksums = checksums_in(folder);
  std::string checksums;
  const auto add = [&](const fs::path& path, const FileWriter& write) {
    check_listed(path, earlier_checksums);
    add_listed(files, path, write, checksums);
  };
  for (const auto& [suffix, write] : writers) {
    const fs::path path = folder / (profile.name + suffix);
    check(path, copies.contains(suffix) ? is_same_format : is_same_graph);
    add(path, write);
  }
  add(folder / "devices.csv", [&](std::ostream& out) { write_devices(out, results); });
  add(folder / "results.csv",
      [&](std::ostream& out) { out << to_csv({partition_record(results)}); });

  const fs::path dot_file = folder / (profile.name + std::string(dot_suffix));
  check(dot_file, is_same_graph);
  check_sealed(dot_file, ChecksummedFormat::dot, "digraph stages {");
  files.add(dot_file, [&](std::ostream& out) {
    write_sealed(
        out, ChecksummedFormat::dot, [&](std::ostream& dot) { write_partition_dot(dot, results); },
        checksums);
  });
  return replaces;
}

}  // namespace stepcast
