#include "tools/calibrate/fits/run_keys.h"

#include <algorithm>

#include "scenario/config/read_framework.h"

namespace stepcast {
namespace {

std::vector<FreeKey> applying(std::initializer_list<std::pair<bool, FreeKey>> keys) {
  std::vector<FreeKey> chosen;
  for (const auto& [applies, key] : keys) {
    if (applies) chosen.push_back(key);
  }
  return chosen;
}

bool has_attention_kernel(const Job& job) {
  return job.framework.attention == AttentionKernel::flash;
}

/// The software's keys that this run's time depends on.
std::vector<FreeKey> software_time_keys(const Scenario& scenario, bool one_site) {
  const Job& job = scenario.job;
  const Settings& settings = scenario.settings;
  const bool launches = scenario.runtime.launch_cost > Duration();
  const bool has_experts = job.model.has_experts();
  const ExpertMatmul experts = job.framework.experts.matmul;
  const bool is_triton = same_name(settings.text("software.attention"), "triton");
  return applying({
      {true, {"software.matmul_speed"}},
      {true, {"software.elementwise_speed"}},
      {launches, {"software.launch_cost"}},
      {launches, {"software.pass_overhead"}},
      // Published steps are long, and would let this absorb errors that ruin short ones.
      {!graphs_whole_step(settings),
       {"software.step_overhead", one_site ? std::nullopt : std::optional(0.25)}},
      {is_triton, {"software.triton_speed"}},
      {!is_triton && has_attention_kernel(job), {"software.flash_speed"}},
      {launches && has_experts && experts == ExpertMatmul::grouped,
       {"software.batched_launch_cost"}},
      {has_experts && (experts == ExpertMatmul::grouped || experts == ExpertMatmul::fused),
       {"software.grouped_speed"}},
      {has_experts, {"software.routing_speed"}},
      {has_experts && experts != ExpertMatmul::dense && !one_site, {"software.routed_row_cost"}},
      {job.model.has_scans(), {"software.scan_speed"}},
      {job.layout.mesh().ranks() > 1, {"software.overlap_slowdown"}},
      {!one_site && job.layout.mesh().ranks() > scenario.interconnect.fabric.domain_size,
       {"software.nic_overlap_share"}},
      {!one_site, {"software.host_jitter"}},
      {!one_site && has_attention_kernel(job) && job.layout.sp > 1 &&
           job.layout.sp_style != SpStyle::ulysses,
       {"software.sp_attention_speed"}},
  });
}

/// The hardware's keys that this run's time depends on, and that runs can tell about.
std::vector<FreeKey> hardware_time_keys(const Scenario& scenario, bool one_site) {
  const Job& job = scenario.job;
  const int ranks = job.layout.mesh().ranks();
  const int domain = scenario.interconnect.fabric.domain_size;
  const bool has_flash = !one_site && has_attention_kernel(job);
  return applying({
      {true, {"cluster.device.sustained_rate"}},
      {!one_site, {"cluster.device.matmul_efficiency"}},
      {!one_site, {"cluster.device.matmul_startup"}},
      {job.training.recipe.has_value(), {"cluster.device.fp8_speed"}},
      {job.training.matmul_type() == DataType::fp4, {"cluster.device.fp4_speed"}},
      {has_flash, {"cluster.device.attention_efficiency"}},
      {has_flash, {"cluster.device.attention_softmax"}},
      {has_flash, {"cluster.device.attention_backward_speed"}},
      {!one_site && ranks > domain && scenario.settings.has("cluster.scale_up.wraps_every"),
       {"cluster.scale_out.speed_spread"}},
      {has_flash && runs_flash2(scenario.settings), {"cluster.device.flash2_speed"}},
      {!one_site, {"cluster.device.stream_efficiency", 0.1}},
      {!one_site && scenario.runtime.launch_cost > Duration(), {"cluster.device.host_speed"}},
      {ranks > 1, {"cluster.device.speed_spread"}},
      {one_site, {"cluster.device.kernel_overhead", 1}},
      {ranks > 1 && domain > 1, {"cluster.scale_up.efficiency", 0.15}},
      {ranks > domain,
       {"cluster.scale_out.efficiency", one_site ? std::nullopt : std::optional(0.3)}},
  });
}

}  // namespace

std::vector<FreeKey> time_keys(const Scenario& scenario, bool one_site) {
  std::vector<FreeKey> keys = hardware_time_keys(scenario, one_site);
  std::ranges::copy(software_time_keys(scenario, one_site), std::back_inserter(keys));
  return keys;
}

}  // namespace stepcast
