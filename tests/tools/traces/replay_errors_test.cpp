#include <fmt/format.h>

#include "formats/gzip.h"
#include "support/json_results.h"
#include "support/property.h"
#include "support/traces.h"

namespace stepcast::test {
namespace {

namespace fs = std::filesystem;
using chakra::CommType;
using testing::AllOf;
using testing::HasSubstr;

const std::string on_cluster = "replay w --cluster dgx-h100";

std::string refusal_of_traces(const std::vector<Nodes>& by_rank) {
  const Scratch scratch;
  write("w.json", R"({"1": [0, 1], "2": [1], "3": [0, 5]})");
  write_traces(by_rank);
  return refusal_of(on_cluster);
}

TEST(ReplayErrors, ABrokenGraphNamesItsFileAndNode) {
  EXPECT_THAT(refusal_of_traces({{compute(1, 1)},
                                 {compute(1, 1, {2}), compute(2, 1, {4}), compute(3, 1, {2}),
                                  compute(4, 1, {3})}}),
              HasSubstr("w.1.et: node 3 ('n3') depends on node 2 ('n2'), which in turn depends on "
                        "it: a cycle of 3 nodes."));
  EXPECT_THAT(refusal_of_traces({{compute(1, 1, {1})}}),
              HasSubstr("w.0.et: node 1 ('n1') depends on itself"));
  EXPECT_THAT(refusal_of_traces({{compute(1, 1, {7})}}),
              HasSubstr("w.0.et: node 1 ('n1') depends on node 7, which is not in the file"));
  EXPECT_THAT(refusal_of_traces({{compute(1, 1), compute(1, 2)}}), HasSubstr("have the same id"));
  EXPECT_THAT(refusal_of_traces({{compute(1, 1e9)}}),
              HasSubstr("w.0.et: node 1 ('n1'): its duration is 1000000000000000"));
  EXPECT_THAT(refusal_of_traces({{collective(1, CommType::scatter, 8)}}),
              HasSubstr("SCATTER, is not modelled"));
}

TEST(ReplayErrors, CallsThatDoNotPairUpNameBothEnds) {
  const chakra::Node call = collective(1, CommType::all_reduce, 8, 1);
  EXPECT_THAT(refusal_of_traces({{send(4, 1, 8)}, {compute(1, 1)}}),
              HasSubstr("w.0.et: node 4 ('n4') has no matching receive on rank 1 (w.1.et)"));
  EXPECT_THAT(refusal_of_traces({{compute(1, 1)}, {receive(4, 0, 8)}}),
              HasSubstr("w.1.et: node 4 ('n4') has no matching send on rank 0"));
  EXPECT_THAT(refusal_of_traces({{send(4, 1, 8)}, {receive(5, 0, 9)}}),
              HasSubstr("w.0.et: node 4 ('n4') is a send of 8 bytes, but its counterpart on rank 1 "
                        "(w.1.et) is a receive of 9 bytes."));
  EXPECT_THAT(refusal_of_traces({{call}, {call, collective(2, CommType::all_reduce, 8, 1)}}),
              HasSubstr("w.1.et: node 2 ('n2') has no matching call of its group on rank 0"));
  EXPECT_THAT(refusal_of_traces({{call}, {collective(1, CommType::all_gather, 8, 1)}}),
              AllOf(HasSubstr("ALL_REDUCE of 8"), HasSubstr("ALL_GATHER of 8")));
  EXPECT_THAT(refusal_of_traces({{send(4, 2, 8)}, {compute(1, 1)}}),
              HasSubstr("has rank 2 at its other end"));
  EXPECT_THAT(refusal_of_traces({{send(4, 0, 8)}, {compute(1, 1)}}),
              HasSubstr("has its own rank, 0, at its other end"));
  for (const auto& [group, cause] :
       {std::pair(2, "which rank 0 is not in"), std::pair(3, "which holds rank 5"),
        std::pair(4, "which nothing defines")})
    EXPECT_THAT(refusal_of_traces({{collective(1, CommType::all_reduce, 8, group)}, {call}}),
                AllOf(HasSubstr("w.0.et: node 1"), HasSubstr(cause)));
}

TEST(ReplayErrors, ADeadlockNamesEachRankAndWhatItWaitsFor) {
  const Scratch scratch;
  write_traces({{collective(1, CommType::all_reduce, 8), send(2, 1, 8, {1})},
                {receive(1, 0, 8), collective(2, CommType::all_reduce, 8, 0, {1})}});
  const Exit exit = stepcast(on_cluster);
  EXPECT_EQ(exit.status, 1);
  EXPECT_THAT(exit.err, AllOf(HasSubstr("w.0.et to w.1.et, deadlock"),
                              HasSubstr("rank 0: 'n1' (all_reduce of 8 bytes) waits for rank 1"),
                              HasSubstr("rank 1: 'n1' (receive of 8 bytes) is never sent")));
}

TEST(ReplayErrors, AMissingOrDamagedFileIsNamed) {
  const Scratch scratch;
  EXPECT_THAT(refusal_of(on_cluster), HasSubstr("there is no trace w.0.et"));
  write_traces(std::vector(3, Nodes{compute(1, 1), compute(2, 1)}));
  EXPECT_THAT(
      refusal_of(replay_on("Ring", "4")),
      HasSubstr(
          "w.2.et: it is the last of 3 traces, but the network has 4 NPUs: rank 3 has none."));
  EXPECT_THAT(refusal_of(on_cluster + " --set cluster.devices=2"),
              HasSubstr("3 traces, but the cluster has 2 devices."));
  const std::string whole = read("w.1.et");
  for (const auto& [bytes, cause] : std::vector<std::pair<std::string, std::string>>{
           {whole.substr(0, whole.size() - 1), "record 3, at byte"},
           {gzip(whole).substr(0, 30), "gzip data is truncated"},
           {whole + "\x02\xff\xff", "record 4"},
           {"", "holds no node"},
           {R"({"nodes": [{"id": 3, "name": "x", "node_type": "comp"}]})",
            "node 3 ('x'): its node_type 'comp' is unknown"},
           {R"({"schema": "1.0.2", "pid": 1, "nodes": []})", "PyTorch's own host trace"}}) {
    write("w.1.et", bytes);
    EXPECT_THAT(refusal_of(on_cluster), AllOf(HasSubstr("w.1.et: "), HasSubstr(cause)));
  }
  fs::remove("w.1.et");
  EXPECT_THAT(refusal_of(on_cluster), HasSubstr("w.1.et: rank 1 has no trace, though rank 2 has."));
}

TEST(ReplayErrors, ANodeThatWouldCostNothingIsRefused) {
  chakra::Node kernel = compute(1, 0);
  kernel.work.tensor_size = 100;
  EXPECT_THAT(refusal_of_traces({{kernel}}), HasSubstr("neither num_ops nor a duration"));
  kernel.work.on_cpu = true;
  EXPECT_THAT(refusal_of_traces({{kernel}}), HasSubstr("takes its duration, but it has none"));
  kernel.work.kind = chakra::NodeKind::marker;
  EXPECT_THAT(refusal_of_traces({{kernel}}), HasSubstr("it is a metadata node, but"));
  chakra::Node call = collective(1, CommType::all_reduce, gib);
  call.work.on_cpu = true;
  EXPECT_THAT(refusal_of_traces({{call}, {call}}),
              HasSubstr("w.0.et: node 1 ('n1'): it communicates, but has is_cpu_op"));
}

TEST(ReplayErrors, AMalformedNodeIsNamed) {
  using namespace std::string_literals;
  const Scratch scratch;
  const std::string deep = std::string(500'000, '[') + std::string(500'000, ']');
  const auto json = [](const std::string& fields) { return R"({"nodes": [{)" + fields + "}]}"; };
  for (const auto& [bytes, cause] : std::vector<std::pair<std::string, std::string>>{
           {"\x00\x02\x08\x01"s, "node 1 (''): its type is 0"},
           {"\x05\x08\x01\x12\x01n", "node 1 ('n'): its node_type 0"},
           {json(R"("id": 1, "node_type": "")"), "its node_type '' is unknown"},
           {"// exported\n" + json(R"("id": 1, "node_type": "x")"), "its node_type 'x' is unknown"},
           {"\r\n\n" + json(R"("id": 1, "node_type": "x")"), "its node_type 'x' is unknown"},
           {"\n{ /* exported */" + json(R"("id": 1, "node_type": "x")").substr(1),
            "'x' is unknown"},
           {json(R"("id": -1, "node_type": "comp_node")"), "its id is not a whole number"},
           {json(R"("id": 2, "node_type": "comp_node", "data_deps": [1.9])"),
            "data_deps is not a whole number"},
           {json(R"("id": 1, "node_type": "comm_send_node", "comm_size": 8, "comm_src": 3)"),
            "has comm_src 3, but this is rank 0"},
           {json(fmt::format(R"("id": 1, "x": {}, "a": 1, "b": 2, "c": 3)", deep)),
            "nested too deeply"}}) {
    write("w.0.et", bytes);
    EXPECT_THAT(refusal_of(on_cluster), AllOf(HasSubstr("w.0.et: "), HasSubstr(cause)));
  }
  write("w.0.et", "```json\n" + json(R"("id": 1)") + "\n```");
  EXPECT_THAT(refusal_of(on_cluster),
              HasSubstr("w.0.et:1: this is not valid JSON. Remove the ``` fences"));
  write_traces({{definitions(1, fmt::format(R"({{"pg_name": "1", "ranks": {}}})", deep))}});
  EXPECT_THAT(refusal_of(on_cluster), HasSubstr("w.0.et: its brackets are nested too deeply"));
  write("w.json", fmt::format(R"({{/* " */ "1": {}}})", deep));
  EXPECT_THAT(refusal_of(on_cluster), HasSubstr("w.json: its brackets are nested too deeply"));
}

TEST(ReplayErrors, AFileOfAnotherRankIsRefused) {
  const Scratch scratch;
  write_traces({{send(1, 2, 8)}, {send(1, 2, 8)}, {receive(1, 0, 8), receive(2, 1, 8)}});
  write("w.0.et", read("w.1.et"));
  EXPECT_THAT(refusal_of(on_cluster),
              HasSubstr("w.0.et: node 1 ('n1') has comm_src 1, but this is rank 0"));
  write("w.0.et", read("w.2.et"));
  EXPECT_THAT(refusal_of(on_cluster), HasSubstr("has comm_dst 2, but this is rank 0"));
}

TEST(ReplayErrors, GroupsShowThatTheLastRanksAreMissing) {
  const Scratch scratch;
  const chakra::Node call = collective(2, CommType::all_reduce, 8);
  write_traces(
      std::vector(2, Nodes{definitions(1, R"({"pg_name": "0", "ranks": [0, 1, 2, 3]})"), call}),
      true);
  EXPECT_THAT(refusal_of(on_cluster), HasSubstr("there are only 2 traces: rank 2 has none"));
  write_traces(std::vector(2, Nodes{call}));
  write("w.json", R"({"0": [0, 1, 2, 3]})");
  EXPECT_THAT(refusal_of(on_cluster), HasSubstr("is all 2 ranks, but is defined as 4"));
}

TEST(ReplayErrors, SeveralSetsOfFilesAreNamed) {
  const Scratch scratch;
  write_traces({{compute(1, 1)}});
  write("w.0.et.gz", gzip(read("w.0.et")));
  EXPECT_THAT(refusal_of(on_cluster), HasSubstr("several sets of traces: w.%d.et and w.%d.et.gz"));
  EXPECT_EQ(stepcast("replay w.%d.et.gz --cluster dgx-h100").status, 0);
  fs::rename("w.0.et.gz", "w.00.et");
  EXPECT_THAT(refusal_of(on_cluster), HasSubstr("w.0.et and w.00.et are both rank 0's"));
  fs::remove("w.00.et");
  write("w.json", R"({"1": [0]})");
  write("comm_group.json", R"({"2": [0]})");
  EXPECT_THAT(refusal_of(on_cluster), HasSubstr("w.json and comm_group.json hold different"));
}

TEST(ReplayErrors, BadSettingsNameTheirLineOrFlag) {
  const Scratch scratch;
  write_traces(std::vector(2, Nodes{compute(1, 1)}));
  const auto with_system = [](const std::string& keys) {
    return refusal_of(replay_on("Ring", "2", "1", "0", keys));
  };
  EXPECT_THAT(refusal_of(replay_on("Torus", "2")),
              HasSubstr("network.yml:1: topology is 'Torus', which is unknown"));
  EXPECT_THAT(refusal_of(replay_on("Ring", "2", "0")),
              HasSubstr("network.yml:3: bandwidth is '0'"));
  EXPECT_THAT(refusal_of(replay_on("Ring", "2", "1,5")), HasSubstr("network.yml:3: bandwidth"));
  EXPECT_THAT(with_system("\n\"peak_pref\": 1"),
              HasSubstr("system.json:2: peak_pref is not a known key. Did you mean peak-perf?"));
  EXPECT_THAT(with_system(R"("peak-perf": 1, "peak-perf": 2)"),
              HasSubstr("peak-perf is given twice"));
  EXPECT_THAT(with_system(R"("all-reduce-implementation": ["tree"])"),
              HasSubstr("'tree', which is unknown"));
  EXPECT_THAT(with_system(R"("all-reduce-implementation": ["ring", "ring"])"),
              HasSubstr("the network has only 1"));
  EXPECT_THAT(refusal_of(replay_on("Ring", "2") + " --num-queues=2"), HasSubstr("--num-queues"));
  EXPECT_THAT(refusal_of(replay_on("Ring", "2") + " --cluster dgx-h100"),
              HasSubstr("either --cluster"));
  EXPECT_THAT(refusal_of(on_cluster + " --set parallel.tp=2"),
              HasSubstr("parallel.tp can't change a trace"));
  write("w.json", R"({"1": [0], "1": [1]})");
  EXPECT_THAT(refusal_of(on_cluster), HasSubstr("w.json: group 1 is given twice"));
}

class GeneratedTraces : public testing::Test {
 protected:
  void SetUp() override { ASSERT_EQ(stepcast(generate).status, 0); }

  Scratch scratch;
  std::string generate =
      "generate --output_dir . --output_name w --num_stacks 2 --dmodel 64 --dff 64 --head 2 "
      "--kvhead 2 --dvocal 256 --seq 8 --batch 2 --tp 2 --pp 2";
};

TEST_F(GeneratedTraces, ShowAMissingLastRankAndAFileOfAnotherJob) {
  const std::string earlier = read("w.3.et");
  ASSERT_EQ(stepcast(generate + " --mixed_precision true").status, 0);
  write("w.3.et", earlier);
  EXPECT_THAT(
      refusal_of(on_cluster),
      HasSubstr("w.3.et: its metadata shows that it was not generated together with w.0.et."));
  fs::remove("w.3.et");
  EXPECT_THAT(refusal_of(on_cluster), HasSubstr("4 ranks were generated: rank 3 has none"));
}

TEST_F(GeneratedTraces, AreRefusedWhereverTheyAreCut) {
  const std::string whole = read("w.2.et");
  // Some cut among the last 400 bytes falls between two records.
  int between_records = 0;
  for (std::size_t size = whole.size() - 400; size < whole.size(); ++size) {
    write("w.2.et", whole.substr(0, size));
    const std::string message = refusal_of(on_cluster);
    ASSERT_THAT(message, AllOf(HasSubstr("w.2.et: "), HasSubstr("truncated")));
    if (message.find("ends after node") != std::string::npos) ++between_records;
  }
  EXPECT_GT(between_records, 0);
}

TEST_F(GeneratedTraces, GiveAnAnswerOrNameTheTracesWhateverByteIsChanged) {
  for_all([] {
    const std::string name = draw_from<std::string>({"w.0.et", "w.2.et"});
    const std::string whole = read(name);
    std::string damaged = whole;
    damaged[draw(0, length(whole) - 1)] = static_cast<char>(draw(0, 255));
    write(name, damaged);
    const Exit exit = stepcast(on_cluster);
    write(name, whole);
    RC_LOG() << exit.err;
    RC_ASSERT(exit.status == 0 || (exit.out.empty() && exit.err.find(".et") != std::string::npos));
  });
}

}  // namespace
}  // namespace stepcast::test
