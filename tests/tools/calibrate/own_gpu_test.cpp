// `validate` and `calibrate` on the kinds of table that `measure/` writes.

#include <fmt/format.h>
#include <gmock/gmock.h>

#include <nlohmann/json.hpp>

#include "core/csv_table.h"
#include "support/json_results.h"

namespace stepcast::test {
namespace {

using Json = nlohmann::json;
using testing::HasSubstr;

/// A field of the row that has `name` in the column `label`.
double figure(const Json& rows, const char* label, const std::string& name, const char* field) {
  for (const Json& row : rows) {
    if (row.at(label) == name) return row.at(field).get<double>();
  }
  throw std::out_of_range(name);
}

TEST(ValidateTimings, ScoresEachKindAtTheDevicesOwnRates) {
  const Scratch scratch;
  write("c.yaml",
        "device: {memory: 1 GiB, memory_bandwidth: 1e6 TB/s, flops: {bf16: 2 TFLOP/s},\n"
        "  kernel_overhead: 0 us, matmul_efficiency: 1, matmul_startup: 0, sustained_rate: 0.5,\n"
        "  attention_efficiency: 1, attention_softmax: 0, attention_startup: 0,\n"
        "  attention_backward_speed: 1, flash2_speed: 0.5}");
  // 2 GFLOP: 1 ms in a burst, and 2 ms sustained.
  write("m.csv",
        "m,n,k,load,time_us\n1000,1000,1000,burst,800\n1000,1000,1000,,4000\n"
        "1000,1000,1000,,1600\n");
  // Forward is 2 x 1000^2 x 200 FLOPs, or 0.2 ms at the peak, and backward 2.5 times that.
  write("a.csv",
        "pass,kernel,batch,seq,heads,head_dim,causal,time_us\nfwd,,1,1000,1,100,0,100\n"
        "fwd+bwd,flash_attention_2,1,1000,1,100,0,2000\n");
  const std::string command = "validate m.csv a.csv --cluster c.yaml --software nanotron";
  const Json timings = answer_of(command + " --out check")["timings"];
  const auto bias = [&](const char* kind) {
    return figure(timings, "kind", kind, "time_bias_percent");
  };
  EXPECT_NEAR(bias("matmul, burst"), 25, 1e-3);
  EXPECT_NEAR(bias("matmul"), (-50 + 25) / 2.0, 1e-3);
  EXPECT_NEAR(figure(timings, "kind", "matmul", "time_error_percent"), (50 + 25) / 2.0, 1e-3);
  EXPECT_NEAR(bias("attention fwd"), 100, 1e-3);
  EXPECT_NEAR(bias("attention fwd+bwd, flash_attention_2"), -30, 1e-3);

  const CsvTable rows = CsvTable::read("check/timing_validation.csv", {"id"});
  EXPECT_EQ(rows.rows().at(1).text("id"), "m.csv:3");
  EXPECT_NEAR(rows.rows().at(1).number("predicted_time_us"), 2000, 1e-3);
  EXPECT_EQ(stepcast(command + " --format csv").out, read("check/timing_validation.csv"));
  EXPECT_THAT(stepcast(command).out, testing::ContainsRegex("matmul +2 +37.5% +-12.5%"));
}

TEST(ValidateTimings, RefusesWhatIsUnclear) {
  const Scratch scratch;
  write("m.csv", "m,n,k,dtype,device,time_us\n8,8,8,bf16,one,1\n8,8,8,fp8,two,1\n");
  write("runs.csv",
        "model.base,cluster.base,training.seq_len,training.global_batch,measured.step_time_s\n"
        "llama3-8b,dgx-h100,128,1,1\nllama3-8b,dgx-a100,128,1,1\n");
  const auto refusal = [](const char* flags) {
    return stepcast(fmt::format("validate m.csv {}", flags)).err;
  };
  EXPECT_THAT(refusal("--cluster dgx-a100"), HasSubstr("Choose with --only"));
  EXPECT_THAT(refusal("--cluster dgx-a100 --only two"), HasSubstr("m.csv:3: the timing is in fp8"));
  EXPECT_EQ(refusal("--cluster dgx-a100 --only one"), "");
  EXPECT_THAT(refusal("runs.csv --only one"), HasSubstr("runs.csv:3: the runs are of several"));
  EXPECT_THAT(refusal("runs.csv --format csv"), HasSubstr("two tables"));
}

TEST(CalibrateTimings, AFallbackKernelIsNotTakenForTheDevicesBest) {
  const Scratch scratch;
  // Each does 2.2 TFLOP: at 110 TFLOP/s, a sixth of what the H100's best kernel reaches.
  write("a.csv",
        "pass,kernel,batch,seq,heads,head_dim,time_us\nfwd,memory_efficient,4,8192,32,128,20000\n"
        "fwd,memory_efficient,1,16384,32,128,20000\nfwd,memory_efficient,16,4096,32,128,20000\n");
  const Json costs = answer_of("calibrate a.csv --cluster dgx-h100")["costs"];
  const auto cost = std::ranges::find_if(costs, [](const Json& row) {
    return row.at("key") == "cluster.device.attention_efficiency";
  });
  ASSERT_NE(cost, costs.end());
  EXPECT_GT(std::stod(cost->at("after").get<std::string>()), 0.8);
}

TEST(CalibrateRuns, SaysIfTheFilesKeepAnAttentionThatNoRunUsed) {
  const Scratch scratch;
  write("runs.csv",
        "model.base,model.layers,training.seq_len,training.global_batch,software.attention,"
        "measured.step_time_s\nllama3-8b,2,4096,8,triton,0.4\n");
  const std::string command = "calibrate runs.csv --cluster dgx-h100 --software fsdp --out mine";
  const std::string remedy = "--set software.attention=triton";
  EXPECT_THAT(stepcast(command).err, HasSubstr(remedy));
  EXPECT_THAT(stepcast(command + " " + remedy).err, testing::Not(HasSubstr(remedy)));
  EXPECT_THAT(read("mine/software.yaml"), HasSubstr("attention: triton"));
}

}  // namespace
}  // namespace stepcast::test
