#include "tools/search/report/ranking.h"

#include <fmt/format.h>

#include <algorithm>

#include "core/lists.h"
#include "results/fields.h"
#include "results/run_files.h"
#include "results/studies/study_report.h"

namespace stepcast {

namespace {

/// What the search chose, and the row has no column for, as `--set` takes it.
std::vector<std::string> tuned_keys(const Study& study, const Changes& changes) {
  std::vector<std::string> items;
  for (const auto& [key, value] : changes) {
    const bool is_tuned = key.starts_with("software.") || key.ends_with("_modules") ||
                          key.ends_with("_tensors") || key == "parallel.zero_group" ||
                          key == "parallel.ulysses_degree" || key == "training.global_batch" ||
                          key == "training.grad_precision";
    if (is_tuned && std::ranges::count(study.search(), key, &Variable::key) == 0)
      items.push_back(fmt::format("{}={}", key, value));
  }
  return items;
}

}  // namespace

bool check_ranking_folder(const RankingRequest& request, std::string_view command) {
  if (!request.out) return false;
  const bool has_config = check_resolved_config(*request.out);
  OutputFiles never_committed;
  never_committed.add(*request.out / "results.csv", [](std::ostream&) {});
  return check_listed_csv(*request.out / "results.csv", "rank,name,", command) || has_config;
}

Report ranking_report(const RankingRequest& request, std::string_view command,
                      std::vector<Record> rows, const RankedLayout* best,
                      const std::vector<std::string>& warnings) {
  Report report = rows_report(std::move(rows), warnings, request.plot);
  if (best != nullptr) {
    add_views(
        report, [csv = report.tables.front().csv] { return *csv; },
        std::make_shared<const Scenario>(best->scenario));
  }
  if (!request.out) return report;
  // The folder is checked again, as it may have changed during the search.
  if (check_ranking_folder(request, command))
    report.warnings.insert(report.warnings.begin(), replacement_warning(*request.out));
  report.files = write_study_folder(*request.out, *report.tables.front().csv,
                                    best != nullptr ? &best->scenario.settings : nullptr);
  return report;
}

Record layout_fields(const Study& study, const RankedLayout& found) {
  const Job& job = found.scenario.job;
  const std::vector<int>& chunks = found.prediction.step.chunk_layers;
  const int recomputed = job.training.recompute == Recompute::none
                             ? 0
                             : job.training.recompute_layers.value_or(std::ranges::max(chunks));
  Record record = run_record(found.scenario, found.prediction);
  record.push_back({"recompute_layers", recomputed});
  if (job.layout.expert_tp > 0) record.push_back({"expert_tp", job.layout.expert_tp});
  if (found.unplaced_seconds) {
    const auto placement = found.changes.find("parallel.placement");
    record.push_back({"unplaced_step_time_s", *found.unplaced_seconds});
    record.push_back({"placement", placement == found.changes.end() ? "" : placement->second});
  }
  record.push_back({"tuned_keys", tuned_keys(study, found.changes)});
  for (const Variable& variable : study.search())
    record.push_back(typed_field(variable.key, found.changes.at(variable.key)));
  return record;
}

Settings::Map layout_keys(const RankedLayout& found) {
  const Settings& settings = found.scenario.settings;
  Settings::Map keys = settings.values();
  std::erase_if(keys, [&](const auto& entry) {
    const auto& [key, setting] = entry;
    if (key == "cluster.devices" || key == "cluster.unused_devices")
      return unused_devices(settings) == 0;
    const bool is_of_job = key.starts_with("training.") || key.starts_with("parallel.");
    const bool is_chosen = found.changes.contains(key) || key == "parallel.schedule";
    return !is_chosen && !(is_of_job && setting.from_user);
  });
  for (auto& [key, setting] : keys)
    setting.is_list =
        find_key(key)->type.kind == ValueType::Kind::list && contains(setting.text, ',');
  return keys;
}

std::string nothing_fits(int devices, std::optional<int> devices_that_fit) {
  return fmt::format("nothing fits on {} device{}{}", with_commas(devices), devices == 1 ? "" : "s",
                     devices_that_fit
                         ? fmt::format(", but a layout on {} does", with_commas(*devices_that_fit))
                         : ", and doubling them doesn't help");
}

}  // namespace stepcast
