#include <gmock/gmock.h>

#include <nlohmann/json.hpp>

#include "scenario/config/presets.h"
#include "support/json_results.h"

namespace stepcast::test {
namespace {

using Json = nlohmann::json;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::StartsWith;

const std::string small_run =
    "run llama3-70b --set model.layers=4 --set cluster.devices=24 --set parallel.pp=2 "
    "--set training.global_batch=12 ";

TEST(Run, JsonHasThePromisedFieldsAndTheyAgree) {
  const Json result = answer_of("run llama3-70b");
  for (const std::string& field :
       split("status reason devices dp tp pp sp ep micro_batch virtual_stages schedule zero "
             "recompute "
             "parameters model_flops step_time_s compute_s exposed_comm_s bubble_s launch_gap_s "
             "bubble_fraction tokens_per_s mfu peak_allocated_gib peak_reserved_gib "
             "peak_memory_gib fits",
             " ")) {
    EXPECT_TRUE(result.contains(field)) << field;
  }
  const double step = result["step_time_s"];
  const auto sum = [](const Json& object, const std::string& fields) {
    double total = 0;
    for (const std::string& field : split(fields, " ")) total += object.at(field).get<double>();
    return total;
  };
  EXPECT_NEAR(sum(result, "compute_s exposed_comm_s bubble_s"), step, 1e-12);
  EXPECT_DOUBLE_EQ(result["tokens_per_s"], 512 * 8192 / step);
  ASSERT_EQ(result["stages"].size(), 8U);
  for (const Json& stage : result["stages"]) {
    EXPECT_NEAR(sum(stage, "compute_s exposed_comm_s bubble_s"), step, 1e-12);
    EXPECT_DOUBLE_EQ(
        sum(stage, "weights_gib gradients_gib optimizer_gib activations_gib temporary_gib"),
        stage["peak_allocated_gib"]);
  }
  EXPECT_EQ(result["peak_memory_gib"], result["stages"][0]["peak_memory_gib"]);
  // Each of 32 micro-batches leaves as a quarter of 8192 x 8192 bf16 values.
  const Json sends{
      {"axis", "pp"}, {"kind", "send"}, {"count", 32}, {"bytes", 32LL * 8192 * 8192 / 2}};
  EXPECT_THAT(result["collectives"], testing::Contains(sends));
}

TEST(Run, NoFoldAndNoReusePrintTheSameBytes) {
  const std::string folded = stepcast(small_run + "--format json").out;
  EXPECT_THAT(folded, HasSubstr("step_time_s"));
  EXPECT_EQ(stepcast(small_run + "--format json --no-fold").out, folded);
  EXPECT_EQ(stepcast(small_run + "--format json --no-reuse").out, folded);
}

TEST(Run, AJobThatDoesNotFitIsAnAnswerAndItsRemediesWork) {
  const std::string too_big = "run llama3-70b --set training.micro_batch=2";
  const Json result = answer_of(too_big);
  EXPECT_EQ(result["status"], "out_of_memory");
  EXPECT_THAT(result["reason"], StartsWith("stage 0 needs"));
  EXPECT_GT(result["step_time_s"], 0);

  for (const std::string& command :
       {too_big, too_big + " --set parallel.tp=1 --set parallel.pp=2"}) {
    const std::string summary = stepcast(command).out;
    EXPECT_THAT(summary, HasSubstr("The largest part is activations"));
    const std::vector<std::string> lines = split(summary.substr(summary.find("It fits on")), "\n");
    ASSERT_GT(lines.size(), 1U);
    for (std::size_t line = 1; line < lines.size(); ++line) {
      const std::string flags = lines[line].substr(lines[line].find(" --set"));
      EXPECT_EQ(answer_of(command + flags)["fits"], true) << flags;
    }
  }
  EXPECT_THAT(stepcast("run llama3-70b --set cluster.device.memory=1GiB").out,
              HasSubstr("add devices"));
}

TEST(Run, OutWritesFilesThatReproduceTheRun) {
  const Scratch scratch;
  const std::vector<std::string> odd{"--set", "name=null",
                                     "--set", "parallel.stage_split=[3, 1]",
                                     "--set", "model.name=#1: \"big\""};
  const Json result = answer_of(small_run + "--out out", odd);
  EXPECT_THAT(scratch.files(), ElementsAre("out/config.yaml", "out/devices.csv", "out/links.csv",
                                           "out/results.csv"));
  EXPECT_THAT(read("out/config.yaml"), testing::Not(HasSubstr("base:")));
  const auto again =
      nlohmann::ordered_json::parse(stepcast("run out/config.yaml --format json").out);
  EXPECT_EQ(Json(again), result);
  EXPECT_EQ(stepcast("run out/config.yaml --format csv").out, read("out/results.csv"));

  std::vector<std::string> scalars;
  for (const auto& field : again.items()) {
    if (field.key() != "stages" && field.key() != "collectives") scalars.push_back(field.key());
  }
  EXPECT_EQ(split(split(read("out/results.csv"), "\n")[0], ","), scalars);

  const std::vector<std::string> devices = split(read("out/devices.csv"), "\n");
  ASSERT_EQ(devices.size(), 25U);
  EXPECT_THAT(devices[0], StartsWith("rank,domain,device,dp,tp,pp,sp,compute_s,"));
  EXPECT_THAT(devices[1 + 18], StartsWith("18,2,18,1,2,1,0,"));  // 18 = 2 + 4 (1 + 3 x 1)
}

TEST(Run, OutReplacesAnEarlierRunButNeverTheUsersOwnFile) {
  const Scratch scratch;
  EXPECT_EQ(stepcast(small_run + "--out out").err, "");
  EXPECT_THAT(stepcast(small_run + "--out out").err, HasSubstr("replaced the earlier results"));
  write("out/config.yaml", read("out/config.yaml") + "# edited\n");
  EXPECT_EQ(stepcast(small_run + "--out out").status, 2);
  write("config.yaml", "model: llama3-8b");
  EXPECT_EQ(stepcast(small_run + "--out .").status, 2);
  EXPECT_EQ(read("config.yaml"), "model: llama3-8b");
}

TEST(Run, ANameStaysTextInASpreadsheet) {
  const std::string csv = stepcast(small_run + "--format csv", {"--set", "name==SUM(1,\"2\")"}).out;
  EXPECT_THAT(csv, HasSubstr("\n\"'=SUM(1,\"\"2\"\")\",ok,"));
  EXPECT_EQ(answer_of(small_run, {"--set", "name=caf\xE9"})["name"], "caf\uFFFD");
}

TEST(Run, TheTimelineAgreesWithTheResult) {
  const Scratch scratch;
  const Json result = answer_of(small_run + "--trace trace.json");
  EXPECT_EQ(result, answer_of(small_run));
  const Json trace = Json::parse(read("trace.json"));
  double end = 0;
  double peak = 0;
  std::map<int, double> busy_until;
  for (const Json& event : trace["traceEvents"]) {
    if (event["ph"] == "C") peak = std::max(peak, event["args"]["allocated"].get<double>());
    if (event["ph"] != "X") continue;
    double& until = busy_until[event["tid"]];
    EXPECT_GE(event["ts"].get<double>(), until - 1e-6) << "slices of a track must not overlap";
    until = event["ts"].get<double>() + event["dur"].get<double>();
    end = std::max(end, until);
  }
  EXPECT_NEAR(end, 1e6 * result["step_time_s"].get<double>(), 0.002);
  EXPECT_NEAR(peak, result["peak_allocated_gib"], 1e-6);
}

TEST(Run, TheExplanationAddsUpAndItsGainsAreReal) {
  for (const std::string& command : {small_run, small_run + "--set parallel.schedule=zb-1p"}) {
    const Json result = answer_of(command + " --explain");
    double path = 0;
    for (const Json& part : result["critical_path"]) path += part["time_s"].get<double>();
    EXPECT_NEAR(path, result["step_time_s"], 1e-9);
    EXPECT_EQ(result["critical_path"][0]["work"], "matmul");
    double listed = 0;
    for (const Json& tensor : result["peak_tensors"]) listed += tensor["size_gib"].get<double>();
    EXPECT_LE(listed, result["peak_allocated_gib"]);
    EXPECT_GT(listed, 0.9 * result["peak_allocated_gib"].get<double>());
    EXPECT_EQ(result["doublings"][3]["step_time_s"],
              answer_of(command + " --set cluster.scale_out.bandwidth=800Gb/s")["step_time_s"]);
  }
}

TEST(Run, AScheduleFromAFileEqualsTheBuiltInOne) {
  const Scratch scratch;
  write("order.csv", "0F0,0F1,0B0,0F2,0B1,0F3,0B2,0B3\n1F0,1B0,1F1,1B1,1F2,1B2,1F3,1B3\n");
  const std::string overlapped = small_run + "--set software.pp_overlap=true ";
  const std::string custom = "--set parallel.schedule_file=order.csv";
  EXPECT_EQ(answer_of(overlapped + custom)["step_time_s"], answer_of(overlapped)["step_time_s"]);
  // The second stage takes the micro-batches in another order than they are sent.
  write("order.csv", "0F0,0F1,0F2,0F3,0B0,0B1,0B2,0B3\n1F3,1I3,1F0,1B0,1F2,1F1,1B1,1B2,1W3\n");
  EXPECT_LT(answer_of("verify" + small_run.substr(3) + custom)["max_error"], 1e-9);
  write("order.csv", "0F0,0B0,0F1,0F2,0F3,0B1,0B2,0B3\n1F1,1B1,1F0,1B0,1F2,1B2,1F3,1B3\n");
  EXPECT_THAT(stepcast(small_run + custom).err, StartsWith("order.csv: the schedule deadlocks"));
}

TEST(Collective, NeedsOnlyACluster) {
  const Scratch scratch;
  write("net.yaml",
        "software: ideal\ncluster: {scale_up: {size: 8, bandwidth: 50 GB/s, latency: 0 us}}");
  const Json result =
      answer_of("collective net.yaml --kind all_reduce --ranks 8 --bytes 100MB --algorithm direct");
  EXPECT_DOUBLE_EQ(result["time_s"], 3.5e-3);
  EXPECT_DOUBLE_EQ(result["bus_bytes_per_s"], 50e9);
  EXPECT_EQ(result["algorithm"], "direct");
  EXPECT_DOUBLE_EQ(
      answer_of("collective net.yaml --kind send --ranks 5 --bytes 1000000000")["time_s"], 0.02);
  EXPECT_EQ(answer_of("collective net.yaml --kind AllGather --ranks 1 --bytes 1GB")["time_s"], 0);
}

TEST(Collective, APresetsNicReachesItsPublishedRate) {
  // NVIDIA/nccl-tests, issue 290: a 400 Gb/s NIC gives 46 to 48 GB/s.
  EXPECT_NEAR(
      answer_of("collective llama3-70b --kind send --ranks 9 --bytes 10GB")["bus_bytes_per_s"],
      47e9, 1.5e9);
}

TEST(Verify, PassesOnEveryExample) {
  for (const std::string& example : preset_names("examples")) {
    const Json result = answer_of("verify " + example);
    EXPECT_LT(result["max_error"], 1e-9);
    EXPECT_GT(result["tensors_compared"], 100);
  }
}

TEST(Help, EveryCommandsExampleRuns) {
  const Scratch scratch;
  for (const std::string command : {"run", "sweep", "search", "compare", "plot", "report",
                                    "collective", "verify", "presets", ""}) {
    const Exit help = stepcast(command + " --help");
    ASSERT_EQ(help.status, 0);
    const std::string example = trimmed(help.out.substr(help.out.rfind("stepcast ") + 9));
    EXPECT_THAT(example, StartsWith(command));
    EXPECT_EQ(stepcast(example).status, 0) << example;
  }
}

}  // namespace
}  // namespace stepcast::test
