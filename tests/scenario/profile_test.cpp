#include <gmock/gmock.h>

#include <nlohmann/json.hpp>
#include <set>

#include "scenario/config/presets.h"
#include "support/printers.h"
#include "support/scratch.h"
#include "workload/pipeline/stage_split.h"

namespace stepcast::test {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using Overrides = std::vector<std::string>;

const std::string ideal_llama = R"(
model: llama3-8b
cluster: {base: dgx-h100, scale_up: {latency: 0 us}, scale_out: {latency: 0 us}}
training: {seq_len: 8192, global_batch: 4}
software: ideal
)";
constexpr double activation = 8192.0 * 4096 * 2;
constexpr double logits = 8192.0 * 128'256;

double step_seconds(const Overrides& overrides) {
  return predict(ideal_llama, overrides).step_seconds;
}

TEST(Profiles, ProjectionsOfOneInputAreOneMatmul) {
  // With tp 2: (4096 + 2 x 1024) / 2 for query, key and value, and 14336 for gate and up.
  const Prediction prediction = predict(ideal_llama, {"parallel.tp=2", "software.fusion=false"});
  std::multiset<std::array<std::int64_t, 3>> shapes;
  for (const Block& block : prediction.step.program.blocks) {
    for (const Task& task : block.tasks) {
      const auto* shape = std::get_if<MatmulShape>(std::get_if<Kernel>(&task.work));
      if (shape != nullptr) shapes.insert({shape->m, shape->n, shape->k});
    }
  }
  EXPECT_EQ(shapes.size(), 3 * (4 + 1));
  for (const std::int64_t width : {3072, 14336}) {
    EXPECT_EQ(shapes.count({8192, width, 4096}), 1);
    EXPECT_EQ(shapes.count({8192, 4096, width}), 1);
    EXPECT_EQ(shapes.count({width, 4096, 8192}), 1);
  }
}

TEST(Profiles, BackwardHidesItsAllReducesBehindWeightGradients) {
  // Two of a layer's four, and the head's one. Each takes the activation at 450 GB/s.
  const double saved = step_seconds({"parallel.tp=2"}) -
                       step_seconds({"parallel.tp=2", "software.tp_hiding.without=backward"});
  EXPECT_NEAR(saved, 4 * (2 * 32 + 1) * activation / 450e9, 1e-8);
}

TEST(Profiles, AScatteredSendCarriesAPartAndIsGathered) {
  const Prediction prediction =
      predict(ideal_llama, {"parallel.tp=8", "parallel.pp=2", "software.pp_scatter=true"});
  std::map<std::string, double> bytes;
  for (const CommunicationTotal& total : communication_totals(prediction.step.program, 0))
    bytes[total.axis + " " + std::string(name_of(total.kind))] =
        static_cast<double>(total.bytes.count());
  EXPECT_EQ(bytes.at("pp send"), 4 * activation / 8);
  EXPECT_EQ(bytes.at("tp all_gather"), 4 * activation);
}

TEST(Profiles, TheLossCostsItsSweepsOverTheLogits) {
  // Against one kernel on bf16: the cast moves 6 bytes a logit, and each pass reads 2 more.
  // Unfused, forward makes 7 more sweeps of 4.
  const double fused = step_seconds({"software.loss=fused"});
  EXPECT_NEAR(step_seconds({}) - fused, 4 * logits * (6 + 2 + 2) / 3350e9, 1e-8);
  EXPECT_NEAR(step_seconds({"software.loss=unfused"}) - step_seconds({}), 4 * logits * 28 / 3350e9,
              1e-8);
}

TEST(Profiles, BufferedGradientsTakeTwoMoreBytesAParameter) {
  const Prediction prediction = predict(ideal_llama, {"software.gradient_accumulation=buffered"});
  EXPECT_EQ(prediction.overall.memory.live.use[MemoryKind::gradients], Bytes(6) * 8'030'261'248);
}

TEST(Profiles, SplittingByWeightsFillsEachShareInTurn) {
  // 16 layers, and a head worth 4. A third of 20 is reached by 7 layers, and two thirds by 14.
  std::vector<std::int64_t> weights(16, 1);
  weights.push_back(4);
  EXPECT_THAT(split_by_weights(3, weights), ElementsAre(7, 7, 2));
  EXPECT_THAT(split_by_weights(4, weights), ElementsAre(5, 5, 5, 1));
  // A large head leaves no inner chunk empty.
  EXPECT_THAT(split_by_weights(4, {1, 1, 1, 1, 100}), ElementsAre(2, 1, 1, 0));
}

TEST(Profiles, TheHostDelaysEachStepAndEachPassThatItCannotRunAheadOf) {
  EXPECT_NEAR(step_seconds({"software.step_overhead=7 ms"}) - step_seconds({}), 7e-3, 1e-9);
  // Without a pipeline only the first pass waits. In a blocking one, of one micro-batch, all four
  // do.
  EXPECT_NEAR(step_seconds({"software.pass_overhead=1 ms"}) - step_seconds({}), 1e-3, 1e-9);
  EXPECT_NEAR(
      step_seconds({"software.pass_overhead=1 ms", "parallel.pp=2", "training.global_batch=1"}) -
          step_seconds({"parallel.pp=2", "training.global_batch=1"}),
      3e-3, 1e-9);
}

TEST(Profiles, TheAllocatorKeepsSpareBlocks) {
  // The largest passing tensor is the fp32 logits, of which a tp rank has half.
  const PeakMemory peak =
      predict(ideal_llama,
              {"parallel.tp=2", "parallel.sequence_parallel=true", "software.tp_overlap=true",
               "software.allocator_spare_blocks=3", "software.allocator_tp_buffers=5"})
          .overall.memory;
  EXPECT_EQ((peak.reserved - peak.live.use.total()).count(), 3 * logits * 4 / 2 + 5 * activation);
}

TEST(Profiles, AJobRunsAtItsSlowestDevice) {
  // The expected largest of 100 normal draws is 2.508 deviations above the mean (Harter, 1961).
  const auto rate = [](const char* devices) {
    return scenario_of(ideal_llama, {"software=megatron", "cluster.device.speed_spread=0.1",
                                     "training.global_batch=100", devices})
        .device.rates.sustained_rate;
  };
  EXPECT_NEAR(rate("cluster.devices=1") / rate("cluster.devices=100"), 1.2508, 0.002);
}

TEST(Profiles, ARackIsFilledOnlyAsFarAsGroupsStayWhole) {
  const auto used = [](const char* dp, const char* tp) {
    return scenario_of(ideal_llama, {"cluster=gb200-nvl72", "training.global_batch=2520e3", dp, tp})
        .interconnect.fabric.domain_size;
  };
  EXPECT_EQ(used("parallel.dp=16", "parallel.tp=8"), 64);
  EXPECT_EQ(used("parallel.dp=18", "parallel.tp=8"), 72);
  EXPECT_EQ(used("parallel.dp=8", "parallel.tp=8"), 72);
  EXPECT_EQ(used("parallel.dp=10", "parallel.tp=8"), 72);  // Whole groups would idle 32.
}

TEST(Profiles, EverySettingWorksInEveryProfile) {
  const std::string job =
      "model: {base: llama3-8b, layers: 8}\ncluster: {base: dgx-a100, devices: 16}\n"
      "training: {seq_len: 8192, global_batch: 32}\nparallel: {tp: 4, pp: 2}\n";
  for (const std::string& profile : preset_names("software")) {
    const auto with = [&](const char* first, const char* second = "name=x") {
      return predict(job, {"software=" + profile, first, second});
    };
    const Prediction flash = with("software.attention=flash");
    const Prediction unfused = with("software.attention=unfused");
    EXPECT_LT(flash.step_seconds, unfused.step_seconds) << profile;
    EXPECT_LT(flash.overall.memory.total, unfused.overall.memory.total) << profile;
    EXPECT_LT(with("training.recompute=none").step_seconds,
              with("training.recompute=full").step_seconds)
        << profile;
    EXPECT_LT(with("software.tp_overlap=true").overall.times.exposed_comm,
              with("software.tp_overlap=false").overall.times.exposed_comm)
        << profile;
    EXPECT_LT(with("parallel.sequence_parallel=true").overall.memory.total,
              with("parallel.sequence_parallel=false").overall.memory.total)
        << profile;
    EXPECT_LT(with("parallel.virtual_stages=2").overall.times.bubble,
              with("parallel.virtual_stages=1").overall.times.bubble)
        << profile;
  }
}

TEST(ErrorEstimate, SaysWhatAPredictionRestsOn) {
  const auto result = [](const std::string& flags) {
    return nlohmann::json::parse(stepcast("run llama3-8b --format json " + flags).out);
  };
  for (const auto& [flags, evidence] : std::map<std::string, std::string>{
           {"--set cluster=dgx-h100", "runs"},
           {"--set cluster=dgx-h100 --set cluster.device.memory=94GiB", "runs"},
           {"--set cluster=dgx-b300", "device"},
           {"--set cluster=dgx-b200 --set software=fsdp", "device"},
           {"--set cluster=dgx-h100 --set cluster.device.flops.bf16=2PFLOP/s", "none"},
           {"--set cluster=mi300x", "runs"},
           {"--set cluster=tpu-v5p --set software=megatron", "device"},
           {"--set cluster=gaudi3", "none"},
           {"--set cluster=dgx-h100 --set software=deepspeed", "device"},
           {"--set software=ideal", "ideal"}}) {
    EXPECT_EQ(result(flags)["evidence"], evidence) << flags;
  }
  const auto stated = result(
      "--set cluster=hgx-h20 --set software.range.none=1 --set software.range.runs=[H100=0.1]");
  EXPECT_DOUBLE_EQ(stated["step_time_high_s"].get<double>(),
                   2 * stated["step_time_s"].get<double>());
  EXPECT_DOUBLE_EQ(stated["step_time_low_s"].get<double>(),
                   0.5 * stated["step_time_s"].get<double>());
  EXPECT_THAT(stepcast("run llama3-8b --set cluster=hgx-h20").out,
              HasSubstr("NO MEASUREMENTS of H20"));
  EXPECT_THAT(stepcast("run llama3-8b --set software.range.runs=wide").err,
              HasSubstr("has the item 'wide'"));
}

}  // namespace
}  // namespace stepcast::test
