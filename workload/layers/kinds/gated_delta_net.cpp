// Gated DeltaNet, the linear attention of Qwen3-Next: a projection, a short convolution, the gated
// delta rule, and a gated norm over each head.

#include "workload/layers/layer.h"
#include "workload/layers/strategy.h"
#include "workload/ops/causal_conv.h"
#include "workload/ops/delta_rule.h"
#include "workload/ops/repeat.h"
#include "workload/ops/rms.h"

namespace stepcast {
namespace gated_delta_net {
namespace {

void resolve(LayerConfig& config) {
  config.require_divisor("linear_key_heads", "linear_value_heads", "");
}

Tensor forward(LayerBuilder& g, Tensor x) {
  const LayerSpec& spec = g.spec;
  const Dim heads = g.dim("linear_heads", spec["linear_value_heads"], Split::tp);
  const Dim key_heads = spec["linear_key_heads"] == spec["linear_value_heads"]
                            ? heads
                            : g.dim("linear_key_heads", spec["linear_key_heads"], Split::tp);
  const Dim key_dim = g.dim("linear_key_dim", spec["linear_key_dim"], Split::replicated);
  const Dim value_dim = g.dim("linear_value_dim", spec["linear_value_dim"], Split::replicated);
  const Tensors projected = g.linears(x,
                                      {{"delta.q", {key_heads, key_dim}},
                                       {"delta.k", {key_heads, key_dim}},
                                       {"delta.v", {heads, value_dim}},
                                       {"delta.beta", {heads}},
                                       {"delta.alpha", {heads}},
                                       {"delta.z", {heads, value_dim}}},
                                      false);

  const int first = length(g.graph().ops);
  const Tensors convolved =
      ops::causal_convs(g, {projected[0], projected[1], projected[2]},
                        g.dim("tap", spec["conv_kernel"], Split::replicated), {g.documents}, true);
  const auto for_each_head = [&](const std::string& name, Tensor y) {
    return ops::repeat(g, ops::row_norm(g, name, y), key_heads, heads);
  };
  const ops::DeltaInputs inputs{for_each_head("delta.q.norm", convolved[0]),
                                for_each_head("delta.k.norm", convolved[1]),
                                convolved[2],
                                projected[3],
                                projected[4],
                                g.weight("delta.a_log", {heads}),
                                g.weight("delta.dt_bias", {heads})};
  const Dim chunk = g.dim("scan_chunk", ops::delta_rule_chunk, Split::replicated);
  const Tensor y = ops::delta_rule(g, inputs, chunk, g.documents);
  const Tensor gated =
      ops::row_norm(g, "delta.norm", y, g.weight("delta.norm.gain", {value_dim}), projected[5]);
  g.tag_since(first, scan_tag);
  return g.linear("out", gated, {g.hidden}, false);
}

void shrink(LayerSpec& spec, const ShrinkTarget& target) {
  const int key_heads =
      target.fit(target.layout.tp * target.layout.sp, {"linear_key_heads", "linear_heads"});
  const bool shares_keys = spec["linear_value_heads"] > spec["linear_key_heads"];
  spec.set("linear_key_heads", key_heads);
  spec.set("linear_value_heads", shares_keys ? 2 * key_heads : key_heads);
  spec.set("linear_key_dim", target.fit(3, {"linear_key_dim"}));
  spec.set("linear_value_dim", target.fit(3, {"linear_value_dim"}));
  spec.set("conv_kernel", std::min(spec["conv_kernel"], 3));
}

}  // namespace
}  // namespace gated_delta_net

LayerKind gated_delta_net_layer() {
  using namespace key_type;
  const ValueType few = count("1", "65536");
  return {
      .name = "gated_delta_net",
      .part = LayerPart::mixer,
      .keys = {{"linear_key_heads", few, "16",
                "With `mixer: gated_delta_net`, the number of query and key heads."},
               {"linear_value_heads", few, "32",
                "The number of value heads of gated DeltaNet, each of which has a state."},
               {"linear_key_dim", few, "128",
                "The width of a query or key head of gated DeltaNet."},
               {"linear_value_dim", few, "128", "The width of a value head of gated DeltaNet."}},
      .borrowed_keys = {"conv_kernel"},
      .resolve = gated_delta_net::resolve,
      .forward = gated_delta_net::forward,
      .divisibility = {{Split::tp, "linear_key_heads", Divisibility::Rule::then_sp}},
      .place = place_scan,
      .shrink = gated_delta_net::shrink};
}

}  // namespace stepcast
