#pragma once

#include <bit>
#include <vector>

#include "sim/engine/memory_tracker.h"

namespace stepcast {

/// All of the engine's state that decides what happens next, with its times relative to `now`. What
/// follows two equal snapshots is the same, but for a shift in time.
class Snapshot {
 public:
  explicit Snapshot(Duration now) : now_(now) {}

  template <class... Values>
  void add(const Values&... values) {
    (add_one(values), ...);
  }
  void add_time(Duration time) { add_one(time - now_); }

  [[nodiscard]] Duration now() const { return now_; }
  [[nodiscard]] bool repeats(const Snapshot& earlier) const { return words_ == earlier.words_; }

 private:
  void add_one(std::int64_t value) { words_.push_back(value); }
  void add_one(const void* address) { add_one(std::bit_cast<std::intptr_t>(address)); }
  void add_one(Duration length) { add_one(length.count()); }
  void add_one(const MemoryAmount& amount) {
    for (const MemoryKind kind : memory_kinds) add_one(amount.use[kind].count());
  }

  Duration now_;
  std::vector<std::int64_t> words_;
};

}  // namespace stepcast
