#include <fmt/format.h>

#include <ostream>

#include "results/run_files.h"
#include "workload/program/kernel_kind.h"

namespace stepcast {
namespace {

constexpr std::string_view timeline_prefix = R"({"displayTimeUnit":"ms","traceEvents":[)";

/// Perfetto keeps nanoseconds. Rounding both ends of a slice alike keeps neighbours from
/// overlapping.
std::int64_t nanoseconds(Duration time) { return time.count() / 1000; }
std::string microseconds(std::int64_t nanos) {
  return fmt::format("{}.{:03}", nanos / 1000, nanos % 1000);
}

class TimelineWriter {
 public:
  TimelineWriter(std::ostream& out, const Program& program, Duration step_time)
      : out_(out), program_(program), step_time_(step_time) {}

  void write_ranks(const Folding::RankClass& ranks, const RankTimeline& timeline) {
    ++process_;  // Numbers start at 1, since Perfetto takes process 0 for the kernel.
    const std::string others = ranks.size > 1 ? fmt::format(" and {} like it", ranks.size - 1) : "";
    name("process_name", passes_track,
         fmt::format("stage {}: rank {}{}", program_.stage_of(ranks.first), ranks.first, others),
         fmt::format(R"(,"rank":{},"ranks":{},"stage":{})", ranks.first, ranks.size,
                     program_.stage_of(ranks.first)));
    stage_ = &program_.stages[program_.stage_of(ranks.first)];
    name("thread_name", passes_track, "passes");
    for (int stream = 0; stream < length(program_.streams); ++stream) {
      name("thread_name", stream + 1, program_.streams[stream].name);
    }
    const int step_track = length(program_.streams) + 1;
    name("thread_name", step_track, "step");
    // Where steps overlap, several are simulated, and the last gives their period.
    const Duration end =
        program_.repeats > 1 && !timeline.steps.empty() ? timeline.steps.back().end : step_time_;
    slice(step_track, "step", "step", std::max(Duration(), end - step_time_), end, "");
    for (const RankTimeline::StepSpan& span : timeline.steps) write_step(span);
    for (const RankTimeline::TaskSpan& span : timeline.tasks) write_task(span);
    for (const MemoryAt& sample : timeline.memory) write_memory(sample);
  }

 private:
  static constexpr int passes_track = 0;

  /// Thread numbers are unique across processes, as Perfetto expects.
  void event(int track, const std::string& fields) {
    const int tracks = std::max(100, length(program_.streams) + 2);
    out_ << (first_ ? "" : ",\n")
         << fmt::format(R"({{"pid":{},"tid":{},{}}})", process_, process_ * tracks + track, fields);
    first_ = false;
  }

  void name(std::string_view what, int track, const std::string& text,
            const std::string& more = "") {
    event(track, fmt::format(R"("ph":"M","name":"{}","args":{{"name":{}{}}})", what,
                             json_text(text), more));
  }

  void slice(int track, std::string_view category, const std::string& title, Duration start,
             Duration end, const std::string& arguments) {
    event(track, fmt::format(R"("ph":"X","cat":"{}","name":{},"ts":{},"dur":{},"args":{{{}}})",
                             category, json_text(title), microseconds(nanoseconds(start)),
                             microseconds(nanoseconds(end) - nanoseconds(start)), arguments));
  }

  void write_step(const RankTimeline::StepSpan& span) {
    if (span.end == span.start) return;
    std::string title = program_.routines[span.step.routine].name;
    if (span.step.micro_batch != Step::no_micro_batch)
      title += fmt::format(" {}", span.step.micro_batch);
    if (span.step.partner_micro_batch != Step::no_micro_batch)
      title += fmt::format(" and {}", span.step.partner_micro_batch);
    slice(passes_track, "pass", title, span.start, span.end, "");
  }

  void write_task(const RankTimeline::TaskSpan& span) {
    std::string arguments = fmt::format(R"("micro_batch":{})", span.micro_batch);
    if (!span.task->ops.empty()) arguments += fmt::format(R"(,"position":{})", span.position);
    if (const auto* call = std::get_if<Communication>(&span.task->work)) {
      arguments += fmt::format(R"(,"bytes":{},"waited_us":{})", call->bytes.count(),
                               microseconds(nanoseconds(span.matched - span.start)));
      const Communicator& group = program_.communicators[stage_->communicators[call->slot]];
      arguments += fmt::format(R"(,"collective":"{}","ranks":{})", name_of(call->kind),
                               program_.mesh.size(group.span) * length(group.stages));
    } else if (const auto* shape = std::get_if<MatmulShape>(&std::get<Kernel>(span.task->work));
               shape != nullptr && shape->share == 1) {
      arguments += fmt::format(R"(,"shape":[{},{},{},{}],"dtype":"{}")", shape->batch, shape->m,
                               shape->n, shape->k, name_of(shape->type));
    }
    arguments += R"(,"queued_us":)" +
                 microseconds(nanoseconds(std::max(Duration(), span.start - span.launched)));
    const bool is_on_host = program_.streams[span.task->stream].role == Stream::Role::host;
    slice(span.task->stream + 1, is_on_host ? "host" : name_of(kind_of(*span.task)),
          span.task->name, span.start, span.end, arguments);
  }

  void write_memory(const MemoryAt& sample) {
    event(passes_track,
          fmt::format(R"("ph":"C","name":"memory GiB","ts":{},"args":{{"allocated":{:.6f},)"
                      R"("activations":{:.6f}}})",
                      microseconds(nanoseconds(sample.time)), in_gib(sample.use.total()),
                      in_gib(sample.use[MemoryKind::activations])));
  }

  std::ostream& out_;
  const Program& program_;
  Duration step_time_;
  const StageProgram* stage_ = nullptr;
  int process_ = 0;
  bool first_ = true;
};

}  // namespace

void write_timeline(std::ostream& out, const Prediction& prediction) {
  const Outcome& outcome = prediction.outcome;
  TimelineWriter writer(out, prediction.step.program, outcome.step_time);
  out << timeline_prefix << '\n';
  for (int index = 0; index < length(outcome.timelines); ++index)
    writer.write_ranks(outcome.folding.rank_classes()[index], outcome.timelines[index]);
  out << "\n]}\n";
}

void add_timeline(OutputFiles& files, const std::filesystem::path& path,
                  const Prediction& prediction) {
  check_replaceable(path, timeline_prefix);
  add_sealed(
      files, path, ChecksummedFormat::json,
      [&](std::ostream& out) { write_timeline(out, prediction); }, timeline_prefix);
}

}  // namespace stepcast
