// The engine's mechanisms, each by itself. engine_test.cpp runs them together.

#include "sim/engine/host.h"
#include "sim/engine/network.h"
#include "sim/engine/region_cache.h"
#include "sim/engine/rendezvous.h"
#include "support/printers.h"

namespace stepcast::test {
namespace {

MemoryAmount temporary_memory(Bytes size) {
  MemoryUse use;
  use[MemoryKind::temporary] = size;
  return {size, use};
}

TEST(RankAccount, APeakMustLastAndIsDatedByItsFirstMoment) {
  RankAccount account(MemoryTracker(temporary_memory(10_MB).use, true));
  account.memory().allocate(temporary_memory(90_MB));  // Released in the same instant.
  account.memory().release(temporary_memory(90_MB));
  account.charge(1_ms, TimeCategory::launch_gap);
  account.memory().allocate(temporary_memory(5_MB));
  account.charge(3_ms, TimeCategory::compute);
  account.charge(7_ms, TimeCategory::bubble);
  EXPECT_EQ(account.memory().peak().total, 15_MB);
  EXPECT_EQ(account.memory().peak_time(), 1_ms);
  EXPECT_EQ(length(account.memory().history()), 2);
  // The launch gap counts as compute too.
  EXPECT_EQ(account.times(), (TimeSplit{3_ms, {}, 4_ms, 1_ms}));
}

TEST(RankAccount, AppendsAnIntervalRelativeToItsOwnTimeAndMemory) {
  // For 5 ms: 8 MB more from 2 ms on, of which 3 MB remain.
  RankAccount recorded(100_ms);
  recorded.charge(102_ms, TimeCategory::communication);
  recorded.memory().allocate(temporary_memory(8_MB));
  recorded.charge(105_ms, TimeCategory::compute);
  recorded.memory().release(temporary_memory(5_MB));

  RankAccount account(MemoryTracker(temporary_memory(10_MB).use, false));
  account.append(recorded.interval(), account.memory().current());
  account.append(recorded.interval(), account.memory().current());
  EXPECT_EQ(account.charged_until(), 10_ms);
  EXPECT_EQ(account.times(), (TimeSplit{6_ms, 4_ms}));
  EXPECT_EQ(account.memory().current(), temporary_memory(16_MB));
  EXPECT_EQ(account.memory().peak(), temporary_memory(21_MB));  // 10 + 3 + 8
  EXPECT_EQ(account.memory().peak_time(), 7_ms);
}

TEST(Host, PaysItsOverheadsAndWaitsForTheDeviceOnlyWhereItSynchronises) {
  const std::vector<Routine> written{{"forward", {{0}, {1}}, false, 1}, {"update", {}, true, 0}};
  const std::vector<CompiledRoutine> routines = compile_routines(written, 2_ms, false);
  const StepList steps(std::vector{Step{0}, Step{1}});
  Host host(steps, 2);
  host.begin_step(routines, 10_ms, {});
  host.launch(1, 1_ms);
  EXPECT_EQ(host.calls().front().block, 1);
  EXPECT_FALSE(host.end_step(50_ms));
  EXPECT_EQ(host.clock(), 13_ms);
  host.begin_step(routines, 10_ms, 50_ms);
  EXPECT_TRUE(host.end_step(60_ms));
  EXPECT_FALSE(host.is_finished());

  host.begin_step(routines, 10_ms, 60_ms);
  EXPECT_EQ(host.clock(), 72_ms);
  host.end_step(80_ms);
  host.begin_step(routines, 10_ms, 80_ms);
  EXPECT_TRUE(host.end_step(90_ms));
  EXPECT_TRUE(host.is_finished());
}

// At the lowest speed, 2^40 ps of work would take 2^70 ps. After 2^30 ps, 1 ps of it is done.
TEST(Progress, AFlowThatIsStarvedForAWhileStillEnds) {
  const Duration work(std::int64_t{1} << 40);
  const Duration starved(whole_share);
  Progress progress({}, work);
  EXPECT_EQ(progress.set_speed({}, 1), Progress::out_of_reach);
  EXPECT_EQ(progress.set_speed(starved, whole_share), starved + work - Duration(1));
}

TEST(RendezvousQueue, PairsCallsByTheirNumbersAndKeepsThemUntilAllHaveArrived) {
  const Task small{"small", Communication{CollectiveKind::send, 1_MB}};
  const Task large{"large", Communication{CollectiveKind::send, 2_MB}};
  RendezvousQueue queue(2);
  // Rank 0 sends twice, eagerly, before rank 1 receives.
  queue.join(0, small, 0).delivered = true;
  queue.join(1, large, 0).delivered = true;
  EXPECT_FALSE(queue.is_complete(queue[0]));
  EXPECT_TRUE(queue.is_complete(queue.join(0, small, 1)));
  EXPECT_TRUE(queue[1].matches(Task(large)));
  EXPECT_FALSE(queue[1].matches(small));
  queue.drop_completed();
  EXPECT_EQ(queue.join(1, large, 1).first_rank, 0);
  queue.drop_completed();
  EXPECT_TRUE(queue.stored().empty());
  EXPECT_EQ(queue.join(2, small, 1).arrived, 1);
}

TEST(RegionCache, SimulatesEachKeyOnceAndSharesAllSufficientLeads) {
  // A region of 10 ms that is delayed by whatever its lead lacks of 3 ms.
  int misses = 0;
  const auto simulate = [&](const CacheKey& key) {
    ++misses;
    return RegionResult{{.rest = {13_ms - std::min(key.lead, 3_ms)}, .min_lead = 3_ms}};
  };
  RegionCache cache;
  const auto time_with = [&](CacheKey key) { return cache.find(key, 1_ms, simulate).rest.length; };
  EXPECT_EQ(time_with({3_ms}), 10_ms);
  EXPECT_EQ(time_with({50_ms}), 10_ms);
  EXPECT_EQ(misses, 1);
  for (int round = 0; round < 2; ++round) {
    EXPECT_EQ(time_with({2_ms}), 11_ms);
    EXPECT_EQ(time_with({Duration()}), 13_ms);
    EXPECT_EQ(time_with({50_ms, {{{}, {TimeCategory::communication, {true, false}}}}}), 10_ms);
    EXPECT_EQ(misses, 4);
  }
}

TEST(Network, AnIsolatedTransferSlowsDownWhenAnotherJoinsItsLink) {
  // 1 ms of latency, and then 4 ms on one link.
  const PlanPhase planned{.latency = 1_ms, .seconds_per_byte = 1e-9};
  const auto flows =
      std::make_shared<const std::vector<FoldedFlow>>(1, FoldedFlow{{{0, whole_share}}});
  const TimedCollective collective({TimedPhase({&planned, {}, flows}, 4_MB)});
  EventQueue events(2);
  Network network(events, 1, 2, false);
  network.start(0, collective, {});
  EXPECT_EQ(events.next_time(), 5_ms);

  network.start(1, collective, 2_ms);
  network.update_speeds(2_ms);
  std::vector<Duration> ends(2);
  for (Duration now; (now = events.next_time()) != EventQueue::never; network.update_speeds(now)) {
    if (const int timer = events.pop(now); network.advance(timer, now)) ends[timer] = now;
  }
  // From 3 ms on both run at half speed. The first has 2 ms of work left, and so ends at 7 ms. The
  // second has then done 2 ms of its own.
  EXPECT_EQ(ends, (std::vector{7_ms, 9_ms}));
}

}  // namespace
}  // namespace stepcast::test
