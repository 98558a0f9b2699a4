#include <fmt/format.h>
#include <fmt/ranges.h>

#include <ostream>

#include "core/plain_text.h"
#include "core/quantity.h"
#include "results/fields.h"
#include "results/partition/partition_results.h"
#include "results/run_files.h"

namespace stepcast {
namespace {

namespace fs = std::filesystem;
using Writer = std::function<void(std::ostream&)>;

/// Inside a quoted label. Graphviz reads entities there too.
std::string label_text(const std::string& text) {
  constexpr int longest = 40;
  std::string escaped;
  for (const char letter : excerpt(text, longest)) {
    if (letter == '"' || letter == '\\') escaped += '\\';
    escaped += letter;
    if (letter == '&') escaped += "amp;";
  }
  return escaped;
}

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
std::map<std::string, Writer> staged_input(const PartitionResults& results) {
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

}  // namespace

void write_partition_dot(std::ostream& out, const PartitionResults& results) {
  // Okabe and Ito's palette, lightened to carry black text.
  constexpr std::array colours{"#9ad2f2", "#f5c966", "#7fd4bc", "#e6b3cf",
                               "#f6ef8e", "#8fb3d9", "#efa87a", "#cccccc"};
  const OperatorGraph& graph = results.problem.profile.graph;
  const std::vector<int>& chunk_of = results.plan().chunk_of;
  const std::vector<int>& stage_of = results.found.prediction.step.schedule.stage_of_chunk;
  const std::vector<std::vector<int>> devices = results.stage_devices();
  std::vector<std::vector<int>> members(stage_of.size());
  for (int op = 0; op < length(chunk_of); ++op) members[chunk_of[op]].push_back(op);

  // Boost's writer has clusters only for its subgraph type, which copies the graph for each.
  out << "digraph stages {\ngraph [fontname=Helvetica, fontsize=12, labeljust=l, color=grey];\n"
         "node [shape=box, style=filled, fontname=Helvetica, fontsize=10];\n"
         "edge [fontname=Helvetica, fontsize=10];\n";
  for (int chunk = 0; chunk < length(members); ++chunk) {
    const int stage = stage_of[chunk];
    out << fmt::format("subgraph cluster_{} {{\nlabel=\"{}stage {}, on device{} {}\";\n", chunk,
                       members.size() > devices.size() ? fmt::format("chunk {} of ", chunk) : "",
                       stage, length(devices[stage]) > 1 ? "s" : "",
                       label_text(fmt::format("{}", fmt::join(devices[stage], " "))));
    for (const int index : members[chunk]) {
      const ProfiledOp& op = graph.ops[index];
      out << fmt::format("{} [fillcolor=\"{}\", label=\"{} {}\\n{}\"];\n", index,
                         colours.at(stage % colours.size()), label_text(op.id),
                         label_text(op.label), pretty(op.forward + op.backward));
    }
    out << "}\n";
  }
  for (const ProfiledTensor& tensor : graph.tensors) {
    for (const int reader : tensor.readers) {
      out << tensor.source << "->" << reader;
      if (chunk_of[reader] != chunk_of[tensor.source])
        out << fmt::format(" [penwidth=2, label=\" {}\"]", pretty(tensor.bytes));
      out << ";\n";
    }
  }
  out << "}\n";
}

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

  const std::map<std::string, Writer> copies = staged_input(results);
  std::map<std::string, Writer> writers = copies;
  writers["_mapping_conf.json"] = [&](std::ostream& out) {
    write_mapping_conf(out, mapping_conf_of(results));
  };
  writers["_stages.dot"] = [&](std::ostream& out) { write_partition_dot(out, results); };
  for (const auto& [ending, write] : writers) {
    const fs::path path = folder / (profile.name + ending);
    const bool is_input = std::ranges::any_of(profile.files, [&](const fs::path& input) {
      std::error_code missing;
      return fs::equivalent(path, input, missing);
    });
    const bool is_ours = copies.contains(ending) ? is_same_format : is_same_graph;
    if (is_input || (is_there(path) && !is_ours)) {
      throw InputError(fmt::format("{} is {}, and would be lost. Choose another folder.",
                                   path.string(), is_input ? "the input" : "there already"));
    }
    files.add(path, write);
  }
  files.add(folder / "devices.csv", [&](std::ostream& out) { write_devices(out, results); });
  files.add(folder / "results.csv",
            [&](std::ostream& out) { write_csv(out, partition_record(results)); });
  return replaces;
}

}  // namespace stepcast
