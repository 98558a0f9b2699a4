#pragma once

#include <cstdint>
#include <iosfwd>
#include <string>
#include <variant>
#include <vector>

namespace stepcast {

struct Field {
  std::string name;
  std::variant<std::string, std::int64_t, double, bool, std::vector<std::string>> value;
};

/// Between a list's items in a cell of a CSV file. The items are sentences, which have commas.
inline constexpr std::string_view list_separator = " | ";

/// A row of a CSV file, or a JSON object.
using Record = std::vector<Field>;

/// A list of records inside a JSON object.
struct Table {
  std::string name;
  std::vector<Record> rows;
  /// Empty, or for each row a list inside it.
  std::vector<Table> inner;
};

void append(Record& record, const Record& more);

/// Numbers keep every digit that they need to be read back exactly.
void write_json(std::ostream& out, const Record& record, const std::vector<Table>& tables = {});
std::string csv_header(const Record& record);
std::string csv_row(const Record& record);
void write_csv(std::ostream& out, const Record& record);

/// The columns are those of all the rows together. A row's cell is empty where it lacks one.
void write_csv(std::ostream& out, const std::vector<Record>& rows);

/// One line of JSON that gives the record back exactly. A damaged line gives an empty one.
std::string to_json_line(const Record& record);
Record from_json_line(const std::string& line);

/// A JSON string, with its quotes.
std::string json_text(const std::string& text);

}  // namespace stepcast
