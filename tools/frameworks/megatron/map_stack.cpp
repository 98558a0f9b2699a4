// The flags for precision recipes, the experts' dispatch and kernels, CUDA graphs and FSDP.

#include <fmt/ranges.h>

#include "core/lists.h"
#include "core/text.h"
#include "tools/frameworks/megatron/mapping.h"

namespace stepcast::megatron {
namespace {

/// A log prints an enum as `Fp8Recipe.mxfp8`, and in a list as `<CudaGraphModule.attn: 2>`.
std::vector<std::string> enum_items(Flags& flags, const std::string& name,
                                    const std::string& fallback) {
  std::vector<std::string> items;
  for (const std::string& word : split(flags.text(name, fallback), " ,:")) {
    if (!word.ends_with('>')) items.push_back(last_part(word));
  }
  return items;
}

std::string enum_item(Flags& flags, const std::string& name, const std::string& fallback) {
  return fmt::to_string(fmt::join(enum_items(flags, name, fallback), " "));
}

void set_flag_if_given(Mapping& m, const std::string& key, const std::string& flag) {
  m.derive({key}, [&] {
    if (m.flags.has(flag)) m.set(key, true, flag);
  });
}

void map_recipe(Mapping& m) {
  Flags& flags = m.flags;
  const bool is_fp4 = m.is_mapped_as("training.precision", "fp4");
  if (!is_fp4 && !m.is_mapped_as("training.precision", "fp8")) {
    // Megatron ignores these without a format.
    for (const char* idle :
         {"fp8-recipe", "fp4-recipe", "first-last-layers-bf16", "fp8-param-gather"})
      flags.ignore(idle);
    return;
  }
  m.derive({"training.precision_recipe.base"}, [&] {
    const std::string flag = is_fp4 ? "fp4-recipe" : "fp8-recipe";
    flags.ignore(is_fp4 ? "fp8-recipe" : "fp4-recipe");
    const std::string usual = is_fp4 ? "nvfp4" : "delayed";
    const std::string recipe = enum_item(flags, flag, usual);
    if (recipe == "custom")
      throw flags.error(flag,
                        "which is not modelled. Describe it under training.precision_recipe.");
    if (recipe != usual) m.set("training.precision_recipe.base", recipe, flag);
  });
  set_flag_if_given(m, "training.quantized_weights",
                    is_fp4 ? "fp4-param-gather" : "fp8-param-gather");
  set_flag_if_given(m, "training.fp8_head", "fp8-output-proj");
  set_flag_if_given(m, "training.fp8_attention", "fp8-dot-product-attention");
  m.derive({"training.bf16_first_layers", "training.bf16_last_layers"}, [&] {
    if (!flags.has("first-last-layers-bf16")) return;
    for (const auto& [key, flag] :
         {std::pair{"training.bf16_first_layers", "num-layers-at-start-in-bf16"},
          {"training.bf16_last_layers", "num-layers-at-end-in-bf16"}})
      m.set(key, flags.count_or(flag, 1, 0), flag);
  });
}

void map_dispatcher(Mapping& m) {
  Flags& flags = m.flags;
  const std::string flag = "moe-token-dispatcher-type";
  std::string name = flags.text(flag, "allgather");
  const std::string backend = flags.text("moe-flex-dispatcher-backend", "deepep");
  const bool is_deepep = flags.has("moe-enable-deepep");
  if (name.starts_with("alltoall")) name = "alltoall";  // MindSpeed has variants of it.
  if (name == "flex") {
    name = is_deepep ? "deepep" : backend;
    if (name == "ncclep") {
      m.unmodelled("--moe-flex-dispatcher-backend ncclep, for which hybridep stands in");
      name = "hybridep";
    }
    for (const std::string& count :
         {"moe-" + name + "-num-sms", std::string("moe-flex-dispatcher-num-sms")})
      m.copy("software.dispatch_multiprocessors", count);
  }
  m.set("software.dispatcher", name, flag);
}

void map_expert_kernels(Mapping& m) {
  Flags& flags = m.flags;
  const bool has_fuser = flags.has("use-transformer-engine-op-fuser");
  const char* grouped = has_fuser ? "fused" : "grouped";
  m.set("software.expert_matmul", flags.has("moe-grouped-gemm") ? grouped : "sequential");
  m.set("software.sync_free", flags.has("moe-expert-rank-capacity-factor"));
}

void map_expert_overlap(Mapping& m) {
  Flags& flags = m.flags;
  set_flag_if_given(m, "software.ep_overlap", "overlap-moe-expert-parallel-comm");
  set_flag_if_given(m, "software.shared_expert_overlap", "moe-shared-expert-overlap");
  m.derive({"software.delay_wgrad"}, [&] {
    const bool delays = flags.has("delay-wgrad-compute");
    // MindSpeed's DualPipeV always does.
    if (m.is_mapped_as("parallel.schedule", "dualpipe-v")) return;
    m.set("software.delay_wgrad",
          flags.has("overlap-dispatch-backward-with-experts-wgrad") || delays);
  });
}

void map_fused_kernels(Mapping& m) {
  Flags& flags = m.flags;
  const bool has_experts = m.config.find("model.experts") != nullptr;
  std::vector<std::string> fused{"norm"};
  // Sparse attention insists on that flag, and has no other way to rotate.
  if (!flags.has("no-rope-fusion") || m.config.find("model.index_topk") != nullptr)
    fused.emplace_back("rope");
  if (flags.has("moe-router-fusion") || !has_experts) fused.emplace_back("router");
  const bool of_mindspeed = flags.has("use-fused-moe-token-permute-and-unpermute");
  if (flags.has("moe-permute-fusion") || of_mindspeed || !has_experts)
    fused.emplace_back("permute");
  if (fused.size() < 4) m.set_list("software.fused_kernels", fused, "");
}

void map_cuda_graphs(Mapping& m) {
  Flags& flags = m.flags;
  const std::string how = flags.text("cuda-graph-impl", "none");
  const bool is_old_spelling = flags.has("enable-cuda-graph") || flags.has("external-cuda-graph");
  const std::string flag =
      flags.has("cuda-graph-scope") ? "cuda-graph-scope" : "cuda-graph-modules";
  if (how == "none" && !is_old_spelling) return;
  const std::vector<std::string> parts = enum_items(flags, flag, "full");
  if (how == "full_iteration" || contains(parts, "full_iteration"))
    return m.set("software.cuda_graphs", "full", "cuda-graph-impl");
  if (contains(parts, "full")) return m.set("software.cuda_graphs", "layer", "cuda-graph-impl");
  m.set_list("software.cuda_graphs", parts, flag);
}

void map_fsdp(Mapping& m) {
  Flags& flags = m.flags;
  const bool keeps_weights = flags.has("torch-fsdp2-no-reshard-after-forward");
  if (flags.has("use-megatron-fsdp"))
    m.copy("software.fsdp_queue", "suggested-communication-unit-size");
  if (!flags.has("use-torch-fsdp2")) return;
  m.set("software.fsdp", "fsdp2", "use-torch-fsdp2");
  m.set("software.fsdp_queue", 0);
  if (keeps_weights) m.set("software.reshard_after_forward", false);
}

}  // namespace

void map_stack(Mapping& m) {
  map_recipe(m);
  if (m.config.find("model.experts") != nullptr) {
    m.derive({"software.dispatcher"}, [&] { map_dispatcher(m); });
    m.derive({"software.expert_matmul"}, [&] { map_expert_kernels(m); });
    map_expert_overlap(m);
  }
  m.derive_if_certain("software.fused_kernels", [&] { map_fused_kernels(m); });
  m.derive({"software.cuda_graphs"}, [&] { map_cuda_graphs(m); });
  m.derive_if_certain("software.fsdp", [&] { map_fsdp(m); });
}

}  // namespace stepcast::megatron
