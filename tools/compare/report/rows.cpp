#include "tools/compare/report/rows.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "core/lists.h"
#include "results/display.h"
#include "results/studies/result_table.h"
#include "tools/search/report/ranking.h"

namespace stepcast {
namespace {

using Texts = std::vector<std::string>;

Record fields_without_a_layout(const ClusterOption& option) {
  const bool is_legal = option.error.empty();
  std::string reason = option.error;
  if (is_legal) {
    reason = (option.unfit_job.empty() ? "" : "for the job '" + option.unfit_job + "', ") +
             nothing_fits(option.devices, option.devices_that_fit);
  }
  return {{"name", option.name()}, {"status", is_legal ? "out_of_memory" : "invalid"},
          {"reason", reason},      {"devices", option.devices},
          {"fits", false},         {"warnings", Texts()},
          {"caveats", Texts()}};
}

void add_job(Record& sum, const Record& job) {
  constexpr std::array added{"days",         "days_low",   "days_high",
                             "cost",         "cost_low",   "cost_high",
                             "device_hours", "energy_mwh", "expected_failures"};
  for (Field& field : sum) {
    const Field* own = find_field(job, field.name);
    if (own == nullptr) continue;
    if (contains(added, field.name)) std::get<double>(field.value) += std::get<double>(own->value);
    if (field.name != "warnings" && field.name != "caveats") continue;
    for (const std::string& text : std::get<Texts>(own->value)) {
      if (!contains(std::get<Texts>(field.value), text))
        std::get<Texts>(field.value).push_back(text);
    }
  }
}

Record fields_of_jobs(const Study& study, const ClusterOption& option) {
  const PlannedJob& longest = option.longest_job();
  Record sum = layout_fields(study, longest.layout);
  if (longest.job->name.empty()) return sum;
  Texts summaries;
  Texts models;
  for (const PlannedJob& job : option.jobs) {
    const Record own = layout_fields(study, job.layout);
    if (&job != &longest) add_job(sum, own);
    const ResultTable table(to_csv({join_records({{{"rank", 1}, {"meets_goal", true}}, own})}));
    const std::string& model = job.job->settings.text("model.name");
    if (!contains(models, model)) models.push_back(model);
    summaries.push_back(fmt::format(
        "{}: {} days for {} tokens of {}, with {}", job.job->name, rounded(job.run.days),
        job.job->settings.text("training.tokens"), model, table.layout(table.rows().front())));
  }
  std::ranges::find(sum, "model", &Field::name)->value = fmt::to_string(fmt::join(models, " and "));
  sum.push_back({"jobs", summaries});
  return sum;
}

Record hardware_fields(const ClusterOption& option, const Goal& goal) {
  const Settings& settings = option.entry->settings();
  const bool is_leased = option.totals.lease && goal.capital;
  Record record{{"device", settings.text("cluster.device.name")}};
  if (const Setting* price = settings.find("cluster.price_per_device")) {
    record.push_back({"price_per_device", parse_count(price->text)});
  } else if (const std::optional<double> rent = hourly_price(settings)) {
    record.push_back({"price_per_device_hour", *rent});
  }
  if (is_leased) record.push_back({"lease", option.totals.outlay()});
  if (is_leased || settings.has("cluster.price_per_device")) {
    record.push_back({"lifetime_days", parse_period(settings.text_or_default("cluster.lifetime")) /
                                           seconds_per_day});
  }
  if (option.totals.capital) record.push_back({"capital", *option.totals.capital});
  if (option.totals.watts) record.push_back({"power_mw", *option.totals.watts / 1e6});
  if (const std::optional<PurchaseSize>& size = option.entry->purchase) {
    const char* limit = size->by_capital == size->limit() ? "capital" : "power";
    record.push_back({"sized_by", size->usable ? "jobs" : limit});
  }
  return record;
}

}  // namespace

Record option_fields(const Study& study, const ClusterOption& option, const Goal& goal) {
  Record record = join_records(
      {option.jobs.empty() ? fields_without_a_layout(option) : fields_of_jobs(study, option),
       {{"ties_with_best", option.ties_with_best},
        {"fixed_keys", option.fixed_keys},
        {"meets_goal", option.meets_goal}}});
  if (goal.deadline_days) record.push_back({"deadline_days", *goal.deadline_days});
  if (goal.budget) record.push_back({"budget", *goal.budget});
  if (goal.capital) record.push_back({"capital_limit", *goal.capital});
  if (goal.watts) record.push_back({"power_limit_mw", *goal.watts / 1e6});
  return join_records({record, hardware_fields(option, goal)});
}

std::vector<Record> job_rows(const Study& study, std::span<const ClusterOption> options) {
  std::vector<Record> rows;
  for (int index = 0; index < length(options); ++index) {
    for (const PlannedJob& job : options[index].jobs) {
      rows.push_back(join_records(
          {{{"rank", index + 1}, {"job", job.job->name}}, layout_fields(study, job.layout)}));
    }
  }
  return rows;
}

}  // namespace stepcast
