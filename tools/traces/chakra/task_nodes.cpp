#include "tools/traces/chakra/task_nodes.h"

#include "workload/program/kernels.h"

namespace stepcast::chakra {
namespace {

template <class... Numbers>
std::vector<double> reals(Numbers... numbers) {
  return {static_cast<double>(numbers)...};
}

}  // namespace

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
  } else if (const auto* flash = std::get_if<AttentionShape>(&kernel)) {
    describe(*flash, "attention",
             reals(flash->batch, flash->heads, flash->queries, flash->keys, flash->head_dim,
                   flash->value_dim, flash->visible, flash->backward));
  } else if (const auto* roofline = std::get_if<Roofline>(&kernel)) {
    describe(*roofline, "roofline", reals(roofline->flops.count, roofline->streams));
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
    return MatmulShape{
        side(of[0]), side(of[1]), side(of[2]), side(of[3]),
        *type,       traffic,     of[4],       static_cast<int>(side(std::min(of[5], 0x1p30)))};
  }
  if (attributes.has("attention")) {
    const std::vector<double>& of = attributes.list("attention", 8);
    return AttentionShape{side(of[0]), side(of[1]), side(of[2]), side(of[3]), side(of[4]),
                          side(of[5]), of[6],       of[7] != 0,  *type,       traffic};
  }
  const std::vector<double>& of = attributes.list("roofline", 2);
  return Roofline{{of[0]}, *type, traffic, of[1] != 0};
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
