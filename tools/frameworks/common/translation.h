#pragma once

// What the mappings from another framework's fields to config keys share.

#include <fmt/format.h>

#include "scenario/config/settings.h"
#include "tools/frameworks/common/fields.h"
#include "tools/frameworks/shell/invocation.h"
#include "workload/model.h"

namespace stepcast {

/// A file to import, and what the user says beside it.
struct ImportSource {
  std::string text;
  std::string path;
  shell::Invocation invocation;
  /// From `--set`. A batch for each device, for example, says nothing without their number.
  Settings::Map given;

  /// The words after `--`.
  [[nodiscard]] std::vector<std::string> arguments() const {
    return invocation.arguments.value_or(std::vector<std::string>());
  }
  /// The line of the first `mark`.
  [[nodiscard]] Location place_of(std::string_view mark) const;
};

/// The field that holds the launcher's count of ranks.
inline constexpr const char* ranks_field = "the number of ranks";

class Translation {
 public:
  explicit Translation(const ImportSource& from) : source(from), fields(from.path) {}

  const ImportSource& source;
  Fields fields;
  Imported config;

  /// `field` is the one to blame if the value is refused later.
  template <class Value>
  void set(const std::string& key, const Value& value, const std::string& field = "") {
    config.set({key, fmt::format("{}", value), fields.place(field)});
  }
  template <class Item>
  void set_list(const std::string& key, const std::vector<Item>& items, const std::string& field) {
    std::string text;
    for (const Item& item : items) text += fmt::format("{}{}", text.empty() ? "" : ", ", item);
    config.set({key, text, fields.place(field), true});
  }
  /// Sets each NAME=VALUE of a list with spaces between them as a key of this section.
  void set_all(const std::string& section, std::string_view pairs, const std::string& field);
  /// A degree of parallelism, which is left out if it is 1.
  void set_degree(const std::string& key, const std::string& field);
  /// Layer `first` and every `period`-th after it are the ones that are recomputed.
  void set_recomputed_layers(std::int64_t first, std::int64_t period, const std::string& field);

  void derive(const std::vector<std::string>& keys, const std::function<void()>& rule) {
    derive_keys(config, keys, {source.path}, rule);
  }
  void unmodelled(std::string what) { config.unmodelled.push_back(std::move(what)); }
  [[nodiscard]] bool is_mapped_as(std::string_view key, std::string_view text) const {
    return config.find(key) != nullptr && config.find(key)->text == text;
  }

  [[nodiscard]] bool has_cluster() const {
    return source.given.contains("cluster.base") || source.given.contains("cluster.device.memory");
  }

  // These throw Undetermined if neither the file nor the user tells.

  /// `implied` is the count that the file's other settings give, or 0.
  std::int64_t devices(std::int64_t implied = 0);
  /// The model as far as it is mapped, with the user's changes.
  const Model& model();
  [[nodiscard]] Settings cluster() const;

  /// `whole` / `parts`. Throws an InputError at the field unless that is a whole number.
  [[nodiscard]] std::int64_t divided(std::int64_t whole, std::int64_t parts,
                                     const std::string& field, std::string_view what) const;

  /// Adds the key comments, and names the fields that weren't read.
  Imported finish(std::string_view costly, std::string_view harmless) &&;

 private:
  void add_comments(Imported& to) const;

  std::optional<Model> model_;
};

/// Throws an InputError for a product that no count can be.
std::int64_t product_of(std::initializer_list<std::int64_t> factors);

}  // namespace stepcast
