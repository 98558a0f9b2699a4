#include "tools/compare/saved_searches.h"

#include <fmt/format.h>

#include "core/seal.h"
#include "results/record.h"
#include "scenario/stragglers.h"

namespace stepcast {
namespace {

std::string search_fingerprint(const Study& study, const Settings& given,
                               const SearchOptions& options) {
  std::string text = fmt::format("{}{}", given.to_yaml(), options.allows_idle_devices);
  for (const Variable& variable : study.search()) {
    for (const Choice& choice : variable.choices)
      text += fmt::format("\n{}={}", variable.key, choice.label);
  }
  return crc_text(text);
}

JobResult search_anew(const Study& study, const Settings& given, const SearchOptions& options) {
  SearchResult found;
  try {
    found = search(study, given, options);
  } catch (const InputError& error) {
    return {.error = study.cause_of(error)};
  }
  if (!found.best.empty()) return {std::move(found.best.front())};
  if (!options.allows_idle_devices) return {};
  return {.devices_that_fit = devices_that_fit(study, given, found.devices, options.jobs)};
}

Record saved_record(const JobResult& result, const std::string& fingerprint) {
  Record record{{"search", fingerprint}, {"error", result.error}};
  if (result.devices_that_fit) record.push_back({"devices_that_fit", *result.devices_that_fit});
  if (!result.best) return record;
  record.push_back({"step_time_s", result.best->prediction.step_seconds});
  for (const auto& [key, value] : result.best->changes) record.push_back({key, value});
  return record;
}

/// Null if the field is missing, or damaged.
template <class Value>
const Value* saved_value(const Record& record, std::string_view name) {
  const Field* field = find_field(record, name);
  return field == nullptr ? nullptr : std::get_if<Value>(&field->value);
}

}  // namespace

SavedSearches::SavedSearches(const Study& study, const std::optional<std::filesystem::path>& folder)
    : study_(study) {
  if (!folder) return;
  path_ = *folder / "compare.journal";
  if (path_exists(path_)) open_journal();
}

void SavedSearches::open_journal() {
  Journal& journal = journal_.emplace(path_, "compare");
  next_index_ = length(journal.earlier_rows());
  if (next_index_ == 0) journal.restart("searches");
}

std::optional<JobResult> SavedSearches::restored(const Settings& given,
                                                 const std::string& fingerprint) const {
  if (!journal_) return std::nullopt;
  for (const auto& entry : journal_->earlier_rows()) {
    const Record record = from_json_line(entry.second);
    const auto* search = saved_value<std::string>(record, "search");
    const auto* error = saved_value<std::string>(record, "error");
    if (search == nullptr || error == nullptr || *search != fingerprint) continue;
    JobResult result{.error = *error};
    if (const auto* devices = saved_value<std::int64_t>(record, "devices_that_fit"))
      result.devices_that_fit = static_cast<int>(*devices);
    const auto* seconds = saved_value<double>(record, "step_time_s");
    if (seconds == nullptr) return result;
    RankedLayout& best = result.best.emplace();
    for (const Field& field : record) {
      const auto* text = std::get_if<std::string>(&field.value);
      if (text != nullptr && find_key(field.name) != nullptr) best.changes[field.name] = *text;
    }
    best.scenario =
        read_scenario(changed(SearchSpace(given, study_.search()).given(), best.changes));
    best.prediction = simulate(best.scenario);
    if (best.prediction.step_seconds != *seconds) continue;
    add_stragglers(best.scenario, best.prediction);
    return result;
  }
  return std::nullopt;
}

JobResult SavedSearches::search(const Settings& given, const SearchOptions& options) {
  if (path_.empty()) return search_anew(study_, given, options);
  const std::string fingerprint = search_fingerprint(study_, given, options);
  std::unique_lock lock(mutex_);
  if (std::optional<JobResult> saved = restored(given, fingerprint)) {
    ++resumed_;
    return std::move(*saved);
  }
  lock.unlock();
  JobResult result = search_anew(study_, given, options);
  lock.lock();
  // Bad input must leave no folder behind.
  if (!journal_ && result.error.empty()) open_journal();
  if (journal_) journal_->add(next_index_++, to_json_line(saved_record(result, fingerprint)));
  return result;
}

void SavedSearches::remove() {
  if (journal_) std::filesystem::remove(path_);
}

}  // namespace stepcast
