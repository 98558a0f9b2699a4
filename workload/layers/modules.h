#pragma once

// A model is a chain of positions: 0 is the embedding, 1 to `layers` are the layers, and the last
// is the head. Each position runs a module, and positions with equal layer specs share one.

#include <string>
#include <vector>

#include "workload/graph/graph.h"

namespace stepcast {

struct Job;
struct LayerSpec;
struct Model;

/// An index into a ModuleTable.
using ModuleId = int;

/// The head includes the multi-token prediction layers.
enum class ModuleRole : std::uint8_t { embedding, layer, head };
template <>
inline constexpr auto enum_names<ModuleRole> = std::array{"embedding", "layer", "head"};

/// Which modules a job has, without their graphs. The model's own come first: the embedding, one
/// for each layer spec, and the head. Their `kept` variants follow. These ids depend on the model
/// alone, so a table made for one layout or recomputation serves all others.
class ModuleTable {
 public:
  ModuleTable() = default;
  explicit ModuleTable(const Job& job);

  [[nodiscard]] int size() const { return length(entries_); }
  /// Those that the job uses: `kept` variants only with `training.recompute_layers`.
  [[nodiscard]] std::vector<ModuleId> ids() const;
  /// Without the variants.
  [[nodiscard]] std::vector<ModuleId> base_ids() const;
  /// Of those.
  [[nodiscard]] std::vector<std::string> names() const;
  [[nodiscard]] ModuleId embedding() const { return by_position_.front(); }
  [[nodiscard]] ModuleId head() const { return by_position_.back(); }

  [[nodiscard]] ModuleRole role(ModuleId id) const { return entries_[id].role; }
  /// "embedding", "head", "layer", "expert-layer", or a name from `model.layer_types`.
  [[nodiscard]] const std::string& name(ModuleId id) const { return entries_[id].name; }
  /// The module that this one is a variant of, or else itself.
  [[nodiscard]] ModuleId base(ModuleId id) const { return entries_[id].base; }
  /// Its variant that is not recomputed, or else itself.
  [[nodiscard]] ModuleId kept(ModuleId id) const { return entries_[id].kept; }
  /// Its activation policy, as an index into `activation_policies`.
  [[nodiscard]] int policy(ModuleId id) const { return entries_[id].policy; }
  /// Of its layers. A module without layers has a spec without a mixer and an MLP.
  [[nodiscard]] const LayerSpec& spec(ModuleId id, const Model& model) const;

  [[nodiscard]] int positions() const { return length(by_position_); }
  /// How many positions run this module or a variant of it.
  [[nodiscard]] int copies(ModuleId id) const;
  /// Never a variant.
  [[nodiscard]] ModuleId base_at(int position) const { return base(by_position_[position]); }
  /// What runs there, if the position is recomputed or else if it keeps its activations.
  [[nodiscard]] ModuleId variant_at(int position, bool keeps) const {
    return keeps ? kept(by_position_[position]) : by_position_[position];
  }

 protected:
  ModuleId add_entry_at(int position);

 private:
  struct Entry {
    ModuleRole role = ModuleRole::layer;
    std::string name;
    ModuleId base = 0;
    ModuleId kept = 0;
    int policy = 0;
    bool is_used = true;
  };

  std::vector<Entry> entries_;
  std::vector<ModuleId> by_position_;
};

/// The table with each module's graph.
class Modules : public ModuleTable {
 public:
  Modules() = default;
  explicit Modules(const Job& job) : ModuleTable(job), graphs_(size()) {}

  /// From now on, this position runs a copy of its module, which a pass may then change.
  ModuleId add_variant_at(int position);

  const Graph& operator[](ModuleId id) const { return graphs_[id]; }
  Graph& operator[](ModuleId id) { return graphs_[id]; }
  [[nodiscard]] auto begin() const { return graphs_.begin(); }
  [[nodiscard]] auto end() const { return graphs_.end(); }
  auto begin() { return graphs_.begin(); }
  auto end() { return graphs_.end(); }

 private:
  std::vector<Graph> graphs_;
};

}  // namespace stepcast
