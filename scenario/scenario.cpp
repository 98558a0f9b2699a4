#include "scenario/scenario.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>

#include "core/files.h"
#include "core/lists.h"
#include "scenario/analysis/training_run.h"
#include "scenario/config/document.h"
#include "scenario/config/presets.h"
#include "scenario/config/read_fine_tuning.h"
#include "scenario/config/read_framework.h"
#include "scenario/config/read_job.h"
#include "scenario/config/read_layers.h"
#include "scenario/config/read_plan.h"
#include "scenario/config/read_precision.h"
#include "scenario/config/read_sheets.h"
#include "scenario/launch_rules.h"
#include "scenario/power.h"

namespace stepcast {
namespace {

Device read_device_for(const Training& training, const Settings& settings) {
  Device device = read_device(settings, settings.count("cluster.devices"));
  check_device_formats(settings, training);
  if (training.offloads_optimizer() || training.offloads_activations())
    settings.require("cluster.device.host_bandwidth");
  return device;
}

/// The settings with the device `name`. If that is a file, `name` becomes its absolute path.
Settings with_device(const Settings& settings, std::string& name) {
  Setting base = settings.at("cluster.stage_devices");
  base.text = name;
  if (!find_preset("devices", name) && path_exists(base.path()))
    name = base.text = base.absolute_path();
  Settings::Map values = settings.values();
  erase_section(values, "cluster.device");
  values["cluster.device.base"] = base;
  return resolve_settings(settings.source(), std::move(values));
}

/// The stages have their own devices, so nothing may show or save the cluster's device as if it
/// were used.
void drop_cluster_device(Settings& settings, std::vector<std::string>& warnings) {
  Settings::Map values = settings.values();
  erase_section(values, "cluster.device");
  std::vector<std::string> unused;
  for (const auto& [key, setting] : settings.values()) {
    if (setting.from_user && !values.contains(key)) unused.push_back(key);
  }
  settings = Settings(settings.source(), std::move(values));
  if (unused.empty()) return;
  warnings.push_back(fmt::format(
      "{} has no effect, because cluster.stage_devices names the devices. To change one, list a "
      "file there that has it as its `base`.",
      length(unused) == 1 ? unused.front() : "cluster.device"));
}

/// The stated error is that of the least measured device.
void read_stage_devices(Settings& settings, Scenario& scenario) {
  const std::string key = "cluster.stage_devices";
  std::vector<std::string> names = split(settings.text(key), ",");
  const int stages = scenario.job.layout.pp;
  if (names.empty() || stages % length(names) != 0) {
    throw settings.error(
        {key}, fmt::format("{} lists {} devices, which does not divide parallel.pp ({}).", key,
                           names.size(), stages));
  }
  scenario.watts = 0;
  scenario.error_estimate = {Evidence::runs};
  for (std::string& name : names) {
    const Settings own = with_device(settings, name);
    std::vector<Device>& devices = scenario.uneven.stage_devices;
    devices.insert(devices.end(), stages / length(names),
                   read_device_for(scenario.job.training, own));
    const ErrorEstimate error_estimate = read_error_estimate(own);
    scenario.error_estimate = {
        std::max(scenario.error_estimate.evidence, error_estimate.evidence),
        std::max(scenario.error_estimate.time_error, error_estimate.time_error),
        error_estimate.memory_error};
    const std::optional<double> watts = device_watts(own);
    scenario.watts = watts && scenario.watts
                         ? std::optional(*scenario.watts + *watts / length(names))
                         : std::nullopt;
  }
  scenario.device = scenario.uneven.stage_devices.front();
  settings.set(key, fmt::format("{}", fmt::join(names, ", ")));
  drop_cluster_device(settings, scenario.warnings);
}

void warn_about_domains(Scenario& scenario) {
  const Layout& layout = scenario.job.layout;
  const Mesh mesh = layout.mesh();
  const int domain = scenario.interconnect.fabric.domain_size;
  const int tp_extent = mesh.stride(mesh.axis("tp")) * layout.tp;
  if (layout.tp > 1 && mesh.ranks() > domain && domain % tp_extent != 0) {
    scenario.warnings.push_back(fmt::format(
        "tp groups of {} reach across scale-up domains of {}, so their traffic uses the NICs.",
        layout.tp, domain));
  }
  if (const int rest = mesh.ranks() % domain; mesh.ranks() > domain && rest != 0) {
    scenario.warnings.push_back(fmt::format(
        "the last scale-up domain holds only {} of {} devices. Groups that reach into it have few "
        "NICs there, which can slow the whole step; {} or {} devices fill whole domains.",
        rest, domain, mesh.ranks() - rest, mesh.ranks() - rest + domain));
  }
}

/// These keys are allowed to idle, so that one config can be swept over what they depend on.
void warn_about_idle_keys(Scenario& scenario) {
  const Job& job = scenario.job;
  const Settings& settings = scenario.settings;
  const Training& training = job.training;
  const auto warn_if = [&](bool is_idle, std::string_view key, std::string_view cause) {
    if (is_idle) scenario.warnings.push_back(fmt::format("{} has no effect, since {}", key, cause));
  };
  warn_if(training.recompute == Recompute::none && settings.has("training.recompute_modules"),
          "training.recompute_modules",
          "training.recompute is none. Set that to selective to recompute them.");
  warn_if(training.recompute == Recompute::selective && job.model.any("out_groups") &&
              contains(training.recompute_modules, "mla_up_proj"),
          "mla_up_proj in training.recompute_modules",
          "it is not modelled for compressed attention.");
  warn_if(!training.recipe && settings.is("software.dispatch_precision", "fp8"),
          "software.dispatch_precision",
          "the experts compute in 16 bits or more. It needs training.precision fp8 or fp4.");
  const ExpertOptions& experts = job.framework.experts;
  warn_if(job.model.has_experts() && settings.has("software.dispatch_multiprocessors") &&
              !deduplicates(experts.dispatcher),
          "software.dispatch_multiprocessors",
          "software.dispatcher is neither deepep nor hybridep.");
  warn_if(experts.overlaps_shared_experts && !job.model.any("shared_expert_ffn_hidden"),
          "software.shared_expert_overlap", "the model has no shared experts.");
  warn_if(!job.framework.reshards_after_forward && job.layout.zero < 3,
          "software.reshard_after_forward", "parallel.zero is below 3.");
  // A resolved config spells out both keys, and means nothing by that.
  const auto is_added_to = [&](const char* key, const char* other) {
    return settings.has(key) && settings.has(other) && settings.at(key).from_user &&
           settings.at(key).where.source != settings.at(other).where.source;
  };
  warn_if(is_added_to("cluster.device.like", "cluster.device.measured_rates"),
          "cluster.device.like", "the device has fitted costs of its own.");
  warn_if(settings.has("cluster.device.tiles") && !settings.has("cluster.device.multiprocessors"),
          "cluster.device.tiles", "cluster.device.multiprocessors is not given.");
  for (const char* key : {"software.launch_cost", "software.cuda_graphs"}) {
    warn_if(compiles_step(settings) && is_added_to(key, "software.compiles_step"), key,
            "the whole step is compiled.");
  }
}

void warn_about_padding(Scenario& scenario) {
  const Training& training = scenario.job.training;
  if (!training.pads_experts || scenario.settings.has("training.capacity_factor") ||
      training.expert_load <= 1)
    return;
  scenario.warnings.push_back(fmt::format(
      "dense experts without a training.capacity_factor drop no token, so each expert computes all "
      "tokens: {:.3g} times the work. Give a capacity_factor if your job has one.",
      training.expert_load));
}

void warn_about_layout(Scenario& scenario) {
  const Layout& layout = scenario.job.layout;
  if (scenario.interconnect.fabric.placement.empty()) warn_about_domains(scenario);
  if (layout.sp > 1 && layout.sp_style == SpStyle::ring && !scenario.job.model.sheets &&
      !layout.plan && scenario.job.framework.attention == AttentionKernel::unfused) {
    scenario.warnings.emplace_back(
        "unfused attention needs whole rows of scores, so sp_style ring collects all keys and "
        "values first, as allgather does.");
  }
  if (std::string warning = launch_warning(scenario.job, scenario.settings); !warning.empty())
    scenario.warnings.push_back(std::move(warning));
}

/// All of the cluster and its runtime but the devices.
void read_cluster(Settings& settings, Scenario& scenario) {
  const Mesh mesh = scenario.job.layout.mesh();
  scenario.interconnect = read_interconnect(settings, mesh, scenario.warnings);
  scenario.uneven.slowness =
      slowness_of_ranks(scenario.interconnect.faults, scenario.interconnect.fabric, mesh.ranks());
  scenario.uneven.other_expert_ranks = scenario.job.training.load_of_others;
  scenario.runtime = read_runtime(settings);
  scenario.memory_overheads = settings.read<MemoryOverheads>();
}

}  // namespace

Scenario read_bare_scenario(Settings settings) {
  auto scenario = settings.read<Scenario>();
  scenario.job = read_job(settings);
  scenario.device = read_device_for(scenario.job.training, settings);
  read_cluster(settings, scenario);
  scenario.settings = std::move(settings);
  return scenario;
}

Scenario read_scenario(Settings settings) {
  if (!settings.has("parallel.plan")) return read_scenario(std::move(settings), nullptr);
  PlanFile file = adopt_plan_file(settings);
  Scenario scenario =
      read_scenario(std::move(settings), std::make_shared<const ShardingPlan>(file.plan));
  upgrade_plan_file(file, scenario);
  check_plan_file(file, scenario);
  return scenario;
}

Scenario read_scenario(Settings settings, const std::shared_ptr<const ShardingPlan>& plan) {
  if (!settings.has("name"))
    settings.set("name", std::filesystem::path(settings.source()).stem().string());
  auto scenario = settings.read<Scenario>();
  scenario.job = settings.has("model.sheets") ? read_sheet_job(settings, plan, scenario.warnings)
                                              : read_job(settings, plan != nullptr);
  warn_of_unused_layer_keys(settings, scenario.job.model, scenario.warnings);
  warn_of_unused_towers(settings, scenario.job, scenario.warnings);
  warn_of_unused_parts(settings, scenario.job, scenario.warnings);
  warn_of_moved_mtp(settings, scenario.warnings);
  scenario.model_warnings = scenario.warnings;
  if (settings.has("cluster.stage_devices")) {
    read_stage_devices(settings, scenario);
  } else {
    scenario.device = read_device_for(scenario.job.training, settings);
    scenario.error_estimate = read_error_estimate(settings);
    scenario.watts = device_watts(settings);
  }
  scenario.error_estimate = for_job(scenario.error_estimate, settings, scenario.job);
  read_cluster(settings, scenario);
  if (settings.number("simulation.jitter") == 0 &&
      settings.differs_from_default("simulation.jitter_steps"))
    scenario.warnings.emplace_back(
        "simulation.jitter_steps has no effect without simulation.jitter.");
  if (!scenario.job.training.documents.varies() && settings.has("simulation.document_steps"))
    scenario.warnings.emplace_back(
        "simulation.document_steps has no effect unless training.documents has several lengths.");
  set_checkpoint_time(settings, scenario.job);
  scenario.settings = std::move(settings);
  if (plan) use_plan(plan, scenario);
  warn_about_layout(scenario);
  warn_about_idle_keys(scenario);
  warn_about_padding(scenario);
  return scenario;
}

}  // namespace stepcast
