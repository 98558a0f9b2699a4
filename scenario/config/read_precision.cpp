#include "scenario/config/read_precision.h"

#include <map>
#include <mutex>

#include "scenario/config/checks.h"
#include "scenario/config/layer_marks.h"

namespace stepcast {
namespace {

std::string recipe_key(std::string_view name) {
  return "training.precision_recipe." + std::string(name);
}

/// A flag of the device that Blackwell was the first to have.
bool has_feature(const Settings& settings, const std::string& key) {
  const std::string generation = "cluster.device.compute_capability";
  return settings.has(key) ? settings.flag(key)
                           : settings.has(generation) && settings.number(generation) >= 10;
}

NumberFormat read_operand_format(const Settings& settings, const std::string& operand,
                                 bool takes_any_layout) {
  const std::string key = recipe_key(operand);
  const std::string block = key + ".block";
  const std::string scale_bits = key + ".scale_bits";
  if (settings.has(block) != settings.has(scale_bits))
    throw settings.error({block, scale_bits},
                         key + " needs both block and scale_bits, or neither.");
  NumberFormat format = settings.choice<DataType>(recipe_key("type"));
  // Blocks run along the summed dimension, which is another one in the backward pass.
  format.copies =
      settings.count_or(key + ".copies", takes_any_layout && !settings.has(block) ? 1 : 2);
  if (settings.has(block)) {
    format.block = settings.count(block);
    format.scale_bits = settings.count(scale_bits);
  }
  return format;
}

Recipe recipe_in(const Settings& recipe, const Settings& device) {
  const bool any_layout = has_feature(device, "cluster.device.transposed_operands") &&
                          !device.has("cluster.stage_devices");
  return recipe.read(
      Recipe{recipe.has(recipe_key("name")) ? recipe.text(recipe_key("name")) : "custom",
             read_operand_format(recipe, "activations", any_layout),
             read_operand_format(recipe, "weights", any_layout),
             read_operand_format(recipe, "gradients", any_layout)});
}

Recipe usual_recipe(const Settings& settings, DataType precision) {
  if (precision == DataType::fp8)
    return preset_recipe(lowercase(settings.text("software.defaults.fp8_recipe")), settings);
  if (precision == DataType::fp4) return preset_recipe("nvfp4", settings);
  throw settings.error({"training.precision"},
                       fmt::format("training.precision is {}, which no preset has a recipe for. "
                                   "Give training.precision_recipe a file of your own.",
                                   name_of(precision)));
}

}  // namespace

Recipe preset_recipe(const std::string& name, const Settings& settings) {
  // A search reads thousands of jobs, and resolving a preset takes longer than the rest of one.
  static std::mutex mutex;
  static std::map<std::string, Settings> presets;
  const std::scoped_lock lock(mutex);
  if (!presets.contains(name)) presets[name] = resolve_settings("", {{recipe_key("base"), {name}}});
  return recipe_in(presets.at(name), settings);
}

std::optional<Recipe> read_recipe(Settings& settings) {
  const auto precision = settings.choice<DataType>("training.precision");
  if (settings.names_under("training.precision_recipe").empty())
    return is_quantized(precision) ? std::optional(usual_recipe(settings, precision))
                                   : std::nullopt;
  if (!settings.has(recipe_key("type"))) {
    throw settings.error({},
                         "training.precision_recipe.type is missing. Give it, or start from a "
                         "preset with training.precision_recipe.base: delayed.");
  }
  Recipe recipe = recipe_in(settings, settings);
  if (!settings.is_given("training.precision")) {
    settings.set("training.precision", std::string(name_of(recipe.weights)));
  } else if (precision != recipe.weights.element) {
    throw settings.error({"training.precision", "training.precision_recipe.type"},
                         fmt::format("training.precision is {0}, but the recipe {1} is for {2}. "
                                     "Use precision: {2}, or remove the recipe.",
                                     name_of(precision), recipe.name, name_of(recipe.weights)));
  }
  return recipe;
}

void check_quantized_parts(const Settings& settings, const Training& training) {
  for (const auto& [is_set, key] :
       {std::pair{training.quantized_weights, "training.quantized_weights"},
        {training.fp8_attention, "training.fp8_attention"},
        {training.fp8_head, "training.fp8_head"},
        {training.fp8_activation_input, "training.fp8_activation_input"},
        {settings.count_or("training.bf16_first_layers", 0) > 0, "training.bf16_first_layers"},
        {settings.count_or("training.bf16_last_layers", 0) > 0, "training.bf16_last_layers"}}) {
    if (is_set && !training.recipe)
      forbid(settings, {key}, "a training.precision of 8 bits or fewer");
  }
  if (training.master_weights == MasterWeights::none && training.quantized_weights)
    forbid(settings, {"training.quantized_weights"},
           "training.master_weights, which the update needs");
  if (training.fp8_attention && settings.is("software.attention", "unfused"))
    forbid(settings, {"training.fp8_attention"}, "a fused software.attention");
}

void read_bf16_layers(const Settings& settings, Job& job) {
  const int first = settings.count_or("training.bf16_first_layers", 0);
  const int last = settings.count_or("training.bf16_last_layers", 0);
  const int layers = job.model.layers;
  if (first + last > layers) {
    throw settings.error({"training.bf16_last_layers", "training.bf16_first_layers"},
                         fmt::format("training.bf16_first_layers and bf16_last_layers add up to "
                                     "{}, but the model has only {} layers. Lower them.",
                                     first + last, layers));
  }
  if (first + last == 0) return;
  mark_layers(job.model, &LayerSpec::is_unquantized, "bf16-",
              [&](int layer) { return layer < first || layer >= layers - last; });
}

void check_device_formats(const Settings& settings, const Training& training) {
  const bool uses_fp8 = training.fp8_attention || training.fp8_head;
  for (const DataType type : {training.precision, training.matmul_type(),
                              uses_fp8 ? DataType::fp8 : training.precision}) {
    if (settings.has("cluster.device.flops." + std::string(name_of(type)))) continue;
    throw settings.error({"training.precision", "cluster.device.memory"},
                         fmt::format("training.precision is {0}, but the device has no {1} rate. "
                                     "Add cluster.device.flops.{1}, or train in another type.",
                                     settings.text("training.precision"), name_of(type)));
  }
  if (!training.recipe || !training.recipe->has_hardware_scales ||
      has_feature(settings, "cluster.device.block_scaling"))
    return;
  throw settings.error(
      {"training.precision_recipe.name", "training.precision", "cluster.device.memory"},
      fmt::format("the recipe {} needs matrix units that scale blocks, which {} lacks. Use another "
                  "training.precision_recipe, or set cluster.device.block_scaling.",
                  training.recipe->name, settings.text("cluster.device.name")));
}

}  // namespace stepcast
