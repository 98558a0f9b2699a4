#include "tools/frameworks/common/field_readers.h"

#include <fmt/ranges.h>
#include <toml++/toml.h>
#include <yaml-cpp/yaml.h>

#include <nlohmann/json.hpp>
#include <sstream>

#include <utility>

#include "core/plain_text.h"
#include "core/text.h"
#include "formats/json_text.h"
#include "formats/yaml_text.h"

namespace stepcast {
namespace {

std::string dotted(const std::string& prefix, std::string_view name) {
  return prefix + (prefix.empty() ? "" : ".") + std::string(name);
}

std::string toml_scalar(const toml::node& node) {
  if (node.is_string()) return node.value_or(std::string());
  if (node.is_boolean()) return node.value_or(false) ? "true" : "false";
  if (node.is_integer()) return std::to_string(node.value_or(std::int64_t{0}));
  return node.is_floating_point() ? fmt::to_string(node.value_or(0.0)) : "?";
}

std::string toml_text(const toml::node& node) {
  if (!node.is_array()) return toml_scalar(node);
  std::string text;
  for (const toml::node& item : *node.as_array()) {
    if (!text.empty()) text += item.is_array() ? "|" : ",";
    if (!item.is_array()) {
      text += toml_scalar(item);
      continue;
    }
    for (const toml::node& inner : *item.as_array()) text += toml_scalar(inner) + ",";
  }
  return text;
}

std::string yaml_value_text(const YAML::Node& node) {
  if (!node.IsSequence()) return node.IsScalar() ? node.Scalar() : "";
  std::string text;
  for (bool is_first = true; const YAML::Node& item : node) {
    if (!std::exchange(is_first, false)) text += item.IsSequence() ? "|" : ",";
    if (item.IsScalar()) text += item.Scalar();
    // An enum's member, as Megatron-Bridge saves it.
    if (item.IsMap() && item["_name_"]) text += item["_name_"].Scalar();
    if (!item.IsSequence()) continue;
    for (const YAML::Node& inner : item) text += inner.Scalar() + ",";
  }
  return text;
}

}  // namespace

Fields toml_fields(const std::string& text, const std::string& path) {
  toml::table document;
  try {
    document = toml::parse(text);
  } catch (const toml::parse_error& error) {
    throw InputError({path, static_cast<int>(error.source().begin.line)},
                     "this is not valid TOML. " + excerpt(std::string(error.description()), 200));
  }
  Fields fields(path);
  std::vector<std::pair<std::string, const toml::table*>> open{{"", &document}};
  while (!open.empty()) {
    const auto [prefix, table] = open.back();
    open.pop_back();
    for (const auto& [key, node] : *table) {
      const std::string name = dotted(prefix, key.str());
      if (node.is_table()) {
        open.emplace_back(name, node.as_table());
      } else {
        fields.set(name, {toml_text(node), {path, static_cast<int>(node.source().begin.line)}});
      }
    }
  }
  return fields;
}

Fields yaml_fields(const std::string& text, const Location& start) {
  std::vector<std::pair<std::string, YAML::Node>> open;
  try {
    open.emplace_back("", YAML::Load(text));
  } catch (const YAML::Exception& error) {
    throw yaml_syntax_error(text, error, start);
  }
  at_location(start, [&] { check_aliases(open[0].second); });
  if (!open[0].second.IsMap()) throw InputError(start, "it must hold `key: value` pairs.");
  Fields fields(start.source);
  while (!open.empty()) {
    const auto [prefix, mapping] = open.back();
    open.pop_back();
    for (const auto& entry : mapping) {
      const std::string name = dotted(prefix, entry.first.Scalar());
      const Location where{start.source, start.line + entry.first.Mark().line};
      if (entry.second.IsMap()) {
        open.emplace_back(name, entry.second);
      } else if (fields.has(name)) {
        throw InputError(where, excerpt(name) + " is given twice. Keep one.");
      } else {
        fields.set(name, {yaml_value_text(entry.second), where});
      }
    }
  }
  return fields;
}

Fields json_fields(const std::string& text, const Location& start, bool is_whole_file) {
  nlohmann::json document;
  try {
    if (is_whole_file) {
      document = parse_json(text, start.source);
    } else {
      std::istringstream(text) >> document;
    }
  } catch (const nlohmann::json::exception& error) {
    throw InputError(start, "this is not valid JSON: " + json_cause(error));
  }
  if (!document.is_object()) throw InputError(start, "it must hold a JSON object.");
  Fields fields(start.source);
  struct Object {
    std::string name;
    const nlohmann::json* value;
    /// The parser keeps no places, so a key is looked for from that of its object on.
    std::size_t offset;
  };
  for (std::vector<Object> open{{"", &document, 0}}; !open.empty();) {
    const Object object = open.back();
    open.pop_back();
    if (object.name.size() > 1000) throw InputError(start, "its objects are nested too deeply.");
    for (const auto& [key, value] : object.value->items()) {
      const std::string name = dotted(object.name, key);
      const std::size_t offset = std::min(text.find('"' + key + '"', object.offset), text.size());
      if (value.is_object()) {
        open.push_back({name, &value, offset});
        continue;
      }
      const auto spelt = [](const nlohmann::json& item) {
        if (item.is_string()) return item.get<std::string>();
        return item.is_primitive() ? item.dump() : "?";
      };
      // Iterating over a plain value yields just that value.
      std::vector<std::string> items;
      std::ranges::transform(value, std::back_inserter(items), spelt);
      fields.set(name, {fmt::to_string(fmt::join(items, ",")),
                        {start.source, start.line + line_at(text, offset) - 1}});
    }
  }
  return fields;
}

bool has_line_starting(std::string_view text, std::string_view start) {
  return text.starts_with(start) || text.find("\n" + std::string(start)) != std::string_view::npos;
}

std::string text_from(std::string_view text, std::string_view mark) {
  const std::size_t at = text.find(mark);
  const std::size_t line_start = text.rfind('\n', at) + 1;
  // srun and torchrun write "0: " or "[rank0]:" before every line, and a logger writes more.
  std::string_view prefix = text.substr(line_start, at - line_start);
  const std::size_t colon = prefix.find(':');
  prefix = prefix.substr(0, colon + (prefix.substr(colon + 1).starts_with(' ') ? 2 : 1));
  text.remove_prefix(at);
  std::string rest;
  while (!text.empty() && rest.size() < (1U << 20)) {
    const std::string_view line = take_line(text);
    rest.append(line.substr(line.starts_with(prefix) ? prefix.size() : 0)) += '\n';
  }
  return rest;
}

}  // namespace stepcast
