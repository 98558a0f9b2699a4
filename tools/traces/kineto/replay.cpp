#include "tools/traces/kineto/replay.h"

#include <fmt/format.h>

#include <algorithm>
#include <ostream>

#include "core/lists.h"
#include "core/plain_text.h"
#include "core/quantity.h"
#include "core/seal.h"
#include "results/fields.h"
#include "results/run_files.h"
#include "tools/traces/kineto/dependencies.h"
#include "tools/traces/kineto/retime.h"
#include "tools/traces/kineto/steps.h"
#include "tools/traces/replay.h"
#include "topology/grid.h"

namespace stepcast::kineto {
namespace {

constexpr int host_stream = 0;

/// One block: the host's steps, and then the device's events, each with its lag before it.
Program program_of(const RankProfile& profile, const Dependencies& found,
                   const std::vector<double>& times) {
  Program program{.mesh = Mesh({{"ranks", 1}}), .routines = {{"trace", {{0}}}}};
  program.streams.push_back({"host", Stream::Order::in_order, Stream::Role::host});
  std::vector<Task>& tasks = program.blocks.emplace_back().tasks;
  const int first_event = length(found.host);
  tasks.reserve(found.host.size() + times.size());
  for (const Dependencies::HostStep& step : found.host) {
    Task& task = tasks.emplace_back(Task{"host", from_seconds(step.work), host_stream});
    if (step.awaited != none) task.after = {first_event + step.awaited};
  }
  for (int index = 0; index < length(times); ++index) {
    const DeviceEvent& event = profile.events[index];
    const Dependencies::DeviceStep& step = found.device[index];
    Task& task = tasks.emplace_back(Task{std::string(name_of(event.kind)),
                                         from_seconds(std::max(0.0, step.lag + times[index])),
                                         event.stream + 1});
    if (step.launch != none) task.after.push_back(step.launch);
    for (const int other : step.awaited) task.after.push_back(first_event + other);
    sort_unique(task.after);
    while (length(program.streams) <= task.stream)
      program.streams.push_back({fmt::format("stream {}", length(program.streams))});
  }
  program.stages.push_back({std::vector<Step>{{0}}});
  return program;
}

/// The profile with the times that the engine gave its events. Its host's times stay as they were,
/// since they only say which step an event belongs to.
RankProfile replayed(RankProfile profile, const Prediction& prediction, int first_event,
                     const std::vector<double>& times) {
  const Task* first = &prediction.step.program.blocks.front().tasks[first_event];
  for (const RankTimeline::TaskSpan& span : prediction.outcome.timelines.front().tasks) {
    if (span.task < first) continue;
    DeviceEvent& event = profile.events[span.task - first];
    event.end = in_seconds(span.end);
    event.start = event.end - times[span.task - first];
  }
  std::ranges::stable_sort(profile.events, {}, &Span::start);
  return profile;
}

double unexplained_seconds(const RankProfile& profile, const Dependencies& found) {
  const Steps steps = steps_of(profile);
  double sum = 0;
  for (int index = 0; index < length(profile.events); ++index) {
    if (steps.has(profile.events[index]))
      sum += std::max(0.0, found.device[index].lag - max_explained_lag);
  }
  return sum / steps.count;
}

std::vector<double> times_on_cluster(const RankProfile& profile, const ProfileReplayInput& input,
                                     int& ranks, std::vector<std::string>& warnings) {
  if (input.overrides.empty() && !input.recorded_on) {
    std::vector<double> times(profile.events.size());
    std::ranges::transform(profile.events, times.begin(), &Span::length);
    return times;
  }
  for (const std::string& assignment : input.overrides) {
    check_replay_override(assignment, warnings);
    if (assignment.starts_with("software") || assignment.starts_with("cluster.degraded"))
      throw InputError(
          "a profiler's trace keeps its own software, and all its ranks are alike. Set only the "
          "cluster's rates and size.");
  }
  std::vector<std::string> own;
  if (input.recorded_on) own.push_back("cluster.base=" + *input.recorded_on);
  const std::optional<Settings> before = machine_of(profile, own);
  if (!before) {
    throw InputError(
        {profile.source},
        fmt::format(
            "its device, '{}', has no preset. Name the cluster that it ran on with --recorded-on.",
            excerpt(profile.device)));
  }
  own.insert(own.end(), input.overrides.begin(), input.overrides.end());
  Settings after = machine_of(profile, own).value();
  ranks = after.count_or("cluster.devices", ranks);
  std::vector<std::string> of_recorded_cluster;
  Expectation from(*before, profile.world_size, of_recorded_cluster);
  Expectation to(after, ranks, warnings);
  return retimed(profile, from, to, ranks, input.keeps_kernels, warnings);
}

std::string replay_text(const StepTimes& before, const StepTimes& after, int ranks) {
  const auto line = [](std::string_view label, double recorded, double replay) {
    return fmt::format("{:<26}{:>11}{:>11}\n", label, pretty(from_seconds(recorded)),
                       pretty(from_seconds(replay)));
  };
  std::string text = fmt::format("One rank of {}\n\n{:<26}{:>11}{:>11}\n", with_commas(ranks), "",
                                 "Recorded", "Replayed") +
                     line("Iteration time", before.step, after.step) +
                     line("  compute", before.compute, after.compute);
  for (const KernelKind kind : {KernelKind::matmul, KernelKind::attention, KernelKind::other}) {
    const auto index = static_cast<std::size_t>(kind);
    text += line(fmt::format("    {}", name_of(kind)), before.by_kind.at(index),
                 after.by_kind.at(index));
  }
  return text + line("  exposed communication", before.exposed_comm, after.exposed_comm) +
         line("  idle", before.idle, after.idle);
}

}  // namespace

Report replay_profile(const ProfileReplayInput& input) {
  Report report;
  const std::vector<RankProfile> all = read_profiles(input.path, report.warnings);
  const RankProfile& profile = all.front();
  if (profile.stated_step)
    throw InputError(
        {profile.source},
        "it is a timeline of Stepcast's. Run its config again, or replay what `generate` writes.");
  int ranks = profile.world_size;
  const std::vector<double> times = times_on_cluster(profile, input, ranks, report.warnings);
  const Dependencies found = rebuild_dependencies(profile);

  Prediction prediction;
  prediction.step.program = program_of(profile, found, times);
  const Topology alone(Grid({{Wiring::switched, 1, {1}}}));
  CollectiveLibrary unused(alone, {});
  prediction.outcome = at_location({profile.source}, [&] {
    return run_program(prediction.step.program, {}, {}, unused, {.reuse = false, .timeline = true});
  });
  const auto step_times = [](const RankProfile& of) {
    return times_of(of, steps_of(of), transfer_times(of, {&of, 1}));
  };
  const StepTimes before = step_times(profile);
  const StepTimes after = step_times(replayed(profile, prediction, length(found.host), times));
  const double unexplained = unexplained_seconds(profile, found);
  if (unexplained > before.step / 100) {
    report.warnings.push_back(
        fmt::format("kernels wait {} a step for no cause that the trace shows, and wait as long "
                    "here. The profiler's enable_cuda_sync_events records more causes.",
                    pretty(from_seconds(unexplained))));
  }
  report.fields = {{"name", profile.source},
                   {"devices", ranks},
                   {"status", "ok"},
                   {"reason", ""},
                   {"step_time_s", after.step},
                   {"compute_s", after.compute},
                   {"exposed_comm_s", after.exposed_comm},
                   {"idle_s", after.idle},
                   {"recorded_step_time_s", before.step},
                   {"unexplained_wait_s", unexplained},
                   {"results_version", results_version}};
  report.text = {replay_text(before, after, ranks)};
  OutputFiles files;
  if (input.folder) {
    const std::filesystem::path path = *input.folder / "results.csv";
    if (check_replaceable(path, "name,devices,", "replay", csv_header(report.fields)))
      report.warnings.push_back(replacement_warning(*input.folder));
    files.add(path, [&](std::ostream& out) { out << to_csv({report.fields}); });
  }
  if (input.timeline) add_timeline(files, *input.timeline, prediction);
  report.files = files.commit();
  return report;
}

}  // namespace stepcast::kineto
