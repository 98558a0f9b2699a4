#include "scenario/config/read_training.h"

#include <fmt/format.h>

#include "scenario/config/checks.h"
#include "workload/optimizers/optimizer.h"

namespace stepcast {
namespace {

NumberFormat read_operand_format(const Settings& settings, const std::string& operand) {
  const std::string key = "training.precision_recipe." + operand;
  const std::string block = key + ".block";
  const std::string scale_bits = key + ".scale_bits";
  if (settings.has(block) != settings.has(scale_bits)) {
    throw settings.error({block, scale_bits},
                         key + " needs both block and scale_bits, or neither.");
  }
  NumberFormat format = settings.choice<DataType>("training.precision_recipe.type");
  if (settings.has(key + ".copies")) format.copies = settings.count(key + ".copies");
  if (settings.has(block)) {
    format.block = settings.count(block);
    format.scale_bits = settings.count(scale_bits);
  }
  return format;
}

Recipe read_given_recipe(const Settings& settings) {
  const std::string name = "training.precision_recipe.name";
  return {settings.has(name) ? settings.text(name) : "custom",
          read_operand_format(settings, "activations"), read_operand_format(settings, "weights"),
          read_operand_format(settings, "gradients")};
}

/// A recipe also sets `training.precision`, to its own type.
std::optional<Recipe> read_recipe(Settings& settings) {
  const auto precision = settings.choice<DataType>("training.precision");
  if (settings.names_under("training.precision_recipe").empty()) {
    if (!is_quantized(precision)) return std::nullopt;
    if (precision == default_recipe().weights.element) return default_recipe();
    throw settings.error({"training.precision"},
                         fmt::format("training.precision is {}, whose recipes are not built yet. "
                                     "Give training.precision_recipe a file of your own.",
                                     name_of(precision)));
  }
  if (!settings.has("training.precision_recipe.type")) {
    throw settings.error({},
                         "training.precision_recipe.type is missing. Give it, or start from a "
                         "preset with training.precision_recipe.base: delayed.");
  }
  Recipe recipe = read_given_recipe(settings);
  if (!settings.is_given("training.precision")) {
    settings.set("training.precision", std::string(name_of(recipe.weights)));
  } else if (precision != recipe.weights.element) {
    throw settings.error(
        {"training.precision", "training.precision_recipe.type"},
        fmt::format("training.precision is {0}, but the recipe {1} is for {2}. Use precision: {2}, "
                    "or remove the recipe.",
                    name_of(precision), recipe.name, name_of(recipe.weights)));
  }
  return recipe;
}

/// Megatron's DDP adds up gradients in fp32, and Megatron-FSDP in the weights' type.
DataType usual_gradient_type(const Settings& settings, DataType weights) {
  const std::string& usual = settings.text("software.defaults.grad_precision");
  if (!same_name(usual, "auto")) return from_name<DataType>(usual).value_or(weights);
  const char* zero = settings.has("parallel.zero") ? "parallel.zero" : "software.defaults.zero";
  return settings.count(zero) >= 2 ? weights : DataType::fp32;
}

void read_optimizer_state(const Settings& settings, Training& training) {
  const Optimizer& optimizer = *find_optimizer(training.optimizer);
  training.optimizer = optimizer.name;
  if (!parse_flag(settings.text_or_default("training.master_weights"))) {
    training.master_weights = MasterWeights::none;
    training.moment_types = {training.precision};
  }
  const std::string key = "training.moment_precision";
  if (!settings.has(key)) return;
  training.moment_types.clear();
  for (const std::string& item : checked_choices(settings, key, {"fp32", "bf16", "fp16", "fp8"}))
    training.moment_types.push_back(from_name<DataType>(item).value());
  if (const std::size_t given = training.moment_types.size();
      given != 1 && given != optimizer.state.size()) {
    throw settings.error(
        {key},
        fmt::format(
            "{} lists {} formats, but {} has {} moment(s). Give one format, or one for each.", key,
            given, optimizer.name, optimizer.state.size()));
  }
  // Megatron's arguments.py and optimizer_config.py: `store_param_remainders`.
  if (training.master_weights == MasterWeights::fp32 && training.precision == DataType::bf16 &&
      training.optimizer == default_optimizer &&
      (!training.recipe || training.recipe == default_recipe()) &&
      parse_flag(settings.text_or_default("software.precision_aware_optimizer")))
    training.master_weights = MasterWeights::remainders;
}

/// Rules on whole matrices need matmuls and collectives, which an update on the CPU lacks.
void check_cpu_update(const Settings& settings, const Training& training) {
  if (!training.offloads_optimizer() || !find_optimizer(training.optimizer)->matrices ||
      !parse_flag(settings.text_or_default("software.cpu_update")))
    return;
  throw settings.error(
      {"training.offload", "training.optimizer"},
      fmt::format("training.offload is {}, but an update by {} on the CPU is not modelled. Set "
                  "software.cpu_update to false, and its state passes through the device.",
                  name_of(training.offload), training.optimizer));
}

}  // namespace

const Recipe& default_recipe() {
  static const Recipe recipe =
      read_given_recipe(resolve_settings("", {{"training.precision_recipe.base", {"delayed"}}}));
  return recipe;
}

Training read_training(Settings& settings) {
  auto precision = settings.choice<DataType>("training.precision");
  if (is_quantized(precision)) precision = DataType::bf16;
  settings.set_default("training.grad_precision",
                       std::string(name_of(usual_gradient_type(settings, precision))));
  Training training =
      settings.read(Training{.precision = precision, .recipe = read_recipe(settings)});
  read_optimizer_state(settings, training);
  check_cpu_update(settings, training);
  if (training.recompute == Recompute::none)
    forbid(settings, {"training.recompute_layers"}, "training.recompute selective or full");
  return training;
}

double read_expert_load(Settings& settings, const Job& job) {
  if (!settings.has("training.capacity_factor"))
    forbid(settings, {"training.pad_to_capacity"}, "training.capacity_factor");
  if (!job.model.has_experts()) return 1;
  settings.set_default("training.routing_skew", "1");
  // A rank gets at most all the tokens, and an expert gets each at most once.
  double most = 1;
  for (const LayerSpec& spec : job.model.specs) {
    if (spec.has("experts")) most = std::max(most, spec.number("experts") / spec["top_k"]);
  }
  const double busiest =
      std::min({settings.number("training.routing_skew"), 1.0 * job.layout.ep, most});
  if (!settings.has("training.capacity_factor")) return busiest;
  settings.set_default("training.pad_to_capacity", "true");
  const double capacity = std::min(settings.number("training.capacity_factor"), most);
  return settings.flag("training.pad_to_capacity") ? capacity : std::min(capacity, busiest);
}

}  // namespace stepcast
