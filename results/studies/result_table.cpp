#include "results/studies/result_table.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <boost/algorithm/string/finder.hpp>
#include <boost/algorithm/string/iter_find.hpp>
#include <charconv>

#include "core/files.h"
#include "core/lists.h"
#include "core/quantity.h"
#include "core/text.h"
#include "results/fields.h"
#include "scenario/config/schema.h"

namespace stepcast {
namespace {

/// Whether `layout` shows what this key sets.
bool is_in_layout(const std::string& key) {
  static const std::set<std::string> shown{
      "parallel.dp",          "parallel.tp",        "parallel.pp",
      "parallel.sp",          "parallel.ep",        "parallel.zero",
      "parallel.schedule",    "parallel.sp_style",  "parallel.virtual_stages",
      "training.micro_batch", "training.recompute", "parallel.sequence_parallel"};
  return shown.contains(key);
}

/// Whether a mapping such as "tp: 8, pp: 2" sets only keys that `layout` shows.
bool is_all_in_layout(const std::string& section, const std::string& mapping) {
  return std::ranges::all_of(split(mapping, ","), [&](const std::string& pair) {
    return is_in_layout(section + "." + pair.substr(0, pair.find(':')));
  });
}

/// Whether it is a row of totals that someone added in a spreadsheet.
bool is_added_total(const CsvTable& csv, const CsvTable::Row& row) {
  static const std::set<std::string> words{"total", "sum", "mean", "average"};
  return !row.has("status") && std::ranges::any_of(csv.columns(), [&](const std::string& column) {
    // Without a column `status`, a row named "total" may be a real run.
    return (column != "name" || csv.has("status")) && words.contains(lowercase(row.text(column)));
  });
}

bool exceeds_one(const ResultRow& row, std::string_view column) {
  return row.has(column) && row.number(column) > 1;
}

std::string degrees(const ResultRow& row, bool style_varies) {
  std::string text =
      fmt::format("dp {} tp {} pp {}", row.plain("dp"), row.plain("tp"), row.plain("pp"));
  if (exceeds_one(row, "sp")) {
    text += " sp " + row.plain("sp");
    if (row.has("sp_style") && (style_varies || row.text("sp_style") != "ring"))
      text += " " + row.text("sp_style");
  }
  for (const char* axis : {"ep", "expert_tp"}) {
    if (exceeds_one(row, axis)) text += fmt::format(" {} {}", axis, row.plain(axis));
  }
  return text;
}

std::string recomputation(const ResultRow& row) {
  if (!row.has("recompute_layers") || !row.has("chunk_layers"))
    return "recompute " + row.text("recompute");
  double max_value = 0;
  for (const std::string& count : split(row.text("chunk_layers"), " "))
    max_value = std::max(max_value, as_number(count).value_or(0));
  if (row.number("recompute_layers") >= max_value) return "recompute " + row.text("recompute");
  return fmt::format("recompute {} of {}", row.plain("recompute_layers"), max_value);
}

/// "tp_overlap" for "software.tp_overlap=true", and "cuda_graphs attn+moe_router" for a list.
std::string tuned_text(const std::string& item) {
  const std::size_t equals = std::min(item.find('='), item.size() - 1);
  const std::string name = last_part(item.substr(0, equals));
  std::string value = fmt::to_string(fmt::join(split(item.substr(equals + 1), ", "), "+"));
  if (name == "dispatcher") return value;
  return value == "true" ? name : name + " " + value;
}

void add_split(const ResultRow& row, std::vector<std::string>& parts) {
  if (exceeds_one(row, "pp") && row.has("stage_split") && row.text("stage_split") != "even")
    parts.push_back(contains(row.text("stage_split"), ',') ? "uneven split"
                                                           : "split " + row.text("stage_split"));
}

}  // namespace

std::optional<double> as_number(const std::string& text) {
  double number = 0;
  const char* const end = text.data() + text.size();
  const auto [rest, error] = std::from_chars(text.data(), end, number);
  if (error != std::errc() || rest != end) return std::nullopt;
  return within_table_range(number);
}

bool ResultRow::is_true(std::string_view column) const {
  return has(column) && parsed(column, [](const std::string& cell) {
           const std::string flag = without_zero_decimals(cell);
           return flag != "0" && (flag == "1" || parse_flag(flag));
         });
}

bool ResultRow::fits() const {
  if (!has("status")) return is_simulated() && (!has("fits") || is_true("fits"));
  if (same_name(text("status"), "ok")) return positive("step_time_s") > 0;
  const std::string status = without_spaces(text("status"));
  if (same_name(status, "out_of_memory") || same_name(status, "invalid")) return false;
  throw error("status", "which is unknown. Use ok, out_of_memory or invalid.");
}

std::vector<std::string> ResultRow::list(std::string_view column) const {
  std::vector<std::string> items;
  if (has(column)) boost::iter_split(items, text(column), boost::first_finder(list_separator));
  return items;
}

std::string ResultRow::plain(std::string_view column) const {
  if (last_part(column) == "name") return text(column);
  if (const auto number = as_number(value(column))) return fmt::format("{}", *number);
  const std::string& cell = text(column);
  return cell == "TRUE" || cell == "FALSE" ? lowercase(cell) : cell;
}

ResultTable::ResultTable(std::string csv, std::string source)
    : csv_(std::make_unique<const CsvTable>(std::move(csv), std::move(source),
                                            std::vector<std::string>{"step_time_s", "status"})) {
  if (csv_->has("rank")) kind_ = Kind::search;
  if (csv_->has("meets_goal")) kind_ = Kind::comparison;
  if (csv_->has("measured_step_time_s")) kind_ = Kind::validation;
  for (const CsvTable::Row& row : csv_->rows()) {
    const bool is_result = row.has("status") || row.has("step_time_s");
    if (!is_result || is_added_total(*csv_, row)) continue;
    if (row.has("results_version") && row.count("results_version") > results_version) {
      throw row.error("results_version",
                      fmt::format("and this Stepcast reads version {}.", results_version));
    }
    rows_.push_back({row, length(rows_)});
  }
  find_keys();
  if (kind_ != Kind::validation) rank_fitting_rows();
}

ResultTable ResultTable::read(const std::filesystem::path& path) {
  return ResultTable(read_file(path, 256_MiB), path.string());
}

void ResultTable::find_keys() {
  for (const std::string& column : csv_->columns()) {
    const auto first =
        std::ranges::find_if(rows_, [&](const ResultRow& row) { return row.has(column); });
    const auto differs = [&](const ResultRow& row) {
      return row.has(column) && row.text(column) != first->text(column);
    };
    if (column.empty() || std::ranges::none_of(rows_, differs)) continue;
    varying_.insert(column);
    const bool is_key = kind_ == Kind::comparison
                            ? column == "name" || column == "devices"
                            : column.find('.') != std::string::npos ||
                                  find_section(column) != nullptr || column == "name";
    if (is_key) keys_.push_back(column);
  }
  // A section's label would only repeat the swept key that selects it.
  for (const std::string section : {"model", "cluster", "software"}) {
    if (varies(section + ".base") || varies(section + ".name")) std::erase(keys_, section);
  }
}

void ResultTable::rank_fitting_rows() {
  std::vector<std::pair<double, int>> ranked;
  for (const ResultRow& row : rows_) {
    if (!row.fits()) continue;
    double speed =
        csv_->has("tokens_per_s") ? row.positive("tokens_per_s") : 1 / row.positive("step_time_s");
    if (row.has("goodput")) speed *= row.positive("goodput");
    ranked.emplace_back(csv_->has("rank") ? row.number("rank") : -speed, row.index);
  }
  std::ranges::sort(ranked);
  for (const auto& entry : ranked) fitting_.push_back(rows_[entry.second]);
}

std::vector<std::string> ResultTable::values(const std::string& column) const {
  std::vector<std::string> found;
  std::set<std::string> seen;
  for (const ResultRow& row : rows_) {
    if (row.has(column) && seen.insert(row.plain(column)).second)
      found.push_back(row.plain(column));
  }
  if (std::ranges::all_of(found, [](const auto& text) { return as_number(text).has_value(); }))
    std::ranges::sort(found, {}, as_number);
  return found;
}

std::string ResultTable::layout(const ResultRow& row) const {
  if (!row.has("dp")) return "";
  std::vector<std::string> parts{degrees(row, varies("sp_style"))};
  if (row.has("devices_used"))
    parts.front() += fmt::format(" on {} of the devices", with_commas(row.count("devices_used")));
  if (exceeds_one(row, "micro_batch")) parts.push_back("micro-batch " + row.plain("micro_batch"));
  if (row.text("schedule") == "interleaved") {
    parts.push_back("interleaved x" + row.plain("virtual_stages"));
  } else if (row.has("schedule") && row.text("schedule") != "1f1b") {
    parts.push_back(row.text("schedule"));
  }
  if (row.has("recompute") && row.text("recompute") != "none") parts.push_back(recomputation(row));
  add_zero_and_sequence_parallel(row, parts);
  if (kind_ != Kind::runs) add_search_choices(row, parts);
  return fmt::format("{}", fmt::join(parts, ", "));
}

// What a search chose is shown unless the default profile would choose it too.
void ResultTable::add_zero_and_sequence_parallel(const ResultRow& row,
                                                 std::vector<std::string>& parts) const {
  const bool is_chosen = kind_ != Kind::runs;
  const bool has_other_defaults = is_chosen && row.text("software") != "megatron";
  if (row.has("zero") && (varies("zero") || has_other_defaults || row.plain("zero") != "1"))
    parts.push_back("zero " + row.plain("zero"));
  if (!exceeds_one(row, "tp") || !row.has("sequence_parallel")) return;
  if (row.is_true("sequence_parallel")) {
    if (has_other_defaults) parts.emplace_back("sequence_parallel");
  } else if (is_chosen || varies("sequence_parallel")) {
    parts.emplace_back("no sequence_parallel");
  }
}

void ResultTable::add_search_choices(const ResultRow& row, std::vector<std::string>& parts) const {
  add_split(row, parts);
  for (const std::string& item : row.list("tuned_keys")) {
    // What all of a search's rows have is said once, in the winner's config.
    const auto has_it = [&](const ResultRow& other) {
      return contains(other.list("tuned_keys"), item);
    };
    if (kind_ == Kind::comparison || !std::ranges::all_of(rows_, has_it))
      parts.push_back(tuned_text(item));
  }
  for (const std::string& column : csv_->columns()) {
    const bool is_shown =
        is_in_layout(column) || column == "parallel.stage_split" || contains(keys_, column);
    if (column.find('.') != std::string::npos && row.has(column) && !is_shown)
      parts.push_back(key_and_value(column, row.plain(column)));
  }
}

std::string ResultTable::key_and_value(const std::string& key, const std::string& value) {
  const std::string name = last_part(key);
  if (name == "name" || name == "base" || find_section(key) != nullptr) return value;
  if (name == "devices") return value + " devices";
  return fmt::format("{} {}", key.substr(key.find('.') + 1), value);
}

std::string ResultTable::label(const ResultRow& row) const {
  if (kind_ == Kind::comparison)
    return fmt::format("{} x {}", with_commas(row.count("devices")), row.text("name"));
  std::vector<std::string> parts;
  bool shows_layout = keys_.empty() || kind_ == Kind::search;
  for (const std::string& key : keys_) {
    if (row.has("dp") && (is_in_layout(key) || is_all_in_layout(key, row.text(key)))) {
      shows_layout = true;
    } else {
      parts.push_back(key_and_value(key, row.plain(key)));
    }
  }
  if (shows_layout && row.has("dp")) parts.push_back(layout(row));
  // The default stage split varies by row, and may explain a difference that the swept keys don't.
  if (kind_ == Kind::runs && varies("stage_split") && !contains(keys_, "parallel.stage_split"))
    add_split(row, parts);
  if (parts.empty()) return fmt::format("row {}", row.index + 1);
  return fmt::format("{}", fmt::join(parts, ", "));
}

}  // namespace stepcast
