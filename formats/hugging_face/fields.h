#pragma once

#include <nlohmann/json.hpp>
#include <set>
#include <string>
#include <vector>

#include "core/error.h"

namespace stepcast::hugging_face {

using Json = nlohmann::json;

/// One object of a `config.json`. Its errors name the field and its line. It remembers which fields
/// were asked for, so that the others can be checked. A null field counts as absent.
class Fields {
 public:
  /// `text` is the whole file, which must outlive this, and the object begins near `start` in it.
  Fields(Json object, std::string_view text, std::string source, std::size_t start = 0);

  /// The object in this field, or an empty one.
  [[nodiscard]] Fields nested(const std::string& field) const;
  /// Takes a family's `aliases` and `defaults`, and moves RoPE's fields to the top level.
  void complete(const Json& family);
  void set(const std::string& field, Json value) { json_[field] = std::move(value); }

  [[nodiscard]] bool has(const std::string& field) const;
  /// Null if it is absent.
  [[nodiscard]] Json value(const std::string& field) const {
    return has(field) ? json_.at(field) : Json();
  }
  [[nodiscard]] bool is(const std::string& field, const char* text) const {
    return value(field) == text;
  }
  [[nodiscard]] int size(const std::string& field, int min = 1, int max = 1 << 30) const;
  [[nodiscard]] bool flag(const std::string& field, bool fallback = false) const;
  /// 0 if it is absent.
  [[nodiscard]] double number(const std::string& field) const;
  /// Empty if it is absent.
  [[nodiscard]] Json::array_t list(const std::string& field) const;
  void require_among(const std::string& field, const Json::array_t& values) const;

  /// The file's own fields that nothing has asked for, and that are not false, 0 or empty.
  [[nodiscard]] std::vector<std::string> unread() const;
  [[nodiscard]] Location location_of(const std::string& field) const;
  /// "FIELD is VALUE, " and then `cause`.
  [[nodiscard]] InputError error(const std::string& field, const std::string& cause) const;

 private:
  void flatten_rope();

  Json json_;
  std::string_view text_;
  std::string source_;
  std::size_t start_;
  mutable std::set<std::string> unread_;
};

}  // namespace stepcast::hugging_face
