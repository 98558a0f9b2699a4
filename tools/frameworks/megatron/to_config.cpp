#include "tools/frameworks/megatron/to_config.h"

#include <fmt/ranges.h>

#include <algorithm>

#include "core/integers.h"
#include "core/plain_text.h"
#include "core/text.h"
#include "tools/frameworks/megatron/definition.h"
#include "tools/frameworks/megatron/launch.h"
#include "tools/frameworks/megatron/mapping.h"
#include "workload/optimizers/optimizer.h"
#include "workload/policies.h"

namespace stepcast::megatron {
namespace {

/// dp x cp.
std::int64_t replicas(Mapping& m) {
  const std::int64_t ranks = world_size(m.launcher);
  const std::int64_t tp = m.flags.count_or("tensor-model-parallel-size", 1);
  const std::int64_t pp = m.flags.count_or("pipeline-model-parallel-size", 1);
  if (ranks % (tp * pp) == 0) return ranks / (tp * pp);
  throw Undetermined(fmt::format("the {} ranks are no multiple of tp {} x pp {}", ranks, tp, pp));
}

void map_batch(Mapping& m) {
  m.derive({"cluster.devices"}, [&] { m.set("cluster.devices", world_size(m.launcher)); });
  m.require("training.seq_len", "seq-length");
  m.require("training.micro_batch", "micro-batch-size");
  m.derive({"training.global_batch"}, [&] {
    const std::string flag = "global-batch-size";
    if (m.flags.has(flag)) return m.set("training.global_batch", m.flags.count(flag), flag);
    const std::int64_t dp = replicas(m) / m.flags.count_or("context-parallel-size", 1);
    m.set("training.global_batch", checked_multiply(m.flags.count("micro-batch-size"), dp));
  });
}

/// Megatron-FSDP heeds only its own flag. Empty without it.
std::string fsdp_gradients(Flags& flags) {
  const std::string type = flags.text("megatron-fsdp-main-grads-dtype", "auto");
  if (!flags.has("use-megatron-fsdp")) return "";
  // A log has PyTorch's names.
  if (type == "bf16" || type == "torch.bfloat16") return "bf16";
  if (type == "fp16" || type == "torch.float16") return "fp16";
  if (type != "auto") return "fp32";
  if (flags.has("fp16")) return "fp16";
  return flags.has("bf16") ? "bf16" : "fp32";
}

std::string precision_of(Flags& flags) {
  if (flags.has("fp16") && flags.has("bf16"))
    throw flags.error("bf16", "and so is --fp16. Keep one.");
  std::string precision = flags.has("bf16") ? "bf16" : "fp32";
  if (flags.has("fp16")) precision = "fp16";
  for (const std::string type : {"fp8", "fp4"}) {
    if (flags.text(type + "-format", "").empty()) continue;
    if (precision == "fp8") throw flags.error("fp4-format", "and so is --fp8-format. Keep one.");
    if (precision != "bf16")
      throw flags.error(type + "-format", "but " + type + " is modelled only with --bf16.");
    precision = type;
  }
  return precision;
}

void map_precision(Mapping& m) {
  Flags& flags = m.flags;
  m.derive({"training.precision"}, [&] {
    const std::string precision = precision_of(flags);
    m.set("training.precision", precision, precision);
  });
  m.derive({"training.grad_precision"}, [&] {
    const bool wide = flags.has("accumulate-allreduce-grads-in-fp32");
    const bool narrow = flags.has("grad-reduce-in-bf16");
    const bool narrow_sums = flags.text("main-grads-dtype", "fp32").find("32") == std::string::npos;
    std::string precision = "fp32";
    if (flags.has("fp16") && !wide) precision = "fp16";
    if (flags.has("bf16") && (narrow || narrow_sums)) precision = "bf16";
    const std::string sharded = fsdp_gradients(flags);
    m.set("training.grad_precision", sharded.empty() ? precision : sharded);
  });
}

std::string moment_type(Flags& flags, const std::string& flag) {
  static const std::map<std::string, std::string> in_logs{{"torch.float32", "fp32"},
                                                          {"torch.float16", "fp16"},
                                                          {"torch.bfloat16", "bf16"},
                                                          {"torch.uint8", "fp8"}};
  const std::string type = flags.text(flag, "fp32");
  return in_logs.contains(type) ? in_logs.at(type) : type;
}

void map_optimizer(Mapping& m) {
  m.derive_if_certain("training.optimizer", [&] {
    std::string name = m.flags.text("optimizer", std::string(default_optimizer));
    if (name == "dist_muon") name = "muon";
    if (find_optimizer(name) == nullptr) return m.unmodelled("--optimizer " + excerpt(name));
    if (name == "sgd" && m.flags.number("sgd-momentum", 1) == 0)
      m.unmodelled("--sgd-momentum 0, as sgd always keeps a momentum");
    if (name != default_optimizer) m.set("training.optimizer", name, "optimizer");
  });
  m.derive({"training.moment_precision"}, [&] {
    const std::string first = moment_type(m.flags, "exp-avg-dtype");
    const std::string second = moment_type(m.flags, "exp-avg-sq-dtype");
    // An offloaded optimizer needs the flag for its own sake.
    if (!m.flags.has("use-precision-aware-optimizer") ||
        (m.flags.has("optimizer-cpu-offload") && first == "fp32" && second == first))
      return;
    m.config.set({"training.moment_precision", first == second ? first : first + ", " + second,
                  m.flags.place("exp-avg-dtype"), first != second});
  });
}

/// Names the others as not modelled.
std::vector<std::string> modelled_modules(Mapping& m, const std::string& flag,
                                          std::vector<std::string> modules,
                                          std::span<const PolicyName> known) {
  std::erase_if(modules, [&](const std::string& module) {
    const bool is_known = std::ranges::count(known, module, &PolicyName::name) > 0;
    if (!is_known) m.unmodelled("--" + flag + " " + excerpt(module));
    return !is_known;
  });
  return modules;
}

std::string recompute_kind(Mapping& m) {
  Flags& flags = m.flags;
  std::string kind = flags.text("recompute-granularity", "none");
  if (flags.has("checkpoint-activations") || flags.has("activations-checkpoint-method"))
    kind = "full";
  if (flags.has("recompute-activations")) kind = "selective";
  std::vector<std::string> modules = split(flags.text("recompute-modules", "core_attn"), " ");
  if (flags.has("moe-layer-recompute") && kind != "full") {
    kind = "selective";
    modules.emplace_back("moe");
  }
  if (kind != "selective") return kind;
  modules = modelled_modules(m, "recompute-modules", std::move(modules), recomputable_modules());
  if (modules.empty()) return "none";
  if (modules != Training().recompute_modules)
    m.set_list("training.recompute_modules", modules, "recompute-modules");
  return kind;
}

void map_memory_savers(Mapping& m) {
  Flags& flags = m.flags;
  m.derive({"training.recompute"}, [&] {
    const std::string kind = recompute_kind(m);
    const std::string method =
        flags.text("recompute-method", flags.text("activations-checkpoint-method", "uniform"));
    const std::int64_t layers = flags.count_or("recompute-num-layers", 1, 0);
    m.set("training.recompute", kind, "recompute-granularity");
    if (kind != "full") return;
    if (method == "block")
      return m.set("training.recompute_layers", layers, "recompute-num-layers");
    if (layers > 1)
      m.unmodelled(
          fmt::format("--recompute-num-layers {}, as every layer keeps its input", layers));
  });
  m.derive({"training.offload"}, [&] {
    const bool optimizer = flags.has("optimizer-cpu-offload") || flags.has("swap-optimizer");
    if (optimizer && !flags.has("optimizer-cpu-offload"))
      m.set("software.cpu_update", false, "swap-optimizer");
    const std::int64_t layers = flags.count_if_any("cpu-offloading-num-layers");
    const bool activations = layers > 0;
    // Megatron keeps at least the last layer's activations on the device.
    if (activations && layers + 1 < real_layers(flags))
      m.set("training.offload_layers", layers, "cpu-offloading-num-layers");
    if (activations) m.set("training.offload", optimizer ? "both" : "activations");
    if (optimizer && !activations) m.set("training.offload", "optimizer");
  });
  m.derive({"training.offload_modules"}, [&] {
    const std::string flag = "offload-modules";
    const std::vector<std::string> given = split(flags.text(flag, ""), " ");
    if (!flags.has("fine-grained-activation-offloading")) return;
    const std::vector<std::string> modules =
        modelled_modules(m, flag, given, offloadable_modules());
    if (!modules.empty()) m.set_list("training.offload_modules", modules, flag);
  });
}

void map_context_parallelism(Mapping& m) {
  static const std::map<std::string, std::string> styles{
      {"p2p", "ring"},     {"megatron_cp_algo", "ring"},   {"allgather", "allgather"},
      {"a2a", "ulysses"},  {"ulysses_cp_algo", "ulysses"}, {"all_gather", "allgather"},
      {"a2a+p2p", "ring"}, {"hybrid_cp_algo", "ring"}};
  const std::string flag =
      m.flags.has("context-parallel-algo") ? "context-parallel-algo" : "cp-comm-type";
  const std::string style = m.flags.text(flag, "p2p");
  const std::int64_t degree = m.flags.count_or("context-parallel-size", 1);
  if (degree == 1) return;
  if (!styles.contains(style)) {
    throw m.flags.error(flag, "which is not modelled. One style for every layer is.");
  }
  m.set("parallel.sp", degree, "context-parallel-size");
  m.set("parallel.sp_style", styles.at(style), flag);
  if (style == "hybrid_cp_algo") m.require("parallel.ulysses_degree", "ulysses-degree-in-cp");
  if (style != "a2a+p2p") return;
  const std::string sizes_flag = "hierarchical-context-parallel-sizes";
  const std::vector<std::string> sizes = split(m.flags.text(sizes_flag, ""), " ");
  if (sizes.size() != 2) throw m.flags.error(sizes_flag, "but a2a+p2p needs two sizes there.");
  if (parse_count(sizes[0]) * parse_count(sizes[1]) != degree)
    throw m.flags.error(sizes_flag, "but their product must be --context-parallel-size.");
  m.set("parallel.ulysses_degree", sizes.front(), sizes_flag);
}

void map_layout(Mapping& m) {
  Flags& flags = m.flags;
  m.copy("parallel.tp", "tensor-model-parallel-size");
  m.copy("parallel.pp", "pipeline-model-parallel-size");
  m.derive({"parallel.sp"}, [&] { map_context_parallelism(m); });
  m.derive({"parallel.sequence_parallel"},
           [&] { m.set("parallel.sequence_parallel", flags.has("sequence-parallel")); });
  m.derive({"parallel.order"}, [&] {
    if (flags.has("use-tp-pp-dp-mapping")) m.set("parallel.order", "tp-sp-pp-dp");
  });
  m.derive({"parallel.zero"}, [&] { m.set("parallel.zero", zero_stage(flags), "zero-stage"); });
  m.derive({"parallel.zero_group"}, [&] {
    const std::string flag = "num-distributed-optimizer-instances";
    const std::int64_t groups = flags.count_or(flag, 1);
    if (groups == 1 || zero_stage(flags) == 0) return;
    if (replicas(m) % groups != 0) {
      throw flags.error(flag, fmt::format("which does not divide dp x cp ({}).", replicas(m)));
    }
    m.set("parallel.zero_group", replicas(m) / groups, flag);
  });
}

}  // namespace

std::int64_t zero_stage(Flags& flags) {
  if (flags.has("deepspeed")) {
    if (flags.text("zero-stage", "") == "1.0") return 1;  // Its default, as a log prints it.
    if (flags.has("zero-stage")) return flags.count_or("zero-stage", 0, 0);
    throw Undetermined("--deepspeed takes it from DeepSpeed's own config");
  }
  const bool distributed =
      flags.has("use-distributed-optimizer") || flags.text("optimizer", "") == "dist_muon";
  const std::string strategy = flags.text("data-parallel-sharding-strategy", "optim_grads_params");
  if (flags.has("use-torch-fsdp2")) return 3;
  if (!flags.has("use-megatron-fsdp")) return distributed ? 1 : 0;
  const std::vector<std::string> stages{"no_shard", "optim", "optim_grads", "optim_grads_params"};
  const auto stage = std::ranges::find(stages, strategy);
  if (stage != stages.end()) return stage - stages.begin();
  throw flags.error("data-parallel-sharding-strategy",
                    "which is unknown. Use " + one_of(stages) + ".");
}

void Mapping::derive(const std::vector<std::string>& keys, const std::function<void()>& rule) {
  derive_keys(config, keys, flags.place(""), rule);
}

void Mapping::derive_if_certain(const std::string& key, const std::function<void()>& rule) {
  try {
    rule();
  } catch (const Undetermined& cause) {
    config.undetermined.push_back(key + ": " + cause.what());
  }
}

void Mapping::require(const std::string& key, const std::string& flag) {
  derive({key}, [&] { set(key, flags.count(flag), flag); });
}

void Mapping::copy(const std::string& key, const std::string& flag) {
  if (flags.all().contains(flag)) require(key, flag);
}

void Mapping::copy_if_any(const std::string& key, const std::string& flag) {
  derive({key}, [&] {
    if (const std::int64_t count = flags.count_if_any(flag); count > 0) set(key, count, flag);
  });
}

void Mapping::copy_or(const std::string& key, const std::string& flag, int fallback) {
  derive({key}, [&] { set(key, flags.count_or(flag, fallback), flag); });
}

Imported to_config(Launch launch) {
  refuse_other_architectures(launch);
  Imported config;
  Mapping mapping{launch.flags, launch.launcher, config};
  at_location(launch.flags.place(""), [&] {
    map_multimodal(mapping);
    map_model(mapping);
    map_definition(mapping);
    map_layers(mapping);
    map_lora(mapping);
    map_batch(mapping);
    map_precision(mapping);
    map_optimizer(mapping);
    map_memory_savers(mapping);
    map_layout(mapping);
    map_pipeline(mapping);
    map_software(mapping);
    map_stack(mapping);
  });
  for (const ImportedValue& value : launch.extras.values) config.set(value);
  for (const std::string& uncertainty : launch.extras.undetermined)
    config.undetermined.push_back(uncertainty);
  report_other_flags(launch, config);
  return config;
}

}  // namespace stepcast::megatron
