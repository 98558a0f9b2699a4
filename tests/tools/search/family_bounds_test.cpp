#include "tools/search/bounds/family_bounds.h"

#include <fmt/format.h>

#include <random>

#include "support/json_results.h"
#include "support/property.h"
#include "tools/search/families.h"
#include "tools/search/tunings.h"

namespace stepcast::test {
namespace {

/// Its memory is tight, and its domains and network matter.
std::string problem_for_families(unsigned seed) {
  std::mt19937 random(seed);
  std::string job = "model: {family: llama, hidden: 1024, heads: 4, vocab: 4096, layers: 6}\n";
  const auto add = [&](std::string_view key, const std::vector<std::string>& values) {
    if (const std::string& value = values[random() % values.size()]; !value.empty())
      job += key.empty() ? value + "\n" : fmt::format("{}: {}\n", key, value);
  };
  job += "cluster.devices: 8\n";
  add("cluster.base", {"dgx-h100", "dgx-b200", "mi300x"});
  // A pattern repeats to fill the layers, so the heavy ones fall on the stages unevenly.
  add("", {"", "model.experts: 4\nmodel.top_k: 2\nmodel.expert_ffn_hidden: 1024",
           "model.layer_types: {heavy: {heads: 8, head_dim: 512}, light: {mixer: "
           "none}}\nmodel.layer_pattern: [light, heavy, light]"});
  add("model.tied_embeddings", {"true", "false"});
  add("model.mtp_layers", {"", "2", "1"});
  add("cluster.scale_up.size", {"2", "4", "5"});
  add("cluster.scale_up.aligned", {"true", "false"});
  add("cluster.scale_up.bandwidth", {"10 GB/s", "450 GB/s"});
  add("cluster.scale_out.bandwidth", {"25 Gb/s", "400 Gb/s"});
  add("cluster.device.memory", {"2 GiB", "3 GiB", "80 GiB"});
  add("training.seq_len", {"2048", "4096"});
  add("training.global_batch", {"6", "8"});
  add("training.precision", {"", "fp8"});
  add("training.recompute", {"", "", "", "full"});
  add("software", {"megatron", "{launch_cost: 1 us}", "fsdp", "ideal", "deepspeed"});
  job += "search:\n  training.micro_batch: [1, 2]\n";
  add("  parallel.schedule", {"", "", "[zb-v, gpipe]", "[dualpipe-v, interleaved]"});
  return job;
}

/// The seconds of the fastest of the layout's tunings that fits.
double fastest_that_fits(const SearchSpace& space, const Candidate& candidate) {
  double fastest = HUGE_VAL;
  for (const LayoutTuning& tuning : all_tunings(space, candidate)) {
    if (in_seconds(tuning.time_bound) >= fastest) continue;
    const Scenario scenario =
        read_scenario(changed(space.given(), overlaid(candidate.changes, tuning.changes)));
    const Prediction prediction = simulate(scenario);
    if (prediction.overall.memory.total <= usable_memory(scenario))
      fastest = std::min(fastest, prediction.step_seconds);
  }
  return fastest;
}

struct BoundCounts {
  int close = 0;
  int raised_by_memory = 0;
};

void check_family(const SearchSpace& space, const FamilyLister& lister, FamilyBounds& bounds,
                  const LayoutFamily& family, BoundCounts& counts) {
  const Changes changes = lister.changes_of(family);
  double fastest = HUGE_VAL;
  for (const Candidate& candidate : candidates_of(space, changes, nullptr)) {
    if (candidate.error.empty() && candidate.time_bound)
      fastest = std::min(fastest, fastest_that_fits(space, candidate));
  }
  const FamilyBound bound = bounds.of(family);
  const double seconds = std::max(bound.of_fitting_layouts(), bounds.on_devices(family.devices));
  EXPECT_LE(seconds, fastest) << testing::PrintToString(changes);
  counts.close += seconds > 0.8 * fastest ? 1 : 0;
  counts.raised_by_memory += bound.of_fitting_layouts() > bound.of_compute() ? 1 : 0;
}

TEST(FamilyBounds, NeverExceedTheFastestLayoutThatFits) {
  const Scratch scratch;
  const char* asked = std::getenv("STEPCAST_SEARCH_PROBLEMS");
  const int problems = asked != nullptr ? std::stoi(asked) : std::max(1, for_fewer_cases(8));
  BoundCounts counts;
  for (int seed = 1; seed <= problems && !HasFailure(); ++seed) {
    write("job.yaml", problem_for_families(seed));
    SCOPED_TRACE(read("job.yaml"));
    const Study study("job.yaml", {});
    const SearchSpace space(study.settings(), study.search());
    StateBound state;
    FamilyLister lister(space);
    FamilyBounds bounds(space, lister, state);
    for (const int devices : {8, 6, 3}) {
      for (const LayoutFamily& family : lister.families(devices))
        check_family(space, lister, bounds, family, counts);
    }
  }
  EXPECT_GE(counts.close, problems - 1);
  EXPECT_GE(counts.raised_by_memory, problems - 1);
}

// Seven layers on four stages put two on each of the first three, which 8 micro-batches keep busy
// for 16 layers' time. Under 1F1B the third also waits for the four layers before it. If chunks
// interleave, it is sure to wait only for one, in the second stage's first chunk.
TEST(FamilyBounds, DealWholeLayersOutToAPipelineThatFills) {
  const Scratch scratch;
  const auto bounds_under = [](const std::string& schedule) {
    write("job.yaml",
          "model: {base: llama3-8b, layers: 7, vocab: 128}\ncluster: {base: dgx-h100, devices: 4}\n"
          "software: ideal\ntraining: {seq_len: 1024, global_batch: 8, micro_batch: 1}\n"
          "parallel: {tp: 1, pp: 4, sp: 1, zero: 0, schedule: " +
              schedule + "}");
    const SearchSpace space(load_settings("job.yaml"), {});
    StateBound state;
    FamilyLister lister(space);
    FamilyBounds bounds(space, lister, state);
    const FamilyBound bound = bounds.of(lister.families(4).at(0));
    return std::pair(bound.of_compute(), bound.of_fitting_layouts());
  };
  const auto [busy, interleaved] = bounds_under("interleaved");
  EXPECT_NEAR(interleaved / busy, 17.0 / 16, 1e-9);
  EXPECT_NEAR(bounds_under("1f1b").second / busy, 20.0 / 16, 1e-9);
}

TEST(PassCache, SharesAJobsPassesBetweenClusters) {
  PassCache cache;
  const auto passes_with = [&](const std::string& change) {
    return cache.of(
        scenario_of(
            "model: llama3-8b\ncluster: dgx-h100\ntraining: {seq_len: 1024, global_batch: 1}",
            {change})
            .job);
  };
  const auto plain = passes_with("cluster=dgx-h100");
  EXPECT_EQ(passes_with("cluster=dgx-b200"), plain);
  EXPECT_NE(passes_with("training.recompute=full"), plain);
}

// One stage keeps 32 layers' activations of 8,192 tokens, each of which takes over a GiB.
TEST(FamilyBounds, CountTheRecomputationThatItTakesToFit) {
  const Scratch scratch;
  const auto ratio = [](const std::string& memory) {
    write("job.yaml",
          "model: llama3-8b\ncluster: {base: dgx-h100, devices: 8}\nsoftware.tunes: none\n"
          "training: {seq_len: 8192, global_batch: 8, micro_batch: 1}\nparallel: {tp: 1, pp: 1, "
          "sp: 1, zero: 3}\ncluster.device.memory: " +
              memory);
    const SearchSpace space(load_settings("job.yaml"), {});
    StateBound state;
    FamilyLister lister(space);
    FamilyBounds bounds(space, lister, state);
    const FamilyBound bound = bounds.of(lister.families(8).at(0));
    return bound.of_fitting_layouts() / bound.of_compute();
  };
  EXPECT_EQ(ratio("80 GiB"), 1);
  // Recomputing nearly all layers adds nearly a forward pass to the three that a step is worth.
  EXPECT_NEAR(ratio("26 GiB"), 1.27, 0.06);
  // At 18 bytes a parameter the state takes 16.8 GiB, which fits. The layers' inputs add 2, and the
  // logits at least 2.
  EXPECT_EQ(ratio("21 GiB"), HUGE_VAL);
}

}  // namespace
}  // namespace stepcast::test
