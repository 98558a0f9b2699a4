#include <fmt/format.h>

#include <algorithm>

#include "core/files.h"
#include "core/lists.h"
#include "scenario/config/document.h"
#include "scenario/config/presets.h"
#include "scenario/config/schema.h"
#include "scenario/power.h"
#include "tools/calibrate/calibrate.h"
#include "tools/calibrate/fits/fit_timings.h"
#include "tools/calibrate/preset_ranges.h"

namespace stepcast {
namespace {

using Row = CsvTable::Row;

/// The rest of its line is not matched, since presets of earlier releases name another page.
constexpr std::string_view fitted_marker =
    "\n# Fitted by `stepcast calibrate --presets`, which rewrites all below.";
/// The owner of what memory-bound kernels' timings say, from which every profile starts.
constexpr std::string_view any_software = "software/*";

/// The profile that all others are based on.
constexpr std::string_view root_profile = "software/megatron";
/// A few timings, such as a best case, leave a device unmeasured.
constexpr int min_timings_of_measured_device = 50;
/// So many settle the keys that they move, against what runs say of them.
constexpr int min_timings_to_settle = 8;

const Section& section_of(std::string_view folder) {
  return *std::ranges::find(config_sections(), folder, &Section::presets);
}

Settings::Map keys_of(const Preset& preset) {
  return read_document(std::string(preset.text), std::string(section_of(preset.folder).name), {""});
}

/// The preset whose `name` the settings have.
Preset preset_in(const Settings& settings, std::string_view folder) {
  const std::string key = fmt::format("{}.name", section_of(folder).name);
  for (const Preset& preset : all_presets()) {
    if (preset.folder == folder && keys_of(preset).at(key).text == settings.text(key))
      return preset;
  }
  throw InputError(
      {settings.source()},
      fmt::format("{} is '{}', but --presets fits only built-in ones.", key, settings.text(key)));
}

std::string path_of(const Preset& preset) {
  return fmt::format("{}/{}", preset.folder, preset.name);
}

/// Hardware that is based on other hardware shares its costs.
Preset root_of(const Preset& preset) {
  const Settings::Map keys = keys_of(preset);
  const auto base = keys.find(fmt::format("{}.base", section_of(preset.folder).name));
  return base == keys.end() ? preset
                            : root_of(find_preset(preset.folder, base->second.text).value());
}

std::optional<Row> row_for(const std::vector<CsvTable>& tables, const char* column,
                           const std::string& name) {
  for (const CsvTable& table : tables) {
    for (const Row& row : table.rows()) {
      if (row.text(column) == name) return row;
    }
  }
  return std::nullopt;
}

Settings with_base(const std::string& section, const Row& hardware) {
  return resolve_settings(
      hardware.where().source,
      {{section + ".base", {hardware.text("preset"), false, hardware.where()}}});
}

/// A part of the device, such as one of its chiplets.
Settings share_of_device(const Settings& whole, double share) {
  Settings part = whole;
  for (const auto& [key, setting] : whole.values()) {
    if (key.starts_with("cluster.device.flops."))
      part.set(key,
               fmt::format("{} TFLOP/s", parse_flop_rate(setting.text).per_second * share / 1e12));
    if (key == "cluster.device.memory_bandwidth")
      part.set(key, fmt::format("{} GB/s", parse_bandwidth(setting.text).per_second * share / 1e9));
  }
  return part;
}

Settings settings_of_preset(const Preset& preset) {
  const std::string key = fmt::format("{}.base", section_of(preset.folder).name);
  return resolve_settings(path_of(preset), {{key, {std::string(preset.name)}}});
}

template <class Measurement>
std::map<std::string, std::vector<Measurement>> by_machine(const std::vector<Measurement>& timings,
                                                           std::string Measurement::* label) {
  std::map<std::string, std::vector<Measurement>> groups;
  for (const Measurement& timing : timings) groups[timing.*label].push_back(timing);
  return groups;
}

class PresetCalibration {
 public:
  PresetCalibration(const Measurements& measurements, const StageCallback& progress)
      : given_(measurements), progress_(progress) {
    relate_presets();
    relate_tori();
    hold_stated_costs();
  }

  const std::vector<FitQuality>& fit_timings() {
    fit_devices();
    fit_fabrics();
    return result_.qualities;
  }

  Calibration run(const std::filesystem::path& folder) && {
    fit_timings();
    fit_profiles();
    const std::vector<Costs::Name> at_bounds = result_.costs.at_bounds();
    for (const auto& [name, entry] : result_.costs.entries()) {
      if (name.first == any_software || entry.is_held) continue;
      std::string remark = contains(at_bounds, name) ? "  # on its bound" : "";
      if (!entry.is_fitted) remark = "  # no measurement moved it";
      lines_[name.first][name.second] = cost_text(name.second, entry.value) + remark;
    }
    for (const auto& [owner, key] : at_bounds)
      result_.warnings.push_back(fmt::format("{} of {} ended on its bound.", key, owner));
    for (const auto& [owner, lines] : lines_) write(folder, owner, lines);
    return std::move(result_);
  }

 private:
  void report(const std::vector<FitQuality>& more, const char* suffix = "") {
    for (FitQuality quality : more) {
      quality.what += suffix;
      result_.qualities.push_back(quality);
    }
  }

  /// Marks the device as measured, and returns the preset that owns its costs.
  std::string mark_device_measured(const Settings& settings) {
    const Preset device = preset_in(settings, "devices");
    lines_[path_of(device)]["cluster.device.measured_rates"] =
        device_fingerprint(settings_of_preset(device));
    return path_of(root_of(device));
  }

  void fit_devices() {
    progress_("fitting devices to kernel timings");
    std::vector<Bench<KernelMeasurement>> benches;
    for (auto& [name, timings] : by_machine(given_.kernels, &KernelMeasurement::device)) {
      const std::optional<Row> hardware = row_for(given_.hardware, "name", name);
      if (!hardware) continue;
      const Settings settings = with_base("cluster.device", *hardware);
      if (length(timings) >= min_timings_of_measured_device) mark_device_measured(settings);
      const std::string owner = path_of(root_of(preset_in(settings, "devices")));
      if (length(timings) >= min_timings_to_settle) result_.costs.mark_timed(owner);
      const double share = hardware->has("share") ? hardware->positive("share") : 1;
      benches.push_back({share_of_device(settings, share),
                         {owner, "", std::string(any_software)},
                         std::move(timings),
                         true});
    }
    report(fit_kernels(benches, result_.costs));
  }

  /// The preset nearest to a system, with the system's own links.
  [[nodiscard]] Settings system_settings(const Row& hardware) const {
    const std::optional<Row> system = row_for(given_.systems, "system", hardware.text("name"));
    if (!system) throw hardware.error("name", "but no table of systems has it.");
    Settings settings = with_base("cluster", hardware);
    settings.set("cluster.scale_up.size", std::to_string(system->count("scaleup_domain_gpus")));
    settings.set("cluster.scale_up.bandwidth",
                 fmt::format("{} GB/s", system->positive("scaleup_gbps_per_dir")));
    if (system->has("nic_gbps_per_gpu"))
      settings.set("cluster.scale_out.bandwidth",
                   fmt::format("{} Gb/s", system->positive("nic_gbps_per_gpu")));
    return settings;
  }

  void fit_fabrics() {
    progress_("fitting fabrics to collective timings");
    std::vector<Bench<CollectiveMeasurement>> alone;
    std::vector<Bench<CollectiveMeasurement>> pooled;
    for (auto& [name, timings] : by_machine(given_.collectives, &CollectiveMeasurement::system)) {
      const std::optional<Row> hardware = row_for(given_.hardware, "name", name);
      if (!hardware) continue;
      const Settings settings = system_settings(*hardware);
      alone.push_back({settings, {.cluster = name}, timings, true});
      if (!hardware->has("fit_from_bytes")) continue;
      const Bytes smallest(hardware->count("fit_from_bytes"));
      std::erase_if(timings,
                    [&](const CollectiveMeasurement& timing) { return timing.bytes < smallest; });
      pooled.push_back({settings,
                        {.cluster = path_of(root_of(preset_in(settings, "clusters")))},
                        timings,
                        true});
      result_.costs.mark_timed(pooled.back().owners.cluster);
    }
    // This tests the model on every system, also on those that no preset is like.
    Costs of_each_system(true);
    report(fit_collectives(alone, of_each_system), ", each system alone");
    report(fit_collectives(pooled, result_.costs));
  }

  /// A device's relative is the one that it is `like`, and a profile's is its base.
  void relate_presets() {
    for (const Preset& preset : all_presets()) {
      if (preset.folder != "devices" && preset.folder != "software") continue;
      const Settings::Map keys = keys_of(preset);
      const auto named =
          keys.find(preset.folder == "devices" ? "cluster.device.like" : "software.base");
      if (named == keys.end()) continue;
      const Preset relative = find_preset(preset.folder, named->second.text).value();
      const Settings settings = settings_of_preset(relative);
      result_.costs.relate(path_of(preset),
                           {path_of(relative), settings, sustained_ratio(keys, settings.values())});
    }
  }

  /// Slices of related TPUs have related networks.
  void relate_tori() {
    for (const Preset& preset : all_presets()) {
      if (preset.folder != "clusters" || !keys_of(preset).contains("cluster.scale_up.wraps_every"))
        continue;
      const Settings own = settings_of_preset(preset);
      if (!own.has("cluster.device.like")) continue;
      const Preset relative = find_preset("clusters", own.text("cluster.device.like")).value();
      result_.costs.relate(path_of(preset), {path_of(relative), settings_of_preset(relative)});
    }
  }

  /// A cost that stands above the fitted part of its preset has a source of its own.
  void hold_stated_costs() {
    for (Preset preset : all_presets()) {
      if ((preset.folder != "software" && preset.folder != "devices") || preset.name == "ideal")
        continue;
      preset.text = preset.text.substr(0, preset.text.find(fitted_marker));
      for (const auto& [key, setting] : keys_of(preset)) {
        if (is_cost(key)) result_.costs.hold({path_of(preset), key}, setting.text);
      }
    }
  }

  void fit_profiles() {
    progress_(fmt::format("fitting profiles to {} runs", given_.runs.size()));
    Costs& costs = result_.costs;
    const std::string speed = "software.elementwise_speed";
    const Settings& any = given_.runs.front().settings;
    costs.start(Owners::all(std::string(root_profile)), speed, any);
    costs.set({std::string(root_profile), speed},
              costs.start(Owners::all(std::string(any_software)), speed, any));
    std::vector<OwnedRun> runs;
    runs.reserve(given_.runs.size());
    for (const MeasuredRun& run : given_.runs) {
      runs.push_back({&run,
                      {mark_device_measured(run.settings),
                       path_of(root_of(preset_in(run.settings, "clusters"))),
                       path_of(preset_in(run.settings, "software"))}});
    }
    const RunFit fit(runs, false, costs);
    progress_("leaving out models, and then devices");
    const CrossValidation cross = report_on_runs(fit, std::nullopt, result_);
    const UnseenDevices unseen = predict_unseen_devices(fit);
    result_.unseen_devices = score(unseen.with_timings);
    result_.by_data_sheet = score(unseen.by_data_sheet);
    for (const auto& [owner, lines] : state_ranges(fit, cross, unseen))
      lines_[owner].insert(lines.begin(), lines.end());
  }

  void write(const std::filesystem::path& folder, const std::string& owner,
             const std::map<std::string, std::string>& lines) {
    const std::string name = owner + ".yaml";
    std::string text = read_file(folder / name, 1_MiB);
    text = text.substr(0, text.find(fitted_marker)).append(fitted_marker);
    text += " See docs/how-it-works/costs.md.\n";
    const std::size_t prefix = section_of(owner.substr(0, owner.find('/'))).name.size() + 1;
    for (const Key& key : config_keys()) {
      if (const auto line = lines.find(std::string(key.name)); line != lines.end())
        text += fmt::format("{}: {}\n", key.name.substr(prefix), line->second);
    }
    result_.files[name] = text;
  }

  const Measurements& given_;
  const StageCallback& progress_;
  Calibration result_{.costs = Costs(true)};
  /// By owner and key.
  std::map<std::string, std::map<std::string, std::string>> lines_;
};

}  // namespace

std::vector<FitQuality> fit_presets_to_timings(const Measurements& measurements) {
  return PresetCalibration(measurements, [](const std::string&) {}).fit_timings();
}

Calibration calibrate_presets(const Measurements& measurements, const std::filesystem::path& folder,
                              const StageCallback& progress) {
  if (measurements.kernels.empty() || measurements.collectives.empty() ||
      measurements.runs.empty() || measurements.hardware.empty()) {
    throw InputError(
        "--presets replaces every fitted value, and so needs kernel timings, collective "
        "timings, runs and a table of hardware. See docs/how-it-works/costs.md.");
  }
  if (!std::filesystem::exists(folder / "software/megatron.yaml"))
    throw InputError({folder.string()},
                     "it holds no presets. Give --out the configs folder of Stepcast's source.");
  return PresetCalibration(measurements, progress).run(folder);
}

}  // namespace stepcast
