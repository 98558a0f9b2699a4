#pragma once

// `parallel.plan`: a file that gives the mesh and every operator's strategy, for one graph on one
// cluster.

#include "formats/plan_file.h"
#include "scenario/scenario.h"

namespace stepcast {

/// The keys that give a plan's mesh and graph their shape.
inline constexpr std::array plan_layout_keys{
    "parallel.dp", "parallel.sp",        "parallel.tp",         "parallel.pp",
    "parallel.ep", "parallel.expert_tp", "training.micro_batch"};

/// Reads the file, and gives the settings its layout.
PlanFile adopt_plan_file(Settings& settings);
/// Brings a plan that an earlier release wrote up to date, in the file and in its scenario.
void upgrade_plan_file(PlanFile& file, Scenario& scenario);

/// Throws an InputError unless the plan is for this scenario's graph and cluster, and is legal.
void check_plan_file(const PlanFile& file, const Scenario& scenario);

/// Gives the scenario this plan, and the settings that follow from it.
void use_plan(std::shared_ptr<const ShardingPlan> plan, Scenario& scenario);

/// The file for a scenario that has a plan.
PlanFile plan_file_of(const Scenario& scenario);

/// Throws an InputError if the config has a plan. `what` is the subject of the message.
void refuse_plan(const Settings& settings, const std::string& what);

}  // namespace stepcast
