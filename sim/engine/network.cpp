#include "sim/engine/network.h"

namespace stepcast {

void Network::start(int timer, const std::vector<Leg>& legs, Duration now) {
  transfers_[timer] = {&legs};
  if (!begin_step(timer, now)) agenda_.set(timer, now);
}

bool Network::advance(int timer, Duration now) {
  Transfer& transfer = transfers_[timer];
  if (transfer.step % 2 == 1) {
    shares_.remove(timer);
    if (meter_) meter_->change_speed(transfer.leg(), transfer.work.speed(), 0, now);
  }
  ++transfer.step;
  return !begin_step(timer, now);
}

bool Network::begin_step(int timer, Duration now) {
  Transfer& transfer = transfers_[timer];
  for (; transfer.step < 2 * length(*transfer.legs); ++transfer.step) {
    const Leg& leg = transfer.leg();
    const bool moves_data = transfer.step % 2 == 1;
    if (moves_data && meter_) meter_->count_bytes(leg);
    if ((moves_data ? leg.transfer : leg.latency) == Duration()) continue;
    if (moves_data) {
      transfer.work = Work(now, leg.transfer);
      shares_.add(timer, leg.loads);
      // Work that needs no link, such as a reduction, has nothing to share.
      if (leg.loads.empty()) agenda_.set(timer, now + leg.transfer);
    } else {
      agenda_.set(timer, now + leg.latency);
    }
    return true;
  }
  return false;
}

void Network::settle(Duration now) {
  for (const int timer : shares_.solve()) {
    Work& work = transfers_[timer].work;
    // An unchanged speed is left alone, so that rounding can't depend on unrelated traffic.
    if (work.speed() != shares_.speed(timer)) {
      if (meter_)
        meter_->change_speed(transfers_[timer].leg(), work.speed(), shares_.speed(timer), now);
      agenda_.set(timer, work.set_speed(now, shares_.speed(timer)));
    }
  }
}

}  // namespace stepcast
