#include "sim/engine/link_meter.h"

namespace stepcast {

void LinkMeter::count_bytes(const Leg& leg) {
  for (int place = 0; place < length(leg.loads); ++place)
    uses_[leg.loads[place].link].bytes += leg.bytes[place];
}

void LinkMeter::change_speed(const Leg& leg, Fraction from, Fraction to, Duration now) {
  constexpr double rounding = 1e-4;
  const auto real = [](Fraction share) { return static_cast<double>(share) / whole_share; };
  const int arrivals = (to > 0 ? 1 : 0) - (from > 0 ? 1 : 0);
  for (const Load& load : leg.loads) {
    State& state = states_[load.link];
    if (state.load > 1 - rounding && state.demand > 1 + rounding)
      uses_[load.link].congested += now - state.since;
    state.since = now;
    state.load += real(load.share) * real(to - from);
    state.demand += real(load.share) * leg.stretch * arrivals;
  }
}

}  // namespace stepcast
