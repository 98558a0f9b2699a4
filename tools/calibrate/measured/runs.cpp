#include "tools/calibrate/measured/runs.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <set>

#include "core/lists.h"
#include "core/plain_text.h"
#include "core/suggestion.h"
#include "scenario/config/document.h"
#include "scenario/config/schema.h"
#include "tools/calibrate/measured/skipped_rows.h"
#include "tools/frameworks/import_file.h"

namespace stepcast {
namespace {

using Row = CsvTable::Row;

Settings settings_of(const Imported& imported, const std::string& source,
                     const std::vector<std::string>& overrides) {
  Settings::Map values = read_imported(imported);
  std::erase_if(values, [](const auto& entry) { return entry.second.text.empty(); });
  for (auto& [key, setting] : values) setting.folder = std::filesystem::path(source).parent_path();
  for (const std::string& assignment : overrides) apply_override(values, assignment);
  return resolve_settings(source, std::move(values));
}

constexpr const char* step_time_column = "measured.step_time_s";

/// Whether the cell says "OOM" or the like in place of a figure.
bool says_out_of_memory(const Row& row, const std::string& column) {
  const std::string cell = lowercase(row.text(column));
  return cell == "oom" || cell == "out of memory";
}

bool has_figure(const Row& row, const std::string& column) {
  static const std::vector<std::string> unmeasured{"?", "tbd", "unknown", "not measured"};
  return row.gives(column) && !contains(unmeasured, lowercase(row.text(column)));
}

bool has_any_figure(const Row& row) {
  return std::ranges::any_of(run_table_columns(),
                             [&](const std::string& column) { return has_figure(row, column); });
}

void read_figures(const Row& row, MeasuredRun& run) {
  const auto has = [&](const char* column) {
    return has_figure(row, column) && !says_out_of_memory(row, column);
  };
  const auto gib = [&](const char* column) {
    return has(column) ? std::optional(row.size_in(column, 0x1p30)) : std::nullopt;
  };
  if (has(step_time_column)) run.step_seconds = row.time_in(step_time_column, 1);
  run.allocated_gib = gib("measured.peak_allocated_gib");
  run.reserved_gib = gib("measured.peak_reserved_gib");
  run.total_gib = gib("measured.peak_memory_gib");
  const auto checked = [&](const char* column, const ValueType& type) {
    at_location(row.where(), [&] { check_value({column, type}, row.value(column)); });
    return column;
  };
  if (has("measured.memory_stage")) {
    run.memory_stage = static_cast<int>(
        row.number(checked("measured.memory_stage", {ValueType::Kind::count, "0", "4095"})));
  }
  if (has("measured.fits")) {
    run.fits = parse_flag(row.text(checked("measured.fits", {ValueType::Kind::flag})));
  } else if (std::ranges::any_of(run_table_columns(), [&](const std::string& column) {
               return says_out_of_memory(row, column);
             })) {
    run.fits = false;
  }
}

/// Whether it is a config key or a section, or meant for one. `wandb.url` is the user's own.
bool is_config_column(const std::string& column) {
  if (column == "name" || find_section(column) != nullptr) return true;
  const std::size_t dot = column.find('.');
  if (dot == std::string::npos || column.starts_with("measured.")) return false;
  std::vector<std::string> sections{"measured"};
  for (const Section& section : config_sections()) sections.emplace_back(section.name);
  return close_match(column.substr(0, dot), sections) ||
         std::ranges::any_of(config_keys(), [&](const Key& key) {
           return key.name.ends_with(column.substr(dot)) &&
                  (key.name.starts_with("parallel.") || key.name.starts_with("training.") ||
                   key.name.starts_with(column.substr(0, dot)));
         });
}

/// `none` is a value of some keys, and stands for nothing under the others.
bool gives_setting(const Row& row, const std::string& column) {
  if (!same_name(row.text(column), "none")) return row.gives(column);
  const Key* key = find_key(column);
  return key == nullptr || key->type.kind == ValueType::Kind::text ||
         key->type.kind > ValueType::Kind::power;
}

/// A list may be written as in a config.
std::string without_brackets(const std::string& cell) {
  return cell.starts_with('[') && cell.ends_with(']') ? trimmed(cell.substr(1, cell.size() - 2))
                                                      : cell;
}

MeasuredRun read_run(const CsvTable& table, const Row& row, const RunSelection& selection) {
  Imported config;
  for (const std::string& column : table.columns()) {
    if (gives_setting(row, column) && is_config_column(column))
      config.values.push_back({column, without_brackets(row.value(column)), row.where()});
  }
  MeasuredRun run{row.has("id") ? row.text("id") : row.where().text(), row.text("suite"),
                  row.text("sweep"), settings_of(config, table.source(), selection.overrides),
                  row.where()};
  run.group = row.text("group");
  run.release = row.text("release");
  read_figures(row, run);
  return run;
}

std::vector<std::string> measured_columns() {
  std::vector<std::string> known = run_table_columns();
  known.emplace_back("measured.memory_stage");
  return known;
}

/// Another figure, such as measured.mfu, is the user's own.
void check_measured_columns(const CsvTable& table) {
  const std::vector<std::string> known = measured_columns();
  for (const std::string& column : table.columns()) {
    if (!column.starts_with("measured.") || contains(known, column)) continue;
    std::optional<std::string> meant = close_match(column, known);
    for (const char* part : {"step_time", "allocated", "reserved", "stage"}) {
      const auto has_part = [&](const std::string& name) {
        return name.find(part) != std::string::npos;
      };
      const std::string& name = *std::ranges::find_if(known, has_part);
      if (has_part(column) && !table.has(name)) meant = name;
    }
    if (!meant) continue;
    throw InputError(
        table.header_location(),
        fmt::format("{} is not a known column. Did you mean {}?", excerpt(column), *meant));
  }
}

/// A column such as `tp` would pass for a remark, and the run for one at tp 1.
void check_plain_columns(const CsvTable& table) {
  for (const Key& key : config_keys()) {
    std::string name(key.name);
    const std::string section = name.substr(0, name.find('.'));
    const bool is_job_specific = section == "model" || section == "training" ||
                                 section == "parallel" || name == "cluster.devices" ||
                                 name == "software.attention" || name.ends_with("_overlap");
    if (!is_job_specific || table.has(name) || name.ends_with(".name")) continue;
    const std::string last = last_part(name);
    std::ranges::replace(name, '.', '_');
    for (const std::string& column : {last, name}) {
      if (!table.has(column)) continue;
      throw InputError(
          table.header_location(),
          fmt::format(
              "the column {} would be ignored. Call it {}, or, if it is a remark, something else.",
              column, key.name));
    }
  }
}

void warn_of_ignored_columns(const CsvTable& table, std::vector<std::string>& warnings) {
  static const std::set<std::string> known{"",      "id",    "name",   "suite",
                                           "sweep", "trust", "source", "framework",
                                           "notes", "group", "release"};
  std::vector<std::string> ignored = table.columns();
  std::erase_if(ignored, [](const std::string& column) {
    return known.contains(column) || is_config_column(column) ||
           contains(measured_columns(), column);
  });
  if (ignored.empty()) return;
  warnings.push_back(fmt::format("{}: these columns are no config keys, and are ignored: {}.",
                                 table.source(),
                                 excerpt(fmt::format("{}", fmt::join(ignored, ", ")), 200)));
}

}  // namespace

std::vector<std::string> run_table_columns() {
  return {"measured.step_time_s", "measured.peak_allocated_gib", "measured.peak_reserved_gib",
          "measured.peak_memory_gib", "measured.fits"};
}

std::vector<MeasuredRun> read_runs(const CsvTable& table, const RunSelection& selection,
                                   std::vector<std::string>& warnings) {
  check_measured_columns(table);
  check_plain_columns(table);
  warn_of_ignored_columns(table, warnings);
  std::vector<MeasuredRun> runs;
  std::vector<Location> unmeasured;
  std::set<std::string> suites;
  std::set<std::string> trusts{"all"};
  for (const Row& row : table.rows()) {
    suites.insert(row.text("suite"));
    if (!selection.suites.empty() && !contains(selection.suites, row.text("suite"))) continue;
    const std::string trust = row.gives("trust") ? lowercase(row.text("trust")) : "good";
    const bool is_first = trusts.insert(trust).second;
    const bool is_chosen = same_name(selection.trust, "all") || same_name(selection.trust, trust);
    if (is_chosen && !has_any_figure(row))
      unmeasured.push_back(row.where());
    else if (is_chosen)
      runs.push_back(read_run(table, row, selection));
    else if (is_first && trust != "good" && trust != "rough")
      warnings.push_back(
          fmt::format("{}: rows with the trust '{}' are left out. Add --trust all to take them.",
                      row.where().text(), excerpt(trust)));
  }
  if (suites.empty()) throw InputError(table.header_location(), "no row follows the header.");
  for (const std::string& suite : selection.suites) {
    if (suites.contains(suite)) continue;
    throw InputError({table.source()},
                     fmt::format("no row is of the suite '{}'. Use {}.", suite,
                                 excerpt(one_of({suites.begin(), suites.end()}), 200)));
  }
  warn_of_skipped_rows(unmeasured, "the row has no measured figure", warnings);
  if (runs.empty() && unmeasured.empty()) {
    throw InputError({table.source()},
                     fmt::format("none of the chosen rows has the trust '{}'. Give --trust {}.",
                                 selection.trust, one_of({trusts.begin(), trusts.end()})));
  }
  return runs;
}

MeasuredRun read_logged_run(const std::string& text, const std::string& path,
                            const std::vector<std::string>& overrides) {
  const auto [settings, figures] = read_logged_job(text, path, overrides);
  MeasuredRun run{.id = path, .settings = settings, .where = {path}};
  run.step_seconds = figures.step_seconds;
  run.allocated_gib = figures.allocated_gib;
  run.reserved_gib = figures.reserved_gib;
  return run;
}

}  // namespace stepcast
