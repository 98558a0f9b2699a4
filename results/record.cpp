#include "results/record.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <map>
#include <nlohmann/json.hpp>

namespace stepcast {
namespace {

using Json = nlohmann::ordered_json;

/// Invalid UTF-8 in a name is replaced, since failing would lose the result.
std::string dump(const Json& json, int indent) {
  return json.dump(indent, ' ', false, Json::error_handler_t::replace);
}

Json json_of(const Field& field) {
  return std::visit([](const auto& value) { return Json(value); }, field.value);
}

Json object_of(const Record& record) {
  Json object = Json::object();
  for (const Field& field : record) object[field.name] = json_of(field);
  return object;
}

Json json_of(const Table& table) {
  if (table.output == Table::Output::json_object) {
    Json::object_t object;  // Appended to, because inserting would search all earlier keys.
    for (const Record& row : table.rows)
      object.emplace_back(std::get<std::string>(row.at(0).value), json_of(row.at(1)));
    return object;
  }
  Json rows = Json::array();
  for (const Record& row : table.rows) rows.push_back(object_of(row));
  for (std::size_t row = 0; row < table.nested.size(); ++row)
    rows[row][table.nested[row].name] = json_of(table.nested[row]);
  return rows;
}

std::string csv_cell(const Field& field) {
  if (const auto* text = std::get_if<std::string>(&field.value)) return csv_text(*text);
  if (const auto* list = std::get_if<std::vector<std::string>>(&field.value))
    return csv_text(fmt::to_string(fmt::join(*list, list_separator)));
  return std::visit([](const auto& value) { return fmt::to_string(value); }, field.value);
}

template <class Cell>
std::string csv_line(const Record& record, Cell cell_of) {
  std::string text;
  for (const Field& field : record) text += (&field == record.data() ? "" : ",") + cell_of(field);
  return text;
}

/// An empty field for each column. A new column goes after the one that it follows in its row.
Record blank_row(const std::vector<Record>& rows) {
  Record all;
  for (const Record& row : rows) {
    auto next = all.begin();
    for (const Field& field : row) {
      auto known = std::ranges::find(next, all.end(), field.name, &Field::name);
      if (known == all.end()) known = std::ranges::find(all, field.name, &Field::name);
      next = std::next(known != all.end() ? known : all.insert(next, {field.name}));
    }
  }
  return all;
}

}  // namespace

Record join_records(std::initializer_list<Record> parts) {
  Record all;
  for (const Record& part : parts) all.insert(all.end(), part.begin(), part.end());
  return all;
}

const Field* find_field(const Record& record, std::string_view name) {
  const auto found = std::ranges::find(record, name, &Field::name);
  return found == record.end() ? nullptr : &*found;
}

std::string to_json(const Record& record, const std::vector<Table>& tables) {
  Json object = object_of(record);
  for (const Table& table : tables) {
    if (table.output != Table::Output::csv) object[table.name] = json_of(table);
  }
  return dump(object, 2) + '\n';
}

std::string csv_header(const Record& record) {
  return csv_line(record, [](const Field& field) { return csv_text(field.name); });
}

std::string csv_row(const Record& record) { return csv_line(record, csv_cell); }

std::string to_csv(const std::vector<Record>& rows) {
  const Record blank = blank_row(rows);
  std::map<std::string, std::size_t> index_of;
  for (const Field& column : blank) index_of.emplace(column.name, index_of.size());
  std::string csv = csv_header(blank) + '\n';
  for (const Record& row : rows) {
    Record filled = blank;
    for (const Field& field : row) filled[index_of.at(field.name)].value = field.value;
    csv += csv_row(filled) + '\n';
  }
  return csv;
}

std::string to_json_line(const Record& record) { return dump(object_of(record), -1); }

Record from_json_line(const std::string& line) {
  // A record holds at most lists, and the library would copy a deep value by recursion.
  const auto is_shallow = [](int depth, Json::parse_event_t, const Json&) { return depth < 3; };
  const Json object = Json::parse(line, is_shallow, false);
  if (!object.is_object()) return {};
  Record record;
  for (const auto& entry : object.items()) {
    const Json& value = entry.value();
    Field& field = record.emplace_back(Field{entry.key()});
    if (value.is_string()) field.value = value.get<std::string>();
    if (value.is_number_integer()) field.value = value.get<std::int64_t>();
    if (value.is_number_float()) field.value = value.get<double>();
    if (value.is_boolean()) field.value = value.get<bool>();
    if (!value.is_array()) continue;
    if (!std::ranges::all_of(value, &Json::is_string)) return {};
    field.value = value.get<std::vector<std::string>>();
  }
  return record;
}

std::string json_text(const std::string& text) { return dump(text, -1); }

}  // namespace stepcast
