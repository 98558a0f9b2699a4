#include "planner/measured/measurements.h"

#include <algorithm>

#include "core/files.h"
#include "core/plain_text.h"
#include "formats/megatron/log.h"

namespace stepcast {
namespace {

template <class Item>
void move_into(std::vector<Item>& all, std::vector<Item> more) {
  std::ranges::move(more, std::back_inserter(all));
}

CsvTable table_in(const std::string& text, const std::string& path) {
  std::vector<std::string> landmarks = run_table_landmarks();
  landmarks.insert(landmarks.end(), {"time_us", "scaleup_domain_gpus", "fit_from_bytes"});
  try {
    return {text, path, landmarks};
  } catch (const InputError& error) {
    if (!std::string_view(error.what()).starts_with(path + ": no line")) throw;
    throw InputError(
        {path},
        "it is not the output of nccl-tests, a Megatron log with its list of arguments, "
        "or a CSV with the column time_us or measured.step_time_s. See docs/calibrate.md.");
  }
}

void add_table(Measurements& all, CsvTable table, const RunSelection& selection) {
  if (table.rows().empty()) throw InputError(table.header_place(), "no row follows the header.");
  if (table.has("scaleup_domain_gpus")) {
    all.systems.push_back(std::move(table));
  } else if (table.has("fit_from_bytes")) {
    all.hardware.push_back(std::move(table));
  } else if (!table.has("time_us")) {
    move_into(all.runs, read_runs(table, selection, all.warnings));
  } else if (table.has("collective")) {
    move_into(all.collectives, read_collective_timings(table));
  } else {
    move_into(all.kernels, read_kernel_timings(table));
  }
}

}  // namespace

Measurements read_measurements(const std::vector<std::string>& paths,
                               const RunSelection& selection) {
  Measurements all;
  for (const std::string& path : paths) {
    const std::string text = plain_text(read_file(path, 1024_MiB));
    if (megatron::is_log(text)) {
      all.runs.push_back(read_logged_run(text, path, selection.overrides));
    } else if (is_nccl_tests(text)) {
      move_into(all.collectives, read_nccl_tests(text, path));
    } else {
      add_table(all, table_in(text, path), selection);
    }
  }
  return all;
}

}  // namespace stepcast
