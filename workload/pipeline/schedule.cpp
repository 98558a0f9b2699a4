#include "workload/pipeline/schedule.h"

#include <algorithm>

namespace stepcast {

std::string Action::text() const {
  return std::to_string(chunk) + "FBIW"[static_cast<int>(kind)] + std::to_string(micro_batch);
}

Schedule make_schedule(ScheduleKind kind, int stages, int micro_batches) {
  Schedule schedule{.micro_batches = micro_batches};
  for (int stage = 0; stage < stages; ++stage) {
    schedule.stage_of_chunk.push_back(stage);
    // GPipe is 1F1B with a warm-up of every micro-batch.
    const int warm_up =
        kind == ScheduleKind::gpipe ? micro_batches : std::min(stages - stage - 1, micro_batches);
    std::vector<Action>& order = schedule.stages.emplace_back();
    for (int next = 0; next < micro_batches + warm_up; ++next) {
      if (next < micro_batches) order.push_back({Action::Kind::forward, next, stage});
      if (next >= warm_up) order.push_back({Action::Kind::backward, next - warm_up, stage});
    }
  }
  return schedule;
}

}  // namespace stepcast
