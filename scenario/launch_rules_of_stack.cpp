#include "scenario/config/read_precision.h"
#include "scenario/launch_rules_shared.h"

namespace stepcast::launch {
namespace {

bool is_megatron_recipe(const Recipe& recipe, S settings) {
  constexpr std::array names{"delayed", "tensorwise", "blockwise", "mxfp8", "nvfp4"};
  return contains(names, recipe.name) && recipe == preset_recipe(recipe.name, settings);
}

bool has_delayed_scaling(J job) { return job.training.recipe && job.training.recipe->is_delayed(); }

bool recomputes(J job, std::string_view module) {
  return job.training.recompute == Recompute::selective &&
         contains(job.training.recompute_modules, module);
}

bool offloads(J job, std::string_view module) {
  return contains(job.training.offload_modules, module);
}

bool lists_part(S settings, std::string_view part) {
  const Setting* parts = settings.find("software.cuda_graphs");
  return parts != nullptr && contains(split(lowercase(parts->text), ", "), part);
}

std::vector<LaunchRule> recipe_rules() {
  return {
      {{"training.precision_recipe.name", "training.precision"},
       [](J job, S settings) {
         return job.training.recipe && !is_megatron_recipe(*job.training.recipe, settings);
       },
       "its recipes are the presets delayed, tensorwise, blockwise, mxfp8 and nvfp4",
       "core/transformer/transformer_config.py:594, 679",
       true},
      {{"training.bf16_first_layers", "training.bf16_last_layers"},
       [](J job, S) {
         return has_delayed_scaling(job) &&
                std::ranges::any_of(job.model.specs, &LayerSpec::is_unquantized);
       },
       "delayed scaling keeps no layers in bf16. Use another recipe",
       "core/transformer/transformer_config.py:1530"},
      {{"training.bf16_last_layers", "training.bf16_first_layers", "parallel.pp"},
       [](J job, S settings) {
         return job.training.matmul_type() == DataType::fp8 &&
                std::max(settings.count_or("training.bf16_first_layers", 0),
                         settings.count_or("training.bf16_last_layers", 0)) >
                    job.model.layers / job.layout.pp;
       },
       "the layers in bf16 at each end must fit on one stage",
       "core/transformer/transformer_config.py:1543"},
      {{"training.fp8_head"},
       [](J job, S) {
         return job.training.fp8_head && job.training.recipe.value().name != "mxfp8";
       },
       "it has a head in fp8 only under mxfp8",
       "core/transformer/transformer_config.py:1573"},
      {{"training.quantized_weights", "parallel.zero"},
       [](J job, S) {
         // Under LoRA they are frozen, so no optimizer has to update them.
         return job.training.quantized_weights && job.layout.zero == 0 &&
                job.training.lora_targets.empty();
       },
       "they need a sharded optimizer. Use zero 1",
       "training/arguments.py:1096"},
      {{"training.quantized_weights"},
       [](J job, S) {
         return job.training.quantized_weights && job.training.offloads_optimizer() &&
                !has_delayed_scaling(job);
       },
       "with an offloaded optimizer they need delayed scaling",
       "training/arguments.py:1889"},
  };
}

std::vector<LaunchRule> policy_rules() {
  return {
      {{"training.recompute"},
       [](J job, S) { return job.training.recompute == Recompute::per_op; },
       "it has selective and full",
       "core/transformer/transformer_config.py:1902",
       true},
      {{"training.saved_tensors", "training.offloaded_tensors", "training.recomputed_layer_ids"},
       [](J job, S settings) {
         return !job.training.saved_tensors.empty() || !job.training.offloaded_tensors.empty() ||
                settings.has("training.recomputed_layer_ids");
       },
       "it selects by recompute_modules, offload_modules and recompute_layers",
       "core/transformer/transformer_config.py:1902-1959",
       true},
      {{"training.recompute_modules"},
       [](J job, S) {
         return has_delayed_scaling(job) &&
                (recomputes(job, "layernorm") || recomputes(job, "moe_act"));
       },
       "delayed scaling recomputes neither layernorm nor moe_act. Use another recipe",
       "core/transformer/transformer_config.py:2003"},
      {{"training.recompute_modules"},
       [](J job, S) {
         return recomputes(job, "moe_act") &&
                job.framework.experts.matmul == ExpertMatmul::sequential;
       },
       "moe_act needs grouped experts",
       "core/transformer/transformer_config.py:1965"},
      {{"training.recompute_modules"},
       [](J job, S) {
         return (recomputes(job, "mla_up_proj") && !job.model.any("kv_lora_rank")) ||
                (recomputes(job, "moe_act") && !job.model.has_experts());
       },
       "mla_up_proj needs latent attention, and moe_act needs experts",
       "core/transformer/transformer_config.py:1965, 1970"},
      {{"training.offload_modules"},
       [](J job, S) {
         return !job.training.offload_modules.empty() && job.training.offloads_layers();
       },
       "it offloads either modules or whole layers",
       "core/transformer/transformer_config.py:2128"},
      {{"training.offload_modules"},
       [](J job, S) { return offloads(job, "attn_proj") && !offloads(job, "core_attn"); },
       "attn_proj needs core_attn",
       "core/transformer/transformer_config.py:2149"},
      {{"training.offload_modules"},
       [](J job, S) {
         return recomputes(job, "moe") &&
                (offloads(job, "expert_fc1") || offloads(job, "moe_act") ||
                 offloads(job, "fused_group_mlp"));
       },
       "it offloads nothing inside a recomputed moe",
       "core/transformer/transformer_config.py:2169"},
      {{"training.offload_modules"},
       [](J job, S) {
         return offloads(job, "fused_group_mlp") &&
                (job.framework.experts.matmul != ExpertMatmul::fused ||
                 offloads(job, "expert_fc1") || offloads(job, "moe_act"));
       },
       "fused_group_mlp needs fused experts, and replaces expert_fc1 and moe_act",
       "core/transformer/transformer_config.py:2188"},
  };
}

std::vector<LaunchRule> expert_rules() {
  return {
      {{"software.expert_matmul"},
       [](J job, S) { return job.framework.experts.matmul == ExpertMatmul::dense; },
       "it has no one-hot experts",
       "core/transformer/moe/experts.py",
       true},
      {{"software.dispatch_precision"},
       [](J job, S) { return job.framework.experts.dispatch_precision == DataType::fp8; },
       "these dispatchers send 16 bits",
       "core/transformer/moe/fused_a2a.py:327, 402",
       true},
      {{"software.dispatcher"},
       [](J job, S settings) {
         const char* generation = "cluster.device.compute_capability";
         const bool is_hybrid = dispatches(job, Dispatcher::hybridep);
         if (!is_hybrid && !dispatches(job, Dispatcher::deepep)) return false;
         if (settings.has(generation)) return settings.number(generation) < 8;
         return !is_nvidia(settings) && (is_hybrid || !is_amd(settings));
       },
       "deepep and hybridep need an A100 or later, and AMD has only deepep",
       "Megatron-Bridge 067f987, training/flex_dispatcher_backend.py:98, 106"},
      {{"software.dispatcher", "parallel.ep", "parallel.expert_tp"},
       [](J job, S) {
         return job.framework.experts.dispatcher == Dispatcher::deepep &&
                job.layout.ep * job.layout.expert_tp == 1;
       },
       "deepep needs ep x expert_tp above 1",
       "core/transformer/moe/token_dispatcher.py:1836"},
      {{"software.dispatcher"},
       [](J job, S) {
         return job.framework.experts.dispatcher == Dispatcher::deepep && job.training.pads_experts;
       },
       "deepep can't pad to capacity",
       "core/transformer/transformer_config.py:1758"},
      {{"software.sync_free", "software.cuda_graphs", "software.expert_matmul"},
       [](J job, S) {
         return job.framework.experts.sync_free && !job.training.pads_experts &&
                (job.framework.experts.dispatcher != Dispatcher::hybridep ||
                 job.framework.experts.matmul != ExpertMatmul::fused);
       },
       "without padding to capacity, only hybridep with fused experts spares the host its wait for "
       "the token counts. Otherwise sync_free must be false",
       "core/transformer/transformer_config.py:1879"},
      {{"software.ep_overlap", "parallel.ep"},
       [](J job, S settings) {
         return job.model.has_experts() && job.layout.ep == 1 &&
                parse_flag(settings.text_or_default("software.ep_overlap"));
       },
       "it needs ep above 1",
       "core/transformer/transformer_config.py:3013"},
      {{"software.ep_overlap", "parallel.virtual_stages", "parallel.pp"},
       [](J job, S) {
         return job.layout.ep_overlap && job.layout.pp > 1 && job.layout.virtual_stages == 1;
       },
       "in a pipeline it needs interleaving",
       "core/transformer/transformer_config.py:3008"},
      {{"software.ep_overlap", "training.recompute"},
       [](J job, S) {
         return job.layout.ep_overlap &&
                (job.training.recompute == Recompute::full || recomputes(job, "moe"));
       },
       "it excludes recomputing whole layers or moe",
       "core/transformer/transformer_config.py:3021, 3030"},
      {{"software.ep_overlap"},
       [](J job, S) {
         return job.layout.ep_overlap &&
                (job.framework.experts.dispatcher == Dispatcher::allgather ||
                 job.framework.experts.overlaps_shared_experts || job.model.mtp_layers > 1 ||
                 job.training.precision == DataType::fp32);
       },
       "it excludes allgather, shared_expert_overlap, fp32 and several extra prediction layers",
       "core/transformer/transformer_config.py:3016-3042"},
      {{"software.shared_expert_overlap"},
       [](J job, S) {
         return job.framework.experts.overlaps_shared_experts &&
                job.model.any("shared_expert_ffn_hidden") &&
                (job.framework.experts.dispatcher == Dispatcher::allgather ||
                 recomputes(job, "shared_experts"));
       },
       "it excludes allgather, and recomputing shared_experts",
       "core/transformer/transformer_config.py:1824, 1996"},
  };
}

std::vector<LaunchRule> graph_rules() {
  return {
      {{"software.compile"},
       [](J, S settings) { return is_on(settings, "software.compile"); },
       "it compiles single functions, and never the model",
       "core/jit.py",
       true},
      {{"software.cuda_graphs", "training.recompute"},
       [](J job, S) {
         return !job.framework.graphed_parts.empty() &&
                (job.training.recompute == Recompute::full || job.training.offloads_layers());
       },
       "only a full graph goes with recomputing or offloading whole layers",
       "core/transformer/transformer_config.py:2801, 2856"},
      {{"software.cuda_graphs"},
       [](J job, S settings) {
         return lists_part(settings, "moe") &&
                (!job.training.pads_experts || lists_part(settings, "moe_router") ||
                 job.layout.ep_overlap || !job.training.offload_modules.empty());
       },
       "moe needs padding to capacity, and excludes moe_router, ep_overlap and offload_modules",
       "core/transformer/transformer_config.py:2817, 2842, 2960, 3065"},
      {{"software.cuda_graphs"},
       [](J, S settings) {
         return lists_part(settings, "moe_preprocess") && !lists_part(settings, "moe_router");
       },
       "moe_preprocess needs moe_router",
       "core/transformer/transformer_config.py:2822"},
      {{"software.cuda_graphs"},
       [](J job, S settings) {
         return (lists_part(settings, "moe_router") && !job.model.has_experts()) ||
                (lists_part(settings, "mlp") && !job.model.has_layer_without_experts());
       },
       "moe_router needs experts, and mlp needs a dense layer",
       "core/transformer/transformer_config.py:2826, 2834"},
      {{"software.cuda_graphs"},
       [](J job, S settings) {
         return (lists_part(settings, "moe_router") && recomputes(job, "moe")) ||
                (lists_part(settings, "mlp") && job.layout.ep_overlap);
       },
       "moe_router excludes recomputing moe, and mlp excludes ep_overlap",
       "core/transformer/transformer_config.py:2866, 3065"},
  };
}

}  // namespace

Rules stack_rules() {
  return rules_of("Megatron", {recipe_rules(), policy_rules(), expert_rules(), graph_rules()});
}

Rules rocm_rules(Rules of_megatron) {
  const auto rule_about = [&](std::string_view key) {
    return std::ranges::find_if(of_megatron,
                                [&](const LaunchRule& rule) { return rule.keys.front() == key; });
  };
  // It lists the limits of NVIDIA's attention kernels.
  of_megatron.erase(rule_about("software.attention"));
  // AMD's Primus adds these two features, which its runs in data/frontier.csv use.
  rule_about("training.saved_tensors")->is_broken = names_tensors;
  LaunchRule& sync_free = *rule_about("software.sync_free");
  sync_free.is_broken = [](J job, S) {
    return job.framework.experts.sync_free && !job.training.pads_experts &&
           job.model.has_experts() && !dispatches(job, Dispatcher::deepep);
  };
  sync_free.cause =
      "without padding to capacity, only deepep spares the host its wait for the token counts. "
      "Otherwise sync_free must be false";
  return of_megatron;
}

}  // namespace stepcast::launch
