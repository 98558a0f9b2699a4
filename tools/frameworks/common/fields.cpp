#include "tools/frameworks/common/fields.h"

#include <fmt/format.h>
#include <fnmatch.h>

#include <algorithm>
#include <charconv>
#include <cmath>

#include "core/plain_text.h"
#include "core/text.h"

namespace stepcast {
namespace {

constexpr double largest_field_count = 1e12;

/// Python, TOML and YAML all allow 10_000.
std::optional<double> field_number(std::string text) {
  std::erase(text, '_');
  double number = 0;
  const char* end = text.data() + text.size();
  const auto [stop, error] = std::from_chars(text.data(), end, number);
  if (error != std::errc() || stop != end || !std::isfinite(number)) return std::nullopt;
  return number;
}

bool means_nothing(const std::string& text) {
  return text.empty() || text == "None" || text == "null" || text == "~" || text == "[]";
}

bool lists_field(std::string_view table, const std::string& name, const std::string& text) {
  const auto is_same = [&](const std::string& usual) {
    return lowercase(usual) == lowercase(text) ||
           (field_number(usual) && field_number(usual) == field_number(text));
  };
  return std::ranges::any_of(split(table, " "), [&](const std::string& entry) {
    const std::vector<std::string> parts = split(entry, "=,");
    return fnmatch(parts[0].c_str(), name.c_str(), 0) == 0 &&
           std::none_of(parts.begin() + 1, parts.end(), is_same);
  });
}

}  // namespace

std::vector<std::pair<std::string, std::string>> pairs_in(std::string_view pairs) {
  std::vector<std::pair<std::string, std::string>> items;
  for (const std::string& item : split(pairs, " "))
    items.emplace_back(item.substr(0, item.find('=')), item.substr(item.find('=') + 1));
  return items;
}

std::string name_with_value(std::string_view pairs, std::string_view value) {
  for (const auto& [name, its_value] : pairs_in(pairs)) {
    if (its_value == value) return name;
  }
  return "";
}

void Fields::set_defaults(std::string_view pairs, const Location& where) {
  for (const auto& [name, value] : pairs_in(pairs)) set(name, {value, where, "", true});
}

void Fields::overlay(const Fields& other) {
  for (const auto& [name, field] : other.fields_) set(name, field);
}

void Fields::rename(const std::string& from, const std::string& to) {
  if (auto entry = fields_.extract(from)) set(to, std::move(entry.mapped()));
}

void Fields::mark_as_defaults() {
  for (auto& [name, field] : fields_) field.is_default = true;
}

void Fields::mark_differences_uncertain(const Fields& other, const std::string& uncertainty) {
  for (const auto& [name, field] : other.fields_) {
    const auto [mine, is_new] = fields_.try_emplace(name, field);
    if (is_new || mine->second.text != field.text || mine->second.uncertainty != field.uncertainty)
      mine->second.uncertainty = uncertainty;
  }
  for (auto& [name, field] : fields_) {
    if (!other.has(name)) field.uncertainty = uncertainty;
  }
}

Location Fields::place(const std::string& name) const {
  return has(name) ? fields_.at(name).where : Location{source_};
}

InputError Fields::error(const std::string& name, const std::string& cause) const {
  const std::string value = has(name) ? "'" + excerpt(fields_.at(name).text, 200) + "'" : "absent";
  return {place(name), fmt::format("{} is {}, {}", excerpt(name), value, cause)};
}

std::string Fields::text(const std::string& name, const std::string& fallback) {
  read_.insert(name);
  if (!has(name)) return fallback;
  const FieldValue& field = fields_.at(name);
  if (field.uncertainty.empty()) return means_nothing(field.text) ? fallback : field.text;
  const std::string line = field.where.line > 0 ? fmt::format(" (line {})", field.where.line) : "";
  throw Undetermined(fmt::format("{}{}: {}", name, line, field.uncertainty));
}

std::string Fields::certain_text(const std::string& name, const std::string& fallback) {
  if (!has(name) || fields_.at(name).uncertainty.empty()) return text(name, fallback);
  throw InputError(place(name),
                   fmt::format("the whole job depends on {}, which is undetermined: {}. Give the "
                               "script's variables with --env, and its arguments after --.",
                               name, fields_.at(name).uncertainty));
}

std::vector<std::string> Fields::list(const std::string& name, const std::string& fallback) {
  return split(text(name, fallback), "[](),'\" ");
}

bool Fields::flag(const std::string& name, bool fallback) {
  return meaning(name, fallback ? "true" : "false", "true=1 yes=1 1=1 false=0 no=0 0=0") == "1";
}

double Fields::number(const std::string& name, double fallback) {
  const std::string characters = text(name);
  if (characters.empty()) return fallback;
  if (const std::optional<double> value = field_number(characters)) return *value;
  throw error(name, "but it must be a number.");
}

std::int64_t Fields::count(const std::string& name, std::int64_t fallback, int least) {
  if (text(name).empty()) return fallback;
  const double value = field_number(text(name)).value_or(0.5);
  if (value == std::floor(value) && value >= least && value <= largest_field_count)
    return static_cast<std::int64_t>(value);
  throw error(name, fmt::format("but it must be a whole number from {} to 1e12.", least));
}

std::int64_t Fields::count_or_rest(const std::string& name, std::int64_t fallback) {
  return text(name) == "-1" ? -1 : count(name, fallback);
}

std::string Fields::meaning(const std::string& name, const std::string& fallback,
                            std::string_view meanings) {
  const std::string value = text(name, fallback);
  std::vector<std::string> known;
  for (const auto& [spelling, meant] : pairs_in(meanings)) {
    if (same_name(spelling, value)) return meant;
    known.push_back(spelling);
  }
  throw error(name, "but `import` reads only " + one_of(known) + " there.");
}

std::string Fields::first_listed(std::string_view table) const {
  for (const auto& [name, field] : fields_) {
    if (!means_nothing(field.text) && lists_field(table, name, field.text)) return name;
  }
  return "";
}

void Fields::report_unread(std::string_view costly, std::string_view harmless,
                           Imported& config) const {
  for (const auto& [name, field] : fields_) {
    if (read_.contains(name) || (field.uncertainty.empty() && means_nothing(field.text))) continue;
    if (lists_field(costly, name, field.text)) {
      config.unmodelled.push_back(excerpt(name) + " " + excerpt(field.text));
    } else if (!field.is_default && !lists_field(costly, name, "?") &&
               !lists_field(harmless, name, "?")) {
      config.unknown.push_back(excerpt(name));
    }
  }
}

}  // namespace stepcast
