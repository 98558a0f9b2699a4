#include "planner/calibration/site_presets.h"

#include <fmt/format.h>

#include <algorithm>

#include "scenario/config/presets.h"
#include "scenario/trust.h"

namespace stepcast {
namespace {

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
    : start_(start), runs_(runs), fitted_(std::move(fitted)), plain_(plain_presets(start)) {}

void SitePresets::vouch_for_device() {
  const std::string rates = "cluster.device.measured_rates";
  // Under its base's name, a device with other rates would claim the runs of its base.
  if (start_.has(rates) && read_trust(start_).evidence == Evidence::none &&
      !start_.at("cluster.device.name").from_user)
    fitted_.set("cluster.device.name", start_.text("cluster.device.name") + " (modified)");
  fitted_.set(rates, device_fingerprint(fitted_));
}

void SitePresets::state_time_error(double error) {
  // An earlier calibration may have seen these runs, and then leaving them out proves nothing.
  if (read_device_errors(start_) != read_device_errors(plain_))
    error = std::max(error, read_trust(start_).time_error);
  fitted_.set("software.range.runs", device_errors_text({{listed_name(fitted_), error}}));
}

void SitePresets::widen_memory_error(double error) {
  const std::string key = "software.range.memory";
  if (error > start_.number(key)) fitted_.set(key, fmt::format("{:.3f}", error));
}

bool SitePresets::is_of_a_job(const std::string& key) const {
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
    if (!is_of_a_job(key)) {
      values[key] = setting;
    } else if (plain_.has(key)) {
      values[key] = plain_.at(key);
    }
  }
  return "# Written by `stepcast calibrate`. Name this file under `" + section +
         ":` in a config.\n" + Settings("", values).to_yaml(section);
}

}  // namespace stepcast
