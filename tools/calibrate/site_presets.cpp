#include "tools/calibrate/site_presets.h"

#include <fmt/format.h>

#include <algorithm>

#include "scenario/config/presets.h"
#include "scenario/scenario.h"

namespace stepcast {
namespace {

constexpr const char* rates_key = "cluster.device.measured_rates";
constexpr std::string_view modified = " (modified)";
/// The most that a range's keys take.
constexpr double max_stated_error = 100;

constexpr int min_runs_to_narrow = 5;

Settings plain_presets(const Settings& start) {
  Settings::Map values;
  for (const auto& [section, folder] :
       {std::pair{"cluster", "clusters"}, {"software", "software"}}) {
    const std::string& name = start.text(fmt::format("{}.name", section));
    if (find_preset(folder, name)) values[fmt::format("{}.base", section)] = {name};
  }
  return resolve_settings("", values);
}

}  // namespace

SitePresets::SitePresets(const Settings& start, const std::vector<MeasuredRun>& runs,
                         Settings fitted)
    : start_(start), runs_(runs), fitted_(std::move(fitted)), plain_(plain_presets(start)) {
  choose_common_hardware();
  warn_of_another_attention();
  if (runs.empty() && starts_calibrated()) {
    warnings_.emplace_back(
        "the software was fitted to runs that these timings may now contradict. Give those runs "
        "again, or check with `stepcast validate`.");
  }
}

void SitePresets::choose_common_hardware() {
  for (const MeasuredRun& run : runs_) {
    for (const auto& [key, setting] : run.settings.values()) {
      if (!key.starts_with("cluster.") || key == "cluster.devices" ||
          common_hardware_.contains(key) || setting.where.source != run.where.source)
        continue;
      const auto differs = [&, name = key, text = setting.text](const MeasuredRun& other) {
        return !other.settings.has(name) || other.settings.text(name) != text;
      };
      if (std::ranges::none_of(runs_, differs)) continue;
      common_hardware_[key] = setting;
      warnings_.push_back(
          fmt::format("the runs differ in {}. The written cluster has {}, as at {}.", key,
                      setting.text, run.where.text()));
    }
  }
}

void SitePresets::warn_of_another_attention() {
  const std::string key = "software.attention";
  if (!is_job_specific(key) || !plain_.has(key)) return;
  const auto uses_it = [&](const MeasuredRun& run) {
    return same_name(run.settings.text(key), plain_.text(key));
  };
  if (std::ranges::any_of(runs_, uses_it)) return;
  warnings_.push_back(
      fmt::format("the written software keeps {0}: {1}, which none of the runs used. To write "
                  "theirs, add --set {0}={2}.",
                  key, plain_.text(key), start_.text(key)));
}

bool SitePresets::starts_calibrated() const {
  return read_device_errors(start_) != read_device_errors(plain_);
}

void SitePresets::rename_device() {
  const std::string key = "cluster.device.name";
  if (!start_.text(key).ends_with(modified))
    fitted_.set(key, start_.text(key) + std::string(modified));
}

void SitePresets::mark_device_measured() {
  // Under its base's name, a device with other rates would claim the runs of its base.
  if (start_.has(rates_key) && read_error_estimate(start_).evidence == Evidence::none &&
      !start_.at("cluster.device.name").from_user)
    rename_device();
  fitted_.set(rates_key, device_fingerprint(fitted_));
}

void SitePresets::mark_device_unmeasured() { fitted_.set(rates_key, "none"); }

void SitePresets::detach_device_from_preset() {
  if (read_error_estimate(start_).evidence != Evidence::runs) return;
  rename_device();
  warnings_.push_back(fmt::format(
      "the timings are far from those of {}, so its runs no longer support the result. Is it the "
      "right device?",
      start_.text("cluster.device.name")));
}

bool SitePresets::may_narrow() {
  const auto crosses = [](const MeasuredRun& run) {
    const Scenario scenario = read_scenario(run.settings);
    return run.step_seconds &&
           scenario.job.layout.mesh().ranks() > scenario.interconnect.fabric.domain_size;
  };
  if (std::ranges::none_of(runs_, crosses)) {
    warnings_.emplace_back("no run uses the network between nodes, so the runs say nothing of it.");
    return false;
  }
  // An earlier calibration may have seen these runs, and then leaving them out proves nothing.
  return length(runs_) >= min_runs_to_narrow && !starts_calibrated();
}

void SitePresets::narrow_kinds() {
  std::map<std::string, int> counts;
  for (const MeasuredRun& run : runs_) {
    for (const std::string& kind : kinds_of(read_scenario(run.settings).job))
      counts[kind] += run.step_seconds ? 1 : 0;
  }
  DeviceErrors errors = read_kind_errors(start_);
  for (auto& [kind, error] : errors) {
    if (counts[kind] >= min_runs_to_narrow) error = 0;
  }
  if (!errors.empty()) fitted_.set("software.range.kinds", device_errors_text(errors));
}

void SitePresets::state_time_error(double error) {
  if (may_narrow()) {
    narrow_kinds();
  } else {
    error = std::max(error, read_error_estimate(start_).time_error);
  }
  double elsewhere = start_.number("software.range.device");
  for (const auto& entry : read_device_errors(start_))
    elsewhere = std::max(elsewhere, entry.second);
  fitted_.set("software.range.device", fmt::format("{:.3f}", elsewhere));
  fitted_.set("software.range.runs",
              device_errors_text({{listed_name(fitted_), std::min(error, max_stated_error)}}));
}

void SitePresets::widen_memory_error(double error) {
  const std::string key = "software.range.memory";
  if (error > start_.number(key))
    fitted_.set(key, fmt::format("{:.3f}", std::min(error, max_stated_error)));
}

bool SitePresets::is_job_specific(const std::string& key) const {
  if (!start_.has(key) || start_.text(key) != fitted_.text(key)) return false;
  const bool is_switch = key == "software.attention" || key.ends_with("_overlap");
  return std::ranges::any_of(runs_, [&](const MeasuredRun& run) {
    return !run.settings.has(key) || run.settings.text(key) != start_.text(key) ||
           (is_switch && run.settings.at(key).where.source == run.where.source);
  });
}

std::string SitePresets::text(const std::string& section) const {
  Settings::Map values;
  for (const auto& [key, setting] : fitted_.values()) {
    if (!key.starts_with(section + ".") || key == "cluster.devices") continue;
    const std::string tier = key.substr(0, key.rfind('.'));
    if (tier.starts_with("cluster.scale_") && !fitted_.has(tier + ".bandwidth")) continue;
    if (!is_job_specific(key)) {
      values[key] = setting;
    } else if (plain_.has(key)) {
      values[key] = plain_.at(key);
    }
  }
  for (const auto& [key, setting] : common_hardware_) {
    if (section == "cluster") values[key] = setting;
  }
  return fmt::format("{} Name this file under `{}:` in a config.\n{}", opening, section,
                     Settings("", values).to_yaml(section));
}

}  // namespace stepcast
