#include "tools/frameworks/megatron/stack_flags.h"

#include <fmt/ranges.h>

#include "core/text.h"

namespace stepcast::megatron {
namespace {

class StackFlags {
 public:
  explicit StackFlags(const Job& job) : job_(job), training_(job.training) {}

  std::vector<std::string> write(const std::string& graphs) && {
    if (training_.recipe) recipe(*training_.recipe);
    if (job_.model.has_experts()) experts(job_.framework.experts);
    modules();
    cuda_graphs(graphs);
    return std::move(flags_);
  }

 private:
  void add_if(bool wanted, std::string flag) {
    if (wanted) flags_.push_back(std::move(flag));
  }

  [[nodiscard]] bool fuses(FusedKernel kernel) const {
    return !contains(job_.framework.eager_kernels, kernel);
  }

  /// The layers in bf16 from one end, up to the first that isn't.
  [[nodiscard]] int bf16_layers(bool from_start) const {
    const Model& model = job_.model;
    int count = 0;
    while (
        count < model.layers &&
        model.specs[model.spec_index(from_start ? count : model.layers - 1 - count)].is_unquantized)
      ++count;
    return count;
  }

  void recipe(const Recipe& recipe) {
    const std::string type(name_of(recipe.weights));
    flags_.push_back(type + "-format " + (type == "fp4" ? "e2m1" : "hybrid"));
    add_if(!recipe.is_delayed(), type + "-recipe " + recipe.name);
    add_if(training_.quantized_weights, type + "-param-gather");
    add_if(training_.quantized_weights && !recipe.gathers_quantized,
           "reuse-grad-buf-for-mxfp8-param-ag");
    add_if(training_.fp8_head, "fp8-output-proj");
    const int first = bf16_layers(true);
    const int last = std::min(bf16_layers(false), job_.model.layers - first);
    if (first + last == 0) return;
    flags_.insert(flags_.end(),
                  {"first-last-layers-bf16", fmt::format("num-layers-at-start-in-bf16 {}", first),
                   fmt::format("num-layers-at-end-in-bf16 {}", last)});
  }

  void experts(const ExpertOptions& options) {
    const bool is_flex = deduplicates(options.dispatcher);
    flags_.push_back(fmt::format("moe-token-dispatcher-type {}",
                                 is_flex ? "flex" : name_of(options.dispatcher)));
    add_if(is_flex, fmt::format("moe-flex-dispatcher-backend {}", name_of(options.dispatcher)));
    add_if(is_flex,
           fmt::format("moe-flex-dispatcher-num-sms {}", options.dispatch_multiprocessors));
    add_if(options.matmul != ExpertMatmul::sequential, "moe-grouped-gemm");
    add_if(options.matmul == ExpertMatmul::fused, "use-transformer-engine-op-fuser");
    // The buffer then has a fixed size, and this leaves room for twice the busiest rank's tokens.
    add_if(options.sync_free && !training_.pads_experts,
           fmt::format("moe-expert-rank-capacity-factor {:g}", 2 * training_.expert_load));
    add_if(fuses(FusedKernel::router), "moe-router-fusion");
    add_if(fuses(FusedKernel::permute), "moe-permute-fusion");
    add_if(job_.layout.ep_overlap, "overlap-moe-expert-parallel-comm");
    add_if(options.delays_weight_gradients, job_.layout.ep_overlap
                                                ? "delay-wgrad-compute"
                                                : "overlap-dispatch-backward-with-experts-wgrad");
    add_if(options.overlaps_shared_experts, "moe-shared-expert-overlap");
  }

  void modules() {
    add_if(training_.recompute == Recompute::selective &&
               training_.recompute_modules != Training().recompute_modules,
           fmt::format("recompute-modules {}", fmt::join(training_.recompute_modules, " ")));
    if (training_.offload_modules.empty()) return;
    flags_.emplace_back("fine-grained-activation-offloading");
    flags_.push_back(fmt::format("offload-modules {}", fmt::join(training_.offload_modules, " ")));
  }

  void cuda_graphs(const std::string& graphs) {
    if (graphs.empty() || graphs == "none") return;
    if (graphs == "full") {
      flags_.insert(flags_.end(),
                    {"cuda-graph-impl full_iteration", "no-check-for-nan-in-loss-and-grad"});
      add_if(!training_.offload_modules.empty(), "fine-grained-offloading-max-inflight-offloads 1");
      return;
    }
    flags_.emplace_back("cuda-graph-impl transformer_engine");
    const std::vector<std::string> parts =
        graphs == "layer" ? capturable_parts() : split(graphs, ", ");
    add_if(!parts.empty(), fmt::format("cuda-graph-modules {}", fmt::join(parts, " ")));
  }

  /// Empty if a graph can hold whole layers.
  [[nodiscard]] std::vector<std::string> capturable_parts() const {
    const Model& model = job_.model;
    if (!model.has_experts() || training_.pads_experts) return {};
    std::vector<std::string> parts{"attn", "moe_router", "moe_preprocess"};
    if (model.any("mamba_heads")) parts.emplace_back("mamba");
    if (model.has_layer_without_experts()) parts.emplace_back("mlp");
    return parts;
  }

  const Job& job_;
  const Training& training_;
  std::vector<std::string> flags_;
};

}  // namespace

std::vector<std::string> stack_flags(const Job& job, const std::string& cuda_graphs) {
  return StackFlags(job).write(cuda_graphs);
}

}  // namespace stepcast::megatron
