#pragma once

// What the commands that try many layouts or plans share.

#include "cli/command.h"
#include "scenario/config/study.h"

namespace stepcast::cli {

inline constexpr Flag jobs_flag{"jobs", "N", "threads; by default one for each core"};
inline constexpr Flag plot_flag{"plot", "FILE", "also draw the results, as `stepcast plot` does"};
inline constexpr Flag exhaustive_flag{"exhaustive", nullptr,
                                      "simulate every candidate; slower, with the same result"};

Study read_study(const Request& request);
/// Of `--jobs`. 0: one for each core.
int jobs(const Request& request);
/// Of `--time-limit`, in seconds.
std::optional<double> time_limit(const Request& request);

/// Refuses, before any work, what would fail after it.
void check_outputs(const Request& request);
/// The same for a ranking's folder. Returns whether it holds an earlier one.
bool check_ranking_folder(const Request& request, std::string_view command);
/// Under `--out`.
void write_ranking(const Request& request, std::string_view command,
                   const std::vector<Record>& rows, const Settings* best);

/// In the format that was asked for. `more` goes into JSON, beside the rows.
void print_rows(const Request& request, const std::vector<Record>& rows, const Record& more = {});
/// Under `--plot`. It comes last, so that results are not lost if gnuplot is missing.
void plot_rows(const Request& request, const std::vector<Record>& rows);

}  // namespace stepcast::cli
