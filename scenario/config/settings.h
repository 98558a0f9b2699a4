#pragma once

#include <bitset>
#include <filesystem>
#include <initializer_list>
#include <map>
#include <memory>
#include <string>
#include <vector>

#include "core/error.h"
#include "scenario/config/schema.h"

namespace stepcast {

struct Model;

/// One key's value, as it was written, and where.
struct Setting {
  /// A list's items are joined by commas.
  std::string text;
  bool is_list = false;
  Location where;
  /// Whether it comes from the user's own file or flags, and not from a preset or a default.
  bool from_user = false;
  /// The folder that a relative path starts from.
  std::filesystem::path folder;

  [[nodiscard]] std::filesystem::path path() const { return folder / text; }
  /// A resolved config holds this, so that it finds the file from any folder.
  [[nodiscard]] std::string absolute_path() const {
    return std::filesystem::absolute(path()).lexically_normal().string();
  }
};

/// A config as a flat map of dotted keys to checked values. Copies share the values that it was
/// made with, so a study can try thousands of variations at little cost.
class Settings {
 public:
  using Map = std::map<std::string, Setting, std::less<>>;

  Settings() = default;
  Settings(std::string source, Map values);

  /// The config file's path, or an example's name.
  [[nodiscard]] const std::string& source() const { return source_; }
  [[nodiscard]] Map values() const;
  [[nodiscard]] bool has(std::string_view key) const { return find(key) != nullptr; }
  /// Whether the user or a preset sets the key. A default has no location.
  [[nodiscard]] bool is_given(std::string_view key) const {
    return has(key) && !at(key).where.source.empty();
  }

  [[nodiscard]] bool is_from_user(std::string_view key) const {
    return has(key) && at(key).from_user;
  }
  /// Whether the key has a value other than its declared default.
  [[nodiscard]] bool differs_from_default(std::string_view key) const {
    return has(key) && text(key) != find_key(key)->fallback;
  }
  /// Whether a choice has this value.
  [[nodiscard]] bool is(std::string_view key, std::string_view value) const {
    return has(key) && same_name(text(key), value);
  }

  /// Throws an InputError if the key is missing.
  [[nodiscard]] const Setting& at(std::string_view key) const;
  void require(std::string_view key) const { static_cast<void>(at(key)); }
  [[nodiscard]] const std::string& text(std::string_view key) const { return at(key).text; }
  [[nodiscard]] int count(std::string_view key) const;
  [[nodiscard]] int count_or(std::string_view key, int absent) const {
    return has(key) ? count(key) : absent;
  }
  /// For a key with a `Presence::hidden_default`.
  [[nodiscard]] std::string_view text_or_default(std::string_view key) const {
    return has(key) ? text(key) : find_key(key)->fallback;
  }
  [[nodiscard]] double number(std::string_view key) const;
  [[nodiscard]] bool flag(std::string_view key) const;
  template <class Enum>
  [[nodiscard]] Enum choice(std::string_view key) const {
    return from_name<Enum>(text(key)).value();
  }

  /// `owner`, with the value of each key that is bound to one of its members and has a value.
  /// Throws an InputError if a required one has none.
  template <class Owner>
  [[nodiscard]] Owner read(Owner owner = {}) const {
    static const std::vector<const Key*> keys = keys_bound_to(typeid(Owner));
    assign(keys, &owner);
    return owner;
  }
  /// The next parts of the keys that start with `prefix` and a dot, sorted: the user's names for
  /// a `*`.
  [[nodiscard]] std::vector<std::string> names_under(const std::string& prefix) const;
  /// Null if the key has no value.
  [[nodiscard]] const Setting* find(std::string_view key) const;

  void set(const std::string& key, std::string text);
  void replace(const std::string& key, Setting setting);
  void erase(std::string_view key);
  /// Returns `reader(path)` for the file that the key names, and makes the key's path absolute.
  template <class Read>
  auto read_named_file(const std::string& key, Read reader) {
    const Setting given = at(key);
    auto result = at_location(given.where, [&] { return reader(given.path()); });
    set(key, given.absolute_path());
    return result;
  }
  /// Sets the key unless it has a value.
  void set_default(const std::string& key, std::string text);

  /// An error at the place of the first of `keys` that the user wrote, or else at the file.
  [[nodiscard]] InputError error(std::initializer_list<std::string_view> keys,
                                 const std::string& message) const;

  /// Writes the config, or one section of it, with the keys of every base spelt out.
  [[nodiscard]] std::string to_yaml(const std::string& section = "") const;

  /// What `remember_model` has read, until a key that it depends on changes.
  [[nodiscard]] const Model* known_model() const { return model_.get(); }
  void set_known_model(std::shared_ptr<const Model> model) { model_ = std::move(model); }

 private:
  struct Shared;

  static std::vector<const Key*> keys_bound_to(const std::type_info& owner);
  void assign(const std::vector<const Key*>& keys, void* owner) const;

  std::string source_;
  std::shared_ptr<const Shared> shared_;
  /// The values that were set after construction. A Bloom filter of their keys spares most
  /// look-ups.
  Map changed_;
  std::bitset<1024> changed_bits_;
  std::shared_ptr<const Model> model_;
};

/// Reads a config file, or the example of that name, with its presets, the files that it names, and
/// overrides of the form KEY=VALUE. Fills in the keys' fixed defaults. Given the config's `text`,
/// `path` only names it in messages.
Settings load_settings(const std::string& path, const std::vector<std::string>& overrides = {},
                       const std::optional<std::string>& text = {});

/// Adds the bases and the defaults to keys that were read elsewhere, such as from a table's row.
Settings resolve_settings(const std::string& source, Settings::Map values);
/// Whether the key affects which presets and files `resolve_settings` brings in.
bool affects_resolution(std::string_view key);
/// Whether the key affects what `read_model` returns.
inline bool affects_model(std::string_view key) {
  return key.starts_with("model.") || key == "training.seq_len";
}

}  // namespace stepcast
