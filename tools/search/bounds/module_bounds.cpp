#include "tools/search/bounds/module_bounds.h"

#include <numeric>

#include "core/lists.h"
#include "scenario/planned_network.h"
#include "scenario/simulate.h"
#include "sim/folding/communicator_use.h"
#include "sim/folding/folded_groups.h"
#include "workload/program/module_stages.h"

namespace stepcast {
namespace {

/// Unless all that overlaps within a block stays in one domain, NICs may pace it.
Runtime least_slowed(const Scenario& scenario) {
  const Layout& layout = scenario.job.layout;
  const Fabric& fabric = scenario.interconnect.fabric;
  Runtime runtime = scenario.runtime;
  if (fabric.domain_size % (layout.tp * layout.sp) != 0 || layout.order != Layout().order ||
      !fabric.placement.empty() || scenario.job.model.has_experts())
    runtime.overlap_slowdown *= runtime.nic_overlap_share;
  return runtime;
}

std::vector<Rank> first_ranks(const Mesh& mesh) {
  std::vector<Rank> ranks(mesh.size(mesh.axis("pp")));
  for (int stage = 0; stage < length(ranks); ++stage)
    ranks[stage] = mesh.moved(0, mesh.axis("pp"), stage);
  return ranks;
}

/// For each stage, the rank at a domain's edge at which the most small groups are cut in two, as
/// those of 16 are in racks of 72. Empty unless every stage has such a rank.
std::vector<Rank> cut_ranks(const Mesh& mesh, int domain) {
  const Axis pp = mesh.axis("pp");
  std::vector<Rank> ranks(mesh.size(pp));
  std::vector<int> most_cuts(ranks.size());
  for (Rank edge = domain; edge < mesh.ranks(); edge += domain) {
    int cuts = 0;
    for (Axis axis = 0; axis < mesh.axis_count(); ++axis) {
      const int extent = mesh.stride(axis) * mesh.size(axis);
      cuts += mesh.size(axis) > 1 && extent < domain && edge % extent != 0 ? 1 : 0;
    }
    const int stage = mesh.coordinate(edge, pp);
    if (cuts <= most_cuts[stage]) continue;
    most_cuts[stage] = cuts;
    ranks[stage] = edge;
  }
  return contains(most_cuts, 0) ? std::vector<Rank>() : ranks;
}

/// Times each collective on whichever of these ranks, one of each stage, has the best-placed group.
/// The stages' first ranks make up one pipeline, and the step is no shorter than any one pipeline.
class MinCollectiveTimes {
 public:
  MinCollectiveTimes(const Mesh& mesh, CollectiveLibrary& library, std::vector<Rank> ranks)
      : mesh_(mesh), library_(library), pp_(mesh.axis("pp")), ranks_(std::move(ranks)) {}

  Duration of(const CallType& call, const AxisList& span) {
    if (contains(span, pp_)) return {};  // Only some stages take part in these.
    return min_time(call, shapes_of(span));
  }

  [[nodiscard]] bool may_be_paced_by_nics(const AxisList& span) {
    return std::ranges::any_of(shapes_of(span), [&](const GroupShape& shape) {
      return is_paced_by_nics(shape, library_.topology().fabric());
    });
  }

  Duration of_transfer(Bytes bytes) {
    const int stages = mesh_.size(pp_);
    std::vector<GroupShape> shapes;
    for (int stage = 0; stages > 1 && stage < stages; ++stage) {
      add_shape({ranks_[stage], ranks_[(stage + 1) % stages]}, shapes);
      add_shape({ranks_[(stage + 1) % stages], ranks_[stage]}, shapes);
    }
    return min_time({CollectiveKind::send, bytes}, shapes);
  }

 private:
  const std::vector<GroupShape>& shapes_of(const AxisList& span) {
    const auto [entry, is_new] = shapes_.try_emplace(span);
    for (int stage = 0; is_new && stage < mesh_.size(pp_); ++stage) {
      std::vector<Rank> members = mesh_.group(ranks_[stage], span);
      if (!std::ranges::is_sorted(members)) std::ranges::sort(members);
      add_shape(members, entry->second);
    }
    return entry->second;
  }

  void add_shape(const std::vector<Rank>& members, std::vector<GroupShape>& shapes) const {
    GroupShape shape = place_group(members, library_.topology()).shape;
    if (!contains(shapes, shape)) shapes.push_back(std::move(shape));
  }

  Duration min_time(const CallType& call, const std::vector<GroupShape>& shapes) {
    std::optional<Duration> shortest;
    for (const GroupShape& shape : shapes) {
      const Duration time =
          library_.choose(call.kind, shape, call.bytes, call.dispatch).plan->time(call.bytes);
      shortest = std::min(shortest.value_or(time), time);
    }
    return shortest.value_or(Duration());
  }

  const Mesh& mesh_;
  CollectiveLibrary& library_;
  Axis pp_;
  std::vector<Rank> ranks_;
  std::map<AxisList, std::vector<GroupShape>> shapes_;
};

struct LoweredModules {
  const Scenario& scenario;
  const ModuleTable& modules;
  const BlockLibrary& blocks;
  MinCollectiveTimes& collectives;
  Runtime runtime_at_best = least_slowed(scenario);

  /// No bucket of this phase is larger than all that the whole model moves in it.
  [[nodiscard]] Bytes largest_bucket(Phase phase) const {
    Bytes sum;
    for (int position = 0; position < modules.positions(); ++position) {
      const std::optional<int> found = blocks.find(modules.base_at(position), phase);
      if (!found) continue;
      for (const Task& task : blocks.block(*found).tasks) {
        if (const auto* call = std::get_if<Communication>(&task.work)) sum += call->bytes;
      }
    }
    return sum;
  }

  /// A collective that may join a bucket shares its launch, and is no faster for each byte than the
  /// largest bucket.
  [[nodiscard]] BlockBound bound(const Block& block, Phase phase) const {
    const Bytes bucket = blocks.merges(phase) ? largest_bucket(phase) : Bytes();
    std::vector<Duration> times(block.tasks.size());
    std::ranges::transform(block.tasks, times.begin(), [&](const Task& task) {
      const auto* call = std::get_if<Communication>(&task.work);
      if (call == nullptr) return kernel_time(std::get<Kernel>(task.work), scenario.device);
      const Duration time =
          collectives.of({call->kind, std::max(bucket, call->bytes), call->dispatch},
                         blocks.slots()[call->slot].span);
      return bucket > Bytes() ? time.scaled(rounding_margin * in_gib(call->bytes) / in_gib(bucket))
                              : time;
    });
    BlockBound result = bound_block(block, times, runtime_at_best);
    if (blocks.merges(phase)) result.host = {};
    for (int index = 0; index < length(times) && !is_once_a_step(phase); ++index) {
      const Task& task = block.tasks[index];
      const auto* call = std::get_if<Communication>(&task.work);
      if (call == nullptr || (task.stream != gather_stream && task.stream != reduce_stream))
        continue;
      const Runtime& runtime = scenario.runtime;
      const double share = collectives.may_be_paced_by_nics(blocks.slots()[call->slot].span)
                               ? runtime.nic_overlap_share
                               : 1;
      (task.stream == gather_stream ? result.lost_to_gathers : result.lost_to_reductions) +=
          times[index].scaled(runtime.overlap_slowdown * share * rounding_margin);
    }
    return result;
  }

  [[nodiscard]] ModuleBound bound(ModuleId id) const {
    ModuleBound module{.resident = blocks.state(id).resident.total()};
    std::array<BlockBound, phase_count> by_phase;
    for (int number = 0; number < length(by_phase); ++number) {
      const std::optional<int> found = blocks.find(id, static_cast<Phase>(number));
      if (!found) continue;
      by_phase.at(number) = bound(blocks.block(*found), static_cast<Phase>(number));
      module.largest_tensor = std::max(module.largest_tensor, largest_tensor(blocks.block(*found)));
    }
    const auto of = [&](Phase phase) { return by_phase.at(static_cast<std::size_t>(phase)); };
    const auto sum = [&](std::span<const Phase> phases) {
      return std::accumulate(
          phases.begin(), phases.end(), BlockBound(),
          [&](const BlockBound& before, Phase next) { return before + of(next); });
    };
    const bool is_joined = blocks.find(id, Phase::backward).has_value();
    for (int kind = 0; kind < length(module.passes); ++kind)
      module.passes.at(kind) = sum(phases_of(static_cast<Action::Kind>(kind), is_joined));
    auto& [forward, backward, input_gradient, weight_gradient] = module.passes;
    const BlockBound either_way = faster_of(backward, input_gradient + weight_gradient);
    backward.kernels = either_way.kernels;  // A paired pass may run the two halves apart.
    module.micro_batch = forward + either_way;
    const BlockBound halves = of(Phase::input_gradient) + of(Phase::weight_gradient);
    module.compute =
        of(Phase::forward) + faster_of(halves, is_joined ? of(Phase::backward) : halves);
    module.end_of_step = sum(end_of_step_phases);
    const auto overlapped = [&](Phase phase) {
      const int stream = blocks.stream_of(phase);
      return stream == main_stream ? Duration() : of(phase).streams.at(stream);
    };
    module.overlapped_gather = overlapped(Phase::param_all_gather);
    module.overlapped_reduce = overlapped(Phase::sync);
    module.optimizer_buffers = of(Phase::upcast).net_memory;
    return module;
  }
};

void copy_module(const ModuleBounds& from, ModuleId id, ModuleBounds& to, ModuleId as) {
  to.modules[as] = from.modules[id];
  to.costs.modules.at(as) = from.costs.modules.at(id);
}

}  // namespace

ModuleBounds bound_modules(const Scenario& scenario, Recompute recompute,
                           const ModuleBounds* sibling) {
  Job job = scenario.job;
  job.training.recompute = recompute;
  // With a count, each module is lowered both with and without recomputation.
  const bool lowers_both = sibling == nullptr && recompute != Recompute::none;
  job.training.recompute_layers = lowers_both ? std::optional(1) : std::nullopt;
  const Mesh mesh = job.layout.mesh();
  const std::shared_ptr<PlannedNetwork> network = recent_network(scenario.interconnect);
  CollectiveLibrary& library = network->library;
  MinCollectiveTimes collectives(mesh, library, first_ranks(mesh));

  const Modules modules = build_sharded_modules(job);
  const BlockLibrary blocks(job, modules, TensorNames::left_out);
  const Graph& head = modules[modules.head()];
  ModuleBounds bounds{
      .table = static_cast<const ModuleTable&>(modules),
      .modules = std::vector<ModuleBound>(modules.size()),
      .costs = pipeline_costs(job, modules, blocks, task_cost(scenario.device, mesh, library),
                              scenario.runtime.overheads()),
      .boundary = head.local_bytes(head.input),
      .transfer = collectives.of_transfer(blocks.message_size()),
      .tp_buffer = tp_buffer(job, modules),
      .overheads = scenario.memory_overheads,
      .usable_memory = usable_memory(scenario),
      .first_launch = scenario.runtime.delay_before_step(mesh.ranks())};
  const LoweredModules lowered{scenario, modules, blocks, collectives};
  for (const ModuleId id : modules.ids()) bounds.modules[id] = lowered.bound(id);
  if (std::vector<Rank> ranks = cut_ranks(mesh, scenario.interconnect.fabric.domain_size);
      !ranks.empty()) {
    MinCollectiveTimes of_cut_groups(mesh, library, std::move(ranks));
    const LoweredModules cut{scenario, modules, blocks, of_cut_groups};
    for (const ModuleId id : modules.ids())
      bounds.modules[id].cut_micro_batch = cut.bound(id).micro_batch;
  }
  for (const ModuleId id : modules.base_ids()) {
    const ModuleId kept = modules.kept(id);
    if (lowers_both || kept == id) continue;
    if (sibling != nullptr) {
      copy_module(*sibling, kept, bounds, kept);
    } else {
      copy_module(bounds, id, bounds, kept);
    }
  }
  return bounds;
}

PassBounds bound_passes(const Scenario& scenario, PassCache* cache) {
  Job job = scenario.job;
  if (element_size(job.training.precision) < element_size(job.training.grad_precision))
    job.training.grad_precision = job.training.precision;
  const auto passes =
      cache != nullptr ? cache->of(job) : std::make_shared<const LoweredPasses>(std::move(job));
  const ModuleTable& modules = passes->table();
  const Mesh mesh = scenario.job.layout.mesh();
  const std::shared_ptr<PlannedNetwork> network = recent_network(scenario.interconnect);
  CollectiveLibrary& library = network->library;
  MinCollectiveTimes collectives(mesh, library, first_ranks(mesh));
  const LoweredModules lowered{scenario, modules, passes->blocks(), collectives};

  const MemoryOverheads& overheads = scenario.memory_overheads;
  const Bytes taken =
      overheads.runtime + reserved_memory({}, {.tp_buffer = passes->tp_buffer()}, overheads);
  PassBounds bounds{.capacity = (usable_memory(scenario) - taken)
                                    .scaled(1 / (1 + overheads.allocator_slack * rounding_margin))};
  for (const ModuleId id : modules.base_ids()) {
    const ModuleBound module = lowered.bound(id);
    bounds.modules.push_back({module.compute.time(), module.compute.kernels, module.compute.host,
                              std::max(Bytes(), module.passes.front().net_memory), id,
                              modules.role(id), modules.copies(id)});
  }
  return bounds;
}

}  // namespace stepcast
