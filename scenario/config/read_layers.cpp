#include "scenario/config/read_layers.h"

#include <fmt/format.h>

#include <fmt/ranges.h>
#include <algorithm>
#include <cctype>

#include "core/lists.h"
#include "core/plain_text.h"
#include "core/suggestion.h"
#include "scenario/config/checks.h"
#include "scenario/config/layer_pattern.h"
#include "workload/layers/decoder.h"
#include "workload/layers/layer.h"

namespace stepcast {
namespace {

std::string key_of_type(std::string_view type, std::string_view key) {
  return fmt::format("model.layer_types.{}.{}", type, key);
}

double layer_value(const ValueType& type, std::string_view text) {
  if (type.kind == ValueType::Kind::flag) return parse_flag(text) ? 1 : 0;
  if (type.kind != ValueType::Kind::choice) return parse_magnitude(type.kind, text);
  const auto is_it = [&](const std::string& choice) { return same_name(choice, text); };
  return static_cast<double>(std::ranges::find_if(type.choices, is_it) - type.choices.begin());
}

/// What a layer needs in order to have this key, which belongs to a kind.
std::string kind_needed_for(const std::string& key, const std::string& prefix) {
  const LayerKind& kind = *std::ranges::find_if(all_layers(), [&](const LayerKind& each) {
    return std::ranges::count(each.keys, key, &Key::name) > 0;
  });
  if (!kind.implied_by.empty() && kind.implied_by != key)
    return fmt::format("{}{}", prefix, kind.implied_by);
  return fmt::format("`{}: {}`", name_of(kind.part), kind.name);
}

/// Reads one layer type, or with an empty `type` the model's plain keys.
class LayerReader final : public LayerConfig {
 public:
  LayerReader(Settings& settings, std::string type) : settings_(settings), type_(std::move(type)) {}

  [[nodiscard]] double number(std::string_view key) const override {
    if (const std::optional<double> found = value(key, declaration(key))) return *found;
    if (type_.empty()) settings_.require(full_name(key));
    throw settings_.error({"model.layer_pattern"},
                          fmt::format("the layer type {0} needs {1}. Give it under the type, or as "
                                      "model.{1} for all types.",
                                      type_, key));
  }

  [[nodiscard]] bool has(std::string_view key) const override {
    return find(key) != nullptr || defaults_.contains(key);
  }

  /// A type's defaults stay out of the resolved config, where they would hide the model's keys.
  void set_default(std::string_view key, double value) override {
    if (has(key)) return;
    defaults_.emplace(key, value);
    if (type_.empty() && declaration(key).presence != Presence::hidden_default)
      settings_.set("model." + std::string(key), layer_text(declaration(key).type, value));
  }

  [[nodiscard]] std::string full_name(std::string_view key) const override {
    return layer_key_name(settings_, {.name = type_}, key);
  }

  [[nodiscard]] InputError error(Names keys, const std::string& message) const override {
    const auto* const written = std::ranges::find_if(
        keys, [&](std::string_view key) { return settings_.is_from_user(full_name(key)); });
    return settings_.error({written == keys.end() ? "" : full_name(*written)}, message);
  }

  void require_divisor(std::string_view part, std::string_view whole,
                       std::string_view hint) const override {
    if ((*this)[whole] % (*this)[part] == 0) return;
    Settings shown = settings_;
    shown.set_default(full_name(part), std::to_string((*this)[part]));
    stepcast::require_divisor(shown, full_name(part), (*this)[whole], full_name(whole), hint);
  }

  /// The kind that `mixer` or `mlp` names, or else that a key implies, or else the usual one.
  [[nodiscard]] const LayerKind* kind_of(LayerPart part) const {
    if (const std::string_view key = name_of(part); has(key))
      return find_layer(declaration(key).type.choices.at((*this)[key]));
    for (const LayerKind& kind : all_layers()) {
      if (kind.part == part && !kind.implied_by.empty() && has(kind.implied_by)) return &kind;
    }
    return find_layer(part == LayerPart::mixer ? "attention" : "dense");
  }

  LayerSpec read(std::string name, const LayerKind* mlp) {
    LayerSpec spec{std::move(name), kind_of(LayerPart::mixer), mlp};
    if (spec.mixer == nullptr && mlp == nullptr) {
      throw error({"mixer", "mlp"}, fmt::format("{} and {} are both none. A layer needs one.",
                                                full_name("mixer"), full_name("mlp")));
    }
    const auto take = [&](const Key& key) {
      if (const std::optional<double> found = value(key.name, key)) spec.set(key.name, *found);
    };
    std::ranges::for_each(decoder_layer_keys(), take);
    for (const LayerKind* kind : spec.kinds()) {
      if (kind->resolve != nullptr) kind->resolve(*this);
    }
    for (const LayerKind* kind : spec.kinds()) {
      std::ranges::for_each(kind->keys, take);
      for (const std::string_view key : kind->borrowed_keys) take(declaration(key));
    }
    return spec;
  }

  /// Refuses the type's keys that belong to other kinds of layer.
  void check_own_keys(const LayerSpec& spec) const {
    for (const std::string& key : settings_.names_under("model.layer_types." + type_)) {
      if (find_layer_key(key) == nullptr || !has(key) || spec.takes(key)) continue;
      forbid(settings_, {key_of_type(type_, key)}, kind_needed_for(key, key_of_type(type_, "")));
    }
  }

 private:
  static const Key& declaration(std::string_view key) {
    const Key* declared = find_layer_key(key);
    if (declared == nullptr) declared = find_key("model." + std::string(key));
    if (declared == nullptr) throw std::logic_error("no layer has the key " + std::string(key));
    return *declared;
  }

  [[nodiscard]] std::optional<double> value(std::string_view key, const Key& declared) const {
    if (const Setting* given = find(key)) return layer_value(declared.type, given->text);
    if (const auto found = defaults_.find(key); found != defaults_.end()) return found->second;
    if (declared.fallback.empty()) return std::nullopt;
    return layer_value(declared.type, declared.fallback);
  }

  [[nodiscard]] const Setting* find(std::string_view key) const {
    const Setting* own = type_.empty() ? nullptr : settings_.find(key_of_type(type_, key));
    if (own == nullptr) return settings_.find("model." + std::string(key));
    return is_removable(declaration(key)) && parse_count(own->text) == 0 ? nullptr : own;
  }

  Settings& settings_;
  std::string type_;
  std::map<std::string, double, std::less<>> defaults_;
};

/// All layers are alike, except that `dense_layers` and `expert_layer_period` make some dense.
std::vector<LayerSpec> read_plain_layers(Settings& settings, Model& model) {
  model.layers = settings.count("model.layers");
  LayerReader reader(settings, "");
  model.specs = {reader.read("layer", reader.kind_of(LayerPart::mlp))};
  if (!model.has_experts()) return model.specs;

  model.specs[0].name = "expert-layer";
  settings.set_default("model.dense_layers", "0");
  settings.set_default("model.expert_layer_period", "1");
  const int dense = settings.count("model.dense_layers");
  const int period = settings.count("model.expert_layer_period");
  if (dense >= model.layers) {
    throw settings.error(
        {"model.dense_layers", "model.layers"},
        fmt::format(
            "model.dense_layers is {}, which leaves none of the {} layers with experts. Lower it.",
            dense, model.layers));
  }
  if (dense == 0 && (period == 1 || model.layers == 1)) return model.specs;
  model.specs.insert(model.specs.begin(), reader.read("layer", find_layer("dense")));
  model.pattern.assign(model.layers, 0);
  for (int layer = dense; layer < model.layers; layer += period) model.pattern[layer] = 1;
  return model.specs;
}

bool are_same_layer(const LayerSpec& a, const LayerSpec& b) {
  return a.mixer == b.mixer && a.mlp == b.mlp && a.values == b.values;
}

/// A type's name also names its module, in sharding plans and in `graph --module`.
void check_type_name(const Settings& settings, const std::string& name) {
  const auto is_plain = [](unsigned char c) {
    return std::isalnum(c) != 0 || c == '_' || c == '-';
  };
  if (std::ranges::all_of(name, is_plain) && name != "embedding" && name != "head") return;
  throw settings.error({"model.layer_pattern"},
                       fmt::format("a layer type is named '{}'. Use letters, digits, - and _, and "
                                   "neither embedding nor head.",
                                   excerpt(name)));
}

/// A model's key would reach only the types of its base that don't have their own, which is seldom
/// what is meant: a wider window would go to the layers that had none.
void refuse_hidden_keys(const Settings& settings, const std::string& type) {
  for (const std::string& name : settings.names_under("model.layer_types." + type)) {
    const std::string shared = "model." + name;
    if (!settings.is_from_user(shared)) continue;
    const Setting& own = settings.at(key_of_type(type, name));
    const bool is_of_a_base =
        own.where.source != settings.source() && !own.where.source.starts_with("--set");
    if (!is_of_a_base || own.text == "0" || settings.at(shared).where.source == own.where.source)
      continue;
    throw settings.error(
        {shared},
        fmt::format("{} is {}, but the base model's layer type {} has its own, {}. Set {} "
                    "instead, and likewise for each other type that is to change.",
                    shared, settings.text(shared), type, own.text, key_of_type(type, name)));
  }
}

/// Returns the specs of all types, those that the pattern leaves out included.
std::vector<LayerSpec> read_typed_layers(Settings& settings, const std::vector<std::string>& names,
                                         Model& model) {
  std::vector<LayerSpec> types;
  for (const std::string& name : names) {
    check_type_name(settings, name);
    if (!settings.is_from_user("model.layer_pattern")) refuse_hidden_keys(settings, name);
    LayerReader reader(settings, name);
    reader.check_own_keys(types.emplace_back(reader.read(name, reader.kind_of(LayerPart::mlp))));
  }
  const Setting& given = settings.at("model.layer_pattern");
  model.pattern = at_location(given.where, [&] { return parse_layer_pattern(given.text, names); });
  const auto spec_of = [&](const LayerSpec& type) {
    const auto equal = std::ranges::find_if(
        model.specs, [&](const LayerSpec& spec) { return are_same_layer(spec, type); });
    const auto index = static_cast<int>(equal - model.specs.begin());
    if (equal == model.specs.end()) model.specs.push_back(type);
    return index;
  };
  for (int& index : model.pattern) index = spec_of(types[index]);
  if (const std::string key = "model.mtp_layer_type"; settings.has(key)) {
    const auto named = std::ranges::find(names, settings.text(key));
    if (named == names.end()) {
      throw settings.error(
          {key}, fmt::format("{} is '{}', which is not in model.layer_types. Use {}.", key,
                             excerpt(settings.text(key)), one_of(names)));
    }
    if (model.mtp_layers > 0) model.mtp_spec = spec_of(types[named - names.begin()]);
  }
  settings.set_default("model.layers", std::to_string(model.pattern.size()));
  model.layers = settings.count("model.layers");
  if (model.layers < length(model.pattern)) {
    throw settings.error(
        {"model.layers", "model.layer_pattern"},
        fmt::format(
            "model.layers is {}, but model.layer_pattern lists {}. For a shorter model, also "
            "give a shorter pattern of the types {}.",
            model.layers, model.pattern.size(), fmt::join(names, ", ")));
  }
  require_multiple(settings, "model.layers", length(model.pattern),
                   "the number of layers in model.layer_pattern", "model.layer_pattern");
  return types;
}

}  // namespace

void read_layers(Settings& settings, Model& model) {
  const std::vector<std::string> names = settings.names_under("model.layer_types");
  if (names.empty())
    forbid(settings, {"model.layer_pattern", "model.mtp_layer_type"}, "model.layer_types");
  const std::vector<LayerSpec> types = names.empty() ? read_plain_layers(settings, model)
                                                     : read_typed_layers(settings, names, model);
  for (const Key& key : layer_keys()) {
    const auto takes_it = [&](const LayerSpec& type) {
      return type.has(key.name) || type.takes(key.name);
    };
    if (settings.has("model." + key.name) && std::ranges::none_of(types, takes_it))
      drop_unused_key(settings, "model." + key.name, kind_needed_for(key.name, "model."));
  }
  if (names.empty() && model.has_experts()) return;
  const auto has_experts = [](const LayerSpec& spec) { return spec.has("experts"); };
  for (const auto& [key, neutral] :
       {std::pair{"model.dense_layers", 0}, {"model.expert_layer_period", 1}}) {
    if (!names.empty() && settings.count_or(key, neutral) == neutral) {
      if (settings.has(key)) settings.erase(key);
    } else if (!settings.is_from_user(key) && std::ranges::all_of(model.specs, has_experts)) {
      throw settings.error(
          {"model.layer_pattern"},
          fmt::format("the base model has dense layers ({0} is {1}), but model.layer_pattern has "
                      "none. Give them a type with `experts: 0`, or set {0} to {2}.",
                      key, settings.text(key), neutral));
    } else {
      drop_unused_key(settings, key,
                      names.empty() ? "model.experts" : "plain keys, not model.layer_types");
    }
  }
}

void warn_of_unused_layer_keys(const Settings& settings, const Model& model,
                               std::vector<std::string>& warnings) {
  if (!settings.has("model.layer_pattern")) return;
  const std::vector<std::string> names = settings.names_under("model.layer_types");
  const std::vector<int> types = parse_layer_pattern(settings.text("model.layer_pattern"), names);
  std::map<std::string, const LayerSpec*> used;
  for (int layer = 0; layer < length(types); ++layer)
    used[names[types[layer]]] = &model.specs[model.pattern[layer]];
  if (settings.has("model.mtp_layer_type"))
    used.emplace(settings.text("model.mtp_layer_type"), &model.spec_of_mtp());
  std::vector<std::string> used_names;
  used_names.reserve(used.size());
  for (const auto& entry : used) used_names.push_back(entry.first);

  for (const std::string& name : names) {
    const auto is_from_user = [&](const Key& key) {
      return settings.is_from_user(key_of_type(name, key.name));
    };
    if (used.contains(name) || std::ranges::none_of(layer_keys(), is_from_user)) continue;
    warnings.push_back(fmt::format(
        "model.layer_types.{} has no effect, since model.layer_pattern doesn't name it.{}", name,
        did_you_mean(name, used_names)));
  }
  for (const Key& key : layer_keys()) {
    const auto takes_it = [&](const auto& type) {
      return type.second->takes(key.name) && !settings.has(key_of_type(type.first, key.name));
    };
    if (!settings.is_from_user("model." + key.name) || std::ranges::any_of(used, takes_it))
      continue;
    warnings.push_back(
        fmt::format("model.{0} has no effect, since every layer in model.layer_pattern has its own "
                    "or needs none. Set model.layer_types.NAME.{0}.",
                    key.name));
  }
}

std::string layer_key_name(const Settings& settings, const LayerSpec& spec, std::string_view key) {
  const std::string own = key_of_type(spec.name, key);
  const std::string shared = "model." + std::string(key);
  const bool is_own =
      settings.has(own) || (!settings.has(shared) && settings.has("model.layer_pattern"));
  return is_own ? own : shared;
}

std::string layer_text(const ValueType& type, double value) {
  if (type.kind == ValueType::Kind::flag) return value != 0 ? "true" : "false";
  if (type.kind == ValueType::Kind::choice) return type.choices.at(static_cast<int>(value));
  return fmt::to_string(value);
}

bool is_removable(const Key& key) {
  return key.type.kind == ValueType::Kind::count && key.type.min == "1";
}

void drop_unused_key(Settings& settings, const std::string& key, std::string_view needed) {
  if (settings.is_from_user(key)) forbid(settings, {key}, needed);
  if (settings.has(key)) settings.erase(key);
}

}  // namespace stepcast
