#include <gmock/gmock.h>

#include "scenario/config/presets.h"
#include "support/printers.h"
#include "support/scratch.h"

namespace stepcast::test {
namespace {

using testing::Contains;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;

const std::string base_config = R"(model: llama3-70b
cluster: {base: dgx-h100, devices: 64}
training: {seq_len: 4096, global_batch: 64}
parallel:
  tp: 4
  pp: 4
)";

TEST(Config, AValueComesFromSetThenTheFileThenTheProfileThenTheDefaults) {
  const Job plain = scenario_of(base_config).job;
  EXPECT_EQ(plain.layout.dp, 4);
  EXPECT_EQ(plain.layout.zero, 1);
  EXPECT_TRUE(plain.layout.sequence_parallel);
  EXPECT_TRUE(plain.framework.dp_overlap);
  EXPECT_EQ(plain.training.grad_precision, DataType::fp32);
  EXPECT_EQ(plain.training.precision, DataType::bf16);
  EXPECT_EQ(plain.layout.schedule, ScheduleKind::one_f_one_b);

  EXPECT_EQ(scenario_of(base_config + "software: ideal").job.layout.zero, 0);
  EXPECT_EQ(scenario_of(base_config + "  zero: 2\nsoftware: ideal").job.layout.zero, 2);
  EXPECT_EQ(scenario_of(base_config + "  zero: 2", {"parallel.zero=0", "parallel.zero=3"})
                .job.layout.zero,
            3);
}

TEST(Config, FamiliesGiveTheirDefaults) {
  const Model gpt = scenario_of(base_config, {"model=gpt3-175b"}).job.model;
  EXPECT_EQ(gpt.max("ffn_hidden"), 49152);
  EXPECT_EQ(gpt.max("kv_heads"), 96);
  EXPECT_EQ(gpt.max("head_dim"), 128);
  EXPECT_TRUE(gpt.tied_embeddings && gpt.dropout);
  const Model llama = scenario_of(base_config).job.model;
  EXPECT_FALSE(llama.tied_embeddings || llama.dropout);
}

TEST(Config, CpIsSp) {
  EXPECT_EQ(scenario_of(base_config + "  cp: 2").job.layout.sp, 2);
  EXPECT_EQ(scenario_of(base_config + "  sp: 2", {"parallel.cp=4"}).job.layout.sp, 4);
  EXPECT_THAT(scenario_of(base_config + "  order: tp-cp-ep-pp-dp").job.layout.order,
              ElementsAre("tp", "sp", "pp", "dp"));
  EXPECT_THAT(scenario_of(base_config + "  order: [pp, dp, tp]").job.layout.order,
              ElementsAre("pp", "dp", "tp", "sp"));
}

TEST(Config, TheStageSplitIsTheFirstThatIsPossible) {
  const auto rule = [](const std::string& layers) {
    return scenario_of(base_config, {"model.layers=" + layers}).job.layout.split_rule;
  };
  EXPECT_EQ(rule("8"), SplitRule::even);
  EXPECT_EQ(rule("6"), SplitRule::ends_count);
  EXPECT_EQ(rule("7"), SplitRule::balanced);
}

TEST(Config, APathIsRelativeToTheFileThatHoldsIt) {
  const Scratch scratch;
  write("jobs/job.yaml",
        "model: {base: parts/model.yaml, layers: 4}\ncluster: ../site/cluster.json\n"
        "training: parts/training.yaml");
  write("jobs/parts/model.yaml", "base: llama3-8b\nlayers: 8\nvocab: 1000");
  write("jobs/parts/training.yaml", "{seq_len: 128, global_batch: 16}");
  write("site/cluster.json", R"({"base": "dgx-a100", "devices": 16, "device": "ours.yaml"})");
  write("site/ours.yaml", "base: h100\nmemory: 94 GiB");
  const Scenario scenario = read_scenario(load_settings("jobs/job.yaml"));
  EXPECT_EQ(scenario.job.model.layers, 4);
  EXPECT_EQ(scenario.job.model.vocab, 1000);
  EXPECT_EQ(scenario.job.model.hidden, 4096);
  EXPECT_EQ(scenario.job.layout.dp, 16);
  EXPECT_EQ(in_gib(scenario.device.memory), 94);
  EXPECT_EQ(scenario.device.peak.at(DataType::bf16).per_second, 989e12);
}

TEST(Config, SettingASectionReplacesItButKeepsTheDeviceCount) {
  const std::string slow = base_config + "cluster.scale_out.bandwidth: 8 Gb/s\nsoftware: ideal";
  const Scenario replaced = scenario_of(slow, {"cluster=dgx-a100"});
  EXPECT_EQ(replaced.interconnect.fabric.scale_out.bandwidth, 200_Gbps);
  EXPECT_EQ(replaced.job.layout.dp, 4);
  const Scenario rebased = scenario_of(slow, {"cluster.base=dgx-a100"});
  EXPECT_EQ(rebased.interconnect.fabric.scale_out.bandwidth, 8_Gbps);
  EXPECT_EQ(rebased.interconnect.fabric.scale_up.bandwidth, 300_GBps);
}

TEST(Config, AFileAsPeopleSaveItReadsLikeACleanOne) {
  const std::string clean = scenario_of(base_config).settings.to_yaml();
  std::string crlf;
  std::string utf16 = "\xFF\xFE";
  for (const char c : base_config) {
    crlf += c == '\n' ? "\r\n" : std::string(1, c);
    utf16 += {c, '\0'};
  }
  const std::string as_json =
      "{\n\t\"model\": \"llama3-70b\",\n\t\"cluster\": {\"base\": \"DGX_H100\", \"devices\": 64},\n"
      "\t\"training\":{\"seq_len\":4096,\"global_batch\":64},\n\t\"parallel\": {\"tp\": 4, \"pp\": "
      "\"4\"}\n}";
  for (const std::string& saved :
       {"\xEF\xBB\xBF" + crlf, utf16, as_json, "---\n" + base_config + "...\n",
        base_config + "simulation:\n  # seed: 1\nsweep: {parallel.tp: [2, 4]}"}) {
    EXPECT_EQ(scenario_of(saved).settings.to_yaml(), clean);
  }
}

TEST(Config, AKeyOrValueThatIsNotUtf8IsRefusedButACommentIsHarmless) {
  const Scratch scratch;
  for (const char* line : {"name: caf\xE9", "caf\xE9: 1", "  order: [tp, \xE9]"}) {
    write("job.yaml", base_config + line + "\n");
    EXPECT_THAT([] { return load_settings("job.yaml"); },
                testing::ThrowsMessage<InputError>(
                    AllOf(HasSubstr("job.yaml:7: "), HasSubstr("Save the file as UTF-8"))));
  }
  write("job.yaml", base_config + "name: caf\u00E9  # caf\xE9\n");
  EXPECT_EQ(load_settings("job.yaml").text("name"), "caf\u00E9");
}

TEST(Config, WarnsOfWhatIsLegalButSurprising) {
  EXPECT_THAT(scenario_of(base_config).warnings, IsEmpty());
  EXPECT_THAT(scenario_of(base_config, {"parallel.tp=16"}).warnings,
              Contains(HasSubstr("tp groups of 16")));
  EXPECT_THAT(scenario_of(base_config, {"parallel.order=dp-tp-pp"}).warnings,
              Contains(HasSubstr("tp groups")));
  EXPECT_THAT(scenario_of(base_config, {"cluster=gb200-nvl72", "cluster.devices=128",
                                        "cluster.scale_up.aligned=false"})
                  .warnings,
              Contains(HasSubstr("72 or 144 devices")));
  EXPECT_THAT(scenario_of(base_config, {"cluster=vera-rubin-nvl72"}).warnings,
              Contains(HasSubstr("announced")));
  const std::string own_cluster =
      "cluster: {device: h100, scale_up: {size: 16, bandwidth: 100 GB/s}}\n" +
      base_config.substr(0, 18) + base_config.substr(base_config.find("training"));
  EXPECT_THAT(scenario_of(own_cluster).warnings,
              ElementsAre(HasSubstr("scale_up.latency is not given")));
}

TEST(Presets, EveryOneRunsAndEveryExampleFits) {
  for (const Preset& preset : all_presets()) {
    const std::string name(preset.name);
    SCOPED_TRACE(name);
    EXPECT_TRUE(preset.text.starts_with("# ")) << "a preset opens with its sources";
    if (preset.folder == "examples") {
      const bool leaves_the_layout_open = preset.text.find("\ncompare:") != std::string::npos;
      EXPECT_TRUE(simulate(read_scenario(load_settings(name))).fits || leaves_the_layout_open);
      continue;
    }
    const std::map<std::string_view, std::string> key{{"models", "model="},
                                                      {"clusters", "cluster="},
                                                      {"devices", "cluster.device="},
                                                      {"recipes", "training.precision_recipe="},
                                                      {"software", "software="}};
    const Prediction prediction =
        predict(base_config, {preset.folder == "recipes" ? "cluster.device=b200" : "name=job",
                              key.at(preset.folder) + name,
                              name.ends_with("v100") ? "training.precision=fp16" : "name=job"});
    EXPECT_GT(prediction.mfu, 0.002);
    EXPECT_LT(prediction.mfu, 1);
  }
}

TEST(Presets, DevicesMatchThePublishedTable) {
  const std::filesystem::path table = STEPCAST_SOURCE_DIR "/../shared/measured/kernels/devices.csv";
  if (!exists(table)) GTEST_SKIP() << "../shared is not there";
  const std::map<std::string, std::string> clusters{{"A100-SXM-40", "dgx-a100-40gb"},
                                                    {"A100-SXM-80", "dgx-a100"},
                                                    {"H100-SXM", "dgx-h100"},
                                                    {"H200", "dgx-h200"},
                                                    {"B200", "dgx-b200"},
                                                    {"GB200", "gb200-nvl72"},
                                                    {"MI300X", "mi300x"},
                                                    {"TPU-v5p", "tpu-v5p"}};
  int compared = 0;
  for (const std::string& line : split(read(table), "\n")) {
    std::vector<std::string> cells(1);
    for (const char c : line) c == ',' ? (void)cells.emplace_back() : cells.back().push_back(c);
    if (!clusters.contains(cells[0])) continue;
    const Scenario scenario =
        scenario_of(base_config + "software: ideal", {"cluster=" + clusters.at(cells[0])});
    EXPECT_DOUBLE_EQ(scenario.device.peak.at(DataType::bf16).per_second,
                     std::stod(cells[4]) * 1e12);
    // The table has the nominal size, of which the driver keeps a little.
    EXPECT_LT(in_gib(scenario.device.memory), std::stod(cells[9]) + 1);
    EXPECT_GT(in_gib(scenario.device.memory), 0.985 * std::stod(cells[9]));
    EXPECT_DOUBLE_EQ(scenario.device.memory_bandwidth.per_second, std::stod(cells[10]) * 1e9);
    EXPECT_DOUBLE_EQ(scenario.interconnect.fabric.scale_up.bandwidth.per_second,
                     std::stod(cells[13]) * 1e9);
    EXPECT_EQ(scenario.settings.count("cluster.scale_up.size"), std::stoi(cells[14]));
    if (!cells[16].empty()) {
      EXPECT_EQ(scenario.settings.text("cluster.device.power"), cells[16] + " W");
    }
    ++compared;
  }
  EXPECT_EQ(compared, length(clusters));
}

}  // namespace
}  // namespace stepcast::test
