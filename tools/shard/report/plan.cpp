#include <fmt/format.h>
#include <fmt/ranges.h>

#include <cmath>

#include "core/quantity.h"
#include "results/fields.h"
#include "results/summary.h"
#include "tools/shard/report/reports.h"
#include "workload/plan/apply.h"

namespace stepcast::sharding {
namespace {

Record outcome_fields(const std::string& prefix, const std::optional<SimulationSummary>& outcome) {
  if (!outcome) return {};
  return {{prefix + "step_time_s", in_seconds(outcome->time)},
          {prefix + "peak_memory_gib", in_gib(outcome->peak)},
          {prefix + "fits", outcome->fits}};
}

std::string outcome_text(const std::optional<SimulationSummary>& outcome) {
  if (!outcome) return "-";
  return outcome->fits ? pretty(outcome->time) : fmt::format("{:.1f} GiB", in_gib(outcome->peak));
}

std::string baseline_text(const ShardResult& result) {
  if (!result.baseline) return "No hand-written layout is legal here.\n";
  const SimulationSummary& baseline = *result.baseline;
  const std::string layout = describe_layout(baseline.scenario.job);
  if (!baseline.fits) {
    return fmt::format("No hand-written layout fits. The smallest needs {:.2f} GiB:\n  {}\n",
                       in_gib(baseline.peak), layout);
  }
  const double more = 100 * (in_seconds(result.best().time) / in_seconds(baseline.time) - 1);
  std::string relation = fmt::format("THE PLAN IS {:.1f}% SLOWER than", more);
  if (more < 0) relation = fmt::format("The plan takes {:.1f}% less time than", -more);
  if (std::abs(more) < 0.05) relation = "The plan is as fast as";
  if (result.is_hand_written && more < 0.05)
    relation = "The solver found nothing faster. The plan copies";
  if (!result.best().fits) relation = "Use";
  return fmt::format("{} the best hand-written layout, at {}:\n  {}\n", relation,
                     pretty(baseline.time), layout);
}

/// Adds the tables `strategies` and `reshardings`, and their text.
void add_strategies(Report& report, const Job& job) {
  const ShardingPlan& plan = *job.layout.plan;
  const Mesh mesh = job.layout.mesh();
  std::vector<std::string> axes;
  axes.reserve(plan.axes.size());
  for (const std::string& name : plan.axes)
    axes.push_back(fmt::format("{} is {} ({})", axes.size(), name, mesh.size(mesh.axis(name))));
  std::string text =
      fmt::format("\n{}{}. Between blocks: {}\n", axes.empty() ? "Nothing is split" : "Axis ",
                  fmt::join(axes, ", "), plan.boundary);
  Table strategies{"strategies"};
  for (const std::string& name : ModuleTable(job).names()) {
    const auto block = plan.blocks.find(name);
    if (block == plan.blocks.end()) continue;
    text += block->first + '\n';
    for (const PlannedOp& op : block->second) {
      strategies.rows.push_back(
          {{"block", block->first}, {"operator", op.name}, {"name", op.strategy}});
      text += fmt::format("  {:<31} {}\n", op.name, op.strategy);
    }
  }
  Table reshardings{"reshardings"};
  if (!plan.routes.empty()) text += "reshardings\n";
  for (const auto& [tensor, steps] : plan.routes) {
    reshardings.rows.push_back({{"tensor", tensor}, {"steps", steps}});
    text += fmt::format("  {:<39} {}\n", tensor, steps);
  }
  report.tables.insert(report.tables.end(), {strategies, reshardings});
  report.text.emplace_back(text);
}

/// Adds the table `meshes`, and the best of its rows as text.
void add_meshes(Report& report, const ShardResult& result) {
  constexpr int max_meshes_shown = 5;
  const auto line = [](const auto&... cells) {
    return fmt::format("{:>6}{:>5}{:>5}{:>5}{:>5}{:>12}{:>14}\n", cells...);
  };
  std::string text = fmt::format("\nThe best of {}. A size in place of a time is too large.\n",
                                 counted(length(result.meshes), "mesh", "meshes")) +
                     line("dp", "sp", "tp", "pp", "ep", "Plan", "Hand-written");
  Table& meshes = report.tables.emplace_back(Table{"meshes"});
  for (const MeshResult& mesh : result.meshes) {
    const Layout& layout = mesh.draft.job.layout;
    meshes.rows.push_back(
        join_records({{{"dp", layout.dp},
                       {"sp", layout.sp},
                       {"tp", layout.tp},
                       {"pp", layout.pp},
                       {"ep", layout.ep}},
                      layout.expert_tp > 0 ? Record{{"expert_tp", layout.expert_tp}} : Record(),
                      outcome_fields("", mesh.planned),
                      outcome_fields("baseline_", mesh.hand_written)}));
    if (length(meshes.rows) > max_meshes_shown) continue;
    text += line(layout.dp, layout.sp, layout.tp, layout.pp, layout.ep, outcome_text(mesh.planned),
                 outcome_text(mesh.hand_written));
  }
  if (result.timed_out || result.gap >= 0.005) {
    text += fmt::format("{}The gap is {:.2f}%: by the solver's own measure, no plan saves more.\n",
                        result.timed_out ? "The time limit was reached. " : "", 100 * result.gap);
  }
  report.text.emplace_back(text + '\n');
}

}  // namespace

Record plan_fields(const ShardResult& result) {
  Record record = outcome_fields("baseline_", result.baseline);
  if (result.baseline)
    record.push_back({"baseline_layout", describe_layout(result.baseline->scenario.job)});
  record.insert(record.end(), {{"plan_origin", result.is_hand_written ? "hand-written" : "solver"},
                               {"gap", result.gap},
                               {"timed_out", result.timed_out}});
  if (!result.best().fits) record.push_back({"memory_needed_gib", in_gib(result.best().peak)});
  return record;
}

Report plan_report(const ShardResult& result, const Prediction& prediction) {
  const Scenario& scenario = result.best().scenario;
  Report report{.fields = join_records({run_record(scenario, prediction), plan_fields(result)}),
                .tables = run_tables(prediction),
                .text = {run_text(scenario, prediction)},
                .warnings = prediction.warnings};
  add_strategies(report, scenario.job);
  add_meshes(report, result);
  if (!result.best().fits) {
    const std::string sizes = fmt::format(
        "The smallest found needs {:.2f} GiB, and a device has {:.2f} GiB after "
        "training.memory_margin.",
        in_gib(result.best().peak), in_gib(usable_memory(scenario)));
    report.warnings_in_text = {"no plan fits. " + sizes};
    report.text.emplace_back("No plan fits. " + sizes + '\n');
  }
  report.text.emplace_back(baseline_text(result));
  return report;
}

}  // namespace stepcast::sharding
