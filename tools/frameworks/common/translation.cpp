#include "tools/frameworks/common/translation.h"

#include "core/integers.h"
#include "core/plain_text.h"
#include "core/quantity.h"
#include "core/text.h"
#include "scenario/config/document.h"
#include "tools/frameworks/common/model_match.h"

namespace stepcast {
namespace {

bool names_a_model(const std::string& key) { return key == "model.base" || key == "model.family"; }

Settings::Map section_in(Settings::Map values, std::string_view prefix) {
  std::erase_if(values, [&](const auto& entry) { return !entry.first.starts_with(prefix); });
  return values;
}

}  // namespace

Location ImportSource::place_of(std::string_view mark) const {
  return {path, line_at(text, text.find(mark))};
}

std::int64_t product_of(std::initializer_list<std::int64_t> factors) {
  std::int64_t product = 1;
  for (const std::int64_t factor : factors) product = checked_multiply(product, factor);
  return product;
}

void Translation::set_all(const std::string& section, std::string_view pairs,
                          const std::string& field) {
  for (const auto& [name, value] : pairs_in(pairs))
    set(fmt::format("{}.{}", section, name), value, field);
}

void Translation::set_degree(const std::string& key, const std::string& field) {
  derive({key}, [&] {
    if (const std::int64_t degree = fields.count(field, 1, 0); degree > 1) set(key, degree, field);
  });
}

void Translation::set_recomputed_layers(std::int64_t first, std::int64_t period,
                                        const std::string& field) {
  if (period <= 1) return;
  derive({"training.recomputed_layer_ids"}, [&] {
    std::vector<std::int64_t> layers;
    for (std::int64_t layer = first; layer < model().layers; layer += period)
      layers.push_back(layer);
    if (layers.empty()) return set("training.recompute", "none", field);
    set_list("training.recomputed_layer_ids", layers, field);
  });
}

std::int64_t Translation::devices(std::int64_t implied) {
  if (const auto given = source.given.find("cluster.devices"); given != source.given.end())
    return parse_count(given->second.text);
  const auto launched = fields.all().find(ranks_field);
  const bool has_launcher = launched != fields.all().end();
  if (has_launcher && launched->second.uncertainty.empty()) return fields.count(ranks_field, 1);
  if (implied > 0) return implied;
  throw Undetermined(fmt::format(
      "{}. Give --set cluster.devices=N to `import`",
      has_launcher ? launched->second.uncertainty : "the file doesn't give the number of devices"));
}

const Model& Translation::model() {
  if (model_) return *model_;
  Imported so_far = config;
  add_comments(so_far);
  Settings::Map values = section_in(read_imported(so_far), "model.");
  if (source.given.contains("model.base")) values.clear();
  for (const auto& [key, setting] : section_in(source.given, "model.")) values[key] = setting;
  if (values.empty() ||
      std::ranges::any_of(values, [](const auto& entry) { return entry.second.text.empty(); }))
    throw Undetermined("it depends on the model. Give --set model=NAME to `import`");
  return model_.emplace(model_in(source.path, std::move(values)));
}

Settings Translation::cluster() const {
  if (!has_cluster())
    throw Undetermined("it depends on the cluster. Give --set cluster=NAME to `import`");
  return resolve_settings(source.path, section_in(source.given, "cluster."));
}

std::int64_t Translation::divided(std::int64_t whole, std::int64_t parts, const std::string& field,
                                  std::string_view what) const {
  if (whole >= parts && whole % parts == 0) return whole / parts;
  throw fields.error(
      field, fmt::format("but {} {} can't be divided into {} equal parts.", whole, what, parts));
}

void Translation::add_comments(Imported& to) const {
  const std::vector<ImportedValue> comments = commented_keys(source.text, source.path);
  if (std::ranges::any_of(comments, names_a_model, &ImportedValue::key)) {
    std::erase_if(to.values,
                  [](const ImportedValue& value) { return value.key.starts_with("model."); });
    std::erase_if(to.undetermined,
                  [](const std::string& remark) { return remark.starts_with("model."); });
  }
  for (const ImportedValue& value : comments) to.set(value);
}

Imported Translation::finish(std::string_view costly, std::string_view harmless) && {
  add_comments(config);
  fields.remove(ranks_field);
  fields.report_unread(costly, harmless, config);
  return std::move(config);
}

}  // namespace stepcast
