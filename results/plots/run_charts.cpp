// Charts of one step: the pipeline schedule, and memory over time and by stage.

#include <fmt/format.h>

#include <algorithm>

#include "core/quantity.h"
#include "results/display.h"
#include "results/plots/charts.h"
#include "scenario/analysis/explain.h"

namespace stepcast {
namespace {

double end_of(const Prediction& prediction) {
  Duration end;
  for (const RankTimeline& timeline : prediction.outcome.timelines)
    end = std::max(end, timeline.steps.back().end);
  return in_seconds(end);
}

/// The timeline of the stage's first rank.
const RankTimeline& timeline_of(const Prediction& prediction, int stage) {
  const Program& program = prediction.step.program;
  const Rank rank = program.mesh.moved(0, program.stage_axis, stage);
  return prediction.outcome.timelines[prediction.outcome.folding.class_of(rank)];
}

struct PassStyle {
  std::string_view routine;
  std::string_view colour;
  std::string_view text_colour = colour::ink;
};

/// Routines that are not listed only send, receive and wait, and are not drawn.
constexpr std::array pass_styles{PassStyle{"forward", colour::sky},
                                 PassStyle{"backward", colour::blue, colour::white},
                                 PassStyle{"input gradient", colour::orange},
                                 PassStyle{"weight gradient", colour::green, colour::white},
                                 PassStyle{"forward and backward", colour::purple},
                                 PassStyle{"optimizer", colour::grey}};

/// Keeps the largest sample in each slice of time, about a pixel wide, so that no peak is lost.
std::vector<MemoryAt> downsample(const std::vector<MemoryAt>& samples, double end) {
  constexpr int slices = 850;
  const auto slice_of = [&](Duration time) {
    return static_cast<int>(in_seconds(time) / end * slices);
  };
  std::vector<MemoryAt> kept;
  const MemoryAt* previous = &samples.front();
  for (const MemoryAt& sample : samples) {
    const int gap = kept.empty() ? 1 : slice_of(sample.time) - slice_of(kept.back().time);
    if (gap > 1) {  // Memory stayed at the previous sample's level during the gap.
      kept.push_back({previous->time, previous->use});
      kept.push_back({sample.time, previous->use});
    }
    if (gap > 0) {
      kept.push_back(sample);
    } else if (sample.use.total() > kept.back().use.total()) {
      kept.back() = sample;
    }
    previous = &sample;
  }
  kept.push_back({samples.back().time, samples.back().use});
  kept.push_back({from_seconds(end), samples.back().use});
  return kept;
}

constexpr std::array memory_colours{colour::blue, colour::sky, colour::green, colour::orange,
                                    colour::purple};
constexpr int stage_labels_width = 70;

/// Gives each stage a row, with stage 0 at the top.
Figure figure_of_stages(const char* title, std::string subtitle, int stages, int row_height) {
  Figure::Frame frame{.left = stage_labels_width};
  frame.bottom = frame.top + std::min(row_height * stages, 1200);
  Figure figure(title, std::move(subtitle), frame);
  Ticks ticks;
  for (int stage = 0; stage < stages; stage += static_cast<int>(divide_up(stages, 32)))
    ticks.emplace_back(-stage, std::to_string(stage));
  figure.axis("y", "Stage", {0.5 - stages, 0.5}, ticks);
  return figure;
}

std::string pass_tip(std::string_view routine, int stage, const RankTimeline::StepSpan& span) {
  const int number = span.step.micro_batch;
  return fmt::format(
      "Stage {}, {}{}: {}, from {}", stage, routine,
      number == Step::no_micro_batch ? "" : fmt::format(" of micro-batch {}", number),
      pretty(span.end - span.start), pretty(span.start));
}

void draw_passes(Figure& figure, const Prediction& prediction, const PassStyle& style,
                 const Scale& shown, bool has_room_for_numbers) {
  const Program& program = prediction.step.program;
  const double pixel = (shown.high - shown.low) / (Figure::Frame().right - stage_labels_width);
  const int digits = length(std::to_string(prediction.step.schedule.micro_batches - 1));
  Figure::Rows boxes;
  std::vector<std::string> tips;
  for (int stage = 0; stage < length(program.stages); ++stage) {
    const std::size_t earlier = boxes.size();
    for (const RankTimeline::StepSpan& span : timeline_of(prediction, stage).steps) {
      const double start = std::max(in_seconds(span.start), shown.low);
      const double end = std::min(in_seconds(span.end), shown.high);
      if (end <= start || program.routines[span.step.routine].name != style.routine) continue;
      const double pixels = (end - start) / pixel;
      // Passes that start within a pixel or two join one box, which keeps its share of the time.
      if (boxes.size() > earlier && end - boxes.back()[0] < 2 * pixel) {
        boxes.back()[1] += end - start;
        tips.back().clear();
        continue;
      }
      // A thin gap separates passes, if they are wide enough to leave room for it.
      const double stop = end - (pixels > 4 ? 0.6 * pixel : 0);
      boxes.push_back({start, stop, -stage - 0.42, -stage + 0.42});
      tips.push_back(pass_tip(style.routine, stage, span));
      if (span.step.micro_batch != Step::no_micro_batch && has_room_for_numbers &&
          pixels > Figure::char_width * digits + 3) {
        figure.text(std::to_string(span.step.micro_batch), (start + stop) / 2, -stage,
                    Figure::Align::center, style.text_colour);
      }
    }
  }
  figure.draw(std::move(boxes), {Style::Mark::box, style.colour}, style.routine, std::move(tips));
}

std::string peak_sentence(const Prediction& prediction) {
  const Bytes peak = prediction.overall.memory.total;
  const MemoryUnit unit = MemoryUnit::for_peak(peak);
  return fmt::format("The peak is {:.1f} {}, on stage {}.", unit.count(peak), unit.name,
                     prediction.fullest_stage);
}

}  // namespace

Figure pipeline_chart(std::string subtitle, const Prediction& prediction, const Zoom& zoom) {
  const Program& program = prediction.step.program;
  const int stages = length(program.stages);
  const int row_height = std::clamp(560 / stages, 2, 36);
  if (program.repeats > 1) add_sentence(subtitle, fmt::format("{} steps.", program.repeats));
  add_sentence(subtitle,
               fmt::format("The bubble is {:.1f}%.",
                           100 * prediction.overall.times.bubble / prediction.step_seconds));
  Figure figure = figure_of_stages("The pipeline", subtitle, stages, row_height);
  const double end = end_of(prediction);
  const Scale shown{zoom.from * end, zoom.to * end};
  figure.axis("x", "Time (s)", shown);
  for (const PassStyle& style : pass_styles)
    draw_passes(figure, prediction, style, shown, row_height >= Figure::line_height);
  return figure;
}

Figure stage_memory_chart(std::string subtitle, const std::vector<Bytes>& capacities,
                          const Prediction& prediction) {
  const int stages = length(prediction.stages);
  add_sentence(subtitle, peak_sentence(prediction));
  Figure figure = figure_of_stages("Memory by stage", subtitle, stages,
                                   stages > 2 ? std::clamp(400 / stages, 2, 22) : 36);
  const Bytes most = std::max(std::ranges::max(capacities), prediction.overall.memory.total);
  figure.axis("x", "Peak memory (GiB)", {0, 1.05 * in_gib(most)});
  std::vector<double> ends(stages);
  const auto stack = [&](std::string_view name, std::string_view shade, auto size_in) {
    Figure::Rows boxes;
    std::vector<std::string> tips;
    for (int stage = 0; stage < stages; ++stage) {
      const PeakMemory& peak = prediction.stages[stage].memory;
      const double start = std::exchange(ends[stage], ends[stage] + in_gib(size_in(peak)));
      boxes.push_back({start, ends[stage], -stage - 0.38, -stage + 0.38});
      tips.push_back(fmt::format("Stage {}, {}: {} of {}", stage, name, pretty(size_in(peak)),
                                 pretty(peak.total)));
    }
    figure.draw(boxes, {Style::Mark::box, shade}, name, tips);
  };
  for (const MemoryKind kind : memory_kinds) {
    stack(name_of(kind), memory_colours.at(static_cast<std::size_t>(kind)),
          [kind](const PeakMemory& peak) { return peak.live.use[kind]; });
  }
  stack("overhead", colour::grey,
        [](const PeakMemory& peak) { return peak.total - peak.live.use.total(); });
  Figure::Rows limit;
  for (int stage = 0; stage < stages; ++stage) {
    for (const double edge : {0.5, -0.5})
      limit.push_back({in_gib(capacities[stage]), edge - stage});
  }
  figure.draw(limit, {.mark = Style::Mark::line, .line_width = 1.5, .dash = Style::Dash::dashed},
              "capacity");
  return figure;
}

Figure memory_chart(std::string subtitle, Bytes memory, const Prediction& prediction) {
  const int fullest = fullest_class(prediction);
  const PeakMemory& peak = prediction.classes[fullest].memory;
  const RankTimeline& timeline = prediction.outcome.timelines[fullest];
  add_sentence(subtitle, peak_sentence(prediction));
  Figure figure("Memory of the fullest device", subtitle, {});
  const double end = end_of(prediction);
  const double capacity = in_gib(memory);
  figure.axis("x", "Time (s)", {0, end});
  figure.axis("y", "Memory (GiB)", {0, 1.05 * std::max(capacity, in_gib(peak.total))});

  // The lowest band is the allocator's and the runtime's overhead, as large as at the peak.
  const double overhead = in_gib(peak.total - peak.live.use.total());
  const std::vector<MemoryAt> samples = downsample(timeline.memory, end);
  Figure::Rows layer;
  for (const MemoryAt& sample : samples) layer.push_back({in_seconds(sample.time), 0, overhead});
  figure.draw(layer, {Style::Mark::band, colour::grey}, "allocator and runtime");
  for (const MemoryKind kind : memory_kinds) {
    for (int index = 0; index < length(samples); ++index) {
      layer[index][1] = layer[index][2];
      layer[index][2] += in_gib(samples[index].use[kind]);
    }
    figure.draw(layer, {Style::Mark::band, memory_colours.at(static_cast<std::size_t>(kind))},
                name_of(kind));
  }
  figure.limit("y", capacity, "capacity");
  return figure;
}

}  // namespace stepcast
