#include "tools/search/module_bounds.h"

#include <algorithm>
#include <numeric>
#include <utility>

#include "scenario/simulate.h"
#include "workload/program/module_blocks.h"
#include "workload/program/module_stages.h"

namespace stepcast {
namespace {

/// Times on the first rank of whichever stage has the best placed group. Those ranks make up one
/// pipeline, and the step is no shorter than any one pipeline.
class LeastTimes {
 public:
  LeastTimes(const Scenario& scenario, const Mesh& mesh, CollectiveLibrary& library)
      : device_(scenario.device), mesh_(mesh), library_(library), pp_(mesh.axis("pp")) {}

  Duration of(const Task& task, const AxisList& span) {
    const auto* call = std::get_if<Communication>(&task.work);
    if (call == nullptr) return kernel_time(std::get<Kernel>(task.work), device_);
    // Only some stages take part in these.
    if (std::ranges::count(span, pp_) > 0) return {};
    const auto [entry, is_new] = shapes_.try_emplace(span);
    for (int stage = 0; is_new && stage < mesh_.size(pp_); ++stage) {
      std::vector<Rank> members = mesh_.group(first_rank(stage), span);
      if (!std::ranges::is_sorted(members)) std::ranges::sort(members);
      add_shape(members, entry->second);
    }
    return least(call->kind, entry->second, call->bytes);
  }

  /// Of a collective that may be part of a bucket, which is no larger than `most`, and no faster
  /// for each byte than one of that size.
  Duration of_part(const Task& task, const AxisList& span, Bytes most) {
    Task bucket{.work = task.work};
    auto* call = std::get_if<Communication>(&bucket.work);
    if (call == nullptr) return of(task, span);
    const double share = in_gib(std::exchange(call->bytes, most)) / in_gib(most);
    constexpr double below_the_engines_rounding = 0.999;
    return of(bucket, span).scaled(share * below_the_engines_rounding);
  }

  std::vector<Duration> of_tasks(const Block& block, const BlockLibrary& lowered,
                                 std::optional<Bytes> largest_bucket) {
    std::vector<Duration> times;
    for (const Task& task : block.tasks) {
      const auto* call = std::get_if<Communication>(&task.work);
      const AxisList span = call != nullptr ? lowered.slots()[call->slot].span : AxisList();
      times.push_back(largest_bucket ? of_part(task, span, *largest_bucket) : of(task, span));
    }
    return times;
  }

  Duration of_transfer(Bytes bytes) {
    const int stages = mesh_.size(pp_);
    if (stages == 1) return {};
    std::vector<GroupShape> shapes;
    for (int stage = 0; stage < stages; ++stage) {
      add_shape({first_rank(stage), first_rank((stage + 1) % stages)}, shapes);
      add_shape({first_rank((stage + 1) % stages), first_rank(stage)}, shapes);
    }
    return least(CollectiveKind::send, shapes, bytes);
  }

 private:
  [[nodiscard]] Rank first_rank(int stage) const { return mesh_.moved(0, pp_, stage); }

  void add_shape(const std::vector<Rank>& members, std::vector<GroupShape>& shapes) const {
    GroupShape shape = place_group(members, library_.topology()).shape;
    if (std::ranges::count(shapes, shape) == 0) shapes.push_back(std::move(shape));
  }

  Duration least(CollectiveKind kind, const std::vector<GroupShape>& shapes, Bytes bytes) {
    std::optional<Duration> shortest;
    for (const GroupShape& shape : shapes) {
      const Duration time = library_.choose(kind, shape, bytes).plan->time(bytes);
      shortest = std::min(shortest.value_or(time), time);
    }
    return *shortest;
  }

  const Device& device_;
  const Mesh& mesh_;
  CollectiveLibrary& library_;
  Axis pp_;
  std::map<AxisList, std::vector<GroupShape>> shapes_;
};

Bytes resident_on_device(const Job& job, const Graph& graph, bool with_tied) {
  MemoryUse use = resident_memory(graph, with_tied);
  if (job.training.offloads(Offload::optimizer)) use[MemoryKind::optimizer] = {};
  return use.total();
}

/// Of the whole model on one rank, in fp32 and with ZeRO's padding.
Bytes all_gradients(const Job& job, const Modules& modules) {
  const int ranks = job.layout.dp * job.layout.sp * job.layout.tp;
  std::array<std::int64_t, module_kinds.size()> elements{};
  for (const ModuleKind kind : module_kinds) {
    for (const Parameter& parameter : modules[kind].parameters) {
      const std::vector<std::int64_t> shape = modules[kind].local_shape(parameter.weight);
      elements.at(kind) +=
          std::accumulate(shape.begin(), shape.end(), std::int64_t{1}, std::multiplies()) + ranks;
    }
  }
  Bytes sum;
  for (int position = 0; position < job.model.layers + 2; ++position)
    sum += element_size(DataType::fp32) * elements.at(module_at(position, job.model));
  return sum;
}

void copy_module(const ModuleBounds& from, ModuleKind kind, ModuleBounds& to, ModuleKind as) {
  to.modules.at(as) = from.modules.at(kind);
  to.costs.modules.at(as) = from.costs.modules.at(kind);
}

}  // namespace

ModuleBounds ModuleBounds::without_recomputation() const {
  ModuleBounds plain = *this;
  copy_module(*this, kept_layer_module, plain, layer_module);
  copy_module(*this, kept_expert_layer_module, plain, expert_layer_module);
  if (modules[kept_head_module].resident > Bytes())
    copy_module(*this, kept_head_module, plain, head_module);
  return plain;
}

ModuleBounds bound_modules(const Scenario& scenario, Recompute recompute,
                           const ModuleBounds* sibling) {
  Job job = scenario.job;
  job.training.recompute = recompute;
  // With a count, there are modules of both kinds.
  job.training.recompute_layers = sibling == nullptr ? std::optional(1) : std::nullopt;
  const Mesh mesh = job.layout.mesh();
  const Topology topology(scenario.interconnect.fabric);
  CollectiveLibrary library(topology, scenario.interconnect.collectives);
  LeastTimes least(scenario, mesh, library);

  const Modules modules = build_sharded_modules(job);
  BlockLibrary lowered(job, modules);
  ModuleBounds bounds{
      .costs = pipeline_costs(job, modules, lowered, task_cost(scenario.device, mesh, library),
                              scenario.runtime.launch_cost),
      .boundary = modules[head_module].local_bytes(modules[head_module].input),
      .transfer = least.of_transfer(lowered.message_size()),
      .tp_buffer = tp_buffer(job, modules),
      .overheads = scenario.memory_overheads,
      .usable_memory = usable_memory(scenario)};
  const std::vector<Block> blocks = lowered.take_blocks();
  const Bytes largest_bucket = all_gradients(job, modules);
  for (const ModuleKind kind : module_kinds) {
    ModuleBound& module = bounds.modules.at(kind);
    module.resident = resident_on_device(job, modules[kind], true);
    module.resident_without_tied = resident_on_device(job, modules[kind], false);
    for (int number = 0; number < length(module.blocks); ++number) {
      const auto phase = static_cast<Phase>(number);
      const std::optional<int> found = lowered.find(kind, phase);
      if (!found) continue;
      const bool may_merge = job.framework.bucketing == Bucketing::by_size &&
                             (phase == Phase::sync || phase == Phase::param_all_gather);
      const std::vector<Duration> times = least.of_tasks(
          blocks[*found], lowered, may_merge ? std::optional(largest_bucket) : std::nullopt);
      module.largest_tensor = std::max(module.largest_tensor, largest_tensor(blocks[*found]));
      BlockBound& bound = module.blocks.at(number) =
          bound_block(blocks[*found], lowered.stream_of(phase), times, scenario.runtime);
      if (may_merge) bound.launch_time = {};
    }
  }
  for (const ModuleKind kept : {kept_layer_module, kept_expert_layer_module, kept_head_module}) {
    if (sibling != nullptr) copy_module(*sibling, kept, bounds, kept);
  }
  return bounds;
}

}  // namespace stepcast
