#include "results/dot/graph_dot.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <boost/graph/adjacency_list.hpp>
#include <boost/graph/graphviz.hpp>

#include "core/lists.h"
#include "core/quantity.h"
#include "core/seal.h"
#include "results/dot/dot_text.h"
#include "workload/plan/apply.h"

namespace stepcast {
namespace {

/// Limits the output, since each rank's graph takes about 50 kB.
constexpr int max_ranks_drawn = 4096;

struct Box {
  std::vector<std::string> lines;
  const char* shape = "box";
  const char* colour = "white";
};

/// "bf16 [seq/tp 512, hidden 4096], partial on dp". For a rank, "seq/tp 512 (part 3)".
std::string describe(const Graph& graph, Tensor tensor, std::optional<Rank> rank) {
  const TensorInfo& info = graph[tensor];
  const Placement& placement = info.placement;
  const std::vector<std::int64_t> sizes = graph.local_shape(tensor);
  std::vector<std::string> dims;
  for (int index = 0; index < length(sizes); ++index) {
    const AxisList& axes = placement.split[index];
    std::string name = graph.dims[info.dims[index]].name;
    for (const Axis axis : axes) name.append("/").append(graph.mesh.name(axis));
    dims.push_back(fmt::format("{} {}", name, sizes[index]));
    if (rank && !axes.empty())
      dims.back() += fmt::format(" (part {})", graph.mesh.coordinate(*rank, axes));
  }
  std::string text = fmt::format("{} [{}]", name_of(info.type), fmt::join(dims, ", "));
  if (!placement.flat.empty()) text += ", sharded on " + graph.mesh.name(placement.flat);
  if (!placement.partial.empty()) text += ", partial on " + graph.mesh.name(placement.partial);
  return text;
}

Box box_of(const Graph& graph, const Op& op, std::optional<Rank> rank) {
  Box box{{op.name}};
  if (op.phase > Phase::forward) box.colour = is_once_a_step(op.phase) ? "palegreen" : "lightblue";
  if (op.is_collective()) {
    box.lines.front() += " over " + graph.mesh.name(op.movement.axes);
    box.colour = "orange";
  }
  for (const Tensor result : op.outputs) box.lines.push_back(describe(graph, result, rank));
  return box;
}

/// "devices 0, 8, 16 ... 56".
std::string members_of(const Mesh& mesh, Rank rank, const AxisList& axes) {
  const std::vector<Rank> all = mesh.group(rank, axes);
  if (length(all) <= 8) return fmt::format("devices {}", fmt::join(all, ", "));
  return fmt::format("devices {}, {}, {} ... {}", all[0], all[1], all[2], all.back());
}

void write_box(std::ostream& out, const Box& box) {
  out << " [shape=" << box.shape << ", fillcolor=" << box.colour << ", label=\"";
  for (const std::string& line : box.lines) out << dot_text(line) << "\\n";
  out << "\"]";
}

class DotDrawing {
 public:
  using Vertex = std::size_t;
  using Producers = std::map<Tensor, Vertex>;

  /// With `merges_collectives`, a group's ranks share a collective's box, outside their frames.
  explicit DotDrawing(bool merges_collectives = false) : merges_collectives_(merges_collectives) {}

  /// Starts a frame, a Graphviz cluster, that holds the boxes which are added after it.
  void open_frame(std::string label) { frames_.emplace_back().first = std::move(label); }

  Producers add(const Graph& graph, std::optional<Rank> rank) {
    Producers producers;
    for (const Op& op : graph.ops) {
      const Vertex own = add_op(graph, op, rank);
      for (const Tensor input : op.inputs) {
        if (!producers.contains(input)) {
          const char* colour = is_state(graph[input].role) ? "lightgrey" : "white";
          producers[input] =
              add_box({{graph[input].name, describe(graph, input, rank)}, "ellipse", colour});
        }
        boost::add_edge(producers.at(input), own, boxes_);
      }
      // An updated weight is read only in the next step, so no edge starts at it.
      for (const Tensor output : op.outputs) {
        if (graph[output].role != Role::weight) producers[output] = own;
      }
    }
    return producers;
  }

  void connect(const Producers& from, Tensor source, const Producers& to, Tensor target) {
    if (from.contains(source) && to.contains(target))
      boost::add_edge(from.at(source), to.at(target), boxes_);
  }

  void write(std::ostream& out) const {
    const auto write_frames = [&](std::ostream& to) {
      to << "node [style=filled, fontname=Helvetica, fontsize=10];\n";
      for (int frame = 0; frame < length(frames_); ++frame) {
        to << fmt::format("subgraph cluster_{} {{label=\"{}\"; {}}}\n", frame, frames_[frame].first,
                          fmt::join(frames_[frame].second, "; "));
      }
    };
    boost::write_graphviz(
        out, boxes_, [&](std::ostream& to, Vertex vertex) { write_box(to, boxes_[vertex]); },
        boost::default_writer(), write_frames);
  }

 private:
  Vertex add_box(const Box& box) {
    const Vertex vertex = boost::add_vertex(box, boxes_);
    if (!frames_.empty()) frames_.back().second.push_back(vertex);
    return vertex;
  }

  Vertex add_op(const Graph& graph, const Op& op, std::optional<Rank> rank) {
    if (!rank || !op.is_collective()) return add_box(box_of(graph, op, rank));
    const AxisList& axes = op.movement.axes;
    const bool spans_stages = contains(axes, graph.mesh.axis("pp"));
    const bool is_merged = merges_collectives_ && !spans_stages;
    Box box = box_of(graph, op, is_merged ? std::nullopt : rank);
    if (!spans_stages) box.lines.push_back(members_of(graph.mesh, *rank, axes));
    if (!is_merged) return add_box(box);
    const auto [entry, is_new] = merged_.try_emplace({&op, graph.mesh.group(*rank, axes).front()});
    if (is_new) entry->second = boost::add_vertex(box, boxes_);
    return entry->second;
  }

  bool merges_collectives_;
  boost::adjacency_list<boost::vecS, boost::vecS, boost::bidirectionalS, Box> boxes_;
  std::vector<std::pair<std::string, std::vector<Vertex>>> frames_;
  /// The merged collectives' boxes, by operator and by the first rank of the group.
  std::map<std::pair<const Op*, Rank>, Vertex> merged_;
};

using DrawnModules = std::map<std::pair<Rank, ModuleId>, DotDrawing::Producers>;

void add_rank(const TrainingStep& step, Rank rank, DotDrawing& drawing, DrawnModules& drawn) {
  std::map<ModuleId, int> copies;
  for (const int position : step.stage_positions[step.program.stage_of(rank)])
    ++copies[step.module_of[position]];
  for (const auto& [module, count] : copies) {
    drawing.open_frame(fmt::format("device {}: {}{}", rank, step.modules->name(module),
                                   count > 1 ? fmt::format(" x {}", count) : ""));
    drawn[{rank, module}] = drawing.add((*step.modules)[module], rank);
  }
}

/// Adds the edges that take activations to the next module, and their gradients back.
void connect_modules(const TrainingStep& step, const DrawnModules& drawn, DotDrawing& drawing) {
  const Program& program = step.program;
  for (const auto& [own, producers] : drawn) {
    const auto& [rank, module] = own;
    std::set<std::pair<Rank, ModuleId>> connected{own};
    for (const int position : step.stage_positions[program.stage_of(rank)]) {
      if (step.module_of[position] != module || step.modules->role(module) == ModuleRole::head)
        continue;
      const bool is_mirror =
          step.schedule.stage_of(step.chunk_of[position], 0) != program.stage_of(rank);
      const int stage = step.schedule.stage_of(step.chunk_of[position + 1],
                                               is_mirror ? step.schedule.micro_batches - 1 : 0);
      const auto next = drawn.find(
          {program.mesh.moved(rank, program.stage_axis, stage), step.module_of[position + 1]});
      if (next == drawn.end() || !connected.insert(next->first).second) continue;
      const Graph& before = step.graph_at(position);
      const Graph& after = step.graph_at(position + 1);
      drawing.connect(producers, before.output, next->second, after.input);
      drawing.connect(next->second, after.input_gradient, producers, before.output_gradient);
    }
  }
}

void check_ranks_drawn(const TrainingStep& step) {
  if (step.program.mesh.ranks() <= max_ranks_drawn) return;
  throw InputError(fmt::format(
      "DOT is written for at most {} devices, and the job has {}. `graph --device N` draws one.",
      with_commas(max_ranks_drawn), with_commas(step.program.mesh.ranks())));
}

}  // namespace

void write_dot(std::ostream& out, const Graph& graph) {
  DotDrawing drawing;
  drawing.add(graph, {});
  drawing.write(out);
}

void write_device_dot(std::ostream& out, const TrainingStep& step, std::optional<Rank> rank) {
  if (!rank) check_ranks_drawn(step);
  DotDrawing drawing(!rank);
  DrawnModules drawn;
  const int end = rank ? *rank + 1 : step.program.mesh.ranks();
  for (Rank each = rank.value_or(0); each < end; ++each) add_rank(step, each, drawing, drawn);
  connect_modules(step, drawn, drawing);
  drawing.write(out);
}

void add_device_dots(OutputFiles& files, const std::string& path, const TrainingStep& step) {
  check_ranks_drawn(step);
  const std::size_t mark = path.rfind("%d");
  if (mark == std::string::npos)
    return add_sealed(files, path, ChecksummedFormat::dot,
                      [&](std::ostream& out) { write_device_dot(out, step, {}); });
  for (Rank rank = 0; rank < step.program.mesh.ranks(); ++rank) {
    add_sealed(files, std::string(path).replace(mark, 2, std::to_string(rank)),
               ChecksummedFormat::dot,
               [&](std::ostream& out) { write_device_dot(out, step, rank); });
  }
}

}  // namespace stepcast
