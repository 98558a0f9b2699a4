#pragma once

// Results as named values, and their JSON and CSV.

#include <cstdint>
#include <memory>
#include <string>
#include <variant>
#include <vector>

#include "core/names.h"

namespace stepcast {

struct Field {
  std::string name;
  std::variant<std::string, std::int64_t, double, bool, std::vector<std::string>> value;
};

template <class Enum>
Field enum_field(const char* name, Enum value) {
  return {name, std::string(name_of(value))};
}

/// Separates a list's items in a CSV cell. The items are sentences, which contain commas.
inline constexpr std::string_view list_separator = " | ";

/// A row of a CSV file, or a JSON object.
using Record = std::vector<Field>;

Record join_records(std::initializer_list<Record> parts);
/// Null if the record has no such field.
const Field* find_field(const Record& record, std::string_view name);

struct Table {
  /// The formats that show it. A `json_object` has rows of two fields, which become its keys and
  /// their values.
  enum class Output : std::uint8_t { json, json_object, csv, json_and_csv };

  std::string name;
  std::vector<Record> rows;
  Output output = Output::json;
  /// Either empty, or one nested table for each row.
  std::vector<Table> nested;
  /// The rows as CSV, if that has been made already. Otherwise null.
  std::shared_ptr<const std::string> csv;
};

/// Numbers keep every digit that they need to be read back exactly.
std::string to_json(const Record& record, const std::vector<Table>& tables = {});
/// The columns are the union of the rows' fields. A row's cell is empty where it lacks a field.
std::string to_csv(const std::vector<Record>& rows);
std::string csv_header(const Record& record);
std::string csv_row(const Record& record);

/// One line of JSON that round-trips the record exactly. A damaged line gives an empty record.
std::string to_json_line(const Record& record);
Record from_json_line(const std::string& line);

/// A JSON string, with its quotes.
std::string json_text(const std::string& text);

}  // namespace stepcast
