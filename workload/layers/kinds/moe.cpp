// A mixture of routed experts, with or without shared ones.

#include <fmt/format.h>

#include <cmath>
#include <numeric>

#include "workload/layers/decoder.h"
#include "workload/layers/kinds/dense.h"
#include "workload/layers/strategy.h"
#include "workload/ops/add.h"
#include "workload/ops/cast.h"
#include "workload/ops/einsum.h"
#include "workload/ops/multiply.h"
#include "workload/ops/reshape.h"
#include "workload/ops/routing.h"

namespace stepcast {
namespace moe {
namespace {

void resolve(LayerConfig& config) {
  config.set_default("expert_ffn_hidden", config["ffn_hidden"]);
  const int experts = config["experts"];
  if (config["top_k"] <= experts) return;
  throw config.error({"top_k", "experts"},
                     fmt::format("{} is {}, but there are only {} experts. Lower it.",
                                 config.full_name("top_k"), config["top_k"], experts));
}

/// As in Megatron, the gates scale the activation, so backward doesn't need the experts' output.
Tensor routed_experts(LayerBuilder& g, Tensor slots, Tensor slot_gates) {
  const Dim width = g.dim("expert_ffn", g.spec["expert_ffn_hidden"], Split::expert_tp);
  const Tensor active = dense::activation(g, "experts.", slots, width);
  const Tensor weighted = ops::multiply(g, "experts.weighted", active, slot_gates);
  const Tensor y = g.linear("experts.down", weighted, {g.hidden}, false);
  if (!g.spec.has("biases")) return y;
  const Tensor bias = g.weight("experts.down.bias", {g.dims_of(y)[1], g.hidden});
  g.graph()[bias].of_experts = true;
  const Tensor gated = ops::multiply(g, "experts.down.gated_bias", slot_gates, bias, g.dims_of(y));
  return ops::add(g, "experts.down.with_bias", y, gated);
}

/// Each rank's tokens are a group, and each expert has the same number of slots for every group.
/// `size_slots` gives both dimensions their sizes.
Tensor forward(LayerBuilder& g, Tensor x) {
  const int experts = g.spec["experts"];
  const Dim slot = g.dim("slot", 1, Split::replicated, Dimension::Meaning::expert_slot);
  const Dim group = g.dim("group", 1, Split::replicated);
  const Dim choice = g.dim("choice", experts, Split::replicated);

  const Tensor routed = ops::rename(g, x, g.seq, g.seq);
  const Tensor router = g.weight("router", {g.hidden, choice});
  const Tensor logits = ops::einsum(g, "router", routed, router, {g.batch, g.seq, choice});
  const Tensor gates = ops::route(g, logits, g.spec["top_k"]);
  const Dim expert = g.dim("expert", experts, Split::ep);
  const Tensor slots = ops::dispatch(g, routed, gates, group, expert, slot);
  const Tensor y =
      ops::combine(g, routed_experts(g, slots, ops::dispatch_gates(g, gates, slots)), gates);
  if (!g.spec.has("shared_expert_ffn_hidden")) return y;
  const Dim shared = g.dim("shared_ffn", g.spec["shared_expert_ffn_hidden"], Split::tp);
  return ops::add(g, "mixed", y, dense::mlp(g, "shared.", x, shared));
}

void size_slots(Graph& graph, const LayerSpec& spec, const Job& job) {
  const Layout& layout = job.layout;
  const Training& training = job.training;
  const double tokens = 1.0 * training.micro_batch * training.seq_len / (layout.sp * layout.tp);
  const double even_share = tokens * spec["top_k"] / spec["experts"];
  // An expert gets each token at most once.
  const double load = std::min(training.expert_load, 1.0 * spec["experts"] / spec["top_k"]);
  resize(graph, "slot", checked_round(std::ceil(even_share * load * (1 - 1e-12))));
  resize(graph, "group", std::int64_t{layout.dp} * layout.sp * layout.tp);
}

/// Every rank routes tokens of its own, and slots live where their experts do.
void place(const Graph& graph, const Layout& /*layout*/, Strategy& strategy) {
  strategy.token_groups = strategy.mesh.nontrivial_axes({"expert_dp", "expert_tp", "ep"});
  const AxesByDim at_experts{{"group", {"expert_dp", "expert_tp"}}, {"expert", {"ep"}}};
  // Megatron's dispatcher gathers over expert_tp itself, so the experts save and cast the whole.
  const AxesByDim gathered{{"group", {"expert_dp"}}, {"expert", {"ep"}}};
  for (const Op& op : graph.ops) {
    if (op.phase != Phase::forward || op.outputs.empty()) continue;
    const Tensor result = op.outputs[0];
    if (op.kind == &ops::dispatch_op) {
      place_tensor(graph, op.inputs[0], {{"batch", {"dp"}}, {"seq", {"sp", "tp"}}}, strategy);
      place_tensor(graph, result, gathered, strategy);
    } else if (op.kind == &ops::dispatch_gates_op) {
      place_tensor(graph, result, gathered, strategy);
    } else if (graph[result].dims.size() == 4 && dim_name(graph, result, 0) == "group" &&
               dim_name(graph, result, 3) == "hidden") {
      place_tensor(graph, result, op.kind == &ops::cast_op ? gathered : at_experts, strategy);
    }
  }
}

void shrink(LayerSpec& spec, const ShrinkTarget& target) {
  const Layout& layout = target.layout;
  spec.set("experts", std::lcm(std::lcm(layout.ep, 4), target.parts({"expert", "choice"})));
  spec.set("top_k", std::min(spec["top_k"], 2));
  spec.set("expert_ffn_hidden", target.fit(2 * layout.expert_tp, {"expert_ffn"}));
  if (spec.has("shared_expert_ffn_hidden"))
    spec.set("shared_expert_ffn_hidden", target.fit(layout.tp, {"shared_ffn"}));
}

}  // namespace
}  // namespace moe

LayerKind moe_layer() {
  using namespace key_type;
  return {
      .name = "moe",
      .part = LayerPart::mlp,
      .extends = "dense",
      .implied_by = "experts",
      .keys = {{"experts", count("1", "65536"), "", KeyLevel::everyday,
                "The number of routed experts in a mixture-of-experts layer. Without it, the MLP "
                "is dense."},
               {"top_k", count("1", "65536"), "", KeyLevel::everyday,
                "Required with `experts`. The number of experts that each token is routed to."},
               {"expert_ffn_hidden", count("1", "16777216"), "", KeyLevel::everyday,
                "The intermediate size of one routed expert. The default is `ffn_hidden`."},
               {"shared_expert_ffn_hidden", count("1", "16777216"), "",
                "The total intermediate size of the shared experts, which process every token. By "
                "default there are none."}},
      .resolve = moe::resolve,
      .forward = moe::forward,
      .divisibility = {{Split::expert_tp, "expert_ffn_hidden"},
                       {Split::ep, "experts"},
                       {Split::tp, "shared_expert_ffn_hidden"}},
      .fit_to_layout = moe::size_slots,
      .place = moe::place,
      .shrink = moe::shrink};
}

}  // namespace stepcast
