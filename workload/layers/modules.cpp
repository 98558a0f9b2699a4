#include "workload/layers/modules.h"

#include <algorithm>

#include "core/lists.h"
#include "workload/job.h"

namespace stepcast {

ModuleTable::ModuleTable(const Job& job) {
  const Model& model = job.model;
  const auto add = [&](ModuleRole role, std::string_view name) {
    entries_.push_back({role, std::string(name), size(), size()});
  };
  add(ModuleRole::embedding, "embedding");
  for (const LayerSpec& spec : model.specs) add(ModuleRole::layer, spec.name);
  add(ModuleRole::head, "head");

  by_position_.resize(model.layers + 2);
  for (int layer = 0; layer < model.layers; ++layer)
    by_position_[layer + 1] = 1 + model.spec_index(layer);
  by_position_.back() = size() - 1;

  if (model.mtp_spec)
    entries_[1 + *model.mtp_spec].is_used = contains(by_position_, 1 + *model.mtp_spec);
  const auto add_kept_variant = [&](ModuleId id) {
    entries_[id].kept = size();
    Entry& variant = entries_.emplace_back(entries_[id]);
    variant.policy = 1;
    variant.is_used = variant.is_used && job.training.recompute_layers.has_value();
  };
  // Of the head and the embedding, only the layers inside them are ever recomputed.
  for (ModuleId id = 1; id < head() + (model.mtp_layers > 0 ? 1 : 0); ++id) add_kept_variant(id);
  if (job.training.images > 0) add_kept_variant(embedding());
}

std::vector<ModuleId> ModuleTable::ids() const {
  std::vector<ModuleId> all;
  for (ModuleId id = 0; id < size(); ++id) {
    if (entries_[id].is_used) all.push_back(id);
  }
  return all;
}

std::vector<ModuleId> ModuleTable::base_ids() const {
  std::vector<ModuleId> all = ids();
  std::erase_if(all, [&](ModuleId id) { return base(id) != id; });
  return all;
}

std::vector<std::string> ModuleTable::names() const {
  std::vector<std::string> all;
  for (const ModuleId id : base_ids()) all.push_back(name(id));
  return all;
}

int ModuleTable::copies(ModuleId id) const {
  return static_cast<int>(
      std::ranges::count_if(by_position_, [&](ModuleId each) { return base(each) == id; }));
}

const LayerSpec& ModuleTable::spec(ModuleId id, const Model& model) const {
  static const LayerSpec no_layer;
  if (role(id) == ModuleRole::layer) return model.specs[base(id) - 1];
  return role(id) == ModuleRole::head && model.mtp_layers > 0 ? model.spec_of_mtp() : no_layer;
}

ModuleId ModuleTable::add_entry_at(int position) {
  const ModuleId id = size();
  entries_.emplace_back(entries_[base_at(position)]).kept = id;
  return by_position_[position] = id;
}

ModuleId Modules::add_variant_at(int position) {
  graphs_.push_back(graphs_[base_at(position)]);
  return add_entry_at(position);
}

}  // namespace stepcast
