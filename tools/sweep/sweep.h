#pragma once

#include <functional>
#include <optional>

#include "results/record.h"
#include "scenario/config/study.h"

namespace stepcast {

struct SweepOptions {
  /// Where rows are saved as they finish, and where an earlier attempt's are taken from.
  std::optional<std::filesystem::path> folder;
  /// Discards whatever results the folder has.
  bool overwrite = false;
  int jobs = 0;
  /// Told how many rows are done, and of how many: first before any work, then after each.
  std::function<void(int, int)> progress;
};

struct SweepResult {
  std::vector<Record> rows;
  /// The runs' warnings, each once, with the rows that it is about.
  std::vector<std::string> warnings;
};

/// Under an MPI launcher, every rank calls this, and only the first gets a result.
std::optional<SweepResult> run_sweep(const std::function<Study()>& read_study,
                                     const SweepOptions& options);

}  // namespace stepcast
