#include "tools/frameworks/megatron/from_config.h"

#include <fmt/format.h>

#include <algorithm>
#include <numeric>

#include "core/integers.h"
#include "core/text.h"
#include "tools/frameworks/common/emitted.h"
#include "tools/frameworks/megatron/definition.h"
#include "tools/frameworks/megatron/layer_flags.h"
#include "tools/frameworks/megatron/stack_flags.h"
#include "tools/frameworks/shell/words.h"
#include "workload/optimizers/optimizer.h"

namespace stepcast::megatron {
namespace {

class Writer {
 public:
  Writer(const Config& config, const Job& job) : config_(config), job_(job), model_(job.model) {}

  std::string write(const std::vector<int>& chunk_layers) && {
    launcher();
    model();
    attention();
    if (has("model.experts")) experts();
    for (const std::string& flag : layer_flags(model_, chunk_layers)) add(flag);
    for (const std::string& flag : definition_flags(config_)) add(flag);
    kernels();
    batch_and_precision();
    memory_savers();
    for (const std::string& flag : stack_flags(job_, text("software.cuda_graphs"))) add(flag);
    layout();
    pipeline(chunk_layers);
    sharding();
    return command_ + "\n";
  }

 private:
  [[nodiscard]] bool has(const std::string& key) const { return config_.contains(key); }
  [[nodiscard]] std::string text(const std::string& key, const std::string& fallback = "") const {
    return has(key) ? config_.at(key) : fallback;
  }
  [[nodiscard]] int count(const std::string& key, int fallback = 1) const {
    return has(key) ? std::stoi(config_.at(key)) : fallback;
  }
  [[nodiscard]] bool is_on(const std::string& key, bool fallback = false) const {
    return has(key) ? config_.at(key) == "true" : fallback;
  }

  /// A device that doesn't say counts as an A100 or an H100.
  [[nodiscard]] bool is_older_than(int generation) const {
    return std::stod(text("cluster.device.compute_capability", "9")) < generation;
  }

  void add(const std::string& flag) { command_ += " \\\n  --" + flag; }
  template <class Value>
  void add(const std::string& flag, const Value& value) {
    add(flag + " " + shell::quoted_word(fmt::format("{}", value)));
  }
  void add_if(bool wanted, const std::string& flag) {
    if (wanted) add(flag);
  }
  void copy(const std::string& flag, const std::string& key) {
    if (has(key)) add(flag, text(key));
  }

  void launcher() {
    const int devices = count("cluster.devices");
    // A config knows domains, not hosts. One of more than 16 devices is a rack of hosts with 4.
    // With one queue, the device starts a collective before the matmul that is to hide it.
    // Megatron insists on that before Blackwell, but Megatron-FSDP and expert overlap need more.
    if (count("parallel.tp") * count("parallel.sp") > 1 && is_older_than(10) &&
        count("parallel.zero", 0) < 2 && !job_.layout.ep_overlap)
      command_ = "CUDA_DEVICE_MAX_CONNECTIONS=1 ";
    if (!job_.training.offload_modules.empty()) command_ += "NVTE_CPU_OFFLOAD_V1=1 ";
    command_ += fmt::format("{} pretrain_{}.py",
                            torchrun_for(hosts_of(devices, count("cluster.scale_up.size"))),
                            is_hybrid(model_) ? "hybrid" : "gpt");
  }

  void model() {
    const bool gpt = text("model.family") == "gpt";
    if (!is_hybrid(model_)) copy("num-layers", "model.layers");
    copy("hidden-size", "model.hidden");
    copy("ffn-hidden-size", "model.ffn_hidden");
    add("num-attention-heads", count("model.heads", count("parallel.tp")));
    copy("vocab-size", "model.vocab");
    copy("make-vocab-size-divisible-by", "software.vocab_multiple");
    add("max-position-embeddings", text("model.max_positions", text("training.seq_len")));
    add_if(text("model.norm", gpt ? "layernorm" : "rmsnorm") == "rmsnorm", "normalization RMSNorm");
    if (is_on("model.gated_mlp")) add(text("model.gelu") == "quick" ? "quick-geglu" : "swiglu");
    add_if(text("model.activation") == "squared-relu", "squared-relu");
    const bool biases = is_on("model.biases", gpt);
    const bool qkv_bias = is_on("model.qkv_bias", biases);
    add_if(!biases, "disable-bias-linear");
    add_if(!biases && qkv_bias, "add-qkv-bias");
    add_if(!is_on("model.tied_embeddings"), "untie-embeddings-and-output-weights");
    const bool drops = is_on("model.dropout");
    add("hidden-dropout", drops ? text("model.hidden_dropout", "0.1") : "0.0");
    add("attention-dropout", text("model.attention_dropout", drops ? "0.1" : "0.0"));
    if (count("model.mtp_layers", 0) > 0) copy("mtp-num-layers", "model.mtp_layers");
  }

  void attention() {
    copy("kv-channels", "model.head_dim");
    if (has("model.kv_lora_rank")) {
      add("multi-latent-attention");
      add("qk-layernorm");
      copy("kv-lora-rank", "model.kv_lora_rank");
      copy("q-lora-rank", "model.q_lora_rank");
      copy("qk-head-dim", "model.head_dim");
      copy("qk-pos-emb-head-dim", "model.rope_head_dim");
      add("v-head-dim", text("model.v_head_dim", text("model.head_dim")));
    } else {
      if (count("model.kv_heads") != count("model.heads")) {
        add("group-query-attention");
        copy("num-query-groups", "model.kv_heads");
      }
      if (is_on("model.qk_norm"))
        add(text("model.qk_norm_style") == "weightless" ? "qk-l2-norm" : "qk-layernorm");
    }
    if (has("model.sliding_window"))
      add("window-size", fmt::format("{},0", count("model.sliding_window") - 1));
  }

  void kernels() {
    if (text("software.attention") == "unfused") {
      add("attention-backend unfused");
    } else if (text("software.flash_version") == "2") {
      add("attention-backend flash");
      add("flash-attention-version 2");
    } else {
      add("attention-backend auto");
    }
    add_if(text("software.loss") != "unfused", "cross-entropy-loss-fusion");
    add_if(text("software.gradient_accumulation") != "fused", "no-gradient-accumulation-fusion");

    // Grouped experts take no bias in these kernels, and the fused GELU is the approximate one.
    const bool fuses = is_on("software.fusion");
    const bool biases = is_on("model.biases");
    const bool fuses_biases = fuses && !(has("model.experts") && biases);
    const bool gated = is_on("model.gated_mlp");
    add_if(!fuses_biases || (!gated && biases && text("model.gelu") == "exact") ||
               text("model.activation") == "squared-relu",
           gated && text("model.activation") == "silu" ? "no-bias-swiglu-fusion"
                                                       : "no-bias-gelu-fusion");
    add_if(!fuses_biases, "no-bias-dropout-fusion");
    add_if(!fuses, "no-masked-softmax-fusion");
    add_if(contains(job_.framework.eager_kernels, FusedKernel::rope) || has("model.index_topk"),
           "no-rope-fusion");
  }

  void experts() {
    copy("num-experts", "model.experts");
    copy("moe-router-topk", "model.top_k");
    copy("moe-ffn-hidden-size", "model.expert_ffn_hidden");
    copy("moe-shared-expert-intermediate-size", "model.shared_expert_ffn_hidden");
    copy("expert-model-parallel-size", "parallel.ep");
    copy("expert-tensor-parallel-size", "parallel.expert_tp");
    copy("moe-expert-capacity-factor", "training.capacity_factor");
    add_if(has("training.capacity_factor") && is_on("training.pad_to_capacity", true),
           "moe-pad-expert-input-to-capacity");
  }

  void batch_and_precision() {
    copy("seq-length", "training.seq_len");
    copy("micro-batch-size", "training.micro_batch");
    copy("global-batch-size", "training.global_batch");
    if (has("training.optimizer") && text("training.optimizer") != default_optimizer)
      copy("optimizer", "training.optimizer");
    if (const std::vector<std::string> types = split(text("training.moment_precision"), ", ");
        !types.empty()) {
      add_if(text("training.offload") != "optimizer" && text("training.offload") != "both",
             "use-precision-aware-optimizer");
      add("exp-avg-dtype", lowercase(types.front()));
      add("exp-avg-sq-dtype", lowercase(types.back()));
    }
    const std::string weights(name_of(job_.training.precision));
    const std::string gradients = text("training.grad_precision");
    add_if(weights != "fp32", weights);
    if (count("parallel.zero", 0) > 1) {
      if (gradients != weights) add("megatron-fsdp-main-grads-dtype", gradients);
      return;
    }
    add_if(gradients == "bf16", "grad-reduce-in-bf16");
    add_if(gradients == "fp32" && weights == "fp16", "accumulate-allreduce-grads-in-fp32");
  }

  void memory_savers() {
    const std::string recompute = text("training.recompute");
    const bool some_layers = has("training.recompute_layers");
    if (recompute != "none") add("recompute-granularity", recompute);
    if (recompute == "full") {
      add("recompute-method", some_layers ? "block" : "uniform");
      add("recompute-num-layers", count("training.recompute_layers"));
    }
    const std::string offload = text("training.offload", "none");
    if (offload == "optimizer" || offload == "both") {
      add("optimizer-cpu-offload");
      add("use-precision-aware-optimizer");
    }
    if (offload == "activations" || offload == "both")
      add("cpu-offloading-num-layers",
          std::min(count("training.offload_layers", model_.layers), model_.layers - 1));
  }

  /// Without the axes of size 1, whose place makes no difference.
  [[nodiscard]] std::vector<std::string> axes_in(const std::string& order) const {
    std::vector<std::string> axes = split(lowercase(order), "-, ");
    std::ranges::replace(axes, std::string("cp"), std::string("sp"));
    std::erase_if(axes, [&](const std::string& axis) {
      return axis == "ep" || count("parallel." + axis) == 1;
    });
    return axes;
  }

  void layout() {
    copy("tensor-model-parallel-size", "parallel.tp");
    add_if(is_on("parallel.sequence_parallel"), "sequence-parallel");
    add_if(count("parallel.tp") > 1 && is_on("software.tp_overlap"), "tp-comm-overlap");
    if (count("parallel.sp") > 1) {
      const std::map<std::string, std::string> exchanges{
          {"ring", "p2p"}, {"ulysses", "a2a"}, {"allgather", "all_gather"}};
      copy("context-parallel-size", "parallel.sp");
      const int heads = job_.layout.ulysses_degree;
      add("cp-comm-type", heads > 1 ? "a2a+p2p" : exchanges.at(text("parallel.sp_style")));
      if (heads > 1)
        add(fmt::format("hierarchical-context-parallel-sizes {} {}", heads,
                        job_.layout.sp / heads));
    }
    add_if(axes_in(text("parallel.order")) != axes_in("tp-sp-dp-pp"), "use-tp-pp-dp-mapping");
  }

  void pipeline(const std::vector<int>& chunks) {
    const int pp = count("parallel.pp");
    const int per_stage = length(chunks) / pp;
    add("pipeline-model-parallel-size", pp);
    add_if(per_stage > 1 && !is_on("software.pp_overlap", true), "no-overlap-p2p-communication");

    if (is_hybrid(model_)) return;  // Its pattern has the chunks.
    const int usual = chunks[chunks.size() / 2];
    const auto middle_is = [&](int layers) {
      return chunks.size() <= 2 ||
             std::all_of(chunks.begin() + 1, chunks.end() - 1, [&](int n) { return n == layers; });
    };
    const int end = chunks.front();
    if (end == chunks.back() && (middle_is(end) || middle_is(end + 1))) {
      add_if(usual != end, "account-for-embedding-in-pipeline-split");
      add_if(usual != end, "account-for-loss-in-pipeline-split");
      if (per_stage > 1) add("num-virtual-stages-per-pipeline-rank", per_stage);
    } else if (per_stage == 1 && middle_is(usual) && end > 0 && chunks.back() > 0) {
      add("decoder-first-pipeline-num-layers", end);
      add("decoder-last-pipeline-num-layers", chunks.back());
    } else {
      std::string characters = "E";
      for (const int layers : chunks)
        characters += layers == 0 ? "|" : fmt::format("t*{}|", layers);
      characters.pop_back();
      add("pipeline-model-parallel-layout",
          characters + std::string(count("model.mtp_layers", 0), 'm') + "L");
    }
  }

  void sharding() {
    const int zero = count("parallel.zero", 0);
    add_if(zero > 0, "use-distributed-optimizer");
    if (zero > 1) {
      add("use-megatron-fsdp");
      add("ckpt-format fsdp_dtensor");
      add("data-parallel-sharding-strategy", zero == 2 ? "optim_grads" : "optim_grads_params");
      if (const std::int64_t queue = job_.framework.fsdp_queue; queue > 0 && queue != 1'000'000'000)
        add("suggested-communication-unit-size", queue);
    }
    const int ranks = count("parallel.dp") * count("parallel.sp");
    const int groups = ranks / count("parallel.zero_group", ranks);
    if (zero > 0 && groups > 1) add("num-distributed-optimizer-instances", groups);
    add_if(is_on("software.dp_overlap"), "overlap-grad-reduce");
    add_if(is_on("software.dp_overlap") && zero > 0, "overlap-param-gather");
    copy("ddp-bucket-size", "software.bucket_size");
    add_if(!is_on("software.gradient_clipping"), "clip-grad 0");
  }

  const Config& config_;
  const Job& job_;
  const Model& model_;
  std::string command_;
};

}  // namespace

std::string launch_command(const Config& config, const Job& job,
                           const std::vector<int>& chunk_layers) {
  return Writer(config, job).write(chunk_layers);
}

}  // namespace stepcast::megatron
