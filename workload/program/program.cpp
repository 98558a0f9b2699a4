#include "workload/program/program.h"

#include <algorithm>
#include <map>

namespace stepcast {

Duration host_time(const Block& block, const LaunchCosts& costs) {
  Duration sum;
  for (const Task& task : block.tasks) sum += costs.of(task.launches);
  return sum;
}

std::vector<Rank> Program::members(const Communicator& communicator, Rank rank) const {
  AxisList slowest_first = communicator.span;
  std::ranges::sort(slowest_first, std::greater());
  std::vector<Rank> all;
  for (const int stage : communicator.stages) {
    const std::vector<Rank> part = mesh.group(mesh.moved(rank, stage_axis, stage), slowest_first);
    all.insert(all.end(), part.begin(), part.end());
  }
  return all;
}

std::vector<std::int64_t> Program::block_counts(int stage) const {
  std::vector<std::int64_t> runs(routines.size());
  const StepList& steps = stages[stage].steps;
  for (const StepList::Loop& loop : steps.loops()) {
    for (const Step& step : steps.body(loop)) runs[step.routine] += loop.count;
  }
  std::vector<std::int64_t> counts(blocks.size());
  for (int routine = 0; routine < length(routines); ++routine) {
    if (runs[routine] == 0) continue;
    for (const Call& call : routines[routine].calls) counts[call.block] += runs[routine];
  }
  return counts;
}

std::vector<CommunicationTotal> communication_totals(const Program& program, int stage) {
  std::map<std::pair<std::string, CollectiveKind>, CommunicationTotal> totals;
  const std::vector<std::int64_t> counts = program.block_counts(stage);
  for (int block = 0; block < length(counts); ++block) {
    for (const Task& task : program.blocks[block].tasks) {
      const auto* call = std::get_if<Communication>(&task.work);
      if (counts[block] == 0 || call == nullptr || call->receives) continue;
      const std::string& axis =
          program.communicators[program.stages[stage].communicators[call->slot]].name;
      const CollectiveKind kind =
          call->kind == CollectiveKind::send_recv ? CollectiveKind::send : call->kind;
      CommunicationTotal& total =
          totals.try_emplace({axis, kind}, CommunicationTotal{axis, kind}).first->second;
      total.count += counts[block];
      total.bytes += call->bytes * counts[block];
    }
  }
  std::vector<CommunicationTotal> sorted;
  sorted.reserve(totals.size());
  for (const auto& [key, total] : totals) sorted.push_back(total);
  return sorted;
}

}  // namespace stepcast
