#include "scenario/launch_rules.h"

#include <fmt/format.h>

#include <algorithm>

#include "core/text.h"
#include "scenario/config/presets.h"
#include "scenario/launch_rules_shared.h"
#include "workload/layers/layer.h"

namespace stepcast {
namespace {

using namespace launch;

bool has_fused_kernels(const Job& job, const Settings& settings) {
  const std::string_view generation = "cluster.device.compute_capability";
  return job.training.precision != DataType::fp32 &&
         (!settings.has(generation) || settings.number(generation) >= 8);
}

/// Sparse and compressed attention have kernels of their own.
bool has_plain_attention(L layer) {
  return layer.has("heads") && !layer.has("index_topk") && !layer.has("out_groups");
}

bool has_odd_width(L layer) {
  const int width = std::max(layer["head_dim"] + layer["rope_head_dim"], layer["v_head_dim"]);
  return has_plain_attention(layer) && (width > 256 || width % 8 != 0);
}

/// Whether both sides of every weight's shard are multiples of 16.
bool has_fp8_widths(const Job& job) {
  const std::int64_t tp = job.layout.tp;
  std::vector<std::int64_t> widths{job.model.hidden};
  for (L layer : job.model.specs) {
    const std::int64_t heads = layer["heads"] / tp;
    const std::int64_t all_heads = layer["heads"] + 2 * layer["kv_heads"];
    widths.insert(widths.end(),
                  {layer.has("experts") ? layer["expert_ffn_hidden"] / job.layout.expert_tp
                                        : layer["ffn_hidden"] / tp,
                   layer["shared_expert_ffn_hidden"] / tp, heads * layer["head_dim"],
                   layer["q_lora_rank"], layer["kv_lora_rank"], layer["rope_head_dim"],
                   layer.has("kv_lora_rank") ? heads * layer["v_head_dim"]
                                             : all_heads * layer["head_dim"] / tp});
  }
  return std::ranges::all_of(widths, [](std::int64_t width) { return width % 16 == 0; });
}

bool has_fp8_rows(const Job& job) {
  const Layout& layout = job.layout;
  const std::int64_t tokens = std::int64_t{job.training.micro_batch} * job.training.seq_len;
  return tokens / layout.sp / (layout.sequence_parallel ? layout.tp : 1) % 8 == 0;
}

bool has_routable_groups(L layer, const Settings& settings) {
  const int experts = layer["experts"];
  if (experts == 0 || !settings.has("model.router.groups")) return true;
  const int groups = settings.count("model.router.groups");
  const int chosen = settings.count("model.router.top_groups");
  return groups == 1 ||
         (experts % groups == 0 && chosen <= groups && layer["top_k"] <= experts / groups * chosen);
}

std::vector<LaunchRule> model_rules() {
  return {
      {{"model.qkv_bias"},
       [](J job, S) {
         return any_layer(job, [](L layer) {
           return layer.has("heads") && layer.has("biases") && !layer.has("qkv_bias");
         });
       },
       "its biases include those of attention",
       "training/arguments.py:1609"},
      {{"model.mtp_layers"},
       [](J job, S) {
         return job.model.mtp_layers > 0 && job.model.positions == Positions::learned;
       },
       "extra prediction layers need rope, not learned positions",
       "training/arguments.py, under MTP validation"},
      {{"model.rope.scaling"},
       [](J job, S settings) {
         return job.model.mtp_layers > 0 && !job.model.any("kv_lora_rank") &&
                !job.model.any("out_groups") && settings.is("model.rope.scaling", "yarn");
       },
       "extra prediction layers go with yarn only under latent attention",
       "training/arguments.py:1945"},
      // DeepSeek-V4 needs a later Megatron, whose limits are not known.
      {{"model.residual_streams", "parallel.pp", "training.recompute"},
       [](J job, S) {
         return job.model.residual_streams > 1 && !job.model.any("out_groups") &&
                (job.layout.pp > 1 || job.model.mtp_layers > 0 ||
                 job.training.recompute == Recompute::full);
       },
       "its hyper-connections have no pipeline, full recomputation or extra prediction layers",
       "core/transformer/transformer_config.py:2064-2093"},
      {{"model.shared_expert_ffn_hidden"},
       [](J job, S) {
         return any_layer(job, [](L layer) {
           return layer.has("shared_expert_ffn_hidden") && layer.has("mlp_bias");
         });
       },
       "its shared experts have no biases",
       "core/transformer/moe/shared_experts.py:124"},
      {{"model.router.groups"},
       [](J job, S settings) {
         return any_layer(job, [&](L layer) { return !has_routable_groups(layer, settings); });
       },
       "the groups must divide the experts, and top_groups of them must hold top_k. 1 means no "
       "groups",
       "core/transformer/transformer_config.py:2682"},
      {{"model.router.bias"},
       [](J job, S settings) {
         return job.model.has_experts() && settings.has("model.router.bias") &&
                settings.flag("model.router.bias") &&
                (!settings.has("model.router.score") ||
                 settings.is("model.router.score", "softmax"));
       },
       "it has no bias for softmax scores",
       "core/transformer/transformer_config.py:2621"},
      {{"model.router.balancing", "training.capacity_factor"},
       [](J job, S settings) {
         return job.model.has_experts() && settings.has("training.capacity_factor") &&
                (settings.is("model.router.balancing", "sinkhorn") ||
                 settings.is("model.router.balancing", "quantile_balancing"));
       },
       "a capacity_factor goes only with a balancing loss, or with none",
       "core/transformer/transformer_config.py:1857"},
  };
}

std::vector<LaunchRule> attention_rules() {
  return {
      {{"software.attention", "training.precision"},
       [](J job, S settings) {
         return job.framework.attention == AttentionKernel::flash &&
                (!has_fused_kernels(job, settings) ||
                 any_layer(job, [](L layer) { return has_odd_width(layer) && !layer.is_unfused; }));
       },
       "its fused kernels need 16-bit numbers, an A100 or later, and a head's width that is a "
       "multiple of 8 up to 256. Use unfused",
       "TE attention/dot_product_attention/utils.py:569, 599, 927"},
      {{"parallel.sp", "software.attention", "training.precision"},
       [](J job, S) {
         return job.layout.sp > 1 && (job.framework.attention == AttentionKernel::unfused ||
                                      any_layer(job, &LayerSpec::is_unfused));
       },
       "unfused attention, which is the only kind in fp32, can't split a sequence",
       "TE attention/dot_product_attention/utils.py:1169"},
      {{"parallel.sp_style", "parallel.sp"},
       [](J job, S) {
         return job.layout.sp > 1 && job.layout.sp_style == SpStyle::ring &&
                job.model.any("sliding_window");
       },
       "a sliding window needs allgather or ulysses",
       "TE attention/dot_product_attention/context_parallel.py:5057"},
      {{"parallel.sp_style", "parallel.sp"},
       [](J job, S) {
         return job.layout.sp > 1 && job.layout.sp_style != SpStyle::allgather &&
                job.model.any("index_topk");
       },
       "sparse attention needs allgather",
       "core/transformer/transformer_config.py:3170"},
      {{"parallel.sp_style", "parallel.sp", "parallel.tp"},
       [](J job, S) {
         return job.layout.sp_style == SpStyle::ulysses && any_layer(job, [&](L layer) {
                  const int key_heads = std::max(layer["kv_heads"] / job.layout.tp, 1);
                  return layer.has("kv_heads") && key_heads % job.layout.sp != 0;
                });
       },
       "sp must divide the key heads of a tp rank",
       "TE attention/dot_product_attention/context_parallel.py:4246"},
      {{"parallel.ulysses_degree", "parallel.tp"},
       [](J job, S) {
         return job.layout.ulysses_degree > 1 && any_layer(job, [&](L layer) {
                  return layer.has("kv_heads") && std::max(layer["kv_heads"] / job.layout.tp, 1) %
                                                          job.layout.ulysses_degree !=
                                                      0;
                });
       },
       "it must divide the key heads of a tp rank",
       "TE attention/dot_product_attention/context_parallel.py:4246"},
      {{"parallel.sp"},
       [](J job, S) {
         return job.layout.sp > 1 && job.training.seq_len % (2 * job.layout.sp) != 0;
       },
       "2 x sp must divide seq_len, under ulysses too",
       "training/arguments.py:1336"},
  };
}

std::vector<LaunchRule> pipeline_rules() {
  return {
      {{"parallel.schedule"},
       [](J job, S) { return !job.layout.traits().in_megatron; },
       "it has 1f1b and interleaved",
       "core/pipeline_parallel/schedules.py, get_forward_backward_func",
       true},
      {{"parallel.schedule"},
       [](J job, S) {
         return job.layout.traits().interleaves && job.layout.pp > 1 &&
                job.layout.virtual_stages == 1;
       },
       "with one chunk on each stage it runs 1f1b",
       "training/arguments.py, under Uneven virtual pipeline parallelism",
       true},
      {{"parallel.virtual_stages", "parallel.pp"},
       [](J job, S) {
         return job.layout.pp == 1 && job.layout.virtual_stages > 1 &&
                job.layout.traits().interleaves;
       },
       "it interleaves only where pp is above 1",
       "training/arguments.py:1002"},
      {{"software.pp_overlap", "parallel.pp", "parallel.virtual_stages"},
       [](J job, S) {
         return job.layout.pp == 2 && job.layout.virtual_stages > 1 && !job.framework.pp_overlap &&
                job.layout.traits().interleaves;
       },
       "interleaving on two stages needs it",
       "training/arguments.py:1006"},
      {{"parallel.order"},
       [](J job, S) {
         return !has_rank_order(job.layout, {"tp", "sp", "dp", "pp"}) &&
                !has_rank_order(job.layout, {"tp", "sp", "pp", "dp"});
       },
       "it has tp-sp-dp-pp and tp-sp-pp-dp",
       "training/initialize.py, use_tp_pp_dp_mapping",
       true},
  };
}

std::vector<LaunchRule> sharding_rules() {
  return {
      {{"parallel.zero", "parallel.pp"},
       [](J job, S) { return job.layout.zero > 1 && job.layout.pp > 1; },
       "Megatron-FSDP, which shards gradients and weights, has no pipeline",
       "core/distributed/fsdp/mcore_fsdp_adapter.py, _get_dp_tp_mesh"},
      {{"parallel.sequence_parallel", "parallel.tp"},
       [](J job, S) {
         return job.model.has_experts() && job.layout.tp > 1 && !job.layout.sequence_parallel;
       },
       "experts under tp need it",
       "core/transformer/moe/moe_layer.py:637"},
      {{"software.tp_overlap", "parallel.sequence_parallel", "parallel.tp"},
       [](J job, S settings) {
         return job.layout.tp > 1 && !job.layout.sequence_parallel &&
                settings.flag("software.tp_overlap");
       },
       "it needs sequence_parallel",
       "training/arguments.py:1442"},
      {{"parallel.expert_tp", "parallel.tp"},
       [](J job, S) {
         return job.layout.expert_tp > 1 && any_layer(job, [](L layer) {
                  return layer.has("experts") && layer.has("mlp_bias");
                });
       },
       "experts with biases need expert_tp 1",
       "core/transformer/transformer_config.py:2613"},
  };
}

std::vector<LaunchRule> training_rules() {
  return {
      {{"training.grad_precision", "training.precision"},
       [](J job, S) {
         return job.training.grad_precision != DataType::fp32 &&
                job.training.grad_precision != job.training.precision;
       },
       "gradients are fp32, or of the weights' type",
       "training/arguments.py:1195-1218"},
      {{"training.precision", "parallel.tp", "parallel.expert_tp"},
       [](J job, S) { return job.training.recipe && !has_fp8_widths(job); },
       "both sides of each rank's part of a weight must be multiples of 16",
       "TE utils.py:618, common/gemm/cublaslt_gemm.cu:161"},
      {{"training.precision", "parallel.tp", "parallel.sp", "training.micro_batch"},
       [](J job, S) { return job.training.recipe && !has_fp8_rows(job); },
       "a rank's tokens in a pass must be a multiple of 8",
       "TE utils.py:618"},
      {{"training.recompute_layers", "training.recompute"},
       [](J job, S) {
         return job.training.recompute == Recompute::selective &&
                job.training.recompute_layers.has_value();
       },
       "its selective recomputation covers every layer",
       "core/transformer/transformer_config.py:1929"},
      {{"training.moment_precision", "training.optimizer"},
       [](J job, S settings) {
         return settings.has("training.moment_precision") &&
                job.training.optimizer != default_optimizer;
       },
       "its precision-aware optimizer is Adam",
       "core/optimizer/optimizer_config.py:434"},
      {{"training.optimizer", "parallel.zero"},
       [](J job, S) { return job.training.optimizer == "muon" && job.layout.zero > 1; },
       "Megatron-FSDP has no Muon. Use zero 0 or 1",
       "training/arguments.py, under emerging optimizer check"},
      {{"training.offload", "parallel.zero"},
       [](J job, S) { return job.training.offloads_optimizer() && job.layout.zero == 0; },
       "it offloads only a sharded optimizer. Use zero 1",
       "core/optimizer/__init__.py:1058"},
      {{"training.offload"},
       [](J job, S) { return job.training.offloads_layers() && job.model.layers == 1; },
       "the last layer's activations stay on the device",
       "core/transformer/transformer_config.py:1887"},
      {{"training.offload", "parallel.pp"},
       [](J job, S) { return job.training.offloads_layers() && job.layout.pp > 1; },
       "it offloads no activations in a pipeline",
       "core/transformer/transformer_config.py:1892"},
      {{"training.offload", "training.recompute"},
       [](J job, S) {
         return job.training.offloads_layers() && job.training.recompute != Recompute::none;
       },
       "it offloads no activations beside recomputation",
       "core/transformer/transformer_config.py:1897"},
  };
}

std::vector<LaunchRule> megatron_rules() {
  return rules_of("Megatron", {pipeline_rules(), model_rules(), attention_rules(), sharding_rules(),
                               training_rules(), stack_rules()});
}

}  // namespace

std::string LaunchRule::refusal(const Settings& settings) const {
  if (settings.has("model.layer_pattern") && find_layer_key(last_part(keys.front())) != nullptr) {
    return fmt::format("{} can't launch the {} of one of model.layer_types: {}.", framework,
                       last_part(keys.front()), cause);
  }
  const auto named =
      std::ranges::find_if(keys, [&](const std::string& key) { return settings.has(key); });
  if (named == keys.end())
    return fmt::format("{} can't launch the default of {}: {}.", framework, keys.front(), cause);
  return fmt::format("{} is {}, which {} can't launch: {}.", *named, settings.text(*named),
                     framework, cause);
}

std::span<const LaunchRule> launch_rules(std::string_view framework) {
  static const std::map<std::string_view, std::vector<LaunchRule>> rules{
      {"megatron", megatron_rules()},     {"megatron-rocm", rocm_rules(megatron_rules())},
      {"torchtitan", torchtitan_rules()}, {"automodel", automodel_rules()},
      {"deepspeed", deepspeed_rules()},   {"transformers", transformers_rules()},
      {"maxtext", maxtext_rules()},       {"none", {}}};
  return rules.at(framework);
}

std::string_view launch_rules_name(const Settings& settings) {
  static const Key& key = *find_key("software.launch_rules");
  for (const std::string& choice : key.type.choices) {
    if (settings.is(key.name, choice)) return choice;
  }
  // The `megatron` preset can't set the key, because every other profile would inherit it.
  const std::string& name = settings.text("software.name");
  return name == "megatron" || !find_preset("software", name) ? "megatron" : "none";
}

const LaunchRule* broken_launch_rule(const Job& job, const Settings& settings,
                                     std::span<const LaunchRule> rules) {
  for (const LaunchRule& rule : rules) {
    if (rule.is_broken(job, settings)) return &rule;
  }
  return nullptr;
}

const LaunchRule* broken_launch_rule(const Job& job, const Settings& settings) {
  return broken_launch_rule(job, settings, launch_rules(launch_rules_name(settings)));
}

bool obeys_launch_rules(const Settings& settings) {
  return launch_rules_name(settings).starts_with("megatron");
}

std::string launch_warning(const Job& job, const Settings& settings) {
  if (job.model.sheets || job.layout.plan) return "";
  const LaunchRule* rule = broken_launch_rule(job, settings);
  return rule == nullptr ? "" : rule->refusal(settings);
}

bool is_tpu(const Settings& settings) {
  return !is_nvidia(settings) && settings.is("cluster.software", "maxtext");
}

void fall_back_to_unfused_attention(Settings& settings, Job& job) {
  const std::string key = "software.attention";
  const bool has_kernels = has_fused_kernels(job, settings);
  if ((has_kernels && !any_layer(job, has_odd_width)) || launch_rules_name(settings) != "megatron")
    return;
  if (has_kernels &&
      any_layer(job, [](L layer) { return has_plain_attention(layer) && !has_odd_width(layer); })) {
    // No value of the key could say this, so a resolved config has to come to it again.
    for (LayerSpec& layer : job.model.specs) layer.is_unfused = has_odd_width(layer);
  } else if (settings.is_given(key) && !settings.at(key).from_user) {
    settings.set(key, "unfused");
  }
}

}  // namespace stepcast
