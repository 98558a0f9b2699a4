#include <fmt/format.h>

#include <ostream>

#include "results/run_files.h"

namespace stepcast {
namespace {

/// Perfetto keeps nanoseconds. Rounding both ends of a slice alike keeps neighbours from
/// overlapping.
std::int64_t nanoseconds(Duration time) { return time.count() / 1000; }
std::string microseconds(std::int64_t nanos) {
  return fmt::format("{}.{:03}", nanos / 1000, nanos % 1000);
}

class TimelineWriter {
 public:
  TimelineWriter(std::ostream& out, const Program& program) : out_(out), program_(program) {}

  void write_ranks(const Folding::RankClass& ranks, const RankTimeline& timeline) {
    ++process_;  // Numbers start at 1, since Perfetto takes process 0 for the kernel.
    const std::string others = ranks.size > 1 ? fmt::format(" and {} like it", ranks.size - 1) : "";
    name("process_name", passes_track,
         fmt::format("stage {}: rank {}{}", program_.stage_of(ranks.first), ranks.first, others));
    name("thread_name", passes_track, "passes");
    for (int stream = 0; stream < length(program_.streams); ++stream) {
      name("thread_name", stream + 1, program_.streams[stream].name);
    }
    for (const RankTimeline::StepSpan& span : timeline.steps) write_step(span);
    for (const RankTimeline::TaskSpan& span : timeline.tasks) write_task(span);
    for (const MemoryAt& sample : timeline.memory) write_memory(sample);
  }

 private:
  static constexpr int passes_track = 0;

  /// Thread numbers are unique across processes, as Perfetto expects.
  void event(int track, const std::string& fields) {
    const int tracks = std::max(100, length(program_.streams) + 1);
    out_ << (first_ ? "" : ",\n")
         << fmt::format(R"({{"pid":{},"tid":{},{}}})", process_, process_ * tracks + track, fields);
    first_ = false;
  }

  void name(std::string_view what, int track, const std::string& text) {
    event(track,
          fmt::format(R"("ph":"M","name":"{}","args":{{"name":{}}})", what, json_text(text)));
  }

  void slice(int track, const std::string& title, Duration start, Duration end,
             const std::string& arguments) {
    event(track, fmt::format(R"("ph":"X","name":{},"ts":{},"dur":{},"args":{{{}}})",
                             json_text(title), microseconds(nanoseconds(start)),
                             microseconds(nanoseconds(end) - nanoseconds(start)), arguments));
  }

  void write_step(const RankTimeline::StepSpan& span) {
    if (span.end == span.start) return;
    std::string title = program_.routines[span.step.routine].name;
    if (span.step.micro_batch != Step::no_micro_batch)
      title += fmt::format(" {}", span.step.micro_batch);
    if (span.step.partner_micro_batch != Step::no_micro_batch)
      title += fmt::format(" and {}", span.step.partner_micro_batch);
    slice(passes_track, title, span.start, span.end, "");
  }

  void write_task(const RankTimeline::TaskSpan& span) {
    std::string arguments = fmt::format(R"("micro_batch":{})", span.micro_batch);
    if (!span.task->ops.empty()) arguments += fmt::format(R"(,"position":{})", span.position);
    if (const auto* call = std::get_if<Communication>(&span.task->work)) {
      arguments += fmt::format(R"(,"bytes":{},"waited_us":{})", call->bytes.count(),
                               microseconds(nanoseconds(span.matched - span.start)));
    }
    slice(span.task->stream + 1, span.task->name, span.start, span.end, arguments);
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
  int process_ = 0;
  bool first_ = true;
};

}  // namespace

void add_timeline(OutputFiles& files, const std::filesystem::path& path,
                  const Prediction& prediction) {
  constexpr std::string_view prefix = R"({"displayTimeUnit":"ms","traceEvents":[)";
  const auto write = [&](std::ostream& out) {
    const Outcome& outcome = prediction.outcome;
    TimelineWriter writer(out, prediction.step.program);
    out << prefix << '\n';
    for (int index = 0; index < length(outcome.timelines); ++index)
      writer.write_ranks(outcome.folding.rank_classes()[index], outcome.timelines[index]);
    out << "\n]}\n";
  };
  check_replaceable(path, prefix);
  add_sealed(files, path, ChecksummedFormat::json, write, prefix);
}

}  // namespace stepcast
