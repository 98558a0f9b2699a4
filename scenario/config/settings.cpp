#include "scenario/config/settings.h"

#include <fmt/format.h>
#include <yaml-cpp/yaml.h>

#include <bit>

#include "core/lists.h"

namespace stepcast {

namespace {

std::size_t hash_of(std::string_view key) { return std::hash<std::string_view>()(key); }

}  // namespace

struct Settings::Shared {
  struct Slot {
    std::size_t hash = 0;
    const Map::value_type* entry = nullptr;
  };

  /// The slot that holds the key, or else the empty one in which it belongs.
  [[nodiscard]] std::size_t slot_of(std::string_view key, std::size_t hash) const {
    for (std::size_t place = hash;; ++place) {
      const Slot& slot = index[place &= index.size() - 1];
      if (slot.entry == nullptr || (slot.hash == hash && slot.entry->first == key)) return place;
    }
  }

  Map values;
  /// Points into `values`. Open addressing lets the Bloom filter's hash serve here too.
  std::vector<Slot> index;
};

Settings::Settings(std::string source, Map values) : source_(std::move(source)) {
  auto shared = std::make_shared<Shared>(Shared{std::move(values)});
  shared->index.resize(std::bit_ceil(2 * shared->values.size() + 1));
  for (const Map::value_type& entry : shared->values) {
    const std::size_t hash = hash_of(entry.first);
    shared->index[shared->slot_of(entry.first, hash)] = {hash, &entry};
  }
  shared_ = std::move(shared);
}

Settings::Map Settings::values() const {
  Map all = changed_;
  if (shared_) all.insert(shared_->values.begin(), shared_->values.end());
  return all;
}

const Setting* Settings::find(std::string_view key) const {
  const std::size_t hash = hash_of(key);
  if (changed_bits_[hash % changed_bits_.size()]) {
    if (const auto found = changed_.find(key); found != changed_.end()) return &found->second;
  }
  if (!shared_) return nullptr;
  const Map::value_type* entry = shared_->index[shared_->slot_of(key, hash)].entry;
  return entry != nullptr ? &entry->second : nullptr;
}

const Setting& Settings::at(std::string_view key) const {
  if (const Setting* found = find(key)) return *found;

  // Point at the section that should hold it, if the user wrote any of that.
  const std::string_view section = key.substr(0, key.find('.'));
  Location where{source_};
  for (const auto& [name, setting] : values()) {
    const bool earlier = where.line == 0 || setting.where.line < where.line;
    if (name.starts_with(section) && setting.where.source == source_ && earlier)
      where = setting.where;
  }
  const Section* known = find_section(section);
  const bool has_presets = known != nullptr && !known->presets.empty();
  throw InputError(where,
                   fmt::format("{} is missing. Add it under `{}:`{}.", key, section,
                               has_presets ? ", or start from one of `stepcast presets`" : ""));
}

int Settings::count(std::string_view key) const { return static_cast<int>(parse_count(text(key))); }

double Settings::number(std::string_view key) const { return parse_number(text(key)); }

bool Settings::flag(std::string_view key) const { return parse_flag(text(key)); }

std::vector<const Key*> Settings::keys_bound_to(const std::type_info& owner) {
  std::vector<const Key*> keys;
  for (const Key& key : config_keys()) {
    if (key.is_bound_to(owner)) keys.push_back(&key);
  }
  return keys;
}

void Settings::assign(const std::vector<const Key*>& keys, void* owner) const {
  for (const Key* key : keys) {
    const Setting* given = key->presence == Presence::required ? &at(key->name) : find(key->name);
    if (given != nullptr || !key->fallback.empty())
      key->member.assign(owner, key->type.kind, given != nullptr ? given->text : key->fallback);
  }
}

std::vector<std::string> Settings::names_under(const std::string& prefix) const {
  std::vector<std::string> names;
  const std::string start = prefix + ".";
  for (const Map* map : {&changed_, shared_ ? &shared_->values : &changed_}) {
    for (auto at = map->lower_bound(start); at != map->end() && at->first.starts_with(start); ++at)
      names.push_back(split(at->first.substr(start.size()), ".").at(0));
  }
  sort_unique(names);
  return names;
}

void Settings::set(const std::string& key, std::string text) {
  replace(key, {.text = std::move(text)});
}

void Settings::replace(const std::string& key, Setting setting) {
  if (affects_model(key)) model_.reset();
  changed_.insert_or_assign(key, std::move(setting));
  changed_bits_.set(hash_of(key) % changed_bits_.size());
}

void Settings::erase(std::string_view key) {
  Map rest = values();
  if (rest.erase(std::string(key)) > 0) *this = Settings(source_, std::move(rest));
}

void Settings::set_default(const std::string& key, std::string text) {
  if (!has(key)) set(key, std::move(text));
}

InputError Settings::error(std::initializer_list<std::string_view> keys,
                           const std::string& message) const {
  for (const std::string_view key : keys) {
    if (is_from_user(key)) return {at(key).where, message};
  }
  return {Location{source_}, message};
}

std::string Settings::to_yaml(const std::string& section) const {
  YAML::Node root(YAML::NodeType::Map);
  // Keys that share a declaration stay in the order of their names.
  std::multimap<const Key*, Map::value_type> ordered;
  for (const Map::value_type& entry : values()) {
    if (const Key* key = find_key(entry.first)) ordered.emplace(key, entry);
  }
  for (const auto& [key, entry] : ordered) {
    const auto& [name, setting] = entry;
    YAML::Node node = root;
    for (const std::string& part : split(name, ".")) node.reset(node[part]);
    if (setting.is_list) {
      node = split(setting.text, ",");
      node.SetStyle(YAML::EmitterStyle::Flow);
    } else if (key->type.kind == ValueType::Kind::records ||
               key->type.kind == ValueType::Kind::tree) {
      node = YAML::Load(setting.text);
    } else if (key->type.kind == ValueType::Kind::mapping) {
      if (!node.IsMap()) node = YAML::Node(YAML::NodeType::Map);
    } else {
      node = setting.text;
    }
  }
  return YAML::Dump(section.empty() ? root : root[section]) + "\n";
}

}  // namespace stepcast
