// The flags that map to no key: those that are refused, those that cost something, and the rest.

#include <fnmatch.h>

#include <algorithm>

#include "core/lists.h"
#include "core/plain_text.h"
#include "core/text.h"
#include "tools/frameworks/megatron/mapping.h"

namespace stepcast::megatron {
namespace {

// Each table lists names. `name=a,b` holds unless the value is a or b. A name with * doesn't hold
// for a log, which lists such arguments for every model.

struct Refusal {
  const char* what;
  const char* flags;
};

constexpr std::array<Refusal, 8> refusals{{
    {"a multimodal model",
     "vision-* img-* image-* video-* sound-* audio-* freeze-vit "
     "language-model-type vision-pretraining dist-train hetero-parallel model-provider=gpt"},
    {"an encoder-decoder model", "decoder-num-layers decoder-seq-length retro-add-retriever"},
    {"a hybrid model without --hybrid-layer-pattern",
     "hybrid-attention-ratio=0.0,0 hybrid-mlp-ratio=0.0,0 heterogeneous-layers-config-path"},
    {"this kind of layer", "glu-activation=swiglu interleave-sliding-window"},
    {"this way of training only some weights",
     "lora-target-parameters lora-mixed-training=False qlora freeze-*"},
    {"reinforcement learning or distillation", "perform-rl-step grpo-* export-kd-*"},
    {"a downstream task", "task"},
    {"this kind of parallelism",
     "tp-2d use-nanopipe standalone-embedding-stage ds-sequence-parallel-size=1"},
}};

constexpr const char* costly =
    "main-params-dtype=fp32,torch.float32 muon-num-ns-steps=5 muon-tp-mode=duplicated "
    "lora-dropout=0.0,0 "
    "lora-apply-modules=all dsa-indexer-use-sparse-loss "
    "optimizer-offload-fraction=1.0,1 "
    "activation-offload-fraction=1.0,1 delta-offload-bytes-across-pp-ranks=0 "
    "ep-overlap-early-attn-memory-release "
    "moe-dispatch-fwd-dtype=bf16 moe-combine-bwd-dtype=bf16 moe-use-grouped-tensor "
    "fp8-multi-head-attention "
    "no-fp8-wgrad keep-fp8-transpose-cache "
    "fp32-residual-connection fp16-lm-cross-entropy output-logit-dtype "
    "ddp-num-buckets ddp-reduce-scatter-with-fp32-accumulation "
    "overlap-param-gather-with-optimizer-step outer-dp-sharding-strategy=no_shard "
    "fsdp-double-buffer megatron-fsdp-version=1 megatron-fsdp-grad-comm-dtype=auto "
    "megatron-fsdp-main-params-dtype=fp32,torch.float32 megatron-fsdp-max-* megatron-fsdp-enable-* "
    "use-nccl-ub nccl-ub use-sharp "
    "distribute-saved-activations distribute-checkpointed-activations partition-activations "
    "cpu-optimizer "
    "mlp-chunks-for-training=1 microbatch-group-size-per-virtual-pipeline-stage "
    "overlap-p2p-communication-warmup-flush use-ring-exchange-p2p tp-comm-overlap-rs-dgrad "
    "defer-embedding-wgrad-compute "
    "moe-router-dtype "
    "moe-router-padding-for-fp8 moe-router-padding-for-quantization moe-router-force-biased "
    "moe-router-topk-limited-devices moe-paged-stash "
    "moe-apply-probs-on-input mla-down-proj-fusion mtp-detach-heads mtp-hsm "
    "optimizer-cuda-graph "
    "use-transformer-engine-op-fuser fused-residual-rmsnorm disable-jit-fuser "
    "no-masked-softmax-fusion no-bias-dropout-fusion no-*-fusion no-scatter-gather-* "
    "no-async-tensor-* reset-attention-mask dataloader-inter-document-masking sft "
    "hybrid-context-parallel rampup-batch-size step-batch-size-schedule variable-seq-lengths "
    "deterministic-mode empty-unused-memory-level=0 train-sync-interval skip-train "
    "vocab-extra-ids=0 qk-clip log-max-attention-logit spec use-checkpoint-args yaml-cfg "
    "deepspeed-config "
    // These cost little, but make another model than the config describes.
    "use-mup apply-residual-connection-post-layernorm moe-input-jitter-eps "
    // MindSpeed.
    "use-cp-send-recv-overlap moe-alltoall-overlap-comm moe-allgather-overlap-comm moe-fb-overlap "
    "moe-zero-memory=disable recompute-activation-function recompute-norm recompute-in-bubble "
    "recompute-in-advance swap-attention reuse-fp32-param optimize-send-recv-comm";

// No cost in a steady step, or no effect without another flag that has been read.
constexpr const char* harmless =
    "lr* *-lr adam-* sgd-* weight-decay *-weight-decay *loss-scale* hysteresis seed "
    "init-* *-init *-initialization *-epsilon train-* eval-* exit-* log-* *-logging* timing-* "
    "tensorboard-* wandb-* profile* save* load* no-save-* no-load-* *ckpt* *checkpoint async-save "
    "finetune override-* data-* *-data *-data-path split dataloader-type dataloader-*-load "
    "dataloader-*-mmap *-in-dataloader num-workers no-mmap-* tokenizer-* tiktoken-* vocab-file "
    "merge-file eod-mask-loss reset-position-ids rotary-base rotary-percent rotary-interleaved "
    "rotary-*-factor rope-type rope-scaling-factor yarn-* use-rope-scaling mscale* "
    "max-position-embeddings distributed-* master-* node-rank rdzv-* nnodes nproc-per-node "
    "world-size standalone manual-gc* *straggler* trust-remote-code attention-softmax-in-fp32 "
    "*query-key-layer-scaling *per-token-loss no-check-* rerun-mode fp8-amax-* fp8-margin "
    "fp8-interval mtp-loss-* moe-*-coeff moe-router-topk* moe-router-*group* moe-router-*-type "
    "moe-router-score-* moe-router-pre-softmax moe-router-*-bias moe-router-*-rate "
    "moe-router-*-ema moe-router-force-load-balancing moe-token-drop-policy use-fused-* "
    "cp-comm-type kv-channels num-query-groups *-num-weight-shards group-query-attention "
    "swap-optimizer use-flash-attn use-ascend-* cuda-graph-* muon-* lora-alpha lora-r lora-fusion "
    "lora-register-* mrope-section is-hybrid-model dsa-indexer-loss-coeff mhc-* glu-linear-offset "
    "activation-func-clamp-value reuse-grad-buf-for-mxfp8-param-ag num-layers-at-*-in-bf16 "
    "moe-*-num-sms* "
    "moe-flex-dispatcher-backend min-offloaded-tensor-size fine-grained-offloading-* "
    "te-rng-tracker "
    "suggested-communication-unit-size hierarchical-context-parallel-sizes";

// These map to keys, but stay unread if a flag that their rule reads first is uncertain.
constexpr const char* read_late =
    "bf16 fp16 fp8-format grad-reduce-in-bf16 accumulate-allreduce-grads-in-fp32 *-grads-dtype "
    "recompute-* cpu-offloading-num-layers optimizer-cpu-offload context-parallel-* use-*-fsdp* "
    "use-distributed-optimizer num-distributed-* overlap-grad-reduce overlap-param-gather "
    "*overlap-p2p-communication transformer-impl flash-attention-version cross-entropy-* "
    "attention-dropout add-qkv-bias qk-layernorm *-lora-rank *-head-dim expert-*-parallel-size "
    "moe-*-size moe-layer-freq moe-grouped-gemm moe-token-dispatcher-type moe-*-capacity "
    "moe-expert-capacity-factor account-for-* num-*-pipeline-* decoder-*-pipeline-num-layers "
    "pipeline-model-parallel-layout padded-vocab-size fp4-* fp8-* first-last-layers-bf16 "
    "offload-modules "
    "fine-grained-activation-offloading *-cuda-graph moe-enable-deepep moe-*-fusion "
    "moe-layer-recompute "
    "moe-expert-rank-capacity-factor";

bool is_listed(std::string_view table, const std::string& name, const Flag& flag, bool from_log) {
  return std::ranges::any_of(split(table, " "), [&](const std::string& entry) {
    const std::vector<std::string> parts = split(entry, "=,");
    if (from_log ? parts[0] != name : fnmatch(parts[0].c_str(), name.c_str(), 0) != 0) return false;
    return std::find(parts.begin() + 1, parts.end(), flag.text()) == parts.end();
  });
}

void refuse_program(const Launch& launch) {
  const std::string& path = launch.program.text;
  std::vector<std::string> words = split(lowercase(path.substr(path.rfind('/') + 1)), "_-.");
  for (const char* other : {"bert", "t5", "ict", "retro", "vlm", "vision", "mimo", "sora", "mamba",
                            "hybrid", "rl", "generation", "generate", "inference", "server"}) {
    const std::string_view name = other;
    const bool is_described = (name == "vlm" && launch.flags.all().contains("mm-model")) ||
                              ((name == "mamba" || name == "hybrid") &&
                               launch.flags.all().contains("hybrid-layer-pattern"));
    if (!contains(words, other) || is_described) continue;
    throw InputError({launch.flags.place("").source, launch.program.line},
                     "the program is " + excerpt(path) +
                         ", which is not modelled. Only the training of a decoder, as by "
                         "pretrain_gpt.py, or with --hybrid-layer-pattern or --mm-model, is.");
  }
}

/// Megatron sets these to the degree that they follow, and only more is another kind of sharding.
void refuse_weight_shards(const Flags& flags) {
  const auto text_of = [&](const char* name, const std::string& fallback) {
    return flags.all().contains(name) ? flags.all().at(name).text() : fallback;
  };
  const std::string tp = text_of("tensor-model-parallel-size", "1");
  for (const auto& [name, degree] :
       {std::pair{"tensor-parallel-num-weight-shards", tp},
        {"expert-tensor-parallel-num-weight-shards", text_of("expert-tensor-parallel-size", tp)}}) {
    if (text_of(name, degree) == degree) continue;
    throw flags.error(name, "but more shards of a weight than tp has ranks are not modelled.");
  }
}

void report_further_flags(const Flags& flags, const std::string& name, const Flag& flag,
                          Imported& config) {
  const bool is_switch = flags.was_read(name) ? !flags.takes_value(name) : name.starts_with("no-");
  for (const shell::Word& value : flag.values) {
    const bool may_be_its_value =
        !is_switch && &value == flag.values.data() && !value.uncertainty.starts_with("$@");
    if (value.text != "?" || may_be_its_value) continue;
    const std::string uncertainty = "any further flags: " + value.uncertainty;
    if (!contains(config.undetermined, uncertainty)) config.undetermined.push_back(uncertainty);
  }
}

}  // namespace

void refuse_other_architectures(const Launch& launch) {
  for (const Refusal& refusal : refusals) {
    for (const auto& [name, flag] : launch.flags.all()) {
      if (!is_listed(refusal.flags, name, flag, launch.lists_defaults)) continue;
      throw launch.flags.error(name, fmt::format("but {} is not modelled.", refusal.what));
    }
  }
  const auto tokenizer = launch.flags.all().find("tokenizer-type");
  if (tokenizer != launch.flags.all().end() && tokenizer->second.text().starts_with("Bert")) {
    throw launch.flags.error("tokenizer-type", "but an encoder such as BERT is not modelled.");
  }
  refuse_weight_shards(launch.flags);
  refuse_program(launch);
}

void report_other_flags(const Launch& launch, Imported& config) {
  for (const auto& [name, flag] : launch.flags.all()) {
    report_further_flags(launch.flags, name, flag, config);
    if (launch.flags.was_read(name)) continue;
    if (is_listed(costly, name, flag, launch.lists_defaults)) {
      config.unmodelled.push_back(trimmed("--" + name + " " + excerpt(flag.text())));
    } else if (!launch.lists_defaults && !is_listed(costly, name, {}, false) &&
               !is_listed(harmless, name, flag, false)) {
      if (!flag.uncertainty.empty()) {
        config.undetermined.push_back(
            fmt::format("whether --{} (line {}) is given: {}", name, flag.line, flag.uncertainty));
      } else if (config.undetermined.empty() || !is_listed(read_late, name, flag, false)) {
        config.unknown.push_back("--" + name);
      }
    }
  }
}

}  // namespace stepcast::megatron
