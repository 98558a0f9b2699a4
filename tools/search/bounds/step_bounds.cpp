#include "tools/search/bounds/step_bounds.h"

#include <utility>

namespace stepcast {
namespace {

using Kind = Action::Kind;

/// Sums over the modules of one stage.
struct StageTotals {
  BlockBound micro_batch;
  Duration cut_micro_batch;
  BlockBound end_of_step;
  /// The main stream's time for one micro-batch in the stage's first chunk.
  Duration first_chunk;
  Bytes resident;
  Bytes optimizer_buffers;
  Bytes largest_tensor;
};

/// Visits each run of positions that have one chunk and one module, with its length.
template <class Visit>
void for_each_run(const TrainingStep& step, Visit visit) {
  for (int first = 0, end = 0; first < length(step.chunk_of); first = end) {
    while (end < length(step.chunk_of) && step.chunk_of[end] == step.chunk_of[first] &&
           step.module_of[end] == step.module_of[first])
      ++end;
    visit(step.chunk_of[first], step.module_of[first], end - first);
  }
}

std::vector<StageTotals> stage_totals(const Job& job, const ModuleBounds& modules,
                                      const TrainingStep& step, bool may_keep) {
  const Layout& layout = job.layout;
  std::vector<StageTotals> stages(layout.pp);
  for_each_run(step, [&](int chunk, ModuleId id, int count) {
    const ModuleBound& module = modules.modules[id];
    const BlockBound micro_batch = modules.part_of(&ModuleBound::micro_batch, id, may_keep) * count;
    const Duration cut = modules.part_of(&ModuleBound::cut_micro_batch, id, may_keep).time();
    const int own = layout.stage_of_chunk(chunk);
    for (int copy = 0; copy < layout.model_copies(); ++copy) {
      StageTotals& stage = stages[copy == 0 ? own : layout.pp - 1 - own];
      stage.micro_batch += micro_batch;
      stage.cut_micro_batch += cut * count;
      stage.end_of_step += module.end_of_step * count;
      if (chunk < layout.pp) stage.first_chunk += micro_batch.time();
      stage.resident += module.resident * count;
      stage.optimizer_buffers += module.optimizer_buffers * count;
      stage.largest_tensor = std::max(stage.largest_tensor, module.largest_tensor);
    }
  });
  return stages;
}

/// The longest that a stage keeps one of its streams, or its host, busy.
Duration busiest_resource(const Job& job, const StageTotals& stage) {
  const int count = job.micro_batches() / job.layout.model_copies();
  BlockBound each = stage.micro_batch;
  if (job.layout.pairs_passes()) each.streams[main_stream] = each.kernels;
  // Without a barrier between steps, the host may have launched much of a step in the one before.
  Duration longest =
      job.layout.traits().zero_bubble ? Duration() : each.host * count + stage.end_of_step.host;
  for (int stream = 0; stream < side_stream_end; ++stream)
    longest =
        std::max(longest, each.streams.at(stream) * count + stage.end_of_step.streams.at(stream));
  return job.layout.pairs_passes() ? longest : std::max(longest, stage.cut_micro_batch * count);
}

/// Runs each pass as soon as its stage is free and its input could have arrived. Overlapped gathers
/// and reductions run one module after the other, beside a chunk's first and last passes.
class ScheduleWalk {
 public:
  ScheduleWalk(const Job& job, const ModuleBounds& modules, const TrainingStep& step)
      : modules_(modules),
        step_(step),
        schedule_(step.schedule),
        micro_batches_per_chunk_(job.micro_batches() / job.layout.model_copies()),
        chunks_(schedule_.stage_of_chunk.size()) {
    const int kinds = job.layout.splits_backward() ? 4 : 2;
    int position = 0;
    for_each_run(step, [&](int index, ModuleId id, int count) {
      Chunk& chunk = chunks_[index];
      if (chunk.modules == 0) chunk.first = position;
      chunk.modules += count;
      position += count;
      const std::array<BlockBound, 4>& passes = modules.modules[id].passes;
      chunk.passes[0] += passes[0] * count;
      for (int kind = 1; kind < kinds; ++kind)
        chunk.passes.at(kind) = passes.at(kind) * count + chunk.passes.at(kind);
    });
    for (int index = 1; index < length(chunks_); ++index) {
      chunks_[index].crosses[0] = chunks_[index - 1].crosses[1] =
          schedule_.stage_of_chunk[index - 1] != schedule_.stage_of_chunk[index];
    }
  }

  /// The peak of what the stage's passes hold, without its resident state.
  [[nodiscard]] Bytes peak_memory(int stage) const {
    Bytes held;
    Bytes peak;
    bool follows_pair = false;
    for (const Action& action : schedule_.stages[stage]) {
      const BlockBound& own = pass(action);
      if (receives(action)) held += modules_.boundary;
      // A pair's backward pass frees memory while its forward pass takes it.
      if (!action.paired && !follows_pair && own.peak_memory > Bytes())
        peak = std::max(peak, held + own.peak_memory);
      held += own.net_memory - (sends(action) ? modules_.boundary : Bytes());
      follows_pair = action.paired;
    }
    return peak;
  }

  Duration critical_path(const std::vector<StageTotals>& totals) {
    arrivals_.assign(2 * chunks_.size() * schedule_.micro_batches, unknown);
    std::vector<Stage> stages(totals.size(),
                              {.passes_done = std::vector<std::pair<int, int>>(chunks_.size())});
    for (int stage = length(stages) - 1; stage >= 0; --stage) ready_.push_back(stage);
    while (!ready_.empty()) {
      const int stage = ready_.back();
      ready_.pop_back();
      advance(stages[stage], schedule_.stages[stage]);
    }
    Duration longest;
    for (int stage = 0; stage < length(stages); ++stage) {
      const Duration last_pass = std::max(stages[stage].free_at, stages[stage].reduced_at);
      longest = std::max(longest, last_pass + totals[stage].end_of_step.time());
    }
    return longest;
  }

 private:
  /// These stand for an arrival time that isn't known yet. `awaited` has blocked its stage.
  static constexpr Duration unknown{-1};
  static constexpr Duration awaited{-2};

  struct Chunk {
    /// The position of its first module, and the number of its modules.
    int first = 0;
    int modules = 0;
    /// Whether the chunk before it, and the one after it, are on another stage.
    std::array<bool, 2> crosses{};
    /// Indexed by Action::Kind.
    std::array<BlockBound, 4> passes;
  };
  struct Stage {
    int next = 0;
    Duration free_at;
    Duration gathered_at;
    Duration reduced_at;
    /// For each chunk, how many forward passes and weight gradients have run.
    std::vector<std::pair<int, int>> passes_done;
  };

  [[nodiscard]] const ModuleBound& module_at(int position) const {
    return modules_.modules[step_.module_of[position]];
  }
  [[nodiscard]] const BlockBound& pass(const Action& action) const {
    return chunks_[action.chunk].passes.at(static_cast<std::size_t>(action.kind));
  }
  [[nodiscard]] bool receives(const Action& action) const {
    return action.kind != Kind::weight_gradient &&
           chunks_[action.chunk].crosses.at(action.kind == Kind::forward ? 0 : 1);
  }
  [[nodiscard]] bool sends(const Action& action) const {
    return action.kind != Kind::weight_gradient &&
           chunks_[action.chunk].crosses.at(action.kind == Kind::forward ? 1 : 0);
  }
  Duration& arrival(int chunk, const Action& action) {
    const std::size_t place = std::size_t{1} * chunk * schedule_.micro_batches + action.micro_batch;
    return arrivals_[2 * place + (action.kind == Kind::forward ? 0 : 1)];
  }

  /// Runs a stage until its next pass has to wait for another stage.
  void advance(Stage& stage, const std::vector<Action>& order) {
    for (; stage.next < length(order); ++stage.next) {
      const Action& action = order[stage.next];
      if (receives(action)) {
        Duration& input = arrival(action.chunk, action);
        if (input < Duration()) {
          input = awaited;
          return;
        }
        stage.free_at = std::max(stage.free_at, input);
      }
      run_pass(stage, action, action.paired || (stage.next > 0 && order[stage.next - 1].paired));
      const int next = action.chunk + (action.kind == Kind::forward ? 1 : -1);
      if (sends(action) &&
          std::exchange(arrival(next, action), stage.free_at + modules_.transfer) == awaited)
        ready_.push_back(schedule_.stage_of(next, action.micro_batch));
    }
  }

  void run_pass(Stage& stage, const Action& action, bool is_paired) const {
    auto& [forwards, weight_gradients] = stage.passes_done[action.chunk];
    const bool is_first = action.kind == Kind::forward && ++forwards == 1;
    const bool is_last = (action.kind == Kind::backward || action.kind == Kind::weight_gradient) &&
                         ++weight_gradients == micro_batches_per_chunk_;
    if (is_paired || (!is_first && !is_last)) {
      stage.free_at += is_paired ? pass(action).kernels : pass(action).time_of_pass();
      return;
    }
    const Chunk& chunk = chunks_[action.chunk];
    const Duration earliest_end = stage.free_at + pass(action).time_of_pass();
    for (int count = 0; count < chunk.modules; ++count) {
      const ModuleBound& module =
          module_at(chunk.first + (is_first ? count : chunk.modules - 1 - count));
      if (is_first)
        stage.free_at = std::max(stage.free_at, stage.gathered_at += module.overlapped_gather);
      stage.free_at += module.passes.at(static_cast<std::size_t>(action.kind)).time();
      if (is_last)
        stage.reduced_at = std::max(stage.reduced_at, stage.free_at) + module.overlapped_reduce;
    }
    stage.free_at = std::max(stage.free_at, earliest_end);
  }

  const ModuleBounds& modules_;
  const TrainingStep& step_;
  const Schedule& schedule_;
  int micro_batches_per_chunk_;
  std::vector<Chunk> chunks_;
  /// When each input arrives, by chunk, micro-batch and direction.
  std::vector<Duration> arrivals_;
  /// The stages that can advance.
  std::vector<int> ready_;
};

}  // namespace

StepBound stage_bound(const Job& job, const ModuleBounds& modules, const TrainingStep& step,
                      bool may_keep) {
  StepBound bound;
  // The first micro-batch has to come through the earlier stages, and the last to go back.
  Duration fill_and_drain;
  for (const StageTotals& stage : stage_totals(job, modules, step, may_keep)) {
    bound.time = std::max(bound.time, busiest_resource(job, stage));
    if (fills_and_drains(job.layout.traits()) && !job.layout.ep_overlap)
      bound.time =
          std::max(bound.time, fill_and_drain + stage.micro_batch.time() * job.micro_batches());
    fill_and_drain += stage.first_chunk + modules.transfer * 2;
    bound.memory = std::max(bound.memory,
                            modules.with_overheads(stage.resident + stage.optimizer_buffers, {}));
  }
  return bound;
}

StepBound schedule_bound(const Job& job, const ModuleBounds& modules, const TrainingStep& step,
                         Bytes limit) {
  const std::vector<StageTotals> totals = stage_totals(job, modules, step, false);
  ScheduleWalk walk(job, modules, step);
  StepBound bound;
  for (int index = 0; index < length(totals); ++index) {
    const StageTotals& stage = totals[index];
    const Bytes live = stage.resident + std::max(stage.optimizer_buffers, walk.peak_memory(index));
    bound.memory = std::max(bound.memory, modules.with_overheads(live, stage.largest_tensor));
    if (bound.memory > limit) return bound;
    bound.time = std::max(bound.time, busiest_resource(job, stage));
  }
  // Steps without a barrier overlap, so their period is less than one step's span.
  if (!job.layout.traits().zero_bubble)
    bound.time = modules.first_launch + std::max(bound.time, walk.critical_path(totals));
  return bound;
}

}  // namespace stepcast
