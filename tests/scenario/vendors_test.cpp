// What differs in kind between vendors' devices, networks and software.

#include <gmock/gmock.h>

#include <cmath>

#include <set>
#include "scenario/config/presets.h"
#include "support/json_results.h"
#include "topology/lattice.h"

namespace stepcast::test {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;

const std::string job_without_cluster =
    "model: {base: llama3-8b, layers: 4}\ntraining: {seq_len: 2048, global_batch: 16}\n";

std::string software_of(const std::string& yaml, const std::vector<std::string>& changes = {}) {
  return scenario_of(yaml, changes).settings.text("software.name");
}

Bytes memory_of(MemoryKind kind, const std::vector<std::string>& changes) {
  return predict(small_job, changes).stages.front().memory.live.use[kind];
}

TEST(Vendors, AConfigWithoutSoftwareGetsItsClusters) {
  EXPECT_EQ(software_of(small_job), "megatron");
  EXPECT_EQ(software_of(small_job, {"cluster.base=tpu-v6e"}), "maxtext");
  EXPECT_EQ(software_of(small_job, {"cluster.base=trn2", "software.attention=unfused"}), "neuronx");
  EXPECT_EQ(software_of(small_job, {"cluster.base=mi355x", "software=fsdp"}), "fsdp");
  // A resolved config has no base, and keeps its own software.
  const Scenario stored = scenario_of(small_job, {"cluster.base=tpu-v6e", "software=megatron"});
  EXPECT_FALSE(scenario_of(stored.settings.to_yaml()).job.framework.compiles_step);
  EXPECT_THAT(refusal_of("run llama3-8b --set cluster.software=jax"), HasSubstr("no preset"));
}

TEST(Vendors, EachEntryOfAComparisonRunsItsOwnSoftware) {
  const Scratch scratch;
  write("job.yaml", small_job +
                        "parallel: {tp: 1, pp: 1}\ncompare: [{base: mi355x}, {base: tpu-v5p}, "
                        "{base: dgx-h100}]\n");
  std::set<std::string> used;
  const nlohmann::json answer = answer_of("compare job.yaml --set training.tokens=1B");
  for (const nlohmann::json& row : answer["results"])
    used.insert(row["software"].get<std::string>());
  EXPECT_THAT(used, ElementsAre("maxtext", "megatron", "megatron-rocm"));
}

TEST(Vendors, EveryPresetsResolvedConfigGivesTheSameStep) {
  for (const std::string& cluster : preset_names("clusters")) {
    if (cluster == "dgx-v100") continue;
    const Scenario scenario = scenario_of(small_job, {"cluster.base=" + cluster});
    EXPECT_EQ(predict(scenario.settings.to_yaml()).step_seconds, simulate(scenario).step_seconds)
        << cluster;
  }
}

TEST(Power, ALimitSlowsArithmeticAndSetsTheEnergy) {
  const Scenario rated = scenario_of(small_job);
  const Scenario capped = scenario_of(small_job, {"cluster.device.power_limit=350W"});
  EXPECT_NEAR(capped.device.rates.sustained_rate / rated.device.rates.sustained_rate, 0.678, 1e-3);
  EXPECT_NEAR(capped.device.rates.attention_efficiency / rated.device.rates.attention_efficiency,
              0.678, 1e-3);
  EXPECT_EQ(capped.device.rates.stream_efficiency, rated.device.rates.stream_efficiency);
  EXPECT_EQ(capped.watts, 350);
  EXPECT_THAT(refusal_of("run llama3-8b --set cluster.device.power_limit=900W"),
              HasSubstr("rated for only 700 W"));
  EXPECT_THAT(refusal_of("run llama3-8b --set cluster=tpu-v5p --set cluster.device.power_limit=9W"),
              HasSubstr("Add cluster.device.power"));
}

TEST(Power, ADataSheetSustainsWhatItsPowerAllows) {
  const auto of = [](const std::string& sheet, const char* key) {
    return scenario_of(job_without_cluster +
                       "cluster: {device: {memory: 1 TiB, memory_bandwidth: 8 TB/s, " + sheet +
                       "}}")
        .settings.number(std::string("cluster.device.") + key);
  };
  const std::string twice = "flops: {bf16: 1978 TFLOP/s}";
  // Half the H100's watts for each FLOP leave 0.678 of its 0.8, and more than its own earn nothing.
  EXPECT_NEAR(of(twice + ", power: 700 W", "sustained_rate"), 0.543, 1e-3);
  EXPECT_EQ(of(twice + ", power: 5000 W", "sustained_rate"), 0.8);
  EXPECT_EQ(of("flops: {bf16: 1248 TFLOP/s}", "flash2_speed"), 0.5);

  const Settings h100 = scenario_of(small_job).settings;
  const std::string related = twice + ", power: 700 W, like: h100";
  EXPECT_EQ(of(related, "matmul_startup"), h100.number("cluster.device.matmul_startup"));
  EXPECT_NEAR(of(related, "sustained_rate") / h100.number("cluster.device.sustained_rate"), 0.678,
              2e-3);
  EXPECT_EQ(of(related + ", sustained_rate: 0.9", "sustained_rate"), 0.9);
}

TEST(MatrixUnits, PadTheWeightsAndWhatScoresSumOver) {
  const auto micros = [](const Kernel& kernel, int unit) {
    const Device device{.memory_bandwidth = 1000_GBps,
                        .peak = {{DataType::bf16, {1e12}}},
                        .rates = {.matrix_unit = unit}};
    return 1e6 * in_seconds(kernel_time(kernel, device));
  };
  EXPECT_NEAR(micros(MatmulShape{1, 1000, 300, 100}, 256), 2 * 1000 * 512 * 256 / 1e6, 1e-3);
  // 128 x 128 scores, which sum over 256 in place of 128, and then values of 128.
  const AttentionShape attention{
      .queries = 128, .keys = 128, .head_dim = 128, .value_dim = 128, .visible = 1};
  EXPECT_NEAR(micros(attention, 256), 2 * 128 * 128 * (256 + 128) / 1e6, 1e-3);
}

TEST(MatrixUnits, TilesAreTheDevicesOwn) {
  const Tiles tiles =
      scenario_of(small_job, {"cluster.device.tiles=[64x64, 256 X 192]"}).device.rates.tiles;
  ASSERT_EQ(tiles.size(), 2);
  EXPECT_EQ(tiles.front().columns, 192);
  for (const std::string bad : {"256", "0x64", "axb"})
    EXPECT_THAT(refusal_of("run llama3-8b --set cluster.device.tiles=" + bad),
                HasSubstr("cluster.device.tiles"));
}

TEST(Tori, WrapOnlyAlongWholeSides) {
  const Lattice slice({8, 16}, true, 16);
  EXPECT_EQ(slice.neighbour(7, 0), std::nullopt);
  EXPECT_EQ(slice.neighbour(15 * 8, 2), 0);
  EXPECT_EQ(slice.route(0, 7, 1_us).latency, 7_us);
  EXPECT_THAT(balanced_shape(192, 3, 4), ElementsAre(4, 4, 12));
  EXPECT_THAT(balanced_shape(32, 3, 4), ElementsAre(2, 4, 4));
}

TEST(Tori, XlaUsesEveryLinkAndSendsOnlyAChipsPartBetweenSlices) {
  const auto seconds = [](const std::string& more) {
    return answer_of(
               "collective llama3-8b --kind all_reduce --bytes 900GB --set cluster=tpu-v5p --set "
               "software.peak_rates=true --set cluster.scale_up.size=64 " +
               more)["time_s"]
        .get<double>();
  };
  EXPECT_NEAR(seconds("--ranks 64 --set cluster.devices=64") / (2 * 900 * 63 / 64.0 / 540), 1,
              0.02);
  // With a slow NIC, each of two slices' chips sends half its 64th there, and half back.
  EXPECT_NEAR(seconds("--ranks 128 --set cluster.devices=128 --set training.global_batch=128 --set "
                      "cluster.scale_out.bandwidth=1GB/s") /
                  (900 / 64.0),
              1, 0.02);
}

TEST(Xla, ACompiledStepLaunchesNothing) {
  const auto step = [](const char* cost) {
    return predict(small_job, {"software=maxtext", cost}).step_seconds;
  };
  EXPECT_EQ(step("software.launch_cost=1ms"), step("software.launch_cost=1us"));
}

TEST(Xla, TheLogitsGradientIsNeverStored) {
  const auto peak = [](const char* compiled) {
    return predict(small_job,
                   {"software=maxtext", "software.compile=true", "training.seq_len=32768",
                    "training.recompute=full", "model.layers=1", compiled})
        .overall.memory.live.use.total();
  };
  // What is left of the gap is the weight's gradient, which the first peak comes before.
  const double gradient = 32768.0 * 128256 * 2 / 0x1p30;
  EXPECT_NEAR(in_gib(peak("software.compiles_step=false") - peak("software.compiles_step=true")),
              gradient, 1.3);
}

TEST(DeepSpeed, AllReducesItsGradientsThroughItsBuffers) {
  const auto sent = [](const char* zero) {
    std::set<CollectiveKind> found;
    const Prediction prediction = predict(small_job, {"software=deepspeed", zero});
    for (const CommunicationTotal& total : communication_totals(prediction.step.program, 0)) {
      if (total.bytes > 1_MiB) found.insert(total.kind);
    }
    return found;
  };
  using enum CollectiveKind;
  EXPECT_EQ(sent("parallel.zero=2"), (std::set{all_reduce, all_gather}));
  EXPECT_EQ(sent("parallel.zero=3"), (std::set{reduce_scatter, all_gather}));
  for (const auto& [zero, buffers] : {std::pair{"parallel.zero=2", 2}, {"parallel.zero=3", 1}}) {
    EXPECT_EQ(memory_of(MemoryKind::gradients, {"software=deepspeed", zero}) -
                  memory_of(MemoryKind::gradients,
                            {"software=deepspeed", zero, "software.gradient_buffer=0"}),
              1000_MB * buffers);
  }
  EXPECT_EQ(stepcast("verify llama3-8b --set software=deepspeed --set parallel.zero=2").status, 0);
}

TEST(Fsdp2, InAPipelineItKeepsItsWeightsGathered) {
  const auto step = [](const char* zero) {
    return predict(small_job, {"software=torchtitan", "parallel.pp=2", zero});
  };
  const Prediction sharded = step("parallel.zero=3");
  // Two layers of 218,112,000 and the embedding, in bf16.
  EXPECT_EQ(sharded.stages.front().memory.live.use[MemoryKind::weights],
            Bytes(2) * (2 * 218'112'000 + 128'256 * 4096));
  EXPECT_EQ(sharded.step_seconds, step("parallel.zero=1").step_seconds);
}

TEST(Recomputation, StopsEarlyUnlessItIsMegatrons) {
  const auto seconds = [](const char* unread) {
    return predict(small_job,
                   {"software=ideal", "cluster.devices=1", "training.recompute=full", unread})
        .step_seconds;
  };
  // The down projection of 16 sequences in 4 layers.
  EXPECT_NEAR(
      seconds("software.recomputes_unread=true") - seconds("software.recomputes_unread=false"),
      2.0 * 16 * 2048 * 4096 * 14336 * 4 / 989e12, 1e-6);
}

TEST(Hosts, AllWaitForTheLatest) {
  const auto wait = [](const char* devices) {
    const auto step = [&](const char* jitter) {
      return predict(small_job, {devices, "software=ideal", jitter}).step_seconds;
    };
    return step("software.host_jitter=12ms") - step("software.host_jitter=0ms");
  };
  EXPECT_NEAR(wait("cluster.devices=1"), 0.012, 1e-9);
  EXPECT_NEAR(wait("cluster.devices=4"), 0.012 + 0.006 + 0.004 + 0.003, 1e-9);
}

TEST(Overlap, ACollectiveThatNicsPaceSlowsKernelsLess) {
  const auto compute = [](const char* size, const char* share) {
    return predict(small_job, {size, share}).overall.times.compute;
  };
  const char* const none = "software.nic_overlap_share=0";
  const char* const all = "software.nic_overlap_share=1";
  EXPECT_EQ(compute("cluster.scale_up.size=8", none), compute("cluster.scale_up.size=8", all));
  EXPECT_LT(compute("cluster.scale_up.size=2", none), compute("cluster.scale_up.size=2", all));
  EXPECT_EQ(compute("cluster.scale_up.size=2", none),
            compute("cluster.scale_up.size=2", "software.overlap_slowdown=0"));
}

TEST(Buckets, FrozenWeightsDontFillThem) {
  const Prediction lora = predict(small_job, {"training.lora_rank=8"});
  // All adapters together hold 2 million parameters, of a bucket's 40.
  for (const CommunicationTotal& total : communication_totals(lora.step.program, 0)) {
    if (total.kind == CollectiveKind::reduce_scatter) {
      EXPECT_EQ(total.count, 1);
    }
  }
}

TEST(Ranges, SplitIntoWhatClustersShareAndWhatTheyDont) {
  const auto estimate = [](const char* cluster) {
    return scenario_of(small_job, {cluster, "software.range.runs=[H100 SXM = 0.21]",
                                   "software.range.shared=0.25", "software.range.device=0.21",
                                   "software.range.none=1"})
        .error_estimate;
  };
  const ErrorEstimate measured = estimate("cluster.base=dgx-h100");
  EXPECT_NEAR(measured.shared_error, 0.1, 1e-9);
  EXPECT_NEAR(measured.own_error(), std::pow(1.21, std::sqrt(0.75)) - 1, 1e-9);
  const ErrorEstimate unmeasured = estimate("cluster.base=hgx-h20");
  EXPECT_NEAR(unmeasured.shared_error, 0.1, 1e-9);
  EXPECT_GT(unmeasured.own_error(), 0.98);
}

TEST(IdleKeys, AreNamed) {
  for (const std::string key :
       {"software.dispatch_multiprocessors=16", "software.shared_expert_overlap=true",
        "software.reshard_after_forward=false"}) {
    EXPECT_THAT(scenario_of(small_job, {"model.experts=8", "model.top_k=2", key}).warnings,
                testing::Contains(HasSubstr(key.substr(0, key.find('=')) + " has no effect")));
  }
}

TEST(Relatives, ADeviceTakesItsRelativesDesignAndThrottlesItsAttentionToo) {
  const auto device = [](const std::string& power) {
    return scenario_of(job_without_cluster +
                       "cluster: {device: {like: b200, memory: 1 TiB, memory_bandwidth: 8 TB/s, "
                       "flops: {bf16: 2250 TFLOP/s}, power: " +
                       power + "}}")
        .settings;
  };
  const Settings full = device("1000 W");
  EXPECT_EQ(full.number("cluster.device.compute_capability"), 10);
  const char* key = "cluster.device.attention_efficiency";
  EXPECT_NEAR(device("500 W").number(key) / full.number(key), std::pow(0.5, 0.56), 2e-3);
}

TEST(Relatives, TheB300IsNoFasterThanTheSameChipWithMorePower) {
  for (const std::string precision : {"bf16", "fp8", "fp4"}) {
    const auto seconds = [&](const std::string& cluster) {
      return predict(small_job, {"cluster.base=" + cluster, "cluster.devices=1",
                                 "training.micro_batch=16", "training.precision=" + precision})
          .step_seconds;
    };
    EXPECT_GT(seconds("dgx-b300"), seconds("gb300-nvl72")) << precision;
  }
  const auto fp4_rate = [](const std::string& cluster) {
    const Scenario scenario = scenario_of(small_job, {"cluster.base=" + cluster});
    return matmul_rate(scenario.device, DataType::fp4).per_second;
  };
  EXPECT_LT(fp4_rate("dgx-b300"), fp4_rate("gb300-nvl72"));
}

TEST(Tori, SlicesAreTheSameByShapeAsBySize) {
  const auto step = [](std::vector<std::string> changes) {
    changes.insert(changes.begin(), {"cluster=tpu-v6e", "cluster.devices=64",
                                     "training.global_batch=64", "cluster.scale_up.shape=4x8"});
    return predict(small_job, changes).step_seconds;
  };
  EXPECT_EQ(step({}), step({"cluster.scale_up.size=32"}));
}

TEST(Ranges, LessEvidenceWidensOnlyWhatClustersDontShare) {
  const auto error = [](const std::string& cluster) {
    return scenario_of(job_without_cluster + "cluster: {devices: 8, base: " + cluster + "}")
        .error_estimate;
  };
  EXPECT_GT(error("vera-rubin-nvl72").time_error, error("gb300-nvl72").time_error + 0.02);
  EXPECT_EQ(error("vera-rubin-nvl72").shared_error, error("dgx-h100").shared_error);
}

TEST(Gaudi, RunsFusedAttentionUnasked) {
  EXPECT_EQ(scenario_of(job_without_cluster + "cluster: {devices: 8, base: gaudi3}")
                .job.framework.attention,
            AttentionKernel::flash);
}

}  // namespace
}  // namespace stepcast::test
