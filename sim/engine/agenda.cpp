#include "sim/engine/agenda.h"

#include <algorithm>
#include <functional>

namespace stepcast {

Agenda::Agenda(int timers) : nodes_(timers) {
  for (int timer = 0; timer < timers; ++timer) nodes_[timer] = {timer, timer};
}

void Agenda::add_free_ring() {
  free_rings_ = length(nodes_);
  nodes_.push_back({.previous = no_ring});
}

void Agenda::make_room(int place, const Instant& instant) {
  later_.push_back(place == 0 ? instant : soon_[1]);
  std::ranges::push_heap(later_, std::greater(), &Instant::time);
  if (place == 0) return;
  std::shift_left(soon_.begin() + 1, soon_.begin() + place + 1, 1);
  soon_[place] = instant;
}

void Agenda::bring_forward() {
  std::ranges::pop_heap(later_, std::greater(), &Instant::time);
  const Instant first = later_.back();
  later_.pop_back();
  if (count_ == most_sorted) return make_room(count_, first);
  soon_[++count_] = first;
}

}  // namespace stepcast
