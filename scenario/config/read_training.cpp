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

std::optional<Recipe> read_recipe(const Settings& settings) {
  const auto precision = settings.choice<DataType>("training.precision");
  if (settings.names_under("training.precision_recipe").empty())
    return is_quantized(precision) ? std::optional(default_recipe()) : std::nullopt;
  Recipe recipe = read_given_recipe(settings);
  if (precision == DataType::bf16 || precision == recipe.weights.element) return recipe;
  throw settings.error({"training.precision", "training.precision_recipe.type"},
                       fmt::format("training.precision is {}, but the recipe {} casts bf16 to {}. "
                                   "Use precision: bf16.",
                                   name_of(precision), recipe.name, name_of(recipe.weights)));
}

/// Megatron's DDP adds up gradients in fp32, and Megatron-FSDP in the weights' type.
DataType usual_gradient_type(const Settings& settings, DataType weights) {
  const std::string& usual = settings.text("software.defaults.grad_precision");
  if (!same_name(usual, "auto")) return from_name<DataType>(usual).value_or(weights);
  const char* zero = settings.has("parallel.zero") ? "parallel.zero" : "software.defaults.zero";
  return settings.count(zero) >= 2 ? weights : DataType::fp32;
}

}  // namespace

const char* matmul_type_key(const Settings& settings) {
  const char* of_recipe = "training.precision_recipe.type";
  return settings.has(of_recipe) ? of_recipe : "training.precision";
}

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
  training.optimizer = find_optimizer(training.optimizer)->name;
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
