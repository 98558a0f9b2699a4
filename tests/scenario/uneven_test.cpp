// Slow devices and links, other devices on other stages, and jitter.

#include <fmt/format.h>

#include "support/fabrics.h"

namespace stepcast::test {
namespace {

using Json = nlohmann::json;
using testing::HasSubstr;

const std::string compute_bound = R"(model: {base: llama3-8b, layers: 12, vocab: 128}
cluster:
  device: {memory: 80 GiB, memory_bandwidth: 1e6 TB/s, flops: {bf16: 100 TFLOP/s}}
  scale_up: {size: 8, bandwidth: 1e6 TB/s, latency: 0 us}
training: {seq_len: 1024, global_batch: 8}
software: ideal
)";

TEST_F(Fabrics, OneSlowDeviceHoldsAllBackAndIsNamed) {
  write("job.yaml", compute_bound + "parallel: {dp: 8}");
  const Json sound = run({});
  EXPECT_FALSE(sound.contains("slowest_device"));
  const Json slow = run({"cluster.degraded=[{devices: [0-1], compute: 0.9}, {devices: [3], "
                         "compute: 0.8}, {devices: [5], scale_up: 0.1}]"},
                        "--out out");
  EXPECT_NEAR(slow["step_time_s"].get<double>() / sound["step_time_s"].get<double>(), 1.25, 1e-4);
  EXPECT_EQ(slow["slowest_device"], 3);
  EXPECT_EQ(slow["healthy_step_time_s"], sound["step_time_s"]);
  EXPECT_EQ(answer_of("run out/config.yaml")["step_time_s"], slow["step_time_s"]);
  EXPECT_FALSE(
      run({"cluster.degraded=[{devices: [5], scale_out: 0.1}]"}).contains("slowest_device"));

  for (const char* no_list : {"cluster.degraded=3", "cluster.degraded=[3]"})
    EXPECT_THAT(refusal_of("run job.yaml", flags_of({no_list})), HasSubstr("a list of mappings"));
  for (const auto& [entry, message] :
       {std::pair{"{devices: [8], compute: 0.8}", "is '8', which is out of range"},
        {"{devices: [1], compute: 80}", "compute in cluster.degraded is '80'"},
        {"{devices: [1], scale_out: 0}", "disconnected"},
        {"{devices: [1], compte: 0.5}", "Did you mean compute?"},
        {"{compute: 0.5}", "Give `devices`"}}) {
    EXPECT_THAT(refusal_of("run job.yaml", flags_of({fmt::format("cluster.degraded=[{}]", entry)})),
                HasSubstr(message));
  }
}

TEST_F(Fabrics, OneSlowNicSlowsItsRingsAndIsNamed) {
  const std::string slow = "cluster.degraded=[{devices: [8], scale_out: 0.5}]";
  EXPECT_NEAR(seconds("all_reduce", 32, {slow}), 2 * 2 * 31 / 32.0 / 8 * through_a_nic, 1e-9);
  const Json answer = run({slow});
  EXPECT_EQ(answer["slowest_device"], 8);
  EXPECT_EQ(answer["slowest_link"], "nic of device8");
  EXPECT_EQ(
      run({"cluster.degraded=[{devices: [8], compute: 0.999, scale_out: 0.01}]"})["slowest_link"],
      "nic of device8");
}

TEST_F(Fabrics, BalancedStagesFollowTheirDevicesSpeeds) {
  write("fast.yaml",
        "{memory: 80 GiB, memory_bandwidth: 1e6 TB/s, flops: {bf16: 300 TFLOP/s}, power: 900 W}");
  write("slow.yaml",
        "{memory: 8 GiB, memory_bandwidth: 1e6 TB/s, flops: {bf16: 100 TFLOP/s}, power: 300 W}");
  write("job.yaml", compute_bound +
                        "parallel: {pp: 2, stage_split: balanced}\ntraining.tokens: "
                        "1B\ncluster.stage_devices: [fast.yaml, slow.yaml]");
  const Json answer = run({});
  EXPECT_EQ(answer["stages"][0]["layers"], 9);
  // Equal stages, so 8 micro-batches fill 8/9 of both devices' time. MFU leaves out the scores
  // that backward computes again, which are 0.3% of the work.
  EXPECT_NEAR(answer["mfu"].get<double>(), 8 / 9.0 * 0.997, 0.001);
  EXPECT_NEAR(answer["energy_mwh"].get<double>() / answer["device_hours"].get<double>(), 600e-6,
              1e-12);
  // 3 layers of 218M parameters take 11 GiB.
  EXPECT_EQ(answer["fits"], false);
  EXPECT_THAT(answer["reason"], HasSubstr("stage 1 needs"));
  EXPECT_THAT(refusal_of("run job.yaml --set parallel.pp=3"),
              HasSubstr("does not divide parallel.pp"));
}

TEST_F(Fabrics, TheClustersDeviceIsNamedAsIdleBesideThoseOfTheStages) {
  const std::string mixed = "run job.yaml --set cluster.stage_devices=h100,a100 ";
  EXPECT_EQ(stepcast(mixed + "--set cluster.device.mtbf=9000h --out out").err, "");
  EXPECT_EQ(stepcast("run out/config.yaml").err, "");
  EXPECT_THAT(stepcast(mixed + "--set cluster.device.memory=40GiB").err,
              HasSubstr("cluster.device.memory has no effect, because cluster.stage_devices"));
  EXPECT_THAT(stepcast(mixed + "--set cluster.device=h200").err,
              HasSubstr("cluster.device has no effect"));
}

TEST_F(Fabrics, WithJitterAStepWaitsForItsSlowestDevice) {
  write("job.yaml",
        compute_bound + "parallel: {dp: 8}\nsimulation: {jitter: 0.02, jitter_steps: 400}");
  const Json answer = run({"model.layers=1"});
  // The largest of 8 normal draws has a mean of 1.4236, and a standard deviation of 0.61.
  EXPECT_NEAR(answer["step_time_mean_s"].get<double>() / answer["step_time_s"].get<double>(),
              std::exp(0.02 * 1.4236), 4 * 0.02 * 0.61 / 20);
  EXPECT_LT(answer["step_time_p50_s"], answer["step_time_p95_s"]);
  EXPECT_EQ(run({"model.layers=1"}), answer);
  EXPECT_NE(run({"model.layers=1", "simulation.seed=1"})["step_time_mean_s"],
            answer["step_time_mean_s"]);
}

TEST_F(Fabrics, TheExplanationIsOfTheDeviceThatIsFullestForItsSize) {
  write("large.yaml", "{memory: 800 GiB, memory_bandwidth: 1 TB/s, flops: {bf16: 100 TFLOP/s}}");
  write("small.yaml", "{memory: 8 GiB, memory_bandwidth: 1 TB/s, flops: {bf16: 100 TFLOP/s}}");
  write("job.yaml", compute_bound +
                        "parallel: {pp: 2, stage_split: [9, 3]}\n"
                        "cluster.stage_devices: [large.yaml, small.yaml]");
  const Json tensors = run({}, "--explain")["peak_tensors"];
  const auto weights = std::ranges::find_if(
      tensors, [](const Json& tensor) { return tensor["name"] == "all weights"; });
  ASSERT_NE(weights, tensors.end());
  // Stage 1's 3 layers of 218M parameters in bf16, and not stage 0's 9.
  EXPECT_NEAR((*weights)["size_gib"].get<double>(), 3 * 218e6 * 2 / 0x1p30, 0.01);
}

TEST_F(Fabrics, OnlyRunAndSweepTakeUnevenDevices) {
  for (const char* command : {"search", "shard", "partition"}) {
    for (const std::string key : {"cluster.stage_devices=h100,a100", "simulation.jitter=0.1"}) {
      EXPECT_THAT(refusal_of(fmt::format("{} job.yaml --set {}", command, key)),
                  HasSubstr("with " + key.substr(0, key.find('=')) + " is not built"));
    }
  }
}

}  // namespace
}  // namespace stepcast::test
