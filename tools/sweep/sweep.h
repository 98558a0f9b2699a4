#pragma once

#include <functional>
#include <optional>

#include "results/record.h"
#include "scenario/config/study.h"

namespace stepcast {

struct SweepOptions {
  /// Where rows are saved as they finish, and where an interrupted sweep resumes.
  std::optional<std::filesystem::path> folder;
  /// Discards whatever results the folder has.
  bool overwrite = false;
  int jobs = 0;
  /// Is called with the finished and the total number of rows: before any work, and after each row.
  std::function<void(int, int)> progress;
};

struct SweepResult {
  std::vector<Record> rows;
  /// The distinct warnings of the runs, each with the number of rows that have it.
  std::vector<std::string> warnings;
  std::vector<std::filesystem::path> files;
};

/// Under an MPI launcher, every rank calls this, and only rank 0 gets a result.
std::optional<SweepResult> run_sweep(const std::function<Study()>& read_study,
                                     const SweepOptions& options);

}  // namespace stepcast
