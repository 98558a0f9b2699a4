#include "scenario/graphs.h"

#include <fmt/format.h>

#include "core/plain_text.h"
#include "formats/sheets.h"
#include "scenario/config/document.h"
#include "scenario/config/read_job.h"
#include "scenario/config/read_sheets.h"
#include "scenario/simulate.h"
#include "workload/program/module_stages.h"
#include "workload/sheets/stack.h"

namespace stepcast {

Graph module_graph(const Scenario& scenario, const std::string& name) {
  const Modules modules = build_sharded_modules(scenario.job);
  const std::vector<std::string> names = modules.names();
  auto found = std::ranges::find(names, name);
  if (found == names.end())
    found = std::ranges::find_if(names, [&](const auto& each) { return same_name(each, name); });
  if (found != names.end()) return modules[static_cast<ModuleId>(found - names.begin())];
  if (same_name(name, "layer")) return modules[modules.base_at(1)];
  if (same_name(name, "expert-layer") && !scenario.job.model.has_experts())
    throw InputError("--module is expert-layer, but the model has no experts.");
  throw InputError(
      fmt::format("--module is '{}', which is unknown. Use {}. Equal layer types go by "
                  "the name of the first.",
                  excerpt(name), one_of(names)));
}

TrainingStep lowered_step(const Scenario& scenario) {
  const Mesh mesh = scenario.job.layout.mesh();
  const Topology topology(scenario.interconnect.fabric);
  CollectiveLibrary library(topology, scenario.interconnect.collectives);
  TrainingStep step = build_training_step(scenario.job, planning_costs(scenario, mesh, library));
  return step.other_splits.empty() ? std::move(step) : simulate(scenario).step;
}

Graph sheet_graph(const std::filesystem::path& path, const std::vector<std::string>& overrides,
                  std::vector<std::string>& warnings) {
  Settings::Map values;
  for (const char* assignment :
       {"model.base=mixtral-8x7b", "training.seq_len=4096", "training.global_batch=2",
        "parallel.dp=2", "parallel.tp=2", "parallel.zero=0"})
    apply_override(values, assignment);
  for (const std::string& assignment : overrides) apply_override(values, assignment);
  Settings settings = resolve_settings(path.string(), std::move(values));

  Job job{.training = read_training(settings)};
  job.model.specs.emplace_back().set("experts", settings.count_or("model.experts", 0));
  job.model.sheets = std::make_shared<const SheetSet>(read_sheet_sizes(settings));
  job.layout = read_sheet_layout(settings, job.model);
  return build_standalone_sheet(read_sheet(path), job, warnings);
}

}  // namespace stepcast
