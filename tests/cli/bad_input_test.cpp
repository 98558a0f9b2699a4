#include <gmock/gmock.h>

#include "support/scratch.h"

namespace stepcast::test {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;

const std::string valid_job = R"(model: llama3-70b
cluster: {base: dgx-h100, devices: 96}
training: {seq_len: 4096, global_batch: 96}
)";

/// Status 2, one line on standard error, and nothing else anywhere.
std::string config_refusal(const std::string& config,
                           const std::string& command = "run job.yaml --out out",
                           const std::vector<std::string>& more = {}) {
  const Scratch scratch;
  write("job.yaml", config);
  const Exit exit = stepcast(command, more);
  EXPECT_EQ(exit.status, 2) << config << command;
  EXPECT_EQ(exit.out, "");
  EXPECT_EQ(std::ranges::count(exit.err, '\n'), 1) << exit.err;
  EXPECT_THAT(scratch.files(), ElementsAre("job.yaml"));
  return trimmed(exit.err);
}

std::string refusal_of_set(const std::string& assignment) {
  return config_refusal(valid_job, "run job.yaml --out out --set", {assignment});
}

TEST(BadInput, TheMessageHasThePlaceTheValuesAndAWayOut) {
  EXPECT_EQ(config_refusal(valid_job + "parallel:\n  tp: 6"),
            "job.yaml:5: parallel.tp is 6, which does not divide model.heads (64). Try 4 or 8.");
  EXPECT_EQ(config_refusal(valid_job + "parallel: {dp: 4, tp: 8}"),
            "job.yaml:4: dp 4 x tp 8 x pp 1 x sp 1 needs 32 devices, but cluster.devices is 96. "
            "Remove parallel.dp or cluster.devices, and it follows from the other.");
  EXPECT_EQ(config_refusal(valid_job + "parallel: {pp: 5}"),
            "job.yaml:4: parallel.pp is 5, which does not divide cluster.devices / (tp x sp) (96). "
            "Try 4 or 6.");
  EXPECT_EQ(config_refusal(valid_job + "parallel:\n  scheduel: gpipe"),
            "job.yaml:5: parallel.scheduel is not a known key. Did you mean parallel.schedule?");
  EXPECT_EQ(
      refusal_of_set("cluster.scale_out.bandwidth=400"),
      "--set cluster.scale_out.bandwidth=400: cluster.scale_out.bandwidth is '400', which has "
      "no unit. Write it like 400 Gb/s (bits) or 450 GB/s (bytes).");
}

TEST(BadInput, InAFile) {
  const std::vector<std::pair<std::string, std::string>> cases{
      {"parallel: {tp:2}", "parallel.tp:2 needs a space after its colon."},
      {"paralel: {tp: 2}", "Did you mean parallel?"},
      {"parallel: {micro_batch: 2}", "Did you mean training.micro_batch?"},
      {"parallel: {tp: [2, 4]}", "is a list, but it takes a single value"},
      {"parallel: {tp: }", "has no value"},
      {"parallel: [tp]", "must be `key: value` pairs"},
      {"parallel: {sp: true}", "sequence_parallel: true"},
      {"parallel: {sp: 2, cp: 4}", "Keep one"},
      {"model: llama3-8b", "'llama3-70b' at job.yaml:1"},
      {"software: ours.yaml", "cannot read ours.yaml: No such file"},
      {"software: megatorn", "megatron-2022"},
      {"version: 2", "Only 1 is known"},
      {"parallel: {tp: 2]", "not valid YAML"},
      {"parallel: {tp: 2, pp: 3, stage_split: even}", "Use balanced"},
      {"parallel: {pp: 2, stage_split: [40, 41]}", "adds up to 81, but model.layers is 80"},
      {"parallel: {pp: 2, stage_split: [80]}", "is cut into 2"},
      {"parallel: {pp: 2, stage_split: [81, -1]}", "list of layer counts"},
      {"parallel: {pp: 3, stage_split: [40, 0, 40]}", "middle chunk"},
      {"parallel: {pp: 96}", "at most 82 chunks"},
      {"parallel: {tp: 2, order: dp-pp}", "leaves out tp"},
      {"parallel: {order: dp-dp}", "names dp twice"},
      {"parallel: {sp: 3, sp_style: ulysses}", "Try 2 or 4"},
      {"software: {algorithms: {all_gather: tree}}", "Use auto, ring"},
      {"parallel: {ep: 2}", "applies only with model.experts"},
      {"parallel: {pp: 2, schedule: 1f1b, virtual_stages: 2}", "use schedule: interleaved"},
      {"parallel: {pp: 4, schedule: dualpipe}", "at least 2 x pp"},

      {"parallel: {zero_group: 7}", "Try 6 or 8"},
      {"parallel: {schedule_file: order.csv}", "cannot read order.csv"},
  };
  for (const auto& [line, cause] : cases) {
    EXPECT_THAT(config_refusal(valid_job + line),
                testing::AllOf(testing::StartsWith("job.yaml:4: "), HasSubstr(cause)));
  }
  EXPECT_THAT(config_refusal(""), HasSubstr("job.yaml: it holds no keys"));
  EXPECT_THAT(config_refusal(valid_job + "---\n" + valid_job),
              HasSubstr("job.yaml:5: a second YAML document"));
  EXPECT_THAT(config_refusal(std::string(100'000, '[')), HasSubstr("not valid YAML"));
  for (const char* stray : {",", R"({"model": "llama3-8b"},)"})
    EXPECT_THAT(config_refusal(stray), HasSubstr("a comma or other mark stands outside any value"));
  EXPECT_THAT(config_refusal(valid_job.substr(0, valid_job.find("training"))),
              HasSubstr("training.seq_len is missing"));
  EXPECT_THAT(config_refusal("base: job.yaml", "run llama3-70b --set model=job.yaml"),
              HasSubstr("circle"));
}

TEST(BadInput, ZeroNegativeAndAbsurdSizes) {
  const std::vector<std::pair<std::string, std::string>> cases{
      {"parallel.tp=0", "from 1 to 65536"},
      {"model.layers=-2", "from 1 to 10000"},
      {"model.hidden=1e12", "out of range"},
      {"cluster.devices=1e30", "too large"},
      {"parallel.tp=eight", "not a number"},
      {"parallel.zero=4", "from 0 to 3"},
      {"model.dropout=0.1", "Use true or false"},
      {"model.kv_heads=5", "does not divide model.heads"},
      {"model.max_positions=9000", "only with learned positions"},
      {"cluster.device.memory=0 GiB", "out of range"},
      {"cluster.scale_up.bandwidth=0 GB/s", "out of range"},
      {"cluster.scale_up.latency=-1 us", "out of range"},
      {"cluster.device.flops.bf16=1 MFLOP/s", "too large to simulate"},
      {"training.global_batch=100", "Try 96 or 192"},
      {"training.global_batch=960M", "counts sequences, not tokens"},
      {"training.micro_batch=2", "micro_batch 2 x dp 96"},
      {"parallel.sp=3", "Try 4092 or 4098"},
      {"parallel.tp", "write KEY=VALUE"},
  };
  for (const auto& [assignment, cause] : cases)
    EXPECT_THAT(refusal_of_set(assignment), HasSubstr(cause));
}

TEST(BadInput, OnTheCommandLine) {
  const std::string collective = "collective job.yaml --kind all_gather ";
  const std::vector<std::pair<std::string, std::string>> cases{
      {"run", "config file is missing"},
      {"run llama-70b", "no file or example called 'llama-70b'. Did you mean llama3-70b?"},
      {"run nowhere.yaml", "cannot read nowhere.yaml"},
      {"run job.yaml job.yaml", "one argument too many"},
      {"run job.yaml --form json", "--form"},
      {"run job.yaml --format xml", "Use text, json or csv"},
      {"run job.yaml --out a --out b", "given twice"},
      {"run job.yaml --out job.yaml", "cannot write"},
      {"run job.yaml --out out --trace job.yaml", "would be lost"},
      {"walk job.yaml", "'walk' is unknown"},
      {"presets h1000", "Did you mean h100?"},
      {collective, "--bytes is missing"},
      {collective + "--bytes 0", "out of range"},
      {collective + "--bytes 1G", "unit 'G' is unknown"},
      {collective + "--bytes 1MB --ranks 97", "cluster.devices is 96, but --ranks is 97"},
      {collective + "--bytes 1MB --algorithm tree", "no tree algorithm for all_gather"},
  };
  for (const auto& [command, cause] : cases)
    EXPECT_THAT(config_refusal(valid_job, command), HasSubstr(cause));
}

}  // namespace
}  // namespace stepcast::test
