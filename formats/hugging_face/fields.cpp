#include "formats/hugging_face/fields.h"

#include <fmt/format.h>

#include "core/lists.h"
#include "core/plain_text.h"
#include "core/text.h"

namespace stepcast::hugging_face {

Fields::Fields(Json object, std::string_view text, std::string source, std::size_t start)
    : json_(std::move(object)), text_(text), source_(std::move(source)), start_(start) {
  if (!json_.is_object()) json_ = Json::object();
  for (const auto& [field, value] : json_.items()) {
    if (!value.empty() && value != false && value != 0 && value != Json("")) unread_.insert(field);
  }
}

Fields Fields::nested(const std::string& field) const {
  if (has(field) && !json_.at(field).is_object()) throw error(field, "but it must be an object.");
  return {value(field), text_, source_, text_.find('"' + field + '"')};
}

void Fields::complete(const Json& family) {
  for (const auto& [alias, field] : family.value("aliases", Json::object_t())) {
    if (json_.contains(alias)) json_[field.get<std::string>()] = value(alias);
  }
  flatten_rope();
  for (const auto& [field, fallback] : family.value("defaults", Json::object_t()))
    json_.emplace(field, fallback);
}

/// transformers 4 writes `rope_scaling`, and 5 `rope_parameters`, perhaps for each type of layer.
void Fields::flatten_rope() {
  Json rope = value("rope_scaling");
  if (const Json newer = value("rope_parameters"); rope.empty()) rope = newer;
  if (!rope.is_object()) return;
  for (const char* layers : {"full_attention", "compress"}) {
    if (rope.value(layers, Json()).is_object()) rope = Json(rope.at(layers));
  }
  if (rope.contains("type")) rope.emplace("rope_type", Json(rope.at("type")));
  if (json_.contains("original_max_position_embeddings"))
    rope.erase("original_max_position_embeddings");
  rope.erase("model_type");
  json_.update(rope);
}

bool Fields::has(const std::string& field) const {
  unread_.erase(field);
  return json_.contains(field) && !json_.at(field).is_null();
}

int Fields::size(const std::string& field, int min, int max) const {
  if (!has(field)) throw InputError(location_of(field), field + " is missing. Add it.");
  const Json& given = json_.at(field);
  if (given.is_number() && given >= min && given <= max && given == given.get<int>()) return given;
  throw error(field, fmt::format("but it must be a whole number from {} to {}.", min, max));
}

bool Fields::flag(const std::string& field, bool fallback) const {
  if (!has(field)) return fallback;
  if (!json_.at(field).is_boolean()) throw error(field, "but it must be true or false.");
  return json_.at(field);
}

double Fields::number(const std::string& field) const {
  if (!has(field)) return 0;
  if (!json_.at(field).is_number()) throw error(field, "but it must be a number.");
  return json_.at(field);
}

Json::array_t Fields::list(const std::string& field) const {
  if (!has(field)) return {};
  if (!json_.at(field).is_array()) throw error(field, "but it must be a list.");
  return json_.at(field);
}

void Fields::require_among(const std::string& field, const Json::array_t& values) const {
  if (!has(field) || contains(values, json_.at(field))) return;
  std::vector<std::string> names;
  names.reserve(values.size());
  for (const Json& each : values)
    names.push_back(each.is_string() ? each.get<std::string>() : each.dump());
  throw error(field, "which is not modelled. Only " + one_of(names) + " can be read.");
}

std::vector<std::string> Fields::unread() const { return {unread_.begin(), unread_.end()}; }

Location Fields::location_of(const std::string& field) const {
  const std::size_t at = text_.find('"' + field + '"', start_);
  return {source_, at == std::string::npos ? 0 : line_at(text_, at)};
}

InputError Fields::error(const std::string& field, const std::string& cause) const {
  return {location_of(field),
          fmt::format("{} is {}, {}", excerpt(field), excerpt(value(field).dump()), cause)};
}

}  // namespace stepcast::hugging_face
