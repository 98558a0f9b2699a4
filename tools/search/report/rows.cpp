#include "tools/search/report/rows.h"

#include <fmt/format.h>

#include <algorithm>

#include "core/quantity.h"
#include "results/fields.h"

namespace stepcast {

Record found_fields(const Study& study, const Found& found) {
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
    append(record, {{"unplaced_step_time_s", *found.unplaced_seconds},
                    {"placement", placement == found.changes.end() ? "" : placement->second}});
  }
  for (const Variable& variable : study.search())
    record.push_back(typed_field(variable.key, found.changes.at(variable.key)));
  return record;
}

std::vector<Record> search_records(const Study& study, const SearchResult& result) {
  std::vector<Record> rows;
  for (const Found& found : result.best) {
    Record row{{"rank", length(rows) + 1}};
    append(row, found_fields(study, found));
    append(row, {{"ties_with_best", found.ties_with_best}, {"fixed_keys", result.fixed_keys}});
    rows.push_back(std::move(row));
  }
  return rows;
}

Record search_counts(const SearchResult& result) {
  int invalid = 0;
  for (const Illegal& kind : result.illegal) invalid += kind.count;
  return {{"layouts", result.layouts},
          {"invalid", invalid},
          {"out_of_memory", result.out_of_memory},
          {"slower_by_bound", result.slower_by_bound},
          {"slower_in_simulation", result.slower_in_simulation},
          {"simulations", result.simulations},
          {"fixed_keys", result.fixed_keys}};
}

std::string nothing_fits(int devices, std::optional<int> devices_that_fit) {
  return fmt::format("nothing fits on {} device{}{}", with_commas(devices), devices == 1 ? "" : "s",
                     devices_that_fit
                         ? fmt::format(", but a layout on {} does", with_commas(*devices_that_fit))
                         : ", and doubling them doesn't help");
}

}  // namespace stepcast
