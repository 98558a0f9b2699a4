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
#include "tools/traces/kineto/program.h"
#include "tools/traces/kineto/ranks.h"
#include "tools/traces/kineto/retime.h"
#include "tools/traces/kineto/steps.h"
#include "tools/traces/replay.h"
#include "topology/grid.h"

namespace stepcast::kineto {
namespace {

double unexplained_seconds(const RankProfile& profile, const Dependencies& found) {
  const Steps steps = steps_of(profile);
  double sum = 0;
  for (int index = 0; index < length(profile.events); ++index) {
    if (steps.has(profile.events[index]))
      sum += std::max(0.0, found.device[index].lag - max_explained_lag);
  }
  return sum / steps.count;
}

/// By rank and event.
std::vector<std::vector<double>> times_on_cluster(const std::vector<RankProfile>& all,
                                                  const ProfileReplayInput& input, int& ranks,
                                                  std::vector<std::string>& warnings) {
  std::vector<std::vector<double>> times;
  times.reserve(all.size());
  if (input.overrides.empty() && !input.recorded_on) {
    for (const RankProfile& profile : all)
      std::ranges::transform(profile.events, std::back_inserter(times.emplace_back()),
                             &Span::length);
    return times;
  }
  const RankProfile& profile = all.front();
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
  if (ranks < length(all))
    throw InputError(
        fmt::format("cluster.devices is {}, but there are traces of {} ranks.", ranks, all.size()));
  std::vector<std::string> of_recorded_cluster;
  Expectation from(*before, profile.world_size, of_recorded_cluster);
  Expectation to(after, ranks, warnings);
  const FastestCalls fastest = fastest_calls(all);
  std::vector<std::string> of_ranks;
  for (const RankProfile& rank : all)
    times.push_back(retimed(rank, fastest, from, to, ranks, input.keeps_kernels, of_ranks));
  if (!of_ranks.empty()) warnings.push_back(of_ranks.front());
  return times;
}

/// Returns each task's end.
std::vector<double> run_alone(Prediction& prediction) {
  const Topology alone(Grid({{Wiring::switched, 1, {1}}}));
  CollectiveLibrary unused(alone, {});
  prediction.outcome =
      run_program(prediction.step.program, {}, {}, unused, {.reuse = false, .timeline = true});
  const std::vector<Task>& tasks = prediction.step.program.blocks.front().tasks;
  std::vector<double> ends(tasks.size());
  for (const RankTimeline::TaskSpan& span : prediction.outcome.timelines.front().tasks)
    ends[span.task - tasks.data()] = in_seconds(span.end);
  return ends;
}

StepTimes times_alone(const RankProfile& profile) {
  return times_of(profile, steps_of(profile), transfer_times(profile, std::span(&profile, 1)));
}

std::string replay_text(const StepTimes& before, const StepTimes& after, int recorded_ranks,
                        int ranks) {
  const auto line = [](std::string_view label, double recorded, double replay) {
    return fmt::format("{:<26}{:>11}{:>11}\n", label, pretty(from_seconds(recorded)),
                       pretty(from_seconds(replay)));
  };
  std::string text = fmt::format("{} of {}\n\n{:<26}{:>11}{:>11}\n",
                                 recorded_ranks == 1 ? "One rank"
                                                     : fmt::format("The mean of {} ranks",
                                                                   with_commas(recorded_ranks)),
                                 with_commas(ranks), "", "Recorded", "Replayed") +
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
  const std::vector<RankProfile> all = read_ranks(input.paths, report.warnings);
  const RankProfile& profile = all.front();
  if (profile.stated_step)
    throw InputError(
        {profile.source},
        "it is a timeline of Stepcast's. Run its config again, or replay what `generate` writes.");
  int ranks = profile.world_size;
  const std::vector<std::vector<double>> times =
      times_on_cluster(all, input, ranks, report.warnings);
  const RendezvousTable table = find_rendezvous(all);
  if (all.size() > 1 && table.count == 0)
    report.warnings.emplace_back(
        "the traces have no collective in common, so each rank keeps its recorded waits. Record "
        "the same steps on all ranks, with record_shapes=True.");

  const double share = 1.0 / length(all);
  ProfileProgram program(all, table);
  double unexplained = 0;
  for (int rank = 0; rank < length(all); ++rank) {
    const Dependencies found = rebuild_dependencies(all[rank]);
    program.add_rank(found, times[rank]);
    unexplained += share * unexplained_seconds(all[rank], found);
  }
  Prediction prediction;
  prediction.step.program = program.take_program();
  const std::vector<double> ends =
      at_location({profile.source}, [&] { return run_alone(prediction); });
  StepTimes before;
  StepTimes after;
  for (int rank = 0; rank < length(all); ++rank) {
    add_share(before, times_alone(all[rank]), share);
    add_share(after, times_alone(program.replayed(rank, ends)), share);
  }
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
  report.text = {replay_text(before, after, length(all), ranks)};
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
