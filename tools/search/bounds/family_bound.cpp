#include "tools/search/bounds/family_bound.h"

#include <cmath>
#include <queue>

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

  /// Deals the layers out so that the slowest stage is as fast as it can be.
  [[nodiscard]] double on_slowest_stage(int layers, int stages, int micro_batches) const {
    using Offer = std::tuple<double, int, int>;
    std::priority_queue<Offer, std::vector<Offer>, std::greater<>> offers;
    const auto offer = [&](int held, int in_flight) {
      offers.emplace(seconds_of(held, in_flight), held, in_flight);
    };
    for (int stage = 0; stage < stages; ++stage) offer(1, std::min(micro_batches, stages - stage));
    for (int dealt = 1; dealt < layers; ++dealt) {
      const auto [time, held, in_flight] = offers.top();
      offers.pop();
      offer(held + 1, in_flight);
    }
    return std::get<0>(offers.top());
  }
};

double as_number(Bytes bytes) { return static_cast<double>(bytes.count()); }

}  // namespace

Layout FamilyBound::layout() const {
  return {.dp = dp_,
          .tp = tp_,
          .pp = pp_,
          .sp = sp_,
          .ep = ep_,
          .expert_tp = expert_tp_,
          .zero_group = zero_group_};
}

Duration PassBound::* FamilyBound::counted_time() const {
  return series_->times_collectives_of(layout()) ? &PassBound::time : &PassBound::kernels;
}

double FamilyBound::of_compute() const {
  if (!state_fits_) return HUGE_VAL;
  const PassBounds* passes = series_ != nullptr ? series_->passes() : nullptr;
  return passes != nullptr ? of_pipeline(*passes, counted_time()) : 0;
}

double FamilyBound::of_fitting_layouts() const {
  const double least = of_compute();
  if (least == 0 || least == HUGE_VAL) return least;
  const PassBounds& own = *series_->passes();
  double bound = tunes_recomputation_ ? fitting(own, own) : least;
  if (bound <= least) return least;
  bound = std::min(bound, under_any_mode());
  // By policy: a bound for it and its extensions, as if memory held any activations.
  std::vector<double> floors;
  for (int index = 0; index < series_->policy_count() && bound > least; ++index) {
    const std::optional<int> extended = series_->extended_by(index);
    floors.push_back(extended ? floors[*extended] : least);
    if (floors.back() >= bound) continue;
    const PassBounds* passes = series_->under_policy(index);
    if (passes == nullptr) return least;
    floors.back() = of_pipeline(*passes, counted_time());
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
  const auto time = counted_time();
  double bound = of_pipeline(light, time);
  const auto holds_as_1f1b = [](ScheduleKind kind) { return fills_and_drains(traits_of(kind)); };
  if (!std::ranges::all_of(*schedules_, holds_as_1f1b)) return bound;

  const Layout degrees = layout();
  const auto choice_of = [&](int index) {
    const PassBound& one = light.modules[index];
    const PassBound& other = heavy.modules[index];
    return LayerChoice{as_number(light.capacity),
                       as_number(state_->of_module(one.id, degrees)),
                       {as_number(one.saved), as_number(other.saved)},
                       {in_seconds(one.*time), in_seconds(other.*time)}};
  };
  for (int index = 0; index < length(light.modules); ++index) {
    if (light.modules[index].role != ModuleRole::layer) continue;
    LayerChoice choice = choice_of(index);
    double others = 0;
    // A single stage is certain to hold all the other modules too.
    for (int other = 0; pp_ == 1 && other < length(light.modules); ++other) {
      const LayerChoice beside = choice_of(other);
      const int copies = other == index ? 0 : light.modules[other].copies;
      choice.room -= copies * (beside.state + std::ranges::min(beside.saved));
      others += copies * std::ranges::min(beside.seconds);
    }
    const double slowest =
        others + choice.on_slowest_stage(light.modules[index].copies, pp_, micro_batches_);
    bound = std::max(bound, rounding_margin * kernel_scale_ * micro_batches_ * slowest);
  }
  return bound;
}

double FamilyBound::of_pipeline(const PassBounds& passes, Duration PassBound::* time) const {
  const ModelTimes times(passes, time, pp_);
  const int stages = pp_;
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
    const bool has_chunks = traits.interleaves && unmet_need(schedule, {stages, count, 2}).empty();
    const double with_bubble =
        has_chunks ? mean + times.lightest_layer * (stages - 1) * (stages - 2) / (2 * stages)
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
