#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <charconv>
#include <ostream>

#include "core/files.h"
#include "core/lists.h"
#include "core/plain_text.h"
#include "core/quantity.h"
#include "core/text.h"
#include "tools/partition/readers/graph_collector.h"

namespace stepcast {
namespace {

namespace fs = std::filesystem;
using Row = CsvTable::Row;

constexpr std::array numeric_columns{"params_mb", "fore_time", "back_time",
                                     "fore_mem",  "back_mem",  "data_mb"};

/// The names of a graph's files are `before`, a word such as "nodes", and `after`.
struct FileNames {
  fs::path folder;
  std::string before;
  std::string after = ".csv";
  bool has_word = false;

  explicit FileNames(const fs::path& path) : folder(path.parent_path()) {
    const std::string name = path.filename().string();
    const std::string lower = lowercase(name);
    const std::size_t word = std::max(lower.rfind("nodes") + 1, lower.rfind("edges") + 1);
    has_word = word > 0 && path_exists(path);
    before = has_word ? name.substr(0, word - 1) : path.stem().string() + "_";
    if (has_word) after = name.substr(word + 4);
    if (!has_word && !path_exists(path)) before = name + "_";
  }

  [[nodiscard]] fs::path of(const std::string& word) const {
    return folder / (before + word + after);
  }
  [[nodiscard]] std::string arch() const {
    const std::string name = before.substr(0, before.find_last_not_of("_-. ") + 1);
    return name.empty() ? "graph" : name;
  }
};

template <class Amount>
Amount amount_in(const CsvTable& table, const Row& row, const char* column,
                 Amount (*convert)(double, Amount), Amount unit) {
  if (!table.has(column)) return {};
  return row.parsed(column,
                    [&](const std::string& cell) { return convert(parse_number(cell), unit); });
}

void read_nodes(const CsvTable& table, const ProfileOptions& options, GraphCollector& collector) {
  table.require({"node_id", "fore_time", "back_time"});
  std::optional<bool> are_numbered;
  for (const Row& row : table.rows()) {
    const auto time = [&](const char* column) {
      return amount_in(table, row, column, profiled_time, options.time_unit);
    };
    const auto size = [&](const char* column) {
      return amount_in(table, row, column, profiled_size, options.size_unit);
    };
    if (!row.has("node_id")) throw row.error("node_id", "");
    ProfiledOp op{without_zero_decimals(row.text("node_id")), row.text("kind"), time("fore_time"),
                  time("back_time")};
    // A spreadsheet's row of totals would count everything twice.
    const bool is_number = op.id.find_first_not_of("-0123456789") == std::string::npos;
    are_numbered = are_numbered.value_or(is_number);
    if (*are_numbered && !is_number)
      throw row.error("node_id",
                      "but the other ids are whole numbers. Number the row, or remove it.");
    op.resident[MemoryKind::weights] = size("params_mb");
    op.saved = std::max(size("fore_mem"), size("back_mem"));
    collector.add(std::move(op), row.where());
  }
}

void read_edges(const CsvTable& table, const ProfileOptions& options, GraphCollector& collector,
                std::vector<std::string>& warnings) {
  std::string uneven;
  table.require({"link", "data_mb"});
  const std::vector<Row> rows = table.rows();
  if (rows.empty())
    warnings.emplace_back("the table of edges is empty, so stages send nothing. Is it cut short?");
  for (const Row& row : rows) {
    const std::vector<std::string> parts = split(row.text("link"), " \t");
    const auto is_port = [](const std::string& text) { return text.size() < 7 && is_digits(text); };
    if (length(parts) != 4 || !is_port(parts[1]) || !is_port(parts[3]))
      throw row.error("link", "but it must be a node, its output, a node and its input: 3 0 4 1.");
    ProfiledTensor& tensor =
        collector.connect(parts[0], std::stoi(parts[1]), parts[2], row.where());
    const Bytes bytes = amount_in(table, row, "data_mb", profiled_size, options.size_unit);
    if (tensor.bytes != Bytes() && tensor.bytes != bytes)
      uneven = fmt::format("output {} of node {}", parts[1], excerpt(parts[0]));
    tensor.bytes = std::max(tensor.bytes, bytes);
  }
  if (!uneven.empty())
    warnings.push_back("the edges from " + uneven + " differ in size, so the largest counts.");
}

/// Each line has an id and the operator's name in the model.
void read_names(const fs::path& path, GraphCollector& collector) {
  if (!path_exists(path)) return;
  const std::string text = read_text(path, max_profile_size);
  read_lines(text, path.string(), [&](const std::string& line, const Location&) {
    const std::size_t gap = line.find_first_of(" \t");
    ProfiledOp* op = collector.find(line.substr(0, gap));
    if (op != nullptr && gap != std::string::npos) op->label = trimmed(line.substr(gap));
  });
}

/// Whether the cell is one number, or several as in a link. A spreadsheet won't run those as a
/// formula.
bool has_only_numbers(const std::string& cell) {
  const auto is_number = [](const std::string& word) {
    const char* end = word.data() + word.size();
    double value = 0;
    return std::from_chars(word.data() + (word.starts_with('+') ? 1 : 0), end, value).ptr == end;
  };
  return cell.find_first_of("\t\r\n") == std::string::npos &&
         std::ranges::all_of(split(cell, " "), is_number);
}

/// Numbers that were read are written with a decimal point. Other cells are kept as text.
std::vector<std::string> cells_of(const CsvTable& table, const Row& row) {
  std::vector<std::string> cells = row.cells();
  for (int place = 0; place < length(cells); ++place) {
    const std::string& column = table.columns()[place];
    std::string& cell = cells[place];
    if (contains(numeric_columns, column)) cell = row.value(column);
    if (!has_only_numbers(cell)) cell = csv_text(cell);
  }
  return cells;
}

/// Without stages, it adds no column.
void write_table(std::ostream& out, const CsvTable& table, const std::vector<int>& stages) {
  const std::vector<std::string>& columns = table.columns();
  const auto place = std::ranges::find(columns, "stage_id") - columns.begin();
  std::vector<std::string> headings = table.headings();
  if (!stages.empty() && place == length(columns)) headings.emplace_back("stage_id");
  for (std::string& heading : headings) heading = csv_text(heading);
  out << fmt::format("{}\n", fmt::join(headings, ","));
  int op = 0;
  for (const Row& row : table.rows()) {
    std::vector<std::string> cells = cells_of(table, row);
    cells.resize(headings.size());
    if (!stages.empty()) cells[place] = std::to_string(stages[op++]);
    out << fmt::format("{}\n", fmt::join(cells, ","));
  }
}

}  // namespace

Profile read_parmesan(const fs::path& path, const ProfileOptions& options) {
  const FileNames names(path);
  const bool is_the_nodes =
      path_exists(path) ? !names.has_word || path != names.of("edges") : path.extension() == ".csv";
  Profile profile{ProfileFormat::parmesan, names.arch()};
  profile.files = {is_the_nodes ? path : names.of("nodes"),
                   options.edges.empty() ? names.of("edges") : options.edges};
  GraphCollector collector;
  profile.tables.push_back(CsvTable::read(profile.files[0], {"node_id"}));
  read_nodes(profile.tables[0], options, collector);
  for (const char* column : {"params_mb", "fore_mem", "back_mem"}) {
    if (profile.tables[0].has(column)) continue;
    profile.warnings.push_back(fmt::format("{} has no column {}, which is taken as 0.",
                                           profile.files[0].string(), column));
  }
  if (options.edges.empty() && !path_exists(profile.files[1])) {
    throw InputError({profile.files[0].string()},
                     fmt::format("its edges, {}, are not there. Name them with --edges.",
                                 profile.files[1].string()));
  }
  profile.tables.push_back(CsvTable::read(profile.files[1], {"link"}));
  read_edges(profile.tables[1], options, collector, profile.warnings);
  read_names(names.folder / (names.before + "rawid_dict.txt"), collector);
  profile.graph = std::move(collector).finish_with_gradients({profile.files[1].string()},
                                                             options.optimizer_states);
  return profile;
}

void write_parmesan_nodes(std::ostream& out, const Profile& profile,
                          const std::vector<int>& stages) {
  write_table(out, profile.tables.at(0), stages);
}

void write_parmesan_edges(std::ostream& out, const Profile& profile) {
  write_table(out, profile.tables.at(1), {});
}

}  // namespace stepcast
