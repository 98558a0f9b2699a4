#include "workload/policies.h"

#include "core/lists.h"
#include "core/text.h"

namespace stepcast {
namespace {

/// Adds a rule like `model` for each operator of the `chosen` names.
void add_rules(ActivationPolicy& policy, std::span<const PolicyName> names,
               const std::vector<std::string>& chosen, RetentionRule model) {
  for (const PolicyName& each : names) {
    if (!contains(chosen, each.name)) continue;
    model.is_checkpoint = each.is_checkpoint;
    for (std::string& glob : split(each.operators, " ")) {
      model.tensors = std::move(glob);
      policy.push_back(model);
    }
  }
}

/// torchtitan's apply_ac saves attention, what an all-to-all delivers, and every other matmul. The
/// experts' grouped matmuls are not among those.
void add_per_op_rules(ActivationPolicy& policy) {
  for (const char* kept : {"attention", "gates", "dispatch", "slot_gates"})
    policy.push_back({kept});
  policy.push_back({"experts.*", Retention::recompute});
  policy.push_back({.tensors = "linear", .alternates = true});
  policy.push_back({"*", Retention::recompute});
}

}  // namespace

std::span<const PolicyName> recomputable_modules() {
  static constexpr auto names =
      std::to_array<PolicyName>({{"core_attn", "core_attn", true},
                                 {"mlp", "mlp", true},
                                 {"moe", "moe", true},
                                 {"shared_experts", "shared_experts", true},
                                 {"layernorm", "norm[12]*"},
                                 {"moe_act", "moe_act"},
                                 {"mla_up_proj", "mla_up_proj"}});
  return names;
}

std::span<const PolicyName> offloadable_modules() {
  static constexpr auto names =
      std::to_array<PolicyName>({{"attn_norm", "norm1"},
                                 {"qkv_linear", "query key q_latent kv_latent"},
                                 {"core_attn", "core_attn"},
                                 {"attn_proj", "out"},
                                 {"mlp_norm", "norm2"},
                                 {"expert_fc1", "experts.up"},
                                 {"moe_act", "moe_act"},
                                 {"fused_group_mlp", "experts.up moe_act experts.down"}});
  return names;
}

std::span<const PolicyName> layer_tensors() {
  static constexpr auto names = std::to_array<PolicyName>(
      {{"input", "input"},
       {"q", "query query_rope"},
       {"k", "key key_rope"},
       {"v", "value"},
       {"context", "attention context"},
       {"out", "out"},
       {"mlp_in", "gate up shared.gate shared.up experts.gate experts.up"},
       {"mlp_out", "down shared.down experts.down"}});
  return names;
}

std::array<ActivationPolicy, 2> activation_policies(const Training& training) {
  ActivationPolicy kept = training.retention_rules;
  add_rules(kept, layer_tensors(), training.offloaded_tensors, {.retention = Retention::offload});
  add_rules(kept, offloadable_modules(), training.offload_modules,
            {.retention = Retention::offload, .of_inputs = true});

  ActivationPolicy recomputed = kept;
  if (training.recompute == Recompute::selective) {
    add_rules(recomputed, recomputable_modules(), training.recompute_modules,
              {.retention = Retention::recompute});
  } else if (training.recompute == Recompute::per_op) {
    add_per_op_rules(recomputed);
  } else if (training.recompute == Recompute::full) {
    add_rules(recomputed, layer_tensors(), training.saved_tensors, {.retention = Retention::keep});
    // With lists of tensors, only what backward reads is computed again, as under JAX's remat.
    const bool names_tensors =
        !training.saved_tensors.empty() || !training.offloaded_tensors.empty();
    recomputed.push_back({"*", Retention::recompute, !names_tensors && training.recomputes_unread});
  }
  if (training.offloads_layers()) {
    for (ActivationPolicy* policy : {&recomputed, &kept})
      policy->push_back({"*", Retention::offload});
  }
  return {std::move(recomputed), std::move(kept)};
}

}  // namespace stepcast
