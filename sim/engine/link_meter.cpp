#include "sim/engine/link_meter.h"

namespace stepcast {

void LinkMeter::count_bytes(const TimedPhase& phase) {
  for (const FoldedFlow& flow : *phase.flows) {
    for (int index = 0; index < length(flow.loads); ++index)
      uses_[flow.loads[index].link].bytes +=
          flow.volume[index] * static_cast<double>(phase.size.count());
  }
}

void LinkMeter::change_speed(const FoldedFlow& flow, Fraction from, Fraction to, Duration now) {
  constexpr double rounding = 1e-4;
  const auto real = [](Fraction share) { return static_cast<double>(share) / whole_share; };
  const int arrivals = (to > 0 ? 1 : 0) - (from > 0 ? 1 : 0);
  for (const LinkLoad& load : flow.loads) {
    State& state = states_[load.link];
    if (state.load > 1 - rounding && state.demand > 1 + rounding)
      uses_[load.link].congested += now - state.since;
    state.since = now;
    state.load += real(load.share) * real(to - from);
    state.demand += real(load.share) * flow.length * arrivals;
  }
}

}  // namespace stepcast
