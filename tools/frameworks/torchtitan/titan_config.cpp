// The model, the number formats and the kernels.

#include "core/lists.h"
#include "core/plain_text.h"
#include "tools/frameworks/torchtitan/catalog.h"
#include "tools/frameworks/torchtitan/mapping.h"

namespace stepcast::torchtitan {
namespace {

constexpr std::string_view titan_costly =
    "optimizer.early_step_in_backward=false parallelism.disable_loss_parallel=false "
    "parallelism.enable_fsdp_symm_mem=false "
    "parallelism.context_parallel_load_balancer=headtail,ptrr "
    "parallelism.pipeline_parallel_expert_parallel_overlap=true compile.backend=inductor "
    "debug.deterministic=false training.deterministic=false fault_tolerance.enable=false "
    "job.custom_config_module experimental.custom_* override.imports comm.mode=default "
    "training.gc_debug=false debug.detect_anomaly=false";

constexpr std::string_view titan_harmless =
    "job.* profil* metrics.* lr_scheduler.* checkpoint.* validat* comm.* debug.* dataloader.* "
    "tokenizer.* fault_tolerance.* memory_estimation.* quantize.* *_path *_folder optimizer.lr "
    "optimizer.beta? optimizer.eps optimizer.weight_decay optimizer.param_groups* training.steps "
    "training.data* training.gc_freq training.seed training.warmup_steps training.max_norm "
    "training.mixed_precision_reduce model.print_after_conversion parallelism.spmd_backend "
    "parallelism.pipeline_parallel_* parallelism.module_fqns_per_model_part "
    "parallelism.context_parallel_ptrr_mask_key activation_checkpoint.*";

void map_titan_model(Translation& t, bool is_current) {
  const std::string model = t.fields.text("model.name", "llama3");
  const std::string name = t.fields.text("model.flavor", "debugmodel");
  if (model == "flux") throw t.fields.error("model.name", "but diffusion models are not modelled.");
  const auto flavor = std::ranges::find_if(
      flavors(), [&](const Flavor& each) { return each.model == model && each.name == name; });
  if (flavor == flavors().end()) {
    throw Undetermined(fmt::format(
        "torchtitan defines its models in Python, and {} {} is not among those that `import` "
        "knows. Give --set model=NAME",
        excerpt(model), excerpt(name)));
  }
  t.set_all("model", flavor->keys, "model.flavor");
  if (!flavor->keys.starts_with("base=") || contains(flavor->keys, ' '))
    t.set("model.name", model + " " + name);
  if (is_current && model == "gpt_oss" && name == "debugmodel") t.set("model.vocab", 2048);
  if (t.fields.count("mtp_layers", 0) > 0) t.set("model.mtp_layers", t.fields.text("mtp_layers"));
  if (is_current || name.find("flex") != std::string::npos || name.ends_with("irope") ||
      name.find("varlen") != std::string::npos ||
      (model == "deepseek_v3" && name != "debugmodel")) {
    t.unmodelled(
        "attention that stays within each document. Set training.documents to your data's lengths");
  }
}

/// v0.2.2 names a list of converters, each of which has a table of its own.
std::string recipe_of_converters(Translation& t) {
  std::string recipe;
  bool has_experts = false;
  for (const std::string& name : t.fields.list("model.converters")) {
    if (name == "float8" || name == "quantize.linear.float8") {
      recipe = t.fields.meaning("quantize.linear.float8.recipe_name", "tensorwise",
                                "tensorwise=tensorwise rowwise=rowwise");
    } else if (name == "mx" || name == "quantize.linear.mx") {
      recipe = "mxfp8";
    } else if (name.starts_with("quantize.grouped_mm.")) {
      has_experts = true;
    } else {
      t.unmodelled("the converter " + excerpt(name));
    }
  }
  if (recipe.empty()) {
    if (has_experts) t.unmodelled("quantised experts beside linear layers that are not");
    return "";
  }
  const std::string table = recipe == "mxfp8" ? "quantize.linear.mx." : "quantize.linear.float8.";
  std::vector<std::string> skipped =
      t.fields.list(table + "filter_fqns", recipe == "mxfp8" ? "output" : "");
  if (std::erase(skipped, "output") == 0) t.set("training.fp8_head", true, table + "filter_fqns");
  std::erase(skipped, "router.gate");
  if (!skipped.empty()) t.unmodelled(table + "filter_fqns " + excerpt(skipped.front()));
  if (t.fields.flag(table + "emulate")) t.unmodelled(table + "emulate");
  if (t.fields.flag(table + "enable_fsdp_float8_all_gather"))
    t.unmodelled(table + "enable_fsdp_float8_all_gather, as weights are gathered in 16 bits");
  if (!has_experts && t.model().has_experts())
    t.unmodelled("experts that stay in bf16 beside quantised linear layers");
  return recipe;
}

void map_titan_precision(Translation& t) {
  const std::string_view types = "bfloat16=bf16 float32=fp32";
  t.derive({"training.precision"}, [&] {
    const std::string field = "training.mixed_precision_param";
    std::string recipe = t.fields.text("recipe");
    if (recipe.empty()) recipe = recipe_of_converters(t);
    if (recipe.empty())
      return t.set("training.precision", t.fields.meaning(field, "bfloat16", types), field);
    t.fields.remove(field);
    t.set("training.precision", recipe == "nvfp4" ? "fp4" : "fp8");
    t.set("training.precision_recipe.base", recipe);
    if (t.fields.flag("quantized_head")) t.set("training.fp8_head", true);
    if (t.fields.has("bf16_last_layers"))
      t.set("training.bf16_last_layers", t.fields.text("bf16_last_layers"));
  });
  t.derive({"training.master_weights"}, [&] {
    if (t.fields.meaning("training.dtype", "float32", types) == "fp32") return;
    t.set("training.master_weights", false, "training.dtype");
    t.set("training.grad_precision", "bf16", "training.dtype");
  });
}

void map_titan_optimizer(Translation& t) {
  t.derive({"training.optimizer"}, [&] {
    if (t.fields.text("optimizer.name", "AdamW").find("Adam") != 0)
      t.unmodelled("optimizer.name " + excerpt(t.fields.text("optimizer.name")));
    const std::string field = "optimizer.implementation";
    const std::string kind = t.fields.text(field, "fused");
    if (kind == "fused_opt_states_bf16") return t.set("training.moment_precision", "bf16", field);
    if (kind != "fused") t.unmodelled(field + " " + excerpt(kind));
  });
  t.derive({"training.offload"}, [&] {
    const std::string field = "training.enable_cpu_offload";
    if (!t.fields.flag(field)) return;
    t.set("training.offload", "optimizer", field);
    t.unmodelled("the offload of weights and gradients by " + field);
  });
}

void map_titan_recomputation(Translation& t, bool is_current) {
  const std::string field = "activation_checkpoint.mode";
  const std::string option = "activation_checkpoint.selective_ac_option";
  const std::string mode = t.fields.meaning(
      field, "selective", "none=none full=full selective=per-op memory_budget=budget");
  if (mode == "budget")
    throw Undetermined("under a memory budget, the compiler chooses what to recompute");
  if (mode != "per-op" || is_current || t.fields.text(option) == "op")
    return t.set("training.recompute", mode, field);
  const std::int64_t period = t.fields.count(option, 2, 0);
  t.set("training.recompute", "full", field);
  t.set_recomputed_layers(period - 1, period, option);
}

void map_titan_kernels(Translation& t, bool is_current) {
  t.derive({"software.compile", "software.loss"}, [&] {
    std::vector<std::string> parts = t.fields.list("compile.components", "model,loss");
    if (!t.fields.flag("compile.enable")) parts.clear();
    t.set("software.compile", contains(parts, "model"), "compile.enable");
    const std::int64_t chunks = t.fields.count("loss.num_chunks", is_current ? 8 : 1);
    if (chunks > 1) {
      t.set("software.loss", "chunked", "loss.num_chunks");
      if (chunks != 8) t.unmodelled(fmt::format("loss.num_chunks {}, as there are 8", chunks));
    } else if (contains(parts, "model") != contains(parts, "loss")) {
      if (contains(parts, "loss")) return t.set("software.loss", "fused", "compile.components");
      t.unmodelled("an eager loss beside a compiled model");
    }
  });
  t.derive({"software.tp_overlap"}, [&] {
    const std::string field = "compile.enable_async_tensor_parallel";
    t.set("software.tp_overlap", t.fields.flag(field), field);
  });
  t.derive({"software.cuda_graphs"}, [&] {
    const std::string field = "training.disable_cuda_graphs";
    if (is_current && !t.fields.flag(field)) t.set("software.cuda_graphs", "full", field);
  });
  t.derive({"software.reshard_after_forward"}, [&] {
    const std::string field = "parallelism.fsdp_reshard_after_forward";
    const std::string policy =
        t.fields.meaning(field, "default", "default=default always=always never=never");
    if (policy == "never") t.set("software.reshard_after_forward", false, field);
    if (policy == "always" && t.config.find("parallel.pp") != nullptr)
      t.unmodelled(field + " always, as a pipeline keeps its weights gathered");
  });
}

}  // namespace

Imported to_config(Translation t, bool is_current) {
  t.set("software.base", "torchtitan");
  t.derive({"model.base"}, [&] { map_titan_model(t, is_current); });
  map_layout(t, is_current);
  map_titan_precision(t);
  map_titan_optimizer(t);
  t.derive({"training.recompute"}, [&] { map_titan_recomputation(t, is_current); });
  map_titan_kernels(t, is_current);
  return std::move(t).finish(titan_costly, titan_harmless);
}

}  // namespace stepcast::torchtitan
