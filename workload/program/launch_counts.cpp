#include "workload/program/launch_counts.h"

namespace stepcast {

void LaunchCounter::count(const Op& leader, Task& task) {
  const KernelCount& counts = leader.kind->kernels;
  const bool is_eager = contains(options_.eager_kernels, counts.kind);
  // Kernels that pass over an operand several times launch about once for each pass.
  const int passes = leader.launches.batched == 0 ? leader.input_passes : 1;
  task.launches = {leader.launches.single * (is_eager ? counts.eager : counts.fused) * passes,
                   leader.launches.batched};
  if (auto* roofline = std::get_if<Roofline>(std::get_if<Kernel>(&task.work))) {
    roofline->kernels = task.launches.single + task.launches.batched;
    if (is_eager) roofline->traffic = roofline->traffic.scaled(counts.eager_traffic);
  }

  const bool was_in_graph = is_in_graph_;
  if (leader.graph_part != GraphPart::neighbour)
    is_in_graph_ = contains(options_.graphed_parts, leader.graph_part);
  // A graph's launch is one call, after a copy of its input to where the graph expects it.
  if (is_in_graph_) task.launches = {was_in_graph ? 0 : 2};
}

}  // namespace stepcast
