#include "tools/shard/report/plan.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <ostream>

#include "core/quantity.h"
#include "results/summary.h"
#include "workload/plan/apply.h"

namespace stepcast::sharding {
namespace {

constexpr int meshes_in_a_summary = 5;

const ShardingPlan& plan_of(const ShardResult& result) {
  return *result.best().scenario.job.layout.plan;
}

/// In the model's order.
template <class Visit>
void for_each_block(const ShardingPlan& plan, Visit visit) {
  for (const ModuleKind module : planned_modules) {
    if (const auto block = plan.blocks.find(block_name(module)); block != plan.blocks.end())
      visit(block->first, block->second);
  }
}

Record outcome_fields(const std::string& prefix, const std::optional<Simulated>& outcome) {
  if (!outcome) return {};
  return {{prefix + "step_time_s", in_seconds(outcome->time)},
          {prefix + "peak_memory_gib", in_gib(outcome->peak)},
          {prefix + "fits", outcome->fits}};
}

std::string outcome_text(const std::optional<Simulated>& outcome) {
  if (!outcome) return "-";
  return outcome->fits ? pretty(outcome->time) : fmt::format("{:.1f} GiB", in_gib(outcome->peak));
}

std::string comparison(const ShardResult& result) {
  if (!result.baseline) return "No hand-written layout is legal here.";
  const Simulated& baseline = *result.baseline;
  const std::string layout = describe_layout(baseline.scenario.job);
  if (!baseline.fits) {
    return fmt::format("No hand-written layout fits. The smallest needs {:.2f} GiB:\n  {}",
                       in_gib(baseline.peak), layout);
  }
  const double more = 100 * (in_seconds(result.best().time) / in_seconds(baseline.time) - 1);
  std::string verdict = fmt::format("THE PLAN IS {:.1f}% SLOWER than", more);
  if (more < 0) verdict = fmt::format("The plan takes {:.1f}% less time than", -more);
  if (std::abs(more) < 0.05) verdict = "The plan is as fast as";
  if (result.is_hand_written && more < 0.05)
    verdict = "The solver found nothing faster. The plan copies";
  if (!result.best().fits) verdict = "Use";
  return fmt::format("{} the best hand-written layout, at {}:\n  {}", verdict,
                     pretty(baseline.time), layout);
}

void write_meshes(std::ostream& out, const ShardResult& result) {
  const auto row = [&](const auto&... cells) {
    out << fmt::format("{:>6}{:>5}{:>5}{:>5}{:>5}{:>12}{:>14}\n", cells...);
  };
  out << fmt::format("\nThe best of {}. A size in place of a time is too large.\n",
                     counted(length(result.meshes), "mesh", "meshes"));
  row("dp", "sp", "tp", "pp", "ep", "Plan", "Hand-written");
  for (int place = 0; place < std::min(length(result.meshes), meshes_in_a_summary); ++place) {
    const MeshResult& mesh = result.meshes[place];
    const Layout& layout = mesh.draft.job.layout;
    row(layout.dp, layout.sp, layout.tp, layout.pp, layout.ep, outcome_text(mesh.planned),
        outcome_text(mesh.hand_written));
  }
  if (result.timed_out || result.gap >= 0.005) {
    out << fmt::format("{}The gap is {:.2f}%: by the solver's own measure, no plan saves more.\n",
                       result.timed_out ? "The time limit was reached. " : "", 100 * result.gap);
  }
}

void write_plan(std::ostream& out, const ShardingPlan& plan, const Mesh& mesh) {
  std::vector<std::string> axes;
  axes.reserve(plan.axes.size());
  for (const std::string& name : plan.axes)
    axes.push_back(fmt::format("{} is {} ({})", axes.size(), name, mesh.size(mesh.axis(name))));
  out << fmt::format("\n{}{}. Between blocks: {}\n", axes.empty() ? "Nothing is split" : "Axis ",
                     fmt::join(axes, ", "), plan.boundary);
  for_each_block(plan, [&](const std::string& block, const std::vector<PlannedOp>& ops) {
    out << block << '\n';
    for (const PlannedOp& op : ops) out << fmt::format("  {:<31} {}\n", op.name, op.strategy);
  });
  if (!plan.routes.empty()) out << "reshardings\n";
  for (const auto& [tensor, steps] : plan.routes)
    out << fmt::format("  {:<39} {}\n", tensor, steps);
}

}  // namespace

Record plan_fields(const ShardResult& result) {
  Record record = outcome_fields("baseline_", result.baseline);
  if (result.baseline)
    record.push_back({"baseline_layout", describe_layout(result.baseline->scenario.job)});
  append(record, {{"plan_origin", std::string(result.is_hand_written ? "hand-written" : "solver")},
                  {"gap", result.gap},
                  {"timed_out", result.timed_out}});
  if (!result.best().fits) record.push_back({"memory_needed_gib", in_gib(result.best().peak)});
  return record;
}

std::vector<Table> plan_tables(const ShardResult& result) {
  const ShardingPlan& plan = plan_of(result);
  Table strategies{"strategies"};
  for_each_block(plan, [&](const std::string& block, const std::vector<PlannedOp>& ops) {
    for (const PlannedOp& op : ops)
      strategies.rows.push_back({{"block", block}, {"operator", op.name}, {"name", op.strategy}});
  });
  Table routes{"reshardings"};
  for (const auto& [tensor, steps] : plan.routes)
    routes.rows.push_back({{"tensor", tensor}, {"steps", steps}});
  Table meshes{"meshes"};
  for (const MeshResult& mesh : result.meshes) {
    const Layout& layout = mesh.draft.job.layout;
    Record& row = meshes.rows.emplace_back(Record{{"dp", layout.dp},
                                                  {"sp", layout.sp},
                                                  {"tp", layout.tp},
                                                  {"pp", layout.pp},
                                                  {"ep", layout.ep}});
    if (layout.expert_tp > 0) row.push_back({"expert_tp", layout.expert_tp});
    append(row, outcome_fields("", mesh.planned));
    append(row, outcome_fields("baseline_", mesh.hand_written));
  }
  return {strategies, routes, meshes};
}

void write_plan_summary(std::ostream& out, const ShardResult& result,
                        const Prediction& prediction) {
  const Scenario& scenario = result.best().scenario;
  write_run_summary(out, scenario, prediction);
  write_plan(out, plan_of(result), scenario.job.layout.mesh());
  write_meshes(out, result);
  out << '\n';
  if (std::string misfit = no_plan_fits(result); !misfit.empty()) {
    misfit.front() = 'N';
    out << misfit << '\n';
  }
  out << comparison(result) << '\n';
}

std::string no_plan_fits(const ShardResult& result) {
  const Simulated& best = result.best();
  if (best.fits) return "";
  return fmt::format(
      "no plan fits. The smallest found needs {:.2f} GiB, and a device has {:.2f} GiB after "
      "training.memory_margin.",
      in_gib(best.peak), in_gib(usable_memory(best.scenario)));
}

}  // namespace stepcast::sharding
