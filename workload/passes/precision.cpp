#include "workload/passes/precision.h"

#include <map>

#include "workload/ops/attention.h"
#include "workload/ops/cast.h"
#include "workload/passes/activation_policy.h"

namespace stepcast {
namespace {

/// Beside the cast itself: the maximum, and the scale that follows from it.
constexpr int kernels_to_find_maximum = 2;

class RecipePass {
 public:
  RecipePass(Graph& graph, const Training& training)
      : graph_(graph), training_(training), recipe_(training.recipe.value()) {}

  void run(bool with_layers) {
    std::vector<Op> all = std::exchange(graph_.ops, {});
    graph_.ops.reserve(2 * all.size());
    for (int index = 0; index < length(all); ++index) {
      Op& op = all[index];
      if (with_layers && training_.fp8_activation_input && index + 1 < length(all))
        narrow_gated_activation(op, all[index + 1]);
      if (with_layers && op.has_tag("linear")) quantize_matmul(op, recipe_);
      if (training_.fp8_head && op.name == "logits") quantize_matmul(op, recipe_of_head());
      if (with_layers && training_.fp8_attention && op.kind == &ops::attention_op) {
        for (int operand = 0; operand < 3; ++operand)
          op.inputs[operand] = cast_for(op, op.inputs[operand], DataType::fp8);
      }
      graph_.ops.push_back(std::move(op));
    }
  }

 private:
  /// Beside layers of fewer bits, the head is in MXFP8, as in Megatron.
  [[nodiscard]] Recipe recipe_of_head() const {
    if (recipe_.weights.element == DataType::fp8) return recipe_;
    NumberFormat format = DataType::fp8;
    format.copies = 2;
    format.scale_bits = 8;
    format.block = 32;
    return {.activations = format, .weights = format, .gradients = format};
  }

  /// With its reader's tags, the cast is recomputed and offloaded along with that.
  Tensor cast_for(const Op& reader, Tensor x, NumberFormat format) {
    Tensor& cast = casts_[x];
    if (cast) return cast;
    cast = graph_.add({graph_[x].name + ".cast", graph_[x].dims, format});
    graph_.ops.push_back({.kind = &ops::cast_op,
                          .name = graph_[cast].name,
                          .inputs = {x},
                          .outputs = {cast},
                          .tags = reader.tags,
                          .inner_layer = reader.inner_layer,
                          .graph_part = reader.graph_part});
    // Other operators save these two inputs anyway. A delayed scale can't be applied twice.
    const bool is_held =
        reader.name == "out" || reader.name == "shared.gate" || reader.name == "shared.up";
    if (reader.is_matmul() && (!recipe_.keeps_casts || (is_held && !recipe_.is_delayed())))
      graph_.ops.back().tags.emplace_back(unsaved_tag);
    return cast;
  }

  /// Both casts come first, so that the two operators still fuse.
  void narrow_gated_activation(Op& function, Op& product) {
    if (!function.kind->is_activation || !product.name.ends_with("gated") ||
        product.graph_part == GraphPart::attn || product.graph_part == GraphPart::mamba)
      return;
    // The casts are what a recomputed activation starts from.
    Op reader = function;
    erase_all(reader.tags, "moe_act");
    function.inputs[0] = cast_for(reader, function.inputs[0], DataType::fp8);
    product.inputs[1] = cast_for(reader, product.inputs[1], DataType::fp8);
  }

  void quantize_matmul(Op& op, const Recipe& recipe) {
    op.inputs[0] = cast_for(op, op.inputs[0], recipe.activations);
    graph_[op.inputs[1]].quantized = recipe.weights;
    op.gradient_format = recipe.gradients;
  }

  Graph& graph_;
  const Training& training_;
  const Recipe& recipe_;
  std::map<Tensor, Tensor> casts_;
};

/// Casts the weight before the first operator of a pass that reads it, or before that one's pack.
void cast_in_pass(Graph& graph, Tensor weight, bool backward) {
  const auto reads = [&](const Op& op) {
    return is_backward(op.phase) == backward && op.gradient_format && contains(op.inputs, weight);
  };
  auto first = std::ranges::find_if(graph.ops, reads);
  if (first == graph.ops.end()) return;
  const Tensor cast = graph.add_like(weight, graph[weight].placement);
  graph[cast].name += ".cast";
  graph[cast].type = graph[weight].quantized.value();
  graph[cast].type.copies = 1;
  for (Op& op : graph.ops) {
    if (reads(op)) std::ranges::replace(op.inputs, weight, cast);
  }
  while (first != graph.ops.begin() && first->pack != 0 && first[-1].pack == first->pack &&
         first[-1].is_matmul())
    --first;
  const Phase phase = std::min(first->phase, Phase::input_gradient);
  graph.ops.insert(first, {&ops::cast_op, graph[cast].name, {weight}, {cast}, phase});
}

}  // namespace

void apply_recipe(Graph& graph, const Training& training, bool with_layers) {
  RecipePass(graph, training).run(with_layers);
}

void fit_casts(Graph& graph, const Training& training, bool is_gathered, bool is_compiled) {
  const Recipe& recipe = training.recipe.value();
  for (const Parameter& parameter : graph.parameters) {
    const TensorInfo weight = graph[parameter.weight];
    if (!weight.quantized) continue;
    const bool of_head = weight.part == ModelPart::head || weight.part == ModelPart::embedding;
    if (training.quantized_weights && !of_head) {
      graph[parameter.weight].type = *weight.quantized;
    } else if (is_gathered || !recipe.keeps_casts || weight.tied) {
      for (const bool backward : {false, true}) cast_in_pass(graph, parameter.weight, backward);
      graph[parameter.weight].quantized.reset();
    }
  }
  for (Op& op : graph.ops) {
    if (!recipe.finds_maximum || is_compiled || op.kind != &ops::cast_op ||
        !ops::quantizes(graph, op))
      continue;
    op.input_passes = 2;
    op.launches.batched = kernels_to_find_maximum;
  }
}

}  // namespace stepcast
