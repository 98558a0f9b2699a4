#include "scenario/config/document.h"

#include <fmt/format.h>
#include <yaml-cpp/yaml.h>

#include "scenario/config/schema.h"

namespace stepcast {
namespace {

using Kind = ValueType::Kind;

std::string last_part(std::string_view key) { return std::string(key.substr(key.rfind('.') + 1)); }

std::string nearest_key(const std::string& unknown) {
  std::vector<std::string> known{"sweep", "search", "compare"};
  for (const Section& section : config_sections())
    known.push_back(std::string(section.name) + ".base");
  for (const Key& key : config_keys()) {
    for (std::size_t end = 0; end != std::string::npos;) {
      end = key.name.find('.', end + 1);
      known.emplace_back(key.name.substr(0, end));
    }
  }
  // A key in the wrong section is likelier than a misspelling that spells another key.
  std::vector<std::string> same_ending = known;
  std::erase_if(same_ending, [&](const std::string& key) {
    return !same_name(last_part(key), last_part(unknown));
  });
  return nearest(unknown, same_ending.empty() ? known : same_ending);
}

class Flattener {
 public:
  explicit Flattener(const Origin& origin) : origin_(origin) {}

  [[nodiscard]] Location place(const YAML::Mark& mark) const {
    return {origin_.source, origin_.has_lines ? mark.line + 1 : 0};
  }

  /// It descends only where the schema does, so aliases can't make it run long.
  void read(const std::string& key, const YAML::Node& node, const Location& where) {
    // Other commands read these.
    if (key == "sweep" || key == "search" || key == "compare") return;
    if (key == "parallel.cp") return read("parallel.sp", node, where);
    if (const Key* known = find_key(key)) return read_value(*known, node, where);

    const bool is_base =
        key.ends_with(".base") && find_section(key.substr(0, key.rfind('.'))) != nullptr;
    if (is_base && node.IsScalar()) return add(key, {trimmed(node.Scalar()), false, where});
    if (is_base) throw InputError(where, key + " must be a preset's name or a file's path.");
    if (!key.empty() && !is_key_prefix(key)) {
      throw InputError(
          where, fmt::format("{} is not a known key. Did you mean {}?", key, nearest_key(key)));
    }
    if (node.IsScalar() && find_section(key) != nullptr) return read(key + ".base", node, where);
    read_mapping(key, node, where);
  }

  Settings::Map take() && { return std::move(values_); }

 private:
  void read_mapping(const std::string& prefix, const YAML::Node& node, const Location& where) {
    if (node.IsNull()) return;  // All its keys may be commented out.
    if (!node.IsMap()) {
      const std::string name = prefix.empty() ? "the config" : prefix;
      throw InputError(where,
                       fmt::format("{} is {}, but it must be `key: value` pairs, each with a "
                                   "space after its colon.",
                                   name, node.IsScalar() ? "plain text" : "a list"));
    }
    if (node["model_type"] || node["architectures"]) {
      throw InputError(where,
                       "this is a Hugging Face config, and reading those is not built yet. Write "
                       "its sizes under `model:`.");
    }
    for (const auto& entry : node) {
      const std::string name = trimmed(entry.first.Scalar());
      const Location at = place(entry.first.Mark());
      if (name.empty()) throw InputError(at, "a key is empty or is not plain text. Name it.");
      read(prefix.empty() ? name : fmt::format("{}.{}", prefix, name), entry.second, at);
    }
  }

  void read_value(const Key& key, const YAML::Node& node, const Location& where) {
    const std::string name(key.name);
    if (node.IsNull())
      throw InputError(where, name + " has no value. Give one, or remove the key.");
    if (node.IsSequence() && key.type.kind == Kind::list) return add(name, list(name, node, where));
    const std::string text = node.IsScalar() ? node.Scalar() : "[...]";
    if (!node.IsScalar() && key.type.kind != Kind::planned) {
      throw InputError(where, fmt::format("{} is {}, but it takes a single value.", name,
                                          node.IsMap() ? "a mapping" : "a list"));
    }
    const std::string value = key.type.kind == Kind::text ? text : trimmed(text);
    at_location(where, [&] { check_value(key, value); });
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

  void add(const std::string& key, Setting setting) {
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

Settings::Map read_document(const std::string& text, const std::string& prefix,
                            const Origin& origin) {
  Flattener flattener(origin);
  std::vector<YAML::Node> documents;
  try {
    documents = YAML::LoadAll(text);
  } catch (const YAML::Exception& error) {
    throw InputError(
        flattener.place(error.mark),
        fmt::format("this is not valid YAML or JSON: {}. Check the brackets, quotes and "
                    "indentation (spaces, not tabs) here and just above.",
                    error.msg));
  }
  std::erase_if(documents, [](const YAML::Node& document) { return document.IsNull(); });
  if (documents.empty()) {
    throw InputError(Location{origin.source},
                     "it holds no keys. See `stepcast presets` for examples.");
  }
  if (documents.size() > 1) {
    throw InputError(flattener.place(documents[1].Mark()),
                     "a second YAML document starts here. Keep one config in a file.");
  }
  flattener.read(prefix, documents.front(), flattener.place(documents.front().Mark()));
  return std::move(flattener).take();
}

Settings::Map read_scalar(const std::string& text, const std::string& key, const Origin& origin) {
  Flattener flattener(origin);
  flattener.read(key, YAML::Node(text), {origin.source});
  return std::move(flattener).take();
}

}  // namespace stepcast
