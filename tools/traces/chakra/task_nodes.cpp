#include "tools/traces/chakra/task_nodes.h"

#include "workload/program/kernels.h"

namespace stepcast::chakra {
namespace {

template <class... Numbers>
std::vector<double> reals(Numbers... numbers) {
  return {static_cast<double>(numbers)...};
}

std::vector<int> counts_in(const StepcastAttributes& attributes, const std::string& name,
                           std::vector<int> absent) {
  if (!attributes.has(name)) return absent;
  const std::vector<double>& given = attributes.list(name, length(absent), 0x1p20);
  return {given.begin(), given.end()};
}

}  // namespace

void put_launches(StepcastAttributes& attributes, const Task& task) {
  if (task.launches != Launches())
    attributes.numbers["launches"] = reals(task.launches.single, task.launches.batched);
  if (task.synchronises_host) attributes.numbers["host_waits"] = {1};
}

void read_launches(const StepcastAttributes& attributes, Task& task) {
  const std::vector<int> counts = counts_in(attributes, "launches", {1, 0});
  task.launches = {counts[0], counts[1]};
  task.synchronises_host = attributes.has("host_waits") && task.stream == main_stream;
}

void put_dispatch(StepcastAttributes& attributes, const TokenDispatch& dispatch) {
  if (!deduplicates(dispatch.dispatcher)) return;
  attributes.texts["dispatcher"] = name_of(dispatch.dispatcher);
  attributes.numbers["routing"] = reals(dispatch.experts, dispatch.top_k, dispatch.groups,
                                        dispatch.top_groups, dispatch.multiprocessors);
}

TokenDispatch dispatch_in(const StepcastAttributes& attributes) {
  if (!attributes.has("routing")) return {};
  const std::vector<int> of = counts_in(attributes, "routing", {0, 0, 0, 0, 0});
  const TokenDispatch dispatch{
      from_name<Dispatcher>(attributes.text("dispatcher")).value_or(Dispatcher::alltoall),
      of[0],
      of[1],
      of[2],
      of[3],
      of[4]};
  if (!deduplicates(dispatch.dispatcher) || contains(of, 0) ||
      dispatch.top_groups > dispatch.groups ||
      dispatch.experts / dispatch.groups * dispatch.top_groups < dispatch.top_k)
    throw InputError("its stepcast.dispatcher and stepcast.routing describe no dispatch.");
  return dispatch;
}

NodeWork work_of(const Kernel& kernel) {
  NodeWork work;
  const auto describe = [&](const auto& cost, const char* kind, std::vector<double> shape) {
    // ASTRA-sim's roofline divides by both, and stalls on a 0.
    work.num_ops = std::max<std::int64_t>(1, checked_round(flops_of(kernel).count));
    work.tensor_size = std::max<std::int64_t>(1, cost.traffic.count());
    work.attributes.texts["dtype"] = name_of(cost.type);
    work.attributes.numbers[kind] = std::move(shape);
  };
  if (const auto* matmul = std::get_if<MatmulShape>(&kernel)) {
    describe(*matmul, "matmul",
             reals(matmul->batch, matmul->m, matmul->n, matmul->k, matmul->share, matmul->pieces));
    if (matmul->streams > 0 || matmul->is_ragged)
      work.attributes.numbers["experts"] = reals(matmul->streams, matmul->is_ragged);
    if (matmul->is_grouped) work.attributes.numbers["grouped"] = {1};
  } else if (const auto* flash = std::get_if<AttentionShape>(&kernel)) {
    describe(*flash, "attention",
             reals(flash->batch, flash->heads, flash->queries, flash->keys, flash->head_dim,
                   flash->value_dim, flash->visible, flash->backward));
    if (flash->is_partial) work.attributes.numbers["partial"] = {1};
  } else if (const auto* roofline = std::get_if<Roofline>(&kernel)) {
    describe(*roofline, "roofline", reals(roofline->flops.count, roofline->streams));
    if (roofline->kernels > 1) work.attributes.numbers["kernels"] = reals(roofline->kernels);
    if (roofline->specialty != Specialty::none)
      work.attributes.texts["specialty"] = name_of(roofline->specialty);
    if (roofline->routed_rows > 0) work.attributes.numbers["routed_rows"] = {roofline->routed_rows};
  } else {
    work.kind = NodeKind::load;
    const auto& copy = std::get<HostCopy>(kernel);
    work.tensor_size = copy.size.count();
    if (copy.cpu_traffic > Bytes())
      work.attributes.numbers["cpu_traffic"] = reals(copy.cpu_traffic.count());
  }
  return work;
}

std::optional<Kernel> kernel_in(const NodeWork& work) {
  const StepcastAttributes& attributes = work.attributes;
  const std::optional<DataType> type = from_name<DataType>(attributes.text("dtype"));
  if (!type) return std::nullopt;
  const Bytes traffic(work.tensor_size.value_or(0));
  const auto side = [](double size) { return std::max<std::int64_t>(1, checked_round(size)); };
  if (attributes.has("matmul")) {
    const std::vector<double>& of = attributes.list("matmul", 6);
    const std::vector<int> experts = counts_in(attributes, "experts", {0, 0});
    return MatmulShape{side(of[0]),
                       side(of[1]),
                       side(of[2]),
                       side(of[3]),
                       *type,
                       traffic,
                       of[4],
                       static_cast<int>(side(std::min(of[5], 0x1p30))),
                       experts[0],
                       experts[1] != 0,
                       attributes.has("grouped")};
  }
  if (attributes.has("attention")) {
    const std::vector<double>& of = attributes.list("attention", 8);
    return AttentionShape{side(of[0]), side(of[1]), side(of[2]), side(of[3]),
                          side(of[4]), side(of[5]), of[6],       of[7] != 0,
                          *type,       traffic,     0,           attributes.has("partial")};
  }
  const std::vector<double>& of = attributes.list("roofline", 2);
  return Roofline{
      {of[0]},
      *type,
      traffic,
      of[1] != 0,
      std::max(1, attributes.whole("kernels")),
      from_name<Specialty>(attributes.text("specialty")).value_or(Specialty::none),
      attributes.has("routed_rows") ? attributes.list("routed_rows", 1, 0x1p32).front() : 0};
}

void put_memory(StepcastAttributes& attributes, const std::string& name, const MemoryUse& use) {
  if (use == MemoryUse()) return;
  for (const MemoryKind kind : memory_kinds)
    attributes.numbers[name].push_back(static_cast<double>(use[kind].count()));
}

MemoryUse memory_in(const StepcastAttributes& attributes, const std::string& name) {
  MemoryUse use;
  if (!attributes.has(name)) return use;
  for (const MemoryKind kind : memory_kinds)
    use[kind] = Bytes(checked_round(
        attributes.list(name, length(memory_kinds)).at(static_cast<std::size_t>(kind))));
  return use;
}

}  // namespace stepcast::chakra
