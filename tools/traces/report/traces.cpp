#include "tools/traces/report/traces.h"

#include <fmt/format.h>

#include <ostream>

#include "core/quantity.h"
#include "results/fields.h"
#include "results/run_files.h"
#include "results/summary.h"

namespace stepcast {
namespace {

Record usage_record(const Usage& usage, const Replay& replay) {
  return replay.knows_job ? usage_fields(usage) : time_fields(usage.times);
}

void write_devices(std::ostream& out, const Replay& replay) {
  const Prediction& prediction = replay.prediction;
  const Program& program = prediction.step.program;
  for (Rank rank = 0; rank < program.mesh.ranks(); ++rank) {
    Record row{{"rank", rank},
               {"domain", replay.domains[rank]},
               {"stage", program.stage_of(rank)},
               {"finish_s", in_seconds(prediction.outcome.of(rank).finish)}};
    append(row,
           usage_record(prediction.classes[prediction.outcome.folding.class_of(rank)], replay));
    if (rank == 0) out << csv_header(row) << '\n';
    out << csv_row(row) << '\n';
  }
}

Record replay_fields(const std::string& name, const Replay& replay, bool with_job) {
  const Prediction& prediction = replay.prediction;
  const bool fits = prediction.fits || !replay.knows_job;
  Record record{{"name", name}, {"devices", prediction.step.program.mesh.ranks()}};
  append(record, status_fields(fits, replay.device_memory, prediction));
  record.push_back({"step_time_s", prediction.step_seconds});
  append(record, step_fields(prediction));
  if (with_job) {
    append(record, {{"parameters", prediction.totals.parameters},
                    {"model_flops", prediction.totals.step_flops.count},
                    {"tokens_per_s", prediction.tokens_per_second},
                    {"mfu", prediction.mfu}});
    append(record, peak_fields(prediction.overall.memory));
    append(record, {{"device_memory_gib", in_gib(replay.device_memory)}, {"fits", fits}});
  }
  record.push_back({"results_version", results_version});
  return record;
}

}  // namespace

Record generation_record(const TraceFiles& names, const Prediction& prediction,
                         std::int64_t nodes) {
  return {{"traces", (names.folder / names.pattern).string()},
          {"group_file", (names.folder / names.group_file).string()},
          {"schema", std::string(name_of(names.schema))},
          {"devices", prediction.step.program.mesh.ranks()},
          {"nodes", nodes}};
}

void write_generation_summary(std::ostream& out, const TraceFiles& names,
                              const Prediction& prediction, std::int64_t nodes) {
  out << fmt::format("Wrote {} nodes for {} to {} ({}), and their groups to {}.\n",
                     with_commas(nodes),
                     counted(prediction.step.program.mesh.ranks(), "rank", "ranks"),
                     (names.folder / names.pattern).string(), name_of(names.schema),
                     (names.folder / names.group_file).string());
}

void write_stage_memory(std::ostream& out, const Prediction& prediction) {
  out << "\nStage";
  for (const MemoryKind kind : memory_kinds) out << fmt::format("{:>13}", name_of(kind));
  out << "  (GiB on each rank, at its peak)\n";
  for (int stage = 0; stage < length(prediction.stages); ++stage) {
    out << fmt::format("{:>5}", stage);
    for (const MemoryKind kind : memory_kinds)
      out << fmt::format("{:>13.2f}", in_gib(prediction.stages[stage].memory.live.use[kind]));
    out << '\n';
  }
}

Record replay_record(const std::string& name, const Replay& replay) {
  return replay_fields(name, replay, replay.knows_job);
}

std::vector<Table> replay_tables(const Replay& replay) {
  const Prediction& prediction = replay.prediction;
  Table stages{"stages"};
  for (int stage = 0; stage < length(prediction.stages); ++stage) {
    stages.rows.push_back({{"stage", stage}});
    append(stages.rows.back(), usage_record(prediction.stages[stage], replay));
  }
  return {stages, collectives_table(prediction.step.program)};
}

void write_replay_summary(std::ostream& out, const Replay& replay) {
  constexpr int most_stages_shown = 64;
  const Prediction& prediction = replay.prediction;
  const int ranks = prediction.step.program.mesh.ranks();
  const int stages = length(prediction.stages);
  out << fmt::format("{}, simulated as {}\n", counted(ranks, "rank", "ranks"),
                     with_commas(length(prediction.classes)));
  write_times(out, prediction);
  if (replay.knows_job) write_memory(out, replay.device_memory, prediction);
  if (stages == 1 || stages > most_stages_shown) return;
  const auto row = [&](const auto&... cells) {
    out << fmt::format("{:>15}{:>11}{:>14}{:>11}\n", cells...);
  };
  out << '\n';
  row("Ranks", "Compute", "Exposed comm", "Bubble");
  for (int stage = 0, size = ranks / stages; stage < stages; ++stage) {
    const MeanTimes& times = prediction.stages[stage].times;
    row(size == 1 ? fmt::to_string(stage)
                  : fmt::format("{} to {}", stage * size, (stage + 1) * size - 1),
        pretty(from_seconds(times.compute)), pretty(from_seconds(times.exposed_comm)),
        pretty(from_seconds(times.bubble)));
  }
}

void write_astra_lines(std::ostream& out, const Replay& replay) {
  constexpr int picoseconds_per_cycle = 1000;
  for (Rank rank = 0; rank < replay.prediction.step.program.mesh.ranks(); ++rank) {
    const RankOutcome& own = replay.prediction.outcome.of(rank);
    const Duration exposed = own.finish - (own.times.compute - own.times.launch_gap);
    out << fmt::format("sys[{}] finished, {} cycles, exposed communication {} cycles.\n", rank,
                       own.finish.count() / picoseconds_per_cycle,
                       exposed.count() / picoseconds_per_cycle);
  }
}

bool add_replay_folder(OutputFiles& files, const std::filesystem::path& folder,
                       const std::string& name, const Replay& replay) {
  bool replaces = is_earlier_table(folder / "results.csv", "name,devices,", "replay",
                                   csv_header(replay_fields(name, replay, true)));
  replaces = is_earlier_table(folder / "devices.csv", "rank,domain,stage,", "replay",
                              "rank,domain,stage,finish_s," + csv_header(usage_fields(Usage()))) ||
             replaces;
  files.add(folder / "results.csv",
            [&](std::ostream& out) { write_csv(out, replay_record(name, replay)); });
  files.add(folder / "devices.csv", [&](std::ostream& out) { write_devices(out, replay); });
  return replaces;
}

}  // namespace stepcast
