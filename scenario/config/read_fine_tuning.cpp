#include "scenario/config/read_fine_tuning.h"

#include <fmt/format.h>

#include <map>

#include "scenario/config/checks.h"
#include "scenario/config/layer_marks.h"
#include "workload/layers/decoder.h"

namespace stepcast {
namespace {

template <class Enum>
std::vector<Enum> read_enum_list(const Settings& settings, const std::string& key,
                                 const std::vector<std::string>& choices) {
  std::vector<Enum> values;
  if (!settings.has(key)) return values;
  for (const std::string& item : checked_choices(settings, key, choices))
    values.push_back(from_name<Enum>(item).value());
  sort_unique(values);
  return values;
}

void read_lora(Settings& settings, Training& training) {
  const std::string key = "training.lora_targets";
  if (!settings.has(key) && !settings.has("training.lora_rank")) return;
  if (!settings.has(key)) settings.replace(key, {"qkv, out, mlp", true});
  settings.set_default("training.lora_rank", "16");
  training.lora_rank = settings.count("training.lora_rank");
  training.lora_targets = read_enum_list<LoraTarget>(settings, key, all_names<LoraTarget>());
  if (training.lora_targets.empty())
    throw settings.error({key}, key + " is empty. List qkv, out or mlp, or remove both LoRA keys.");
  if (settings.has("training.frozen") && !settings.text("training.frozen").empty())
    forbid(settings, {"training.frozen"}, "full fine-tuning, since LoRA freezes all else");
}

void read_frozen(const Settings& settings, Job& job) {
  std::vector<std::string> parts = all_names<ModelPart>();
  std::erase(parts, name_of(ModelPart::lora));
  std::vector<ModelPart>& frozen = job.training.frozen;
  frozen = read_enum_list<ModelPart>(settings, "training.frozen", parts);
  const int layers = settings.count_or("training.frozen_layers", 0);
  if (layers > job.model.layers) {
    throw settings.error(
        {"training.frozen_layers"},
        fmt::format("training.frozen_layers is {}, but the model has only {} layers. Lower it.",
                    layers, job.model.layers));
  }
  if (layers > 0) {
    mark_layers(job.model, &LayerSpec::is_frozen, "frozen-",
                [&](int layer) { return layer < layers; });
    frozen.push_back(ModelPart::embedding);
  }
  if (job.model.tied_embeddings && contains(frozen, ModelPart::head) &&
      !contains(frozen, ModelPart::embedding)) {
    throw settings.error({"training.frozen"},
                         "training.frozen has head, whose weight is also the embedding's "
                         "(model.tied_embeddings). List embedding too, or neither.");
  }
}

}  // namespace

void read_images(Settings& settings, Job& job) {
  if (!settings.has("training.images") && !settings.has("training.image_tokens")) return;
  settings.set_default("training.images", "1");
  Training& training = job.training;
  training.images = settings.count("training.images");
  if (training.images == 0) {
    training.image_tokens = 0;
    return;
  }
  if (job.model.vision.layers == 0) {
    throw settings.error({"training.images", "training.image_tokens"},
                         "the job has images, but its model has no vision tower. Those of Qwen's "
                         "models are read from their config.json. Describe any other under "
                         "model.vision, or set training.images to 0.");
  }
  settings.set_default("training.image_tokens", "256");
  training.image_tokens = settings.count("training.image_tokens");
  if (std::int64_t{training.images} * training.image_tokens <= training.seq_len) return;
  throw settings.error(
      {"training.image_tokens", "training.images"},
      fmt::format("training.images ({}) x training.image_tokens ({}) is more than training.seq_len "
                  "({}), which counts the images' tokens too. Raise that.",
                  training.images, training.image_tokens, training.seq_len));
}

void read_trained_weights(Settings& settings, Job& job) {
  read_lora(settings, job.training);
  read_frozen(settings, job);
  if (job.training.lora_targets.empty() && job.training.frozen.empty()) return;
  if (contains(modules_with_backward(build_decoder(job.unsharded())), true)) return;
  throw settings.error({"training.frozen", "training.frozen_layers", "training.lora_targets"},
                       "no weight of the model is left to train. Freeze less, or give LoRA a "
                       "target that its layers have.");
}

void warn_of_unused_parts(const Settings& settings, const Job& job,
                          std::vector<std::string>& warnings) {
  if (!settings.has("training.frozen") || job.model.sheets) return;
  std::vector<ModelPart> present;
  for (const Graph& graph : build_decoder(job.unsharded())) {
    for (const Parameter& parameter : graph.parameters)
      present.push_back(graph[parameter.weight].part);
  }
  if (job.model.tied_embeddings) present.push_back(ModelPart::head);
  for (const ModelPart part : job.training.frozen) {
    if (contains(present, part)) continue;
    warnings.push_back(fmt::format(
        "training.frozen has {}, but no weight of this job belongs to that part.{}", name_of(part),
        part == ModelPart::mlp ? " Routed experts are the part experts." : ""));
  }
}

void warn_of_unused_towers(const Settings& settings, const Job& job,
                           std::vector<std::string>& warnings) {
  if (job.training.images > 0) return;
  if (job.model.vision.layers > 0) {
    warnings.emplace_back(
        "the model is multimodal, but the job has no training.images, so only its language model "
        "runs.");
  } else if (parse_flag(settings.text_or_default("model.multimodal"))) {
    warnings.emplace_back(
        "the model is multimodal, but only its language model runs, without images. To train with "
        "them, describe its tower under model.vision.");
  }
}

}  // namespace stepcast
