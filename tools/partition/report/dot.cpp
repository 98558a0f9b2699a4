#include <fmt/format.h>
#include <fmt/ranges.h>

#include <array>
#include <ostream>

#include "core/quantity.h"
#include "results/dot/dot_text.h"
#include "tools/partition/report/results.h"

namespace stepcast {

void write_partition_dot(std::ostream& out, const PartitionResults& results) {
  constexpr int max_label_length = 40;
  // Okabe and Ito's palette, lightened to carry black text.
  constexpr std::array colours{"#9ad2f2", "#f5c966", "#7fd4bc", "#e6b3cf",
                               "#f6ef8e", "#8fb3d9", "#efa87a", "#cccccc"};
  const OperatorGraph& graph = results.problem.profile.graph;
  const std::vector<int>& chunk_of = results.plan().chunk_of;
  const std::vector<int>& stage_of = results.found.prediction.step.schedule.stage_of_chunk;
  const std::vector<std::vector<int>> devices = results.stage_devices();
  std::vector<std::vector<int>> members(stage_of.size());
  for (int op = 0; op < length(chunk_of); ++op) members[chunk_of[op]].push_back(op);

  // Boost's writer is not used, as it draws clusters only from subgraphs, which copy the graph.
  out << "digraph stages {\ngraph [fontname=Helvetica, fontsize=12, labeljust=l, color=grey];\n"
         "node [shape=box, style=filled, fontname=Helvetica, fontsize=10];\n"
         "edge [fontname=Helvetica, fontsize=10];\n";
  for (int chunk = 0; chunk < length(members); ++chunk) {
    const int stage = stage_of[chunk];
    out << fmt::format(
        "subgraph cluster_{} {{\nlabel=\"{}stage {}, on device{} {}\";\n", chunk,
        members.size() > devices.size() ? fmt::format("chunk {} of ", chunk) : "", stage,
        length(devices[stage]) > 1 ? "s" : "",
        dot_text(fmt::format("{}", fmt::join(devices[stage], " ")), max_label_length));
    for (const int index : members[chunk]) {
      const ProfiledOp& op = graph.ops[index];
      out << fmt::format("{} [fillcolor=\"{}\", label=\"{} {}\\n{}\"];\n", index,
                         colours.at(stage % colours.size()), dot_text(op.id, max_label_length),
                         dot_text(op.label, max_label_length), pretty(op.forward + op.backward));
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

}  // namespace stepcast
