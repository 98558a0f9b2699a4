#include "tools/traces/report/replay_report.h"

#include <fmt/format.h>

#include <ostream>

#include "core/quantity.h"
#include "core/seal.h"
#include "results/fields.h"
#include "results/summary.h"

namespace stepcast {
namespace {

Record known_usage_fields(const Usage& usage, const ReplayResult& replay) {
  return replay.has_job_metadata ? usage_fields(usage) : time_fields(usage.times);
}

void write_replayed_devices(std::ostream& out, const ReplayResult& replay) {
  const Prediction& prediction = replay.prediction;
  const Program& program = prediction.step.program;
  for (Rank rank = 0; rank < program.mesh.ranks(); ++rank) {
    const Record row =
        join_records({{{"rank", rank},
                       {"domain", replay.domains[rank]},
                       {"stage", program.stage_of(rank)},
                       {"finish_s", in_seconds(prediction.outcome.of(rank).finish)}},
                      known_usage_fields(
                          prediction.classes[prediction.outcome.folding.class_of(rank)], replay)});
    if (rank == 0) out << csv_header(row) << '\n';
    out << csv_row(row) << '\n';
  }
}

Record replay_fields(const std::string& name, const ReplayResult& replay, bool with_job) {
  const Prediction& prediction = replay.prediction;
  const bool fits = prediction.fits || !replay.has_job_metadata;
  const Record job_fields =
      join_records({{{"parameters", prediction.totals.parameters},
                     {"model_flops", prediction.totals.step_flops.count},
                     {"tokens_per_s", prediction.tokens_per_second},
                     {"mfu", prediction.mfu}},
                    peak_fields(prediction.overall.memory),
                    {{"device_memory_gib", in_gib(replay.device_memory)}, {"fits", fits}}});
  return join_records({{{"name", name}, {"devices", prediction.step.program.mesh.ranks()}},
                       status_fields(fits, replay.device_memory, prediction),
                       {{"step_time_s", prediction.step_seconds}},
                       step_fields(prediction),
                       with_job ? job_fields : Record(),
                       {{"results_version", results_version}}});
}

std::string replay_text(const ReplayResult& replay) {
  constexpr int max_stages_shown = 64;
  const Prediction& prediction = replay.prediction;
  const int ranks = prediction.step.program.mesh.ranks();
  const int stages = length(prediction.stages);
  std::string text = fmt::format("{}, simulated as {}\n{}", counted(ranks, "rank", "ranks"),
                                 with_commas(length(prediction.classes)), times_text(prediction));
  if (replay.has_job_metadata) text += memory_text(replay.device_memory, prediction);
  if (stages == 1 || stages > max_stages_shown) return text;
  text += fmt::format("\n{:>15}{}\n", "Ranks", time_headings);
  for (int stage = 0, size = ranks / stages; stage < stages; ++stage) {
    text += fmt::format("{:>15}{}\n",
                        size == 1 ? fmt::to_string(stage)
                                  : fmt::format("{} to {}", stage * size, (stage + 1) * size - 1),
                        time_columns(prediction.stages[stage].times));
  }
  return text;
}

}  // namespace

Report replay_report(const std::string& name, const ReplayResult& replay) {
  const Prediction& prediction = replay.prediction;
  Table stages{"stages"};
  for (int stage = 0; stage < length(prediction.stages); ++stage)
    stages.rows.push_back(
        join_records({{{"stage", stage}}, known_usage_fields(prediction.stages[stage], replay)}));
  return {.fields = replay_fields(name, replay, replay.has_job_metadata),
          .tables = {stages, collectives_table(prediction.step.program)},
          .text = {replay_text(replay)},
          .warnings = prediction.warnings};
}

std::string astra_sim_lines(const ReplayResult& replay) {
  constexpr int picoseconds_per_cycle = 1000;
  std::string text;
  for (Rank rank = 0; rank < replay.prediction.step.program.mesh.ranks(); ++rank) {
    const RankOutcome& own = replay.prediction.outcome.of(rank);
    const Duration exposed = own.finish - (own.times.compute - own.times.launch_gap);
    text += fmt::format("sys[{}] finished, {} cycles, exposed communication {} cycles.\n", rank,
                        own.finish.count() / picoseconds_per_cycle,
                        exposed.count() / picoseconds_per_cycle);
  }
  return text;
}

bool add_replay_folder(OutputFiles& files, const std::filesystem::path& folder,
                       const std::string& name, const ReplayResult& replay) {
  const bool has_results = check_replaceable(folder / "results.csv", "name,devices,", "replay",
                                             csv_header(replay_fields(name, replay, true)));
  const bool has_devices =
      check_replaceable(folder / "devices.csv", "rank,domain,stage,", "replay",
                        "rank,domain,stage,finish_s," + csv_header(usage_fields(Usage())));
  files.add(folder / "results.csv", [&](std::ostream& out) {
    out << to_csv({replay_fields(name, replay, replay.has_job_metadata)});
  });
  files.add(folder / "devices.csv",
            [&](std::ostream& out) { write_replayed_devices(out, replay); });
  return has_results || has_devices;
}

}  // namespace stepcast
