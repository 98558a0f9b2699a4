// A search may leave devices unused, so nothing that only adds choices makes its answer slower.

#include <fmt/format.h>

#include <cmath>
#include <random>

#include "scenario/analysis/training_run.h"
#include "support/json_results.h"
#include "support/property.h"

namespace stepcast::test {
namespace {

using Json = nlohmann::json;
using testing::HasSubstr;

/// Small enough to search many times, on a cluster whose domains and network matter.
std::string seeded_small_problem(unsigned seed) {
  std::mt19937 random(seed);
  std::string job =
      "model: {family: llama, hidden: 1024, heads: 4, vocab: 4096}\n"
      "cluster: {base: dgx-h100, devices: 8}\n";
  const auto add = [&](std::string_view key, const std::vector<std::string>& values) {
    job += fmt::format("{}: {}\n", key, values[random() % values.size()]);
  };
  add("model.layers", {"3", "4", "5"});
  if (seed % 3 == 0) job += "model.experts: 2\nmodel.top_k: 2\nmodel.expert_ffn_hidden: 1024\n";
  add("model.tied_embeddings", {"true", "false"});
  add("cluster.scale_up.size", {"2", "4", "5"});
  add("cluster.scale_up.aligned", {"true", "false"});
  add("cluster.scale_up.bandwidth", {"10 GB/s", "450 GB/s"});
  add("cluster.scale_out.bandwidth", {"25 Gb/s", "400 Gb/s"});
  add("training.seq_len", {"2048", "4096"});
  add("training.global_batch", {"4", "6", "8"});
  add("software", {"megatron", "{launch_cost: 1 us}", "fsdp", "ideal"});
  return job;
}

int seeded_problems() { return std::max(1, for_fewer_cases(4)); }

Json best_layout(const std::string& settings) {
  return answer_of("search job.yaml --top 1 " + settings).at("results").at(0);
}

TEST(MoreChoice, MoreDevicesNeverMakeTheBestSlower) {
  const Scratch scratch;
  int with_unused = 0;
  for (int seed = 1; seed <= seeded_problems(); ++seed) {
    // Devices fail so often here that the fastest step need not give the shortest run.
    const bool is_whole_run = seed % 2 == 0;
    write("job.yaml", seeded_small_problem(seed) + "training.micro_batch: 1\nparallel.zero: 1\n" +
                          (is_whole_run ? "training.tokens: 10B\ncluster.device.mtbf: 2 h\n" : ""));
    double earlier = HUGE_VAL;
    for (int devices = 1; devices <= 9; ++devices) {
      const Json best = best_layout(fmt::format("--set cluster.devices={}", devices));
      const double time = best[is_whole_run ? "days" : "step_time_s"];
      ASSERT_LE(time, earlier) << devices << " devices\n" << read("job.yaml");
      EXPECT_EQ(best["devices"], devices);
      with_unused += best.contains("devices_used") ? 1 : 0;
      earlier = time;
    }
  }
  EXPECT_GT(with_unused, 0);
}

TEST(MoreChoice, AFasterDeviceOrMoreSchedulesNeverMakeTheBestSlower) {
  const Scratch scratch;
  for (int seed = 1; seed <= seeded_problems(); ++seed) {
    write("job.yaml", seeded_small_problem(seed) + "training.micro_batch: 1\nparallel.zero: 1\n");
    const auto time = [&](const std::string& more) -> double {
      return best_layout(fmt::format("--set cluster.devices={} {}", 3 + seed, more))["step_time_s"];
    };
    const double usual = time("");
    EXPECT_LE(time("--set cluster.device.flops.bf16=1500TFLOPS"), usual) << read("job.yaml");
    EXPECT_LE(time("--set cluster.device.memory_bandwidth=5TB/s"), usual) << read("job.yaml");
    double earlier = HUGE_VAL;
    std::string schedules = "gpipe";
    for (const char* another : {"", ",1f1b", ",interleaved", ",zb-1p,dualpipe-v"}) {
      schedules += another;
      const double wider = time(fmt::format("--set search.parallel.schedule=[{}]", schedules));
      EXPECT_LE(wider, earlier) << schedules << '\n' << read("job.yaml");
      earlier = wider;
    }
  }
}

TEST(UnusedDevices, PruningThemChangesNoRow) {
  const Scratch scratch;
  for (int seed = 1; seed <= seeded_problems(); ++seed) {
    write("job.yaml", seeded_small_problem(seed) +
                          "training.micro_batch: 1\nparallel.zero: 1\ntraining.recompute: none\n"
                          "training.tokens: 10B\ncluster.device.mtbf: 2 h\n");
    const std::string search = "search job.yaml --top 3 --set cluster.devices=7";
    const Json rows = answer_of(search)["results"];
    EXPECT_TRUE(rows.at(0).contains("devices_used"));
    EXPECT_EQ(rows, answer_of(search + " --exhaustive")["results"]) << read("job.yaml");
  }
}

TEST(FamilyBounds, NoRunIsShorterThanTheLeastForAFasterStep) {
  const Scratch scratch;
  write("job.yaml", small_job);
  const Settings job = load_settings("job.yaml");
  for_all([&] {
    Settings settings =
        changed(job, {{"training.tokens", draw_from<std::string>({"1000", "1M", "1B", "1T"})},
                      {"training.checkpoint_time", fmt::format("{} s", draw(0, 300))}});
    const bool has_interval = draw_flag();
    if (has_interval)
      settings.set("training.checkpoint_interval", fmt::format("{} s", draw(1, 9999)));
    const RunLength run(settings, draw(1, 20'000));
    const double step = draw(1, 10'000) / 1000.0;
    RC_ASSERT(run.min_seconds(step) <= run.seconds(step));
    RC_ASSERT(run.min_seconds(step) <= run.min_seconds(step * (1 + draw(1, 100) / 100.0)));
    if (!has_interval) RC_ASSERT(run.min_seconds(step) > 0.98 * run.seconds(step));
  });
}

/// Its 16 sequences allow dp 8 or 16, and nothing between.
const std::string only_replicas = R"(model: {base: llama3-8b, layers: 2}
cluster: {base: dgx-h100, devices: 11, price_per_device_hour: 2}
training: {seq_len: 2048, global_batch: 16, micro_batch: 1, tokens: 100B, checkpoint_time: 1 min}
parallel: {tp: 1, pp: 1, sp: 1, zero: 1}
software.tunes: none
)";

TEST(UnusedDevices, ArePaidForButNeitherFailNorDrawPower) {
  const Scratch scratch;
  write("job.yaml", only_replicas);
  const Json best = best_layout("");
  const Json on_eight = answer_of("run job.yaml --set cluster.devices=8");
  EXPECT_EQ(best["devices"], 11);
  EXPECT_EQ(best["devices_used"], 8);
  for (const char* field : {"step_time_s", "mfu", "days", "expected_failures", "energy_mwh"})
    EXPECT_EQ(best[field], on_eight[field]) << field;
  const double hours = 24 * best["days"].get<double>();
  EXPECT_NEAR(best["device_hours"].get<double>() / hours, 11, 1e-9);
  EXPECT_NEAR(best["cost"].get<double>() / hours, 11 * 2, 1e-9);
}

TEST(UnusedDevices, TheWinnersFilesRunIt) {
  const Scratch scratch;
  write("job.yaml", only_replicas);
  const Json found = answer_of("search job.yaml --out best");
  const Json again = answer_of("run best/config.yaml");
  const Json searched_again = answer_of("search best/config.yaml")["results"][0];
  for (const char* field : {"devices", "devices_used", "step_time_s", "cost"}) {
    EXPECT_EQ(again[field], found["results"][0][field]) << field;
    EXPECT_EQ(searched_again[field], again[field]) << field;
  }
  EXPECT_THAT(found["megatron_flags"].get<std::string>(),
              HasSubstr("--nnodes 1 --nproc_per_node 8"));
  EXPECT_THAT(stepcast("search job.yaml").out, HasSubstr("devices: 8\n  unused_devices: 3\n"));
  EXPECT_EQ(best_layout("--place")["devices_used"], 8);
  EXPECT_EQ(best_layout("--set parallel.dp=2")["devices_used"], 2);
}

TEST(UnusedDevices, AreListedOnlyIfThatBeatsUsingAll) {
  const Scratch scratch;
  write("job.yaml", only_replicas + "software: ideal");
  const std::string search = "search job.yaml --set cluster.devices=8";
  EXPECT_THAT(column_of<int>(answer_of(search), "dp"), testing::ElementsAre(8));
  // With the last device at a third of its speed, half of them are faster, and a quarter are not.
  write("job.yaml", read("job.yaml") + "\ncluster.degraded: [{devices: [7], compute: 0.33}]");
  EXPECT_THAT(column_of<int>(answer_of(search), "dp"), testing::ElementsAre(4, 8));
}

TEST(UnusedDevices, TheirFabricIsPaidForAndMustBeSound) {
  const Scratch scratch;
  write("job.yaml",
        only_replicas +
            "cluster.scale_out: {topology: fat-tree, radix: 8, price_per_switch_hour: 5}");
  const Json best = best_layout("");
  const double switches = answer_of("topology job.yaml --set training.global_batch=11")["switches"];
  EXPECT_GT(switches, 0);
  EXPECT_NEAR(best["cost"].get<double>() / (24 * best["days"].get<double>()), 22 + 5 * switches,
              1e-9);
  write("job.yaml", only_replicas + "cluster.scale_out: {topology: custom, links: absent.csv}");
  EXPECT_THAT(refusal_of("search job.yaml"), HasSubstr("absent.csv"));
}

TEST(IdleDevices, ArePaidForUnlessTheClusterHasThemToSpare) {
  const Scratch scratch;
  write("job.yaml", R"(model: {base: llama3-8b, layers: 2}
cluster: {base: gb200-nvl72, devices: 128, price_per_device_hour: 1}
training: {seq_len: 2048, global_batch: 128, tokens: 1B}
parallel: {dp: 128, tp: 1, pp: 1, sp: 1, zero: 1})");
  const auto paid = [](const Json& row) {
    return row["cost"].get<double>() / (24 * row["days"].get<double>());
  };
  // 64 of each rack's 72 are used, so the job takes two racks, however many of them are named.
  EXPECT_NEAR(paid(answer_of("run job.yaml")), 144, 1e-9);
  for (const int devices : {128, 130, 144, 216}) {
    const Json best = best_layout(fmt::format("--set cluster.devices={}", devices));
    EXPECT_NEAR(paid(best), std::max(144, devices), 1e-9);
    EXPECT_EQ(best.value("idle_devices", 0), std::max(0, 144 - devices));
  }
}

TEST(IdleDevices, CanChangeTheCheapestOption) {
  const Scratch scratch;
  // Only arithmetic takes time, so both take as long, and 144 x 1 is more than 128 x 1.1.
  write("job.yaml", R"(model: {base: llama3-8b, layers: 2}
cluster: {base: gb200-nvl72, devices: 128, scale_up: {bandwidth: 900 TB/s}, scale_out: {bandwidth: 900 TB/s}}
training: {seq_len: 8192, global_batch: 1024, tokens: 1B, deadline: 9 days, micro_batch: 8}
parallel: {dp: 128, tp: 1, pp: 1, sp: 1, zero: 1}
software: ideal
compare:
- {name: racks, price_per_device_hour: 1}
- {name: nodes, scale_up: {size: 64}, price_per_device_hour: 1.1})");
  EXPECT_THAT(column_of<std::string>(answer_of("compare job.yaml"), "name"),
              testing::ElementsAre("nodes", "racks"));
}

TEST(IdleDevices, AreAvoidedWhereThatIsCheaperAndInTime) {
  const Scratch scratch;
  // dp 14 uses 7 of each rack's 8, and so pays for 16 devices during 13 micro-batches. dp 13 has no
  // group to keep whole, and pays for the 14 during 14.
  write("job.yaml", R"(model: {base: llama3-8b, layers: 2}
cluster: {base: gb200-nvl72, devices: 14, scale_up: {size: 8}, price_per_device_hour: 1}
training: {seq_len: 8192, global_batch: 182, tokens: 100B, micro_batch: 1}
parallel: {tp: 1, pp: 1, sp: 1, zero: 1}
software: ideal
compare: [{name: racks, scale_out: {bandwidth: 900 TB/s}}])");
  const Json fastest = answer_of("compare job.yaml")["results"][0];
  ASSERT_EQ(fastest.value("idle_devices", 0), 2);
  const auto within = [&](double times) -> Json {
    return answer_of(fmt::format("compare job.yaml --set training.deadline={}d",
                                 times * fastest["days"].get<double>()))["results"][0];
  };
  const Json cheapest = within(2);
  EXPECT_EQ(cheapest["devices_used"], 13);
  EXPECT_LT(cheapest["cost"], fastest["cost"]);
  EXPECT_EQ(within(1.001)["cost"], fastest["cost"]);
}

}  // namespace
}  // namespace stepcast::test
