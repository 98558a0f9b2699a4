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

bool EventLoop::begin_replay(RankState& rank) {
  const Stretch* stretch = stretches_->find(rank.number, rank.hardware, rank.calls);
  // One that takes no time has to end among this instant's events, not after them.
  if (stretch == nullptr || (rank.queues.busy() & stretch->conflicts) != 0 ||
      undisturbed_run(rank, *stretch).rest.length == Duration())
    return false;

  StretchReplay& replay = rank.replay;
  replay.is_on = true;
  if (rank.queues.idle()) {
    replay_ahead(rank);
    return true;
  }
  replay.stretch = stretch;
  replay.began = now_;
  replay.lead = now_ - rank.host_time;
  rank.pass_over(*stretch, runtime_.launch_cost);
  watch_background(rank);
  return true;
}

void EventLoop::replay_ahead(RankState& rank) {
  const Stretch* stretch = nullptr;
  while (!rank.calls.empty()) {
    const int block = rank.calls.front().block;
    if (rank.hardware.blocks[block].tasks.empty()) {
      rank.calls = rank.calls.subspan(1);
      continue;
    }
    if (stretch == nullptr || length(stretch->calls) > 1 || stretch->calls.front().block != block)
      stretch = stretches_->find(rank.number, rank.hardware, rank.calls);
    if (stretch == nullptr || undisturbed_run(rank, *stretch).rest.length == Duration()) break;
    const StretchRun& run = find_run(rank, *stretch, rank.ledger.booked_until() - rank.host_time);
    rank.ledger.repeat(run.rest, rank.ledger.memory());
    rank.pass_over(*stretch, runtime_.launch_cost);
  }
  agenda_.set(first_replay_timer_ + rank.number, rank.ledger.booked_until());
}

void EventLoop::end_replay(RankState& rank) {
  StretchReplay& replay = rank.replay;
  if (replay.stretch != nullptr) {
    rank.ledger.repeat(replay.rest, replay.held);
    replay.forget_stretch();
  }
  replay.is_on = false;
  wake(rank);
}

void EventLoop::settle_replay(RankState& rank) {
  StretchReplay& replay = rank.replay;
  replay.is_watched = false;
  if (replay.stretch == nullptr) return;
  auto& changes = replay.circumstances.changes;
  const Background background{rank.activities.foremost(), rank.transfers > 0};
  const bool begins = changes.empty();
  if (!begins && background == changes.back().background && rank.ledger.memory() == replay.held)
    return;

  if (!begins || !rank.queues.idle()) changes.push_back({now_ - replay.began, background});
  const StretchRun& run = find_run(rank, *replay.stretch, replay.lead);
  if (!begins) rank.ledger.repeat(run.before_change, replay.held);
  if (rank.queues.idle()) {
    rank.ledger.repeat(run.rest, rank.ledger.memory());
    replay.forget_stretch();
    return replay_ahead(rank);
  }
  replay.held = rank.ledger.memory();
  replay.rest = run.rest;
  agenda_.set(first_replay_timer_ + rank.number, now_ + run.rest.length);
}

const StretchRun& EventLoop::undisturbed_run(const RankState& rank, const Stretch& stretch) {
  std::optional<StretchRun>& run = stretch.runs->undisturbed;
  if (!run) run = understudy().rehearse(rank.hardware, stretch, {});
  return *run;
}

[[gnu::noinline]] const StretchRun& EventLoop::find_run(RankState& rank, const Stretch& stretch,
                                                        Duration lead) {
  Circumstances& circumstances = rank.replay.circumstances;
  const auto with_lead = [&](Duration tried) -> const StretchRun& {
    StretchRuns& runs = *stretch.runs;
    circumstances.lead = tried;
    auto& recent = runs.recent[circumstances.changes.size() % runs.recent.size()];
    if (recent != nullptr && recent->first == circumstances) return recent->second;
    auto found = runs.others.find(circumstances);
    if (found == runs.others.end()) {
      if (runs.others.size() == most_remembered_runs) {
        runs.others.clear();
        runs.recent = {};
      }
      found =
          runs.others
              .emplace(circumstances, understudy().rehearse(rank.hardware, stretch, circumstances))
              .first;
    }
    recent = &*found;
    return found->second;
  };
  // The first task can't start before its launch, so a shorter lead than that needs no trying.
  if (lead < runtime_.launch_cost) return with_lead(lead);
  const StretchRun& ample = circumstances.changes.empty() ? undisturbed_run(rank, stretch)
                                                          : with_lead(Circumstances::ample_lead);
  return lead >= ample.needed_lead ? ample : with_lead(lead);
}

[[gnu::noinline]] EventLoop& EventLoop::understudy() {
  if (!understudy_) {
    understudy_ = std::make_unique<EventLoop>(EngineState{program, folding, folded}, runtime_,
                                              EngineOptions{.reuse = false},
                                              std::vector<Stretches::Hardware>(1));
  }
  return *understudy_;
}

[[gnu::noinline]] StretchRun EventLoop::rehearse(const Stretches::Hardware& hardware,
                                                 const Stretch& stretch,
                                                 const Circumstances& circumstances) {
  const Duration lead = circumstances.lead == Circumstances::ample_lead
                            ? runtime_.launch_cost * stretch.launches
                            : circumstances.lead;
  RankState& rank = ranks.front();
  rank.hardware = hardware;
  rank.calls = stretch.calls;
  rank.host_time = Duration() - lead;
  rank.ledger = Ledger(Duration());
  least_slack_ = lead;

  Background background;
  const auto change_to = [&](const Background& next) {
    count_transfer(rank, (next.slows_kernels ? 1 : 0) - (background.slows_kernels ? 1 : 0));
    rank.activities.add(background.doing, -1);
    rank.activities.add(next.doing, 1);
    background = next;
  };
  StretchRun run;
  auto change = circumstances.changes.begin();
  const auto change_time = [&] {
    return change == circumstances.changes.end() ? Agenda::never : change->time;
  };
  wake(rank);
  for (Duration next; next != Agenda::never; next = std::min(agenda_.next_time(), change_time())) {
    now_ = next;
    if (now_ == change_time()) {
      if (now_ > Duration()) run.before_change = booked(rank).ledger.excerpt();
      rank.ledger = Ledger(now_);
      change_to((change++)->background);
    }
    run_instant();
  }
  run.rest = rank.ledger.excerpt();
  run.needed_lead = lead - least_slack_;
  change_to({});
  return run;
}

}  // namespace stepcast
