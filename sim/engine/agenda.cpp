#include "sim/engine/agenda.h"

#include <algorithm>
#include <utility>

namespace stepcast {

Agenda::Agenda(int timers) : timers_(timers) {
  for (int timer = 0; timer < timers; ++timer) nodes_.push_back({timer, timer});
  double_the_rings();
}

[[gnu::noinline]] Agenda::Instant Agenda::add_ring(Duration time) {
  if (free_rings_.empty()) double_the_rings();
  const Instant instant{time, free_rings_.back()};
  free_rings_.pop_back();
  enter(instant);
  return instant;
}

[[gnu::noinline]] void Agenda::drop_ring(int ring) {
  if (ring == last_set_.ring) last_set_.time = never;
  free_rings_.push_back(ring);
  enter({never, ring});
}

void Agenda::enter(Instant instant) {
  std::size_t place = instant.ring - timers_ + rings_;
  for (winners_[place] = instant; place > 1; winners_[place /= 2] = instant) {
    const Instant rival = winners_[place ^ 1];
    const int if_lost = -static_cast<int>(rival.time.count() < instant.time.count());
    instant = {Duration(std::min(instant.time.count(), rival.time.count())),
               instant.ring ^ ((instant.ring ^ rival.ring) & if_lost)};
  }
}

[[gnu::noinline]] void Agenda::double_the_rings() {
  const int before = std::exchange(rings_, std::max(2 * rings_, 1));
  const std::vector<Instant> old = std::exchange(winners_, std::vector<Instant>(2UL * rings_));
  for (int leaf = before; leaf < 2 * before; ++leaf) enter(old[leaf]);
  for (int ring = timers_ + before; ring < timers_ + rings_; ++ring) {
    nodes_.push_back({ring, ring});
    free_rings_.push_back(ring);
  }
}

}  // namespace stepcast
