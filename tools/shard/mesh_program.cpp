#include "tools/shard/mesh_program.h"

#include <algorithm>
#include <set>

#include "core/lists.h"
#include "workload/plan/apply.h"
#include "workload/plan/notation.h"
#include "workload/program/module_stages.h"

namespace stepcast::sharding {
namespace {

constexpr int boundary_node = 0;

const Op* maker_of(const Graph& block, Tensor tensor) {
  const auto found =
      std::ranges::find_if(block.ops, [&](const Op& op) { return contains(op.outputs, tensor); });
  return found == block.ops.end() ? nullptr : &*found;
}

bool is_matmul(const Op* op) {
  return op != nullptr && (op->kind == OpKind::einsum || op->pack != 0);
}

/// As `overlap_collectives` places them.
bool hides_tp(TpHiding hiding, const Op* maker, const Op* reader) {
  if (hiding == TpHiding::all) return is_matmul(maker) || is_matmul(reader);
  if (hiding == TpHiding::none) return false;
  const bool is_gradient = maker != nullptr && maker->phase >= Phase::input_gradient;
  return is_gradient
             ? is_matmul(maker)
             : maker != nullptr && is_matmul(reader) && reader->phase == Phase::weight_gradient;
}

LeastPrice least_of(const std::vector<UnitPrice>& prices) {
  const auto least = [&](auto part) {
    return std::invoke(part, std::ranges::min(prices, {}, part));
  };
  return {from_seconds(least([](const UnitPrice& each) { return each.each_micro_batch.exposed; })),
          least([](const UnitPrice& each) { return each.resident; }),
          least([](const UnitPrice& each) { return each.saved; })};
}

/// The pairs of the edge between two nodes, whichever comes first.
class Pairs {
 public:
  Pairs(ChoiceProblem& problem, int a, int b) {
    const std::array ends{std::min(a, b), std::max(a, b)};
    auto edge = std::ranges::find(problem.edges, ends, &ChoiceProblem::Edge::nodes);
    const int width = length(problem.nodes[ends[1]]);
    if (edge == problem.edges.end())
      edge = problem.edges.insert(
          edge, {ends, std::vector<Burden>(problem.nodes[ends[0]].size() * width)});
    pairs_ = edge->pairs.data();
    strides_ = a < b ? std::array{width, 1} : std::array{1, width};
  }

  Burden& at(int of_a, int of_b) { return pairs_[of_a * strides_[0] + of_b * strides_[1]]; }

 private:
  Burden* pairs_ = nullptr;
  std::array<int, 2> strides_{};
};

}  // namespace

MeshProgram::MeshProgram(Scenario scenario)
    : scenario_(std::move(scenario)),
      blocks_(build_whole_modules(scenario_.job)),
      prices_(blocks_[head_module].mesh, scenario_.device, scenario_.interconnect,
              scenario_.runtime.launch_cost) {
  add_boundary();
  ByModule<LeastPrice> least{};
  for (const ModuleKind module : planned_modules) {
    if (blocks_[module].ops.empty()) continue;
    for (Unit& unit : units_of(blocks_[module])) {
      Node& node = nodes_.emplace_back(Node{module, std::move(unit)});
      for (const std::vector<OpStrategy>& choice : node.unit.choices)
        node.prices.push_back(prices_.of(scenario_.job, module, node.unit, choice));
      const LeastPrice own = least_of(node.prices);
      least.at(module).time += own.time;
      least.at(module).resident += own.resident;
      least.at(module).saved += own.saved;
    }
    add_passages(module);
  }
  repetitions_ = repetitions(scenario_.job, least);
  for (const ModuleKind module : planned_modules)
    least_seconds_ += repetitions_.at(module).passes * in_seconds(least.at(module).time);
}

void MeshProgram::add_boundary() {
  const Graph& head = blocks_[head_module];
  const Layout& layout = scenario_.job.layout;
  const RouteTable& table = prices_.routes(head, head.input).table();
  Node& node = nodes_.emplace_back();
  for (int number = 0; number < table.count(); ++number) {
    if (!table.placement(number).partial.empty()) continue;
    UnitPrice& price = node.prices.emplace_back(UnitPrice{.exports = {table.placement(number)}});
    if (layout.pp == 1) continue;
    Bytes sent = table.local_size(number);
    if (scenario_.job.framework.pp_scatter &&
        !table.placement(number).splits_on_any(head.mesh.real_axes({"tp"})))
      sent = Bytes(divide_up(sent.count(), layout.tp));
    const Duration send = prices_.of(CollectiveKind::send, {head.mesh.axis("pp")}, sent);
    // An activation and a gradient for each chunk. It is counted as often as the head is.
    Work& work = price.each_micro_batch;
    (scenario_.job.framework.pp_overlap ? work.hideable : work.exposed) =
        2 * layout.virtual_stages * in_seconds(send);
  }
}

void MeshProgram::add_passages(ModuleKind module) {
  const auto by_choice = [&](int node, std::vector<Placement> UnitPrice::* list, int place) {
    std::vector<Placement> all;
    all.reserve(nodes_[node].prices.size());
    for (const UnitPrice& price : nodes_[node].prices) all.push_back((price.*list)[place]);
    return all;
  };
  for (int node = boundary_node + 1; node < length(nodes_); ++node) {
    const std::vector<Unit::Import>& imports = nodes_[node].unit.imports;
    for (int place = 0; nodes_[node].module == module && place < length(imports); ++place) {
      add_passage(module, imports[place].in_block, node,
                  by_choice(node, &UnitPrice::imports, place), imports[place].readers);
    }
  }
  for (const Tensor leaving : {blocks_[module].output, blocks_[module].input_gradient}) {
    if (leaving)
      add_passage(module, leaving, boundary_node, by_choice(boundary_node, &UnitPrice::exports, 0),
                  {});
  }
}

void MeshProgram::add_passage(ModuleKind module, Tensor tensor, int reader,
                              const std::vector<Placement>& wanted,
                              const std::vector<const Op*>& readers) {
  const Graph& block = blocks_[module];
  Passage passage{module, tensor, {boundary_node, reader}};
  int place = 0;
  for (int node = boundary_node + 1; node < length(nodes_); ++node) {
    const Unit& unit = nodes_[node].unit;
    const auto found = std::ranges::find(unit.exports, tensor);
    if (nodes_[node].module != module || found == unit.exports.end()) continue;
    passage.nodes[0] = node;
    place = static_cast<int>(found - unit.exports.begin());
    passage.maker_saves = std::ranges::any_of(unit.ops, [&](int op) {
      return block.ops[op].phase != Phase::forward && contains(block.ops[op].inputs, tensor);
    });
  }
  if (passage.nodes[0] == reader) return;
  const RouteTable& table = prices_.routes(block, tensor).table();
  for (const UnitPrice& price : nodes_[passage.nodes[0]].prices)
    passage.placements[0].push_back(table.number_of(price.exports[place]));
  for (const Placement& each : wanted) passage.placements[1].push_back(table.number_of(each));

  const Op* maker = maker_of(block, tensor);
  const TpHiding hiding = scenario_.job.framework.tp_hiding;
  // By pass: its first reader decides.
  std::map<Phase, bool> hides;
  for (const Op* op : readers) hides.try_emplace(pass_of(op->phase), hides_tp(hiding, maker, op));
  if (readers.empty()) hides[Phase::forward] = hides_tp(hiding, maker, nullptr);
  passage.passes = length(hides);
  for (const auto& entry : hides) passage.hiding_passes += entry.second ? 1 : 0;
  const bool is_of_forward =
      maker != nullptr ? maker->phase == Phase::forward : tensor == block.input;
  passage.reader_saves =
      is_of_forward && hides.rbegin()->first != Phase::forward &&
      std::ranges::none_of(passages_, [&](const Passage& other) {
        return other.module == module && other.tensor == tensor && other.reader_saves;
      });
  passages_.push_back(std::move(passage));
}

Burden MeshProgram::burden(ModuleKind module, const UnitPrice& price, const Guess& guess) const {
  const Repetition& times = repetitions_.at(module);
  const auto seconds = [&](const Work& work) {
    return (1 - guess.host) * (work.exposed + guess.unhidden * work.hideable) +
           guess.host * work.launching;
  };
  Work each_micro_batch = price.each_micro_batch;
  if (scenario_.job.training.offloads(Offload::activations) && module != embedding_module &&
      module != head_module) {
    each_micro_batch.hideable +=
        2 * static_cast<double>(price.saved.count()) / scenario_.device.host_bandwidth.per_second;
  }
  Burden burden{times.passes * seconds(each_micro_batch) +
                times.updates * seconds(price.each_step)};
  for (int stage = 0; stage < length(burden.memory); ++stage) {
    burden.memory.at(stage) = times.copies.at(stage) * static_cast<double>(price.resident.count()) +
                              times.held.at(stage) * static_cast<double>(price.saved.count());
  }
  burden.time += guess.memory * least_seconds_ * (burden.memory[0] + burden.memory[1]) /
                 (2 * static_cast<double>(scenario_.device.memory.count()));
  return burden;
}

void MeshProgram::add_edge_costs(const Passage& passage, const Guess& guess,
                                 ChoiceProblem& problem) {
  RoutePrices& routes = prices_.routes(blocks_[passage.module], passage.tensor);
  const RouteTable& table = routes.table();
  // A burden is linear in its price.
  const auto burden_of = [&](const UnitPrice& price) {
    return burden(passage.module, price, guess);
  };
  const double exposed = burden_of({{.exposed = 1}}).time;
  const double launching = burden_of({{.launching = 1}}).time;
  const Burden byte = burden_of({.saved = Bytes(1)});
  const double hidden = (1 - guess.unhidden) * passage.hiding_passes / passage.passes;

  Pairs pairs(problem, passage.nodes[0], passage.nodes[1]);
  const auto& [made, wanted] = passage.placements;
  for (int maker = 0; maker < length(made); ++maker) {
    const Bytes size = table.local_size(made[maker]);
    for (int reader = 0; reader < length(wanted); ++reader) {
      const Work& work = routes.of(made[maker], wanted[reader]);
      // As `shard` does: a copy that grew is made again in each pass, and its source is saved.
      const bool grows = table.local_size(wanted[reader]) > size;
      const bool is_saved_already = passage.maker_saves && (grows || made[maker] == wanted[reader]);
      const auto saved =
          static_cast<double>(passage.reader_saves && !is_saved_already
                                  ? std::min(size, table.local_size(wanted[reader])).count()
                                  : 0);
      const double once =
          exposed * (work.exposed + (1 - hidden) * work.hideable) + launching * work.launching;
      pairs.at(maker, reader) += {once * (grows ? passage.passes : 1) + saved * byte.time,
                                  {saved * byte.memory[0], saved * byte.memory[1]}};
    }
  }
}

void MeshProgram::tie_shared_weights(ChoiceProblem& problem) const {
  // By block and name, the first node that reads it, and which of its parameters it is.
  std::map<std::pair<ModuleKind, std::string>, std::pair<int, int>> first_readers;
  for (int node = 0; node < length(nodes_); ++node) {
    const Graph& graph = nodes_[node].unit.graph;
    for (int place = 0; place < length(graph.parameters); ++place) {
      const TensorInfo& weight = graph[graph.parameters[place].weight];
      const auto [first, its_place] =
          first_readers
              .try_emplace({weight.tied ? embedding_module : nodes_[node].module, weight.name},
                           node, place)
              .first->second;
      if (first == node) continue;
      Pairs pairs(problem, first, node);
      for (int theirs = 0; theirs < length(nodes_[first].prices); ++theirs) {
        for (int own = 0; own < length(nodes_[node].prices); ++own) {
          if (nodes_[first].prices[theirs].gradients[its_place] !=
              nodes_[node].prices[own].gradients[place])
            pairs.at(theirs, own).time = unbounded;
        }
      }
    }
  }
}

ChoiceProblem MeshProgram::problem(const Guess& guess) {
  ChoiceProblem problem;
  for (const Node& node : nodes_) {
    std::vector<Burden>& burdens = problem.nodes.emplace_back();
    for (const UnitPrice& price : node.prices) burdens.push_back(burden(node.module, price, guess));
  }
  for (const Passage& passage : passages_) add_edge_costs(passage, guess, problem);
  tie_shared_weights(problem);
  return problem;
}

ShardingPlan MeshProgram::plan(const std::vector<int>& choices) {
  const Mesh& mesh = blocks_[head_module].mesh;
  ShardingPlan plan{plan_axes(mesh)};
  const Notation notation(mesh, plan.axes);
  plan.boundary =
      notation.text(nodes_[boundary_node].prices[choices[boundary_node]].exports.front());

  std::map<std::pair<ModuleKind, int>, PlannedOp> in_order;
  for (int node = boundary_node + 1; node < length(nodes_); ++node) {
    const auto& [module, unit, prices] = nodes_[node];
    for (int place = 0; place < length(unit.ops); ++place) {
      const Op& op = blocks_[module].ops[unit.ops[place]];
      if (op.source >= 0) continue;
      const OpStrategy& strategy = unit.choices[choices[node]][place];
      in_order[{module, unit.ops[place]}] = {
          op.name, notation.name(op.kind, strategy.operands(blocks_[module], op))};
    }
  }
  for (auto& [key, op] : in_order) plan.blocks[block_name(key.first)].push_back(std::move(op));

  std::set<PlannedRoute> routes;
  for (const auto& passage : passages_) {
    RouteTable& table = prices_.routes(blocks_[passage.module], passage.tensor).table();
    const int from = passage.placements[0][choices[passage.nodes[0]]];
    std::vector<Placement> placements{table.placement(from)};
    const auto legs = table.route(from, passage.placements[1][choices[passage.nodes[1]]]);
    for (const RouteTable::Leg* leg : legs.value()) placements.push_back(leg->step.result);
    if (length(placements) > 1)
      routes.insert(
          {tensor_kind(blocks_[passage.module], passage.tensor), notation.route(placements)});
  }
  plan.routes.assign(routes.begin(), routes.end());
  return plan;
}

}  // namespace stepcast::sharding
