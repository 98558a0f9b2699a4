#include "results/studies/rows.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>

#include "core/quantity.h"
#include "results/fields.h"
#include "scenario/config/schema.h"
#include "scenario/stragglers.h"

namespace stepcast {
namespace {

/// A number or a switch is one in JSON too.
Field typed_field(const std::string& key, const std::string& text) {
  const Key* known = find_key(key);
  const ValueType::Kind kind = known != nullptr ? known->type.kind : ValueType::Kind::text;
  if (kind == ValueType::Kind::count) return {key, parse_count(text)};
  if (kind == ValueType::Kind::number) return {key, parse_number(text)};
  if (kind == ValueType::Kind::ratio) return {key, parse_ratio(text)};
  if (kind == ValueType::Kind::flag) return {key, parse_flag(text)};
  return {key, text};
}

/// All that a search may have chosen, so that the row is enough to run the layout again.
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

Record sweep_record(const Study& study, const std::vector<const Choice*>& choices,
                    LoweringCache& cache) {
  Record record;
  for (const Choice* choice : choices) record.push_back(typed_field(choice->key, choice->label));
  Record result;
  const auto refuse = [&](const std::exception& error) {
    result = {
        {"status", std::string("invalid")}, {"reason", study.cause_of(error)}, {"fits", false}};
  };
  try {
    const Scenario scenario = read_scenario(study.settings(choices));
    Prediction prediction = simulate(scenario, {}, &cache);
    add_stragglers(scenario, prediction);
    if (scenario.settings.has("training.deadline") || scenario.settings.has("training.budget"))
      prediction.warnings.emplace_back(
          "a sweep ranks by speed alone. Only `compare` heeds a deadline or a budget.");
    result = run_record(scenario, prediction);
  } catch (const InputError& error) {
    refuse(error);
  } catch (const SimulationError& error) {
    refuse(error);
  }
  // A swept section, such as `cluster`, takes the place of the label of that name.
  std::erase_if(result, [&](const Field& field) {
    return std::ranges::count(record, field.name, &Field::name) > 0;
  });
  append(record, result);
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

std::string nothing_fits(int devices, std::optional<int> devices_that_fit) {
  return fmt::format("nothing fits on {} device{}{}", with_commas(devices), devices == 1 ? "" : "s",
                     devices_that_fit
                         ? fmt::format(", but a layout on {} does", with_commas(*devices_that_fit))
                         : ", and doubling them doesn't help");
}

}  // namespace stepcast
