#include "sim/engine/event_loop.h"

#include <algorithm>
#include <tuple>

#include "core/activity.h"
#include "sim/engine/deadlock.h"

namespace stepcast {

EventLoop::EventLoop(const EngineInput& input, const EngineOptions& options,
                     std::span<const RankHardware> hardware)
    : state_(input, hardware, options.links) {
  state_.records_tasks = options.timeline;
  if (options.timeline || options.passes) state_.timelines.resize(hardware.size());
  if (!options.reuse || options.timeline || options.links ||
      state_.streams_per_rank > stream_set_size)
    return;
  state_.runs_serial_tasks = length(hardware) == 1;
  fast_forward_.emplace(
      state_, hardware,
      [this](const auto&... arguments) { return scratch_engine(1).simulate_region(arguments...); },
      [this](const CachedRegion& region, const GroupCache::Key& key) {
        return scratch_engine(length(region.members)).simulate_group(state_, region, key);
      });
  if (SteadyState::may_occur(state_)) steady_state_.emplace(state_);
}

Outcome EventLoop::run() && {
  const Program& program = state_.program;
  const auto stage_of = [&](int rank) -> const StageProgram& {
    return program.stages[program.stage_of(state_.folding.rank_classes()[rank].first)];
  };
  for (RankState& rank : state_.ranks) {
    const StageProgram& stage = stage_of(rank.id);
    rank.host = Host(stage.steps, program.repeats);
    rank.account = RankAccount(MemoryTracker(stage.resident, state_.records_tasks));
    rank.calls_made.resize(stage.communicators.size());
    state_.wake(rank);
  }
  // Progress is that of the first rank, sampled too seldom to cost anything.
  Activity activity("passes simulated", stage_of(0).steps.size() * program.repeats);
  unsigned instants = 0;
  for (Duration next; next != EventQueue::never; next = state_.events.next_time()) {
    state_.now = next;
    run_instant();
    if (steady_state_) steady_state_->look_for_period();
    if (++instants % 256 == 0) activity.count(state_.ranks.front().host.steps_done());
  }
  check_for_deadlock(state_);
  return collect_outcome();
}

// Function calls would be a third of the work here, so all is inlined but what is marked noinline.
[[gnu::flatten]] void EventLoop::run_instant() {
  if (state_.now == Progress::out_of_reach) throw_overflow();
  // Tasks that take no time fire at once, so an instant may need several rounds.
  while (true) {
    for (int timer = 0; (timer = state_.events.pop(state_.now)) != EventQueue::no_timer;)
      fire(timer);
    if (state_.woken.empty() && state_.completed_passive_receives.empty() &&
        state_.completed_receives.empty())
      break;
    streams().finish_receives();
    // A call that becomes ready wakes more ranks. All hosts must advance before any stream chooses.
    for (int next = 0; next < length(state_.woken); ++next)
      advance_host(state_.charged(state_.woken[next]));
    for (const int rank : state_.woken) streams().dispatch(state_.ranks[rank]);
    state_.woken.clear();
  }
  state_.network.update_speeds(state_.now);
  streams().update_kernel_speeds();
  for (const int rank : state_.background_changed)
    fast_forward_->follow_background(state_.ranks[rank]);
  state_.background_changed.clear();
}

void EventLoop::fire(int timer) {
  ++events_;
  if (timer < state_.first_rank_timer) return streams().fire(state_.streams[timer]);
  RankState& rank = state_.ranks[timer - state_.first_rank_timer];
  rank.end_fast_forward();
  state_.wake(rank);
}

void EventLoop::advance_host(RankState& rank) {
  while (!rank.fast_forward.is_active && rank.queues.unfinished(main_stream) == 0 &&
         (rank.host.calls().empty() ? next_step(rank) : launch_next_block(rank))) {
  }
  for (const TaskQueues::QueueEntry& ticket : rank.queues.awaiting_peers())
    CollectiveScheduler(state_).mark_ready({rank.id, ticket});
  rank.queues.awaiting_peers().clear();
}

bool EventLoop::next_step(RankState& rank) {
  Host& host = rank.host;
  if (host.is_in_step()) {
    if (!state_.timelines.empty())
      state_.timelines[rank.id].steps.push_back({host.step(), host.step_start(), state_.now});
    if (host.end_step(state_.now))
      rank.until_last_iteration = std::exchange(rank.until_end, rank.account.times());
  }
  if (host.is_finished()) return false;
  host.begin_step(state_.routines, state_.runtime.step_overhead, state_.now);
  RankHardware& hardware = rank.hardware;
  if (!hardware.blocks_by_micro_batch.empty() && host.step().micro_batch >= 0)
    hardware.blocks = hardware.blocks_by_micro_batch[host.step().micro_batch];
  return true;
}

bool EventLoop::launch_next_block(RankState& rank) {
  const Call& call = rank.host.calls().front();
  const CompiledBlock& block = rank.hardware.blocks[call.block];
  for (const Wait& wait : block.waits) {
    if (rank.queues.unfinished(wait.stream) > wait.max_pending) return false;
  }
  if (block.tasks.empty()) {
    rank.host.launch(1, {});
    return true;
  }
  if (fast_forward_ && !block.is_lone_transfer && fast_forward_->try_begin(rank)) return true;
  rank.last_enqueued_block = call.block;
  if (!fast_forward_ || !block.is_lone_transfer ||
      !CollectiveScheduler(state_).start_at_once(rank, block.tasks.front()))
    rank.queues.enqueue(block, rank.host.step(), call, rank.host.clock());
  rank.host.launch(1, block.tasks.back().launched_after);
  return true;
}

Outcome EventLoop::collect_outcome() {
  const Duration skipped = steady_state_ ? steady_state_->skipped() : Duration();
  Outcome outcome{.step_time = state_.now + skipped,
                  .timelines = std::move(state_.timelines),
                  .links = state_.network.link_uses(),
                  .events = events_};
  for (const auto& [ranks, scratch] : scratch_engines_) outcome.events += scratch->events_;
  for (const RankState& rank : state_.ranks) {
    RankAccount& account = state_.charged(rank.id).account;
    const MemoryTracker& memory = account.memory();
    outcome.classes.push_back({account.times(),
                               {memory.peak_time() + skipped, memory.peak().use},
                               rank.finish.value_or(state_.now) + skipped});
    if (!state_.records_tasks) continue;
    RankTimeline& timeline = outcome.timelines[rank.id];
    timeline.memory = memory.history();
    std::ranges::stable_sort(timeline.tasks, {}, [](const RankTimeline::TaskSpan& span) {
      return std::tuple(span.end, span.start, span.task->stream);
    });
  }
  if (state_.program.repeats > 1) keep_last_iteration(outcome);
  return outcome;
}

/// The period is the longest time that any rank took for its last iteration.
void EventLoop::keep_last_iteration(Outcome& outcome) const {
  outcome.step_time = {};
  for (const RankState& rank : state_.ranks) {
    outcome.classes[rank.id].times = rank.until_end - rank.until_last_iteration;
    outcome.step_time = std::max(outcome.step_time, outcome.classes[rank.id].times.total());
  }
  for (RankOutcome& rank : outcome.classes)
    rank.times.bubble += outcome.step_time - rank.times.total();
  const int iterations = state_.program.repeats;
  for (LinkUse& link : outcome.links)
    link = {link.bytes / iterations, link.congested.scaled(1.0 / iterations)};
}

}  // namespace stepcast
