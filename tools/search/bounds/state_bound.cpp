#include "tools/search/bounds/state_bound.h"

#include "workload/program/lowering.h"
#include "workload/program/module_stages.h"

namespace stepcast {

ModelState::ModelState(Job on_one_device) {
  Job& job = on_one_device;
  const Modules alone = build_sharded_modules(job);
  job.layout.dp = 2;
  const Modules replica = build_sharded_modules(job);
  modules_.resize(alone.size());
  for (const ModuleId id : alone.base_ids()) {
    const MemoryUse whole = device_resident_memory(job, alone[id], id != alone.head());
    const MemoryUse part = device_resident_memory(job, replica[id], id != alone.head());
    State& state = modules_[id];
    for (const MemoryKind kind :
         {MemoryKind::weights, MemoryKind::gradients, MemoryKind::optimizer})
      (part[kind] < whole[kind] ? state.sharded : state.replicated) += whole[kind];
    whole_.replicated += state.replicated * alone.copies(id);
    whole_.sharded += state.sharded * alone.copies(id);
  }
}

Bytes ModelState::share_of(const State& state, const Degrees& degrees) {
  const int shards = degrees.zero_group > 0 ? degrees.zero_group : degrees.dp * degrees.sp;
  return Bytes(state.replicated.count() / std::max(degrees.tp, degrees.ep * degrees.expert_tp) +
               state.sharded.count() / (shards * degrees.tp));
}

const ModelState& StateBound::model_of(const Job& job) {
  const Layout& layout = job.layout;
  // Jobs that differ only in what is reset here have the same state, and share their lowerings.
  Job single = lowered_part(job);
  single.layout = {.zero = layout.zero, .expert_tp = std::min(1, layout.expert_tp)};
  single.training.micro_batch = single.training.global_batch = 1;
  single.training.recompute = Recompute::none;
  single.training.recompute_layers.reset();
  single.training.expert_load = single.training.load_of_others = 1;
  single.framework.bucket_size = 0;

  const std::scoped_lock lock(mutex_);
  const auto known = std::ranges::find(known_, single, &std::pair<Job, ModelState>::first);
  return known != known_.end() ? known->second
                               : known_.emplace_back(single, ModelState(single)).second;
}

}  // namespace stepcast
