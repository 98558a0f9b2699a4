#include <fmt/format.h>

#include <cstdlib>
#include <random>

#include "support/json_results.h"
#include "workload/optimizers/optimizer.h"

namespace stepcast::test {
namespace {

using Json = nlohmann::json;
using testing::Each;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::UnorderedElementsAre;

enum class Layers : std::uint8_t { dense, experts, mixed };

/// A job whose memory is tight enough to matter, with some keys fixed and some listed. With mixed
/// layers it also has any optimizer and a recipe of its own.
void write_random_problem(unsigned seed, Layers layers) {
  const bool has_experts = layers == Layers::experts;
  std::mt19937 random(seed);
  const auto any = [&](const std::vector<std::string>& values) {
    return values[random() % values.size()];
  };
  // One at a time, because the order in which arguments are evaluated is not fixed.
  std::string job;
  const auto add = [&](std::string_view key, const std::vector<std::string>& values) {
    if (const std::string value = any(values); !value.empty())
      job += fmt::format("{}: {}\n", key, value);
  };
  job += "model: {hidden: 2048, heads: 8, vocab: 8000}\ncluster: {base: dgx-a100}\n";
  add("model.family", {"gpt", "llama"});
  if (layers == Layers::mixed) {
    job +=
        "model.layer_types: {wide: {ffn_hidden: 16384}, narrow: {heads: 2, ffn_hidden: 512}, "
        "bare: {mlp: none}, sparse: {experts: 2, top_k: 1, expert_ffn_hidden: 2048}}\n"
        "cluster.device.flops.fp8: 600 TFLOP/s\n";
    add("model.layer_pattern",
        {"[wide, narrow*3]", "[bare*2, wide, bare]", "[narrow, sparse, wide]", "[bare, wide*2]"});
    std::vector<std::string> optimizers;
    for (const Optimizer& each : all_optimizers()) optimizers.emplace_back(each.name);
    add("training.optimizer", optimizers);
    add("training.precision_recipe",
        {"", "delayed", "{type: fp8, weights: {block: 32, scale_bits: 8}}"});
  } else {
    add("model.layers", {"3", "4", "6"});
  }
  if (has_experts) job += "model.experts: 4\nmodel.top_k: 2\nmodel.expert_ffn_hidden: 2048\n";
  add("cluster.devices", layers != Layers::dense ? std::vector<std::string>{"4"}
                                                 : std::vector<std::string>{"4", "6", "8"});
  add("cluster.scale_up.size", {"2", "4"});
  add("cluster.scale_out.bandwidth", {"25 Gb/s", "200 Gb/s"});
  add("training.seq_len", {"2048", "4096"});
  add("training.global_batch", {"8", "12"});
  add("software", {"megatron", "{attention: unfused}", "{tp_overlap: true}", "fsdp", "ideal"});
  add("search", {"{training.micro_batch: [1, 2]}", "{parallel.zero: [1, 2]}",
                 "{parallel.zero: [1], parallel.schedule: [1f1b, zb-1p, dualpipe-v]}",
                 "{training.micro_batch: [1], parallel.schedule: [gpipe, interleaved, zb-v]}"});
  write("job.yaml", job);
  const Json plain = answer_of("run job.yaml --set parallel.zero=1 --set training.global_batch=24");
  const double tensors = plain["peak_reserved_gib"];
  const double memory = plain["peak_memory_gib"].get<double>() -
                        tensors * std::stod(any({"0", "0.3", "0.5", "0.65"}));
  write("job.yaml", fmt::format("{}cluster.device.memory: {} GiB\n", job, memory / 0.95));
}

void expect_pruning_changes_nothing(Layers layers) {
  const Scratch scratch;
  const char* asked = std::getenv("STEPCAST_SEARCH_PROBLEMS");
  const int problems = asked != nullptr ? std::stoi(asked) : 6;
  int answered = 0;
  int too_large = 0;
  int pruned_simulations = 0;
  int all_simulations = 0;
  for (int seed = 1; seed <= problems; ++seed) {
    write_random_problem(2 * seed + (layers == Layers::experts ? 1 : 0), layers);
    const std::string search = fmt::format("search job.yaml --top {}", 1 + seed % 3);
    const Json pruned = answer_of(search);
    const Json all = answer_of(search + " --exhaustive");
    ASSERT_EQ(pruned["results"], all["results"]) << read("job.yaml");
    answered += all["results"].empty() ? 0 : 1;
    too_large += all["out_of_memory"].get<int>();
    pruned_simulations += pruned["simulations"].get<int>();
    all_simulations += all["simulations"].get<int>();
  }
  fmt::print("{} of {} problems have an answer; {} simulations against {}\n", answered, problems,
             pruned_simulations, all_simulations);
  EXPECT_GT(answered, problems / 2);
  EXPECT_GT(too_large, 0);
  EXPECT_LT(pruned_simulations, all_simulations / 2);
}

TEST(Search, EqualsTheExhaustiveOneOnDenseModels) { expect_pruning_changes_nothing(Layers::dense); }

TEST(Search, EqualsTheExhaustiveOneWithExperts) { expect_pruning_changes_nothing(Layers::experts); }

TEST(Search, EqualsTheExhaustiveOneWithMixedLayers) {
  expect_pruning_changes_nothing(Layers::mixed);
}

TEST(Search, RanksAsASweepOfTheSameCandidatesDoes) {
  const Scratch scratch;
  const std::string lists =
      "{parallel.tp: [1, 2, 3, 4], parallel.pp: [1, 2, 4], parallel.zero: [0, 3], "
      "training.recompute: [none, full], training.micro_batch: [1, 4]}\n";
  write("job.yaml", small_job +
                        "parallel: {sp: 1, sequence_parallel: true, schedule: 1f1b, "
                        "stage_split: even}\ncluster.device.memory: 24 GiB\n"
                        "software: {launch_rules: none, tunes: none}\nsweep: " +
                        lists + "search: " + lists);
  std::vector<double> times;
  int invalid = 0;
  const Json sweep = answer_of("sweep job.yaml");
  for (const Json& row : sweep["results"]) {
    if (row["status"] == "invalid") {
      ++invalid;
    } else if (row["peak_memory_gib"] <= 0.95 * 24) {
      times.push_back(row["step_time_s"]);
    }
  }
  std::ranges::sort(times);
  ASSERT_GT(times.size(), 4U);
  times.resize(4);
  const Json found = answer_of("search job.yaml --top 4");
  EXPECT_EQ(column_of<double>(found, "step_time_s"), times);
  EXPECT_EQ(found["layouts"], 4 * 3 * 2 * 2 * 2);
  EXPECT_EQ(found["invalid"], invalid);
  int rejected = 0;
  for (const char* why : {"invalid", "out_of_memory", "slower_by_bound", "slower_in_simulation"})
    rejected += found[why].get<int>();
  EXPECT_EQ(rejected + 4, found["layouts"]);
}

TEST(Search, KeepsWhatTheConfigSetsUnlessItIsListed) {
  const Scratch scratch;
  write("job.yaml", small_job +
                        "parallel: {tp: 1, pp: 2, zero: 1, schedule: 1f1b}\n"
                        "training.micro_batch: 1\ntraining.recompute: full\n");
  const Json fixed = answer_of("search job.yaml");
  EXPECT_THAT(column_of<int>(fixed, "dp"), ElementsAre(4));
  EXPECT_THAT(column_of<std::string>(fixed, "recompute"), Each("full"));
  const Json listed = answer_of("search job.yaml --set search.parallel.pp=[1,4]");
  EXPECT_THAT(column_of<int>(listed, "pp"), UnorderedElementsAre(1, 4));
  write("more.yaml", read("job.yaml") + "search: {parallel.pp: [1, 4]}");
  EXPECT_THAT(column_of<int>(answer_of("search more.yaml --set parallel.pp=2"), "pp"),
              ElementsAre(2));
  write("dp.yaml", small_job + "parallel: {dp: 2}");
  EXPECT_THAT(column_of<int>(answer_of("search dp.yaml"), "dp"), Each(2));
}

TEST(Search, DoesNotListOneStageAsBothInterleavedAnd1f1b) {
  const Scratch scratch;
  write("job.yaml",
        small_job + "parallel: {tp: 1, pp: 1, sp: 1, zero: 1}\ntraining.micro_batch: 1\n");
  const auto schedules_among = [](const std::string& listed) {
    return column_of<std::string>(
        answer_of("search job.yaml --set search.parallel.schedule=" + listed), "schedule");
  };
  EXPECT_THAT(schedules_among("[1f1b,interleaved]"), ElementsAre("1f1b"));
  EXPECT_THAT(schedules_among("[interleaved]"), ElementsAre("interleaved"));
  // Four layers leave each of four stages one chunk.
  EXPECT_THAT(schedules_among("[1f1b,interleaved] --set parallel.pp=4"),
              UnorderedElementsAre("1f1b", "interleaved"));
}

TEST(Search, RecomputesNoMoreLayersThanTheMarginNeeds) {
  const Scratch scratch;
  write("job.yaml", R"(model: {base: llama3-8b, layers: 8, vocab: 1024}
cluster: {base: dgx-h100, devices: 1}
training: {seq_len: 8192, global_batch: 2, micro_batch: 1}
software.tunes: none)");
  const auto peak = [](int layers) -> double {
    return answer_of(
        fmt::format("run job.yaml --set training.recompute=full --set "
                    "training.recompute_layers={}",
                    layers))["peak_memory_gib"];
  };
  const std::string search = fmt::format("search job.yaml --set cluster.device.memory={}GiB",
                                         (peak(2) + peak(3)) / 2 / 0.95);
  EXPECT_THAT(column_of<int>(answer_of(search), "recompute_layers"), ElementsAre(3));
  EXPECT_LT(answer_of(search + " --set training.memory_margin=0")["results"][0]["recompute_layers"],
            3);
}

TEST(Search, ItsWinnerRunsFromItsConfigAndFromItsFlags) {
  const Scratch scratch;
  write("job.yaml", small_job);
  const std::string tight = " --set cluster.device.memory=16GiB";
  const Json found = answer_of("search job.yaml --out best" + tight);
  const Json& time = found["results"][0]["step_time_s"];
  EXPECT_EQ(answer_of("run best/config.yaml")["step_time_s"], time);
  write("flags.sh", found["megatron_flags"]);
  write("imported.yaml", stepcast("import flags.sh --set cluster=dgx-h100").out);
  EXPECT_EQ(answer_of("run imported.yaml")["step_time_s"], time);

  const std::string text = stepcast("search job.yaml" + tight).out;
  const std::size_t keys = text.find("training:\n");
  const std::size_t flags = text.find("Its Megatron flags:\n");
  write("pasted.yaml",
        small_job.substr(0, small_job.find("training")) + text.substr(keys, flags - keys));
  EXPECT_EQ(answer_of("run pasted.yaml")["step_time_s"], time);
  write("flags.sh", text.substr(text.find('\n', flags)));
  EXPECT_EQ(stepcast("import flags.sh --set cluster=dgx-h100").out, read("imported.yaml"));
}

TEST(Search, PrintsTheSameOnAnyNumberOfThreads) {
  const Scratch scratch;
  write("job.yaml", small_job);
  EXPECT_EQ(answer_of("search job.yaml --jobs 1"), answer_of("search job.yaml --jobs 3"));
}

TEST(Search, MarksOnlyNearTimesAsTies) {
  const Scratch scratch;
  // On this network, splitting the tensors takes many times as long.
  write("job.yaml", small_job +
                        "parallel: {pp: 1, zero: 1, sequence_parallel: true}\n"
                        "cluster.scale_up.bandwidth: 1 GB/s\nmodel.hidden: 512\nmodel.vocab: 128\n"
                        "training.micro_batch: 1\nsearch: {parallel.tp: [1, 8], "
                        "software.prefetch_layers: [1, 2]}");
  EXPECT_THAT(column_of<bool>(answer_of("search job.yaml --set training.global_batch=256"),
                              "ties_with_best"),
              ElementsAre(true, true, false, false));
}

TEST(Search, SaysHowManyDevicesWouldFit) {
  const Scratch scratch;
  // 8.03B parameters at 18 bytes are 135 GiB: more than 4 devices of 32 GiB hold, and half of 8.
  write("job.yaml", R"(model: llama3-8b
cluster: {base: dgx-h100, devices: 2, device: {memory: 32 GiB}}
training: {seq_len: 512, global_batch: 8}
software: ideal)");
  const Json answer = answer_of("search job.yaml");
  EXPECT_TRUE(answer["results"].empty());
  EXPECT_EQ(answer["devices_needed"], 8);
  EXPECT_THAT(stepcast("search job.yaml").out,
              HasSubstr("Nothing fits on 2 devices, but a layout on 8 does."));
  EXPECT_THAT(stepcast("search job.yaml --set parallel={tp:\t1,pp:\t1,zero:\t0}").out,
              HasSubstr("doubling them doesn't help"));
}

TEST(Search, RefusesWhatItCannotAnswer) {
  const Scratch scratch;
  write("job.yaml", small_job + "search:\n  training.seq_len: [1024, 2048]\n");
  EXPECT_THAT(refusal_of("search job.yaml"), HasSubstr("job.yaml:5: training.seq_len can't be"));
  write("job.yaml", small_job + "parallel: {tp: 3}");
  EXPECT_THAT(refusal_of("search job.yaml"),
              HasSubstr("tp is 3, which does not divide model.heads"));
  EXPECT_THAT(refusal_of("search job.yaml --top 0"), HasSubstr("--top is '0'"));
  write("mine/results.csv", "my,own\n");
  EXPECT_THAT(refusal_of("search job.yaml --out mine"), HasSubstr("would be lost"));
}

}  // namespace
}  // namespace stepcast::test
