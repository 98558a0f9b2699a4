#include "sim/folding/communicator_use.h"

#include <fmt/format.h>

#include <algorithm>

#include "core/error.h"
#include "core/lists.h"

namespace stepcast {
namespace {

int checked_communicator(const Program& program, int stage, const Task& task,
                         const Communication& call) {
  const std::vector<int>& by_slot = program.stages[stage].communicators;
  if (call.slot < length(by_slot) && by_slot[call.slot] != StageProgram::unused_slot) {
    const Communicator& communicator = program.communicators[by_slot[call.slot]];
    const std::vector<int>& stages = communicator.stages;
    const bool belongs =
        call.kind == CollectiveKind::send
            ? length(stages) == 2 && communicator.span.empty() &&
                  stages[call.receives ? 1 : 0] == stage
            : std::ranges::count(stages, stage) == 1 && std::ranges::is_sorted(stages);
    if (belongs) return by_slot[call.slot];
  }
  throw SimulationError(fmt::format(
      "stage {} runs '{}' on a group that it is not the right member of.", stage, task.name));
}

}  // namespace

std::vector<CommunicatorUse> find_communicator_uses(const Program& program) {
  std::vector<CommunicatorUse> uses(program.communicators.size());
  for (int stage = 0; stage < length(program.stages); ++stage) {
    const std::vector<std::int64_t> counts = program.block_counts(stage);
    for (int block = 0; block < length(counts); ++block) {
      if (counts[block] == 0) continue;
      for (const Task& task : program.blocks[block].tasks) {
        const auto* call = std::get_if<Communication>(&task.work);
        if (call == nullptr) continue;
        CommunicatorUse& use = uses[checked_communicator(program, stage, task, *call)];
        use.calls.push_back({call->kind, call->bytes, call->dispatch});
        use.has_eager_sends = use.has_eager_sends || call->eager;
      }
    }
  }
  for (CommunicatorUse& use : uses) sort_unique(use.calls);
  return uses;
}

}  // namespace stepcast
