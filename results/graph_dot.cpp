#include "results/graph_dot.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <boost/graph/adjacency_list.hpp>
#include <boost/graph/graphviz.hpp>

namespace stepcast {
namespace {

struct Box {
  std::vector<std::string> lines;
  const char* shape = "box";
  const char* colour = "white";
};
using Drawing = boost::adjacency_list<boost::vecS, boost::vecS, boost::bidirectionalS, Box>;

/// "bf16 [seq/tp 512, hidden 4096], partial on dp".
std::string describe(const Graph& graph, Tensor tensor) {
  const TensorInfo& info = graph[tensor];
  const Placement& placement = info.placement;
  const std::vector<std::int64_t> sizes = graph.local_shape(tensor);
  std::vector<std::string> dims;
  for (int place = 0; place < length(sizes); ++place) {
    std::string name = graph.dims[info.dims[place]].name;
    for (const Axis axis : placement.split[place]) name.append("/").append(graph.mesh.name(axis));
    dims.push_back(fmt::format("{} {}", name, sizes[place]));
  }
  std::string text = fmt::format("{} [{}]", name_of(info.type), fmt::join(dims, ", "));
  if (!placement.flat.empty()) text += ", sharded on " + graph.mesh.name(placement.flat);
  if (!placement.partial.empty()) text += ", partial on " + graph.mesh.name(placement.partial);
  return text;
}

Box box_of(const Graph& graph, const Op& op) {
  Box box{{op.name}};
  if (op.phase > Phase::forward) box.colour = is_once_a_step(op.phase) ? "palegreen" : "lightblue";
  if (op.kind == OpKind::collective) {
    box.lines.front() += " over " + graph.mesh.name(op.movement.axes);
    box.colour = "orange";
  }
  for (const Tensor result : op.outputs) box.lines.push_back(describe(graph, result));
  return box;
}

void write_box(std::ostream& out, const Box& box) {
  out << " [shape=" << box.shape << ", fillcolor=" << box.colour << ", label=\"";
  for (const std::string& line : box.lines) {
    for (const char letter : line) out << (letter == '"' || letter == '\\' ? "\\" : "") << letter;
    out << "\\n";
  }
  out << "\"]";
}

}  // namespace

void write_dot(std::ostream& out, const Graph& graph) {
  Drawing drawing;
  std::map<Tensor, Drawing::vertex_descriptor> makers;
  for (const Op& op : graph.ops) {
    const auto own = boost::add_vertex(box_of(graph, op), drawing);
    for (const Tensor input : op.inputs) {
      if (!makers.contains(input)) {
        const char* colour = is_state(graph[input].role) ? "lightgrey" : "white";
        makers[input] = boost::add_vertex(
            {{graph[input].name, describe(graph, input)}, "ellipse", colour}, drawing);
      }
      boost::add_edge(makers.at(input), own, drawing);
    }
    // The updated weight is the next step's.
    for (const Tensor output : op.outputs) {
      if (graph[output].role != Role::weight) makers[output] = own;
    }
  }
  boost::write_graphviz(
      out, drawing, [&](std::ostream& to, auto vertex) { write_box(to, drawing[vertex]); },
      boost::default_writer(),
      [](std::ostream& to) { to << "node [style=filled, fontname=Helvetica, fontsize=10];\n"; });
}

}  // namespace stepcast
