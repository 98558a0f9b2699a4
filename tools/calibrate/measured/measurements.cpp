#include "tools/calibrate/measured/measurements.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <set>

#include "core/lists.h"
#include "core/plain_text.h"
#include "scenario/config/document.h"
#include "tools/calibrate/measured/profiled.h"
#include "tools/frameworks/import_file.h"
#include "tools/traces/kineto/profile.h"

namespace stepcast {
namespace {

template <class Item>
void move_into(std::vector<Item>& all, std::vector<Item> more) {
  std::ranges::move(more, std::back_inserter(all));
}

CsvTable table_in(std::string text, const std::string& path) {
  std::vector<std::string> landmarks = run_table_columns();
  landmarks.insert(landmarks.end(), {"time_us", "scaleup_domain_gpus", "fit_from_bytes"});
  try {
    return {std::move(text), path, landmarks};
  } catch (const InputError& error) {
    if (!std::string_view(error.what()).starts_with(path + ": no line")) throw;
    throw InputError(
        {path},
        "it is not the output of nccl-tests, a Megatron log with its list of arguments, "
        "or a CSV with the column time_us or measured.step_time_s. See "
        "docs/reference/measurements.md.");
  }
}

void add_table(Measurements& all, CsvTable table, const RunSelection& selection) {
  if (table.rows().empty()) throw InputError(table.header_location(), "no row follows the header.");
  if (table.has("scaleup_domain_gpus")) {
    all.systems.push_back(std::move(table));
  } else if (table.has("fit_from_bytes")) {
    all.hardware.push_back(std::move(table));
  } else if (!table.has("time_us")) {
    move_into(all.runs, read_runs(table, selection, all.warnings));
  } else if (table.has("collective")) {
    move_into(all.collectives, read_collective_timings(table, all.warnings));
  } else {
    move_into(all.kernels, read_kernel_timings(table, all.warnings));
  }
}

/// The timings that `only` asks for. They must be of one machine.
template <class Measurement>
std::vector<Measurement> of_one_machine(std::vector<Measurement> timings,
                                        std::string Measurement::* label,
                                        const std::vector<std::string>& only) {
  std::set<std::string> names;
  for (const Measurement& timing : timings) {
    if (!(timing.*label).empty()) names.insert(timing.*label);
  }
  std::set<std::string> chosen = names;
  std::erase_if(chosen, [&](const std::string& name) { return !contains(only, name); });
  if (chosen.empty() && names.size() > 1) {
    throw InputError({timings.front().where.source},
                     fmt::format("the timings are of {} machines. Choose with --only: {}.",
                                 names.size(), one_of({names.begin(), names.end()})));
  }
  std::erase_if(timings, [&](const Measurement& timing) {
    return !chosen.empty() && !(timing.*label).empty() && !chosen.contains(timing.*label);
  });
  return timings;
}

void check_only(const Measurements& measurements, const std::vector<std::string>& only) {
  std::set<std::string> names;
  for (const KernelMeasurement& timing : measurements.kernels) names.insert(timing.device);
  for (const CollectiveMeasurement& timing : measurements.collectives) names.insert(timing.system);
  names.erase("");
  for (const std::string& name : only) {
    if (names.contains(name)) continue;
    throw InputError({"--only"},
                     fmt::format("no timing has the device or system '{}'. {}.", excerpt(name),
                                 names.empty() ? "Leave the flag out"
                                               : "Use " + one_of({names.begin(), names.end()})));
  }
}

}  // namespace

Measurements read_measurements(const std::vector<std::string>& paths,
                               const RunSelection& selection) {
  Measurements all;
  std::vector<std::string> profiles;
  for (const std::string& path : paths) {
    if (kineto::is_profile(path)) {
      profiles.push_back(path);
      continue;
    }
    std::string text = read_text(path, 1024_MiB);
    if (is_training_log(text)) {
      all.runs.push_back(read_logged_run(text, path, selection.overrides));
    } else if (is_nccl_tests(text)) {
      NcclTestsOutput output = read_nccl_tests(text, path);
      move_into(all.collectives, std::move(output.timings));
      move_into(all.warnings, std::move(output.skipped));
    } else {
      add_table(all, table_in(std::move(text), path), selection);
    }
  }
  add_profiled_timings(all, profiles, selection.overrides);
  if (all.runs.empty() && all.kernels.empty() && all.collectives.empty() && !all.warnings.empty())
    throw InputError(fmt::format("{} No measurement is left.", fmt::join(all.warnings, "\n")));
  return all;
}

std::vector<KernelMeasurement> chosen_kernels(const Measurements& measurements,
                                              const std::vector<std::string>& only) {
  check_only(measurements, only);
  return of_one_machine(measurements.kernels, &KernelMeasurement::device, only);
}

std::vector<CollectiveMeasurement> chosen_collectives(const Measurements& measurements,
                                                      const std::vector<std::string>& only) {
  check_only(measurements, only);
  return of_one_machine(measurements.collectives, &CollectiveMeasurement::system, only);
}

Settings measured_machine(const std::vector<MeasuredRun>& runs,
                          const std::vector<std::string>& overrides) {
  Settings::Map values;
  for (const std::string& assignment : overrides) apply_override(values, assignment);
  Settings machine =
      runs.empty() ? resolve_settings("the command line", values) : runs.front().settings;
  if (!machine.has("cluster.device.memory")) {
    throw InputError(
        "nothing says what hardware this was measured on. Give the nearest preset, as in "
        "--cluster dgx-h100, or a file.");
  }
  return machine;
}

}  // namespace stepcast
