#include "tools/search/bounds/family_bound.h"

#include <cmath>

#include "tools/search/bounds/step_bounds.h"

namespace stepcast {
namespace {

/// The seconds that one micro-batch takes of the main stream, or of the host.
struct ModelTimes {
  ModelTimes(const PassBounds& passes, Duration PassBound::* time, int stages)
      : head(in_seconds(passes.modules.back().*time)) {
    for (const PassBound& module : passes.modules) {
      const double seconds = in_seconds(module.*time);
      whole_model += seconds * module.copies;
      if (module.role != ModuleRole::layer) continue;
      layers += module.copies;
      lightest_layer = std::min(lightest_layer, seconds);
      busiest_stage =
          std::max(busiest_stage, seconds * static_cast<double>(divide_up(module.copies, stages)));
    }
    busiest_stage = std::max({busiest_stage, whole_model / stages, with_head(stages)});
  }

  /// The stage with the head takes the layers that the others leave.
  [[nodiscard]] double with_head(int stages) const {
    double bound = HUGE_VAL;
    for (int each = layers / stages; each <= layers && each * lightest_layer < bound; ++each) {
      const int left = std::max(0, layers - each * (stages - 1));
      bound = std::min(bound, std::max(each * lightest_layer, head + left * lightest_layer));
    }
    return bound;
  }

  double head;
  int layers = 0;
  double whole_model = 0;
  double lightest_layer = HUGE_VAL;
  double busiest_stage = 0;
};

/// The layers of one kind, each of which runs in one of two ways.
struct LayerChoice {
  double room = 0;
  double state = 0;
  /// The light way, and then the heavy one.
  std::array<double, 2> saved{};
  std::array<double, 2> seconds{};

  /// For a stage that holds so many micro-batches at once.
  [[nodiscard]] double seconds_of(int layers, int in_flight) const {
    const double excess = layers * (state + in_flight * saved[0]) - room;
    if (excess <= 0) return layers * seconds[0];
    const double gain = in_flight * (saved[0] - saved[1]);
    if (excess > layers * gain) return HUGE_VAL;
    return layers * seconds[0] + std::ceil(excess / gain) * std::max(0.0, seconds[1] - seconds[0]);
  }
};

/// A pipeline that fills and drains. A stage ends no sooner than its own passes take, after one
/// micro-batch has gone through the first chunks of the stages before it, and back.
struct PipelineOfLayers {
  LayerChoice choice;
  int layers = 0;
  int stages = 1;
  int micro_batches = 1;
  /// The seconds of one micro-batch in the other modules that the last stage is certain to hold.
  double on_last_stage = 0;
  /// What each layer of the earlier stages, and each of those stages but the first, adds to a
  /// stage's wait.
  double wait_for_layer = 0;
  double wait_for_stage = 0;

  [[nodiscard]] double end_of(int stage, int held, int held_before) const {
    const double own = choice.seconds_of(held, std::min(micro_batches, stages - stage));
    return held_before * wait_for_layer + std::max(0, stage - 1) * wait_for_stage +
           micro_batches * (own + (stage == stages - 1 ? on_last_stage : 0));
  }

  /// The shortest step, from `limit` up, in which the stages can run all the layers. It is best for
  /// each stage to take all that it can, since a layer delays no stage by more than it takes there.
  [[nodiscard]] double shortest_step(double limit) const {
    while (limit < HUGE_VAL) {
      double next_limit = HUGE_VAL;
      int dealt = 0;
      for (int stage = 0; stage < stages - 1; ++stage) {
        const int before = dealt;
        double end = 0;
        while (dealt < layers && (end = end_of(stage, dealt + 1 - before, before)) <= limit)
          ++dealt;
        if (dealt < layers) next_limit = std::min(next_limit, end);
      }
      const double end = end_of(stages - 1, layers - dealt, dealt);
      if (end <= limit) break;
      limit = std::min(next_limit, end);
    }
    return limit;
  }
};

double as_number(Bytes bytes) { return static_cast<double>(bytes.count()); }

}  // namespace

Duration PassBound::* FamilyBound::counted_time() const {
  return series_->times_collectives_of(degrees_) ? &PassBound::time : &PassBound::kernels;
}

double FamilyBound::of_compute() const {
  if (!state_fits_) return HUGE_VAL;
  const PassBounds* passes = series_ != nullptr ? series_->passes() : nullptr;
  return passes != nullptr ? of_pipeline(*passes, counted_time()) : 0;
}

double FamilyBound::of_fitting_layouts(double known) const {
  if (const double seconds = of_compute(); seconds == 0 || seconds == HUGE_VAL) return seconds;
  const PassBounds& own = *series_->passes();
  const double least = in_memory(HUGE_VAL, own, own);
  double bound = tunes_recomputation_ ? fitting(own, own) : least;
  if (bound <= least || least > known) return least;
  bound = std::min(bound, under_any_mode());
  // By policy: a bound for it and its extensions, as if memory held any activations.
  std::vector<double> floors;
  for (int index = 0; index < series_->policy_count() && bound > least; ++index) {
    const std::optional<int> extended = series_->extended_by(index);
    floors.push_back(extended ? floors[*extended] : least);
    if (floors.back() > known) bound = std::min(bound, floors.back());
    if (floors.back() >= bound) continue;
    const PassBounds* passes = series_->under_policy(index);
    if (passes == nullptr) return least;
    floors.back() = in_memory(HUGE_VAL, *passes, *passes);
    bound = std::min(bound, fitting(*passes, *passes));
  }
  return std::max(least, bound);
}

double FamilyBound::under_policy(int index) const {
  if (series_ == nullptr || series_->passes() == nullptr) return 0;
  const PassBounds* passes = series_->under_policy(index);
  return passes != nullptr ? fitting(*passes, *passes) : 0;
}

double FamilyBound::under_any_mode() const {
  if (series_ == nullptr || series_->passes() == nullptr) return 0;
  double bound = HUGE_VAL;
  for (const Recompute mode : series_->modes()) {
    if (mode == Recompute::none) continue;
    const PassBounds* heavy = series_->recomputed(mode);
    bound = std::min(bound, heavy != nullptr ? fitting(*series_->passes(), *heavy) : 0);
  }
  return bound;
}

double FamilyBound::fitting(const PassBounds& light, const PassBounds& heavy) const {
  return in_memory(as_number(light.capacity), light, heavy);
}

double FamilyBound::in_memory(double room, const PassBounds& light, const PassBounds& heavy) const {
  const auto time = counted_time();
  double bound = of_pipeline(light, time);
  const auto holds_as_1f1b = [](ScheduleKind kind) { return fills_and_drains(traits_of(kind)); };
  if (!std::ranges::all_of(*schedules_, holds_as_1f1b)) return bound;

  const auto choice_of = [&](int index) {
    const PassBound& one = light.modules[index];
    const PassBound& other = heavy.modules[index];
    return LayerChoice{room,
                       as_number(state_->of_module(one.id, degrees_)),
                       {as_number(one.saved), as_number(other.saved)},
                       {in_seconds(one.*time), in_seconds(other.*time)}};
  };
  const int stages = degrees_.pp;
  const int head = length(light.modules) - 1;
  const bool has_chunks =
      std::ranges::any_of(*schedules_, [&](ScheduleKind kind) { return may_interleave(kind); });
  const double lightest = std::min(ModelTimes(light, time, stages).lightest_layer,
                                   ModelTimes(heavy, time, stages).lightest_layer);
  const double scale = rounding_margin * kernel_scale_;
  for (int index = 0; index < head; ++index) {
    if (light.modules[index].role != ModuleRole::layer) continue;
    PipelineOfLayers pipeline{choice_of(index), light.modules[index].copies, stages,
                              micro_batches_};
    if (!pairs_passes_ && has_chunks) pipeline.wait_for_stage = lightest;
    if (!pairs_passes_ && !has_chunks)
      pipeline.wait_for_layer = std::ranges::min(pipeline.choice.seconds);
    // A single stage is certain to hold all the other modules too.
    for (int other = stages == 1 ? 0 : head; other <= head; ++other) {
      const LayerChoice beside = choice_of(other);
      const int copies = other == index ? 0 : light.modules[other].copies;
      if (stages == 1)
        pipeline.choice.room -= copies * (beside.state + std::ranges::min(beside.saved));
      pipeline.on_last_stage += copies * std::ranges::min(beside.seconds);
    }
    const double limit = bound / scale;
    if (const double step = pipeline.shortest_step(limit); step > limit) bound = scale * step;
  }
  return bound;
}

bool FamilyBound::may_interleave(ScheduleKind kind) const {
  return traits_of(kind).interleaves && unmet_need(kind, {degrees_.pp, micro_batches_, 2}).empty();
}

double FamilyBound::of_pipeline(const PassBounds& passes, Duration PassBound::* time) const {
  const ModelTimes times(passes, time, degrees_.pp);
  const int stages = degrees_.pp;
  const int count = micro_batches_;
  const double mean = count * times.whole_model / stages;
  const double busiest = count * times.busiest_stage;
  const auto under = [&](ScheduleKind schedule) {
    const ScheduleTraits& traits = traits_of(schedule);
    if (traits.bidirectional) return kernel_scale_ * mean;
    if (!fills_and_drains(traits) || pairs_passes_) return kernel_scale_ * busiest;
    // A stage also waits for one micro-batch to go through the first chunks of those before it, and
    // back. Where those are whole stages, the step is shortest if each has 1 - 1/count of the work
    // of the one before.
    const double with_bubble =
        may_interleave(schedule)
            ? mean + times.lightest_layer * (stages - 1) * (stages - 2) / (2 * stages)
            : times.whole_model / (1 - std::pow(1 - 1.0 / count, stages));
    return std::max(kernel_scale_ * std::max(busiest, with_bubble),
                    count * ModelTimes(passes, &PassBound::host, stages).busiest_stage);
  };
  double bound = HUGE_VAL;
  for (const ScheduleKind schedule : *schedules_) {
    if (unmet_need(schedule, {stages, count, 1}).empty()) bound = std::min(bound, under(schedule));
  }
  return bound < HUGE_VAL ? rounding_margin * bound : 0;
}

}  // namespace stepcast
