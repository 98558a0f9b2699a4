// What a model from sheets computes, sends and holds.

#include <fmt/format.h>

#include "support/property.h"
#include "support/small_sheets.h"

namespace stepcast::test {
namespace {

using nlohmann::json;
using testing::HasSubstr;
using Counts = std::map<std::string, std::pair<int, int>>;

const std::string example_sheet = STEPCAST_SOURCE_DIR "/configs/sheets/parallel-block.yml";

/// Count and bytes, by "AXIS KIND".
Counts collectives_of(const json& answer) {
  Counts counts;
  for (const json& row : answer.at("collectives")) {
    counts[fmt::format("{} {}", row.at("axis").get<std::string>(),
                       row.at("kind").get<std::string>())] = {row.at("count"), row.at("bytes")};
  }
  return counts;
}

double bytes_in(const json& gib) { return gib.get<double>() * (1 << 30); }

TEST(Sheets, GatherOnceAPassForAllConsumers) {
  for (const std::string& rows : {forward_rows, forward_rows + backward_rows}) {
    const Scratch scratch;
    write_sheet_job(rows);
    const json answer = answer_of("run job.yaml --set parallel.tp=2");
    // A layer gathers `normed` in each pass and dy once, and scatters `down` and d_normed, each of
    // 128 bytes. The two ends' weights, of 128 elements, saw only a part of the tokens.
    EXPECT_EQ(collectives_of(answer), (Counts{{"tp all_gather", {6, 6 * 128}},
                                              {"tp reduce_scatter", {4, 4 * 128}},
                                              {"tp all_reduce", {2, 2 * 128 * 4}}}));
    EXPECT_EQ(answer["parameters"], 2 * 768 + 2 * 128);
    // 8 tokens meet each weight three times, and the embedding's twice.
    EXPECT_EQ(answer["model_flops"], 2 * 8 * (3 * (2 * 768 + 128) + 2 * 128));
    EXPECT_EQ(answer["sequence_parallel"], true);
  }
}

TEST(Sheets, DerivedGradientsCostWhatWrittenOnesDo) {
  const Scratch scratch;
  for (const auto& [tp, pp] : {std::pair{1, 1}, {2, 1}, {2, 3}, {4, 4}}) {
    const std::string flags = fmt::format(
        "job.yaml --compat stg-2024 --set parallel.tp={} --set parallel.pp={} --set parallel.dp=2 "
        "--set training.global_batch=4",
        tp, pp);
    const auto totals = [&](const std::string& rows) {
      write_sheet_job(rows);
      std::vector<TraceTotals> all = generated_totals(flags);
      // The derived gradient of a norm also reads its input.
      for (TraceTotals& rank : all) rank.erase("tensor_size");
      return all;
    };
    EXPECT_EQ(totals(forward_rows), totals(forward_rows + backward_rows)) << flags;
  }
}

TEST(Sheets, AWeightThatIsUsedTwiceGetsTheSumOfItsGradients) {
  const Scratch scratch;
  write_sheet_job(
      replaced(replaced(forward_rows, "w_gate,Y", "#"), "normed,w_gate", "normed,w_up"));
  // The sum is in fp32, for which this device has no rate.
  write("device.yaml", "{memory: 1 GiB, memory_bandwidth: 1 TB/s, flops: {bf16: 1 TFLOP/s}}");
  const json answer = answer_of("run job.yaml --set parallel.dp=2 --set training.global_batch=4",
                                {"--set", "cluster.device=device.yaml"});
  EXPECT_EQ(collectives_of(answer).at("dp all_reduce").second, (2 * 512 + 256) * 4);
}

TEST(Sheets, LinkAsIn2024WithALoss) {
  const Scratch scratch;
  write_sheet_job();
  std::filesystem::remove("mlp/layer.csv");
  const auto source = [](const char* id) {
    return fmt::format("{},N,,,T,,\"Batch, Seq, Dmodel\",1\n", id);
  };
  const auto step = [](const char* id, const char* from, int cost, const char* width = "Dmodel") {
    return fmt::format("{},N,{},,E,{},\"Batch, Seq, {}\",1\n", id, from, cost, width);
  };
  const std::string attention =
      sheet_header + source("x") + step("k", "x", 1) + step("norm", "k", 1);
  write("mlp/multi_head_attention.csv", attention + source("d_norm") + step("d_x", "d_norm", 10));
  write("mlp/feed_forward_network.csv", sheet_header + source("x0") + step("norm", "x0", 100) +
                                            source("dnorm") + step("dx0", "dnorm", 1000));
  write("mlp/loss.csv", sheet_header + replaced(source("y"), "Dmodel", "Dvocal") +
                            step("loss", "y", 5000, "Dvocal"));
  const std::string flags = "job.yaml --compat stg-2024 --set model.layers=1";
  // The ends have 3 matmuls and an update each, and the loss runs both ways on 128 elements.
  constexpr int ends = 2 * (3 * 1024 + 128) + 2 * 5000 * 128;
  EXPECT_EQ(generated_totals(flags)[0].at("num_ops"), ends + 1112 * 64);

  write("mlp/multi_head_attention.csv", attention);
  EXPECT_EQ(generated_totals(flags)[0].at("num_ops"), ends + 204 * 64);
  EXPECT_THAT(stepcast("run job.yaml").err,
              HasSubstr("multi_head_attention.csv: it has no backward rows"));

  // Attention that hands out its keys is for prefill, and both layers keep them.
  const double without =
      bytes_in(answer_of("run job.yaml --set training.forward_only=true")["peak_allocated_gib"]);
  write("mlp/multi_head_attention.json", R"({"out_tensors": ["norm", "k"]})");
  // But not while another sheet has backward rows.
  EXPECT_GT(answer_of("run job.yaml")["stages"][0]["optimizer_gib"], 0);
  write("mlp/feed_forward_network.csv", sheet_header + source("x0") + step("norm", "x0", 100));
  EXPECT_NEAR(bytes_in(answer_of("run job.yaml")["peak_allocated_gib"]), without + 2 * 128, 0.01);
}

TEST(Sheets, ShardedWeightsAreGatheredInEachPass) {
  const Scratch scratch;
  write_sheet_job(replaced(forward_rows, R"(T,,"Dmodel, Dff/tp")", R"(T,,"Dmodel/dp, Dff/tp")"));
  // w_up has 256 elements. The other weights have 2 x 512 + 256 in all, in four buckets.
  EXPECT_EQ(
      collectives_of(answer_of("run job.yaml --set parallel.dp=2 --set training.global_batch=4")),
      (Counts{{"dp all_gather", {4, 4 * 256 * 2}},
              {"dp reduce_scatter", {2, 2 * 256 * 4}},
              {"dp all_reduce", {4, 1280 * 4}}}));
  EXPECT_THAT(refusal_of("run job.yaml --set parallel.pp=2 --set parallel.schedule=dualpipe --set "
                         "training.global_batch=8"),
              HasSubstr("not modelled with sheets that shard their weights"));
}

TEST(Sheets, MovingAnAxisIsAnAllToAll) {
  const Scratch scratch;
  write_sheet_job(R"csv(x,N,,,T,,"Batch/dp, Seq/tp, Dmodel",1
y,N,x,,E,1,"Batch/dp, Seq, Dmodel/tp",1
)csv");
  // There and back in both passes of both layers, of a rank's 32 elements.
  EXPECT_EQ(collectives_of(answer_of("run job.yaml --set parallel.tp=2")).at("tp all_to_all"),
            std::pair(8, 8 * 64));
}

TEST(Sheets, EveryOperatorHasItsCost) {
  const Scratch scratch;
  write_sheet_job(
      R"csv(y,N,squared,,CUSTOM,Batch*Seq*Seq,"Batch, Seq, Dmodel",1,"Batch, Seq, Dmodel",1,,"{""data_deps"": [""x""]}"
x@0,N,,,T,,"Batch, Seq, Dmodel",1
same,N,x,,I,,"Batch, Seq, Dmodel",1
joined,N,x,same,C,1,"Batch, Seq, Dmodel",1,"Batch, Seq, Dmodel",1
wide,N,joined,,B,2*3,"Batch, 2*Seq, Dmodel",1
flat,N,wide,,R,,"Batch, 2*Seq, 3*Dmodel",1,"Batch, Seq, 6*Dmodel",1
cut,N,flat,,SLICE,2:Dmodel,"Batch, Seq, 6*Dmodel",1
mask,N,,,S,,"Batch, Seq, Dmodel",1
masked,N,cut,mask,E2,2,"Batch, Seq, Dmodel",1,"Batch, Seq, Dmodel",1
half,N,masked,,E,0.5,"Batch, Seq, Dmodel",1
squared,N,half,half,M,"bsm,bsm->bsm","Batch, Seq, Dmodel",1,"Batch, Seq, Dmodel",1
)csv");
  const std::string flags = "job.yaml --set model.layers=1 --set training.forward_only=true";
  // In units of 64 elements: C 2, B 6, R 6, SLICE 1, E2 2, E 1/2, M 1 and CUSTOM 1/2.
  constexpr int layer = 19 * 64;
  EXPECT_EQ(generated_totals(flags + " --compat stg-2024")[0].at("num_ops"), layer + 2 * 1024);
  EXPECT_EQ(generated_totals(flags)[0].at("num_ops"), layer + 2 * 2 * 1024);
  // Backward, over the inputs' sizes: CUSTOM twice its 1/2, M 2, E 1/2, E2 2 (the mask has no
  // gradient), SLICE 6, R 6, B 2, C 2, and 3 for summing gradients. Each end also updates 128
  // weights.
  EXPECT_EQ(generated_totals("job.yaml --set model.layers=1 --compat stg-2024")[0].at("num_ops"),
            layer + 49 * 32 + 2 * (3 * 1024 + 128));
}

TEST(Sheets, InferenceRunsForwardAndKeepsItsCache) {
  const Scratch scratch;
  write_sheet_job(
      replaced(forward_rows, "normed,N,x,,E,3,", R"(past,N,,,T,,"Batch/dp, Seq/tp, Dmodel",1
normed,N,x,past,E2,3,"Batch/dp, Seq/tp, Dmodel",1,)"));
  std::filesystem::rename("mlp", "decoding");
  const std::string run = "run job.yaml --set model.sheets=decoding --set parallel.pp=2";
  const json answer = answer_of(run + " --set training.global_batch=6");
  EXPECT_EQ(answer["model_flops"], 2 * 24 * (2 * 768 + 2 * 128));
  EXPECT_EQ(collectives_of(answer), (Counts{{"pp send", {3, 3 * 128}}}));
  const json& stage = answer["stages"][0];
  EXPECT_EQ(bytes_in(stage["gradients_gib"]) + bytes_in(stage["optimizer_gib"]), 0);
  // Each further micro-batch adds 128 bytes of `past` to the stage's one layer.
  const json more = answer_of(run + " --set training.global_batch=16");
  EXPECT_NEAR(
      bytes_in(more["stages"][0]["peak_allocated_gib"]) - bytes_in(stage["peak_allocated_gib"]),
      5 * 128, 0.01);
  EXPECT_THAT(refusal_of(run + " --set training.recompute=full"),
              HasSubstr("nothing runs backward"));
  EXPECT_GT(answer_of(run + " --set training.forward_only=false")["stages"][0]["optimizer_gib"], 0);
}

TEST(Sheets, AFoldersNameNeverDropsBackwardRows) {
  // 8 tokens meet each weight once, or three times and the embedding's twice.
  constexpr int forward = 2 * 8 * (2 * 768 + 2 * 128);
  constexpr int training = 2 * 8 * (3 * (2 * 768 + 128) + 2 * 128);
  const std::vector<std::tuple<std::string, std::string, int, std::string>> cases{
      {"decoder_block", "", training, ""},
      {"decoder_block", backward_rows, training, ""},
      {"decoding", backward_rows, training, "there are backward rows, so the model is trained"},
      {"prefill", "", forward, "named prefill, so the model runs forward only"},
      {"Decode", "", forward, "named Decode, so the model runs forward only"}};
  for (const auto& [folder, rows, flops, warning] : cases) {
    const Scratch scratch;
    write_sheet_job(forward_rows + rows);
    std::filesystem::rename("mlp", folder);
    write("job.yaml", replaced(sheet_job, "mlp", folder));
    EXPECT_EQ(answer_of("run job.yaml")["model_flops"], flops) << folder;
    for (const char* command : {"run job.yaml", "sweep job.yaml --set sweep.parallel.tp=[1,2]",
                                "generate job.yaml --output_dir o --output_name w"}) {
      const std::string said = stepcast(command).err;
      EXPECT_THAT(said, HasSubstr(warning));
      EXPECT_EQ(said.find("forward_only") == std::string::npos, warning.empty()) << said;
    }
    EXPECT_EQ(stepcast("run job.yaml --set training.forward_only=true").err, "");
  }
}

TEST(Sheets, AFrozenWeightHasNoGradientToCount) {
  const Scratch scratch;
  for (const std::string& rows : {std::string(), replaced(backward_rows, "dw_up,N", "#")}) {
    write_sheet_job(replaced(forward_rows, "w_up,Y", "w_up,N") + rows);
    const json answer = answer_of("run job.yaml");
    // 8 tokens meet w_up and the embedding's weight twice, and the others three times.
    EXPECT_EQ(answer["model_flops"], 2 * 8 * (2 * (2 * 256 + 3 * 512) + 3 * 128 + 2 * 128));
    EXPECT_EQ(answer["parameters"], 2 * 512 + 2 * 128);
  }
}

TEST(Sheets, ExpertParallelismKeepsTheWork) {
  const Scratch scratch;
  write_expert_sheets();
  const std::string run =
      "run job.yaml --set model.experts=4 --set model.top_k=2 --set parallel.dp=4 --set "
      "training.global_batch=8 --set parallel.ep=";
  for (const std::string ep : {"1", "2", "4"}) {
    const json answer = answer_of(run + ep);
    EXPECT_EQ(answer["parameters"], 2 * 4 * 64 + 2 * 128);
    // Each of 32 tokens meets 2 experts of 64 weights in both layers.
    EXPECT_EQ(answer["model_flops"], 2 * 32 * (3 * (2 * 2 * 64 + 128) + 2 * 128));
    const Counts counts = collectives_of(answer);
    EXPECT_FALSE(counts.contains("ep all_reduce"));
    if (ep != "1") {
      EXPECT_EQ(counts.at("ep all_to_all"), std::pair(8, 8 * 2 * 128));
    }
    EXPECT_EQ(stepcast(run + ep).err.find("repeats the attention") == std::string::npos, ep == "1");
    EXPECT_EQ(answer_of(run + ep + " --no-fold --no-reuse"), answer);
  }
}

TEST(Sheets, AnyLayoutFreesWhatItTakesAndFoldsExactly) {
  for_all([] {
    const Scratch scratch;
    write_sheet_job(draw_flag() ? forward_rows : forward_rows + backward_rows);
    const int zero = draw(0, 3);
    std::vector<std::string> schedules{"gpipe", "1f1b", "zb-1p", "zb-v"};
    if (zero < 2) schedules.emplace_back("dualpipe");
    const std::vector<std::string> overrides{
        "cluster.devices=8",
        "model={layers: 4, hidden: 16, heads: 2, vocab: 16}",
        "training={seq_len: 8, global_batch: 32, micro_batch: 2}",
        "software=" + draw_from<std::string>({"ideal", "megatron", "fsdp", "nanotron"}),
        fmt::format("parallel={{tp: {}, sp: {}, pp: 2, zero: {}, schedule: {}}}", draw(1, 2),
                    draw(1, 2), zero, draw_from(schedules)),
        draw_flag() ? "training.recompute=full" : "training.recompute=none",
        draw_flag() ? "software.tp_overlap=true" : "software.tp_overlap=false"};
    const Scenario scenario =
        read_scenario(load_settings(draw_flag() ? example_sheet : "job.yaml", overrides));
    const Prediction prediction = simulate(scenario);
    const Program& program = prediction.step.program;
    for (int stage = 0; stage < 2; ++stage) {
      const std::vector<std::int64_t> counts = program.block_counts(stage);
      Bytes left;
      for (int block = 0; block < length(counts); ++block) {
        for (const Task& task : program.blocks[block].tasks)
          left += (task.acquires - task.releases).total() * counts[block];
      }
      RC_ASSERT(left.count() == 0);
    }
    RC_ASSERT(simulate(scenario, {.fold = false, .reuse = false}).step_seconds ==
              prediction.step_seconds);
  });
}

TEST(Sheets, TheExampleRunsSweepsAndReplays) {
  const Scratch scratch;
  const json answer = answer_of("run --out first", {example_sheet});
  // A layer has 4 + 2 x 4 squares of the hidden size.
  EXPECT_EQ(answer["parameters"], std::int64_t{16} * 12 * 4096 * 4096 + 2 * 32000 * 4096);
  EXPECT_EQ(answer_of("run first/config.yaml"), answer);
  const json sweep = answer_of("sweep --set sweep.parallel.tp=[2,4]", {example_sheet});
  EXPECT_EQ(sweep["results"][1]["step_time_s"], answer["step_time_s"]);
  answer_of("generate --output_dir out --output_name w", {example_sheet});
  const double step = answer["step_time_s"];
  EXPECT_NEAR(answer_of("replay --workload-configuration=out/w --cluster dgx-h100")["step_time_s"],
              step, step / 100);
}

TEST(Sheets, DecodingTakesOneTokenOfEachSequence) {
  const Scratch scratch;
  write_sheet_job();
  for (const char* file : {"mlp/embedding.csv", "mlp/layer.csv"}) {
    std::string rows = read(file);
    while (rows.find("Seq") != std::string::npos) rows = replaced(rows, "Seq", "1");
    write(file, rows);
  }
  const json answer = answer_of("run job.yaml --set training.forward_only=true");
  EXPECT_NEAR(answer["tokens_per_s"].get<double>() * answer["step_time_s"].get<double>(), 2, 1e-6);
}

TEST(Sheets, ASweepIsNotResumedAfterTheyChange) {
  const Scratch scratch;
  write_sheet_job();
  const std::string sweep = "sweep job.yaml --set sweep.parallel.tp=[1,2] --out rows";
  EXPECT_EQ(stepcast(sweep).status, 0);
  EXPECT_EQ(stepcast(sweep).status, 0);
  write_sheet_job(replaced(forward_rows, ",E,3,", ",E,4,"));
  EXPECT_THAT(refusal_of(sweep), HasSubstr("the results of another config"));
}

TEST(Sheets, FsdpStandsForDpUnderZero3) {
  const Scratch scratch;
  write_sheet_job(replaced(forward_rows, R"(T,,"Dmodel, Dff/tp")", R"(T,,"Dmodel/fsdp, Dff/tp")"));
  const std::string graph = "graph job.yaml --set parallel.dp=2 --set training.global_batch=4";
  EXPECT_THAT(stepcast(graph).out, HasSubstr("w_up\\nbf16 [Dmodel 8, Dff 32]"));
  EXPECT_THAT(stepcast(graph + " --set parallel.zero=3").out,
              HasSubstr("w_up\\nbf16 [Dmodel/dp 4, Dff 32]\\n"));
}

}  // namespace
}  // namespace stepcast::test
