#include "tools/search/bounds/series.h"

#include <utility>

#include "scenario/cluster/read_fabric.h"

namespace stepcast {
namespace {

/// Each runs at least the kernels of one more head and one more layer. Where the model's layers are
/// recomputed these may not be, and so count for nothing.
void add_prediction_layers(const Job& job, int depth, PassBounds& bounds) {
  if (depth == 0) return;
  PassBound& head = bounds.modules.back();
  Duration each = head.kernels;
  const ModuleTable table(job);
  for (const PassBound& module : bounds.modules) {
    if (module.role == ModuleRole::layer && job.training.recompute == Recompute::none &&
        table.spec(module.id, job.model) == job.model.spec_of_mtp())
      each += module.kernels;
  }
  head.time += each * depth;
  head.kernels += each * depth;
}

}  // namespace

const PassBounds* Series::passes() { return lower(own_); }

const PassBounds* Series::recomputed(Recompute mode) {
  return lower(by_mode_.at(static_cast<std::size_t>(mode)));
}

const PassBounds* Series::under_policy(int index) { return lower(policies_[index]); }

const PassBounds* Series::lower(Variant& variant) {
  // No exception may leave this, since a flag that one has passed through hangs under TSan.
  std::exception_ptr failure;
  std::call_once(variant.once, [&] {
    try {
      Scenario scenario = read_bare_scenario(changed(changed(base_, changes_), variant.changes));
      if (&variant == &own_) describe(scenario);
      scenario.device = read_device(scenario.settings, space_.devices());
      const auto splits = [](ScheduleKind kind) { return traits_of(kind).splits_backward; };
      // This one has blocks for the backward pass, both whole and in halves.
      if (std::ranges::any_of(space_.schedules(), splits))
        scenario.job.layout.schedule = ScheduleKind::zb_1p;
      // The extra prediction layers take nearly as long to lower as all the rest.
      const int depth = std::exchange(scenario.job.model.mtp_layers, 0);
      variant.bounds = bound_passes(scenario, cache_);
      if (&variant == &own_) return add_prediction_layers(scenario.job, depth, *own_.bounds);
      PassBound& head = variant.bounds->modules.back();
      const Bytes saved = head.saved;
      head = own_.bounds.value().modules.back();
      head.saved = saved;
    } catch (const InputError&) {
      variant.bounds.reset();
    } catch (...) {
      failure = std::current_exception();
    }
  });
  if (failure) std::rethrow_exception(failure);
  return variant.bounds ? &*variant.bounds : nullptr;
}

void Series::describe(const Scenario& scenario) {
  const Job& job = scenario.job;
  modes_ = space_.recompute_modes(job);
  for (const Recompute mode : modes_)
    by_mode_.at(static_cast<std::size_t>(mode)).changes["training.recompute"] = name_of(mode);
  for (MemoryPolicy& policy : space_.features().memory_policies(job)) {
    policies_.emplace_back().changes = std::move(policy.changes);
    policies_.back().extends = policy.extends;
  }

  const Fabric& fabric = scenario.interconnect.fabric;
  const auto pairs = [](ScheduleKind kind) { return traits_of(kind).pairs_passes; };
  if (fabric.wiring != Wiring::switched || job.layout.order != Layout().order ||
      !space_.is_open("parallel.placement") || job.layout.ep_overlap ||
      std::ranges::any_of(space_.schedules(), pairs))
    return;
  domain_size_ = fabric.domain_size;
  ranks_ = job.layout.dp * job.layout.tp * job.layout.sp;
  whole_domain_ = devices_in_domain(base_);
  aligns_domains_ = aligns_domains(base_);
}

bool Series::times_collectives_of(const Degrees& degrees) const {
  if (domain_size_ == 0) return false;
  const int domain =
      aligns_domains_ ? aligned_domain(whole_domain_, degrees.mesh()) : whole_domain_;
  const int stage = degrees.dp * degrees.tp * degrees.sp;
  const bool is_first_stage_alike =
      ranks_ <= domain_size_ ? ranks_ <= domain : domain == domain_size_;
  return is_first_stage_alike && (degrees.pp == 1 || stage % domain == 0 || domain % ranks_ == 0 ||
                                  stage * degrees.pp <= domain);
}

}  // namespace stepcast
