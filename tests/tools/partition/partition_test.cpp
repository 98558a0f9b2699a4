// The partitioners and the mapper, against brute force and published optima.

#include "tools/partition/partition.h"

#include <fmt/format.h>

#include <numeric>

#include "core/files.h"
#include "support/json_results.h"
#include "support/load_checker.h"
#include "support/paper_topologies.h"
#include "support/property.h"
#include "tools/partition/cuts/clustering.h"

namespace stepcast::partition {
namespace {

using Json = nlohmann::json;
using namespace test;

constexpr double none = std::numeric_limits<double>::infinity();
const std::string published = STEPCAST_SOURCE_DIR "/../shared/reference/planning/";

/// Calls `visit` with every list of `count` numbers below `values`.
void for_each_list(int count, int values,
                   const std::function<void(const std::vector<int>&)>& visit) {
  std::vector<int> list(count);
  for (int place = 0; place < count;) {
    visit(list);
    for (place = 0; place < count && ++list[place] == values;) list[place++] = 0;
  }
}

bool has_no_repeats(const std::vector<int>& list) {
  return std::set(list.begin(), list.end()).size() == list.size();
}

/// In dnn-partitioning's format, with shuffled ids. A cost is its size at 1 GB/s. Idle nodes,
/// several sources and classes that force others together are all common.
Json draw_graph(int count, bool has_classes) {
  Json graph{{"nodes", Json::array()}, {"edges", Json::array()}};
  const int first_backward = has_classes ? draw(count / 2, count) : count;
  const auto id = [](int node) { return node * 7 % 101; };
  for (int node = 0; node < count; ++node) {
    Json entry{{"id", id(node)},
               {"fpgaLatency", std::max(0, draw(-2, 9))},
               {"size", draw(0, 4)},
               {"isBackwardNode", node >= first_backward}};
    if (has_classes && draw_flag()) entry["colorClass"] = draw(0, 3);
    graph["nodes"].insert(graph["nodes"].begin() + draw(0, node), entry);
    const int cost = draw(0, 3);
    for (int reader = node + 1; reader < count; ++reader) {
      if (draw(0, count) >= 3) continue;
      graph["edges"].push_back(
          {{"sourceId", id(node)}, {"destId", id(reader)}, {"cost", cost}, {"size", cost * 1e6}});
    }
  }
  return graph;
}

double min_load(const Json& graph, int stages, bool uses_all) {
  const LoadChecker checker(graph);
  double least = none;
  for_each_list(length(graph["nodes"]), stages, [&](const std::vector<int>& assignment) {
    const LoadChecker::Findings found = checker.check(assignment);
    if (found.keeps_order && found.keeps_classes && found.fullest_size <= graph["maxSizePerFPGA"] &&
        (!uses_all || found.stages_used == stages))
      least = std::min(least, found.max_load);
  });
  return least;
}

/// Recomputes the answer's load, order and memory from its assignment.
bool holds_up(const Json& graph, const Json& answer) {
  const LoadChecker checker(graph);
  const std::vector<int> stages = checker.stages_in(answer["assignment"]);
  const LoadChecker::Findings found = checker.check(stages);
  return found.keeps_order && found.keeps_classes &&
         found.fullest_size <= graph["maxSizePerFPGA"] &&
         found.stages_used == answer["stage_count"] && std::ranges::min(stages) == 0 &&
         std::ranges::max(stages) < graph["maxFPGAs"] &&
         std::abs(found.max_load - answer["max_load"].get<double>()) < 1e-5 &&
         std::abs(found.fullest_size - answer["peak_memory_gib"].get<double>() * 0x1p30) < 1e4;
}

TEST(Cuts, MaxLoadEqualsBruteForce) {
  const Scratch scratch;
  for_all([] {
    Json graph = draw_graph(draw(2, 7), draw_flag());
    graph["maxFPGAs"] = draw(1, 3);
    graph["maxSizePerFPGA"] = draw(5, 20);
    write("graph.json", graph.dump());
    const Exit exit = stepcast("partition graph.json --objective max-load --format json");
    const double least = min_load(graph, graph["maxFPGAs"], false);
    if (least == none) {
      RC_ASSERT((exit.status == 0 ? exit.out.find("out_of_memory") : exit.err.find("too big")) !=
                std::string::npos);
      return;
    }
    const Json answer = Json::parse(exit.out);
    RC_ASSERT(answer["max_load"].get<double>() == least);
    RC_ASSERT(answer["exact"].get<bool>() && holds_up(graph, answer));
  });
}

CutGraph cut_graph_of(const Json& graph) {
  write("graph.json", graph.dump());
  return make_cut_graph(read_dnn_partitioning("graph.json", {}).graph, {.bandwidth = 1_GBps});
}

TEST(Cuts, IntoJustSoManyStagesEqualBruteForce) {
  const Scratch scratch;
  for_all([] {
    Json graph = draw_graph(draw(3, 7), draw_flag());
    const int stages = draw(2, 3);
    const double memory = graph["maxSizePerFPGA"] = draw(5, 20);
    const Cuts cuts =
        find_cuts(cut_graph_of(graph), {stages, false, memory, std::vector(stages, 1)},
                  {.exact_work = 1'000'000});
    RC_ASSERT(cuts.is_exact);
    RC_ASSERT((cuts.found.empty() ? none : static_cast<double>(cuts.found[0].load) / 1e9) ==
              min_load(graph, stages, true));
  });
}

TEST(Cuts, EveryMethodKeepsOrderAndMemory) {
  const Scratch scratch;
  for_all([] {
    const Json graph = draw_graph(draw(12, 40), draw_flag());
    const int stages = draw(3, 6);
    const CutRules rules{stages, draw_flag(), 1.0 * draw(20, 60), std::vector(stages, 1)};
    const CutGraph nodes = cut_graph_of(graph);
    const int work = draw_from<int>({0, 50'000});
    std::map<Method, Load> lightest;
    for (const FoundCut& cut : find_cuts(nodes, rules, {.clusters = 8, .exact_work = work}).found) {
      const LoadChecker::Findings found = LoadChecker(graph).check(nodes.expand(cut.cut));
      RC_ASSERT(found.keeps_order && found.keeps_classes && found.fullest_size <= rules.memory);
      RC_ASSERT(found.stages_used == stages || (rules.at_most && found.stages_used < stages));
      RC_ASSERT(found.max_load * 1e9 == static_cast<double>(cut.load));
      lightest.try_emplace(cut.method, cut.load);
    }
    if (lightest.contains(Method::exact)) {
      for (const auto& entry : lightest) RC_ASSERT(lightest.at(Method::exact) <= entry.second);
    }
    if (work == 0) RC_ASSERT(lightest[Method::refinement] <= lightest[Method::clustering]);
  });
}

TEST(Cuts, ClustersAreAsManyAsAskedAndFormNoCycle) {
  const Scratch scratch;
  for_all([] {
    const CutGraph graph = cut_graph_of(draw_graph(draw(10, 40), false));
    const int count = draw(2, 10);
    const CutGraph clusters = cluster(graph, count, draw_from<double>({0.01, 1, 100}), none);
    RC_ASSERT(length(clusters.nodes) == count && clusters.total_time() == graph.total_time());
    for (int node = 0; node < length(graph.nodes); ++node) {
      for (const int next : graph.nodes[node].successors)
        RC_ASSERT(clusters.node_of[node] <= clusters.node_of[next]);
    }
  });
}

// 3,000 branches between a source and a sink have 2^3000 closed sets. Each takes 1 ms and moves
// nothing, so 750 on each of 4 stages is the best.
TEST(Cuts, AVeryWideGraphFallsBackToClustering) {
  const Scratch scratch;
  std::string nodes = "node_id,fore_time,back_time\n0,0,0\n1,0,0\n";
  std::string edges = "link,data_mb\n";
  for (int node = 2; node < 3002; ++node) {
    nodes += fmt::format("{},1000,0\n", node);
    edges += fmt::format("0 0 {0} 0,0\n{0} 0 1 {0},0\n", node);
  }
  write("wide_nodes.csv", nodes);
  write("wide_edges.csv", edges);
  const Json answer = answer_of("partition wide_nodes.csv --stages 4 --replicas 1");
  EXPECT_FALSE(answer["exact"]);
  EXPECT_FALSE(answer["max_load_exact"]);
  EXPECT_NEAR(answer["max_load"], 750, 750 * 0.02);
}

// The optima are the output of the authors' own dynamic programme, and Inception's of their
// linearising heuristic.
TEST(Cuts, MatchThePublishedOptima) {
  if (!path_exists(published)) GTEST_SKIP() << "../shared is absent";
  const std::string folder = published + "dnn-partitioning/";
  std::map<std::string, double> limits{{"LayerGraphs/inceptionv3_inference.json", 52.4185 * 1.02},
                                       {"LayerGraphs/inceptionv3_training.json", 126.816 * 1.02}};
  const CsvTable table = CsvTable::read(folder + "reference_max_load.csv", {"input"});
  for (const CsvTable::Row& row : table.rows()) {
    const std::string& input = row.text("input");
    limits[input] = row.number("max_load_no_cpu") * (input.starts_with("Layer") ? 1.001 : 1.02);
  }
  ASSERT_EQ(length(limits), 16);
  for (const auto& [input, limit] : limits) {
    const Json answer = answer_of("partition --objective max-load", {folder + input});
    EXPECT_LE(answer["max_load"], limit) << input;
    EXPECT_TRUE(holds_up(Json::parse(read(folder + input)), answer)) << input;
  }
}

TEST(Cuts, TheCheckerScoresTheExpertsSplitsAsPublished) {
  if (!path_exists(published)) GTEST_SKIP() << "../shared is absent";
  const std::string folder = published + "dnn-partitioning/";
  for (const auto& [name, load] :
       {std::pair{"bert24_training", 49.4049}, {"gnmt_inference", 46.2085}}) {
    const LoadChecker checker(Json::parse(read(folder + "LayerGraphs/" + name + ".json")));
    const Json split = Json::parse(read(folder + "human-experts/" + name + "_expert.json"));
    Json assignment;
    for (int stage = 0; stage < length(split["fpgas"]); ++stage) {
      for (const Json& node : split["fpgas"][stage]["nodes"]) assignment[node.dump()] = stage;
    }
    EXPECT_NEAR(checker.check(checker.stages_in(assignment)).max_load, load, 1e-3) << name;
  }
}

/// A rank's compute, its transfers, and its stage's ring at the pace of the slowest link.
double slowest_rank(const Traffic& traffic, const DeviceSpeeds& speeds, const Mapping& mapping) {
  const auto pace = [&](Rank from, Rank to) { return speeds.between(mapping[from], mapping[to]); };
  double slowest = 0;
  for (Rank rank = 0; rank < length(mapping); ++rank) {
    double time = traffic.compute[rank] * speeds.slowness[mapping[rank]];
    for (const auto& [from, to, bytes] : traffic.transfers)
      time += from == rank || to == rank ? bytes * pace(from, to) : 0;
    const auto& [ring, bytes] = traffic.rings[rank / traffic.mesh.size(0)];
    double hop = 0;
    for (int place = 0; place < length(ring); ++place)
      hop = std::max(hop, pace(ring[place], ring[(place + 1) % length(ring)]));
    slowest = std::max(slowest, time + bytes * hop);
  }
  return slowest;
}

Traffic draw_traffic() {
  const auto [stages, replicas] =
      draw_from<std::pair<int, int>>({{2, 1}, {5, 1}, {1, 4}, {2, 2}, {3, 2}, {2, 3}});
  const int ranks = stages * replicas;
  Traffic traffic{Mesh({{"dp", replicas}, {"pp", stages}})};
  for (Rank rank = 0; rank < ranks; ++rank) {
    traffic.compute.push_back(draw(1, 20));
    if (rank % replicas == 0) traffic.rings.push_back({{}, replicas > 1 ? draw(0, 9) : 0.0});
    traffic.rings.back().members.push_back(rank);
    for (Rank other = rank % replicas; other < ranks; other += replicas) {
      if (other != rank)
        traffic.transfers.push_back({rank, other, std::max(0.0, 1.0 * draw(-5, 9))});
    }
  }
  return traffic;
}

/// With few kinds of link, so that devices are often twins.
DeviceSpeeds draw_speeds(int ranks) {
  DeviceSpeeds speeds{draw(ranks, 6)};
  const int kinds = draw(2, 9);
  for (int from = 0; from < speeds.devices; ++from) {
    speeds.slowness.push_back(draw_from<double>({1, 1, 2}));
    for (int to = 0; to < speeds.devices; ++to)
      speeds.seconds_per_byte.push_back(static_cast<float>(from == to ? 0 : draw(1, kinds)));
  }
  return speeds;
}

TEST(Mapping, EqualsBruteForce) {
  for_all([] {
    const Traffic traffic = draw_traffic();
    const int ranks = traffic.mesh.ranks();
    const DeviceSpeeds speeds = draw_speeds(ranks);
    double least = none;
    Mapping order(speeds.devices);
    std::iota(order.begin(), order.end(), 0);
    do {
      least =
          std::min(least, slowest_rank(traffic, speeds, {order.begin(), order.begin() + ranks}));
    } while (std::ranges::next_permutation(order).found);

    order.resize(ranks);
    const Mappings mappings = map_ranks(traffic, speeds, {order}, {.jobs = 1});
    RC_ASSERT(mappings.is_exact && has_no_repeats(mappings.found[0]));
    RC_ASSERT(slowest_rank(traffic, speeds, mappings.found[0]) == least);
  });
}

/// Parmesan's files, for a chain with some edges that skip.
void write_random_net(int count, const std::function<int(int, int)>& pick) {
  std::string nodes = "node_id,fore_time,back_time,params_mb,fore_mem,back_mem\n";
  std::string edges = "link,data_mb\n";
  for (int node = 0; node < count; ++node) {
    nodes += fmt::format("{},{},{},{},{},0\n", node, pick(1, 900), pick(1, 2000), pick(0, 4),
                         pick(0, 9));
    if (node > 0)
      edges +=
          fmt::format("{} 0 {} 0,{}\n", pick(std::max(0, node - 2), node - 1), node, pick(0, 4));
    if (node > 2) edges += fmt::format("{} 1 {} 1,{}\n", pick(0, node - 1), node, pick(0, 1));
  }
  write("net_nodes.csv", nodes);
  write("net_edges.csv", edges);
}

bool is_convex(const OperatorGraph& graph, const std::vector<int>& stages) {
  return std::ranges::all_of(graph.tensors, [&](const ProfiledTensor& tensor) {
    return std::ranges::all_of(tensor.readers,
                               [&](int reader) { return stages[reader] >= stages[tensor.source]; });
  });
}

TEST(PartitionPlans, OfTinyProblemsAreTheFastestOfAll) {
  const Scratch scratch;
  for_all([] {
    const int count = draw(3, 5);
    write_random_net(count, draw);
    const int devices = draw(2, 3);
    const int seed = draw(0, 1000);
    write("links.csv", matrix_of(devices, [&](int low, int high) {
            return random_rate(1e-4, seed + low, high);
          }));
    const PartitionProblem problem = read_partition_problem(
        {.graph = "net_nodes.csv",
         .overrides = {"cluster.scale_out.topology=custom", "cluster.scale_out.links=links.csv",
                       fmt::format("cluster.device.memory={} MB", draw(40, 90)),
                       "parallel.schedule=" + draw_from<std::string>({"gpipe", "1f1b", "zb-1p"})},
         .stages = draw(2, devices),
         .replicas = 1});
    const PipelineSize size{problem.stages.value_or(0), 1, 4};
    double least = none;
    for_each_list(count, size.stages, [&](const std::vector<int>& cut) {
      if (!is_convex(problem.profile.graph, cut) ||
          length(std::set(cut.begin(), cut.end())) < size.stages)
        return;
      for_each_list(size.stages, devices, [&](const std::vector<int>& mapping) {
        if (!has_no_repeats(mapping)) return;
        const Prediction prediction = simulate_plan(problem, {size, cut, mapping}, true);
        if (prediction.fits) least = std::min(least, prediction.step_seconds);
      });
    });
    const Partition found = partition_graph(problem, {.jobs = 1});
    RC_ASSERT(found.best.is_exact);
    RC_ASSERT((found.prediction.fits ? found.prediction.step_seconds : none) == least);
  });
}

TEST(PartitionPlans, AreNeverSlowerThanEitherBaselineOnAnyThreads) {
  const Scratch scratch;
  write_random_net(24, [draws = 0](int least, int most) mutable {
    return least + static_cast<int>(mix(3, ++draws) % (most - least + 1));
  });
  const std::string command =
      "partition net_nodes.csv --stages 4 --replicas 4 --topology links.csv";
  double gain = 0;
  for (const PairRate& rate :
       {two_level(), dgx_1(), lattice({4, 4}, false), lattice({4, 2, 2}, true), random_blocks_1(),
        random_blocks_2(), uniform_links()}) {
    write("links.csv", matrix_of(16, rate));
    const Json answer = answer_of(command);
    const double time = answer["step_time_s"];
    gain = none;
    for (const std::string baseline : {"consecutive", "p2p"}) {
      EXPECT_LE(time, answer[baseline + "_step_time_s"]);
      const double alone = answer_of(command, {"--mapping", baseline})["step_time_s"];
      gain = std::min(gain, alone / time);
    }
    EXPECT_GE(gain, 1);
    EXPECT_EQ(answer, answer_of(command + " --jobs 1"));
  }
  // On random links, the slowest of a baseline's 28 is far below those that a search can pick.
  EXPECT_GT(gain, 1.2);
}

TEST(PartitionPlans, OfPipeDreamsProfilesAreConvex) {
  if (!path_exists(published)) GTEST_SKIP() << "../shared is absent";
  int graphs = 0;
  for (const auto& entry : std::filesystem::directory_iterator(published + "pipedream")) {
    if (entry.path().stem().extension() != ".graph") continue;
    const Json answer =
        answer_of("partition --stages 4 --replicas 2 --method refinement", {entry.path()});
    int nodes = 0;
    for (const std::string& line : lines_of(read(entry.path()))) {
      const std::vector<std::string> words = split(line, " \t");
      nodes += line.starts_with("node") ? 1 : 0;
      if (!line.starts_with('\t')) continue;
      EXPECT_LE(answer["assignment"].at(words[0]), answer["assignment"].at(words[2])) << line;
    }
    EXPECT_EQ(length(answer["assignment"]), nodes) << entry.path();
    ++graphs;
  }
  EXPECT_EQ(graphs, 8);
}

}  // namespace
}  // namespace stepcast::partition
