#pragma once

#include <optional>

#include "core/csv_table.h"
#include "scenario/config/settings.h"

namespace stepcast {

/// A training run that somebody measured.
struct MeasuredRun {
  std::string id;
  /// Who measured it, and the set of runs that differ from it only in layout. May be empty.
  std::string suite;
  std::string sweep;
  Settings settings;
  Location where;

  std::optional<double> step_seconds;
  std::optional<double> allocated_gib;
  std::optional<double> reserved_gib;
  /// The stage on which memory was measured. If absent, it is the fullest stage.
  std::optional<int> memory_stage;
  bool fits = true;
  /// The memory in use on the device, the runtime's included.
  std::optional<double> total_gib;
  /// A coarser class than the suite, and the software's version. May be empty.
  std::string group;
  std::string release;
};

/// Which rows of a table to take, and what to change in their configs.
struct RunSelection {
  /// Empty: all.
  std::vector<std::string> suites;
  /// A value of the column `trust`, or "all". Rows without one are "good".
  std::string trust = "good";
  /// As for `--set`.
  std::vector<std::string> overrides;
};

/// The columns by which a table of runs is recognised. One of them is enough.
std::vector<std::string> run_table_columns();

/// Columns with a dot are config keys, or `measured.` figures. Throws an InputError if the
/// selection leaves no row.
std::vector<MeasuredRun> read_runs(const CsvTable& table, const RunSelection& selection,
                                   std::vector<std::string>& warnings);

MeasuredRun read_logged_run(const std::string& text, const std::string& path,
                            const std::vector<std::string>& overrides);

}  // namespace stepcast
