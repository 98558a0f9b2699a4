// Charts of one step over time: the pipeline schedule, and memory.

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
                                 PassStyle{"backward", colour::blue, "#ffffff"},
                                 PassStyle{"input gradient", colour::orange},
                                 PassStyle{"weight gradient", colour::green, "#ffffff"},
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

}  // namespace

Figure pipeline_chart(std::string subtitle, const Prediction& prediction) {
  const Program& program = prediction.step.program;
  const int stages = length(program.stages);
  const int row_height = std::clamp(560 / stages, 2, 36);
  Figure::Frame frame{.left = 70};
  frame.bottom = frame.top + std::min(row_height * stages, 1200);
  if (program.repeats > 1) add_sentence(subtitle, fmt::format("{} steps.", program.repeats));
  add_sentence(subtitle,
               fmt::format("The bubble is {:.1f}%.",
                           100 * prediction.overall.times.bubble / prediction.step_seconds));
  Figure figure("The pipeline", subtitle, frame);

  const double end = end_of(prediction);
  Ticks ticks;
  for (int stage = 0; stage < stages; stage += static_cast<int>(divide_up(stages, 32)))
    ticks.emplace_back(-stage, std::to_string(stage));
  figure.axis("x", "Time (s)", {0, end});
  figure.axis("y", "Stage", {0.5 - stages, 0.5}, ticks);

  const double pixel = end / (frame.right - frame.left);
  for (const PassStyle& style : pass_styles) {
    Figure::Rows boxes;
    for (int stage = 0; stage < stages; ++stage) {
      for (const RankTimeline::StepSpan& span : timeline_of(prediction, stage).steps) {
        if (program.routines[span.step.routine].name != style.routine) continue;
        const double start = in_seconds(span.start);
        const double pixels = in_seconds(span.end - span.start) / pixel;
        // A thin gap separates passes, if they are wide enough to leave room for it.
        const double stop = in_seconds(span.end) - (pixels > 4 ? 0.6 * pixel : 0);
        boxes.push_back({start, -1.0 * stage, start, stop, -stage - 0.42, -stage + 0.42});
        const std::string number = std::to_string(span.step.micro_batch);
        if (span.step.micro_batch != Step::no_micro_batch && row_height >= Figure::line_height &&
            pixels > Figure::char_width *
                             length(std::to_string(prediction.step.schedule.micro_batches - 1)) +
                         3)
          figure.text(number, (start + stop) / 2, -stage, "center", style.text_colour);
      }
    }
    figure.draw(boxes, "using 1:2:3:4:5:6 with boxxyerror", style.colour, style.routine);
  }
  return figure;
}

Figure memory_chart(std::string subtitle, Bytes memory, const Prediction& prediction) {
  const int fullest = fullest_class(prediction);
  const PeakMemory& peak = prediction.classes[fullest].memory;
  const RankTimeline& timeline = prediction.outcome.timelines[fullest];
  const MemoryUnit unit = MemoryUnit::for_peak(peak.total);
  add_sentence(subtitle, fmt::format("The peak is {:.1f} {}, on stage {}.", unit.count(peak.total),
                                     unit.name, prediction.fullest_stage));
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
  const std::string band = "using 1:2:3 with filledcurves";
  figure.draw(layer, band, colour::grey, "allocator and runtime");
  constexpr std::array colours{colour::blue, colour::sky, colour::green, colour::orange,
                               colour::purple};
  for (const MemoryKind kind : memory_kinds) {
    for (int index = 0; index < length(samples); ++index) {
      layer[index][1] = layer[index][2];
      layer[index][2] += in_gib(samples[index].use[kind]);
    }
    figure.draw(layer, band, colours.at(static_cast<std::size_t>(kind)), name_of(kind));
  }
  figure.limit("y", capacity, "capacity");
  return figure;
}

}  // namespace stepcast
