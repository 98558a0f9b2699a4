#include "scenario/config/read_plan.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "core/plain_text.h"
#include "core/suggestion.h"
#include "workload/plan/apply.h"
#include "workload/plan/notation.h"
#include "workload/plan/upgrade.h"
#include "workload/program/module_stages.h"
#include "workload/program/training_step.h"

namespace stepcast {
namespace {

constexpr const char* plan_key = "parallel.plan";

/// The data-sheet keys that identify a plan's cluster. With fitted costs among them, a plan would
/// be refused whenever the presets improve.
constexpr std::array planned_cluster_keys{"cluster.devices",
                                          "cluster.device.memory",
                                          "cluster.device.memory_bandwidth",
                                          "cluster.device.flops.fp32",
                                          "cluster.device.flops.fp16",
                                          "cluster.device.flops.bf16",
                                          "cluster.device.flops.fp8",
                                          "cluster.stage_devices",
                                          "cluster.scale_up.topology",
                                          "cluster.scale_up.size",
                                          "cluster.scale_up.bandwidth",
                                          "cluster.scale_out.topology",
                                          "cluster.scale_out.bandwidth",
                                          "cluster.scale_out.oversubscription",
                                          "cluster.scale_out.devices_per_nic",
                                          "cluster.sites.size",
                                          "cluster.sites.bandwidth"};

std::string text_or_empty(const Settings& settings, const std::string& key) {
  return settings.has(key) ? settings.text(key) : "";
}

/// Compares quantities by value, so that "400 Gb/s" equals "50 GB/s".
bool means_the_same(const Key& key, const std::string& a, const std::string& b) {
  if (a.empty() || b.empty()) return a == b;
  if (key.type.min.empty()) return same_name(a, b);
  const double first = parse_magnitude(key.type.kind, a);
  const double second = parse_magnitude(key.type.kind, b);
  // A device's usable memory is up to 5% less than its nominal one, which a plan may name.
  return key.type.kind == ValueType::Kind::bytes ? std::abs(first / second - 1) <= 0.05
                                                 : first == second;
}

template <class Names>
void check_members(const std::map<std::string, std::string>& values, const Names& known) {
  for (const auto& [key, text] : values) {
    if (std::ranges::count(known, key) == 0) {
      throw InputError(fmt::format("the key {} is unknown.{}", excerpt(key),
                                   did_you_mean(key, {known.begin(), known.end()})));
    }
    if (!text.empty()) check_value(*find_key(key), text);
  }
}

void require_planned_value(const Settings& settings, const std::string& key,
                           const std::string& planned, const char* other, const char* advice) {
  const std::string own = text_or_empty(settings, key);
  // The plan's job can't use a format that its device lacked, and a preset may have gained it
  // since.
  if (planned.empty() && key.starts_with("cluster.device.flops.")) return;
  if (means_the_same(*find_key(key), planned, own)) return;
  const auto shown = [](const std::string& text) { return text.empty() ? "not set" : text; };
  throw settings.error(
      {key, plan_key},
      fmt::format("the plan {} is for another {}: there {} is {}, and here {}. {}",
                  settings.text(plan_key), other, key, shown(planned), shown(own), advice));
}

constexpr const char* plan_again = "Run `stepcast shard` again.";

}  // namespace

PlanFile adopt_plan_file(Settings& settings) {
  Setting given = settings.at(plan_key);
  const std::filesystem::path path = given.path();
  PlanFile file = at_location(given.where, [&] { return read_plan_file(path); });
  at_location({path.string()}, [&] {
    check_members(file.cluster, planned_cluster_keys);
    check_members(file.layout, plan_layout_keys);
  });
  if (settings.has("cluster.devices") && file.cluster.contains("cluster.devices")) {
    require_planned_value(settings, "cluster.devices", file.cluster.at("cluster.devices"),
                          "cluster", plan_again);
  }
  Settings::Map values = settings.values();
  for (const auto& [key, text] : file.layout) {
    if (settings.is_given(key)) {
      require_planned_value(settings, key, text, "layout", "Remove the key.");
    } else if (!text.empty()) {
      values[key] = {.text = text};
    }
  }
  given.text = given.absolute_path();
  values[plan_key] = given;
  settings = Settings(settings.source(), std::move(values));
  return file;
}

void upgrade_plan_file(PlanFile& file, Scenario& scenario) {
  if (!lacks_slot_gates(file.plan) || scenario.job.model.sheets) return;
  const Modules whole = build_whole_modules(scenario.job);
  at_location({scenario.settings.text(plan_key)}, [&] { add_slot_gates(whole, file.plan); });
  // Its hash is that of the graph without them. The operators' names and splits are still checked.
  file.graph_hash = graph_hash(whole);
  scenario.job.layout.plan = std::make_shared<const ShardingPlan>(file.plan);
}

void check_plan_file(const PlanFile& file, const Scenario& scenario) {
  const Settings& settings = scenario.settings;
  for (const auto& [key, text] : file.cluster)
    require_planned_value(settings, key, text, "cluster", plan_again);
  const Modules whole = build_whole_modules(scenario.job);
  if (const std::string own = graph_hash(whole); !same_name(own, file.graph_hash)) {
    throw settings.error(
        {plan_key},
        fmt::format(
            "the plan {} is for another graph: {} with the hash {}, and here it is {}. The "
            "model, seq_len, precision, the plan's layout and the software's attention, loss and "
            "vocab_multiple make the graph. {}",
            settings.text(plan_key), excerpt(file.model), excerpt(file.graph_hash), own,
            plan_again));
  }
  at_location({settings.text(plan_key)}, [&] {
    const std::vector<std::string> axes = plan_axes(scenario.job.layout.mesh());
    if (file.plan.axes != axes)
      throw InputError(fmt::format("its layout has the axes [{}].", fmt::join(axes, ", ")));
    check_plan_names(whole, file.plan);
    build_sharded_modules(scenario.job);
  });
}

void use_plan(std::shared_ptr<const ShardingPlan> plan, Scenario& scenario) {
  Layout& layout = scenario.job.layout;
  Settings& settings = scenario.settings;
  const auto tp = std::ranges::find(plan->axes, "tp");
  layout.sequence_parallel =
      tp != plan->axes.end() &&
      plan->boundary.find(std::to_string(tp - plan->axes.begin())) != std::string::npos;
  layout.sp_style = SpStyle::ring;
  layout.plan = std::move(plan);
  if (scenario.job.model.sheets) return;

  const auto replace = [&](const std::string& key, bool differs, const std::string& text) {
    if (differs && settings.at(key).from_user && settings.has(plan_key))
      scenario.warnings.push_back(key + " has no effect, since the plan splits every operator.");
    settings.set(key, text);
  };
  replace("parallel.sp_style",
          layout.sp > 1 && settings.choice<SpStyle>("parallel.sp_style") != SpStyle::ring, "ring");
  replace("parallel.sequence_parallel",
          layout.tp > 1 && settings.flag("parallel.sequence_parallel") != layout.sequence_parallel,
          layout.sequence_parallel ? "true" : "false");
}

PlanFile plan_file_of(const Scenario& scenario) {
  const Settings& settings = scenario.settings;
  PlanFile file{.model = settings.text("model.name"),
                .graph_hash = graph_hash(build_whole_modules(scenario.job)),
                .plan = *scenario.job.layout.plan};
  for (const char* key : planned_cluster_keys) file.cluster[key] = text_or_empty(settings, key);
  for (const char* key : plan_layout_keys) {
    if (settings.has(key)) file.layout[key] = settings.text(key);
  }
  return file;
}

void refuse_plan(const Settings& settings, const std::string& what) {
  if (!settings.has(plan_key)) return;
  throw settings.error({plan_key}, what + " can't use a sharding plan. Remove parallel.plan.");
}

}  // namespace stepcast
