#include "sim/engine.h"

#include <gmock/gmock.h>

#include "core/error.h"
#include "support/printers.h"

namespace stepcast::test {
namespace {

using Kind = CollectiveKind;
using testing::AllOf;
using testing::HasSubstr;
using testing::ThrowsMessage;

Task kernel(Duration time, int stream = 0, std::vector<int> after = {},
            std::string name = "kernel") {
  return {std::move(name), Kernel(time), stream, std::move(after)};
}
Task collective(Kind kind, Bytes bytes, int group, int stream = 0) {
  return {std::string(name_of(kind)), Communication{kind, bytes, group}, stream};
}
Task send(Bytes bytes, int channel, bool eager = false, int stream = 0) {
  return {"send", Communication{Kind::send, bytes, channel, false, eager}, stream};
}
Task receive(Bytes bytes, int channel, int stream = 0) {
  return {"receive", Communication{Kind::send, bytes, channel, true}, stream};
}

/// A program as a foreign trace gives it: each rank has its own tasks, and groups are lists of
/// ranks.
struct Trace {
  std::vector<std::vector<Task>> ranks;
  std::vector<std::vector<int>> groups;
  /// Nodes of two. 1 MB takes 1 ms on a NIC, and a tenth of that inside a node.
  Fabric fabric{2, Wiring::switched, {10_GBps}, {1_GBps}};
  Runtime runtime;
  Stream::Order order = Stream::Order::in_order;
  CollectiveOptions collectives;
  EngineOptions options;

  [[nodiscard]] Outcome run() const {
    Program program{Mesh({{"rank", length(ranks)}}), 0, {{"main", order}, {"side", order}}};
    std::vector<int> slots;
    for (const std::vector<int>& group : groups) {
      slots.push_back(length(program.communicators));
      program.communicators.push_back({"group", {}, group});
    }
    for (int rank = 0; rank < length(ranks); ++rank) {
      program.blocks.push_back({.tasks = ranks[rank]});
      program.routines.push_back({"trace", {{rank}}});
      program.stages.push_back({StepList(std::vector{Step{rank}}), slots});
    }
    const Topology topology(fabric);
    CollectiveLibrary library(topology, collectives);
    const Device device{.memory_bandwidth = 1_GBps, .peak = {{DataType::bf16, {1e12}}}};
    return run_program(program, device, runtime, library, options);
  }

  void expect_failure(const testing::Matcher<std::string>& message) const {
    EXPECT_THAT([&] { (void)run(); }, ThrowsMessage<SimulationError>(message));
  }
};

TEST(Engine, ACostIsAShapeARooflineOrADuration) {
  const std::vector<Task> tasks{
      {"shape", Kernel(MatmulShape{1, 1000, 1000, 1000})},
      {"bound by arithmetic", Kernel(Roofline{{3e9}, DataType::bf16, 1_MB})},
      {"bound by memory", Kernel(Roofline{{3e9}, DataType::bf16, 5_MB})},
      kernel(7_ms)};
  EXPECT_EQ(Trace{{tasks}}.run().step_time, 2_ms + 3_ms + 5_ms + 7_ms);
}

TEST(Engine, TheHostRunsAheadOfLongKernelsAndHoldsUpShortOnes) {
  // Launches end at 1, 2, 3 and 4 ms. Kernels run 1 to 1.1, 2 to 2.1, 3 to 8, and 8 to 8.1.
  const Trace trace{.ranks = {{kernel(100_us), kernel(100_us), kernel(5_ms), kernel(100_us)}},
                    .runtime = {.launch_cost = 1_ms}};
  const Outcome outcome = trace.run();
  EXPECT_EQ(outcome.step_time, 8100_us);
  EXPECT_EQ(outcome.of(0).times.compute, 8100_us);
  EXPECT_EQ(outcome.of(0).times.launch_gap, 2800_us);
}

TEST(Engine, AQueueIsInOrderOrLowestReadyFirst) {
  // The main stream's first task waits 4 ms for the side stream. Its second could run meanwhile.
  Trace trace{{{kernel(1_ms, 0, {2}), kernel(3_ms), kernel(4_ms, 1)}}};
  EXPECT_EQ(trace.run().step_time, 8_ms);
  trace.order = Stream::Order::lowest_ready_first;
  EXPECT_EQ(trace.run().step_time, 5_ms);
}

TEST(Engine, TasksThatEndTogetherAreListedByTheirStarts) {
  for (const int stream : {0, 1}) {
    const Trace trace{
        .ranks = {{kernel(3_ms, stream), kernel(1_ms, 1 - stream), kernel(2_ms, 1 - stream)}},
        .options = {.timeline = true}};
    const Outcome outcome = trace.run();
    std::vector<Duration> starts;
    for (const RankTimeline::TaskSpan& span : outcome.timelines.front().tasks)
      starts.push_back(span.start);
    EXPECT_THAT(starts, testing::ElementsAre(0_ms, 0_ms, 1_ms));
  }
}

TEST(Engine, WaitingForASendIsBubbleUntilItIsPostedAndCommunicationAfter) {
  const Outcome outcome =
      Trace{{{kernel(3_ms), send(20_MB, 0)}, {receive(20_MB, 0), kernel(1_ms)}}, {{0, 1}}}.run();
  EXPECT_EQ(outcome.step_time, 6_ms);
  EXPECT_EQ(outcome.of(0).times, (TimeSplit{3_ms, 2_ms, 1_ms}));
  EXPECT_EQ(outcome.of(1).times, (TimeSplit{1_ms, 2_ms, 3_ms}));
}

TEST(Engine, AnEagerSendDoesNotWaitForItsReceive) {
  const auto finish = [](bool eager, Duration receiver_busy) {
    const std::vector<Task> sender{send(20_MB, 0, eager), send(20_MB, 0, eager), kernel(1_ms)};
    const std::vector<Task> receiver{kernel(receiver_busy), receive(20_MB, 0), receive(20_MB, 0)};
    return Trace{{sender, receiver}, {{0, 1}}}.run().step_time;
  };
  EXPECT_EQ(finish(false, 9_ms), 9_ms + 4_ms + 1_ms);
  EXPECT_EQ(finish(true, 9_ms), 9_ms);
  EXPECT_EQ(finish(true, 1_ms), 5_ms);
}

TEST(Engine, TransfersThroughOneNicGetHalfEach) {
  // Both leave rank 0. They share until the 1 MB is done at 2 ms; the other has 2 MB left.
  const Trace trace{
      {{send(1_MB, 0), send(3_MB, 1, false, 1)}, {}, {receive(1_MB, 0)}, {receive(3_MB, 1)}},
      {{0, 2}, {0, 3}}};
  const Outcome outcome = trace.run();
  EXPECT_EQ(outcome.of(2).times.exposed_comm, 2_ms);
  EXPECT_EQ(outcome.step_time, 4_ms);
}

TEST(Engine, ATransferThatBeganAloneSharesItsLinkFromWhenAnotherComes) {
  // After a latency of 2 ms, 3 MB leave rank 0 from 2 to 5 ms, unless 1 MB more join them.
  const auto ends = [](Duration second_starts) {
    const Trace trace{.ranks = {{kernel(second_starts), send(1_MB, 0), send(3_MB, 1, false, 1)},
                                {},
                                {receive(1_MB, 0)},
                                {receive(3_MB, 1)}},
                      .groups = {{0, 2}, {0, 3}},
                      .fabric = {2, Wiring::switched, {10_GBps}, {1_GBps, 2_ms}}};
    const Outcome outcome = trace.run();
    return std::pair{outcome.of(3).finish, outcome.of(2).finish};
  };
  EXPECT_EQ(ends(1_ms), std::pair(6_ms, 5_ms));        // They share from 3 to 5.
  EXPECT_EQ(ends(2_ms), std::pair(6_ms, 6_ms));        // From 4 to 6, with 1 MB each.
  EXPECT_EQ(ends(2500_us), std::pair(5500_us, 6_ms));  // From 4.5 to 5.5.
  EXPECT_EQ(ends(3_ms), std::pair(5_ms, 6_ms));
  EXPECT_EQ(ends(5_ms), std::pair(5_ms, 8_ms));
}

TEST(Engine, CollectivesOnSeparateLinksOverlap) {
  const Task inside = collective(Kind::all_reduce, 30_MB, 0);
  const Task across = collective(Kind::all_reduce, 3_MB, 1, 1);
  EXPECT_EQ((Trace{{{inside, across}, {inside}, {across}}, {{0, 1}, {0, 2}}}.run().step_time),
            3_ms);
}

TEST(Engine, ComputeSlowsOnlyWhileACollectiveOverlapsIt) {
  // At half speed the kernel does 1 of its 5 ms during the 2 ms transfer.
  const Task side = collective(Kind::all_reduce, 20_MB, 0, 1);
  const Trace trace{.ranks = {{side, kernel(5_ms)}, {side}},
                    .groups = {{0, 1}},
                    .runtime = {.overlap_slowdown = 0.5}};
  EXPECT_EQ(trace.run().step_time, 6_ms);
}

TEST(Engine, APeakHasAMomentAndAContent) {
  std::vector<Task> tasks{kernel(1_ms), kernel(1_ms), kernel(1_ms)};
  tasks[0].acquires[MemoryKind::activations] = tasks[1].releases[MemoryKind::activations] = 4_MB;
  tasks[1].acquires[MemoryKind::temporary] = tasks[1].releases[MemoryKind::temporary] = 3_MB;
  tasks[2].acquires[MemoryKind::temporary] = 6_MB;
  const MemoryAt peak = Trace{{tasks}}.run().of(0).peak;
  EXPECT_EQ(peak.time, 1_ms);
  EXPECT_EQ(peak.use[MemoryKind::activations], 4_MB);
  EXPECT_EQ(peak.use.total(), 7_MB);
}

TEST(Engine, ASubgroupsCollectiveDoesNotBreakTheNextGlobalOne) {
  const Task all_reduce = collective(Kind::all_reduce, 20_MB, 0);  // 2 x 3/4 x 2 ms
  const Task all_gather = collective(Kind::all_gather, 80_MB, 1);  // 7/8 x 8 ms
  Trace trace{{4, {all_gather}}, {{4, 5, 6, 7}, {0, 1, 2, 3, 4, 5, 6, 7}}};
  trace.ranks.resize(8, {all_reduce, all_gather});
  trace.fabric.domain_size = 8;
  const Outcome outcome = trace.run();
  EXPECT_EQ(outcome.step_time, 10_ms);
  EXPECT_EQ(outcome.of(0).times.bubble, 3_ms);
  EXPECT_EQ(outcome.of(4).times.bubble, 0_ms);
}

TEST(Engine, AChainOfAMillionTasksRuns) {
  constexpr int count = 1'000'000;
  Trace trace{.ranks = {{}}, .order = Stream::Order::lowest_ready_first};
  // Against the order of their numbers, which is the worst for anything recursive.
  for (int task = 1; task < count; ++task) trace.ranks[0].push_back(kernel(1_us, 0, {task}));
  trace.ranks[0].push_back(kernel(1_us));
  EXPECT_EQ(trace.run().step_time, 1000_ms);
}

TEST(Deadlock, AMissingCollectiveNamesWhoWaitsForWhom) {
  const Task all_reduce = collective(Kind::all_reduce, 1_MB, 0);
  for (const int domain_size : {2, 3}) {
    Trace trace{{{}, {all_reduce}, {all_reduce}}, {{0, 1, 2}}};
    trace.fabric.domain_size = domain_size;
    trace.expect_failure(
        "deadlock: the step cannot finish.\n"
        "  rank 1: 'all_reduce' (all_reduce of 1000000 bytes) waits for rank 0\n"
        "  rank 2: 'all_reduce' (all_reduce of 1000000 bytes) waits for rank 0");
  }
}

TEST(Deadlock, SendsThatFaceEachOther) {
  Trace{{{send(1_MB, 0), receive(1_MB, 1)}, {send(1_MB, 1), receive(1_MB, 0)}}, {{0, 1}, {1, 0}}}
      .expect_failure(AllOf(HasSubstr("rank 0: 'send' (send of 1000000 bytes) waits for rank 1"),
                            HasSubstr("rank 1: 'send' (send of 1000000 bytes) waits for rank 0")));
}

TEST(Deadlock, ASendAndAReceiveOfDifferentSizes) {
  Trace{{{send(1_MB, 0)}, {receive(2_MB, 0)}}, {{0, 1}}}.expect_failure(
      HasSubstr("rank 0 posts 'send' (send of 1000000 bytes), but rank 1 posts 'receive' (receive "
                "of 2000000 bytes)"));
}

TEST(Deadlock, AnEagerSendThatNobodyReceives) {
  Trace{{{send(1_MB, 0, true)}, {}}, {{0, 1}}}.expect_failure(HasSubstr("is never received"));
}

TEST(Deadlock, ACycleOfDependencies) {
  Trace{{{kernel(1_ms, 0, {1}, "hen"), kernel(1_ms, 1, {0}, "egg")}}}.expect_failure(
      HasSubstr("rank 0: 'hen' waits for 'egg'"));
}

TEST(Deadlock, TasksThatNameWhatIsNotThere) {
  Trace{{{kernel(1_ms, 0, {7})}}}.expect_failure(HasSubstr("does not exist"));
  Trace{{{receive(1_MB, 0)}, {}}, {{0, 1}}}.expect_failure(HasSubstr("not the right member"));
}

// The flow model

/// When each rank's last task ends, in ms.
void expect_finishes(Trace trace, bool has_flows, const std::vector<double>& expected) {
  trace.fabric.has_flows = has_flows;
  const Outcome outcome = trace.run();
  std::vector<double> finishes;
  finishes.reserve(expected.size());
  for (Rank rank = 0; rank < length(expected); ++rank)
    finishes.push_back(1e3 * in_seconds(outcome.of(rank).finish));
  EXPECT_THAT(finishes, testing::Pointwise(testing::DoubleNear(1e-6), expected)) << has_flows;
}

/// Nodes of one, and device 2's NIC has a quarter of its rate. The first ranks run a collective,
/// while rank 0 also sends to the one after them.
Trace beside_a_send(Kind kind, int ranks, Bytes size, Bytes sent) {
  Trace trace{.ranks = std::vector(ranks, std::vector{collective(kind, size, 0)}),
              .groups = {{}, {0, ranks}}};
  for (int rank = 0; rank < ranks; ++rank) trace.groups[0].push_back(rank);
  trace.ranks[0].push_back(send(sent, 1, false, 1));
  trace.ranks.push_back({receive(sent, 1)});
  trace.fabric.domain_size = 1;
  trace.fabric.slow_ports[2] = {.scale_out = 0.25};
  trace.collectives.algorithms[kind] = Algorithm::direct;
  return trace;
}

TEST(Flows, OneThatEndsEarlyFreesItsLinkForAnotherCollective) {
  // Each pair swaps 1 MB. The flows to and from device 2 get 1/8 each, and take 8 ms. That leaves
  // 7/16 of NIC 0 each to the flow to device 1 and the send, until the first ends after 16/7 ms.
  // The send's other 1.5 MB then get 7/8, and take 12/7 ms.
  const Trace trace = beside_a_send(Kind::all_to_all, 3, 3_MB, Bytes(2'500'000));
  expect_finishes(trace, true, {8, 8, 8, 4});
  // As one, the exchange asks 1/4 of NIC 0 for 8 ms, so both run at 4/5 until the send ends.
  expect_finishes(trace, false, {8.625, 8.625, 8.625, 3.125});
}

TEST(Flows, MessagesBetweenNeighboursDoNotWaitForEachOther) {
  // The 2 MB from 0 to 1 halve NIC 0 for 4 ms, and the send's other 2 MB then have it all.
  const Trace trace = beside_a_send(Kind::send_recv, 4, 2_MB, 4_MB);
  expect_finishes(trace, true, {8, 8, 8, 8, 6});
  expect_finishes(trace, false, {9, 9, 9, 9, 5});
}

TEST(Flows, TheHopsOfARingMoveTogetherButItsChannelsDoNot) {
  // One channel carries 3 MB through the NICs of 0 and 2, and one through those of 1 and 3. A send
  // from 0 halves the first one's speed for 6 ms. After 3 ms, ranks 1 and 2 begin to send as much:
  // 1 has its NIC to itself by then, but 2 has half of its own until the channel ends.
  const Task ring = collective(Kind::all_reduce, 4_MB, 0, 1);
  Trace trace{.ranks = {{ring, send(3_MB, 1)},
                        {ring, kernel(3_ms), send(3_MB, 2)},
                        {ring, kernel(3_ms), send(3_MB, 3)},
                        {ring},
                        {receive(3_MB, 1)},
                        {receive(3_MB, 2)},
                        {receive(3_MB, 3)}},
              .groups = {{0, 1, 2, 3}, {0, 4}, {1, 5}, {2, 6}}};
  trace.collectives.algorithms[Kind::all_reduce] = Algorithm::ring;
  expect_finishes(trace, true, {6, 6, 7.5, 6, 6, 6, 7.5});
  expect_finishes(trace, false, {6, 7.5, 7.5, 6, 6, 7.5, 7.5});
}

TEST(Flows, AFlowHoldsItsLinksBrieflyAfterAnotherHasJustEnded) {
  // As between neighbours above, but NIC 4 holds the messages to and from it to 3.968 ms. So the
  // one from 0 to 1 keeps its half until 65/64 of that, or 4.03 ms, which costs the send 15 us.
  Trace trace = beside_a_send(Kind::send_recv, 6, 2_MB, 4_MB);
  trace.fabric.slow_ports[4] = {.scale_out = 2 / 3.968};
  expect_finishes(trace, true, {8, 8, 8, 8, 8, 8, 6.015});
}

}  // namespace
}  // namespace stepcast::test
