#include "sim/engine/ledger.h"

namespace stepcast {

void Ledger::book(Duration now, Doing doing) {
  const Duration elapsed = now - booked_until_;
  TimeSplit& times = outcome_.times;
  switch (doing) {
    case Doing::waiting_for_host:
      times.launch_gap += elapsed;
      [[fallthrough]];
    case Doing::computing:
      times.compute += elapsed;
      break;
    case Doing::communicating:
      times.exposed_comm += elapsed;
      break;
    case Doing::waiting_for_stage:
      times.bubble += elapsed;
      break;
  }

  const MemoryAt held{booked_until_, memory_};
  if (!excerpt_peak_ || memory_.total() > excerpt_peak_->use.total()) {
    excerpt_peak_ = held;
    offer_peak(held);
  }
  if (history_ != nullptr && (history_->empty() || history_->back().use != memory_)) {
    history_->push_back(held);
  }
  booked_until_ = now;
}

void Ledger::offer_peak(const MemoryAt& candidate) {
  if (candidate.use.total() > outcome_.peak.use.total()) outcome_.peak = candidate;
}

void Ledger::begin_excerpt() {
  excerpt_start_ = {booked_until_, memory_};
  times_before_excerpt_ = outcome_.times;
  excerpt_peak_.reset();
}

Ledger::Excerpt Ledger::end_excerpt() const {
  Excerpt excerpt{booked_until_ - excerpt_start_.time, outcome_.times - times_before_excerpt_,
                  memory_ - excerpt_start_.use};
  if (excerpt_peak_) {
    excerpt.peak = {excerpt_peak_->time - excerpt_start_.time,
                    excerpt_peak_->use - excerpt_start_.use};
  }
  return excerpt;
}

void Ledger::repeat(const Excerpt& excerpt) {
  if (excerpt.peak) offer_peak({booked_until_ + excerpt.peak->time, memory_ + excerpt.peak->use});
  outcome_.times = outcome_.times + excerpt.times;
  memory_ += excerpt.memory_change;
  booked_until_ += excerpt.length;
}

}  // namespace stepcast
