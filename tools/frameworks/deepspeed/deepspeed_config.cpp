// A value of "auto" is filled in as by integrations/deepspeed.py of transformers.

#include "core/plain_text.h"
#include "core/text.h"
#include "tools/frameworks/deepspeed/deepspeed.h"
#include "tools/frameworks/deepspeed/fsdp.h"
#include "tools/frameworks/deepspeed/trainer_flags.h"

namespace stepcast::deepspeed {
namespace {

constexpr std::string_view deepspeed_refused =
    "hybrid_engine.enabled=false pipeline.* --load_in_?bit=false --q_lora=false --bits=16 "
    "--use_4bit_quantization=false autotuning.enabled=false";

constexpr std::string_view deepspeed_costly =
    "zero_optimization.offload_param.device=none zero_optimization.cpu_offload_param*=false "
    "zero_optimization.offload_optimizer.ratio=1 zero_optimization.zero_hpz_partition_size=1 "
    "zero_optimization.zero_quantized_*=false zero_optimization.zenflow.* "
    "zero_optimization.offload_optimizer.super_offload=false "
    "zero_optimization.stage3_max_*=1e9 zero_optimization.stage3_prefetch_bucket_size=5e7,auto "
    "zero_optimization.contiguous_gradients=true *communication_data_type amp.enabled=false,auto "
    "torch_autocast.enabled=false bf16.bf16_*=false fp16.fp16_master_weights_and_grads=false "
    "compile.deepcompile=false activation_checkpointing.partition_activations=false "
    "activation_checkpointing.cpu_checkpointing=false sparse_attention.* compression_training.* "
    "curriculum_learning.enabled=false data_efficiency.enabled=false --tf32=false "
    "--torch_compile_mode=default --auto_find_batch_size=false --lora_dropout=0 --freeze* --tune_* "
    "fsdp_auto_wrap_policy=TRANSFORMER_BASED_WRAP fsdp_xla=false "
    "fsdp_backward_prefetch=BACKWARD_PRE fsdp_limit_all_gathers=true";

constexpr std::string_view deepspeed_harmless =
    "optimizer.* scheduler.* fp16.* steps_per_print wall_clock_breakdown dump_state "
    "memory_breakdown disable_allgather prescale_gradients gradient_predivide_factor "
    "zero_allow_untested_optimizer "
    "zero_force_ds_cpu_optimizer zero_optimization.*gather_* zero_optimization.*.pin_memory "
    "zero_optimization.*.nvme_path zero_optimization.reduce_* zero_optimization.sub_group_size "
    "zero_optimization.*_persistence_threshold zero_optimization.round_robin_gradients "
    "zero_optimization.overlap_comm activation_checkpointing.* flops_profiler.* tensorboard.* "
    "wandb.* "
    "csv_monitor.* comms_logger.* checkpoint.* aio.* expert_parallel.* --deepspeed* --*_dir --do_* "
    "--*data* --*_file --*eval* --save_* --logging_* --log_* --report_to --run_name --*seed "
    "--learning_rate --lr* --warmup_* --weight_decay --adam_* --num_train_epochs --max_steps "
    "--max_train_samples --max_grad_norm --overwrite_* --tokenizer_name --trust_remote_code "
    "--*_workers --ddp_* --local_rank --resume_from_checkpoint --remove_unused_columns --lora_* "
    "--*dtype --push_to_hub --hub_* --lazy_preprocess --streaming --packing --bf16 --fp16 "
    "--mixed_precision --per_device_train_batch_size --gradient_accumulation_steps "
    "--model_name_or_path fsdp_*_wrap fsdp_cpu_ram_efficient_loading fsdp_forward_prefetch "
    "fsdp_state_dict_type fsdp_sync_module_states fsdp_use_orig_params fsdp_xla_* "
    "fsdp_min_num_params fsdp_sharding_strategy --fsdp_*_wrap parallelism_config_cp_*";

class DeepSpeedMapping {
 public:
  DeepSpeedMapping(Translation& t, bool has_trainer)
      : t_(t),
        has_trainer_(has_trainer),
        tp_field_(t.fields.has(fsdp_flag) ? fsdp_tp_field : "tensor_parallel.autotp_size"),
        sp_field_(t.fields.has(fsdp_flag) ? fsdp_sp_field : ulysses_field) {}

  void batch() {
    const std::int64_t total = stated("train_batch_size");
    if (total > 0) t_.set("training.global_batch", total, "train_batch_size");
    const std::int64_t micro = micro_batch();
    t_.set("training.micro_batch", micro, micro_field);
    if (total == 0) t_.set("training.global_batch", product_of({micro, accumulation(), dp()}));
    // DeepSpeed works out a count that the JSON lacks, but the Trainer fills in one that is auto.
    const auto is_fixed = [&](const char* field) {
      return stated(field) > 0 || (has_trainer_ && t_.fields.has(field));
    };
    if (total == 0 || !is_fixed(micro_field) || !is_fixed(accumulation_field)) return;
    if (total != product_of({micro, accumulation(), dp()})) {
      throw t_.fields.error(
          "train_batch_size",
          fmt::format("but DeepSpeed needs it to be {} x {} x {} data-parallel ranks.", micro,
                      accumulation(), dp()));
    }
  }

  std::int64_t devices() {
    const std::int64_t each = product_of({stated(micro_field), stated(accumulation_field)});
    const std::int64_t implied =
        each == 0 ? 0 : product_of({stated("train_batch_size") / each, model_ranks()});
    return t_.devices(t_.fields.count("--num_processes", implied));
  }

  void precision() {
    const auto is_on = [&](const std::string& field) {
      return is_stated(field) && t_.fields.flag(field);
    };
    if (is_on("bf16.enabled") && is_on("fp16.enabled"))
      throw t_.fields.error("fp16.enabled", "and so is bf16.enabled. DeepSpeed takes only one.");
    const std::string mixed =
        t_.fields.meaning("--mixed_precision", "no", "no=no bf16=bf16 fp16=fp16");
    for (const std::string type : {"bf16", "fp16"}) {
      const std::string field = type + ".enabled";
      if (is_on(field)) return t_.set("training.precision", type, field);
    }
    for (const std::string type : {"bf16", "fp16"}) {
      if (t_.fields.flag("--" + type) || mixed == type)
        return t_.set("training.precision", type, "--" + type);
    }
    if (!is_stated("bf16.enabled") || !is_stated("fp16.enabled"))
      trainer_flag(t_, has_trainer_, "--bf16", "");
    t_.set("training.precision", "fp32");
    // No fused kernel takes fp32.
    t_.set("software.attention", "unfused");
  }

  void zero() {
    const std::string field = "zero_optimization.stage";
    if (t_.fields.text(field) == "auto")
      throw Undetermined(field + " is auto, so Accelerate's settings give it");
    // The oldest configs have a switch for stage 1 in place of the section.
    const std::int64_t stage =
        t_.fields.count(field, t_.fields.flag("zero_optimization") ? 1 : 0, 0);
    t_.set("parallel.zero", stage, field);
    const std::string overlap = "zero_optimization.overlap_comm";
    t_.set("software.dp_overlap", stage > 0 && t_.fields.flag(overlap, stage == 3), overlap);
    const std::string group = "zero_optimization.mics_shard_size";
    if (stage == 3 && t_.fields.count_or_rest(group, -1) > 0)
      t_.set("parallel.zero_group", t_.fields.count(group, 1), group);
  }

  void buckets() {
    const std::string field = "zero_optimization.reduce_bucket_size";
    if (!t_.fields.has(field)) return;
    const std::int64_t size = is_stated(field) ? t_.fields.count(field, 1)
                                               : product_of({t_.model().hidden, t_.model().hidden});
    t_.set("software.bucket_size", size, field);
    t_.set("software.gradient_buffer", size, field);
  }

  void offload() {
    const std::string field = "zero_optimization.offload_optimizer.device";
    if (t_.fields.text(field) == "auto")
      throw Undetermined(field + " is auto, so Accelerate's settings give it");
    const std::string device = t_.fields.meaning(field, "none", "none=none cpu=cpu nvme=nvme");
    if (device != "none" || t_.fields.flag("zero_optimization.cpu_offload"))
      t_.set("training.offload", "optimizer", field);
    if (device == "nvme") t_.unmodelled(field + " nvme, for which the host's memory stands in");
  }

  void optimizer() {
    const std::string field = t_.fields.has("optimizer.type") ? "optimizer.type" : "--optim";
    const std::string name = lowercase(t_.fields.text(field, "adamw"));
    if (name == "muon" || name == "sgd" || name == "adafactor")
      return t_.set("training.optimizer", name, field);
    if (name != "adam" && name != "adamw" && name != "adamw_torch" && name != "adamw_torch_fused")
      t_.unmodelled(field + " " + excerpt(name) + ", for which Adam stands in");
  }

  void gradients() {
    const std::string type = "data_types.grad_accum_dtype";
    if (!t_.fields.text(type).empty())
      t_.set("training.grad_precision",
             t_.fields.meaning(type, "", "fp32=fp32 bf16=bf16 fp16=fp16"), type);
    const std::string field =
        is_stated("gradient_clipping") ? "gradient_clipping" : "--max_grad_norm";
    if (t_.fields.number(field, 1) <= 0) t_.set("software.gradient_clipping", false, field);
  }

  void model_parallelism() {
    if (const std::int64_t tp = t_.fields.count(tp_field_, 1, 0); tp > 1) {
      t_.set("parallel.tp", tp, tp_field_);
      t_.set("parallel.sequence_parallel", false);
    }
    if (const std::int64_t sp = t_.fields.count(sp_field_, 1); sp > 1) {
      t_.set("parallel.sp", sp, sp_field_);
      t_.set("parallel.sp_style", t_.fields.has(fsdp_flag) ? fsdp_sp_style(t_) : "ulysses");
    }
    if (!t_.fields.flag("expert_parallel.enabled")) return;
    t_.set_degree("parallel.ep", "expert_parallel.autoep_size");
    t_.set("parallel.expert_tp", 1);
    t_.set("software.expert_matmul",
           t_.fields.flag("expert_parallel.use_grouped_mm", true) ? "grouped" : "sequential");
  }

 private:
  static constexpr const char* micro_field = "train_micro_batch_size_per_gpu";
  static constexpr const char* accumulation_field = "gradient_accumulation_steps";

  bool is_stated(const std::string& field) { return t_.fields.text(field, "auto") != "auto"; }
  /// 0 if it is absent or auto.
  std::int64_t stated(const std::string& field) {
    return is_stated(field) ? t_.fields.count(field, 0) : 0;
  }
  /// The JSON's count, which the Trainer's flag must equal, or else the flag's.
  std::int64_t stated_or_flag(const std::string& field, const std::string& flag, int usual) {
    if (stated(field) == 0) {
      trainer_flag(t_, has_trainer_, flag, "");
      return t_.fields.count(flag, usual);
    }
    if (t_.fields.count(flag, stated(field)) == stated(field)) return stated(field);
    throw t_.fields.error(
        flag, fmt::format("but DeepSpeed's {} is {}. Make them agree.", field, stated(field)));
  }
  std::int64_t accumulation() {
    if (!t_.fields.has(accumulation_field))
      return t_.fields.count("--gradient_accumulation_steps", 1);
    return stated_or_flag(accumulation_field, "--gradient_accumulation_steps", 1);
  }
  std::int64_t micro_batch() {
    const std::string flag = "--per_device_train_batch_size";
    const std::int64_t total = stated("train_batch_size");
    if (total == 0 || t_.fields.has(micro_field)) return stated_or_flag(micro_field, flag, 8);
    return t_.divided(total, product_of({dp(), accumulation()}), "train_batch_size", "sequences");
  }
  std::int64_t model_ranks() {
    return product_of({std::max<std::int64_t>(t_.fields.count(tp_field_, 1, 0), 1),
                       t_.fields.count(sp_field_, 1)});
  }
  std::int64_t dp() { return t_.divided(devices(), model_ranks(), tp_field_, "devices"); }

  Translation& t_;
  bool has_trainer_;
  const char* tp_field_;
  const char* sp_field_;
};

}  // namespace

Imported to_config(Translation t, bool has_trainer) {
  if (const std::string field = t.fields.first_listed(deepspeed_refused); !field.empty()) {
    throw t.fields.error(
        field,
        "but `import` reads neither DeepSpeed's hybrid engine, pipeline engine and "
        "autotuner, nor training on quantised weights.");
  }
  t.fields.rename("bfloat16.enabled", "bf16.enabled");
  const bool has_fsdp = t.fields.has(fsdp_flag);
  t.set("software.base", has_fsdp ? "transformers" : "deepspeed");
  if (has_fsdp) t.derive({"training.recompute"}, [&] { map_fsdp_checkpointing(t); });
  map_trainer(t, has_trainer);
  DeepSpeedMapping map(t, has_trainer);
  t.derive({"cluster.devices"}, [&] { t.set("cluster.devices", map.devices()); });
  t.derive({"training.micro_batch", "training.global_batch"}, [&] { map.batch(); });
  t.derive({"training.precision"}, [&] { map.precision(); });
  if (has_fsdp) {
    t.derive({"parallel.zero", "parallel.zero_group"},
             [&] { map_fsdp_sharding(t, [&] { return map.devices(); }); });
    t.derive({"training.offload"}, [&] { map_fsdp_offload(t); });
  } else {
    t.derive({"parallel.zero", "software.dp_overlap"}, [&] { map.zero(); });
  }
  t.derive({"software.bucket_size", "software.gradient_buffer"}, [&] { map.buckets(); });
  t.derive({"training.offload"}, [&] { map.offload(); });
  t.derive({"training.optimizer"}, [&] { map.optimizer(); });
  t.derive({"software.gradient_clipping"}, [&] { map.gradients(); });
  t.derive({"parallel.tp", "parallel.sp", "parallel.ep"}, [&] { map.model_parallelism(); });
  t.fields.remove("--num_processes");
  return std::move(t).finish(deepspeed_costly, deepspeed_harmless);
}

}  // namespace stepcast::deepspeed
