#include "sim/engine/event_queue.h"

#include <algorithm>
#include <random>

#include "support/printers.h"
#include "support/property.h"

namespace stepcast::test {
namespace {

/// Against a plain list of each timer's time. With few times many timers share one, and with many
/// the tournament has to grow.
TEST(EventQueueProperty, FiresEachTimerOnceAtItsLastTimeAndInOrder) {
  for_all([] {
    const int timers = draw(1, 400);
    const int spread = draw_from<int>({1, 5, 150, 100'000});
    std::minstd_rand random(draw(1, 1'000'000));
    const auto below = [&](int bound) { return static_cast<int>(random() % bound); };
    EventQueue queue(timers);
    std::vector<Duration> times(timers, EventQueue::never);
    Duration now;
    const auto fire_first = [&] {
      const Duration first = std::ranges::min(times);
      if (first > now) RC_ASSERT(queue.pop(now) == EventQueue::no_timer);
      RC_ASSERT(queue.next_time() == first);
      if (first == EventQueue::never) return false;
      now = first;
      Duration& fired = times.at(queue.pop(now));
      RC_ASSERT(fired == now);
      fired = EventQueue::never;
      return true;
    };
    for (int turn = 0; turn < 1000; ++turn) {
      const int timer = below(timers);
      if (const int move = below(8); move < 6) {
        times[timer] = now + Duration(below(spread));
        queue.schedule(timer, times[timer]);
      } else if (move == 6) {
        times[timer] = EventQueue::never;
        queue.cancel(timer);
      } else {
        fire_first();
      }
    }
    while (fire_first()) {
    }
  });
}

}  // namespace
}  // namespace stepcast::test
