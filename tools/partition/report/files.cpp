#include <fmt/format.h>
#include <fmt/ranges.h>

#include <ostream>

#include "core/quantity.h"
#include "core/seal.h"
#include "results/fields.h"
#include "results/run_files.h"
#include "tools/partition/report/results.h"

namespace stepcast {
namespace {

namespace fs = std::filesystem;

constexpr std::string_view dot_ending = "_stages.dot";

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
  for (Rank rank = 0; rank < length(rows); ++rank)
    append(rows[rank], usage_fields(prediction.classes[prediction.outcome.folding.class_of(rank)]));
  write_csv(out, rows);
}

void write_assignment(std::ostream& out, const PartitionResults& results) {
  const std::vector<ProfiledOp>& ops = results.problem.profile.graph.ops;
  out << "node_id,stage_id\n";
  for (int op = 0; op < length(ops); ++op)
    out << csv_text(ops[op].id) << ',' << results.plan().chunk_of[op] << '\n';
}

/// The input again, with the stages. By the end of each file's name.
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

/// Each plan's drawing ends with the checksums of its other files.
std::string checksums_in(const fs::path& folder) {
  std::string lists;
  std::error_code missing;
  for (const fs::directory_entry& entry : fs::directory_iterator(folder, missing)) {
    if (entry.path().string().ends_with(dot_ending)) lists += last_bytes(entry.path(), 256);
  }
  return lists;
}

}  // namespace

bool add_partition_folder(OutputFiles& files, const fs::path& folder,
                          const PartitionResults& results) {
  const Profile& profile = results.problem.profile;
  const auto opening = csv_row({{"", profile.name}}) + ",";
  const bool replaces = is_earlier_output(folder / "results.csv", "name,objective,", "partition");
  // Only that graph's files are known to be ours.
  const std::vector<std::string> earlier =
      replaces ? lines_of(read_file(folder / "results.csv", 1_MiB)) : std::vector<std::string>();
  const bool is_same_graph = length(earlier) > 1 && earlier[1].starts_with(opening);
  // A plan of another format didn't write this one's copy of the input.
  const std::vector<std::string> cells =
      is_same_graph ? split(earlier[1].substr(opening.size()), ",") : std::vector<std::string>();
  const bool is_same_format = length(cells) > 1 && cells[1] == name_of(profile.format);
  is_earlier_output(folder / "devices.csv", "rank,device,stage,", "partition");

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
    if (is_input || (is_there(path) && !is_ours)) {
      throw InputError(fmt::format("{} is {}, and would be lost. Choose another folder.",
                                   path.string(), is_input ? "the input" : "there already"));
    }
  };
  const std::string earlier_lists = checksums_in(folder);
  std::string list;
  const auto add = [&](const fs::path& path, const FileWriter& write) {
    check_listed(path, earlier_lists);
    add_listed(files, path, write, list);
  };
  for (const auto& [ending, write] : writers) {
    const fs::path path = folder / (profile.name + ending);
    check(path, copies.contains(ending) ? is_same_format : is_same_graph);
    add(path, write);
  }
  add(folder / "devices.csv", [&](std::ostream& out) { write_devices(out, results); });
  add(folder / "results.csv",
      [&](std::ostream& out) { write_csv(out, partition_record(results)); });

  const fs::path drawing = folder / (profile.name + std::string(dot_ending));
  check(drawing, is_same_graph);
  check_sealed(drawing, SealedKind::dot, "digraph stages {");
  files.add(drawing, [&](std::ostream& out) {
    write_sealed(
        out, SealedKind::dot, [&](std::ostream& dot) { write_partition_dot(dot, results); }, list);
  });
  return replaces;
}

}  // namespace stepcast
