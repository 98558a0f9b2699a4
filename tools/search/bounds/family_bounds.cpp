#include "tools/search/bounds/family_bounds.h"

#include <numeric>

#include "core/lists.h"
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
  base.set("parallel.pp", "1");
  base.set("parallel.zero", "0");
  remember_model(base);
  return base;
}

}  // namespace

FamilyBounds::FamilyBounds(const SearchSpace& space, StateBound& state)
    : space_(space), state_(state), schedules_(space.schedules()) {
  const int batch = space.given().count("training.global_batch");
  for (const Scenario& single : space.on_one_device()) {
    const double flops = count_totals(single.job).step_flops.count * batch;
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

FamilyBound FamilyBounds::of(const Changes& family) {
  const auto count = [&](const char* key, int absent) {
    const auto own = family.find(key);
    return own != family.end() ? static_cast<int>(parse_count(own->second))
                               : space_.given().count_or(key, absent);
  };
  const Kind* kind = kind_of(family);
  if (kind == nullptr) return {};
  FamilyBound bound;
  bound.schedules_ = &schedules_;
  bound.state_ = kind->state;
  bound.pairs_passes_ = kind->pairs_passes;
  bound.tunes_recomputation_ = space_.tunes_recomputation();
  bound.dp_ = count("parallel.dp", 1);
  bound.tp_ = count("parallel.tp", 1);
  bound.pp_ = count("parallel.pp", 1);
  bound.sp_ = count("parallel.sp", 1);
  bound.ep_ = count("parallel.ep", 1);
  bound.expert_tp_ = count("parallel.expert_tp", 0);
  bound.zero_group_ = count("parallel.zero_group", 0);
  bound.micro_batches_ = space_.batch_of(family) / bound.dp_ / count("training.micro_batch", 1);
  // What is illegal is read, which finds the cause.
  const int devices = count("cluster.devices", 1);
  const std::int64_t experts = std::int64_t{bound.ep_} * std::max(1, bound.expert_tp_);
  if (bound.micro_batches_ == 0 ||
      Int128{bound.dp_} * bound.tp_ * bound.pp_ * bound.sp_ != devices ||
      devices / bound.pp_ % experts != 0 ||
      (bound.zero_group_ > 0 &&
       (bound.dp_ * bound.sp_ % bound.zero_group_ != 0 || bound.zero_group_ % bound.sp_ != 0 ||
        bound.zero_group_ * bound.tp_ % experts != 0)))
    return {};

  const Layout layout = bound.layout();
  bound.state_fits_ = kind->state->of_fullest_device(layout) <= capacity_;
  bound.series_ = &series_of(family, *kind, layout);
  bound.kernel_scale_ = std::min(1.0, speed_on(space_.devices()) / speed_on(devices));
  return bound;
}

const FamilyBounds::Kind* FamilyBounds::kind_of(const Changes& family) {
  constexpr std::array<std::string_view, 6> sizes{"parallel.dp",         "parallel.pp",
                                                  "parallel.ep",         "parallel.expert_tp",
                                                  "parallel.zero_group", "training.micro_batch"};
  std::string name;
  for (const auto& [key, value] : family) {
    if (key.starts_with("cluster.") || key == "training.global_batch") continue;
    name.append(key).append(value != "1" && contains(sizes, key) ? "many" : value).push_back('\n');
  }
  if (const auto known = kinds_.find(name); known != kinds_.end()) return &known->second;
  for (Changes& layout : space_.layouts(family)) {
    try {
      Changes switches = preferred_switches(space_, layout);
      Settings settings = changed(changed(space_.given(), layout), switches);
      const Job job = read_job(settings);
      return &(kinds_[name] = {std::move(switches), &state_.model_of(job), job.layout.ep_overlap});
    } catch (const InputError&) {
      continue;
    }
  }
  return nullptr;
}

Series& FamilyBounds::series_of(const Changes& family, const Kind& kind, const Layout& layout) {
  // The bounds take the narrowest gradients anyway.
  const auto is_common = [](const auto& entry) {
    return !varies_within_series(entry.first) &&
           entry != Changes::value_type("training.grad_precision", "fp32");
  };
  std::string name;
  for (const Changes* part : {&family, &kind.switches}) {
    for (const auto& entry : *part) {
      if (is_common(entry)) name.append(entry.first).append(entry.second).push_back('\n');
    }
  }
  if (const auto known = series_.find(name); known != series_.end()) return known->second;

  Changes changes = kind.switches;
  std::ranges::copy_if(family, std::inserter(changes, changes.end()), is_common);
  const int replica = layout.tp * layout.sp;
  const int devices = std::lcm(replica, layout.ep * std::max(1, layout.expert_tp));
  changes["cluster.devices"] = std::to_string(devices);
  changes["cluster.unused_devices"] = std::to_string(space_.devices() - devices);
  changes["training.global_batch"] =
      std::to_string(devices / replica * count_in(family, "training.micro_batch"));
  return series_.try_emplace(name, space_, base_, std::move(changes)).first->second;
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
