#include "sim/engine/agenda.h"

#include <algorithm>
#include <random>

#include "support/printers.h"
#include "support/property.h"

namespace stepcast::test {
namespace {

/// Against a plain list of each timer's time. With few times many timers share one, and with many
/// the tournament has to grow.
TEST(AgendaProperty, RingsEachTimerOnceAtItsLastTimeAndInOrder) {
  for_all([] {
    const int timers = draw(1, 400);
    const int spread = draw_from<int>({1, 5, 150, 100'000});
    std::minstd_rand random(draw(1, 1'000'000));
    const auto below = [&](int bound) { return static_cast<int>(random() % bound); };
    Agenda agenda(timers);
    std::vector<Duration> times(timers, Agenda::never);
    Duration now;
    const auto ring_first = [&] {
      const Duration first = std::ranges::min(times);
      if (first > now) RC_ASSERT(agenda.pop(now) == Agenda::no_timer);
      RC_ASSERT(agenda.next_time() == first);
      if (first == Agenda::never) return false;
      now = first;
      Duration& rung = times.at(agenda.pop(now));
      RC_ASSERT(rung == now);
      rung = Agenda::never;
      return true;
    };
    for (int turn = 0; turn < 1000; ++turn) {
      const int timer = below(timers);
      if (const int move = below(8); move < 6) {
        times[timer] = now + Duration(below(spread));
        agenda.set(timer, times[timer]);
      } else if (move == 6) {
        times[timer] = Agenda::never;
        agenda.cancel(timer);
      } else {
        ring_first();
      }
    }
    while (ring_first()) {
    }
  });
}

}  // namespace
}  // namespace stepcast::test
