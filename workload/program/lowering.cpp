#include "workload/program/lowering.h"

#include <utility>

#include "workload/program/module_stages.h"

namespace stepcast {

Lowering::Lowering(Job job)
    : job_(std::move(job)), modules_(build_sharded_modules(job_)), blocks_(job_, modules_) {}

Job lowered_part(Job job) {
  Layout& layout = job.layout;
  layout.schedule = with_same_blocks(layout.schedule);
  layout.virtual_stages = 1;
  layout.split_rule = SplitRule::even;
  layout.chunk_layers.clear();
  job.framework.pp_overlap = false;
  if (job.training.recompute_layers) job.training.recompute_layers = 1;
  return job;
}

}  // namespace stepcast
