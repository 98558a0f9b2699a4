#include "tools/sweep/sweep.h"

#include <fmt/format.h>

#include <algorithm>

#include "core/quantity.h"
#include "core/seal.h"
#include "results/fields.h"
#include "results/run_files.h"
#include "results/studies/journal.h"
#include "results/studies/result_table.h"
#include "results/studies/study_report.h"
#include "scenario/config/combinations.h"
#include "scenario/lowering_cache.h"
#include "scenario/stragglers.h"
#include "tools/sweep/mpi_workers.h"

namespace stepcast {
namespace fs = std::filesystem;
namespace {

/// Simulates one combination of values. If it is invalid, its row says why.
Record sweep_record(const Study& study, const std::vector<const Choice*>& choices,
                    LoweringCache& cache) {
  Record record;
  for (const Choice* choice : choices) record.push_back(typed_field(choice->key, choice->label));
  Record result;
  const auto refuse = [&](const std::exception& error) {
    result = {{"status", "invalid"}, {"reason", study.cause_of(error)}, {"fits", false}};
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
  std::erase_if(result,
                [&](const Field& field) { return find_field(record, field.name) != nullptr; });
  std::ranges::move(result, std::back_inserter(record));
  return record;
}

/// The index under which the journal keeps the checksum of a results.csv that is to be replaced.
constexpr int replaced_results_index = -1;

/// Empty if the line is damaged, so that its row is simulated again.
Record parse_row(const std::string& line) {
  const Record row = from_json_line(line);
  return find_field(row, "status") != nullptr ? row : Record();
}

SweepResult with_warnings(std::vector<Record> rows) {
  constexpr int max_warnings = 10;
  std::map<std::string, int> counts;
  for (const Record& row : rows) {
    const Field* field = find_field(row, "warnings");
    if (field == nullptr || !std::holds_alternative<std::vector<std::string>>(field->value))
      continue;
    for (const std::string& warning : std::get<std::vector<std::string>>(field->value))
      ++counts[warning];
  }
  SweepResult result{std::move(rows)};
  for (const auto& [warning, count] : counts) {
    if (length(result.warnings) == max_warnings) {
      result.warnings.push_back(fmt::format("and {} more.", length(counts) - max_warnings));
      break;
    }
    result.warnings.push_back(fmt::format("in {} of the rows, {}", with_commas(count), warning));
  }
  return result;
}

/// Runs on rank 0. It hands out the rows that are missing, and collects and saves them all.
class SweepCoordinator {
 public:
  SweepCoordinator(const Study& study, const SweepOptions& options)
      : study_(study), grid_(study.sweep()), options_(options), rows_(grid_.rows()) {
    if (study.sweep().empty()) {
      throw InputError({study.source()},
                       "there is nothing under `sweep:`. List values there, as in sweep: "
                       "{parallel.tp: [2, 4, 8]}.");
    }
    fingerprint_ = sweep_fingerprint(study);
    if (options.folder) open_folder(*options.folder);
  }

  SweepResult run(const MpiWorkers& workers) && {
    std::vector<int> to_do = missing_rows();
    workers.broadcast(fingerprint_);
    workers.broadcast(to_do);
    int done = grid_.rows() - length(to_do);
    const auto report_progress = [&] {
      if (options_.progress) options_.progress(done, grid_.rows());
    };
    report_progress();
    workers.distribute(
        to_do, options_.jobs,
        [&](int index) { return sweep_record(study_, grid_.row(index), cache_); },
        [&](int index, Record row) {
          if (journal_) {
            // A sweep that resumes has to arrive at the same table from these lines.
            const std::string line = to_json_line(row);
            journal_->add(index, line);
            row = from_json_line(line);
          }
          rows_[index] = std::move(row);
          ++done;
          report_progress();
        });
    SweepResult result = with_warnings(std::move(rows_));
    if (options_.folder) result.files = write_folder(to_csv(result.rows));
    return result;
  }

 private:
  [[nodiscard]] std::vector<int> missing_rows() const {
    std::vector<int> missing;
    for (int index = 0; index < grid_.rows(); ++index) {
      if (rows_[index].empty()) missing.push_back(index);
    }
    return missing;
  }

  [[nodiscard]] InputError refusal(std::string_view what) const {
    return InputError(fmt::format("{} holds {}. Choose another folder, or add --overwrite.",
                                  options_.folder->string(), what));
  }

  void open_folder(const fs::path& folder) {
    const fs::path results = folder / "results.csv";
    const fs::path journal = folder / "sweep.journal";
    std::error_code unreadable;
    const bool has_results = fs::exists(results, unreadable);
    check_resolved_config(folder);
    if (has_results && !options_.overwrite && !fs::exists(journal, unreadable))
      throw refusal("earlier results");
    journal_.emplace(journal, "sweep");
    const std::string earlier = has_results ? read_file(results, 4096_MiB) : "";
    if (options_.overwrite || (!has_results && journal_->earlier_rows().empty())) {
      journal_->restart(fingerprint_);
      // The old results.csv is kept until the new one is complete, across any interruptions.
      if (has_results) journal_->add(replaced_results_index, crc_text(earlier));
      return;
    }
    if (journal_->fingerprint() != fingerprint_)
      throw refusal("the results of another config, or of other presets or an earlier version");
    take_earlier_rows();
    const auto replaced = journal_->earlier_rows().find(replaced_results_index);
    if (replaced != journal_->earlier_rows().end() && replaced->second == crc_text(earlier)) return;
    if (has_results && (!missing_rows().empty() || earlier != to_csv(rows_)))
      throw refusal("a results.csv that has been changed since the sweep wrote it");
  }

  /// Rows from two versions of Stepcast must not mix, so a few are simulated again as a check.
  void take_earlier_rows() {
    int to_check = 4;
    for (const auto& [index, line] : journal_->earlier_rows()) {
      if (index < 0 || index >= grid_.rows()) continue;
      rows_[index] = parse_row(line);
      if (find_field(rows_[index], "step_time_s") != nullptr && to_check-- > 0 &&
          to_json_line(sweep_record(study_, grid_.row(index), cache_)) != line)
        throw refusal("results that this version of Stepcast does not reproduce");
    }
  }

  [[nodiscard]] std::vector<fs::path> write_folder(const std::string& csv) const {
    const ResultTable table(csv);
    std::optional<Settings> best;
    if (!table.fitting().empty())
      best = read_scenario(study_.settings(grid_.row(table.fitting().front().index))).settings;
    return write_study_folder(*options_.folder, csv, best ? &*best : nullptr);
  }

  const Study& study_;
  SweepGrid grid_;
  const SweepOptions& options_;
  LoweringCache cache_;
  std::vector<Record> rows_;
  std::string fingerprint_;
  std::optional<Journal> journal_;
};

/// Runs on the other ranks. They read the config after rank 0 has, so bad input is reported once.
void run_worker(const MpiWorkers& workers, const std::function<Study()>& read_study, int jobs) {
  std::string fingerprint;
  std::vector<int> to_do;
  workers.broadcast(fingerprint);
  workers.broadcast(to_do);
  const Study study = read_study();
  if (sweep_fingerprint(study) != fingerprint) {
    throw InputError({study.source()},
                     "the ranks read different configs. Give them all the same files.");
  }
  const SweepGrid grid(study.sweep());
  LoweringCache cache;
  workers.distribute(
      to_do, jobs, [&](int index) { return sweep_record(study, grid.row(index), cache); }, nullptr);
}

}  // namespace

std::optional<SweepResult> run_sweep(const std::function<Study()>& read_study,
                                     const SweepOptions& options) {
  const MpiWorkers workers;
  if (!workers.is_root()) {
    run_worker(workers, read_study, options.jobs);
    return std::nullopt;
  }
  const Study study = read_study();
  return SweepCoordinator(study, options).run(workers);
}

}  // namespace stepcast
