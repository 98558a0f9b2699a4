// Number formats, what the backward pass keeps, and kernels.

#include <fmt/ranges.h>

#include "core/lists.h"
#include "core/text.h"
#include "tools/frameworks/maxtext/mapping.h"

namespace stepcast::maxtext {
namespace {

struct MaxTextRefusal {
  const char* what;
  const char* fields;
};

constexpr std::array<MaxTextRefusal, 5> maxtext_refusals{{
    {"inference",
     "*_autoregressive_parallelism=1 model_call_mode quantize_kvcache=false "
     "inference_metadata_file sharding_strategy"},
    {"this kind of training",
     "use_dpo=false use_grpo=false rl.* enable_diloco=false lora.enable_lora=false "
     "trainable_parameters_mask training_objective=causal_lm student_overrides.* "
     "teacher_overrides.* *_diloco_parallelism=1"},
    {"a multimodal model", "use_multimodal=false use_audio=false"},
    {"this kind of layer",
     "use_indexer=false moba=false engram_layers mhc_expansion_rate=1 attention_type=global,mla "
     "num_kv_shared_layers=0 share_kv_projections=false moe_expert_input_dim=-1"},
    {"this kind of parallelism",
     "[id]c[in]_sequence_parallelism=1 *_tensor_transpose_parallelism=1 "
     "custom_mesh_and_rule=default "
     "override_logical_axis_rules=false context_sharding=context "
     "expert_shard_attention_option=fsdp"},
}};

constexpr std::string_view maxtext_costly =
    "parameter_memory_host_offload=false use_batch_split_schedule=false num_moe_token_chunks=1 "
    "num_moe_emb_chunks=0 ragged_buffer_factor=-1 shard_exp_on_fsdp=false "
    "use_2d_fsdp_sharding=false "
    "*_two_stage_all_gather=false pipeline_fsdp_ag_*=false "
    "pipeline_delay_activation_forwarding=false "
    "activations_in_float32=false logits_dot_in_fp32=false float32_qk_product=false "
    "float32_logits=false matmul_precision=default dropout_rate=0 enable_rampup_batch_size=false "
    "te_comm_gemm_overlap=disabled attn_logits_soft_cap=0 use_qk_clip=false weight_sparsity_n "
    "experimental_sa_quant_*=false mla_qk_head_chunk_size=0 compile_xla_flags custom_mesh "
    "optimize_mesh_for_tpu_v6e=false use_sft=false *_wa_proj=remat mla_q=remat mla_kv=remat "
    "attention_out=remat kv_proj=remat *_calibration_method=absmax LIBTPU_INIT_ARGS XLA_FLAGS";

constexpr std::string_view maxtext_harmless =
    "run_name model_name base_config base_output_directory steps *checkpoint* load_* dataset_* "
    "*_dataset_* "
    "eval_* hf_* grain_* tokenize* *_split train_data_columns packing max_segments_per_seq "
    "reuse_example_batch *profil* *metric* *goodput* *tensorboard* *wandb* dump_* log_* jax_* "
    "*learning_rate* lr_* warmup_* adam_* muon_* *_seed enable_data_shuffling enable_dropout "
    "use_iota_embed scan_* param_scan_axis sa_* local_sa_* w[io]_tile_* tile_* use_tokamax_* "
    "use_*splash* use_gmm_v2 megablox use_custom_sort_vjp use_random_routing use_ragged_sort "
    "use_qwix_quantization fused_* *rope_* *_position_embeddings beta_* mscale norm_topk_prob "
    "normaliz* routed_* load_balance_loss_weight mtp_* *_for_vit *_placeholder "
    "vision_encoder_block "
    "use_post_*_norm temperature_tuning attention_type attention_sink attention_bias mlp_bias "
    "mlp_activations_limit inhomogeneous_layer_cycle_interval gdn_chunk_size head_dim "
    "base_num_kv_heads use_qk_norm hardware override_model_config compiled_trainstep_file "
    "target_eval_loss save_config_to_gcs skip_jax_distributed_system allow_split_physical_axes "
    "context_parallel_* *_parallelism num_*pipeline* sharding_tolerance shardy shard_mode "
    "max_prefill_predict_length prompt add_?os num_epoch enable_single_controller";

void map_maxtext_precision(Translation& t) {
  const std::string_view types = "bfloat16=bf16 float32=fp32 float16=fp16";
  t.derive({"training.precision"}, [&] {
    const std::string field = "quantization";
    const std::string type = t.fields.meaning("dtype", "bfloat16", types);
    if (same_name(t.fields.text(field, "none"), "none"))
      return t.set("training.precision", type, "dtype");
    const std::string recipe = t.fields.meaning(field, "", recipe_names);
    t.set("training.precision", recipe == "int8" ? "int8" : "fp8", field);
    if (recipe == "nvfp4") t.set("training.precision", "fp4", field);
    // Its int8 scales each row by the row's maximum.
    t.set_all("training.precision_recipe",
              recipe == "int8" ? "name=int8 type=int8 finds_maximum=true" : "base=" + recipe,
              field);
  });
  t.derive({"training.master_weights", "training.moment_precision"}, [&] {
    const std::string weights = t.fields.meaning("weight_dtype", "float32", types);
    const std::string first =
        t.fields.meaning("mu_dtype", t.fields.text("weight_dtype", "float32"), types);
    if (weights != "fp32") t.set("training.master_weights", false, "weight_dtype");
    if (first != weights && t.fields.text("opt_type", "adamw") == "adamw")
      t.set_list("training.moment_precision", std::vector{first, weights}, "mu_dtype");
  });
  // XLA reduces gradients in the type of the computation, whatever they are stored in.
  t.derive({"training.grad_precision"}, [&] {
    if (const std::string type = t.fields.meaning("grad_dtype", "float32", types); type != "fp32")
      t.set("training.grad_precision", type, "grad_dtype");
  });
}

void map_maxtext_optimizer(Translation& t) {
  t.derive({"training.optimizer"}, [&] {
    const std::string name =
        t.fields.meaning("opt_type", "adamw", "adamw=adam adam_pax=adam sgd=sgd muon=muon");
    if (name != "adam") t.set("training.optimizer", name, "opt_type");
  });
  t.derive({"training.offload"}, [&] {
    const std::string field = "optimizer_memory_host_offload";
    if (t.fields.flag(field)) t.set("training.offload", "optimizer", field);
  });
  t.derive({"software.gradient_clipping"}, [&] {
    const std::string field = "gradient_clipping_threshold";
    if (t.fields.number(field, 1) <= 0) t.set("software.gradient_clipping", false, field);
  });
}

/// The tensors that `remat_policy: custom` sends to this place.
std::vector<std::string> custom_tensors(Translation& t, const std::string& place) {
  std::vector<std::string> ours;
  for (const auto& [name, theirs] : pairs_in(tensor_names)) {
    std::vector<std::string> fields = split(theirs, ",");
    if (name.size() == 1) fields.emplace_back("qkv_proj");
    const auto count = std::ranges::count_if(fields, [&, &tensor = name](const std::string& field) {
      return t.fields.meaning(field, tensor == "input" ? "device" : "remat",
                              "remat=remat device=device offload=offload") == place;
    });
    if (count > 0) ours.push_back(name);
    if (count > 0 && name == "mlp_in" &&
        t.fields.text("mlpwi_0", "remat") != t.fields.text("mlpwi_1", "remat"))
      t.unmodelled("mlpwi_0 apart from mlpwi_1, as both are kept or neither");
  }
  return ours;
}

/// layers/decoders.py:346 and utils/maxtext_utils.py:208.
void map_remat_policy(Translation& t) {
  const std::string field = "remat_policy";
  const std::string all = "q,k,v,out,mlp_in,mlp_out";
  const std::string policy = t.fields.meaning(
      field, "full",
      fmt::format("none=none full=input custom=custom minimal={0} minimal_with_context={0},context "
                  "minimal_flash={0},context minimal_offloaded={0} qkv_proj_offloaded=q,k,v "
                  "save_qkv_proj=q,k,v save_out_proj=out save_dot_except_mlp=q,k,v,out "
                  "save_dot_except_mlpwi=q,k,v,out,mlp_out "
                  "save_dot_with_context_except_mlp=q,k,v,context,out",
                  all));
  // Python's None turns it off too, and a log prints that.
  const bool is_off = policy == "none" || (t.fields.has(field) && t.fields.text(field).empty());
  t.set("training.recompute", is_off ? "none" : "full", field);
  if (is_off) return;
  std::vector<std::string> saved = split(policy, ",");
  std::vector<std::string> offloaded;
  if (t.fields.text(field).ends_with("offloaded")) saved.swap(offloaded);
  if (policy == "custom") {
    offloaded = custom_tensors(t, "offload");
    saved = custom_tensors(t, "device");
  }
  std::erase_if(
      saved, [&](const std::string& name) { return name == "input" || contains(offloaded, name); });
  if (!saved.empty()) t.set_list("training.saved_tensors", saved, field);
  if (!offloaded.empty()) t.set_list("training.offloaded_tensors", offloaded, field);
}

void map_maxtext_kernels(Translation& t) {
  t.derive({"software.attention"}, [&] {
    t.set("software.attention",
          t.fields.meaning("attention", "autoselected",
                           "autoselected=flash flash=flash cudnn_flash_te=flash "
                           "cudnn_flash_jax=flash dot_product=unfused"),
          "attention");
  });
  t.derive({"software.loss"}, [&] {
    const std::int64_t tiles = t.fields.count("num_vocab_tiling", 1);
    if (tiles > 1) t.set("software.loss", "chunked", "num_vocab_tiling");
    if (tiles > 1 && tiles != 8)
      t.unmodelled(fmt::format("num_vocab_tiling {}, as there are 8", tiles));
  });
  t.derive({"software.expert_matmul", "software.dispatcher"}, [&] {
    const bool is_sparse = t.fields.flag("sparse_matmul", true);
    const double capacity = t.fields.number("capacity_factor", -1);
    const bool gathers = t.fields.flag("use_ring_of_experts");
    if (!t.model().has_experts()) return;
    t.set("software.expert_matmul", is_sparse ? "grouped" : "dense", "sparse_matmul");
    t.set("software.dispatcher", is_sparse && gathers ? "allgather" : "alltoall");
    if (!is_sparse && capacity > 0) t.set("training.capacity_factor", capacity, "capacity_factor");
  });
}

}  // namespace

Imported to_config(Translation t) {
  for (const MaxTextRefusal& refusal : maxtext_refusals) {
    if (const std::string field = t.fields.first_listed(refusal.fields); !field.empty())
      throw t.fields.error(field, fmt::format("but `import` doesn't read {}.", refusal.what));
  }
  t.set("software.base", "maxtext");
  t.derive({"model.base"}, [&] { map_model(t); });
  t.derive({"training.seq_len"}, [&] {
    t.set("training.seq_len", t.fields.count("max_target_length", 2048), "max_target_length");
  });
  map_mesh(t);
  map_maxtext_precision(t);
  map_maxtext_optimizer(t);
  t.derive({"training.recompute"}, [&] { map_remat_policy(t); });
  map_maxtext_kernels(t);
  return std::move(t).finish(maxtext_costly, maxtext_harmless);
}

}  // namespace stepcast::maxtext
