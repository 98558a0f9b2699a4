// `partition` and `search --place`, as they are used. Times and sizes are worked out by hand.

#include <fmt/format.h>

#include "core/files.h"
#include "support/json_results.h"
#include "support/paper_topologies.h"

namespace stepcast::test {
namespace {

using Json = nlohmann::json;
using testing::HasSubstr;

constexpr double gib_of_a_mb = 1e6 / 0x1p30;

/// Equal operators in a row. `figures` are fore_time, back_time, params_mb and fore_mem.
void write_chain(int count, const std::string& figures, double edge_mb) {
  std::string nodes = "node_id,fore_time,back_time,params_mb,fore_mem,back_mem\n";
  std::string edges = "link,data_mb\n";
  for (int node = 0; node < count; ++node) {
    nodes += fmt::format("{},{},0\n", node, figures);
    if (node > 0) edges += fmt::format("{} 0 {} 0,{}\n", node - 1, node, edge_mb);
  }
  write("net_nodes.csv", nodes);
  write("net_edges.csv", edges);
}

Json plan(const std::string& flags) { return answer_of("partition net_nodes.csv " + flags); }
double milliseconds(const std::string& flags) {
  return plan(flags)["step_time_s"].get<double>() * 1e3;
}

class PartitionCommand : public testing::Test {
 protected:
  const Scratch scratch;
};

TEST_F(PartitionCommand, ShowsASmallMemoryInASmallUnit) {
  // 2 MB of weights, as much of gradients, and twice that for Adam.
  write_chain(2, "100,200,1,0", 0);
  const std::string text = stepcast("partition net_nodes.csv --stages 1 --replicas 1").out;
  EXPECT_THAT(text, testing::ContainsRegex("Peak memory +7.63 MiB +of 32.00 GiB"));
  EXPECT_THAT(text, HasSubstr("Peak MiB"));
}

const std::string four_stages = "--stages 4 --replicas 1 --batches 8 --micro-batches 8 ";

// p = 4 stages of 1 ms forward and 2 ms backward, and m = 8: (m + p - 1) x 3 ms, or 4 ms with
// recomputation. Two chunks halve the 9 ms of bubble, and zb-1p leaves a third of it.
TEST_F(PartitionCommand, SchedulesTakeTheirKnownTimes) {
  write_chain(8, "500,1000,1,1", 0);
  const Json answer = plan(four_stages);
  EXPECT_NEAR(answer["step_time_s"], 0.033, 1e-9);
  EXPECT_NEAR(answer["bubble_fraction"], 3.0 / 11, 1e-9);
  EXPECT_TRUE(answer["exact"]);
  EXPECT_NEAR(milliseconds(four_stages + "--schedule gpipe"), 33, 1e-6);
  EXPECT_NEAR(milliseconds(four_stages + "--schedule gpipe --recompute full"), 44, 1e-6);
  EXPECT_NEAR(milliseconds(four_stages + "--virtual-stages 2"), 28.5, 1e-6);
  for (const std::string schedule : {"zb-1p", "zb-2p", "zb-v", "dualpipe", "dualpipe-v"}) {
    const double time =
        milliseconds(fmt::format("{}--bandwidth 9000GB/s --schedule {}", four_stages, schedule));
    EXPECT_GE(time, 24) << schedule;
    EXPECT_LE(time, 27.01) << schedule;
  }
  // Two stages of 2 ms and 4 ms, and one micro-batch after the other.
  write("order.csv", "0F0,0B0,0F1,0B1\n1F0,1B0,1F1,1B1\n");
  EXPECT_NEAR(milliseconds("--batches 2 --replicas 1 --set parallel.schedule_file=order.csv"), 24,
              1e-6);
}

// Two micro-batches, and 1 ms for a transfer. Overlapped, stage 1 runs from 2 ms to 8 ms, and stage
// 0's last backward from 9 ms to 11 ms. Blocking, each stage also waits once between two passes.
TEST_F(PartitionCommand, TransfersOverlapOrBlock) {
  write_chain(2, "1000,2000,1,1", 1);
  const std::string flags =
      "--stages 2 --replicas 1 --batches 2 --micro-batches 2 --schedule gpipe --bandwidth 1GB/s";
  EXPECT_NEAR(milliseconds(flags), 11, 1e-6);
  EXPECT_NEAR(milliseconds(flags + " --no-overlap"), 13, 1e-6);
}

// A quarter of 4 ms, and 2 x 3/4 x 100 MB at 1 GB/s.
TEST_F(PartitionCommand, ReplicasShareTheBatchAndAllReduce) {
  write_chain(1, "1000,3000,100,1", 0);
  EXPECT_NEAR(milliseconds("--stages 1 --replicas 4 --bandwidth 1GB/s"), 151, 1e-6);
}

// Stage 1 of 4 holds 3 micro-batches under 1F1B and 8 under GPipe, each with 10 MB of its own and
// 1 MB received. Recomputing, it holds only one's 10 MB. Adam makes 400 MB of 100 MB of weights,
// and a gradient of 1 MB arrives.
TEST_F(PartitionCommand, MemoryFollowsTheSchedule) {
  write_chain(4, "1000,2000,100,10", 1);
  for (const auto& [flags, megabytes] : {std::pair{"", 400 + 33 + 1},
                                         {"--schedule gpipe", 400 + 88 + 1},
                                         {"--recompute full", 400 + 13 + 1},
                                         {"--optimizer-states 0", 200 + 33 + 1}}) {
    EXPECT_NEAR(plan(four_stages + flags)["stages"][1]["peak_memory_gib"], megabytes * gib_of_a_mb,
                1e-9)
        << flags;
  }
}

// Four operators of 1 ms and 2 ms. Without weights, four replicas take 3 ms. With 1 GB each, any
// all-reduce takes seconds, and four stages take (4 + 3) x 3/4 ms.
TEST_F(PartitionCommand, SearchesStagesAndReplicas) {
  write_chain(4, "1000,2000,0,1", 0);
  Json answer = plan("--devices 4");
  EXPECT_EQ(answer["replicas"], 4);
  EXPECT_NEAR(answer["step_time_s"], 0.003, 1e-9);
  write_chain(4, "1000,2000,1000,1", 0);
  answer = plan("--devices 4");
  EXPECT_EQ(answer["stage_count"], 4);
  EXPECT_NEAR(answer["step_time_s"], 0.00525, 1e-9);
  EXPECT_EQ(plan("--devices 4 --replicas 2")["stage_count"], 2);
  EXPECT_EQ(plan("--devices 4 --stages 2")["replicas"], 1);
  answer = plan("--devices 2 --memory 5GB");
  EXPECT_EQ(answer["status"], "out_of_memory");
  EXPECT_FALSE(answer["fits"]);
  EXPECT_EQ(plan("--stages 1 --replicas 1 --memory 5GB")["status"], "out_of_memory");
}

// The quick links form the path 0, 2, 1, 3. One micro-batch takes 4 x 3 ms and crosses each of
// three links twice: in 0.1 ms on that path, and in 1 ms elsewhere.
TEST_F(PartitionCommand, FollowsTheQuickLinks) {
  write_chain(4, "1000,2000,1,1", 1);
  write("links.csv", "GByte/s,0,1,2,3\n0,,1,10,1\n1,1,,10,10\n2,10,10,,1\n3,1,10,1,\n");
  const Json answer = plan("--stages 4 --micro-batches 1 --topology links.csv --out plan");
  EXPECT_NEAR(answer["step_time_s"], 0.0126, 1e-9);
  EXPECT_NEAR(answer["consecutive_step_time_s"], 0.0162, 1e-9);
  const Json conf = Json::parse(read("plan/net_mapping_conf.json"));
  EXPECT_THAT(conf["stage_to_rank_map"].dump(),
              testing::AnyOf(R"({"0":[0],"1":[2],"2":[1],"3":[3]})",
                             R"({"0":[3],"1":[1],"2":[2],"3":[0]})"));
  EXPECT_EQ(conf["module_to_stage_map"], Json({0, 1, 2, 3}));
}

TEST_F(PartitionCommand, AvoidsASlowDevice) {
  write_chain(2, "1000,2000,1,1", 0);
  const Json answer = answer_of("partition net_nodes.csv --stages 2 --replicas 1 --devices 3",
                                {"--set", "cluster.degraded=[{devices: [0], compute: 0.5}]"});
  EXPECT_NEAR(answer["step_time_s"], (4 + 1) * 0.003 / 4, 1e-9);
  for (const Json& rank : answer["placement"]) EXPECT_NE(rank["device"], 0);
}

const std::string fork_nodes =
    R"(Note,Node ID,kind,fore_time,back_time,params_mb,fore_mem,back_mem,stage_id
"a, b",7,aten::split,1000,2000,1,0,0,
=1+1,3,"say ""hi"" \",1000,2000,0,0,0,-1
)";
const std::string fork_edges =
    "link,data_mb,tensor_type\n7 0 3 0,1,Float\n7 0 3 1,1,Float\n7 1 3 2,2,Long\n";

// Output 0 travels once though it is read twice: 3 MB each way, at 1 GB/s.
TEST_F(PartitionCommand, ReadsAndWritesParmesansFiles) {
  write("net_nodes.csv", fork_nodes);
  write("net_edges.csv", fork_edges);
  const std::string flags = "--stages 2 --replicas 1 --micro-batches 1 --bandwidth 1GB/s ";
  const Json answer = plan(flags + "--out plan --trace plan/timeline.json");
  EXPECT_NEAR(answer["step_time_s"], 0.012, 1e-9);
  EXPECT_EQ(answer["assignment"], Json({{"7", 0}, {"3", 1}}));
  EXPECT_EQ(read("plan/net_nodes.csv"),
            R"(Note,Node ID,kind,fore_time,back_time,params_mb,fore_mem,back_mem,stage_id
"a, b",7,aten::split,1000,2000,1,0,0,0
'=1+1,3,"say ""hi"" \",1000,2000,0,0,0,1
)");
  EXPECT_EQ(read("plan/net_edges.csv"), fork_edges);
  EXPECT_THAT(read("plan/net_stages.dot"),
              HasSubstr(R"(1 [fillcolor="#f5c966", label="3 say \"hi\" \\\n3)"));
  EXPECT_THAT(read("plan/timeline.json"), HasSubstr("7.grad"));
  EXPECT_EQ(answer_of("partition plan/net " + flags), answer);
  EXPECT_NEAR(milliseconds(flags + "--time-unit ms --size-unit kB"), 6000.006, 1e-6);
}

TEST_F(PartitionCommand, ASpreadsheetsTablesGiveTheSamePlan) {
  write_chain(2, "1000.5,2000,1.5,1", 0.25);
  const Json clean = plan("--stages 2");
  write("net_nodes.csv",
        "\xEF\xBB\xBFProfile\r\n\r\nNode ID;Fore time;Back time;Params MB;Fore mem;Back mem\r\n"
        "0,0;1000,5;2000;1,5;1;0\r\n;;;;;\r\n1,0;1000,5;2000;1,5;1;0\r\n");
  write("net_edges.csv", "Link;Data MB\r\n0 0 1 0;0,25\r\n");
  EXPECT_EQ(plan("--stages 2"), clean);
}

// The loader's 600 ms don't count. node2's outputs are 1 MB together, and go there and back.
TEST_F(PartitionCommand, ReadsAndWritesPipeDreamsGraph) {
  const std::string last =
      "node3 -- Linear(in=1, out=2) -- forward_compute_time=1.0, backward_compute_time=2.0, "
      "activation_size=8.0, parameter_size=4.0";
  write("net.graph.txt", last +
                             " -- stage_id=9\n"
                             "node1 -- Input0 -- forward_compute_time=600, "
                             "backward_compute_time=0, activation_size=9e6, parameter_size=0\n"
                             "node2 -- LSTM -- forward_compute_time=1, backward_compute_time=2, "
                             "activation_size=[600000.0; 400000.0], parameter_size=4\n\tnode1 -- "
                             "node2\n\tnode2 -- node3");
  const Json answer = answer_of(
      "partition net.graph.txt --stages 2 --replicas 1 --micro-batches 1 --bandwidth 1GB/s --out "
      "plan");
  EXPECT_NEAR(answer["step_time_s"], 0.008, 1e-9);
  EXPECT_THAT(read("plan/net.graph.txt"), testing::StartsWith(last + " -- stage_id=1\n"));
}

Json graph_node(int id, double latency, int colour, bool is_backward = false) {
  return {{"id", id},
          {"fpgaLatency", latency},
          {"size", 1},
          {"colorClass", colour},
          {"isBackwardNode", is_backward}};
}

// Forward 1 -> 2, and their gradients 3 -> 4. Apart, the classes weigh 1 + 2 and 2 + 4, and each
// pays for both crossing edges.
TEST_F(PartitionCommand, ReadsAndWritesDnnPartitioningsJson) {
  Json graph{{"maxFPGAs", 2},
             {"maxSizePerFPGA", 4},
             {"nodes",
              {graph_node(1, 1, 10), graph_node(2, 2, 20), graph_node(3, 4, 20, true),
               graph_node(4, 2, 10, true)}},
             {"edges",
              {{{"sourceId", 1}, {"destId", 2}, {"cost", 0.25}},
               {{"sourceId", 2}, {"destId", 3}, {"cost", 7}},
               {{"sourceId", 3}, {"destId", 4}, {"cost", 0.5}}}}};
  write("net.json", graph.dump());
  const Json answer = answer_of("partition net.json --objective max-load --out plan");
  EXPECT_EQ(answer["max_load"], 6.75);
  EXPECT_EQ(answer["assignment"], Json({{"1", 0}, {"2", 1}, {"3", 1}, {"4", 0}}));
  EXPECT_EQ(Json::parse(read("plan/net_split.json"))["fpgas"][1]["nodes"], Json({2, 3}));
  graph["edges"][0]["cost"] = 3;
  write("net.json", graph.dump());
  EXPECT_EQ(answer_of("partition net.json --objective max-load")["max_load"], 9);
  EXPECT_THAT(refusal_of("partition net.json --memory 1B"),
              HasSubstr("with the 1 more that must share its stage"));
}

// `run` lowers the same model by modules, without an operator graph.
TEST_F(PartitionCommand, AModelOfOursTakesWhatRunSays) {
  write("job.yaml", small_job + "software: ideal\n");
  for (const std::string model : {"llama3-8b", "gpt3-175b", "mixtral-8x7b"}) {
    const std::string job = "job.yaml --set cluster.devices=1 --set model.base=" + model;
    const Json whole = answer_of("run " + job);
    const Json cut = answer_of("partition " + job + " --memory 999GiB");
    EXPECT_NEAR(cut["step_time_s"].get<double>() / whole["step_time_s"].get<double>(), 1, 0.005)
        << model;
    EXPECT_NEAR(cut["peak_memory_gib"].get<double>() / whole["peak_memory_gib"].get<double>(), 1,
                0.03)
        << model;
  }
  // Cuts inside layers balance the head better than whole layers can.
  const std::string job = "job.yaml --set parallel.pp=4 --set parallel.dp=2";
  const Json cut = answer_of("partition " + job);
  EXPECT_EQ(cut["stage_count"], 4);
  EXPECT_LT(cut["step_time_s"], answer_of("run " + job)["step_time_s"]);
}

// A micro-batch keeps 10 MB of each 3 ms operator. The first of 4 stages would hold 40 MB, and of
// 3 stages 30 MB. Of 2 it holds 20 MB, and leaves three operators, 30 MB, to the second. In 25 MB,
// no cut fits at all.
TEST_F(PartitionCommand, AShorterPipelineMayBeTheLightestThatFits) {
  write_chain(4, "1000,2000,0,10", 0);
  const std::string flags = "--objective max-load --stages 4 --batches 4 --memory ";
  const Json answer = plan(flags + "35MB");
  EXPECT_EQ(answer["status"], "ok");
  EXPECT_EQ(answer["stage_count"], 3);
  EXPECT_EQ(answer["max_load"], 6);
  EXPECT_TRUE(answer["exact"]);
  EXPECT_FALSE(plan(flags + "25MB")["exact"]);
}

TEST_F(PartitionCommand, ALimitAboveAPlansPeakCostsNothing) {
  write("net_nodes.csv",
        "node_id,fore_time,back_time,params_mb,fore_mem,back_mem\n0,900,1800,1,400,0\n"
        "1,400,700,0,300,0\n2,700,900,2,150,0\n3,300,500,0,90,0\n4,800,1500,9,40,0\n"
        "5,200,300,0,20,0\n6,600,1300,20,10,0\n7,500,900,5,5,0\n");
  write("net_edges.csv",
        "link,data_mb\n0 0 1 0,1\n1 0 2 0,1\n2 0 3 0,1\n3 0 4 0,1\n4 0 5 0,1\n5 0 6 0,1\n"
        "6 0 7 0,1\n");
  // `linear` doesn't simulate every cut, which on so small a graph would hide a miss.
  for (const std::string choice : {"interleaved --method linear", "zb-v --method linear",
                                   "dualpipe --method linear", "zb-1p --objective max-load"}) {
    const std::string flags = "--stages 2 --replicas 1 --schedule " + choice;
    const Json roomy = plan(flags);
    const Json tight = plan(fmt::format("{} --memory {:.0f}MB", flags,
                                        roomy["peak_memory_gib"].get<double>() / gib_of_a_mb + 1));
    EXPECT_EQ(tight["status"], "ok") << choice;
    const char* measure = choice.ends_with("max-load") ? "max_load" : "step_time_s";
    EXPECT_LE(tight[measure], roomy[measure]) << choice;
  }
}

// Each graph has 10 MB of weights, and two replicas all-reduce them in 10 ms, after half of 4 ms.
// The others are an input, outputs, and among the operators a mask.
TEST_F(PartitionCommand, DnnPartitioningsInputsAndOutputsAreNotAllReduced) {
  for (const bool is_of_layers : {true, false}) {
    Json graph{{"nodes",
                {graph_node(1, 0, 1), graph_node(2, 1, 2), graph_node(3, 1, 3),
                 graph_node(4, 2, 3, true)}}};
    const double first = is_of_layers ? 7e6 : 10e6;
    graph["nodes"][0]["size"] = first;
    graph["nodes"][1]["size"] = is_of_layers ? 13e6 : 5e6;
    graph["nodes"][2]["size"] = 50e6;
    graph["edges"] = {{{"sourceId", 1}, {"destId", 2}, {"cost", 0}, {"size", first}},
                      {{"sourceId", 2}, {"destId", 3}, {"cost", 0}, {"size", 3e6}}};
    write("net.json", graph.dump());
    const std::string command = "partition net.json --stages 1 --replicas 2 --bandwidth 1GB/s";
    EXPECT_NEAR(answer_of(command)["step_time_s"], 0.012, 1e-9) << is_of_layers;
    EXPECT_THAT(stepcast(command).err, HasSubstr("are an estimate"));
  }
}

TEST_F(PartitionCommand, ReplacesOnlyFilesThatItWrote) {
  write_chain(2, "1000,2000,1,1", 1);
  write("net.json",
        Json{{"nodes", Json::array({graph_node(1, 1, 1)})}, {"edges", Json::array()}}.dump());
  answer_of("partition net.json --out plan");
  write("plan/net_nodes.csv", "mine");
  EXPECT_THAT(refusal_of("partition net_nodes.csv --out plan"), HasSubstr("is there already"));
  EXPECT_EQ(read("plan/net_nodes.csv"), "mine");
  plan("--out other");
  EXPECT_THAT(stepcast("partition net_nodes.csv --out other").err, HasSubstr("replaced"));
}

TEST_F(PartitionCommand, NamesTheKeysThatItDoesNotUse) {
  write("job.yaml", small_job + "parallel: {pp: 1, dp: 8, sp_style: ring}\n");
  const Exit exit = stepcast("partition job.yaml --set software.balance=weights");
  EXPECT_THAT(exit.out, HasSubstr("1 stage x 8 replicas"));
  EXPECT_THAT(exit.err, HasSubstr("doesn't use parallel.sp_style, software.balance."));
  EXPECT_THAT(stepcast("partition job.yaml --set parallel.tp=2 --stages 1 --replicas 1").err,
              HasSubstr("(parallel.tp, parallel.pp, parallel.dp) is not used"));
}

// Without weights, more replicas are always faster.
TEST_F(PartitionCommand, StagesAloneLeaveTheReplicasToTheSearch) {
  write_chain(2, "1000,2000,0,1", 0);
  EXPECT_EQ(plan("--stages 2")["replicas"], 4);
  const std::string command = "partition net_nodes.csv --stages 2";
  EXPECT_THAT(stepcast(command).err, HasSubstr("assuming 8 devices"));
  EXPECT_THAT(stepcast(command + " --mapping p2p").out, HasSubstr("Another mapping may be"));
}

TEST_F(PartitionCommand, AGraphWithoutEdgesIsDoubted) {
  write("net_nodes.csv", "node_id,fore_time,back_time\n1,1,1\n2,1,1\n");
  write("net_edges.csv", "link,data_mb\n");
  EXPECT_THAT(stepcast("partition net_nodes.csv --stages 2").err, HasSubstr("edges is empty"));
}

TEST_F(PartitionCommand, KeptNumbersStayNumbers) {
  write("net_nodes.csv", "node_id,fore_time,back_time,a,b\n-1,1,1,-1.5E-05,+3\n2,1,1,-inf,-1-1\n");
  const std::string edges = "link,data_mb\n-1 0 2 0,1\n-1 0 2 1,2\n";
  write("net_edges.csv", edges);
  EXPECT_THAT(stepcast("partition net_nodes.csv --stages 1 --out plan").err,
              HasSubstr("output 0 of node -1 differ in size"));
  EXPECT_EQ(read("plan/net_nodes.csv"),
            "node_id,fore_time,back_time,a,b,stage_id\n-1,1,1,-1.5E-05,+3,0\n2,1,1,-inf,'-1-1,0\n");
  EXPECT_EQ(read("plan/net_edges.csv"), edges);
}

TEST_F(PartitionCommand, BadGraphsAreRefusedByName) {
  const auto refusal = [](const std::string& nodes, const std::string& edges) {
    write("net_nodes.csv",
          "node_id,kind,fore_time,back_time,params_mb\n1,a,1,1,0\n2,b,1,1,0\n" + nodes);
    write("net_edges.csv", "link,data_mb\n1 0 2 0,1\n" + edges);
    return refusal_of("partition net_nodes.csv --out plan");
  };
  EXPECT_THAT(refusal("3,c,1,1,0", "2 0 3 0,1\n3 0 2 1,1"), HasSubstr("cycle: 2 -> 3 -> 2."));
  EXPECT_THAT(refusal("", "2 0 2 1,1"), HasSubstr("cycle: 2 -> 2."));
  EXPECT_THAT(refusal("", "2 0 9 0,1"),
              HasSubstr("net_edges.csv:3: the edge from 2 to 9 names the unknown node 9"));
  EXPECT_THAT(refusal("2,c,1,1,0", ""), HasSubstr("net_nodes.csv:4: the node id 2 is a duplicate"));
  EXPECT_THAT(refusal("3,embedding,1,1,9000", ""),
              HasSubstr("the operator 3 (embedding) is too big for any device"));
  EXPECT_THAT(refusal("3,c,-1,1,0", ""), HasSubstr("net_nodes.csv:4: fore_time is '-1'"));
  EXPECT_THAT(refusal("Total,,2,2,0", ""), HasSubstr("net_nodes.csv:4: node_id is 'Total'"));
  EXPECT_THAT(refusal("", "1 2,1"), HasSubstr("net_edges.csv:3: link is '1 2'"));
  write("net.json", R"({"nodes": [{"id": 1, "size": 0}], "edges": []})");
  EXPECT_THAT(refusal_of("partition net.json"), HasSubstr("net.json: node 1 has no fpgaLatency"));
  write("graph.txt", "node1 -- Linear -- forward_compute_time=x\n");
  EXPECT_THAT(refusal_of("partition graph.txt"),
              HasSubstr("graph.txt:1: forward_compute_time is 'x'"));
  EXPECT_FALSE(path_exists("plan"));
}

TEST_F(PartitionCommand, BadOptionsAreRefused) {
  write_chain(3, "1000,2000,1,1", 1);
  for (const auto& [flags, cause] :
       {std::pair{"--stages 4", "can't be cut into 4 parts"},
        {"--stages 2 --replicas 3 --devices 4", "need 6 devices, but the cluster has 4"},
        {"--stages 3 --schedule dualpipe", "an even pp"},
        {"--set parallel.tp=2", "parallel.tp can't change a profiled graph"},
        {"--set cluster.device.flops.bf16=1TFLOP/s", "can't change a profiled graph"},
        {"--schedule zb-v --virtual-stages 1", "zb-v has 2 virtual stages, not 1"},
        {"--cluster dgx-a100 --memory 100MB", "software.runtime_memory alone takes"},
        {"--recompute selective", "Use full"},
        {"--method linear --clusters 4", "has no --clusters"},
        {"--out .", "is the input, and would be lost"}})
    EXPECT_THAT(refusal_of(std::string("partition net_nodes.csv ") + flags), HasSubstr(cause));
  EXPECT_THAT(refusal_of("partition llama3-8b --time-unit ms"), HasSubstr("no meaning for config"));
}

TEST_F(PartitionCommand, DrawsItsPlotsAndDocumentsItsFields) {
  write_chain(4, "1000,2000,1,1", 1);
  const Json answer = plan("--stages 2 --replicas 2 --plot pipeline.svg --memory-plot memory.svg");
  EXPECT_THAT(read("pipeline.svg"), HasSubstr("2 stages x 2 replicas"));
  EXPECT_THAT(read("memory.svg"), HasSubstr("Memory of the fullest device"));
  const std::string pages = read(STEPCAST_SOURCE_DIR "/docs/reference/results.md");
  const Json fields = answer.flatten();
  for (const auto& field : fields.items()) {
    if (!field.key().starts_with("/assignment")) {
      EXPECT_THAT(pages, HasSubstr("`" + split(field.key(), "/").back() + "`"));
    }
  }
}

// Even devices are close to each other, and so are odd ones. So tp groups of neighbours are as bad
// as can be, and a placement by hand shows what is possible.
TEST_F(PartitionCommand, SearchPlacesRanksOnAnIrregularCluster) {
  write("links.csv", matrix_of(8, [](int low, int high) { return low % 2 == high % 2 ? 200 : 5; }));
  write("job.yaml", R"(model: {base: llama3-8b, layers: 4}
cluster: {base: dgx-h100, devices: 8, scale_up: {size: 1}, scale_out: {topology: custom, links: links.csv}}
training: {seq_len: 2048, global_batch: 16, micro_batch: 1}
parallel: {tp: 4, pp: 2, sp: 1, schedule: 1f1b, zero: 1, sequence_parallel: true}
)");
  const Json best = answer_of("search job.yaml --place --top 1 --out best")["results"][0];
  const double by_hand =
      answer_of("run job.yaml", {"--set", "parallel.placement=0 2 4 6 1 3 5 7"})["step_time_s"];
  EXPECT_LE(best["step_time_s"], by_hand * 1.001);
  EXPECT_GT(best["unplaced_step_time_s"], by_hand * 2);
  EXPECT_THAT(stepcast("search job.yaml --place").out, HasSubstr("Placing its ranks cuts"));
  EXPECT_EQ(answer_of("run best/config.yaml")["step_time_s"], best["step_time_s"]);
  EXPECT_THAT(refusal_of("run job.yaml --set parallel.placement=0,1,2,3,4,5,6,6"),
              HasSubstr("lists device 6 twice"));
  EXPECT_THAT(refusal_of("run job.yaml --set parallel.placement=0,1"),
              HasSubstr("lists 2 devices, but the job has 8 ranks"));
}

}  // namespace
}  // namespace stepcast::test
