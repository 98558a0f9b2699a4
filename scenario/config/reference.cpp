#include "scenario/config/reference.h"

#include <fmt/format.h>

#include <boost/algorithm/string/replace.hpp>
#include <map>
#include <nlohmann/json.hpp>

#include "core/lists.h"
#include "core/plain_text.h"
#include "scenario/config/document.h"
#include "scenario/config/presets.h"

namespace stepcast {
namespace {

using Schema = nlohmann::ordered_json;

/// Reduces each Markdown link to its text.
std::string without_links(std::string_view help) {
  std::string text(help);
  for (std::size_t end = text.find("]("); end != std::string::npos; end = text.find("](")) {
    text.erase(end, text.find(')', end) + 1 - end);
    text.erase(text.rfind('[', end), 1);
  }
  return text;
}

Schema schema_ref(const std::string& name) { return {{"$ref", "#/definitions/" + name}}; }
Schema either_schema(const Schema& one, const Schema& other) { return {{"anyOf", {one, other}}}; }
Schema list_schema(const Schema& item) { return {{"type", "array"}, {"items", item}}; }

/// Editors offer the `enum`. The pattern admits the other spellings that `same_name` does.
Schema choice_schema(Schema offered, const std::vector<std::string>& names) {
  std::string pattern;
  for (const std::string& name : names) {
    if (!pattern.empty()) pattern += '|';
    for (const char letter : name) {
      if (letter != '-' && letter != '_')
        pattern += fmt::format("[{}{:c}][-_]*", letter, std::toupper(letter));
    }
    if (std::ranges::all_of(name, ::isdigit)) offered.push_back(parse_count(name));
  }
  return either_schema({{"enum", offered}},
                       {{"type", "string"}, {"pattern", "^(" + pattern + ")$"}});
}

Schema value_schema(const ValueType& type) {
  using enum ValueType::Kind;
  Schema scalar{{"type", {"string", "number", "boolean"}}};
  const std::string digits = R"(^\s*[-+]?[0-9._]+([eE][-+]?[0-9]+)?)";
  const auto plain_number = [&](const char* json_type, const std::string& suffix) {
    return Schema{{"type", {json_type, "string"}},
                  {"minimum", parse_magnitude(type.kind, type.min)},
                  {"maximum", parse_magnitude(type.kind, type.max)},
                  {"pattern", digits + suffix + R"(\s*$)"}};
  };
  Schema record{{"type", "object"}, {"propertyNames", {{"enum", type.choices}}}};
  switch (type.kind) {
    case text:
    case path:
      return scalar;
    case flag:
      return choice_schema({true, false}, {"true", "yes", "on", "false", "no", "off"});
    case choice:
      return choice_schema(type.choices, type.choices);
    case count:
      return plain_number("integer", R"(\s*[MBT]?)");
    case number:
      return plain_number("number", "");
    case ratio:
      return plain_number("number", R"((\s*:\s*[0-9.]+)?)");
    case list:
      return either_schema(scalar, list_schema(scalar));
    case records:
      return either_schema({{"type", "string"}}, list_schema(record));
    case tree:
      return Schema::object();
    default:  // A quantity needs a unit, unless it is a time of zero.
      scalar = {{"type", "string"}, {"pattern", digits + R"(\s*[^\s0-9._][^0-9]*$|^0$)"}};
      const bool is_time = type.kind == duration || type.kind == period;
      return is_time ? either_schema(scalar, {{"const", 0}}) : scalar;
  }
}

/// A mapping of the `names` below `prefix`. Each may be nested, or written with dots from any
/// level.
Schema mapping_schema(const std::string& prefix, const std::vector<std::string>& names,
                      const std::string& ref_prefix) {
  Schema schema{{"type", {"object", "null"}}, {"additionalProperties", false}};
  if (find_section(prefix) != nullptr) schema["type"].push_back("string");
  for (const std::string& name : names) {
    if (!prefix.empty() && !name.starts_with(prefix + ".")) continue;
    std::string rest = name.substr(prefix.empty() ? 0 : prefix.size() + 1);
    if (!contains(rest, '*')) {
      schema["properties"][rest] = schema_ref(ref_prefix + name);
      continue;
    }
    rest = boost::replace_all_copy(boost::replace_all_copy(rest, ".", "\\."), "*", "[^.]+");
    schema["patternProperties"]["^" + rest + "$"] = schema_ref(ref_prefix + name);
  }
  return schema;
}

Schema key_schema(const std::string& name) {
  const Key* key = find_key(usual_key(name));
  if (key == nullptr) {
    return {{"type", "string"},
            {"description", "The preset or file whose keys this section overrides."},
            {"examples", preset_names(find_section(name.substr(0, name.rfind('.')))->presets)}};
  }
  Schema schema = value_schema(key->type);
  // As a YAML reader would type it.
  const Schema fallback = Schema::parse(key->fallback, nullptr, false);
  if (!key->fallback.empty())
    schema["default"] = fallback.is_discarded() ? Schema(key->fallback) : fallback;
  schema["x-level"] = name_of(key->level);
  return schema;
}

/// A key with a `*` that only repeats one without, as a layer type's keys repeat the model's.
bool repeats_another_key(const Key& key) {
  return contains(key.name, '*') && std::ranges::any_of(config_keys(), [&](const Key& other) {
           return other.help == key.help && !contains(other.name, '*');
         });
}

/// The innermost section that holds a key, or "config" for a key at the top.
std::string_view section_of_key(const Key& key) {
  std::string_view innermost = "config";
  for (const Section& section : config_sections()) {
    if (key.name.starts_with(std::string(section.name) + ".")) innermost = section.name;
  }
  return innermost;
}

std::string values_text(const ValueType& type) {
  using enum ValueType::Kind;
  if (std::string values = accepted_values(type); !values.empty()) return values;
  if (type.kind == text) return "text";
  if (type.kind == path) return "a path";
  if (type.kind == mapping) return "a mapping";
  return "a list";
}

std::string_view default_text(const Key& key) {
  return key.presence == Presence::required ? "required" : key.fallback;
}

std::string key_row(const Key& key) {
  std::string help = boost::replace_all_copy(std::string(key.help), "|", "\\|");
  boost::replace_all(help, "](", "](../");
  const std::string bounds = key.fit ? fmt::format(" {} to {} ", key.fit->min, key.fit->max) : " ";
  return fmt::format("| `{}` | {} | {} | {} |{}\n", key.name, help, values_text(key.type),
                     default_text(key), key.level == KeyLevel::fitted ? bounds + "|" : "");
}

}  // namespace

std::string config_schema() {
  std::vector<std::string> names = config_names();
  names.emplace_back("parallel.cp");
  Schema definitions;
  for (const std::string& name : names) {
    const bool is_mapping = is_key_prefix(name);
    definitions[name] = is_mapping ? mapping_schema(name, names, "") : key_schema(name);
    if (const Key* key = find_key(usual_key(name)))
      definitions[name]["description"] = without_links(key->help);
    // Under `sweep` and `search`, any key or mapping may have a list of values.
    definitions["varied." + name] =
        either_schema(is_mapping ? mapping_schema(name, names, "varied.") : schema_ref(name),
                      list_schema(schema_ref(name)));
  }
  Schema entry = definitions["cluster"];
  entry["properties"]["devices"] = schema_ref("varied.cluster.devices");
  entry["properties"]["set"] = mapping_schema("", names, "");
  Schema job = mapping_schema("", names, "");
  job["properties"]["set"] = entry["properties"]["set"];

  Schema schema{{"$schema", "http://json-schema.org/draft-07/schema#"},
                {"title", "Stepcast config"}};
  schema.update(mapping_schema("", names, ""));
  schema["properties"]["sweep"] = schema["properties"]["search"] = schema_ref("varied");
  schema["properties"]["compare"] = {{"type", {"array", "null"}}, {"items", entry}};
  schema["properties"]["jobs"] = {{"type", {"array", "null"}}, {"items", job}};
  definitions["varied"] = mapping_schema("", names, "varied.");
  schema["definitions"] = std::move(definitions);
  return schema.dump(2) + "\n";
}

std::string key_help(const std::string& name) {
  const Key* named = find_key(usual_key(name));
  std::string text;
  for (const Key& key : config_keys()) {
    if (&key != named && (!key.name.starts_with(name + ".") || repeats_another_key(key))) continue;
    text += fmt::format("{}{}\n  {}\n  Values: {}\n", text.empty() ? "" : "\n", key.name,
                        without_links(key.help), values_text(key.type));
    if (!default_text(key).empty()) text += fmt::format("  Default: {}\n", default_text(key));
    if (key.fit) text += fmt::format("  Fitted within: {} to {}\n", key.fit->min, key.fit->max);
    text += fmt::format("  Used by: run and the commands built on it{}{}{}\n",
                        key.uses.model ? ", partition of a model" : "",
                        key.uses.profile ? " or a profile" : "", key.uses.replay ? ", replay" : "");
  }
  if (text.empty()) throw InputError(unknown_key_cause(name));
  return text;
}

std::string key_tables(const std::string& section) {
  constexpr std::array titles{"Everyday keys", "Advanced keys", "Fitted keys",
                              "Keys without a cost"};
  std::map<KeyLevel, std::string> rows;
  for (const Key& key : config_keys()) {
    if (section_of_key(key) == section && !repeats_another_key(key))
      rows[key.level] += key_row(key);
  }
  if (rows.empty()) {
    std::vector<std::string> known{"config"};
    for (const Section& each : config_sections()) known.emplace_back(each.name);
    throw InputError(
        fmt::format("'{}' is not a section. Use {}.", excerpt(section), one_of(known)));
  }
  std::string text;
  for (const auto& [level, table] : rows) {
    if (rows.size() > 1)
      text += fmt::format("\n### {}\n", titles.at(static_cast<std::size_t>(level)));
    text += level == KeyLevel::fitted
                ? "\n| Key | Meaning | Values | Default | Fitted within |\n|---|---|---|---|---|\n"
                : "\n| Key | Meaning | Values | Default |\n|---|---|---|---|\n";
    text += table;
  }
  return text + "\n";
}

}  // namespace stepcast
