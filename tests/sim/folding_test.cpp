#include <gmock/gmock.h>

#include <iostream>

#include "support/printers.h"
#include "support/property.h"
#include "support/random_job.h"
#include "support/scratch.h"
#include "topology/designs.h"

namespace stepcast::test {
namespace {

/// Rates at which a tiny model's compute, traffic and launches all matter, and awkward enough that
/// times get rounded.
Scenario draw_scenario() {
  Scenario scenario{.job = draw_any_job(96)};
  scenario.job.training.global_batch *= draw(1, 3);
  const auto rate = [] { return 1.0 * draw(1, 999) * draw_from<double>({1e4, 1e6}); };
  const auto delay = [] { return Duration(333'333) * draw_from<int>({0, 1, 7, 100}); };
  scenario.device = {
      .memory_bandwidth = {rate()},
      .host_bandwidth = {rate()},
      .host_memory_bandwidth = {rate()},
      .peak = {{DataType::bf16, {rate()}}, {DataType::fp32, {rate()}}, {DataType::fp8, {rate()}}},
      .rates = {.overhead = delay()}};
  // Now and then links so fast that transfers take no time at all.
  const auto tier = [&] { return Tier{{draw(0, 9) == 0 ? 1e20 : rate()}, delay()}; };
  scenario.interconnect.fabric = {
      draw(1, 9),
      draw_from<Wiring>({Wiring::switched, Wiring::switched, Wiring::ring, Wiring::full_mesh}),
      tier(), tier()};
  scenario.interconnect.fabric.has_flows = draw(0, 2) == 0;
  scenario.runtime = {delay(), draw_from<double>({0, 0.13}), delay(), delay()};
  if (draw_flag()) {
    scenario.interconnect.collectives.library = LibraryKind::nccl;
    scenario.interconnect.collectives.tuning = {
        delay(), delay(), 0.3, 0.7, 0.4, 0.6, draw_from<double>({0, 0.9})};
  }
  if (draw_flag()) {
    const auto algorithm = draw_from<Algorithm>({Algorithm::ring, Algorithm::hierarchical});
    for (const CollectiveKind kind : {CollectiveKind::all_reduce, CollectiveKind::all_gather,
                                      CollectiveKind::reduce_scatter, CollectiveKind::all_to_all}) {
      scenario.interconnect.collectives.algorithms[kind] = algorithm;
    }
  }
  return scenario;
}

/// A fabric, faults and a placement, each now and then.
void make_uneven(Scenario& scenario) {
  Fabric& fabric = scenario.interconnect.fabric;
  const int ranks = scenario.job.layout.mesh().ranks();
  // A detour slows a phase by the ratio of its links' rates, even where a protocol's cap sets its
  // time. Beside an endlessly fast tier, a step would then take longer than can be counted.
  if (scenario.interconnect.collectives.library == LibraryKind::nccl) {
    for (Tier* tier : {&fabric.scale_up, &fabric.scale_out})
      tier->bandwidth = std::min(tier->bandwidth, 1_GBps);
  }
  fabric.domain_size = draw_from<int>({1, 2, 2, 3, 4, 4});
  fabric.wiring = draw_from<Wiring>(
      {Wiring::switched, Wiring::switched, Wiring::switched, Wiring::mesh, Wiring::torus});
  if (fabric.wiring != Wiring::switched) fabric.shape = balanced_shape(fabric.domain_size, 2);
  fabric.nic_behind_port = fabric.wiring == Wiring::switched && draw(0, 5) == 0;
  const int domains = static_cast<int>(divide_up(ranks, fabric.domain_size));
  FabricDesign design{
      .kind = draw_from<ScaleOut>({ScaleOut::non_blocking, ScaleOut::fat_tree, ScaleOut::fat_tree,
                                   ScaleOut::rail, ScaleOut::rail_only, ScaleOut::torus}),
      .devices = domains * fabric.domain_size,
      .domain_size = fabric.domain_size,
      .devices_per_nic = draw(0, 3) == 0 ? fabric.domain_size : 1,
      .radix = 16,
      .leaf_size = draw_from<int>({1, 2, 4}),
      .oversubscription = draw_from<double>({1, 2, 3}),
      .shape = balanced_shape(domains, 2),
      .switch_latency = Duration(777'777) * draw(0, 1),
      .site_size = fabric.domain_size * draw_from<int>({0, 0, 2, 4}),
      .site_rate = 0.7,
      .pools_uplinks = draw(0, 3) > 0};
  if (fabric.wiring != Wiring::switched && design.kind != ScaleOut::torus)
    design.kind = ScaleOut::fat_tree;
  fabric.switches = std::make_shared<SwitchGraph>(build_fabric(design));
  fabric.has_flows = draw(0, 2) > 0;
  if (fabric.has_flows && !design.pools_uplinks && draw_flag()) fabric.ecmp_seed = draw(0, 9);
  if (draw(0, 5) == 0) fabric.slow_ports[draw(0, ranks - 1)] = {0.7, 0.3};
  if (draw(0, 5) == 0) {
    scenario.uneven.slowness.resize(ranks, 1);
    scenario.uneven.slowness[draw(0, ranks - 1)] = 1.3;
  }
  const int shift = draw(0, 5) == 0 ? draw(1, 5) : 0;
  for (Rank rank = 0; shift > 0 && rank < ranks; ++rank)
    fabric.placement.push_back((rank + shift) % ranks);
}

/// A scatter tier by tier has each domain receive as much as it sends, even where their members are
/// unequal, and so does a dispatch. And nothing is counted between a site's top switches and its
/// gateway.
bool may_not_balance(const Scenario& scenario) {
  const CollectiveOptions& options = scenario.interconnect.collectives;
  if (scenario.interconnect.fabric.switches->nodes.back().name == "wan") return true;
  if (deduplicates(scenario.job.framework.experts.dispatcher)) return true;
  if (options.algorithms.empty()) return options.library == LibraryKind::ideal;
  return options.algorithms.begin()->second == Algorithm::hierarchical;
}

void assert_all_that_is_sent_arrives(const Topology& topology, const Outcome& unfolded) {
  std::array<double, 2> through_nics{};
  std::map<std::string, double> left_in_switches;
  for (int link = 0; link < length(unfolded.links); ++link) {
    const double bytes = unfolded.links[link].bytes;
    if (bytes == 0) continue;
    const NamedLink named = topology.describe(link);
    if (named.tier == LinkTier::nic)
      through_nics.at(named.from.starts_with("device") ? 0 : 1) += bytes;
    if (named.tier == LinkTier::scale_up) continue;
    if (!named.from.starts_with("device")) left_in_switches[named.from] -= bytes;
    if (!named.to.starts_with("device")) left_in_switches[named.to] += bytes;
  }
  for (const auto& [name, left] : left_in_switches)
    RC_ASSERT(std::abs(left) <= 1e-9 * through_nics[0]);
  RC_ASSERT(std::abs(through_nics[0] - through_nics[1]) <= 1e-9 * through_nics[0]);
}

TEST(FoldingProperty, OnAnyFabricFoldingChangesNothingAndNoLinkOverflows) {
  int by_stage = 0;
  for_all([&] {
    Scenario scenario = draw_scenario();
    make_uneven(scenario);
    RC_LOG() << describe(scenario.job);
    const Topology topology(scenario.interconnect.fabric);
    const int ranks = scenario.job.layout.mesh().ranks();
    const Outcome plain = simulate(scenario, {.fold = false, .links = true}).outcome;
    const Outcome folded = simulate(scenario).outcome;
    RC_ASSERT(folded.step_time == plain.step_time);
    for (Rank rank = 0; rank < ranks; ++rank) RC_ASSERT(folded.of(rank) == plain.of(rank));
    by_stage += length(folded.classes) == scenario.job.layout.pp && ranks > 8 ? 1 : 0;

    const Outcome metered = simulate(scenario, {.links = true}).outcome;
    // Both models move the same bytes, which they count in different ways.
    scenario.interconnect.fabric.has_flows = !scenario.interconnect.fabric.has_flows;
    const Outcome other = simulate(scenario, {.links = true}).outcome;
    for (int link = 0; link < length(plain.links); ++link) {
      const double bytes = plain.links[link].bytes;
      if (bytes == 0) continue;
      RC_ASSERT(std::abs(other.links[other.folding.class_of_link(topology, link)].bytes / bytes -
                         1) < 1e-6);
      RC_ASSERT(
          std::abs(metered.links[metered.folding.class_of_link(topology, link)].bytes / bytes - 1) <
          1e-6);
      const NamedLink named = topology.describe(link);
      // Overlapping steps have a period, which a first step's traffic may exceed.
      if (!scenario.job.layout.traits().zero_bubble)
        RC_ASSERT(plain.links[link].bytes / named.bandwidth.per_second <=
                  1.001 * in_seconds(plain.step_time) + 1e-8);
    }
    if (!may_not_balance(scenario)) assert_all_that_is_sent_arrives(topology, plain);
  });
  EXPECT_GT(by_stage, for_fewer_cases(5));
}

TEST(FoldingProperty, NeitherFoldingNorReuseChangesAnyRanksTimesOrMemory) {
  int straddling = 0;
  int folded_unevenly = 0;
  int reused = 0;
  for_all([&] {
    const Scenario scenario = draw_scenario();
    const Fabric& fabric = scenario.interconnect.fabric;
    RC_LOG() << describe(scenario.job) << " on " << name_of(fabric.wiring) << fabric.domain_size;
    const int ranks = scenario.job.layout.mesh().ranks();
    const Outcome plain = simulate(scenario, {.fold = false, .reuse = false}).outcome;
    RC_ASSERT(length(plain.classes) == ranks);

    std::vector<Outcome> shortcuts;
    for (const EngineOptions options : {EngineOptions{}, {.reuse = false}, {.fold = false}}) {
      const Outcome& outcome = shortcuts.emplace_back(simulate(scenario, options).outcome);
      RC_ASSERT(outcome.step_time == plain.step_time);
      for (Rank rank = 0; rank < ranks; ++rank) RC_ASSERT(outcome.of(rank) == plain.of(rank));
    }
    for (const RankOutcome& rank : plain.classes) {
      RC_ASSERT(rank.times.compute + rank.times.exposed_comm + rank.times.bubble ==
                plain.step_time);
    }

    const int stages = scenario.job.layout.pp;
    const int classes = length(shortcuts[0].classes);
    const int stage_size = ranks / stages;
    straddling += stages > 1 && stage_size % fabric.domain_size != 0 &&
                          fabric.domain_size % stage_size != 0 && ranks > fabric.domain_size
                      ? 1
                      : 0;
    folded_unevenly += classes > stages && classes < ranks ? 1 : 0;
    reused += shortcuts[0].events < shortcuts[1].events ? 1 : 0;
  });
  // The cases must reach what they are meant to test.
  EXPECT_GT(straddling, for_fewer_cases(10));
  EXPECT_GT(folded_unevenly, for_fewer_cases(10));
  EXPECT_GT(reused, for_fewer_cases(10));
  std::cout << straddling << " with stages that straddle nodes, " << folded_unevenly
            << " folded unevenly, " << reused << " with reuse\n";
}

/// Against every rank and every task. Returns the outcome with all the shortcuts, and that
/// without jumps.
std::pair<Outcome, Outcome> assert_shortcuts_are_exact(const Scenario& scenario) {
  RC_LOG() << describe(scenario.job);
  const Outcome plain = simulate(scenario, {.fold = false, .reuse = false}).outcome;
  Outcome quick = simulate(scenario).outcome;
  RC_ASSERT(quick.step_time == plain.step_time);
  for (Rank rank = 0; rank < length(plain.classes); ++rank)
    RC_ASSERT(quick.of(rank) == plain.of(rank));
  // Recording the passes keeps the engine from jumping over any.
  return {std::move(quick), simulate(scenario, {.passes = true}).outcome};
}

TEST(ReuseProperty, JumpingOverTheSteadyStateChangesNothing) {
  int jumped = 0;
  for_all([&] {
    Scenario scenario = draw_scenario();
    scenario.job = draw_any_job(8);
    scenario.job.training.global_batch *= draw(4, 12);
    if (draw(0, 3) == 0) make_uneven(scenario);
    const auto [quick, without_jumps] = assert_shortcuts_are_exact(scenario);
    jumped += quick.events < without_jumps.events ? 1 : 0;
  });
  EXPECT_GT(jumped, for_fewer_cases(50));
}

TEST(ReuseProperty, RanksOfDifferentSpeedsPassTheirRegionsTogetherExactly) {
  int shared = 0;
  for_all([&] {
    Scenario scenario = draw_scenario();
    scenario.job = draw_any_job(16);
    if (draw_flag()) make_uneven(scenario);
    scenario.uneven.slowness.clear();
    for (int rank = 0; rank < scenario.job.layout.mesh().ranks(); ++rank)
      scenario.uneven.slowness.push_back(1 + 0.013 * draw(0, 20));
    const Outcome quick = assert_shortcuts_are_exact(scenario).first;
    const bool is_much_quicker =
        2 * quick.events < simulate(scenario, {.reuse = false}).outcome.events;
    shared += scenario.job.layout.tp > 1 && is_much_quicker ? 1 : 0;
  });
  EXPECT_GE(shared, for_fewer_cases(4));
}

const std::string folded_llama = R"(
model: llama3-8b
cluster: dgx-h100
training: {seq_len: 1024, global_batch: 7680}
)";

TEST(Folding, AnAlignedLayoutHasOneClassAStageAtAnySize) {
  for (const char* dp : {"parallel.dp=2", "parallel.dp=7680"}) {
    EXPECT_EQ(predict(folded_llama, {"parallel.tp=8", "parallel.pp=4", dp}).outcome.classes.size(),
              4U);
  }
}

TEST(Folding, AHalfUsedNodeIsAClassOfItsOwn) {
  const Outcome outcome = predict(folded_llama, {"parallel.tp=4", "parallel.dp=3"}).outcome;
  const std::vector<Folding::RankClass>& classes = outcome.folding.rank_classes();
  ASSERT_EQ(classes.size(), 2U);
  EXPECT_EQ(classes[0].size, 8);
  EXPECT_EQ(classes[1].first, 8);
}

TEST(Reuse, AMicroBatchCostsAFewEventsHoweverDeepItsChunks) {
  // Interleaved passes run beside their sends.
  for (const int chunks : {1, 2}) {
    const auto events = [&](const std::string& batch) {
      return predict(folded_llama,
                     {"parallel.tp=8", "parallel.pp=2", "training.global_batch=" + batch,
                      "parallel.virtual_stages=" + std::to_string(chunks)})
          .outcome.events;
    };
    // Each has some 2,000 kernels and collectives.
    EXPECT_LT(events("200") - events("100"), 100 * 20 * chunks);
  }
}

TEST(Reuse, FurtherMicroBatchesOfASteadyPipelineCostNoEvents) {
  for (const char* chunks : {"parallel.virtual_stages=1", "parallel.virtual_stages=2"}) {
    const auto events = [&](const std::string& batch) {
      return predict(folded_llama,
                     {"parallel.tp=8", "parallel.pp=4", "training.global_batch=" + batch, chunks})
          .outcome.events;
    };
    EXPECT_EQ(events("4000"), events("400")) << chunks;
  }
}

TEST(Reuse, UnevenStartsUnderEcmpCostNoFurtherEvents) {
  const auto job = [&](int batch) {
    return scenario_of(
        folded_llama,
        {"parallel.tp=4", "parallel.pp=4", "cluster.devices=256", "training.seq_len=8192",
         "training.global_batch=" + std::to_string(batch), "cluster.scale_out.topology=fat-tree",
         "cluster.scale_out.radix=16", "simulation.network=flow", "simulation.routing=ecmp"});
  };
  const Outcome quick = simulate(job(64)).outcome;
  const Outcome plain = simulate(job(64), {.fold = false, .reuse = false}).outcome;
  for (Rank rank = 0; rank < 256; ++rank) ASSERT_EQ(quick.of(rank), plain.of(rank)) << rank;
  // Each rank runs four more micro-batches, with two passes each. A pass has an event at its end
  // and at most two for its send, and the first and last stages have a few for their extra layers.
  EXPECT_LT(simulate(job(128)).outcome.events - quick.events, 256 * 4 * 2 * 4);
}

TEST(Reuse, ASlowRankLeavesItsGroupItsRegions) {
  const auto events = [&](bool reuse) {
    const Scenario scenario =
        scenario_of(folded_llama, {"parallel.tp=8", "training.global_batch=16",
                                   "cluster.degraded=[{devices: [3], compute: 0.8}]"});
    return simulate(scenario, {.reuse = reuse}).outcome.events;
  };
  // Of 32 layers, one is simulated.
  EXPECT_LT(20 * events(true), events(false));
}

}  // namespace
}  // namespace stepcast::test
