// Mamba-2: a projection, a short convolution, a selective scan, a gate, and a norm over each group.

#include "workload/layers/layer.h"
#include "workload/layers/strategy.h"
#include "workload/ops/activation.h"
#include "workload/ops/causal_conv.h"
#include "workload/ops/mamba_scan.h"
#include "workload/ops/multiply.h"
#include "workload/ops/reshape.h"
#include "workload/ops/rms.h"

namespace stepcast {
namespace mamba {
namespace {

void resolve(LayerConfig& config) {
  const int twice_hidden = std::max(1, 2 * config["hidden"] / config["mamba_head_dim"]);
  config.set_default("mamba_heads", twice_hidden);
  config.require_divisor("mamba_groups", "mamba_heads", "");
}

Tensor forward(LayerBuilder& g, Tensor x) {
  const LayerSpec& spec = g.spec;
  const Dim heads = g.dim("mamba_heads", spec["mamba_heads"], Split::tp);
  const Dim head_dim = g.dim("mamba_head_dim", spec["mamba_head_dim"], Split::replicated);
  const Dim groups = g.dim("mamba_groups", spec["mamba_groups"], Split::tp);
  const Dim state = g.dim("mamba_state", spec["mamba_state"], Split::replicated);
  const Tensors projected = g.linears(x,
                                      {{"mamba.x", {heads, head_dim}},
                                       {"mamba.b", {groups, state}},
                                       {"mamba.c", {groups, state}},
                                       {"mamba.dt", {heads}},
                                       {"mamba.z", {heads, head_dim}}},
                                      false);

  const int first = length(g.graph().ops);
  const Tensors convolved = ops::causal_convs(g, {projected[0], projected[1], projected[2]},
                                              g.dim("tap", spec["conv_kernel"], Split::replicated),
                                              {g.documents, true}, false);
  const ops::MambaInputs inputs{convolved[0],
                                convolved[1],
                                convolved[2],
                                projected[3],
                                g.weight("mamba.a_log", {heads}),
                                g.weight("mamba.d", {heads}),
                                g.weight("mamba.dt_bias", {heads})};
  const Tensor y = ops::mamba_scan(g, inputs, {spec["mamba_chunk"], g.documents});
  const Tensor gated = ops::multiply(g, "mamba.gated", ops::silu(g, projected[4]), y);
  g.tag_since(first, scan_tag);

  const Dim width =
      g.dim("mamba_group_width", g.size_of(heads) / g.size_of(groups) * g.size_of(head_dim),
            Split::replicated);
  const Tensor grouped = ops::reshape(g, gated, {g.batch, g.seq, groups, width});
  const Tensor gain = g.weight("mamba.norm.gain", {groups, width});
  return g.linear("out", ops::row_norm(g, "mamba.norm", grouped, gain), {g.hidden}, false);
}

/// Keeps whether there is a group for every rank.
void shrink(LayerSpec& spec, const ShrinkTarget& target) {
  const int ranks = target.layout.tp * target.layout.sp;
  const bool has_enough = spec["mamba_groups"] % (target.original.tp * target.original.sp) == 0;
  const int groups = target.fit(has_enough ? ranks : target.layout.tp, {"mamba_groups"});
  spec.set("mamba_groups", groups);
  spec.set("mamba_heads", std::lcm(std::lcm(ranks, 2 * groups), target.parts({"mamba_heads"})));
  spec.set("mamba_head_dim", target.fit(2, {"mamba_head_dim", "mamba_group_width"}));
  spec.set("mamba_state", target.fit(2, {"mamba_state"}));
  spec.set("conv_kernel", std::min(spec["conv_kernel"], 3));
}

}  // namespace
}  // namespace mamba

LayerKind mamba_layer() {
  using namespace key_type;
  const ValueType few = count("1", "65536");
  return {
      .name = "mamba",
      .part = LayerPart::mixer,
      .keys = {{"mamba_heads", few, "",
                "With `mixer: mamba`, the number of heads. By default they are twice as wide as "
                "`hidden` in all."},
               {"mamba_head_dim", few, "64", "The width of a Mamba head."},
               {"mamba_groups", few, "8",
                "The number of groups of Mamba heads. A group shares its B and C, and is "
                "normalised together."},
               {"mamba_state", few, "128", "The size of Mamba's state for each channel."},
               {"mamba_chunk", few, "128", "The number of tokens in a chunk of Mamba's scan."},
               {"conv_kernel", count("1", "1024"), "4",
                "The number of tokens that the convolution of Mamba or gated DeltaNet covers."}},
      .resolve = mamba::resolve,
      .forward = mamba::forward,
      .divisibility = {{Split::tp, "mamba_heads", Divisibility::Rule::then_sp},
                       {Split::tp, "mamba_groups"}},
      .place = place_scan,
      .shrink = mamba::shrink};
}

}  // namespace stepcast
