// Strategies and reshardings, run on numbers by every rank.

#include <gtest/gtest.h>

#include <numeric>
#include <random>

#include "tools/shard/single_op/listing.h"
#include "workload/graph/values.h"

namespace stepcast::sharding {
namespace {

constexpr double tolerance = 1e-11;

/// Whole tensors, by name.
using Sources = std::map<std::string, Values>;
/// By tensor, and then by rank.
using Memory = std::vector<std::vector<Values>>;

constexpr const char* dy = "the output's gradient";

std::string source_name(const Graph& graph, Tensor tensor) {
  return tensor == graph.output_gradient ? dy : graph[tensor].name;
}

Tensors sources_of(const Graph& graph) {
  Tensors sources;
  for (Tensor tensor{0}; tensor.id < length(graph.tensors); ++tensor.id) {
    if (graph[tensor].role != Role::intermediate || tensor == graph.input ||
        tensor == graph.output_gradient)
      sources.push_back(tensor);
  }
  return sources;
}

Values random_values(std::int64_t count, std::mt19937& random) {
  Values values(count);
  for (double& value : values) value = std::uniform_real_distribution(-1.0, 1.0)(random);
  return values;
}

Sources random_sources(const Graph& whole, std::mt19937& random) {
  Sources sources;
  for (const Tensor tensor : sources_of(whole)) {
    Values values = random_values(whole.local_elements(tensor), random);
    if (whole[tensor].role == Role::data) {
      const auto vocab = std::ranges::find(whole.dims, "vocab", &Dimension::name)->size;
      for (double& id : values) id = static_cast<double>(random() % vocab);
    }
    sources[source_name(whole, tensor)] = values;
  }
  return sources;
}

/// The terms of a partial sum differ: they are 1, 2, 3 ... parts of it.
Values part_of(const Graph& graph, Tensor tensor, Rank rank, const Values& whole) {
  Values part = local_part(graph, tensor, {rank}, whole);
  const AxisList& partial = graph[tensor].placement.partial;
  const int terms = graph.mesh.size(partial);
  for (double& value : part)
    value *= 2.0 * (graph.mesh.coordinate(rank, partial) + 1) / (terms * (terms + 1));
  return part;
}

void run_op(const Graph& graph, const Op& op, Rank rank, Memory& memory) {
  Invocation call{graph, op, {rank}};
  if (op.is_collective()) {
    for (const Rank member : graph.mesh.group(rank, op.movement.axes))
      call.inputs.push_back(&memory[op.inputs[0].id][member]);
    memory[op.outputs[0].id].push_back(
        evaluate(call)[graph.mesh.coordinate(rank, op.movement.axes)]);
    return;
  }
  for (const Tensor input : op.inputs) call.inputs.push_back(&memory[input.id][rank]);
  const std::vector<Values> results = evaluate(call);
  for (int place = 0; place < length(results); ++place)
    memory[op.outputs[place].id].push_back(results[place]);
}

Memory run(const Graph& graph, const Sources& sources, int ranks) {
  Memory memory(graph.tensors.size());
  for (const Tensor tensor : sources_of(graph)) {
    for (Rank rank = 0; rank < ranks; ++rank) {
      memory[tensor.id].push_back(
          part_of(graph, tensor, rank, sources.at(source_name(graph, tensor))));
    }
  }
  for (const Op& op : graph.ops) {
    for (Rank rank = 0; rank < ranks; ++rank) run_op(graph, op, rank, memory);
  }
  return memory;
}

/// Of any rank, with the terms of a partial sum added up.
double largest_error(const Graph& graph, const Memory& memory, Tensor tensor, const Values& whole) {
  double error = 0;
  for (Rank rank = 0; rank < graph.mesh.ranks(); ++rank) {
    Values rest = local_part(graph, tensor, {rank}, whole);
    for (const Rank member : graph.mesh.group(rank, graph[tensor].placement.partial)) {
      const Values& term = memory[tensor.id][member];
      if (term.size() != rest.size()) return HUGE_VAL;
      std::ranges::transform(rest, term, rest.begin(), std::minus());
    }
    for (const double each : rest)
      error = std::isnan(each) ? HUGE_VAL : std::max(error, std::abs(each));
  }
  return error;
}

/// Each operand that has a gradient, with it.
std::vector<Parameter> gradients_of(const Graph& graph) {
  std::vector<Parameter> all = graph.parameters;
  if (graph.input) all.push_back({graph.input, graph.input_gradient});
  return all;
}

double dot(const Values& a, const Values& b) {
  return std::inner_product(a.begin(), a.end(), b.begin(), 0.0);
}

void expect_true_slopes(const Graph& whole, const Sources& sources, std::mt19937& random) {
  constexpr double step = 1e-5;
  const Memory memory = run(whole, sources, 1);
  for (const Parameter& operand : gradients_of(whole)) {
    const Values direction = random_values(whole.local_elements(operand.weight), random);
    const auto loss = [&](double distance) {
      Sources moved = sources;
      Values& values = moved.at(whole[operand.weight].name);
      for (int i = 0; i < length(values); ++i) values[i] += distance * direction[i];
      return dot(run(whole, moved, 1)[whole.output.id][0], sources.at(dy));
    };
    EXPECT_NEAR(dot(memory[operand.gradient.id][0], direction),
                (loss(step) - loss(-step)) / (2 * step), 1e-5);
  }
}

/// Returns how many strategies there are.
int check_strategies(const SingleOp& lone) {
  std::mt19937 random(1);
  const Graph whole = single_op_graph(lone);
  const Sources sources = random_sources(whole, random);
  expect_true_slopes(whole, sources, random);
  const Memory expected = run(whole, sources, 1);
  MeshHardware hardware = read_mesh_hardware(whole, {});
  const std::vector<ListedStrategy> strategies = list_strategies(whole, hardware);
  for (const ListedStrategy& strategy : strategies) {
    SCOPED_TRACE(strategy.name + " on " + lone.mesh);
    const Graph& graph = strategy.graph;
    const Memory memory = run(graph, sources, graph.mesh.ranks());
    EXPECT_TRUE(graph[graph.output].placement.partial.empty());
    EXPECT_LT(largest_error(graph, memory, graph.output, expected[whole.output.id][0]), tolerance);
    const std::vector<Parameter> wanted = gradients_of(whole);
    const std::vector<Parameter> found = gradients_of(graph);
    for (int i = 0; i < length(wanted); ++i) {
      EXPECT_EQ(graph[found[i].gradient].placement, graph[found[i].weight].placement);
      EXPECT_LT(largest_error(graph, memory, found[i].gradient, expected[wanted[i].gradient.id][0]),
                tolerance);
    }
  }
  return length(strategies);
}

TEST(StrategiesOnNumbers, EachGivesTheUnsplitResultAndGradients) {
  const auto product = [](const char* einsum, const char* dims) {
    return SingleOp{.dims = dims, .einsum = einsum, .bias = true};
  };
  const auto other = [](SingleOpKind kind, const char* dims, const char* into = "") {
    return SingleOp{.dims = dims, .kind = kind, .into = into};
  };
  std::vector<SingleOp> operators{
      product("mk,kn->mn", "m=24,k=24,n=24"),
      product("mk,nk->nm", "m=8,k=12,n=6"),
      product("k,k->", "k=24"),
      product("mk,k->m", "m=24,k=24"),
      product("k,kn->n", "k=24,n=24"),
      product("m,n->mn", "m=24,n=24"),
      product("bik,bkj->bij", "b=8,i=6,k=8,j=12"),
      other(SingleOpKind::attention, "batch=2,seq=16,heads=4,head_dim=2"),
      other(SingleOpKind::attention, "batch=2,seq=12,heads=12,kv_heads=2,head_dim=2"),
      other(SingleOpKind::embedding, "batch=6,seq=8,vocab=24,hidden=8"),
      other(SingleOpKind::layer_norm, "b=6,s=8,h=4"),
      other(SingleOpKind::rms_norm, "b=6,s=8,h=4"),
      other(SingleOpKind::gelu, "s=24,h=24"),
      other(SingleOpKind::add, "s=24,h=24"),
      other(SingleOpKind::reshape, "s=24,h=48", "s=24,heads=24,d=2"),
      other(SingleOpKind::reshape, "b=12,s=4,h=8", "tokens=48,h=8"),
      other(SingleOpKind::slice, "b=6,s=8,h=6", "b=6,s=8,part=4")};
  int checked = 0;
  for (SingleOp& lone : operators) {
    SCOPED_TRACE(lone.einsum + " " + lone.dims);
    for (const char* mesh : {"4", "2x3", "1x2", "2x2x2"}) {
      lone.mesh = mesh;
      const int count = check_strategies(lone);
      EXPECT_GT(count, 1);
      checked += count;
    }
  }
  RecordProperty("strategies", checked);
}

/// Returns how many there are.
int check_reshardings(const SingleOp& lone) {
  std::mt19937 random(1);
  const Graph tensor = single_tensor_graph(lone);
  const Values x = random_values(tensor.local_elements(tensor.input), random);
  const Values gradient = random_values(length(x), random);
  MeshHardware hardware = read_mesh_hardware(tensor, {});
  const ReshardTable& table = hardware.prices.routes(tensor, tensor.input).table();
  int checked = 0;
  for (int pair = 0; pair < table.count() * table.count(); ++pair) {
    const Placement& from = table.placement(pair / table.count());
    const Placement& to = table.placement(pair % table.count());
    if (!std::ranges::includes(from.partial, to.partial)) continue;
    const std::string ends = single_op_notation(tensor.mesh).route({from, to});
    const Graph graph = cheapest_resharding(tensor, ends, hardware).graph;
    const Memory memory = run(graph, {{"input", x}, {dy, gradient}}, graph.mesh.ranks());
    EXPECT_EQ(graph[graph.output].placement, to) << ends;
    EXPECT_EQ(graph[graph.input_gradient].placement, Placement{from.split}) << ends;
    EXPECT_LT(largest_error(graph, memory, graph.output, x), tolerance) << ends;
    EXPECT_LT(largest_error(graph, memory, graph.input_gradient, gradient), tolerance) << ends;
    ++checked;
  }
  return checked;
}

TEST(ReshardingsOnNumbers, EachKeepsTheTensorAndItsGradient) {
  // On two axes, a matrix has 11 placements without a partial sum, 3 for each axis that alone is
  // partial, and 1 with both. Each reaches those that are partial on no other axis.
  EXPECT_EQ(check_reshardings({"m=6,n=12", "2x3"}), 11 * 11 + 2 * 3 * (11 + 3) + 18);
  const int more =
      check_reshardings({"b=2,s=4,h=8", "4x2"}) + check_reshardings({"m=8,n=8", "2x2x2"});
  RecordProperty("reshardings", 223 + more);
}

/// Floyd and Warshall's, between all placements.
std::vector<std::vector<double>> min_times(const Graph& graph, const ReshardTable& table,
                                           const ReshardCost& cost) {
  const int count = table.count();
  std::vector least(count, std::vector(count, HUGE_VAL));
  for (int from = 0; from < count; ++from) {
    least[from][from] = 0;
    for (const ReshardStep& step :
         steps_from(graph, graph[graph.input].dims, table.placement(from))) {
      double& time = least[from][table.number_of(step.result)];
      time = std::min(time, static_cast<double>(cost(step, {}).count()));
    }
  }
  for (int via = 0; via < count; ++via) {
    for (std::vector<double>& row : least) {
      for (int to = 0; to < count; ++to) row[to] = std::min(row[to], row[via] + least[via][to]);
    }
  }
  return least;
}

TEST(Resharding, IsTheShortestPathAtAnyPrices) {
  const Graph graph = single_tensor_graph({"m=8,n=8", "2x2x2"});
  const Notation notation = single_op_notation(graph.mesh);
  for (const int seed : {1, 2, 3}) {
    std::mt19937 random(seed);
    std::map<std::string, Duration> prices;
    const ReshardCost cost = [&](const ReshardStep& step, Bytes) {
      const std::string key = notation.digits(step.movement.axes) + notation.text(step.result);
      return prices.try_emplace(key, 1_us * static_cast<int>(1 + random() % 100)).first->second;
    };
    ReshardTable table(graph, graph.input, cost);
    const auto least = min_times(graph, table, cost);
    for (int pair = 0; pair < table.count() * table.count(); ++pair) {
      const auto legs = table.route(pair / table.count(), pair % table.count());
      double time = legs ? 0 : HUGE_VAL;
      for (int leg = 0; legs && leg < length(*legs); ++leg)
        time += static_cast<double>((*legs)[leg]->time.count());
      ASSERT_EQ(time, least[pair / table.count()][pair % table.count()]);
    }
  }
}

}  // namespace
}  // namespace stepcast::sharding
