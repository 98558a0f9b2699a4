#include "results/record.h"

#include <fmt/format.h>

#include <nlohmann/json.hpp>
#include <ostream>

#include "core/text.h"

namespace stepcast {
namespace {

using Json = nlohmann::ordered_json;

/// A name from a file in another encoding must not cost the user the result.
std::string dump(const Json& json, int indent) {
  return json.dump(indent, ' ', false, Json::error_handler_t::replace);
}

Json object_of(const Record& record) {
  Json object = Json::object();
  for (const Field& field : record) {
    std::visit([&](const auto& value) { object[field.name] = value; }, field.value);
  }
  return object;
}

std::string cell(const Field& field) {
  if (const auto* text = std::get_if<std::string>(&field.value)) return csv_text(*text);
  return std::visit([](const auto& value) { return fmt::to_string(value); }, field.value);
}

template <class Cell>
std::string line(const Record& record, Cell cell_of) {
  std::string text;
  for (const Field& field : record) text += (&field == record.data() ? "" : ",") + cell_of(field);
  return text;
}

}  // namespace

void append(Record& record, const Record& more) {
  record.insert(record.end(), more.begin(), more.end());
}

void write_json(std::ostream& out, const Record& record, const std::vector<Table>& tables) {
  Json object = object_of(record);
  for (const Table& table : tables) {
    Json& rows = object[table.name] = Json::array();
    for (const Record& row : table.rows) rows.push_back(object_of(row));
  }
  out << dump(object, 2) << '\n';
}

std::string csv_header(const Record& record) {
  return line(record, [](const Field& field) { return csv_text(field.name); });
}

std::string csv_row(const Record& record) { return line(record, cell); }

void write_csv(std::ostream& out, const Record& record) {
  out << csv_header(record) << '\n' << csv_row(record) << '\n';
}

std::string json_text(const std::string& text) { return dump(text, -1); }

}  // namespace stepcast
