#include "workload/job.h"

#include <string_view>

namespace stepcast {

Mesh Layout::mesh() const {
  const auto size_of = [&](std::string_view name) {
    return name == "dp" ? dp : name == "tp" ? tp : name == "pp" ? pp : sp;
  };
  std::vector<Mesh::NamedSize> axes;
  axes.reserve(order.size());
  for (const std::string& name : order) axes.push_back({name, size_of(name)});
  Mesh grid(std::move(axes));
  if (expert_tp > 0) {
    grid.overlay({"expert_tp", expert_tp}, 1);
    grid.overlay({"ep", ep}, expert_tp);
    grid.overlay({"expert_dp", dp * tp * sp / (expert_tp * ep)}, expert_tp * ep);
  } else if (ep > 1) {
    const int stride = grid.stride(grid.axis("dp"));
    grid.overlay({"ep", ep}, stride);
    grid.overlay({"expert_dp", dp / ep}, stride * ep);
  }
  if (zero_group > 0) {
    const int stride = grid.stride(grid.axis("dp"));
    grid.overlay({"dp_shard", zero_group / sp}, stride);
    grid.overlay({"dp_replica", dp * sp / zero_group}, stride * (zero_group / sp));
  }
  if (zero_group > 0 && expert_tp > 0) {
    const int replicas = dp * sp / zero_group;
    const int shards = grid.size(grid.axis("expert_dp")) / replicas;
    grid.overlay({"expert_shard", shards}, expert_tp * ep);
    grid.overlay({"expert_replica", replicas}, expert_tp * ep * shards);
  }
  if (ulysses_degree > 1) grid.factor("sp", {"sp_heads", ulysses_degree}, "sp_ring");
  return grid;
}

Job Job::unsharded() const {
  Job whole = *this;
  whole.layout = {};
  whole.framework.vocab_multiple *= layout.tp;
  whole.training.micro_batch = training.global_batch;
  whole.training.recompute = Recompute::none;
  whole.training.retention_rules.clear();
  return whole;
}

}  // namespace stepcast
