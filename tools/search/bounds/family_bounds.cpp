#include "tools/search/bounds/family_bounds.h"

#include <numeric>

#include "core/lists.h"
#include "core/parallel.h"
#include "scenario/config/read_job.h"
#include "tools/search/candidate.h"
#include "workload/layers/totals.h"

namespace stepcast {
namespace {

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

bool varies_within_series(std::string_view key) {
  constexpr std::array<std::string_view, 13> keys{"parallel.dp",
                                                  "parallel.pp",
                                                  "parallel.zero",
                                                  "parallel.zero_group",
                                                  "parallel.schedule",
                                                  "parallel.schedule_file",
                                                  "parallel.stage_split",
                                                  "parallel.virtual_stages",
                                                  "parallel.placement",
                                                  "training.global_batch",
                                                  "training.recompute_layers",
                                                  "cluster.devices",
                                                  "cluster.unused_devices"};
  return contains(keys, key);
}

Settings base_of_series(const SearchSpace& space) {
  Settings::Map values = space.given().values();
  std::erase_if(values, [](const auto& entry) { return varies_within_series(entry.first); });
  Settings base(space.given().source(), std::move(values));
  const std::optional<std::string> mode = space.only_value("training.recompute");
  base.set("training.recompute",
           mode && space.is_open("training.recompute_layers") ? *mode : "none");
  remember_model(base);
  return base;
}

}  // namespace

FamilyBounds::FamilyBounds(const SearchSpace& space, const FamilyLister& lister, StateBound& state,
                           PassCache* passes)
    : space_(space),
      lister_(lister),
      state_(state),
      passes_(passes),
      schedules_(space.schedules()),
      tunes_recomputation_(space.tunes_recomputation()),
      given_sizes_{.ep = space.given().count_or("parallel.ep", 1),
                   .expert_tp = space.given().count_or("parallel.expert_tp", 0),
                   .zero_group = space.given().count_or("parallel.zero_group", 0)} {
  for (const Scenario& single : space.on_one_device()) {
    const double flops = count_totals(single.job).step_flops.count * space.batch();
    on_one_device_ = std::min(on_one_device_, rounding_margin * flops / best_flop_rate(single));
    capacity_ = std::max(capacity_, usable_memory(single) - single.memory_overheads.runtime);
    single_device_jobs_.push_back(single.job);
  }
  base_ = base_of_series(space);
}

bool FamilyBounds::may_fit_on(int devices) const {
  return std::ranges::any_of(single_device_jobs_, [&](Job job) {
    job.layout.dp = devices;
    return state_.of(job) <= capacity_;
  });
}

FamilyBound FamilyBounds::of(const LayoutFamily& family) {
  const Kind* kind = kind_of(family);
  if (kind == nullptr) return {};
  FamilyBound bound;
  Degrees& own =
      bound.degrees_ = {family.dp,
                        family.tp,
                        family.pp,
                        family.sp,
                        family.ep > 0 ? family.ep : given_sizes_.ep,
                        family.expert_tp > 0 ? family.expert_tp : given_sizes_.expert_tp,
                        family.zero_group > 0 ? family.zero_group : given_sizes_.zero_group};
  bound.micro_batches_ = family.batch / own.dp / family.micro_batch;
  // What is illegal is read, which finds the cause.
  const std::int64_t experts = std::int64_t{own.ep} * std::max(1, own.expert_tp);
  if (bound.micro_batches_ == 0 || Int128{own.dp} * own.tp * own.pp * own.sp != family.devices ||
      family.devices / own.pp % experts != 0 ||
      (own.zero_group > 0 &&
       (own.dp * own.sp % own.zero_group != 0 || own.zero_group % own.sp != 0 ||
        own.zero_group * own.tp % experts != 0)))
    return {};

  bound.schedules_ = &schedules_;
  bound.switches_ = &kind->switches;
  bound.state_ = kind->state;
  bound.pairs_passes_ = kind->pairs_passes;
  bound.tunes_recomputation_ = tunes_recomputation_;
  bound.state_fits_ = kind->state->of_fullest_device(own) <= capacity_;
  bound.series_ = &series_of(family, *kind, own);
  bound.kernel_scale_ = std::min(1.0, speed_on(space_.devices()) / speed_on(family.devices));
  return bound;
}

FamilyBounds::KindKey FamilyBounds::kind_key(const LayoutFamily& family) {
  const auto few = [](int size) { return std::min(size, 2); };
  return {{family.tp, family.sp, family.zero, few(family.dp), few(family.pp), few(family.ep),
           few(family.expert_tp), few(family.zero_group), few(family.micro_batch)},
          family.others};
}

void FamilyBounds::prepare(const std::vector<LayoutFamily>& families, int jobs) {
  std::set<KindKey> seen;
  std::vector<LayoutFamily> firsts;
  std::ranges::copy_if(families, std::back_inserter(firsts), [&](const LayoutFamily& family) {
    return !kinds_.contains(kind_key(family)) && seen.insert(kind_key(family)).second;
  });
  std::vector<std::optional<Kind>> kinds(firsts.size());
  for_each_index(length(firsts), [&](int index) { kinds[index] = read_kind(firsts[index]); }, jobs);
  for (int index = 0; index < length(firsts); ++index) {
    if (kinds[index]) kinds_.emplace(kind_key(firsts[index]), std::move(*kinds[index]));
  }
}

const FamilyBounds::Kind* FamilyBounds::kind_of(const LayoutFamily& family) {
  const KindKey key = kind_key(family);
  if (const auto known = kinds_.find(key); known != kinds_.end()) return &known->second;
  std::optional<Kind> kind = read_kind(family);
  return kind ? &kinds_.emplace(key, std::move(*kind)).first->second : nullptr;
}

std::optional<FamilyBounds::Kind> FamilyBounds::read_kind(const LayoutFamily& family) const {
  for (Changes& layout : space_.layouts(lister_.changes_of(family))) {
    try {
      Changes switches = preferred_switches(space_, layout);
      Settings settings = changed(changed(space_.given(), layout), switches);
      const Job job = read_job(settings);
      Changes common = switches;
      // The bounds take the narrowest gradients anyway.
      std::ranges::copy_if(*family.others, std::inserter(common, common.end()),
                           [](const auto& entry) {
                             return !varies_within_series(entry.first) &&
                                    entry != Changes::value_type("training.grad_precision", "fp32");
                           });
      return Kind{std::move(switches), &state_.model_of(job), job.layout.ep_overlap,
                  std::move(common)};
    } catch (const InputError&) {
      continue;
    }
  }
  return std::nullopt;
}

Series& FamilyBounds::series_of(const LayoutFamily& family, const Kind& kind,
                                const Degrees& degrees) {
  std::map<Changes, Series>& of_sizes =
      series_[{family.tp, family.sp, family.ep, family.expert_tp, family.micro_batch}];
  if (const auto known = of_sizes.find(kind.common); known != of_sizes.end()) return known->second;

  const int replica = degrees.tp * degrees.sp;
  LayoutFamily smallest = family;
  smallest.devices = std::lcm(replica, degrees.ep * std::max(1, degrees.expert_tp));
  smallest.dp = smallest.devices / replica;
  smallest.batch = smallest.dp * family.micro_batch;
  smallest.pp = 1;
  smallest.zero = smallest.zero_group = 0;
  smallest.others = &kind.common;
  Changes changes = lister_.changes_of(smallest);
  // The series' base has no devices and no batch, so they are set even where they are the config's.
  changes["cluster.devices"] = std::to_string(smallest.devices);
  changes["training.global_batch"] = std::to_string(smallest.batch);
  return of_sizes.try_emplace(kind.common, space_, base_, std::move(changes), passes_)
      .first->second;
}

/// A job runs at the pace of its slowest device, so one on fewer devices has faster kernels.
double FamilyBounds::speed_on(int devices) {
  const auto [known, is_new] = speeds_.try_emplace(devices);
  if (is_new) {
    const Settings real = changed(space_.given(), {{"software.peak_rates", "false"}});
    known->second = read_device(real, devices).rates.sustained_rate;
  }
  return known->second;
}

}  // namespace stepcast
