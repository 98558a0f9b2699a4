#pragma once

// Another framework's settings as one flat list, whether they come from TOML, JSON, YAML, a
// command line or a log.

#include <cstdint>
#include <map>
#include <set>

#include "tools/frameworks/common/derive.h"

namespace stepcast {

struct FieldValue {
  /// A list's items are joined by commas.
  std::string text;
  Location where;
  /// Why the value may be another. Empty if it is certain.
  std::string uncertainty;
  /// It stands in a list of all settings, so nobody may have chosen it.
  bool is_default = false;
};

/// Remembers which fields were asked for, so that the others can be reported.
class Fields {
 public:
  explicit Fields(std::string source) : source_(std::move(source)) {}

  void set(const std::string& name, FieldValue field) { fields_[name] = std::move(field); }
  /// Sets each NAME=VALUE of a list with spaces between them, as a default.
  void set_defaults(std::string_view pairs, const Location& where);
  /// Lays the other's fields over these.
  void overlay(const Fields& other);
  void remove(const std::string& name) { fields_.erase(name); }
  void rename(const std::string& from, const std::string& to);
  void mark_as_defaults();
  void mark_differences_uncertain(const Fields& other, const std::string& uncertainty);

  [[nodiscard]] const std::map<std::string, FieldValue>& all() const { return fields_; }
  [[nodiscard]] bool has(const std::string& name) const { return fields_.contains(name); }
  /// The field's line, or the whole file if it is absent.
  [[nodiscard]] Location place(const std::string& name) const;
  /// "NAME is 'VALUE', " and then `cause`, at the field's line.
  [[nodiscard]] InputError error(const std::string& name, const std::string& cause) const;

  // These throw Undetermined if the field is uncertain. A value of None or null counts as absent.
  std::string text(const std::string& name, const std::string& fallback = "");
  std::vector<std::string> list(const std::string& name, const std::string& fallback = "");
  bool flag(const std::string& name, bool fallback = false);
  double number(const std::string& name, double fallback);
  std::int64_t count(const std::string& name, std::int64_t fallback, int least = 1);
  /// A count, or -1 for one that the framework works out.
  std::int64_t count_or_rest(const std::string& name, std::int64_t fallback);
  /// For a field without which nothing can be read: its uncertainty is an InputError.
  std::string certain_text(const std::string& name, const std::string& fallback = "");
  /// What `meanings`, a list of VALUE=MEANING, says of the field's value, in any letter case.
  /// Throws an InputError if it says nothing.
  std::string meaning(const std::string& name, const std::string& fallback,
                      std::string_view meanings);

  /// The first field that a table lists, or nothing. A table has globs with spaces between them,
  /// and `GLOB=a,b` holds unless the value is a or b.
  [[nodiscard]] std::string first_listed(std::string_view table) const;
  /// Names each unread field as not modelled if it is `costly`, and as unknown unless it is a
  /// default or `harmless`.
  void report_unread(std::string_view costly, std::string_view harmless, Imported& config) const;

 private:
  std::string source_;
  std::map<std::string, FieldValue> fields_;
  std::set<std::string> read_;
};

/// The NAME=VALUE items of a list with spaces between them.
std::vector<std::pair<std::string, std::string>> pairs_in(std::string_view pairs);
/// The first NAME in such a list that has this value, or nothing.
std::string name_with_value(std::string_view pairs, std::string_view value);

}  // namespace stepcast
