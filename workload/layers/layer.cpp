#include "workload/layers/layer.h"

#include <numeric>
#include <unordered_map>

#include "core/lists.h"
#include "workload/layers/decoder.h"

namespace stepcast {
namespace {

std::size_t index_of_layer_key(std::string_view name) {
  if (const Key* key = find_layer_key(name)) return key - layer_keys().data();
  throw std::logic_error("no kind of layer declares the key " + std::string(name));
}

}  // namespace

const LayerKind* find_layer(std::string_view name) {
  const auto found = std::ranges::find(all_layers(), name, &LayerKind::name);
  return found == all_layers().end() ? nullptr : &*found;
}

const Keys& layer_keys() {
  static const Keys keys = [] {
    Keys all = decoder_layer_keys();
    for (const LayerKind& kind : all_layers())
      all.insert(all.end(), kind.keys.begin(), kind.keys.end());
    return all;
  }();
  return keys;
}

const Key* find_layer_key(std::string_view name) {
  static const auto by_name = [] {
    std::unordered_map<std::string_view, const Key*> index;
    for (const Key& key : layer_keys()) {
      if (!index.emplace(key.name, &key).second)
        throw std::logic_error("two kinds of layer declare the key " + key.name);
    }
    return index;
  }();
  const auto found = by_name.find(name);
  return found == by_name.end() ? nullptr : found->second;
}

double LayerSpec::number(std::string_view key) const {
  const std::size_t index = index_of_layer_key(key);
  return values.empty() ? 0 : values[index];
}

void LayerSpec::set(std::string_view key, double value) {
  values.resize(layer_keys().size());
  values[index_of_layer_key(key)] = value;
}

std::vector<const LayerKind*> LayerSpec::kinds() const {
  std::vector<const LayerKind*> all;
  for (const LayerKind* kind : {mlp, mixer}) {
    for (; kind != nullptr; kind = find_layer(kind->extends)) all.insert(all.begin(), kind);
  }
  return all;
}

bool LayerSpec::takes(std::string_view key) const {
  const auto is_in = [&](const Keys& keys) {
    return std::ranges::count(keys, key, &Key::name) > 0;
  };
  return is_in(decoder_layer_keys()) || std::ranges::any_of(kinds(), [&](const LayerKind* kind) {
           return is_in(kind->keys) || contains(kind->borrowed_keys, key);
         });
}

int Model::max(std::string_view key) const {
  int largest = 0;
  for (const LayerSpec& spec : specs) largest = std::max(largest, spec[key]);
  return largest;
}

int Model::split_limit(Split axis) const {
  int limit = 0;
  for_each_divisibility(*this, [&](const LayerSpec& spec, const Divisibility& each) {
    if (each.axis == axis && each.rule != Divisibility::Rule::or_multiple)
      limit = std::gcd(limit, spec[each.key]);
  });
  return limit;
}

std::vector<int> token_units(const Model& model) {
  std::vector<int> units;
  for (const LayerSpec& spec : model.specs) {
    if (spec.mixer != nullptr && !spec.mixer->token_unit.empty() &&
        spec.has(spec.mixer->token_unit))
      units.push_back(spec[spec.mixer->token_unit]);
  }
  return units;
}

std::vector<std::string> layer_names(LayerPart part) {
  std::vector<std::string> names;
  for (const LayerKind& kind : all_layers()) {
    if (kind.part == part) names.emplace_back(kind.name);
  }
  names.emplace_back("none");
  return names;
}

int smallest_factor(int of) {
  for (int factor = 2; factor * factor <= of; ++factor) {
    if (of % factor == 0) return factor;
  }
  return of;
}

int ShrinkTarget::parts(std::initializer_list<const char*> dims) const {
  int all = 1;
  for (const char* name : dims) {
    if (planned_parts.contains(name)) all = std::lcm(all, planned_parts.at(name));
  }
  return all;
}

}  // namespace stepcast
