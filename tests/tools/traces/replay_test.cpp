// Unless a test says otherwise, a link carries 1 GiB a second and has no latency.

#include <fmt/format.h>

#include "support/json_results.h"
#include "support/property.h"
#include "support/traces.h"

namespace stepcast::test {
namespace {

using chakra::CommType;
using chakra::Node;
using testing::AllOf;
using testing::DoubleNear;
using testing::Each;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::Not;

auto about(double seconds) { return DoubleNear(seconds, 1e-8); }

/// Between two ranks, it takes a second for each GiB.
Node all_reduce(std::uint64_t id, int gibs, int group = 0, Ids parents = {}) {
  return collective(id, CommType::all_reduce, gibs * gib, group, std::move(parents));
}

class ReplayResult : public testing::Test {
 protected:
  Scratch scratch;
};

TEST_F(ReplayResult, PrintsAstraSimsLinesInItsUnits) {
  Node kernel = compute(1, 7);
  kernel.work.num_ops = 4'000'000'000'000;
  kernel.work.tensor_size = 1'000'000'000;
  Node copy = kernel;
  copy.id = 2;
  copy.work.tensor_size = 9'000'000'000;
  write_traces(std::vector(2, Nodes{kernel, copy, all_reduce(3, 2, 0, {2})}));
  const std::string command = replay_on(
      "Switch", "2", "4", "100", R"("roofline-enabled": 1, "peak-perf": 2, "local-mem-bw": 3)");
  // Compute takes 2 s, bound by FLOPs, and 3 s, bound by memory. Two steps move 1 GiB each, in
  // 0.25 s and 200 ns. Three delays are 30 ns, and adding up 1 GiB takes 3 x 2^30 / 3 ns.
  EXPECT_THAT(
      stepcast(command + " --sys-lines").out,
      HasSubstr("sys[1] finished, 6573742254 cycles, exposed communication 1573742254 cycles.\n"));
  EXPECT_THAT(finish_times(command + " --compute recorded --injection-scale=101"),
              Each(about(15.573745254)));
}

TEST_F(ReplayResult, AnAllGathersSizeIsItsShardAndOthersAreWhole) {
  for (const auto& [type, seconds] :
       {std::pair(CommType::all_gather, 12), std::pair(CommType::reduce_scatter, 3),
        std::pair(CommType::all_reduce, 6), std::pair(CommType::broadcast, 4)}) {
    write_traces(std::vector(4, Nodes{collective(1, type, 4 * gib)}));
    EXPECT_THAT(finish_times(replay_on("Ring", "4")), Each(about(seconds)));
  }
}

TEST_F(ReplayResult, CollectivesOnSeparateLinksOverlapUnlessAsAstraSim) {
  write("w.json", R"({"1": [0, 1], "2": [2, 3], "3": [0, 2], "4": [1, 3]})");
  std::vector<Nodes> ranks;
  for (const Rank rank : {0, 1, 2, 3})
    ranks.push_back({all_reduce(1, 2, 1 + rank / 2), all_reduce(2, 3, 3 + rank % 2)});
  write_traces(ranks);
  const std::string command = replay_on("Switch, Switch", "2, 2", "1, 1", "0, 0");
  EXPECT_THAT(finish_times(command), Each(about(3)));
  EXPECT_THAT(finish_times(command + " --compat astra-sim"), Each(about(5)));
  EXPECT_THAT(stepcast(command).out, HasSubstr("4 ranks, simulated as 1\n"));
  // Through one port, both need 5 s together.
  EXPECT_THAT(finish_times(replay_on("Switch", "4")), Each(about(5)));
}

TEST_F(ReplayResult, InvolvedDimensionsChooseTheGroup) {
  // In v0.0.1: an all-reduce (field 13) of 2^30 bytes (18) in the third dimension alone (14).
  using namespace std::string_literals;
  const std::string node =
      "\x08\x01\x12\x01n\x18\x06\x68\x01\x70\x00\x70\x00\x70\x01\x90\x01\x80\x80\x80\x80\x04"s;
  for (Rank rank = 0; rank < 8; ++rank)
    write(fmt::format("w.{}.et", rank), static_cast<char>(node.size()) + node);
  EXPECT_THAT(
      finish_times(replay_on("Ring, FullyConnected, Switch", "2, 2, 2", "1, 2, 4", "0, 0, 0")),
      Each(about(0.25)));
  EXPECT_THAT(refusal_of(replay_on("Ring, Ring", "4, 2", "1, 1", "0, 0")),
              HasSubstr("w.0.et: node 1 ('n') has an involved_dim that names none of the machine's "
                        "dimensions, 4 x 2."));
  EXPECT_THAT(refusal_of("replay w --cluster dgx-h100"), HasSubstr("dimensions, 8 (all ranks)"));
  std::string across = node;
  across[12] = 1;  // The second dimension too.
  for (Rank rank = 0; rank < 16; ++rank)
    write(fmt::format("w.{}.et", rank), static_cast<char>(node.size()) + across);
  EXPECT_THAT(stepcast("replay w --cluster dgx-h100").err,
              HasSubstr("the cluster's dimensions, 8 x 2 (within a scale-up domain, then across)"));
}

TEST_F(ReplayResult, MessagesShareTheLinksThatTheyPassThrough) {
  // 0 to 2 and 1 to 3 both cross the link from 1 to 2.
  write_traces({{send(1, 2, gib)}, {send(1, 3, gib)}, {receive(1, 0, gib)}, {receive(1, 1, gib)}});
  EXPECT_THAT(finish_times(replay_on("Ring", "4")), Each(about(2)));
  EXPECT_THAT(finish_times(replay_on("FullyConnected", "4")), Each(about(1)));
}

TEST_F(ReplayResult, ASendNeedsNoReceiveToLeaveAndIsMatchedByItsSize) {
  write_traces(
      {{compute(1, 1), send(2, 1, gib, {1}), send(3, 1, 2 * gib)},
       {receive(1, 0, gib), receive(2, 0, 2 * gib, {3}), compute(3, 5), compute(4, 1, {1, 2})}});
  const std::string command = replay_on("Switch", "2");
  EXPECT_THAT(finish_times(command), ElementsAre(about(3), about(6)));
}

TEST_F(ReplayResult, ASubgroupsCollectiveHoldsUpTheNextGlobalOne) {
  write("comm_group.json", R"({"1": [4, 5, 6, 7]})");
  std::vector ranks(4, Nodes{collective(2, CommType::all_gather, gib)});
  ranks.resize(8, {all_reduce(1, 2, 1), collective(2, CommType::all_gather, gib, 0, {1})});
  write_traces(ranks);
  const std::string command = replay_on("Switch", "8");
  EXPECT_THAT(finish_times(command), Each(about(3 + 7)));
  // Without sends there is no pipeline, and so no bubble.
  EXPECT_THAT(answer_of(command)["exposed_comm_s"].get<double>(), about(10));
}

TEST_F(ReplayResult, MembersMayReachTheirCallsInDifferentOrders) {
  // Rank 0 is ready for the calls at 1 s and 2 s, and rank 1 at 5 s and 1 s.
  const Nodes calls{all_reduce(3, 1, 0, {1}), all_reduce(4, 2, 0, {2})};
  Node late = compute(1, 5);
  late.work.on_cpu = true;
  write_traces({{compute(1, 1), compute(2, 1), calls[0], calls[1]},
                {late, compute(2, 1), calls[0], calls[1]}});
  for (const char* mode : {"", " --compat astra-sim"})
    EXPECT_THAT(finish_times(replay_on("Switch", "2") + mode), Each(about(6)));
}

TEST_F(ReplayResult, MemoryNodesUseRemoteMemory) {
  Node load = compute(1, 0);
  load.work.kind = chakra::NodeKind::load;
  load.work.tensor_size = 6'000'000'000;
  write_traces({{load}});
  const std::string command =
      replay_on("Switch", "1") + " --remote-memory-configuration=memory.json";
  write(
      "memory.json",
      R"({"memory-type": "PER_NPU_MEMORY_EXPANSION", "remote-mem-latency": 500, "remote-mem-bw": 2})");
  EXPECT_THAT(finish_times(command), ElementsAre(about(3 + 500e-9)));
  write("memory.json", R"({"memory-type": "NO_MEMORY_EXPANSION"})");
  EXPECT_THAT(refusal_of(command),
              HasSubstr("w.0.et: node 1 ('n1'): it moves data to or from remote memory"));
}

TEST_F(ReplayResult, OneRecordedRankStandsForADataParallelJob) {
  // As the converter writes them: control edges to callers, and the launch as a collective on the
  // CPU.
  Node launch = collective(2, CommType::all_reduce, 0, 0, {1});
  launch.work = {
      .kind = chakra::NodeKind::collective, .on_cpu = true, .duration_micros = 1'000'000};
  launch.ctrl_deps = {3, 99};
  Node kernel = all_reduce(3, 4, 0, {2});
  kernel.work.duration_micros = 500'000;
  write_traces({{compute(1, 2), launch, kernel}}, true);
  EXPECT_THAT(finish_times(replay_on("Switch", "4")),
              AllOf(testing::SizeIs(4), Each(about(2 + 1 + 6))));
  EXPECT_THAT(finish_times("replay w --cluster dgx-h100"), ElementsAre(about(3.5)));
  EXPECT_THAT(stepcast("replay w --cluster dgx-h100").err, HasSubstr("--set cluster.devices=N"));
}

TEST_F(ReplayResult, ARecordedCollectiveFollowsEarlierKernelsAndHoldsUpTheOptimizer) {
  write_traces({{compute(1, 2), all_reduce(2, 3), compute(3, 1), all_reduce(4, 1), compute(5, 1)}},
               true);
  // The calls run from 2 s to 6 s, beside the second kernel. The last kernel follows.
  EXPECT_THAT(finish_times(replay_on("Switch", "2")), Each(about(2 + 4 + 1)));
  EXPECT_THAT(finish_times(replay_on("Switch", "2", "0.5")), Each(about(2 + 8 + 1)));
  // The first call is hidden, and the second starts at 3 s.
  EXPECT_THAT(finish_times(replay_on("Switch", "2", "4")), Each(about(3 + 0.25 + 1)));
}

TEST_F(ReplayResult, ALoneRecordingsGroupsGiveItsSizeAndGrowWithTheJob) {
  const std::string command = "replay w --cluster dgx-h100";
  for (const auto& [id, group] :
       {std::pair(0, R"({"pg_name": "0", "ranks": [0, 1, 2, 3]})"),
        std::pair(0, R"({"pg_name": "0", "ranks": [], "group_size": 4})"),
        std::pair(1, R"({"pg_name": "1", "ranks": [0, 1, 2, 3]}, {"pg_name": "unused"})")}) {
    write_traces({{definitions(1, group), all_reduce(2, 4, id)}}, true);
    EXPECT_EQ(answer_of(command)["devices"], 4);
    // 2 x 4 GiB x 7 / 8.
    EXPECT_THAT(finish_times(replay_on("Switch", "8")), AllOf(testing::SizeIs(8), Each(about(7))));
  }
  Node call = all_reduce(2, 4, 1);
  call.work.duration_micros = 500'000;
  write_traces({{definitions(1, R"({"pg_name": "0", "ranks": [0, 1, 2, 3]},
                                   {"pg_name": "1", "ranks": [0, 1]})"),
                 call}},
               true);
  EXPECT_THAT(finish_times(command), ElementsAre(about(0.5)));
  EXPECT_THAT(refusal_of(command + " --set cluster.devices=4"),
              HasSubstr("w.0.et: node 2 ('n2') involves only some ranks"));
}

TEST_F(ReplayResult, ALoneRecordingIsLinkedOnceForAllRanks) {
  // Linking it for each would be 1.6 billion nodes, and time the test out.
  Nodes nodes;
  for (std::uint64_t id = 1; id <= 100'000; ++id) nodes.push_back(compute(id, 1e-5));
  nodes.push_back(all_reduce(100'001, 0));
  write_traces({nodes}, true);
  const auto answer = answer_of(replay_on("Switch", "16384"));
  EXPECT_EQ(answer["devices"], 16384);
  EXPECT_THAT(answer["step_time_s"].get<double>(), about(1));
}

TEST_F(ReplayResult, CallsPairUpByTheirIdsHoweverComputeIsNumbered) {
  write_traces({{compute(1, 5), all_reduce(2, 2, 0, {1}), all_reduce(3, 1)},
                {compute(9, 5), all_reduce(2, 2, 0, {9}), all_reduce(3, 1)}});
  EXPECT_THAT(finish_times(replay_on("Switch", "2")), Each(about(5 + 2)));
}

TEST_F(ReplayResult, ComputeWithoutOperationsKeepsItsDuration) {
  Node kernel = compute(1, 3);
  kernel.work.tensor_size = 100;
  write_traces({{kernel}});
  EXPECT_THAT(finish_times("replay w --cluster dgx-h100"), ElementsAre(about(3)));
  write_traces({{compute(1, 0)}});
  EXPECT_THAT(stepcast("replay w --cluster dgx-h100").err, HasSubstr("TAKE NO TIME"));
}

TEST_F(ReplayResult, TheComputeFlagOutranksReplayOnly) {
  Node kernel = compute(1, 7);
  kernel.work.num_ops = 4'000'000'000'000;
  Node call = all_reduce(2, 1, 0, {1});
  call.work.duration_micros = 10'000'000;
  write_traces(std::vector(2, Nodes{kernel, call}));
  const std::string command =
      replay_on("Switch", "2", "1", "0",
                R"("replay-only": 1, "roofline-enabled": 1, "peak-perf": 2, "local-mem-bw": 3)");
  EXPECT_THAT(finish_times(command), Each(about(7 + 10)));
  EXPECT_THAT(finish_times(command + " --compute roofline"), Each(about(2 + 10)));
}

TEST_F(ReplayResult, ListsWhatItDoesNotModel) {
  write("w.json", R"({"1": [1, 0]})");
  write_traces(std::vector(2, Nodes{all_reduce(1, 1, 1)}));
  const Exit exit = stepcast(
      replay_on(
          "Switch", "2", "1", "0",
          R"("preferred-dataset-splits": 4, "model-shared-bus": 1, "trace-enabled": 0, "all-gather-implementation": ["doubleBinaryTree"], "all-to-all-implementation": ["direct4"])") +
      " --rendezvous-protocol=true");
  EXPECT_EQ(exit.status, 0);
  for (const char* setting :
       {"model-shared-bus", "doubleBinaryTree for all_gather", "direct4", "local-mem-bw",
        "--rendezvous-protocol", "the order of the ranks in w.json"})
    EXPECT_THAT(exit.err, HasSubstr(setting));
  EXPECT_THAT(exit.err, Not(HasSubstr("trace-enabled")));
}

TEST_F(ReplayResult, WritesTablesAndATimeline) {
  write_traces({{compute(1, 1), send(2, 1, gib, {1})}, {receive(1, 0, gib), compute(2, 2, {1})}});
  const auto answer = answer_of(replay_on("Switch", "2") + " --out results --trace timeline.json");
  // Rank 0 idles for the last 2 s, and rank 1 for the first.
  EXPECT_EQ(answer["step_time_s"], 4.0);
  EXPECT_EQ(answer["compute_s"], 1.5);
  EXPECT_EQ(answer["exposed_comm_s"], 1.0);
  EXPECT_EQ(answer["bubble_s"], 1.5);
  EXPECT_THAT(read("results/devices.csv"), HasSubstr("\n0,0,0,2,1,1,2,0\n1,0,1,4,2,1,1,0\n"));
  EXPECT_THAT(read("timeline.json"),
              HasSubstr(R"("name":"n2","ts":2000000.000,"dur":2000000.000)"));
}

TEST_F(ReplayResult, ADevicesDomainFollowsThePlacement) {
  write_traces(std::vector(2, Nodes{all_reduce(1, 1)}));
  write("apart.csv", "rank,device\n0,17\n1,0\n");
  answer_of("replay w --cluster dgx-h100 --set parallel.placement=apart.csv --out results");
  EXPECT_THAT(read("results/devices.csv"), AllOf(HasSubstr("\n0,2,"), HasSubstr("\n1,0,")));
}

TEST_F(ReplayResult, AChainOfAMillionNodesRuns) {
  constexpr int count = 1'000'000;
  std::vector<Nodes> ranks(1);
  ranks[0].reserve(count);
  // Each waits for the next, so that the file's order is no help.
  for (std::uint64_t id = 1; id <= count; ++id)
    ranks[0].push_back(compute(id, 1e-6, id < count ? Ids{id + 1} : Ids{}));
  write_traces(ranks);
  ranks.clear();
  EXPECT_THAT(finish_times(replay_on("Switch", "1")), ElementsAre(about(1)));
}

TEST_F(ReplayResult, AnAllToAllOfThousandsOfRanksFolds) {
  write_traces({{collective(1, CommType::all_to_all, 2 * gib)}}, true);
  const Exit exit =
      stepcast(replay_on("Switch", "2048", "1", "0",
                         R"("endpoint-delay": 0, "all-to-all-implementation": ["direct"])"));
  // 2 x 2047 / 2048.
  EXPECT_THAT(exit.out, AllOf(HasSubstr("2,048 ranks, simulated as 1\n"), HasSubstr("1.999 s")));
}

/// A random graph for the ranks of each of two stages, which hold `across` x `down` ranks.
std::vector<Nodes> draw_ranks(int across, int down) {
  const int stage_size = across * down;
  std::vector<Nodes> ranks(checked_multiply(2, stage_size));
  const int count = draw(1, 14);
  std::vector<std::uint64_t> ids;
  for (int made = 0; made < count; ++made) {
    const std::uint64_t id = 100 * draw(1, 9) + made;
    const Ids parents = made > 0 && draw(0, 2) > 0 ? Ids{draw_from(ids)} : Ids{};
    const int kind = draw(0, 3);
    const int size = draw(1, 3);
    for (Rank rank = 0; rank < length(ranks); ++rank) {
      const Node transfer = rank < stage_size ? send(id, rank + stage_size, size * gib, parents)
                                              : receive(id, rank - stage_size, size * gib, parents);
      const std::array choices{
          compute(id, size, parents), all_reduce(id, size, 1 + rank / across, parents),
          all_reduce(id, size, 100 + rank / stage_size * across + rank % across, parents),
          transfer};
      ranks[rank].push_back(choices.at(kind));
    }
    ids.push_back(id);
  }
  return ranks;
}

void write_groups(int across, int down) {
  std::map<std::string, std::vector<Rank>> groups;
  for (Rank rank = 0; rank < 2 * across * down; ++rank) {
    groups[std::to_string(1 + rank / across)].push_back(rank);
    groups[std::to_string(100 + rank / (across * down) * across + rank % across)].push_back(rank);
  }
  write("w.json", nlohmann::json(groups).dump());
}

TEST(ReplayProperty, AnyPlacementFinishesAndFoldingChangesNothing) {
  for_all([] {
    const Scratch scratch;
    const int across = draw(2, 3);
    const int down = draw(2, 3);
    write_groups(across, down);
    write_traces(draw_ranks(across, down));
    const auto shape = [] { return draw_from<const char*>({"Ring", "FullyConnected", "Switch"}); };
    // Dimensions and domains cut through the groups, so that members fall out of step.
    std::string command =
        draw_flag()
            ? replay_on(fmt::format("{}, {}, {}", shape(), shape(), shape()),
                        fmt::format("2, {}, {}", down, across), "4, 2, 1", "0, 1000, 50")
            : fmt::format("replay w --cluster dgx-a100 --set cluster.scale_up.size={}", draw(1, 7));
    if (draw_flag()) command += " --compat astra-sim";
    RC_LOG() << command;
    RC_ASSERT(finish_times(command) == finish_times(command + " --no-fold"));
    RC_ASSERT(answer_of(command) == answer_of(command + " --no-fold"));
  });
}

}  // namespace
}  // namespace stepcast::test
