#include "tools/shard/mesh_problem.h"

#include <algorithm>
#include <ranges>
#include <set>

#include "core/lists.h"
#include "tools/shard/hidden_collectives.h"
#include "workload/plan/apply.h"
#include "workload/plan/notation.h"
#include "workload/program/module_stages.h"

namespace stepcast::sharding {
namespace {

constexpr int boundary_node = 0;

void add_min_price(const std::vector<ChoicePrice>& prices, MinPrice& sum) {
  const auto exposed = [](const ChoicePrice& price) { return price.each_micro_batch.exposed; };
  sum.time += from_seconds(std::ranges::min(prices | std::views::transform(exposed)));
  sum.resident += std::ranges::min(prices | std::views::transform(&ChoicePrice::resident));
  sum.saved += std::ranges::min(prices | std::views::transform(&ChoicePrice::saved));
}

/// The cost matrix of the edge between two nodes, in either order. It adds the edge if need be.
class EdgeCosts {
 public:
  EdgeCosts(ChoiceProblem& problem, int a, int b) {
    const std::array ends{std::min(a, b), std::max(a, b)};
    auto edge = std::ranges::find(problem.edges, ends, &ChoiceProblem::Edge::nodes);
    const int width = length(problem.nodes[ends[1]]);
    if (edge == problem.edges.end())
      edge = problem.edges.insert(edge,
                                  {ends, std::vector<Cost>(problem.nodes[ends[0]].size() * width)});
    pairs_ = edge->pairs.data();
    strides_ = a < b ? std::array{width, 1} : std::array{1, width};
  }

  Cost& at(int of_a, int of_b) { return pairs_[of_a * strides_[0] + of_b * strides_[1]]; }

 private:
  Cost* pairs_ = nullptr;
  std::array<int, 2> strides_{};
};

}  // namespace

MeshProblem::MeshProblem(Scenario scenario)
    : scenario_(std::move(scenario)),
      modules_(build_whole_modules(scenario_.job)),
      prices_(modules_[modules_.head()].mesh, scenario_.device, scenario_.interconnect,
              scenario_.runtime.launch_cost) {
  add_boundary();
  std::vector<MinPrice> min_prices(modules_.size());
  for (const ModuleId module : modules_.base_ids()) {
    const int first = length(nodes_);
    for (StrategyGroup& group : strategy_groups(modules_[module])) {
      Node& node = nodes_.emplace_back(Node{module, std::move(group)});
      for (const std::vector<OpStrategy>& choice : node.group.choices)
        node.prices.push_back(prices_.of(scenario_.job, modules_.role(module), node.group, choice));
      add_min_price(node.prices, min_prices[module]);
    }
    for (int node = first; node < length(nodes_); ++node) {
      for (int place = 0; place < length(nodes_[node].group.imports); ++place)
        add_edge(module, nodes_[node].group.imports[place].in_module, node, place);
    }
    for (const Tensor leaving : {modules_[module].output, modules_[module].input_gradient}) {
      if (leaving) add_edge(module, leaving, boundary_node, 0);
    }
    read_lowered_module(module);
  }
  counts_ = count_modules(scenario_.job, modules_, min_prices);
  for (const ModuleId module : modules_.base_ids())
    compute_seconds_ += counts_[module].passes * in_seconds(min_prices[module].time);
}

void MeshProblem::add_boundary() {
  const Graph& head = modules_[modules_.head()];
  const ReshardTable& table = prices_.routes(head, head.input).table();
  Job job = scenario_.job;
  Node& node = nodes_.emplace_back(Node{modules_.head()});
  node.group.imports.emplace_back();
  for (int number = 0; number < table.count(); ++number) {
    const Placement& placement = table.placement(number);
    if (!placement.partial.empty()) continue;
    TimeSplit& time =
        node.prices.emplace_back(ChoicePrice{.imports = {placement}, .exports = {placement}})
            .each_micro_batch;
    if (job.layout.pp == 1) continue;
    job.layout.sequence_parallel = placement.splits_on_any(head.mesh.nontrivial_axes({"tp"}));
    const Duration send = prices_.of(CollectiveKind::send, {head.mesh.axis("pp")},
                                     message_size(job, table.local_size(number)));
    // Each chunk sends an activation and a gradient. The node is counted as often as the head.
    (contains(transfer_waits(job), Wait{send_stream}) ? time.exposed : time.hideable) =
        2 * job.layout.virtual_stages * in_seconds(send);
  }
}

/// `place` is the tensor's index among the consumer's imports.
void MeshProblem::add_edge(ModuleId module, Tensor tensor, int consumer, int place) {
  const Graph& graph = modules_[module];
  ReshardEdge edge{module, tensor, {boundary_node, consumer}};
  std::ptrdiff_t export_place = 0;
  const Op* producer = nullptr;
  for (int node = boundary_node + 1; node < length(nodes_); ++node) {
    const StrategyGroup& group = nodes_[node].group;
    if (nodes_[node].module != module || !contains(group.exports, tensor)) continue;
    edge.nodes[0] = node;
    export_place = std::ranges::find(group.exports, tensor) - group.exports.begin();
    for (const int index : group.ops) {
      const Op& op = graph.ops[index];
      if (contains(op.outputs, tensor)) producer = &op;
      if (op.phase != Phase::forward && contains(op.inputs, tensor)) edge.producer_saves = true;
    }
  }
  if (edge.nodes[0] == consumer) return;
  const ReshardTable& table = prices_.routes(graph, tensor).table();
  for (const ChoicePrice& price : nodes_[edge.nodes[0]].prices)
    edge.placements[0].push_back(table.number_of(price.exports[export_place]));
  for (const ChoicePrice& price : nodes_[consumer].prices)
    edge.placements[1].push_back(table.number_of(price.imports[place]));

  // A pass reshards the tensor for its first reader.
  std::map<Phase, int> first_readers;
  for (const Op* op : nodes_[consumer].group.imports[place].readers)
    first_readers.try_emplace(pass_of(op->phase), static_cast<int>(op - graph.ops.data()));
  for (const auto& entry : first_readers) edge.readers.push_back(entry.second);
  const bool is_read_in_backward =
      !first_readers.empty() && first_readers.rbegin()->first != Phase::forward;
  const bool is_of_forward =
      producer != nullptr ? producer->phase == Phase::forward : tensor == graph.input;
  edge.consumer_saves =
      is_of_forward && is_read_in_backward &&
      std::ranges::none_of(edges_, [&](const ReshardEdge& other) {
        return other.module == module && other.tensor == tensor && other.consumer_saves;
      });
  edges_.push_back(std::move(edge));
}

void MeshProblem::read_lowered_module(ModuleId module) {
  const Graph& graph = modules_[module];
  const std::vector<bool> offloaded = offloaded_tensors(scenario_.job, graph);
  std::vector<Crossing> crossings;
  std::vector<ReshardEdge*> edge_of_crossing;
  for (ReshardEdge& edge : edges_) {
    if (edge.module != module) continue;
    edge.is_offloaded = !offloaded.empty() && offloaded[edge.tensor.id];
    for (const int reader : edge.readers) {
      crossings.push_back({edge.tensor, reader});
      edge_of_crossing.push_back(&edge);
    }
  }
  const std::vector<bool> hidden = find_hidden_collectives(scenario_.job, graph, crossings);
  for (int each = 0; each < length(hidden); ++each)
    edge_of_crossing[each]->hiding_passes += hidden[each] ? 1 : 0;
}

Cost MeshProblem::cost(ModuleId module, const ChoicePrice& price,
                       const ObjectiveWeights& weights) const {
  const ModuleCount& count = counts_[module];
  const auto seconds = [&](const TimeSplit& time) {
    return (1 - weights.host) * (time.exposed + weights.exposed_share * time.hideable) +
           weights.host * time.launching;
  };
  const auto resident = static_cast<double>(price.resident.count());
  const auto saved = static_cast<double>(price.saved.count());
  Cost total{count.passes * seconds(price.each_micro_batch) +
             count.updates * seconds(price.each_step)};
  for (int stage = 0; stage < length(total.memory); ++stage)
    total.memory.at(stage) = count.copies.at(stage) * resident + count.held.at(stage) * saved;
  total.time += weights.memory * compute_seconds_ * (total.memory[0] + total.memory[1]) /
                (2 * static_cast<double>(scenario_.device.memory.count()));
  return total;
}

void MeshProblem::add_edge_costs(const ReshardEdge& edge, const ObjectiveWeights& weights,
                                 ChoiceProblem& problem) {
  RoutePrices& routes = prices_.routes(modules_[edge.module], edge.tensor);
  const ReshardTable& table = routes.table();
  // A cost is linear in its price.
  const double exposed = cost(edge.module, {{.exposed = 1}}, weights).time;
  const double launching = cost(edge.module, {{.launching = 1}}, weights).time;
  const Cost byte = cost(edge.module, prices_.of_saved_byte(edge.is_offloaded), weights);
  const int passes = std::max(1, length(edge.readers));
  const double hidden = (1 - weights.exposed_share) * edge.hiding_passes / passes;

  EdgeCosts pairs(problem, edge.nodes[0], edge.nodes[1]);
  const auto& [made, wanted] = edge.placements;
  for (int producer = 0; producer < length(made); ++producer) {
    const Bytes size = table.local_size(made[producer]);
    for (int consumer = 0; consumer < length(wanted); ++consumer) {
      const TimeSplit& route = routes.of(made[producer], wanted[consumer]);
      // As in the sharding pass, a copy that grew is made again in each pass, and its source is
      // saved.
      const bool grows = table.local_size(wanted[consumer]) > size;
      const bool is_saved_already =
          edge.producer_saves && (grows || made[producer] == wanted[consumer]);
      const auto saved =
          static_cast<double>(edge.consumer_saves && !is_saved_already
                                  ? std::min(size, table.local_size(wanted[consumer])).count()
                                  : 0);
      const double once =
          exposed * (route.exposed + (1 - hidden) * route.hideable) + launching * route.launching;
      pairs.at(producer, consumer) += {once * (grows ? passes : 1) + saved * byte.time,
                                       {saved * byte.memory[0], saved * byte.memory[1]}};
    }
  }
}

void MeshProblem::tie_shared_weights(ChoiceProblem& problem) const {
  // For each weight, by module and name: the first node that reads it, and its index there.
  std::map<std::pair<ModuleId, std::string>, std::pair<int, int>> first_readers;
  for (int node = 0; node < length(nodes_); ++node) {
    const Graph& graph = nodes_[node].group.graph;
    for (int place = 0; place < length(graph.parameters); ++place) {
      const TensorInfo& weight = graph[graph.parameters[place].weight];
      const auto [first, its_place] =
          first_readers
              .try_emplace({weight.tied ? modules_.embedding() : nodes_[node].module, weight.name},
                           node, place)
              .first->second;
      if (first == node) continue;
      EdgeCosts pairs(problem, first, node);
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

ChoiceProblem MeshProblem::weighted(const ObjectiveWeights& weights) {
  ChoiceProblem problem;
  for (const Node& node : nodes_) {
    std::vector<Cost>& costs = problem.nodes.emplace_back();
    for (const ChoicePrice& price : node.prices) costs.push_back(cost(node.module, price, weights));
  }
  for (const ReshardEdge& edge : edges_) add_edge_costs(edge, weights, problem);
  tie_shared_weights(problem);
  return problem;
}

ShardingPlan MeshProblem::plan(const std::vector<int>& choices) {
  const Mesh& mesh = modules_[modules_.head()].mesh;
  ShardingPlan plan{plan_axes(mesh)};
  const Notation notation(mesh, plan.axes);
  plan.boundary =
      notation.text(nodes_[boundary_node].prices[choices[boundary_node]].exports.front());

  std::map<std::pair<ModuleId, int>, PlannedOp> in_order;
  for (int node = boundary_node + 1; node < length(nodes_); ++node) {
    const auto& [module, group, prices] = nodes_[node];
    for (int place = 0; place < length(group.ops); ++place) {
      const Op& op = modules_[module].ops[group.ops[place]];
      if (op.source >= 0) continue;
      const OpStrategy& strategy = group.choices[choices[node]][place];
      in_order[{module, group.ops[place]}] = {
          op.name, notation.name(op.kind, strategy.operands(modules_[module], op))};
    }
  }
  for (auto& [key, op] : in_order) plan.blocks[modules_.name(key.first)].push_back(std::move(op));

  std::set<PlannedReshard> routes;
  for (const auto& edge : edges_) {
    ReshardTable& table = prices_.routes(modules_[edge.module], edge.tensor).table();
    const int from = edge.placements[0][choices[edge.nodes[0]]];
    std::vector<Placement> placements{table.placement(from)};
    const auto legs = table.route(from, edge.placements[1][choices[edge.nodes[1]]]);
    for (const ReshardTable::Leg* leg : legs.value()) placements.push_back(leg->step.result);
    if (length(placements) > 1)
      routes.insert({tensor_kind(modules_[edge.module], edge.tensor), notation.route(placements)});
  }
  plan.routes.assign(routes.begin(), routes.end());
  return plan;
}

}  // namespace stepcast::sharding
