#include "tools/compare/report/rows.h"

#include "tools/search/report/rows.h"

namespace stepcast {
namespace {

Record fields_without_a_layout(const ClusterOption& option) {
  const bool is_legal = option.error.empty();
  return {
      {"name", option.name},
      {"status", std::string(is_legal ? "out_of_memory" : "invalid")},
      {"reason", is_legal ? nothing_fits(option.devices, option.devices_that_fit) : option.error},
      {"devices", option.devices},
      {"fits", false},
      {"warnings", std::vector<std::string>()},
      {"caveats", std::vector<std::string>()}};
}

}  // namespace

std::vector<Record> comparison_records(const Study& study, const ClusterComparison& comparison) {
  const Goal& goal = comparison.goal;
  std::vector<Record> rows;
  for (const ClusterOption& option : comparison.options) {
    Record row{{"rank", length(rows) + 1}};
    append(row, option.best ? found_fields(study, *option.best) : fields_without_a_layout(option));
    append(row, {{"ties_with_best", option.ties_with_best},
                 {"fixed_keys", option.fixed_keys},
                 {"meets_goal", option.meets_goal}});
    if (goal.deadline_days) row.push_back({"deadline_days", *goal.deadline_days});
    if (goal.budget) row.push_back({"budget", *goal.budget});
    rows.push_back(std::move(row));
  }
  return rows;
}

}  // namespace stepcast
