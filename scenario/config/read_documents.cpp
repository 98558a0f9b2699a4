#include "scenario/config/read_documents.h"

#include <fmt/format.h>

#include <mutex>

#include "core/csv_records.h"
#include "core/csv_table.h"
#include "core/files.h"
#include "core/lists.h"
#include "core/plain_text.h"
#include "scenario/config/checks.h"

namespace stepcast {
namespace {

using LengthCounts = std::map<int, std::int64_t>;

constexpr const char* documents_key = "training.documents";
constexpr int longest_document = 1 << 30;

bool starts_with_digit(const std::string& text) { return text.find_first_of("0123456789") == 0; }

int document_length(const std::string& text) {
  return checked_count("a document's length", text, 1, longest_document);
}

/// "16,384" is a number to most people, and two lengths to a parser.
void refuse_grouped_number(const std::vector<std::string>& items) {
  const auto is_group = [](const std::string& item) { return item.size() == 3; };
  if (items.size() != 2 || items[0].size() > 3 || !is_group(items[1])) return;
  throw InputError(
      fmt::format("{0},{1} may be one length or two. Write {0}{1}, or list both as [{0}, {1}].",
                  items[0], items[1]));
}

/// A spreadsheet's row of totals would be one document as long as all the others together.
bool is_total(const CsvTable::Row& row) {
  const std::string& label = row.cells().front();
  return same_name(label, "total") || same_name(label, "sum");
}

/// A table in which no length repeats may be a histogram, whose counts must not be ignored.
void refuse_unread_counts(const CsvTable& table, const std::string& lengths) {
  const std::vector<CsvTable::Row> rows = table.rows();
  for (const std::string& column : table.columns()) {
    if (column.empty() || column == lengths || column.ends_with("id") || column.ends_with("index"))
      continue;
    const auto is_number = [&](const auto& row) { return starts_with_digit(row.text(column)); };
    if (!std::ranges::all_of(rows, is_number)) continue;
    throw InputError(table.header_location(),
                     fmt::format("the column {} may say how many documents have each length. If "
                                 "so, name it `count`, and otherwise remove it.",
                                 excerpt(column)));
  }
}

LengthCounts counts_in_columns(const CsvTable& table, const std::vector<std::string>& names) {
  const std::string& column =
      *std::ranges::find_if(names, [&](const auto& name) { return table.has(name); });
  LengthCounts counts;
  for (const CsvTable::Row& row : table.rows()) {
    if (is_total(row)) continue;
    const std::int64_t size = row.count(column);
    if (size > longest_document)
      throw row.error(column, fmt::format("but the limit is {}.", longest_document));
    if (table.has("count") && row.number("count") == 0) continue;
    std::int64_t& sum = counts[static_cast<int>(size)];
    sum = checked_add(sum, table.has("count") ? row.count("count") : 1);
  }
  const auto repeats = [](const auto& entry) { return entry.second > 1; };
  if (!table.has("count") && counts.size() > 1 && std::ranges::none_of(counts, repeats))
    refuse_unread_counts(table, column);
  return counts;
}

/// A search reads its config thousands of times, and a corpus has millions of documents.
Documents read_document_file(const std::filesystem::path& path) {
  static std::mutex mutex;
  static std::pair<std::filesystem::path, std::filesystem::file_time_type> version;
  static Documents documents;
  std::error_code error;
  const std::pair now{std::filesystem::absolute(path),
                      std::filesystem::last_write_time(path, error)};
  const std::scoped_lock lock(mutex);
  if (!path_exists(path) || now != version)
    documents = parse_document_table(read_file(path, 256_MiB), path.string());
  version = now;
  return documents;
}

}  // namespace

Documents parse_document_table(const std::string& bytes, const std::string& source) {
  const std::vector<std::string> names{"length",     "lengths",  "tokens",
                                       "num_tokens", "n_tokens", "seq_len"};
  bool has_header = false;
  const auto is_data = [&](const std::string& cell) {
    has_header = has_header || std::ranges::any_of(
                                   names, [&](const auto& name) { return same_name(name, cell); });
    // A wrong length, such as -5, must not pass for a title.
    return starts_with_digit(cell.substr(std::min(cell.find_first_not_of("+-.~<>"), cell.size())));
  };
  const bool is_one_line = !contains(trimmed(plain_text(bytes)), '\n');
  LengthCounts counts;
  read_headless_table(bytes, source, is_data, [&](const std::vector<std::string>& cells) {
    if (has_header) return;
    if (cells.size() > 1 && !is_one_line)
      throw InputError(
          "this line has several cells. Put one length on each line, without separators inside it, "
          "or name their column `length`.");
    refuse_grouped_number(cells);
    for (const std::string& cell : cells) ++counts[document_length(cell)];
  });
  if (has_header) counts = counts_in_columns(CsvTable(bytes, source, names), names);
  if (counts.empty()) throw InputError({source}, "it lists no document's length.");
  return Documents(counts);
}

Documents read_documents(Settings& settings) {
  const Setting* given = settings.find(documents_key);
  if (given == nullptr) return {};
  const bool is_numbers = given->text.find_first_not_of("0123456789_,.eE+- ") == std::string::npos;
  if (!given->is_list && !is_numbers)
    return settings.read_named_file(documents_key, read_document_file);
  return at_location(given->where, [&] {
    const std::vector<std::string> items = split(given->text, ", ");
    if (items.empty())
      throw InputError("training.documents is empty. List lengths, or remove the key.");
    if (!given->is_list && !contains(given->text, ' ')) refuse_grouped_number(items);
    LengthCounts counts;
    for (const std::string& item : items)
      ++counts[checked_count("a length in training.documents", item, 1, longest_document)];
    return Documents(counts);
  });
}

}  // namespace stepcast
