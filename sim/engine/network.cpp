#include "sim/engine/network.h"

#include <algorithm>
#include <utility>

#include "core/lists.h"

namespace stepcast {
namespace {

/// Each release of links makes the solver run again, and thousands of flows may end in close
/// succession. So releases are batched: they are at least the phase's age divided by this apart.
/// The end of the phase itself is never delayed.
constexpr std::int64_t release_batching = 64;

}  // namespace

void Network::start(int timer, const TimedCollective& collective, Duration now) {
  Transfer& transfer = transfers_[timer];
  bool is_isolated = collective.isolated_time && !meter_;
  for (const int link : collective.links) {
    LinkUsers& claims = claims_[link];
    if (claims.count++ == 0) {
      claims.first = timer;
      continue;
    }
    is_isolated = false;
    const int first = std::exchange(claims.first, EventQueue::no_timer);
    if (first != EventQueue::no_timer && transfers_[first].is_isolated) catch_up(first, now);
  }
  transfer.collective = &collective;
  transfer.is_isolated = is_isolated;
  transfer.step = 0;
  transfer.start_time = now;
  if (is_isolated) return events_.schedule(timer, now + *collective.isolated_time);
  if (!begin_step(timer, now)) events_.schedule(timer, now);
}

[[gnu::noinline]] void Network::catch_up(int timer, Duration now) {
  Transfer& transfer = transfers_[timer];
  transfer.is_isolated = false;
  for (Duration start_time = transfer.start_time;
       transfer.step < 2 * length(transfer.collective->phases); transfer.step += 2) {
    const TimedPhase& phase = transfer.phase();
    start_time += phase.latency;
    if (start_time > now) return events_.schedule(timer, start_time);
    const auto [progress, end] = phase.run_isolated(start_time);
    if (end > now) {
      ++transfer.step;
      begin_flows(timer, start_time);
      ActiveFlow& active = flows_[transfer.flows.front()];
      active.progress = progress;
      active.end = end;
      return events_.schedule(timer, end);
    }
    start_time = end;
  }
}

[[gnu::noinline]] bool Network::advance_step(int timer, Duration now) {
  Transfer& transfer = transfers_[timer];
  release_ended_flows(timer, now);
  if (!transfer.flows.empty()) {
    transfer.next_release = now + Duration((now - transfer.start_time).count() / release_batching);
    request_timer(timer);
    return false;
  }
  ++transfer.step;
  return !begin_step(timer, now);
}

[[gnu::noinline]] bool Network::begin_step(int timer, Duration now) {
  Transfer& transfer = transfers_[timer];
  for (; transfer.step < 2 * length(transfer.collective->phases); ++transfer.step) {
    if (transfer.step % 2 == 1) {
      begin_flows(timer, now);
      if (!transfer.flows.empty()) return true;
    } else if (transfer.phase().latency > Duration()) {
      events_.schedule(timer, now + transfer.phase().latency);
      return true;
    }
  }
  return false;
}

void Network::begin_flows(int timer, Duration now) {
  Transfer& transfer = transfers_[timer];
  const TimedPhase& phase = transfer.phase();
  transfer.start_time = transfer.next_release = now;
  if (meter_) meter_->count_bytes(phase);
  for (int index = 0; index < length(phase.times); ++index) {
    if (phase.times[index] == Duration()) continue;
    if (free_.empty()) {
      free_.push_back(length(flows_));
      flows_.emplace_back();
    }
    const int number = free_.back();
    free_.pop_back();
    flows_[number] = {&(*phase.flows)[index], timer, Progress(now, phase.times[index])};
    shares_.add(number, flows_[number].flow->loads);
    transfer.flows.push_back(number);
  }
}

void Network::release_ended_flows(int timer, Duration now) {
  erase_where(transfers_[timer].flows, [&](int number) {
    const ActiveFlow& active = flows_[number];
    if (active.end > now) return false;
    shares_.remove(number);
    if (meter_) meter_->change_speed(*active.flow, active.progress.speed(), 0, now);
    free_.push_back(number);
    return true;
  });
}

void Network::request_timer(int timer) {
  if (!std::exchange(transfers_[timer].needs_timer, true)) needing_timers_.push_back(timer);
}

void Network::set_timer(int timer) {
  Transfer& transfer = transfers_[timer];
  transfer.needs_timer = false;
  Duration first = flows_[transfer.flows.front()].end;
  Duration last = first;
  for (const int number : transfer.flows) {
    first = std::min(first, flows_[number].end);
    last = std::max(last, flows_[number].end);
  }
  events_.schedule(timer, std::clamp(transfer.next_release, first, last));
}

[[gnu::noinline]] void Network::solve_speeds(Duration now) {
  for (const int number : shares_.solve()) {
    ActiveFlow& active = flows_[number];
    const Fraction speed = shares_.speed(number);
    // An unchanged speed is left alone, so that rounding can't depend on unrelated traffic.
    if (active.progress.speed() == speed) continue;
    if (meter_) meter_->change_speed(*active.flow, active.progress.speed(), speed, now);
    active.end = active.progress.set_speed(now, speed);
    request_timer(active.timer);
  }
  for (const int timer : needing_timers_) set_timer(timer);
  needing_timers_.clear();
}

void Network::add_to(Snapshot& snapshot, int timer) const {
  const Transfer& transfer = transfers_[timer];
  snapshot.add(transfer.collective, transfer.is_isolated, transfer.step, length(transfer.flows));
  snapshot.add_time(transfer.start_time);
  if (!transfer.flows.empty()) snapshot.add_time(transfer.next_release);
  for (const int number : transfer.flows) {
    const ActiveFlow& active = flows_[number];
    snapshot.add(active.flow, active.progress.speed(), active.progress.left());
    snapshot.add_time(active.progress.since());
  }
}

}  // namespace stepcast
