#include "formats/sheets.h"

#include <fmt/format.h>

#include <nlohmann/json.hpp>
#include <set>

#include "core/csv_table.h"
#include "core/files.h"
#include "core/lists.h"
#include "core/plain_text.h"
#include "core/suggestion.h"
#include "formats/json_text.h"

namespace stepcast {
namespace {

namespace fs = std::filesystem;
namespace names = sheet_names;
using nlohmann::json;

/// `x@0` is `x`.
std::string without_revision(const std::string& id) {
  return id.ends_with("@0") ? id.substr(0, id.size() - 2) : id;
}

std::vector<std::string> ids_in(const json& list, const std::string& key) {
  if (!list.is_array() || !std::all_of(list.begin(), list.end(), std::mem_fn(&json::is_string)))
    throw InputError(key + " must be a list of ids.");
  std::vector<std::string> ids;
  for (const json& id : list) ids.push_back(without_revision(id.get<std::string>()));
  return ids;
}

void read_extra_attributes(const std::string& text, SheetRow& row) {
  check_json_depth(text);
  const json extras = json::parse(text, nullptr, false);
  if (!extras.is_object())
    throw InputError(fmt::format("extra_attr is '{}', which is not a JSON object.", excerpt(text)));
  for (const auto& item : extras.items()) {
    if (item.key() != "data_deps" && item.key() != "ctrl_deps") {
      // Any other key is the user's own, unless it would drop a dependency.
      if (!close_match(item.key(), {"data_deps", "ctrl_deps"}) &&
          !lowercase(item.key()).ends_with("deps"))
        continue;
      throw InputError(fmt::format("extra_attr has the key '{}'. Use data_deps or ctrl_deps.",
                                   excerpt(item.key())));
    }
    (item.key() == "data_deps" ? row.data_deps : row.control_deps) =
        ids_in(item.value(), item.key());
  }
  if (!row.data_deps.empty() && row.op != RowOp::custom)
    throw InputError("it has data_deps, which only CUSTOM reads.");
}

RowOp read_op(const std::string& text) {
  // A shadow stands for a tensor that was made elsewhere.
  if (same_name(text, "S")) return RowOp::source;
  if (const std::optional<RowOp> op = from_name<RowOp>(text)) return *op;
  throw InputError(fmt::format("op_type is '{}', which is unknown. Use {}.", excerpt(text),
                               one_of(all_names<RowOp>())));
}

bool read_yes_or_no(const std::string& text) {
  const std::string word = lowercase(text);
  if (word == "y" || word == "yes" || word == "true") return true;
  if (word.empty() || word == "n" || word == "no" || word == "false") return false;
  throw InputError(fmt::format("require_grads is '{}'. Use Y or N.", excerpt(text)));
}

void check_inputs(const SheetRow& row) {
  const bool needs_two = row.op == RowOp::einsum || row.op == RowOp::add ||
                         row.op == RowOp::concat || row.op == RowOp::binary;
  const std::array needs{row.op != RowOp::source, needs_two};
  for (int operand = 0; operand < length(needs); ++operand) {
    const std::string& id = row.operands.at(operand).id;
    if (id.empty() && needs.at(operand))
      throw InputError(fmt::format("x{} is empty, but {} reads it.", operand + 1, name_of(row.op)));
    if (!id.empty() && !needs.at(operand) && row.op != RowOp::slice) {
      throw InputError(fmt::format("x{0} is '{1}', but {2} reads no x{0}.", operand + 1,
                                   excerpt(id), name_of(row.op)));
    }
  }
  if (row.is_weight && row.op != RowOp::source)
    throw InputError("require_grads is Y, but only a T row can be a weight.");
}

/// Returns the user's own. A misspelt `extra_attr` would otherwise drop a row's inputs.
std::vector<std::string> check_columns(const CsvTable& table) {
  std::vector<std::string> known{"id",       "require_grads", "x1",       "x2",
                                 "op_type",  "op_attr",       "x1_shape", "x1_hidden",
                                 "x2_shape", "x2_hidden",     "grad_of"};
  table.require(known);
  known.emplace_back("extra_attr");
  return table.own_columns(known);
}

void check_cells(const CsvTable& table, const CsvTable::Row& cells,
                 const std::vector<std::string>& own) {
  const auto error = [&](const std::string& cause) {
    return SheetRow{cells.where(), without_revision(cells.text("id"))}.error(cause);
  };
  for (const std::string& column : table.columns()) {
    // A first column without a name numbers the rows, as pandas writes them.
    if (contains(own, column) || (column.empty() && table.columns().front().empty())) continue;
    const std::string& cell = cells.text(column);
    if (column.empty() && !cell.empty())
      throw error(fmt::format("'{}' is in a column without a name.", excerpt(cell)));
    if (cell.find(replacement_character) != std::string::npos)
      throw error(fmt::format("{} is not UTF-8. Save the sheet as CSV in UTF-8.", column));
  }
}

SheetRow read_row(const CsvTable::Row& cells, const std::set<std::string>& ids) {
  if (!cells.has("id")) throw cells.error("id", "");
  SheetRow row{cells.where(), without_revision(cells.text("id"))};
  // A row may well be called `none`.
  const auto text = [&](const char* column) {
    return cells.gives(column) || ids.contains(cells.text(column)) ? cells.text(column) : "";
  };
  try {
    row.is_weight = read_yes_or_no(text("require_grads"));
    row.op = read_op(cells.text("op_type"));
    const bool is_number = row.op == RowOp::unary || row.op == RowOp::binary;
    row.attribute = is_number && cells.gives("op_attr") ? cells.value("op_attr") : text("op_attr");
    row.operands = {{{without_revision(text("x1")), text("x1_shape"), text("x1_hidden")},
                     {without_revision(text("x2")), text("x2_shape"), text("x2_hidden")}}};
    row.gradient_of = without_revision(text("grad_of"));
    if (cells.gives("extra_attr")) read_extra_attributes(cells.text("extra_attr"), row);
    check_inputs(row);
  } catch (const InputError& cause) {
    throw row.error(cause.what());
  }
  return row;
}

void check_references(const Sheet& sheet, const SheetRow& row) {
  const auto check = [&](const char* column, const std::string& id) {
    if (sheet.find(id) >= 0) return;
    std::vector<std::string> known;
    known.reserve(sheet.places.size());
    for (const auto& entry : sheet.places) known.push_back(entry.first);
    throw row.error(fmt::format("{} names '{}', which is no row of this sheet.{}", column,
                                excerpt(id), did_you_mean(id, known)));
  };
  if (!row.operands[0].id.empty()) check("x1", row.operands[0].id);
  if (!row.operands[1].id.empty()) check("x2", row.operands[1].id);
  if (!row.gradient_of.empty()) check("grad_of", row.gradient_of);
  for (const std::string& id : row.data_deps) check("data_deps", id);
  for (const std::string& id : row.control_deps) check("ctrl_deps", id);
}

/// Its `in_tensors` and `symbols` only repeat what the rows say.
std::vector<std::string> read_outputs(const fs::path& path) {
  const std::string text = read_text(path, 16_MiB);
  return at_location({path.string()}, [&] {
    const json companion = parse_json(text, path.string());
    if (!companion.is_object()) throw InputError("it is not a JSON object.");
    return ids_in(companion.value("out_tensors", json::array()), "out_tensors");
  });
}

/// Where a model's sheets are.
struct Folders {
  fs::path main;
  fs::path attention;

  [[nodiscard]] fs::path file(const std::string& name) const {
    const bool of_attention = name == names::projections || name == names::fused_kernel ||
                              name == names::kernel || name == names::attention;
    return (of_attention && !attention.empty() ? attention : main) / (name + ".csv");
  }
};

std::vector<std::string> layer_sheets(const Folders& folders, bool has_experts) {
  const fs::path& folder = folders.main;
  const auto has = [&](const char* name) { return path_exists(folders.file(name)); };
  if (!folders.attention.empty() && !has(names::attention) && !has(names::projections)) {
    throw InputError(fmt::format("model.attention_sheets is {}, which holds no {}.csv or {}.csv.",
                                 folders.attention.string(), names::attention, names::projections));
  }
  const std::array kinds{names::layer, names::attention, names::projections};
  if (const auto found = std::ranges::count_if(kinds, has); found != 1) {
    throw InputError(fmt::format(
        "{} holds {} of {}.csv, {}.csv (STG 2024) and {}.csv (STG 2025), and a layer needs one.",
        folder.string(), found == 0 ? "none" : "several", kinds[0], kinds[1], kinds[2]));
  }
  if (has_experts && !has(names::projections)) {
    throw InputError(
        fmt::format("the model has experts, which need the sheets of STG 2025, and {} "
                    "holds others.",
                    folder.string()));
  }
  if (has(names::layer)) return {names::layer};
  if (has(names::attention)) return {names::attention, names::mlp};
  const bool is_fused = has(names::fused_kernel) || !has(names::kernel);
  std::vector<std::string> all{names::norm, names::residual, names::projections,
                               is_fused ? names::fused_kernel : names::kernel, names::gated_mlp};
  if (has_experts) all.insert(all.end(), {names::router, names::expert});
  return all;
}

}  // namespace

Sheet read_sheet(const fs::path& path) {
  const CsvTable table = CsvTable::read(path, {"op_type", "x1_shape"});
  const std::vector<std::string> own = check_columns(table);
  std::set<std::string> ids;
  for (const CsvTable::Row& cells : table.rows()) ids.insert(without_revision(cells.text("id")));
  Sheet sheet{path.string()};
  for (const CsvTable::Row& cells : table.rows()) {
    check_cells(table, cells, own);
    const SheetRow& row = sheet.rows.emplace_back(read_row(cells, ids));
    const auto [entry, is_new] = sheet.places.try_emplace(row.id, length(sheet.places));
    if (!is_new)
      throw row.error(
          fmt::format("line {} has this id too.", sheet.rows[entry->second].where.line));
  }
  if (sheet.rows.empty()) throw InputError({sheet.source}, "it has no rows.");
  for (const SheetRow& row : sheet.rows) check_references(sheet, row);
  if (const fs::path companion = fs::path(path).replace_extension(".json"); path_exists(companion))
    sheet.outputs = read_outputs(companion);
  return sheet;
}

std::map<std::string, Sheet> read_sheet_folder(const fs::path& folder, bool has_experts,
                                               const fs::path& attention_folder) {
  if (type_of_file(folder) != fs::file_type::directory) {
    throw InputError(fmt::format("{} is not a folder. Name the one that holds a model's sheets.",
                                 folder.string()));
  }
  const Folders folders{folder, attention_folder};
  std::vector<std::string> wanted = layer_sheets(folders, has_experts);
  wanted.insert(wanted.begin(), names::embedding);
  for (const char* optional : {names::head, names::loss}) {
    if (path_exists(folders.file(optional))) wanted.emplace_back(optional);
  }
  std::map<std::string, Sheet> sheets;
  for (const std::string& name : wanted) sheets[name] = read_sheet(folders.file(name));
  return sheets;
}

}  // namespace stepcast
