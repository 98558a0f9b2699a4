#include <fmt/format.h>

#include "core/error.h"
#include "workload/pipeline/schedule.h"

namespace stepcast {
namespace {

using Kind = Action::Kind;

/// Which passes of each chunk and micro-batch have been seen.
class Passes {
 public:
  explicit Passes(const Schedule& schedule)
      : micro_batches_(schedule.micro_batches),
        seen_(schedule.stage_of_chunk.size() * schedule.micro_batches) {}

  /// Whether any part of `action` has been seen.
  [[nodiscard]] bool has(const Action& action) const {
    return (seen_[index(action)] & bits(action.kind)) != 0;
  }
  void add(const Action& action) { seen_[index(action)] |= bits(action.kind); }

 private:
  static std::uint8_t bits(Kind kind) {
    constexpr std::array<std::uint8_t, 4> by_kind{0b001, 0b110, 0b010, 0b100};
    return by_kind.at(static_cast<std::size_t>(kind));
  }
  [[nodiscard]] std::size_t index(const Action& action) const {
    return static_cast<std::size_t>(action.chunk) * micro_batches_ + action.micro_batch;
  }

  int micro_batches_;
  std::vector<std::uint8_t> seen_;
};

void check_complete(const Schedule& schedule) {
  const int chunks = length(schedule.stage_of_chunk);
  Passes listed(schedule);
  for (int stage = 0; stage < length(schedule.stages); ++stage) {
    for (const Action& action : schedule.stages[stage]) {
      const bool exists = action.chunk >= 0 && action.chunk < chunks && action.micro_batch >= 0 &&
                          action.micro_batch < schedule.micro_batches;
      if (!exists || schedule.stage_of(action.chunk, action.micro_batch) != stage) {
        throw InputError(
            fmt::format("the schedule gives stage {} the pass {}, which is not its own.", stage,
                        action.text()));
      }
      if (listed.has(action)) {
        throw InputError(fmt::format("the schedule has the pass {} twice.", action.text()));
      }
      listed.add(action);
    }
  }
  for (int chunk = 0; chunk < chunks; ++chunk) {
    for (int micro_batch = 0; micro_batch < schedule.micro_batches; ++micro_batch) {
      for (const Kind kind :
           {Kind::forward, Kind::backward, Kind::input_gradient, Kind::weight_gradient}) {
        const Action action{kind, micro_batch, chunk};
        if (!listed.has(action)) {
          throw InputError(fmt::format("the schedule lacks the pass {}.", action.text()));
        }
      }
    }
  }
}

/// The pass that must come just before `action`. The first chunk's forward names chunk -1.
Action prerequisite(const Action& action, int chunks) {
  if (action.kind == Kind::forward) return {Kind::forward, action.micro_batch, action.chunk - 1};
  if (action.kind == Kind::weight_gradient) {
    return {Kind::input_gradient, action.micro_batch, action.chunk};
  }
  if (action.chunk == chunks - 1) return {Kind::forward, action.micro_batch, action.chunk};
  return {Kind::input_gradient, action.micro_batch, action.chunk + 1};
}

/// The pass that the action at `index` still waits for, if any. A pair waits for the inputs of
/// both.
std::optional<Action> awaited(const std::vector<Action>& order, int index, int chunks,
                              const Passes& done) {
  for (int each = index; each <= (order[index].paired ? index + 1 : index); ++each) {
    const Action needed = prerequisite(order.at(each), chunks);
    if (needed.chunk >= 0 && !done.has(needed)) return needed;
  }
  return std::nullopt;
}

void check_runnable(const Schedule& schedule) {
  const int chunks = length(schedule.stage_of_chunk);
  Passes done(schedule);
  std::vector<int> next(schedule.stages.size());
  std::vector<int> woken = schedule.stage_of_chunk;
  while (!woken.empty()) {
    const int stage = woken.back();
    woken.pop_back();
    for (; next[stage] < length(schedule.stages[stage]); ++next[stage]) {
      const Action& action = schedule.stages[stage][next[stage]];
      if (awaited(schedule.stages[stage], next[stage], chunks, done)) break;
      done.add(action);
      const int consumer = action.chunk + (action.kind == Kind::forward ? 1 : -1);
      if (consumer >= 0 && consumer < chunks)
        woken.push_back(schedule.stage_of(consumer, action.micro_batch));
    }
  }

  std::string stuck;
  for (int stage = 0; stage < length(schedule.stages); ++stage) {
    if (next[stage] == length(schedule.stages[stage])) continue;
    const Action& action = schedule.stages[stage][next[stage]];
    stuck += fmt::format(" Stage {} waits at {} for {}.", stage, action.text(),
                         awaited(schedule.stages[stage], next[stage], chunks, done).value().text());
  }
  if (!stuck.empty()) throw InputError("the schedule deadlocks." + stuck);
}

}  // namespace

void check_schedule(const Schedule& schedule) {
  check_complete(schedule);
  check_runnable(schedule);
}

}  // namespace stepcast
