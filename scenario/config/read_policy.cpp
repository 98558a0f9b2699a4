#include "scenario/config/read_policy.h"

#include "scenario/config/checks.h"
#include "scenario/config/layer_marks.h"
#include "workload/policies.h"

namespace stepcast {
namespace {

/// In the order of `known`.
void read_policy_names(const Settings& settings, const std::string& key,
                       std::span<const PolicyName> known, std::vector<std::string>& names) {
  if (!settings.has(key)) return;
  names.clear();
  for (const PolicyName& each : known) names.emplace_back(each.name);
  const std::vector<std::string> items = checked_choices(settings, key, names);
  std::erase_if(names, [&](const std::string& name) {
    return std::ranges::none_of(items,
                                [&](const std::string& item) { return same_name(item, name); });
  });
}

void read_recomputed_layers(const Settings& settings, Model& model) {
  const std::string key = "training.recomputed_layer_ids";
  if (!settings.has(key)) return;
  std::vector<int> ids;
  for (const std::string& item : split(settings.text(key), ", ")) {
    ids.push_back(at_location(settings.at(key).where, [&] {
      return checked_count("an item of " + key, item, 0, model.layers - 1);
    }));
  }
  mark_layers(
      model, &LayerSpec::keeps_activations, "kept-",
      [&](int layer) { return !contains(ids, layer); }, true);
}

}  // namespace

void read_policy(const Settings& settings, Training& training) {
  if (training.recompute == Recompute::none)
    forbid(settings, {"training.recompute_layers"}, "training.recompute selective, per-op or full");
  if (training.recompute != Recompute::full) {
    forbid(
        settings,
        {"training.saved_tensors", "training.offloaded_tensors", "training.recomputed_layer_ids"},
        "training.recompute full");
  }
  if (settings.has("training.recomputed_layer_ids"))
    forbid(settings, {"training.recompute_layers"}, "no training.recomputed_layer_ids");
  if (!training.offloads_layers())
    forbid(settings, {"training.offload_layers"}, "training.offload activations or both");

  read_policy_names(settings, "training.recompute_modules", recomputable_modules(),
                    training.recompute_modules);
  if (training.recompute != Recompute::selective)
    training.recompute_modules = Training().recompute_modules;
  read_policy_names(settings, "training.offload_modules", offloadable_modules(),
                    training.offload_modules);
  read_policy_names(settings, "training.saved_tensors", layer_tensors(), training.saved_tensors);
  read_policy_names(settings, "training.offloaded_tensors", layer_tensors(),
                    training.offloaded_tensors);
  for (const std::string& name : training.saved_tensors) {
    // The input is saved in any case, and offloading it only says where.
    if (name == "input" || !contains(training.offloaded_tensors, name)) continue;
    throw settings.error(
        {"training.offloaded_tensors", "training.saved_tensors"},
        fmt::format(
            "{} is in both training.saved_tensors and training.offloaded_tensors. Keep it in one.",
            name));
  }
}

void read_layers_of_policy(const Settings& settings, Job& job) {
  read_recomputed_layers(settings, job.model);
  const std::string key = "training.offload_layers";
  if (!settings.has(key)) return;
  const int layers = settings.count(key);
  if (layers > job.model.layers) {
    throw settings.error({key}, fmt::format("{} is {}, but the model has only {} layers. Lower it.",
                                            key, layers, job.model.layers));
  }
  mark_layers(job.model, &LayerSpec::stays_on_device, "resident-",
              [&](int layer) { return layer >= layers; });
}

}  // namespace stepcast
