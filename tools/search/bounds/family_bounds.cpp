#include "tools/search/bounds/family_bounds.h"

#include <cmath>

#include "scenario/config/read_job.h"
#include "workload/layers/totals.h"
#include "workload/program/lowering.h"
#include "workload/program/module_stages.h"

namespace stepcast {
namespace {

/// One rank's resident state, summed over the whole model.
MemoryUse model_state(const Job& job) {
  const Modules modules = build_sharded_modules(job);
  std::vector<MemoryUse> by_module(modules.size());
  for (const ModuleId id : modules.ids())
    by_module[id] = device_resident_memory(job, modules[id], id != modules.head());
  MemoryUse sum;
  for (int position = 0; position < modules.positions(); ++position)
    sum += by_module[modules.base_at(position)];
  return sum;
}

double best_flop_rate(const Scenario& scenario) {
  const Device& device = scenario.device;
  const Training& training = scenario.job.training;
  const double attention =
      device.peak.at(training.fp8_attention ? DataType::fp8 : training.precision).per_second *
      std::max(1.0, device.rates.fp8_speed) * device.rates.attention_efficiency *
      std::max(1.0, device.rates.attention_backward_speed);
  return std::max({attention, matmul_rate(device, training.precision).per_second,
                   matmul_rate(device, training.matmul_type()).per_second});
}

/// Whether the groups that a pass communicates in map to scale-up domains in the same way for any
/// dp and pp. Only then do the times of its collectives carry over to the rest of the series.
bool has_regular_groups(const SearchSpace& space, const Layout& layout) {
  const Settings& given = space.given();
  if (!given.has("cluster.scale_up.size") || space.varies("parallel.order") ||
      layout.order != Layout().order ||
      !same_name(given.text("cluster.scale_up.topology"), "switch"))
    return false;
  const int domain = given.count("cluster.scale_up.size");
  const bool is_always_full = !given.flag("cluster.scale_up.aligned");
  const int expert_tp = std::max(1, layout.expert_tp);
  return std::ranges::all_of(
      std::array{layout.tp, layout.tp * layout.sp, expert_tp, expert_tp * layout.ep},
      [&](int extent) { return domain % extent == 0 || (is_always_full && extent % domain == 0); });
}

Job with_degrees_of(const SearchSpace& space, const Changes& family, Job job) {
  job.training.global_batch = space.batch_of(family);
  job.layout.dp = count_in(family, "parallel.dp");
  job.layout.pp = count_in(family, "parallel.pp");
  return job;
}

}  // namespace

Bytes StateBound::of(const Job& job) {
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
  auto known = std::ranges::find(known_, single, &std::pair<Job, State>::first);
  if (known == known_.end()) {
    known = known_.insert(known, {single, {}});
    const MemoryUse whole = model_state(single);
    single.layout.dp = 2;
    const MemoryUse of_a_replica = model_state(single);
    for (const MemoryKind kind :
         {MemoryKind::weights, MemoryKind::gradients, MemoryKind::optimizer})
      (of_a_replica[kind] < whole[kind] ? known->second.sharded : known->second.replicated) +=
          whole[kind];
  }
  const auto [replicated, sharded] = known->second;
  return Bytes((replicated.count() / std::max(layout.tp, layout.ep * layout.expert_tp) +
                sharded.count() / (layout.dp * layout.sp * layout.tp)) /
               layout.pp);
}

FamilyBounds::FamilyBounds(const SearchSpace& space, StateBound& state)
    : space_(space), state_(state), schedules_(space.schedules()) {
  const int batch = space.given().count("training.global_batch");
  for (const Scenario& single : space.on_one_device()) {
    const double flops = count_totals(single.job).step_flops.count * batch;
    on_one_device_ = std::min(on_one_device_, rounding_margin * flops / best_flop_rate(single));
    capacity_ = std::max(capacity_, usable_memory(single) - single.memory_overheads.runtime);
    single_device_jobs_.push_back(single.job);
  }
}

bool FamilyBounds::may_fit_on(int devices) const {
  return series_.empty() || std::ranges::any_of(single_device_jobs_, [&](Job job) {
           job.layout.dp = devices;
           return state_.of(job) <= capacity_;
         });
}

bool FamilyBounds::may_fit(const Changes& family) const {
  const auto known = series_.find(series_of(family));
  return known == series_.end() ||
         state_.of(with_degrees_of(space_, family, known->second.job)) <= capacity_;
}

std::string FamilyBounds::series_of(const Changes& family) {
  std::string series;
  for (const auto& [key, value] : family) {
    if (key.starts_with("cluster.") || key == "training.global_batch") continue;
    // An axis of one rank has no collectives, and one stage holds a tied weight once.
    const bool is_free = (key == "parallel.dp" || key == "parallel.pp") && value != "1";
    series.append(key).append(is_free ? "many" : value).push_back('\n');
  }
  return series;
}

/// A job runs at the pace of its slowest device, so one on fewer devices has faster kernels.
double FamilyBounds::speed_on(const Layout& layout) const {
  const int devices = layout.dp * layout.tp * layout.pp * layout.sp;
  const auto [known, is_new] = speeds_.try_emplace(devices);
  if (is_new) {
    const Settings real = changed(space_.given(), {{"software.peak_rates", "false"}});
    known->second = read_device(real, devices).rates.sustained_rate;
  }
  return known->second;
}

void FamilyBounds::add(const std::string& series, const Changes& layout,
                       const ModuleBounds* modules) {
  const auto [known, is_new] = series_.try_emplace(series);
  if (is_new) {
    Settings settings = changed(space_.given(), layout);
    known->second.job = read_job(settings);
  }
  auto& [job, by_schedule] = known->second;
  if (modules == nullptr) return;
  // No other dp or pp can place a group better than within one domain.
  const bool counts_collectives =
      !traits_of(modules->schedule).pairs_passes && !job.layout.ep_overlap &&
      ((modules->stays_in_domains && !space_.varies("parallel.order")) ||
       has_regular_groups(space_, job.layout));
  if (const auto earlier = by_schedule.find(modules->schedule);
      earlier != by_schedule.end() && (earlier->second.has_collectives || !counts_collectives))
    return;
  const bool may_keep =
      space_.varies("training.recompute") || !space_.is_open("training.recompute_layers");
  Compute& compute = by_schedule[modules->schedule] = {
      .speed = speed_on(with_degrees_of(space_, layout, job).layout),
      .has_collectives = counts_collectives};
  for (int position = 0; position < modules->table.positions(); ++position) {
    const ModuleId id = modules->table.base_at(position);
    const BlockBound own = modules->part_of(&ModuleBound::compute, id, may_keep);
    compute.stream.add(modules->table.role(id), counts_collectives ? own.time() : own.kernels);
    compute.host.add(modules->table.role(id), own.host);
  }
}

void FamilyBounds::ModelTimes::add(ModuleRole role, Duration time) {
  whole_model += in_seconds(time);
  if (role == ModuleRole::layer) lightest_layer = std::min(lightest_layer, in_seconds(time));
  if (role == ModuleRole::head) head = in_seconds(time);
}

double FamilyBounds::ModelTimes::on_busiest_stage(int layers, int stages) const {
  // The stage with the head takes the layers that the others leave.
  double bound = HUGE_VAL;
  for (int each = layers / stages; each <= layers && each * lightest_layer < bound; ++each) {
    const int left = std::max(0, layers - each * (stages - 1));
    bound = std::min(bound, std::max(each * lightest_layer, head + left * lightest_layer));
  }
  return std::max(bound, whole_model / stages);
}

double FamilyBounds::pipeline_bound(const Job& job, const Compute& compute,
                                    ScheduleKind schedule) const {
  const ScheduleTraits& traits = traits_of(schedule);
  const int stages = job.layout.pp;
  const int count = job.micro_batches();
  const ModelTimes& times = compute.stream;
  const double faster = std::min(1.0, compute.speed / speed_on(job.layout));
  const double mean = count * times.whole_model / stages;
  if (traits.bidirectional) return faster * mean;
  const double busiest = count * times.on_busiest_stage(job.model.layers, stages);
  if (!fills_and_drains(traits) || job.layout.ep_overlap) return faster * busiest;

  // A stage also waits for one micro-batch to go through the first chunks of those before it, and
  // back. Where those are whole stages, the step is shortest if each has 1 - 1/count of the work of
  // the one before.
  const bool has_chunks = traits.interleaves && unmet_need(schedule, {stages, count, 2}).empty();
  const double with_bubble =
      has_chunks ? mean + times.lightest_layer * (stages - 1) * (stages - 2) / (2 * stages)
                 : times.whole_model / (1 - std::pow(1 - 1.0 / count, stages));
  return std::max(faster * std::max(busiest, with_bubble),
                  count * compute.host.on_busiest_stage(job.model.layers, stages));
}

double FamilyBounds::of_family(const Changes& family) const {
  const auto known = series_.find(series_of(family));
  if (known == series_.end()) return 0;
  const Job job = with_degrees_of(space_, family, known->second.job);
  double bound = HUGE_VAL;
  for (const ScheduleKind schedule : schedules_) {
    if (!unmet_need(schedule, {job.layout.pp, job.micro_batches(), 1}).empty()) continue;
    const auto compute = known->second.by_schedule.find(with_same_blocks(schedule));
    if (compute == known->second.by_schedule.end()) return 0;
    bound = std::min(bound, pipeline_bound(job, compute->second, schedule));
  }
  return bound < HUGE_VAL
             ? rounding_margin * bound * space_.batch_of({}) / job.training.global_batch
             : 0;
}

}  // namespace stepcast
