#include <fmt/format.h>

#include <algorithm>

#include "core/files.h"
#include "scenario/config/document.h"
#include "scenario/config/presets.h"
#include "scenario/config/schema.h"
#include "tools/calibrate/calibrate.h"
#include "tools/calibrate/fits/fit_timings.h"

namespace stepcast {
namespace {

using Row = CsvTable::Row;

/// The rest of its line is not matched, since presets of earlier releases name another page.
constexpr std::string_view fitted_marker =
    "\n# Fitted by `stepcast calibrate --presets`, which rewrites all below.";
/// The owner of what memory-bound kernels' timings say, from which every profile starts.
constexpr std::string_view any_software = "software/*";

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
      : given_(measurements), progress_(progress) {}

  const std::vector<FitQuality>& fit_timings() {
    fit_devices();
    fit_fabrics();
    return result_.qualities;
  }

  Calibration run(const std::filesystem::path& folder) && {
    fit_timings();
    fit_profiles();
    for (const auto& [name, entry] : result_.costs.entries()) {
      if (name.first == any_software || entry.is_held) continue;
      lines_[name.first][name.second] =
          cost_text(name.second, entry.value) +
          (entry.is_fitted ? "" : "  # its default: no measurement moved it");
    }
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
    lines_[path_of(device)]["cluster.device.measured_rates"] = device_fingerprint(settings);
    return path_of(root_of(device));
  }

  void fit_devices() {
    progress_("fitting devices to kernel timings");
    std::vector<Bench<KernelMeasurement>> benches;
    for (auto& [name, timings] : by_machine(given_.kernels, &KernelMeasurement::device)) {
      const std::optional<Row> hardware = row_for(given_.hardware, "name", name);
      if (!hardware) continue;
      const Settings settings = with_base("cluster.device", *hardware);
      benches.push_back({settings,
                         {mark_device_measured(settings), "", std::string(any_software)},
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
    }
    // This tests the model on every system, also on those that no preset is like.
    Costs of_each_system(true);
    report(fit_collectives(alone, of_each_system), ", each system alone");
    report(fit_collectives(pooled, result_.costs));
  }

  /// A cost that stands above the fitted part of its profile has a source of its own.
  void hold_stated_costs() {
    for (Preset preset : all_presets()) {
      if (preset.folder != "software" || preset.name == "ideal") continue;
      preset.text = preset.text.substr(0, preset.text.find(fitted_marker));
      for (const auto& [key, setting] : keys_of(preset)) {
        if (is_cost(key)) result_.costs.hold({path_of(preset), key}, setting.text);
      }
    }
  }

  void fit_profiles() {
    hold_stated_costs();
    progress_(fmt::format("fitting profiles to {} runs", given_.runs.size()));
    Costs& costs = result_.costs;
    const std::string speed = "software.elementwise_speed";
    std::vector<OwnedRun> runs;
    for (const MeasuredRun& run : given_.runs) {
      runs.push_back({&run,
                      {mark_device_measured(run.settings),
                       path_of(root_of(preset_in(run.settings, "clusters"))),
                       path_of(preset_in(run.settings, "software"))}});
      costs.start(runs.back().owners, speed, run.settings);
      costs.set({runs.back().owners.software, speed},
                costs.start({.software = std::string(any_software)}, speed, run.settings));
    }
    const RunFit fit(runs, false, costs);
    progress_("leaving out each model, and each device");
    CrossValidation cross = report_on_runs(fit, std::nullopt, result_);
    const HoldoutErrors unseen = errors_on_unseen_devices(fit);
    // Leaving out a device's only model leaves it without runs: one sample of the unseen devices.
    for (const auto& [owner, device] : cross.of_one_model)
      cross.time_errors[owner][device] = unseen.device;
    for (const auto& [owner, errors] : cross.time_errors)
      lines_[owner]["software.range.runs"] = "[" + device_errors_text(errors) + "]";
    std::map<std::string, std::string>& base = lines_["software/megatron"];
    base["software.range.device"] = fmt::format("{:.3f}", unseen.device);
    base["software.range.none"] = fmt::format("{:.3f}", unseen.none);
    state_memory_ranges(fit, cross.memory_error.value_or(0));
  }

  /// A profile whose memory nobody measured errs as the others did before their fit.
  void state_memory_ranges(const RunFit& fit, double left_out) {
    std::map<std::string, bool> is_measured;
    for (int index = 0; index < length(fit.runs()); ++index) {
      bool& measured = is_measured[fit.runs()[index].owners.software];
      measured = measured || fit.before()[index].memory_error();
    }
    const double unfitted = stated_error(fit.before(), &Comparison::memory_error).value_or(0);
    for (const auto& [owner, measured] : is_measured) {
      lines_[owner]["software.range.memory"] =
          fmt::format("{:.3f}", measured ? left_out : std::max(left_out, unfitted));
    }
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
