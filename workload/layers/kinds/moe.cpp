// A mixture of routed experts, with or without shared ones.

#include <fmt/format.h>

#include <cmath>
#include <numeric>

#include "workload/layers/decoder.h"
#include "workload/layers/kinds/dense.h"
#include "workload/layers/strategy.h"
#include "workload/ops/activation.h"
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
  if (config["shared_expert_gate"] != 0 || config["expert_norms"] != 0)
    config.require({"shared_expert_ffn_hidden"});
  const int experts = config["experts"];
  if (config["top_k"] <= experts) return;
  throw config.error({"top_k", "experts"},
                     fmt::format("{} is {}, but there are only {} experts. Lower it.",
                                 config.full_name("top_k"), config["top_k"], experts));
}

/// Marks what each rank computes on the tokens that it routes.
constexpr const char* own_tokens_tag = "own_tokens";

/// As in Megatron, the gates scale the activation, so backward doesn't need the experts' output.
Tensor routed_experts(LayerBuilder& g, Tensor slots, Tensor slot_gates) {
  g.set_part(ModelPart::experts);
  const Dim width = g.dim("expert_ffn", g.spec["expert_ffn_hidden"], Split::expert_tp);
  g.set_graph_part(GraphPart::moe);
  const int first = length(g.graph().ops);
  const Tensor active = dense::activation(g, "experts.", slots, width);
  const Tensor weighted = ops::multiply(g, "experts.weighted", active, slot_gates);
  for (Op& op : std::span(g.graph().ops).subspan(first)) {
    if (!op.is_matmul() && !op.kind->is_sum) op.tags.emplace_back("moe_act");
  }
  Tensor y = g.linear("experts.down", weighted, {g.last_dim(slots)}, false);
  if (g.spec.has("mlp_bias")) {
    const Tensor bias = g.weight("experts.down.bias", {g.dims_of(y)[1], g.last_dim(y)});
    const Tensor gated =
        ops::multiply(g, "experts.down.gated_bias", slot_gates, bias, g.dims_of(y));
    y = ops::add(g, "experts.down.with_bias", y, gated);
  }
  g.set_part(ModelPart::mlp);
  return y;
}

Tensor gates_of(LayerBuilder& g, Tensor x, Dim choice) {
  const LayerSpec& spec = g.spec;
  g.set_part(ModelPart::router);
  if (spec.has("expert_norms")) {
    x = g.norm("router.norm", x);
    g.graph().ops.back().tags.emplace_back(own_tokens_tag);
  }
  const Tensor router = g.weight("router", {g.hidden, choice}, {.rows = 1});
  Tensor logits = ops::einsum(g, "router", x, router, {g.batch, g.seq, choice});
  if (spec.has("router_linear_bias"))
    logits = ops::add(g, "router.biased", logits, g.weight("router.bias", {choice}));
  const ops::Routing routing = ops::routing_within(
      spec["experts"], {spec["top_k"], g.model.router_groups, g.model.router_top_groups});
  Tensor gates = ops::route(g, logits, routing);
  if (spec.has("expert_norms"))
    gates = ops::multiply(g, "gates.scaled", gates, g.weight("router.expert.gain", {choice}));
  g.set_part(ModelPart::mlp);
  return gates;
}

Tensor shared_experts(LayerBuilder& g, Tensor x) {
  const Dim width = g.dim("shared_ffn", g.spec["shared_expert_ffn_hidden"], Split::tp);
  const int first = length(g.graph().ops);
  g.set_graph_part(GraphPart::moe_router);
  Tensor y = dense::mlp(g, "shared.", x, width);
  if (g.spec.has("shared_expert_gate")) {
    const Tensor weight = g.weight("shared.scale.weight", {g.hidden});
    const Tensor gate = ops::einsum(g, "shared.scale", x, weight, {g.batch, g.seq});
    y = ops::multiply(g, "shared.scaled", y, ops::sigmoid(g, gate));
  }
  g.tag_since(first, "shared_experts");
  g.set_graph_part(GraphPart::moe);
  return g.spec.has("expert_norms") ? g.norm("shared.norm", y) : y;
}

/// Each rank's tokens are a group, and each expert has the same number of slots for every group.
/// `size_slots` gives both dimensions their sizes.
Tensor forward(LayerBuilder& g, Tensor x) {
  const LayerSpec& spec = g.spec;
  const int experts = spec["experts"];
  const Dim slot = g.dim("slot", 1, Split::replicated, Dimension::Meaning::expert_slot);
  const Dim group = g.dim("group", 1, Split::replicated);
  const Dim choice = g.dim("choice", experts, Split::replicated);

  const bool has_norms = spec.has("expert_norms");
  const int first = length(g.graph().ops);
  Tensor routed = ops::rename(g, has_norms ? g.residual : x, g.seq, g.seq);
  g.graph().ops.back().tags.emplace_back(own_tokens_tag);
  const Tensor gates = gates_of(g, routed, choice);
  if (has_norms) routed = g.norm("experts.input_norm", routed);
  if (spec.has("expert_latent")) {
    const Dim latent = g.dim("expert_latent", spec["expert_latent"], Split::replicated);
    routed = g.linear("latent.down", routed, {latent}, spec.has("mlp_bias"));
  }
  const Dim expert = g.dim("expert", experts, Split::ep);
  g.set_graph_part(GraphPart::moe_preprocess);
  const Tensor slots = ops::dispatch(g, routed, gates, group, expert, slot);
  Tensor y = ops::combine(g, routed_experts(g, slots, ops::dispatch_gates(g, gates, slots)), gates);
  if (spec.has("expert_latent")) y = g.linear("latent.up", y, {g.hidden}, spec.has("mlp_bias"));
  if (has_norms) y = g.norm("experts.norm", y);
  if (spec.has("shared_expert_ffn_hidden")) y = ops::add(g, "mixed", y, shared_experts(g, x));
  g.tag_since(first, "moe");
  return y;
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
  const AxesByDim own_tokens{{"batch", {"dp"}}, {"seq", {"sp", "tp"}}};
  const AxesByDim at_experts{{"group", {"expert_dp", "expert_tp"}}, {"expert", {"ep"}}};
  // Megatron's dispatcher gathers over expert_tp itself, so the experts save and cast the whole.
  const AxesByDim gathered{{"group", {"expert_dp"}}, {"expert", {"ep"}}};
  for (const Op& op : graph.ops) {
    if (op.phase != Phase::forward || op.outputs.empty()) continue;
    const Tensor result = op.outputs[0];
    if (op.has_tag(own_tokens_tag)) {
      place_tensor(graph, result, own_tokens, strategy);
    } else if (op.kind == &ops::dispatch_op) {
      place_tensor(graph, op.inputs[0], own_tokens, strategy);
      place_tensor(graph, result, gathered, strategy);
    } else if (op.kind == &ops::dispatch_gates_op) {
      place_tensor(graph, result, gathered, strategy);
    } else if (graph[result].dims.size() == 4 && dim_name(graph, result, 0) == "group" &&
               (dim_name(graph, result, 3) == "hidden" ||
                dim_name(graph, result, 3) == "expert_latent")) {
      place_tensor(graph, result, op.kind == &ops::cast_op ? gathered : at_experts, strategy);
    }
  }
}

void shrink(LayerSpec& spec, const ShrinkTarget& target) {
  const Layout& layout = target.layout;
  spec.set("experts", std::lcm(std::lcm(layout.ep, 4), target.parts({"expert", "choice"})));
  spec.set("top_k", std::min(spec["top_k"], 2));
  spec.set("expert_ffn_hidden", target.fit(2 * layout.expert_tp, {"expert_ffn"}));
  if (spec.has("expert_latent")) spec.set("expert_latent", target.fit(3, {"expert_latent"}));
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
      .keys =
          {{"experts", count("1", "65536"), "", KeyLevel::everyday,
            "The number of routed experts in a mixture-of-experts layer. Without it, the MLP "
            "is dense."},
           {"top_k", count("1", "65536"), "", KeyLevel::everyday,
            "Required with `experts`. The number of experts that each token is routed to."},
           {"expert_ffn_hidden", count("1", "16777216"), "", KeyLevel::everyday,
            "The intermediate size of one routed expert. The default is `ffn_hidden`."},
           {"shared_expert_ffn_hidden", count("1", "16777216"), "",
            "The total intermediate size of the shared experts, which process every token. By "
            "default there are none."},
           {"shared_expert_gate", flag(), "false",
            "Whether the shared experts' result is scaled by a learned gate for each token, as in "
            "Qwen3-Next."},
           {"expert_latent", count("1", "1048576"), "",
            "The width to which tokens are projected before they travel to the routed experts, as "
            "in Nemotron 3. By default they keep the width `hidden`."},
           {"router_linear_bias", flag(), "false",
            "Whether the router's projection has a trained bias, as in gpt-oss."},
           {"expert_norms", flag(), "false",
            "Whether the router and the routed experts each normalise their input, the routed and "
            "shared results are normalised, and each expert has a learned scale, as in Gemma 4."}},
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
