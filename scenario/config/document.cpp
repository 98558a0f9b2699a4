#include "scenario/config/document.h"

#include <fmt/format.h>
#include <yaml-cpp/yaml.h>

#include "core/lists.h"
#include "core/plain_text.h"
#include "core/suggestion.h"
#include "formats/yaml_text.h"

namespace stepcast {
namespace {

using Kind = ValueType::Kind;

std::string advice_on_key(const std::string& unknown) {
  std::vector<std::string> known{"sweep", "search", "compare", "jobs"};
  for (const std::string& name : config_names()) {
    // A `*` takes the user's own name, and a key's own section is no suggestion for it.
    const std::size_t star = name.find('*');
    std::string filled = name;
    if (star < unknown.size() && unknown.starts_with(name.substr(0, star)))
      filled.replace(star, 1, unknown.substr(star, unknown.find('.', star) - star));
    if (!contains(filled, '*') && !unknown.starts_with(filled + ".")) known.push_back(filled);
  }
  // A key in the wrong section is likelier than a misspelling that spells another key.
  std::vector<std::string> same_ending = known;
  std::erase_if(same_ending,
                [&](const auto& key) { return !same_name(last_part(key), last_part(unknown)); });
  const std::optional<std::string> match =
      close_match(unknown, same_ending.empty() ? known : same_ending);
  if (match) return " Did you mean " + *match + "?";
  if (!same_ending.empty() && same_ending.size() <= 3)
    return " Did you mean " + one_of(same_ending) + "?";
  const std::string section = unknown.substr(0, unknown.find('.'));
  return fmt::format(" `stepcast schema {}` lists a section's keys.",
                     find_section(section) != nullptr ? section : "SECTION");
}

std::string first_key_under(const std::string& prefix) {
  for (const Key& key : config_keys()) {
    if (key.name.starts_with(prefix + ".")) return std::string(key.name.substr(prefix.size() + 1));
  }
  return "model";
}

/// A name or a path that lost a letter in decoding would be wrong without any other sign.
void check_decoded(const std::string& text, const Location& where) {
  if (text.find(replacement_character) == std::string::npos) return;
  throw InputError(where, fmt::format("'{}' has bytes that are not UTF-8. Save the file as UTF-8.",
                                      excerpt(text)));
}

class Flattener {
 public:
  explicit Flattener(const Origin& origin) : origin_(origin) {}

  Settings::Map flatten(const std::string& key, const YAML::Node& node, const Location& where) && {
    read(key, node, where);
    return std::move(values_);
  }

 private:
  void read(const std::string& key, const YAML::Node& node, const Location& where) {
    if (is_study_section(key)) return;
    if (usual_key(key) != key) return read(usual_key(key), node, where);
    if (node.IsNull() && origin_.overrides != nullptr && origin_.overrides->contains(key)) return;
    if (const Key* known = find_key(key)) return read_value(key, known->type, node, where);

    const bool is_base =
        key.ends_with(".base") && find_section(key.substr(0, key.rfind('.'))) != nullptr;
    if (is_base && node.IsScalar()) return add(key, {trimmed(node.Scalar()), false, where});
    if (is_base) throw InputError(where, key + " must be a preset's name or a file's path.");
    if (!key.empty() && !is_key_prefix(key)) {
      // YAML takes a fence or a comment with a colon in it for a key.
      const std::string advice =
          yaml_syntax_advice(key.substr(std::min(key.find_first_of("/`"), key.size())));
      if (!advice.empty())
        throw InputError(where, fmt::format("'{}' is not a key. {}", excerpt(key), advice));
      // YAML reads {price: 42,000} as a price of 42 and a key 000.
      const std::string rest = key.substr(key.rfind('.', key.find_first_of("0123456789")) + 1);
      if (node.IsNull() && rest.find_first_of("0123456789") == 0) {
        throw InputError(where, fmt::format("a comma cuts '{}' off the number before it. Write "
                                            "numbers without commas, as in 42000 or 2.5.",
                                            excerpt(rest)));
      }
      if (find_key(key.substr(0, key.find(':'))) != nullptr)
        throw InputError(where, excerpt(key) + " needs a space after its colon.");
      throw InputError(where, unknown_key_cause(key));
    }
    if (node.IsScalar() && find_section(key) != nullptr) return read(key + ".base", node, where);
    read_mapping(key, node, where);
  }

  void read_mapping(const std::string& prefix, const YAML::Node& node, const Location& where) {
    if (node.IsNull()) return;  // All its keys may be commented out.
    if (!node.IsMap()) {
      const std::string name = prefix.empty() ? "the config" : prefix;
      throw InputError(where, fmt::format("{} is {}, but it must be `key: value` pairs, as in "
                                          "{{{}: ...}}, each with a space after its colon.",
                                          name, node.IsScalar() ? "plain text" : "a list",
                                          first_key_under(prefix)));
    }
    if (node["model_type"] || node["architectures"]) {
      throw InputError(where,
                       "this is a Hugging Face config. Name its file in a config, as in `model: "
                       "path/to/config.json`, or convert it with `stepcast import`.");
    }
    for (const auto& entry : node)
      read(entry_key(prefix, entry.first, origin_), entry.second, origin_.location_of(entry.first));
  }

  void read_value(const std::string& name, const ValueType& type, const YAML::Node& node,
                  const Location& where) {
    if (type.kind == Kind::mapping) {
      read_mapping(name, node, where);
      if (node.size() == 0) add(name, {"{}", false, where});
      return;
    }
    if (node.IsNull())
      throw InputError(where, name + " has no value. Give one, or remove the key.");
    if (node.IsSequence() && type.kind == Kind::list) return add(name, list(name, node, where));
    if (type.kind == Kind::records) return add(name, records(name, node, where));
    if (type.kind == Kind::tree && !node.IsScalar()) {
      YAML::Node line = YAML::Clone(node);
      line.SetStyle(YAML::EmitterStyle::Flow);
      return add(name, {YAML::Dump(line), false, where});
    }
    if (!node.IsScalar()) {
      throw InputError(where, fmt::format("{} is {}, but it takes a single value.", name,
                                          node.IsMap() ? "a mapping" : "a list"));
    }
    const std::string value = type.kind == Kind::text ? node.Scalar() : trimmed(node.Scalar());
    if (name == "parallel.sp" && as_flag(value).has_value()) {
      throw InputError(where,
                       fmt::format("parallel.sp is {0}, but it counts the ranks that split "
                                   "each sequence (context parallelism), as in sp: 2. For "
                                   "Megatron's switch, which splits norms and residuals over "
                                   "tp, write sequence_parallel: {0}.",
                                   value));
    }
    at_location(where, [&] { check_value({name, type}, value); });
    add(name, {value, false, where});
  }

  static Setting list(const std::string& name, const YAML::Node& node, const Location& where) {
    Setting setting{.is_list = true, .where = where};
    for (const YAML::Node& item : node) {
      if (!item.IsScalar()) throw InputError(where, name + " must list plain values.");
      setting.text += (setting.text.empty() ? "" : ", ") + item.Scalar();
    }
    return setting;
  }

  /// Rewrites a list of mappings as one line of YAML. A mapping holds only scalars and lists of
  /// them.
  static Setting records(const std::string& name, const YAML::Node& given, const Location& where) {
    // A table's cell holds the list as text.
    const YAML::Node node =
        given.IsScalar() ? parse_document(given.Scalar(), {where.text(), {}, true, false}) : given;
    const auto is_mapping = [](const YAML::Node& item) { return item.IsMap(); };
    if (!node.IsSequence() || !std::all_of(node.begin(), node.end(), is_mapping))
      throw InputError(where,
                       name + " must be a list of mappings, as in [{devices: [3], compute: 0.8}].");
    YAML::Emitter line;
    line << YAML::Flow << YAML::BeginSeq;
    for (const YAML::Node& item : node) {
      line << YAML::BeginMap;
      for (const auto& entry : item) {
        line << YAML::Key << entry.first.Scalar() << YAML::Value;
        if (entry.second.IsSequence()) {
          line << split(list(name, entry.second, where).text, ",");
        } else {
          line << entry.second.Scalar();
        }
      }
      line << YAML::EndMap;
    }
    line << YAML::EndSeq;
    return {line.c_str(), false, where};
  }

  void add(const std::string& key, Setting setting) {
    if (origin_.has_lines) check_decoded(setting.text, setting.where);
    setting.from_user = origin_.from_user;
    setting.folder = origin_.folder;
    const auto [entry, is_new] = values_.try_emplace(key, setting);
    if (is_new) return;
    throw InputError(setting.where,
                     fmt::format("{} is '{}' here, and '{}' at {}. Keep one.", key, setting.text,
                                 entry->second.text, entry->second.where.text()));
  }

  const Origin& origin_;
  Settings::Map values_;
};

}  // namespace

Location Origin::location_of(const YAML::Node& node) const {
  return {source, has_lines ? node.Mark().line + 1 : 0};
}

std::string entry_key(const std::string& prefix, const YAML::Node& name, const Origin& origin) {
  const std::string part = trimmed(name.Scalar());
  if (part.empty())
    throw InputError(origin.location_of(name), "a key is empty or is not plain text. Name it.");
  check_decoded(part, origin.location_of(name));
  return prefix.empty() ? part : prefix + "." + part;
}

std::string unknown_key_cause(const std::string& key) {
  return excerpt(key) + " is not a known key." + advice_on_key(key);
}

YAML::Node parse_document(const std::string& text, const Origin& origin) {
  std::vector<YAML::Node> documents;
  try {
    if (origin.from_user) check_documents_end(text);
    documents = YAML::LoadAll(text);
  } catch (const YAML::Exception& error) {
    throw yaml_syntax_error(text, error, {origin.source, origin.has_lines ? 1 : 0});
  }
  std::erase_if(documents, [](const YAML::Node& document) { return document.IsNull(); });
  if (documents.empty()) {
    throw InputError(Location{origin.source},
                     "it holds no keys. See `stepcast presets` for examples.");
  }
  if (documents.size() > 1) {
    throw InputError(origin.location_of(documents[1]),
                     "a second YAML document starts here. Keep one config in a file.");
  }
  if (text.find('*') != std::string::npos)
    at_location({origin.source}, [&] { check_aliases(documents.front()); });
  return documents.front();
}

Settings::Map read_node(const YAML::Node& node, const std::string& key, const Origin& origin) {
  return Flattener(origin).flatten(key, node, origin.location_of(node));
}

Settings::Map read_document(const std::string& text, const std::string& prefix,
                            const Origin& origin) {
  return read_node(parse_document(text, origin), prefix, origin);
}

Settings::Map read_scalar(const std::string& text, const std::string& key, const Origin& origin) {
  return Flattener(origin).flatten(key, YAML::Node(text), {origin.source});
}

Settings::Map read_imported(const Imported& imported) {
  Settings::Map values;
  for (const ImportedValue& value : imported.values) {
    if (value.text.empty() || value.is_list) {
      values[value.key] = {value.text, value.is_list, value.where, true};
      continue;
    }
    const Origin origin{.source = value.where.source, .from_user = true};
    values.merge(Flattener(origin).flatten(value.key, YAML::Node(value.text), value.where));
  }
  return values;
}

void erase_section(Settings::Map& values, const std::string& section) {
  // The job's size and the facts of the site belong to no cluster preset.
  constexpr std::array<std::string_view, 6> kept{
      "cluster.devices",     "cluster.lifetime",       "cluster.storage_bandwidth",
      "cluster.device.mtbf", "cluster.power_overhead", "cluster.price_per_kwh"};
  std::erase_if(values, [&](const auto& entry) {
    return entry.first.starts_with(section + ".") && std::ranges::count(kept, entry.first) == 0;
  });
}

void apply_override(Settings::Map& values, const std::string& assignment) {
  const Origin origin{.source = "--set " + assignment, .from_user = true, .has_lines = false};
  const std::size_t equals = assignment.find('=');
  const std::string key = trimmed(assignment.substr(0, equals));
  const std::string value =
      equals == std::string::npos ? "" : trimmed(assignment.substr(equals + 1));
  if (key.empty() || value.empty()) {
    throw InputError(Location{origin.source}, "write KEY=VALUE, as in --set parallel.tp=8.");
  }
  const Key* known = find_key(key);
  const bool is_text =
      known != nullptr && (known->type.kind == Kind::text || known->type.kind == Kind::path);
  const bool is_yaml = !is_text && (value.starts_with('[') || value.starts_with('{'));
  apply_changes(values, key,
                is_yaml ? read_document(value, key, origin) : read_scalar(value, key, origin));
}

void apply_changes(Settings::Map& values, const std::string& key, Settings::Map changes) {
  // Naming a whole section replaces it. Otherwise the file's keys could hide the new preset.
  if (find_section(key) != nullptr && changes.contains(key + ".base")) erase_section(values, key);
  changes.merge(values);
  values = std::move(changes);
}

}  // namespace stepcast
