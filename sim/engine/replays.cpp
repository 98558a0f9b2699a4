// The part of the event loop that lets a stretch pass in one event.
//
// Beside a send, say, a layer's pass is first expected to end as if the send went on for ever. When
// the send ends, the run with that change takes its place. Both are the same up to then.

#include "sim/engine/event_loop.h"

namespace stepcast {
namespace {

/// Of one stretch. Where circumstances hardly ever recur, they would otherwise fill the memory.
constexpr std::size_t most_remembered_runs = 4096;

}  // namespace

bool EventLoop::begin_replay(int rank) {
  RankState& state = ranks[rank];
  const Stretch* stretch = stretches_->find(rank, state.hardware, state.calls);
  // One that takes no time has to end among this instant's events, not after them.
  if (stretch == nullptr || (state.queues.busy() & stretch->conflicts) != 0 ||
      undisturbed_run(rank, *stretch).rest.length == Duration())
    return false;

  Replay& replay = state.replay;
  replay.is_on = true;
  if (state.queues.idle()) {
    replay_ahead(rank);
    return true;
  }
  replay.stretch = stretch;
  replay.began = now_;
  replay.lead = now_ - state.host_time;
  state.pass_over(*stretch, runtime_.launch_cost);
  watch_background(rank);
  return true;
}

void EventLoop::replay_ahead(int rank) {
  RankState& state = ranks[rank];
  const Stretch* stretch = nullptr;
  while (!state.calls.empty()) {
    const int block = state.calls.front().block;
    if (program.blocks[block].tasks.empty()) {
      state.calls = state.calls.subspan(1);
      continue;
    }
    if (stretch == nullptr || length(stretch->calls) > 1 || stretch->calls.front().block != block)
      stretch = stretches_->find(rank, state.hardware, state.calls);
    if (stretch == nullptr || undisturbed_run(rank, *stretch).rest.length == Duration()) break;
    const StretchRun& run = find_run(rank, *stretch, state.ledger.booked_until() - state.host_time);
    state.ledger.repeat(run.rest, state.ledger.memory());
    state.pass_over(*stretch, runtime_.launch_cost);
  }
  agenda_.set(length(lanes) + rank, state.ledger.booked_until());
}

void EventLoop::end_replay(int rank) {
  RankState& state = ranks[rank];
  Replay& replay = state.replay;
  if (replay.stretch != nullptr) {
    state.ledger.repeat(replay.rest, replay.held);
    replay.forget_stretch();
  }
  replay.is_on = false;
  wake(rank);
}

void EventLoop::settle_replay(int rank) {
  RankState& state = ranks[rank];
  Replay& replay = state.replay;
  replay.is_watched = false;
  if (replay.stretch == nullptr) return;
  auto& changes = replay.circumstances.changes;
  const Background background{state.activity(), state.transfers > 0};
  const bool begins = changes.empty();
  if (!begins && background == changes.back().background && state.ledger.memory() == replay.held)
    return;

  if (!begins || !state.queues.idle()) changes.push_back({now_ - replay.began, background});
  const StretchRun& run = find_run(rank, *replay.stretch, replay.lead);
  if (!begins) state.ledger.repeat(run.before_change, replay.held);
  if (state.queues.idle()) {
    state.ledger.repeat(run.rest, state.ledger.memory());
    replay.forget_stretch();
    return replay_ahead(rank);
  }
  replay.held = state.ledger.memory();
  replay.rest = run.rest;
  agenda_.set(length(lanes) + rank, now_ + run.rest.length);
}

const StretchRun& EventLoop::undisturbed_run(int rank, const Stretch& stretch) {
  std::optional<StretchRun>& run = stretch.runs->undisturbed;
  if (!run) run = understudy().rehearse(ranks[rank].hardware, stretch, {});
  return *run;
}

const StretchRun& EventLoop::find_run(int rank, const Stretch& stretch, Duration lead) {
  Circumstances& circumstances = ranks[rank].replay.circumstances;
  const auto with_lead = [&](Duration tried) -> const StretchRun& {
    auto& known = stretch.runs->others;
    circumstances.lead = tried;
    if (const auto found = known.find(circumstances); found != known.end()) return found->second;
    if (known.size() == most_remembered_runs) known.clear();
    return known[circumstances] =
               understudy().rehearse(ranks[rank].hardware, stretch, circumstances);
  };
  // The first task can't start before its launch, so a shorter lead than that needs no trying.
  if (lead < runtime_.launch_cost) return with_lead(lead);
  const StretchRun& ample = circumstances.changes.empty() ? undisturbed_run(rank, stretch)
                                                          : with_lead(Circumstances::ample_lead);
  return lead >= ample.needed_lead ? ample : with_lead(lead);
}

EventLoop& EventLoop::understudy() {
  if (!understudy_) {
    understudy_ = std::make_unique<EventLoop>(EngineState{program, folding, folded}, runtime_,
                                              EngineOptions{.reuse = false},
                                              std::vector<Stretches::Hardware>(1));
  }
  return *understudy_;
}

StretchRun EventLoop::rehearse(const Stretches::Hardware& hardware, const Stretch& stretch,
                               const Circumstances& circumstances) {
  const Duration lead = circumstances.lead == Circumstances::ample_lead
                            ? runtime_.launch_cost * stretch.launches
                            : circumstances.lead;
  RankState& state = ranks.front();
  state.hardware = hardware;
  state.calls = stretch.calls;
  state.host_time = Duration() - lead;
  state.ledger = Ledger(Duration());
  least_slack_ = lead;

  Background background;
  const auto change_to = [&](const Background& next) {
    count_transfer(0, (next.slows_kernels ? 1 : 0) - (background.slows_kernels ? 1 : 0));
    background = next;
    state.background_lanes = next.lanes;
  };
  StretchRun run;
  auto change = circumstances.changes.begin();
  const auto change_time = [&] {
    return change == circumstances.changes.end() ? Agenda::never : change->time;
  };
  wake(0);
  for (Duration next; next != Agenda::never; next = std::min(agenda_.next_time(), change_time())) {
    now_ = next;
    if (now_ == change_time()) {
      if (now_ > Duration()) run.before_change = booked(0).ledger.excerpt();
      state.ledger = Ledger(now_);
      change_to((change++)->background);
    }
    run_instant();
  }
  run.rest = state.ledger.excerpt();
  run.needed_lead = lead - least_slack_;
  change_to({});
  return run;
}

}  // namespace stepcast
