#include "workload/layers/modules.h"

#include "workload/models/transformer.h"
#include "workload/plan/apply.h"

namespace stepcast {

ModuleTable::ModuleTable(const Job& job) : entries_(module_kinds.size()) {
  const auto use = [&](ModuleKind kind) {
    const ModuleRole role = kind == embedding_module ? ModuleRole::embedding
                            : is_head(kind)          ? ModuleRole::head
                                                     : ModuleRole::layer;
    const ModuleKind kept = kept_variant(kind, job.model);
    entries_[kept] = {role, block_name(kind), planned_module(kind), kept,
                      job.training.recompute_layers.has_value()};
    entries_[kind] = entries_[kept];
    entries_[kind].is_used = true;
    return kind;
  };
  for (int position = 0; position < job.model.layers + 2; ++position)
    by_position_.push_back(use(module_at(position, job.model)));
  if (!job.model.sheets || !job.conventions.reshards_on_arrival) return;
  by_position_[1] = use(first_layer_module);
  by_position_[job.model.layers] = use(last_layer_module);
  entries_[first_layer_module].base = entries_[last_layer_module].base = module_at(1, job.model);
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

}  // namespace stepcast
