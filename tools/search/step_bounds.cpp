#include "tools/search/step_bounds.h"

#include <algorithm>
#include <utility>

#include "workload/models/totals.h"

namespace stepcast {
namespace {

using Kind = Action::Kind;

bool has_joined_backward(const ModuleBound& module) {
  return module[Phase::backward].time > Duration();
}

/// The phases that an action runs on a module, in their order. In a pair, a backward pass runs its
/// two halves apart.
const std::vector<Phase>& phases_of(Kind kind, const ModuleBound& module, bool is_paired = false) {
  static const std::array<std::vector<Phase>, 5> phases{
      {{Phase::forward_gather, Phase::forward, Phase::offload},
       {Phase::reload, Phase::backward_gather, Phase::input_gradient, Phase::weight_gradient,
        Phase::reduce},
       {Phase::reload, Phase::backward_gather, Phase::input_gradient},
       {Phase::weight_gradient, Phase::reduce},
       {Phase::reload, Phase::backward_gather, Phase::backward, Phase::reduce}}};
  if (kind == Kind::backward && !is_paired && has_joined_backward(module)) return phases.back();
  return phases.at(static_cast<std::size_t>(kind));
}

bool may_pair_passes(const Job& job) { return job.layout.schedule >= ScheduleKind::dualpipe; }

Duration on_main_stream(const BlockBound& block) {
  return block.stream == main_stream ? block.time : Duration();
}

Duration beside_main_stream(const BlockBound& block) { return block.time - on_main_stream(block); }

/// How long something keeps each stream busy in a step, and then the host.
using Load = std::array<Duration, stream_count + 1>;

Load load_of(const ModuleBound& module, const Job& job, int micro_batches, bool is_joined) {
  Load load{};
  for (int phase = 0; phase < length(module.blocks); ++phase) {
    if (is_joined ? is_backward(static_cast<Phase>(phase))
                  : static_cast<Phase>(phase) == Phase::backward)
      continue;
    const BlockBound& block = module.blocks.at(phase);
    const bool once = is_once_a_step(static_cast<Phase>(phase));
    const int times = once ? 1 : micro_batches;
    const bool hides = !once && block.stream == main_stream && may_pair_passes(job);
    load.at(block.stream) += (hides ? block.kernel_time : block.time) * times;
    // Without a barrier between steps, the host may have launched much of a step in the one before.
    if (!is_zero_bubble(job.layout.schedule)) load.back() += block.launch_time * times;
  }
  return load;
}

/// Whichever way its backward passes run.
Load load_of(const ModuleBound& module, const Job& job, int micro_batches) {
  Load load = load_of(module, job, micro_batches, false);
  if (has_joined_backward(module)) {
    std::ranges::transform(load, load_of(module, job, micro_batches, true), load.begin(),
                           [](Duration a, Duration b) { return std::min(a, b); });
  }
  return load;
}

/// Of a mirrored pipeline, each copy of a module sees half.
int micro_batches_of_a_copy(const Job& job) {
  return job.micro_batches() / (job.layout.schedule == ScheduleKind::dualpipe ? 2 : 1);
}

/// On the main stream, for one micro-batch.
Duration forward_and_backward(const ModuleBound& module) {
  Duration sum;
  for (const Kind kind : {Kind::forward, Kind::backward}) {
    for (const Phase phase : phases_of(kind, module)) sum += on_main_stream(module[phase]);
  }
  return sum;
}

}  // namespace

Bytes least_state(const Job& job) {
  const Layout& layout = job.layout;
  const Training& training = job.training;
  const std::int64_t weights = count_totals(job).parameters;
  const auto part = [&](Bytes each, int sharded_from_zero) {
    const int holders = layout.zero >= sharded_from_zero
                            ? layout.dp * layout.sp * layout.tp
                            : std::max(layout.tp, layout.ep * layout.expert_tp);
    return each * (weights / layout.pp / holders);
  };
  // Adam's two moments, and a master copy unless the weight is its own.
  const Bytes adam = element_size(DataType::fp32) * (training.precision == DataType::fp32 ? 2 : 3);
  return part(element_size(training.precision), 3) +
         part(element_size(training.grad_precision), 2) +
         (training.offloads(Offload::optimizer) ? Bytes() : part(adam, 1));
}

StepBound rough_bound(const Job& job, const ModuleBounds& modules) {
  std::array<int, module_kinds.size()> copies{};
  for (int position = 0; position < job.model.layers + 2; ++position)
    copies.at(module_at(position, job.model)) +=
        job.layout.schedule == ScheduleKind::dualpipe ? 2 : 1;
  Load sum{};
  Bytes resident;
  for (const ModuleKind kind : module_kinds) {
    if (copies.at(kind) == 0) continue;
    const Load one = load_of(modules.modules.at(kind), job, micro_batches_of_a_copy(job));
    const Load other = load_of(modules.modules.at(kept_variant(kind, job.model)), job,
                               micro_batches_of_a_copy(job));
    for (int index = 0; index < length(sum); ++index)
      sum.at(index) += std::min(one.at(index), other.at(index)) * copies.at(kind);
    resident += modules.modules.at(kind).resident_without_tied * copies.at(kind);
  }
  return {Duration(std::ranges::max(sum).count() / job.layout.pp),
          modules.with_overheads(Bytes(resident.count() / job.layout.pp), {})};
}

Duration filling_time(const Job& job, const ModuleBounds& modules, const TrainingStep& step,
                      bool may_keep_layers) {
  if (job.layout.schedule > ScheduleKind::interleaved) return {};
  std::array<Duration, module_kinds.size()> by_module{};
  for (const ModuleKind kind : module_kinds) {
    by_module.at(kind) = std::min(forward_and_backward(modules.modules.at(kind)),
                                  forward_and_backward(modules.modules.at(
                                      may_keep_layers ? kept_variant(kind, job.model) : kind)));
  }
  std::vector<Duration> by_chunk(step.chunk_layers.size());
  for (int position = 0; position < length(step.chunk_of); ++position)
    by_chunk[step.chunk_of[position]] += by_module.at(step.module_of[position]);

  Duration longest;
  Duration there_and_back;
  for (int stage = 0; stage < job.layout.pp; ++stage) {
    Duration own;
    for (int chunk = stage; chunk < length(by_chunk); chunk += job.layout.pp)
      own += by_chunk[chunk];
    longest = std::max(longest, there_and_back + own * job.micro_batches());
    there_and_back += by_chunk[stage] + modules.transfer * 2;
  }
  return longest;
}

/// Runs each pass as soon as its stage is free and its input could have arrived. Weights are
/// gathered, and gradients reduced, one module after the other beside the first and last passes.
class PipelineBounds::Playthrough {
 public:
  explicit Playthrough(const PipelineBounds& bounds)
      : bounds_(bounds),
        schedule_(bounds.schedule_),
        stages_(schedule_.stages.size()),
        arrivals_(2 * bounds.chunks_.size() * schedule_.micro_batches, unknown),
        copy_micro_batches_(micro_batches_of_a_copy(bounds.job_)) {}

  Duration run() && {
    for (int stage = length(stages_) - 1; stage >= 0; --stage) {
      stages_[stage].passes_done.resize(bounds_.chunks_.size());
      woken_.push_back(stage);
    }
    while (!woken_.empty()) {
      const int stage = woken_.back();
      woken_.pop_back();
      advance(stage);
    }
    Duration longest;
    for (int stage = 0; stage < length(stages_); ++stage)
      longest = std::max(longest, end_of(stage));
    return longest;
  }

 private:
  /// In place of an arrival that is not yet known, by whether its stage is waiting for it.
  static constexpr Duration unknown{-1};
  static constexpr Duration awaited{-2};

  struct Stage {
    int next = 0;
    Duration free_at;
    Duration gathered_at;
    Duration reduced_at;
    /// By chunk: its forward passes, and its weight gradients.
    std::vector<std::pair<int, int>> passes_done;
  };

  Duration& arrival(int chunk, const Action& action) {
    const std::size_t place = std::size_t{1} * chunk * schedule_.micro_batches + action.micro_batch;
    return arrivals_[2 * place + (action.kind == Kind::forward ? 0 : 1)];
  }

  /// Until the stage's next pass has to wait for another stage.
  void advance(int index) {
    Stage& stage = stages_[index];
    const std::vector<Action>& order = schedule_.stages[index];
    for (; stage.next < length(order); ++stage.next) {
      const Action& action = order[stage.next];
      const int onward = action.kind == Kind::forward ? 1 : -1;
      const bool moves_on = action.kind != Kind::weight_gradient;
      if (moves_on && bounds_.crosses(action, -onward)) {
        Duration& input = arrival(action.chunk, action);
        if (input < Duration()) {
          input = awaited;
          return;
        }
        stage.free_at = std::max(stage.free_at, input);
      }
      run_pass(stage, action, action.paired || (stage.next > 0 && order[stage.next - 1].paired));
      if (moves_on && bounds_.crosses(action, onward) &&
          std::exchange(arrival(action.chunk + onward, action),
                        stage.free_at + bounds_.modules_.transfer) == awaited)
        woken_.push_back(schedule_.stage_of(action.chunk + onward, action.micro_batch));
    }
  }

  void run_pass(Stage& stage, const Action& action, bool is_paired) const {
    auto& [forwards, weight_gradients] = stage.passes_done[action.chunk];
    const bool is_first = action.kind == Kind::forward && ++forwards == 1;
    const bool is_last = (action.kind == Kind::backward || action.kind == Kind::weight_gradient) &&
                         ++weight_gradients == copy_micro_batches_;
    if (is_paired || (!is_first && !is_last)) {
      stage.free_at += is_paired ? bounds_.pass(action).kernel_time : bounds_.pass(action).time;
      return;
    }
    const Chunk& chunk = bounds_.chunks_[action.chunk];
    for (int count = 0; count < chunk.end - chunk.first; ++count) {
      const ModuleBound& module =
          bounds_.module(is_first ? chunk.first + count : chunk.end - 1 - count);
      if (is_first) {
        stage.gathered_at += beside_main_stream(module[Phase::param_all_gather]);
        stage.free_at = std::max(stage.free_at, stage.gathered_at);
      }
      for (const Phase phase : phases_of(action.kind, module))
        stage.free_at += on_main_stream(module[phase]);
      if (is_last) {
        stage.reduced_at =
            std::max(stage.reduced_at, stage.free_at) + beside_main_stream(module[Phase::sync]);
      }
    }
  }

  [[nodiscard]] Duration end_of(int stage) const {
    Duration end = std::max(stages_[stage].free_at, stages_[stage].reduced_at);
    for (const int position : bounds_.positions_on(stage)) {
      for (const Phase phase : {Phase::sync, Phase::upcast, Phase::update, Phase::param_all_gather})
        end += on_main_stream(bounds_.module(position)[phase]);
    }
    return end;
  }

  const PipelineBounds& bounds_;
  const Schedule& schedule_;
  std::vector<Stage> stages_;
  /// By chunk, micro-batch and direction.
  std::vector<Duration> arrivals_;
  int copy_micro_batches_;
  std::vector<int> woken_;
};

PipelineBounds::PipelineBounds(const Job& job, const ModuleBounds& modules,
                               const TrainingStep& step)
    : job_(job),
      modules_(modules),
      step_(step),
      schedule_(step.schedule),
      chunks_(step.chunk_layers.size()) {
  for (int position = 0; position < length(step.chunk_of); ++position)
    chunks_[step.chunk_of[position]].end = position + 1;
  for (int index = 0; index < length(chunks_); ++index) {
    Chunk& chunk = chunks_[index];
    chunk.first = index > 0 ? chunks_[index - 1].end : 0;
    if (index > 0 && schedule_.stage_of_chunk[index - 1] != schedule_.stage_of_chunk[index])
      chunk.crosses.front() = chunks_[index - 1].crosses.back() = true;
    for (int kind = 0; kind < length(chunk.passes); ++kind)
      chunk.passes.at(kind) = sum_pass(chunk, static_cast<Kind>(kind));
  }
}

PipelineBounds::Pass PipelineBounds::sum_pass(const Chunk& chunk, Kind kind) const {
  Pass sum;
  for (int count = 0; count < chunk.end - chunk.first; ++count) {
    const int position = kind == Kind::forward ? chunk.first + count : chunk.end - 1 - count;
    for (const Phase phase : phases_of(kind, module(position), true)) {
      if (module(position)[phase].stream == main_stream)
        sum.kernel_time += module(position)[phase].kernel_time;
    }
    for (const Phase phase : phases_of(kind, module(position))) {
      const BlockBound& block = module(position)[phase];
      if (block.stream != main_stream) {
        sum.memory.net += block.memory.net;
        continue;
      }
      sum.time += block.time;
      sum.memory.then(block.memory);
    }
  }
  return sum;
}

std::vector<int> PipelineBounds::positions_on(int stage) const {
  std::vector<int> positions;
  for (int chunk = 0; chunk < length(chunks_); ++chunk) {
    if (schedule_.stage_of(chunk, 0) != stage &&
        schedule_.stage_of(chunk, schedule_.micro_batches - 1) != stage)
      continue;
    for (int position = chunks_[chunk].first; position < chunks_[chunk].end; ++position)
      positions.push_back(position);
  }
  return positions;
}

Bytes PipelineBounds::memory_of(int stage) const {
  Bytes held;
  Bytes largest_tensor;
  Bytes gradient_copies;
  for (const int position : positions_on(stage)) {
    const ModuleBound& own = module(position);
    gradient_copies += own[Phase::upcast].memory.net;
    largest_tensor = std::max(largest_tensor, own.largest_tensor);
    held += step_.stores_tied_weight(position) ? own.resident : own.resident_without_tied;
  }
  Bytes peak = held + gradient_copies;
  bool follows_its_partner = false;
  for (const Action& action : schedule_.stages[stage]) {
    const int onward = action.kind == Kind::forward ? 1 : -1;
    const bool moves_on = action.kind != Kind::weight_gradient;
    const MemoryChange& change = pass(action).memory;
    if (moves_on && crosses(action, -onward)) held += modules_.boundary;
    // A pair's backward pass frees memory while its forward pass takes it.
    if (!action.paired && !follows_its_partner && change.peak > Bytes())
      peak = std::max(peak, held + change.peak);
    held += change.net;
    if (moves_on && crosses(action, onward)) held -= modules_.boundary;
    follows_its_partner = action.paired;
  }
  return modules_.with_overheads(peak, largest_tensor);
}

Bytes PipelineBounds::memory(Bytes enough) const {
  Bytes most;
  for (int stage = 0; stage < job_.layout.pp && most <= enough; ++stage)
    most = std::max(most, memory_of(stage));
  return most;
}

Duration PipelineBounds::busiest_stream(int stage) const {
  std::array<int, module_kinds.size()> copies{};
  for (const int position : positions_on(stage)) ++copies.at(step_.module_of[position]);
  Load sum{};
  for (const ModuleKind kind : module_kinds) {
    if (copies.at(kind) == 0) continue;
    const Load one = load_of(modules_.modules.at(kind), job_, micro_batches_of_a_copy(job_));
    for (int index = 0; index < length(sum); ++index)
      sum.at(index) += one.at(index) * copies.at(kind);
  }
  return std::ranges::max(sum);
}

Duration PipelineBounds::time() const {
  // Steps without a barrier overlap, so their period is less than one step's span.
  Duration longest = is_zero_bubble(job_.layout.schedule) ? Duration() : Playthrough(*this).run();
  for (int stage = 0; stage < job_.layout.pp; ++stage)
    longest = std::max(longest, busiest_stream(stage));
  return longest;
}

}  // namespace stepcast
