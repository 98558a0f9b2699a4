#include "sim/engine/link_meter.h"

namespace stepcast {

void LinkMeter::count_bytes(const Leg& leg) {
  for (const FoldedFlow& flow : *leg.flows) {
    for (int place = 0; place < length(flow.loads); ++place)
      uses_[flow.loads[place].link].bytes +=
          flow.carried[place] * static_cast<double>(leg.size.count());
  }
}

void LinkMeter::change_speed(const FoldedFlow& flow, Fraction from, Fraction to, Duration now) {
  constexpr double rounding = 1e-4;
  const auto real = [](Fraction share) { return static_cast<double>(share) / whole_share; };
  const int arrivals = (to > 0 ? 1 : 0) - (from > 0 ? 1 : 0);
  for (const Load& load : flow.loads) {
    State& state = states_[load.link];
    if (state.load > 1 - rounding && state.demand > 1 + rounding)
      uses_[load.link].congested += now - state.since;
    state.since = now;
    state.load += real(load.share) * real(to - from);
    state.demand += real(load.share) * flow.length * arrivals;
  }
}

}  // namespace stepcast
