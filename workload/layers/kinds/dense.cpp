// The dense MLP, with or without a gate.

#include "workload/layers/kinds/dense.h"

#include "workload/ops/activation.h"
#include "workload/ops/multiply.h"

namespace stepcast {
namespace dense {

Tensor activation(LayerBuilder& g, const std::string& prefix, Tensor x, Dim width) {
  using Function = Tensor (*)(Builder&, Tensor);
  const Function function =
      std::array<Function, 3>{ops::gelu, ops::silu, ops::squared_relu}.at(g.spec["activation"]);
  const bool biases = g.spec.has("mlp_bias");
  if (!g.spec.has("gated_mlp")) return function(g, g.linear(prefix + "up", x, {width}, biases));
  const Tensors both = g.linears(x, {{prefix + "gate", {width}}, {prefix + "up", {width}}}, biases);
  return ops::multiply(g, prefix + "gated", function(g, both[0]), both[1]);
}

Tensor mlp(LayerBuilder& g, const std::string& prefix, Tensor x, Dim width) {
  const Tensor active = activation(g, prefix, x, width);
  return g.linear(prefix + "down", active, {g.hidden}, g.spec.has("mlp_bias"));
}

namespace {

void resolve(LayerConfig& config) {
  config.set_default("ffn_hidden", 4 * config["hidden"]);
  config.set_default("gated_mlp", static_cast<Family>(config["family"]) == Family::llama ? 1 : 0);
  config.set_default("activation", config["gated_mlp"]);
  config.set_default("mlp_bias", config["biases"]);
}

Tensor forward(LayerBuilder& g, Tensor x) {
  const int first = length(g.graph().ops);
  const Tensor y = mlp(g, "", x, g.dim("ffn", g.spec["ffn_hidden"], Split::tp));
  g.tag_since(first, "mlp");
  return y;
}

void shrink(LayerSpec& spec, const ShrinkTarget& target) {
  spec.set("ffn_hidden", target.fit(3 * target.layout.tp, {"ffn"}));
}

}  // namespace
}  // namespace dense

LayerKind dense_layer() {
  using namespace key_type;
  return {
      .name = "dense",
      .part = LayerPart::mlp,
      .keys =
          {{"ffn_hidden", count("1", "16777216"), "", KeyLevel::everyday,
            "The MLP's intermediate size. The default is 4 x `hidden`."},
           {"gated_mlp", flag(), "",
            "Whether the MLP multiplies its activation by a second projection, as SwiGLU does. The "
            "default is the family's."},
           {"activation", choice({"gelu", "silu", "squared-relu"}), "", Presence::hidden_default,
            "The MLP's activation function. The default is `silu` with a gate, and `gelu` "
            "without."},
           {"mlp_bias", flag(), "", Presence::hidden_default,
            "Whether the projections of MLPs and experts have biases. The default is `biases`."}},
      .resolve = dense::resolve,
      .forward = dense::forward,
      .divisibility = {{Split::tp, "ffn_hidden"}},
      .shrink = dense::shrink};
}

}  // namespace stepcast
