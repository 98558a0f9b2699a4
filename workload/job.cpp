#include "workload/job.h"

#include <map>

namespace stepcast {

Mesh Layout::mesh() const {
  const std::map<std::string, int> sizes{{"dp", dp}, {"tp", tp}, {"pp", pp}, {"sp", sp}};
  std::vector<Mesh::NamedSize> axes;
  axes.reserve(order.size());
  for (const std::string& name : order) axes.push_back({name, sizes.at(name)});
  return Mesh(std::move(axes));
}

Job Job::unsharded() const {
  Job whole = *this;
  whole.layout = {};
  whole.framework.vocab_multiple *= layout.tp;
  whole.training.micro_batch = training.global_batch;
  whole.training.recompute = Recompute::none;
  return whole;
}

}  // namespace stepcast
