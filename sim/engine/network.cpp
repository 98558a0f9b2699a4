#include "sim/engine/network.h"

#include <algorithm>
#include <utility>

namespace stepcast {
namespace {

/// Each release has the rates solved again, and thousands of flows may end in close succession. So
/// a leg's releases are at least its age over this apart. Its own end is never put off.
constexpr std::int64_t age_over_release_gap = 64;

}  // namespace

void Network::start(int timer, const Itinerary& itinerary, Duration now) {
  Transfer& transfer = transfers_[timer];
  bool is_alone = itinerary.time_alone && !meter_;
  for (const int link : itinerary.links) {
    Claims& claims = claims_[link];
    if (claims.count++ == 0) {
      claims.first = timer;
      continue;
    }
    is_alone = false;
    const int first = std::exchange(claims.first, Agenda::no_timer);
    if (first != Agenda::no_timer && transfers_[first].is_alone) catch_up(first, now);
  }
  transfer.itinerary = &itinerary;
  transfer.is_alone = is_alone;
  transfer.step = 0;
  transfer.began = now;
  if (is_alone) return agenda_.set(timer, now + *itinerary.time_alone);
  if (!begin_step(timer, now)) agenda_.set(timer, now);
}

[[gnu::noinline]] void Network::catch_up(int timer, Duration now) {
  Transfer& transfer = transfers_[timer];
  transfer.is_alone = false;
  for (Duration began = transfer.began; transfer.step < 2 * length(transfer.itinerary->legs);
       transfer.step += 2) {
    const Leg& leg = transfer.leg();
    began += leg.latency;
    if (began > now) return agenda_.set(timer, began);
    const auto [work, end] = leg.move_alone(began);
    if (end > now) {
      ++transfer.step;
      begin_flows(timer, began);
      MovingFlow& moving = moving_[transfer.flows.front()];
      moving.work = work;
      moving.end = end;
      return agenda_.set(timer, end);
    }
    began = end;
  }
}

[[gnu::noinline]] bool Network::advance_step(int timer, Duration now) {
  Transfer& transfer = transfers_[timer];
  release_ended_flows(timer, now);
  if (!transfer.flows.empty()) {
    transfer.next_release = now + Duration((now - transfer.began).count() / age_over_release_gap);
    ask_for_timer(timer);
    return false;
  }
  ++transfer.step;
  return !begin_step(timer, now);
}

[[gnu::noinline]] bool Network::begin_step(int timer, Duration now) {
  Transfer& transfer = transfers_[timer];
  for (; transfer.step < 2 * length(transfer.itinerary->legs); ++transfer.step) {
    if (transfer.step % 2 == 1) {
      begin_flows(timer, now);
      if (!transfer.flows.empty()) return true;
    } else if (transfer.leg().latency > Duration()) {
      agenda_.set(timer, now + transfer.leg().latency);
      return true;
    }
  }
  return false;
}

void Network::begin_flows(int timer, Duration now) {
  Transfer& transfer = transfers_[timer];
  const Leg& leg = transfer.leg();
  transfer.began = transfer.next_release = now;
  if (meter_) meter_->count_bytes(leg);
  for (int index = 0; index < length(leg.times); ++index) {
    if (leg.times[index] == Duration()) continue;
    if (free_.empty()) {
      free_.push_back(length(moving_));
      moving_.emplace_back();
    }
    const int number = free_.back();
    free_.pop_back();
    moving_[number] = {&(*leg.flows)[index], timer, Work(now, leg.times[index])};
    shares_.add(number, moving_[number].flow->loads);
    transfer.flows.push_back(number);
  }
}

void Network::release_ended_flows(int timer, Duration now) {
  std::erase_if(transfers_[timer].flows, [&](int number) {
    const MovingFlow& moving = moving_[number];
    if (moving.end > now) return false;
    shares_.remove(number);
    if (meter_) meter_->change_speed(*moving.flow, moving.work.speed(), 0, now);
    free_.push_back(number);
    return true;
  });
}

void Network::ask_for_timer(int timer) {
  if (!std::exchange(transfers_[timer].needs_timer, true)) needing_timers_.push_back(timer);
}

void Network::set_timer(int timer) {
  Transfer& transfer = transfers_[timer];
  transfer.needs_timer = false;
  Duration first = moving_[transfer.flows.front()].end;
  Duration last = first;
  for (const int number : transfer.flows) {
    first = std::min(first, moving_[number].end);
    last = std::max(last, moving_[number].end);
  }
  agenda_.set(timer, std::clamp(transfer.next_release, first, last));
}

[[gnu::noinline]] void Network::solve_speeds(Duration now) {
  for (const int number : shares_.solve()) {
    MovingFlow& moving = moving_[number];
    const Fraction speed = shares_.speed(number);
    // An unchanged speed is left alone, so that rounding can't depend on unrelated traffic.
    if (moving.work.speed() == speed) continue;
    if (meter_) meter_->change_speed(*moving.flow, moving.work.speed(), speed, now);
    moving.end = moving.work.set_speed(now, speed);
    ask_for_timer(moving.timer);
  }
  for (const int timer : needing_timers_) set_timer(timer);
  needing_timers_.clear();
}

}  // namespace stepcast
