#include <fmt/format.h>

#include <set>

#include "scenario/hardware.h"
#include "support/json_results.h"
#include "support/property.h"
#include "support/random_job.h"
#include "support/traces.h"
#include "tools/traces/chakra/groups.h"
#include "tools/traces/chakra/trace_file.h"
#include "tools/traces/generate.h"
#include "tools/traces/replay.h"

namespace stepcast::test {
namespace {

using chakra::CommType;
using chakra::Node;
using chakra::NodeKind;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::Not;

const std::string to_w = "generate --output_dir . --output_name w ";
const std::string small_model = "--num_stacks 2 --dmodel 64 --dff 256 --head 4 --seq 32 --batch 8 ";
const std::string small_2025 =
    to_w + small_model + "--kvhead 4 --dvocal 512 --mixed_precision true ";

class TraceGeneration : public testing::Test {
 protected:
  static void generate(const std::string& command) {
    const Exit exit = stepcast(command);
    if (exit.status != 0) throw std::runtime_error(exit.err);
  }
  static Nodes nodes_of(const std::string& file) { return chakra::TraceReader().read(file).nodes; }
  static Job job_of(const stg::Flags& flags) {
    std::vector<std::string> warnings;
    return read_scenario(stg_settings(flags, {}, warnings)).job;
  }

  Scratch scratch;
};

TEST_F(TraceGeneration, EachVersionOfStgHasItsOwnDefaults) {
  for (const stg::Flags& flags :
       {stg::Flags{{"comm_group_file", "g.json"}}, stg::Flags{{"stg-version", "2024"}}}) {
    const Job job = job_of(flags);
    EXPECT_EQ(std::tuple(job.model.layers, job.model.hidden, job.model.max("ffn_hidden"),
                         job.model.max("heads"), job.training.global_batch),
              std::tuple(32, 25600, 102400, 1024, 1024));
  }
  const Job job = job_of({});
  EXPECT_EQ(std::tuple(job.model.layers, job.model.hidden, job.model.max("ffn_hidden"),
                       job.model.max("kv_heads"), job.model.vocab, job.training.global_batch),
            std::tuple(80, 8192, 28672, 8, 32000, 64));
}

TEST_F(TraceGeneration, StgsFlagsMeanWhatTheySay) {
  const Job moe = job_of({{"model_type", "moe"},
                          {"dp", "2"},
                          {"ep", "4"},
                          {"micro_batch", "16"},
                          {"activation_recompute", "Y"}});
  EXPECT_EQ(moe.layout.mesh().ranks(), 8);
  EXPECT_EQ(moe.model.max("experts"), 8);
  EXPECT_EQ(moe.micro_batches(), 4);
  EXPECT_EQ(moe.training.recompute, Recompute::full);
  const Job dense = job_of({{"tp", "2"}, {"ep", "2"}, {"dp", "2"}, {"weight_sharded", "1"}});
  EXPECT_EQ(dense.layout.tp, 4);
  EXPECT_EQ(dense.layout.zero, 3);
  EXPECT_EQ(dense.model.positions, Positions::rope);
}

TEST_F(TraceGeneration, AGroupFileReplacesOnlyAnother) {
  const std::string job = to_w + small_model + "--comm_group_file g.json --dp ";
  write("g.json", R"({"hidden_size": 64})");
  const Exit refused = stepcast(job + "2");
  EXPECT_EQ(refused.status, 2);
  EXPECT_THAT(refused.err, HasSubstr("a file of another kind would be lost"));
  EXPECT_EQ(read("g.json"), R"({"hidden_size": 64})");
  EXPECT_THAT(scratch.files(), ElementsAre("g.json"));

  write("g.json", "");  // As mktemp leaves it.
  generate(job + "2");
  generate(job + "4");
  EXPECT_THAT(chakra::read_group_file("g.json").at(1), ElementsAre(0, 1, 2, 3));
}

TEST_F(TraceGeneration, SaysWhichVersionAndModelItTookAndTheGroupFileGoesWithEither) {
  const std::string job = to_w + small_model + "--comm_group_file g.json ";
  EXPECT_THAT(stepcast(job).err, HasSubstr("STG 2024, as --comm_group_file implies"));
  EXPECT_THAT(stepcast(job).err, HasSubstr("a gpt model of 2 layers, hidden size 64, 4 heads"));
  for (const char* newer : {"--stg-version 2025", "--model_type llama", "--kvhead 2"}) {
    const Exit exit = stepcast(job + newer);
    EXPECT_EQ(exit.status, 0) << exit.err;
    EXPECT_THAT(exit.err, HasSubstr("STG 2025: a llama model"));
  }
  EXPECT_THAT(scratch.files(), ElementsAre("g.json", "w.0.et"));
}

TEST_F(TraceGeneration, DropsTheFractionsOfSizesAsStgDoes) {
  const Exit exit = stepcast(to_w + "--num_stacks 1 --dmodel 1024 --head 24 --seq 8 --batch 1");
  EXPECT_EQ(exit.status, 0);
  EXPECT_THAT(exit.err, HasSubstr("a head's width is rounded to 42"));
  // 8 tokens go from 1,024 wide to 24 heads and 2 x 8 key and value heads, of 42 each.
  EXPECT_THAT(
      nodes_of("w.0.et"),
      testing::Contains(testing::Field(
          &Node::work, testing::Field(&chakra::NodeWork::num_ops, 2 * 8 * 1024 * 40 * 42))));

  std::vector<std::string> warnings;
  const stg::Flags degrees{{"dp", "3"}, {"tp", "4"}, {"sp", "2"}};
  stg::Flags given{
      {"batch", "32"}, {"micro_batch", "8"}, {"head", "2"}, {"dff", "103"}, {"seq", "30"}};
  stg::Flags whole{{"batch", "24"}, {"micro_batch", "6"}, {"head", "4"},
                   {"kvhead", "4"}, {"dff", "100"},       {"seq", "24"}};
  given.insert(degrees.begin(), degrees.end());
  whole.insert(degrees.begin(), degrees.end());
  EXPECT_EQ(stg::with_whole_shares(given, warnings), whole);
  EXPECT_EQ(warnings.size(), 6);
  EXPECT_THAT(stepcast(small_2025 + "--dp 3").err,
              HasSubstr("--batch is 8, which 3 data-parallel ranks can't share evenly"));
}

TEST(TraceGenerationProperty, RoundedSizesAlwaysMakeAJobAndNeedNoMoreRounding) {
  for_all([] {
    stg::Flags flags{{"num_stacks", "1"},
                     {"model_type", *rc::gen::element("llama", "gpt", "moe")},
                     {"tpsp", *rc::gen::element("true", "false")}};
    for (const char* degree : {"dp", "tp", "sp"})
      flags[degree] = std::to_string(*rc::gen::inRange(1, 7));
    for (const char* size : {"batch", "head", "kvhead", "dmodel", "dff", "seq"})
      flags[size] = std::to_string(*rc::gen::resize(100, rc::gen::inRange(1, 100)));
    if (flags["model_type"] == "moe") flags["tpsp"] = "true";
    std::vector<std::string> warnings;
    const stg::Flags whole = stg::with_whole_shares(flags, warnings);
    RC_ASSERT(stg::with_whole_shares(whole, warnings) == whole);
    RC_ASSERT(read_scenario(stg_settings(whole, {}, warnings)).job.model.max("heads") ==
              stg::count_of(whole, "head"));
  });
}

TEST_F(TraceGeneration, GivesItsSizeBeforeItWritesAndStopsIfTheDiskLacksIt) {
  std::vector<std::string> warnings;
  const Scenario scenario = read_scenario(stg_settings(
      {{"num_stacks", "4"}, {"dp", "2"}, {"pp", "2"}, {"micro_batch", "32"}}, {}, warnings));
  double announced = 0;
  OutputFiles files;
  add_traces(files, {".", "w.%d.et", "w.json"}, scenario, simulate(scenario), warnings,
             [&](Bytes size) {
               EXPECT_THAT(scratch.files(), testing::IsEmpty());
               announced = static_cast<double>(size.count());
             });
  files.commit();
  double written = 0;
  for (const std::string& file : scratch.files()) written += static_cast<double>(read(file).size());
  EXPECT_NEAR(announced / written, 1, 0.1);
  EXPECT_THAT(stepcast(small_2025 + "--dp 4").err,
              testing::ContainsRegex("writing about .* in 4 traces"));

  check_room("not/yet/there", 1_MiB);
  EXPECT_THAT([] { check_room("not/yet/there", Bytes(std::int64_t{1} << 62)); },
              testing::ThrowsMessage<std::runtime_error>(HasSubstr("has only")));
}

TEST_F(TraceGeneration, RefusesMixedVersionsAndUnknownWords) {
  EXPECT_THAT(refusal_of(to_w + "--stg-version 2024 --kvhead 4"),
              HasSubstr("--kvhead is a flag of STG 2025"));
  EXPECT_THAT(refusal_of(to_w + "--din 64"), HasSubstr("--din is a flag of STG 2024"));
  EXPECT_THAT(refusal_of(to_w + "--comm_group_file g.json --din 64 --dvocal 64"),
              HasSubstr("Keep to one version's flags"));
  EXPECT_THAT(refusal_of(to_w + "--model_type bert"), HasSubstr("--model_type is 'bert'"));
  EXPECT_THAT(refusal_of(to_w + "--weight_sharded ture"), HasSubstr("Use true or false"));
  EXPECT_THAT(refusal_of(to_w + "llama3-8b --tp 2"), HasSubstr("--set"));
  EXPECT_THAT(scratch.files(), testing::IsEmpty());
}

TEST_F(TraceGeneration, NamesItsFilesAsStgDoesAndKeepsOthers) {
  generate("generate --output_dir a --output_name job.%d.et.gz --dp 2 " + small_model +
           "--kvhead 4");
  generate("generate --output_dir b --output_name job --comm_group_file g.json " + small_model);
  EXPECT_THAT(scratch.files(), ElementsAre("a/job.0.et.gz", "a/job.1.et.gz", "a/job.json",
                                           "b/g.json", "b/job.0.et"));
  EXPECT_TRUE(read("a/job.1.et.gz").starts_with("\x1f\x8b"));
  EXPECT_EQ(answer_of("replay a/job --cluster dgx-h100")["devices"], 2);
  EXPECT_THAT(
      refusal_of("generate --output_dir a --output_name job.%d.et.gz --kvhead 4 " + small_model),
      HasSubstr("is left from a job with more"));
  write("w.json", R"({"model": "llama3-8b"})");
  EXPECT_THAT(refusal_of(small_2025), HasSubstr("would be lost"));
}

TEST_F(TraceGeneration, ReplayFindsWhatAnyPatternWrites) {
  const std::string job = " --dp 2 --kvhead 4 " + small_model;
  generate("generate --output_dir a --output_name w.%04d.et" + job);
  generate("generate --output_dir b --output_name %d/w.et --comm_group_file g.json --dp 2 " +
           small_model);
  generate("generate --output_dir c --output_name %d/w.et --chakra_schema_version v0.0.1" + job);
  EXPECT_THAT(scratch.files(),
              ElementsAre("a/w.0000.et", "a/w.0001.et", "a/w.json", "b/0/w.et", "b/1/w.et",
                          "b/g.json", "c/0/w.et", "c/1/w.et", "c/groups.json"));
  for (const char* name : {"a/w", "a/w.%04d.et", "b/%d/w.et", "c/%d/w.et"})
    EXPECT_EQ(answer_of("replay --cluster dgx-h100", {name})["devices"], 2) << name;
  for (const char* name : {"w.%s.et", "%d/w.%d.et", "w.%4d.et"})
    EXPECT_THAT(refusal_of(fmt::format("generate --output_dir d --output_name {}{}", name, job)),
                HasSubstr("its only % must be the rank's"));
}

TEST_F(TraceGeneration, WarnsOfWhatASchemaCannotHold) {
  const std::string fp32 = to_w + small_model + "--kvhead 4 ";
  EXPECT_THAT(stepcast(fp32).err, Not(HasSubstr("bf16")));
  for (const std::string schema : {"v0.0.1", "json"}) {
    EXPECT_THAT(stepcast(fp32, {"--chakra_schema_version", schema}).err,
                HasSubstr("the job is in fp32"));
    EXPECT_THAT(stepcast("replay w --cluster dgx-h100").err, HasSubstr("at the rate of bf16"));
    EXPECT_THAT(stepcast(small_2025, {"--chakra_schema_version", schema}).err,
                Not(HasSubstr("bf16")));
  }
  EXPECT_THAT(
      stepcast(to_w + small_model + "--comm_group_file g.json --chakra_schema_version v0.0.1").err,
      HasSubstr("replay needs --comm-group-configuration ./g.json"));
}

TEST_F(TraceGeneration, OneCommunicationAtATimeKeepsTheKernelsTypesAndShapes) {
  // One rank has no communication, so only the host's launches could make a difference.
  generate(to_w + "--num_stacks 1 --batch 1");
  const auto kernel_seconds = [](const std::string& more) {
    const auto answer = answer_of("replay w --cluster dgx-h100" + more);
    return answer["compute_s"].get<double>() - answer["launch_gap_s"].get<double>();
  };
  const double serial = kernel_seconds(" --compat astra-sim");
  EXPECT_NEAR(serial, kernel_seconds(""), 1e-9);
  // The MLP alone is 6 FLOPs for each of 1,024 tokens and 3 x 8192 x 28672 weights, at 67 TFLOP/s.
  EXPECT_GT(serial, 6.0 * 1024 * 3 * 8192 * 28672 / 67e12);
}

TEST_F(TraceGeneration, OtherSoftwareChangesOnlyTheTimingAndSaysSo) {
  generate(small_2025);
  const std::string command = "replay w --cluster dgx-h100 ";
  for (const char* other : {"--software fsdp", "--set software=fsdp"})
    EXPECT_THAT(stepcast(command + other).err, HasSubstr("the result is that of neither"));
  EXPECT_EQ(answer_of(command + "--software fsdp"), answer_of(command + "--set software=fsdp"));
  for (const char* same : {"", "--software megatron"})
    EXPECT_THAT(stepcast(command + same).err, Not(HasSubstr("neither")));
}

TEST_F(TraceGeneration, CountsBytesAndFlops) {
  generate(small_2025 + "--model_type gpt --tpsp false --tp 2 --dp 2");
  // A rank has 4 x 32 tokens. Each layer all-reduces their 64 bf16 values twice in each pass.
  int activation_reductions = 0;
  int mlp_matmuls = 0;
  for (const Node& node : nodes_of("w.3.et")) {
    const bool is_in_layer = node.name.find(".m1.") != std::string::npos;
    if (is_in_layer && node.work.comm_type == CommType::all_reduce &&
        node.work.comm_size == 128 * 64 * 2) {
      EXPECT_THAT(chakra::read_group_file("w.json").at(node.group), ElementsAre(2, 3));
      ++activation_reductions;
    }
    if (is_in_layer && node.work.num_ops == 2 * 128 * 64 * (256 / 2)) ++mlp_matmuls;
  }
  EXPECT_EQ(activation_reductions, 4);
  EXPECT_EQ(mlp_matmuls, 2 * 3);  // Forward, and the gradients of input and weight.
}

TEST_F(TraceGeneration, AvoidsWhatAstraSimCannotRun) {
  generate(small_2025 + "--dp 2 --tp 2 --pp 2 --weight_sharded true");
  const chakra::Groups groups = chakra::read_group_file("w.json");
  EXPECT_EQ(groups.rbegin()->first, length(groups));
  for (const Node& node : nodes_of("w.5.et")) {
    if (node.work.kind != NodeKind::compute) continue;
    EXPECT_GT(std::min({node.work.num_ops.value_or(0), node.work.tensor_size.value_or(0),
                        node.work.duration_micros}),
              0)
        << node.name;
  }
  const std::string first = read("w.5.et");
  generate(small_2025 + "--dp 2 --tp 2 --pp 2 --weight_sharded true");
  EXPECT_EQ(read("w.5.et"), first);
}

/// The nodes that have to finish before the last one whose name starts so.
std::set<std::string> ancestors_of(const Nodes& nodes, const std::string& start) {
  std::set<std::uint64_t> ids;
  std::set<std::string> names;
  for (int place = length(nodes) - 1; place >= 0; --place) {
    const Node& node = nodes[place];
    const bool is_ancestor = ids.contains(node.id);
    if (is_ancestor) names.insert(node.name);
    if (is_ancestor || (ids.empty() && node.name.starts_with(start)))
      ids.insert(node.data_deps.begin(), node.data_deps.end());
  }
  return names;
}

TEST_F(TraceGeneration, DependenciesHoldTheScheduleAndThePrefetchLimit) {
  generate(small_2025 + "--pp 2 --micro_batch 2");
  // Under 1F1B the last stage finishes a micro-batch, backward and all, before it begins the next.
  Nodes nodes = nodes_of("w.1.et");
  const auto computes_in = [](const char* start) {
    return [start](const Node& node) {
      return node.work.kind == NodeKind::compute && node.name.starts_with(start);
    };
  };
  const std::string last_of_first =
      std::find_if(nodes.rbegin(), nodes.rend(), computes_in("mb0."))->name;
  nodes.erase(std::ranges::find_if(nodes, computes_in("mb1.")) + 1, nodes.end());
  EXPECT_THAT(ancestors_of(nodes, "mb1."), testing::Contains(last_of_first));

  generate(to_w +
           "--num_stacks 8 --dmodel 64 --dff 64 --head 8 --batch 2 --dp 2 --weight_sharded true "
           "--set software.fsdp_queue=0");
  // The last layer's weights are not gathered before the first layer has run.
  nodes = nodes_of("w.0.et");
  const std::string first_layer = std::ranges::find_if(nodes, computes_in("mb0.m1."))->name;
  const auto gather = std::ranges::find_if(nodes, [](const Node& node) {
    return node.work.comm_type == CommType::all_gather && node.name.starts_with("mb0.m8.");
  });
  ASSERT_NE(gather, nodes.end());
  nodes.erase(gather + 1, nodes.end());
  EXPECT_THAT(ancestors_of(nodes, "mb0.m8."), testing::Contains(first_layer));
}

TEST_F(TraceGeneration, TheThreeSchemasReplayAlike) {
  const std::string command =
      replay_on("Ring, Switch", "4, 2", "100, 10", "500, 900",
                R"("roofline-enabled": 1, "peak-perf": 1, "local-mem-bw": 100)");
  std::set<std::vector<double>> results;
  for (const char* schema : {"v0.0.4", "v0.0.1", "json"}) {
    generate(fmt::format("{}--dp 2 --tp 2 --pp 2 --micro_batch 4 --chakra_schema_version {}",
                         small_2025, schema));
    results.insert(finish_times(command));
  }
  EXPECT_EQ(results.size(), 1);
}

TEST_F(TraceGeneration, AReplayOnAnotherClusterGivesWhatRunGivesThere) {
  write("job.yaml",
        "model: {base: llama3-8b, layers: 4}\ncluster: {base: dgx-h100, devices: 96}\n"
        "training: {seq_len: 2048, global_batch: 48}\nparallel: {tp: 4, pp: 2}\nsoftware: "
        "nanotron\n");
  generate(to_w + "job.yaml");
  for (const std::string cluster : {"dgx-a100-40gb", "gb200-nvl72", "mi300x"}) {
    const auto run = answer_of("run job.yaml", {"--set", "cluster=" + cluster});
    const auto replayed = answer_of("replay w", {"--cluster", cluster});
    for (const char* field : {"status", "step_time_s", "compute_s", "bubble_s", "mfu",
                              "tokens_per_s", "peak_memory_gib", "fits", "collectives"})
      EXPECT_EQ(replayed.at(field), run.at(field)) << field << " on " << cluster;
  }
  EXPECT_EQ(answer_of("replay w --cluster dgx-h100 --set cluster.device.memory=1GiB")["status"],
            "out_of_memory");
  generate(to_w + "job.yaml --set parallel.schedule=zb-1p");
  EXPECT_THAT(stepcast("replay w --cluster dgx-h100 --compat astra-sim").err,
              HasSubstr("this is one step alone"));
}

TEST(TraceGenerationProperty, AnyJobReplaysAsItRunsAndFinishesWithOneCommunicationAtATime) {
  const std::vector<std::string> cluster{"cluster.base=dgx-h100", "cluster.scale_up.size=3",
                                         "cluster.device.flops.fp32=60 TFLOP/s"};
  const Scenario base = scenario_of(
      "model: llama3-8b\ntraining: {seq_len: 8, global_batch: 12, offload: optimizer}\nparallel: "
      "{dp: 12}\n",
      cluster);
  for_all([&] {
    const Scratch scratch;
    Scenario scenario = base;
    scenario.job = draw_any_job(8);
    RC_LOG() << describe(scenario.job);
    scenario.device = read_device(base.settings, scenario.job.layout.mesh().ranks());
    scenario.device.host_bandwidth = base.device.host_bandwidth;
    const Prediction run = simulate(scenario);
    OutputFiles files;
    std::vector<std::string> warnings;
    add_traces(files, {".", "w.%d.et", "w.json"}, scenario, run, warnings);
    files.commit();

    const Prediction replayed = replay({.prefix = "w", .overrides = cluster}).prediction;
    // A trace holds one step, so it lacks the overlap of a schedule that has no barrier. It also
    // rounds an all-gather's shard up to whole bytes.
    if (run.step.program.repeats == 1) {
      RC_ASSERT(std::abs(replayed.step_seconds / run.step_seconds - 1) < 1e-5);
      RC_ASSERT(replayed.overall.memory.total.count() == run.overall.memory.total.count());
    }
    const Prediction serial =
        replay({.prefix = "w", .overrides = cluster, .one_communication = true}).prediction;
    RC_ASSERT(serial.outcome.step_time > Duration());
  });
}

}  // namespace
}  // namespace stepcast::test
