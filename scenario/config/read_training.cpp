#include "scenario/config/read_training.h"

#include <fmt/format.h>

#include "scenario/config/checks.h"
#include "scenario/config/read_policy.h"
#include "scenario/config/read_precision.h"
#include "workload/optimizers/optimizer.h"

namespace stepcast {
namespace {

/// Fitted to the four pairs of runs of Qwen3-235B with forced and natural routing, in
/// yanring/Megatron-MoE-ModelZoo. docs/how-it-works/experts.md has the method.
constexpr double natural_skew = 1.5;

/// Megatron's DDP adds up the gradients of bf16 weights in fp32 (training/arguments.py). Those of
/// fp16 weights, and Megatron-FSDP's, stay in the weights' type.
DataType usual_gradient_type(const Settings& settings, DataType weights) {
  const std::string& usual = settings.text("software.defaults.grad_precision");
  if (!same_name(usual, "auto")) return from_name<DataType>(usual).value_or(weights);
  const char* zero = settings.has("parallel.zero") ? "parallel.zero" : "software.defaults.zero";
  return settings.count(zero) >= 2 || weights == DataType::fp16 ? weights : DataType::fp32;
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
      (!training.recipe || training.recipe->is_delayed()) &&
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

Training read_training(Settings& settings) {
  auto precision = settings.choice<DataType>("training.precision");
  if (is_quantized(precision)) precision = DataType::bf16;
  settings.set_default("training.grad_precision",
                       std::string(name_of(usual_gradient_type(settings, precision))));
  Training training =
      settings.read(Training{.precision = precision, .recipe = read_recipe(settings)});
  read_optimizer_state(settings, training);
  check_cpu_update(settings, training);
  check_quantized_parts(settings, training);
  // The stack that dispatches in fp8 keeps its experts' activations so (arXiv:2412.19437, 3.3.3).
  if (!settings.has("training.fp8_activation_input"))
    training.fp8_activation_input =
        training.recipe && settings.is("software.dispatch_precision", "fp8");
  read_policy(settings, training);
  return training;
}

void read_expert_load(Settings& settings, Job& job) {
  if (!settings.has("training.capacity_factor"))
    forbid(settings, {"training.pad_to_capacity"}, "training.capacity_factor");
  if (!job.model.has_experts()) return;
  Training& training = job.training;
  settings.set_default("training.routing_skew", "1");
  // A rank gets at most all the tokens, and an expert gets each at most once.
  double most = 1;
  for (const LayerSpec& spec : job.model.specs) {
    if (spec.has("experts")) most = std::max(most, spec.number("experts") / spec["top_k"]);
  }
  const bool is_natural = settings.is("training.expert_load", "natural");
  const double given = settings.number("training.routing_skew");
  const int ranks = job.layout.ep;
  const double busiest =
      std::min({is_natural && given == 1 ? natural_skew : given, 1.0 * ranks, most});

  double capacity = most;
  if (settings.has("training.capacity_factor")) {
    settings.set_default("training.pad_to_capacity", "true");
    capacity = std::min(settings.number("training.capacity_factor"), most);
    training.pads_experts = settings.flag("training.pad_to_capacity");
  }
  if (settings.is("software.expert_matmul", "dense")) {
    if (settings.is("training.pad_to_capacity", "false"))
      forbid(settings, {"training.pad_to_capacity"}, "another software.expert_matmul than dense");
    training.pads_experts = true;
  }
  training.expert_load = training.pads_experts ? capacity : std::min(capacity, busiest);
  if (training.pads_experts || busiest == 1) return;
  training.load_averages_out = is_natural;
  training.load_of_others = std::min(1.0, (ranks - busiest) / (ranks - 1) / training.expert_load);
}

}  // namespace stepcast
