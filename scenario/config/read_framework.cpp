#include "scenario/config/read_framework.h"

#include "scenario/config/checks.h"

namespace stepcast {
namespace {

/// The items of a list, which must be among the enum's names. It is empty if it is one of `words`.
template <class Enum>
std::vector<Enum> read_items(const Settings& settings, const std::string& key,
                             const std::vector<std::string>& words) {
  if (!settings.has(key)) return {};
  std::vector<std::string> choices = words;
  std::ranges::copy(all_names<Enum>(), std::back_inserter(choices));
  const std::vector<std::string> items = checked_choices(settings, key, choices);
  std::vector<Enum> values;
  for (const std::string& item : items) {
    if (const std::optional<Enum> value = from_name<Enum>(item)) {
      values.push_back(*value);
    } else if (items.size() > 1) {
      throw settings.error(
          {key},
          fmt::format("{} lists {} among other items. Give it alone, or remove it.", key, item));
    }
  }
  sort_unique(values);
  return values;
}

std::vector<GraphPart> read_graphed_parts(const Settings& settings) {
  using enum GraphPart;
  const std::string key = "software.cuda_graphs";
  if (settings.is(key, "layer")) return {attn, mamba, mlp, moe_router, moe_preprocess, moe};
  std::vector<GraphPart> parts = read_items<GraphPart>(settings, key, {"none", "layer", "full"});
  // That part is the whole of the experts' half.
  if (contains(parts, moe)) parts.insert(parts.end(), {moe_router, moe_preprocess});
  sort_unique(parts);
  return parts;
}

std::vector<FusedKernel> read_eager_kernels(const Settings& settings) {
  using enum FusedKernel;
  const std::vector<FusedKernel> fused =
      read_items<FusedKernel>(settings, "software.fused_kernels", {"none"});
  std::vector eager{norm, rope, router, permute, experts};
  std::erase_if(eager, [&](FusedKernel kernel) { return contains(fused, kernel); });
  return eager;
}

ExpertOptions expert_options_of(Settings& settings, const Job& job) {
  const Layout& layout = job.layout;
  // Grouped matmuls need an A100 or later (Megatron's training/arguments.py).
  const std::string generation = "cluster.device.compute_capability";
  if (settings.has(generation) && settings.number(generation) < 8)
    settings.set_default("software.expert_matmul", "sequential");
  ExpertOptions options = read_expert_options(settings, layout.ep * layout.expert_tp);
  if (!settings.has("software.delay_wgrad"))
    options.delays_weight_gradients = layout.pairs_passes();
  const int all = settings.count_or("cluster.device.multiprocessors", 0);
  if (all > 0 && options.dispatch_multiprocessors >= all &&
      settings.has("software.dispatch_multiprocessors")) {
    throw settings.error({"software.dispatch_multiprocessors"},
                         fmt::format("software.dispatch_multiprocessors is {}, but the device has "
                                     "only {} multiprocessors. Leave some for the other kernels.",
                                     options.dispatch_multiprocessors, all));
  }
  if (!job.training.recipe) options.dispatch_precision = DataType::bf16;
  return options;
}

}  // namespace

bool graphs_whole_step(const Settings& settings) {
  return settings.is("software.cuda_graphs", "full");
}

bool compiles_step(const Settings& settings) {
  const std::string key = "software.compiles_step";
  return settings.has(key) && settings.flag(key);
}

ExpertOptions read_expert_options(const Settings& settings, int ranks) {
  auto options = settings.read<ExpertOptions>();
  if (!settings.has("software.sync_free"))
    options.sync_free = options.matmul == ExpertMatmul::fused || graphs_whole_step(settings) ||
                        compiles_step(settings);
  if (!deduplicates(options.dispatcher)) {
    options.dispatch_multiprocessors = 0;
  } else if (options.dispatch_multiprocessors == 0) {
    // DeepEP's Buffer.num_sms, and HybridEP's csrc/hybrid_ep/config.cuh:366.
    const bool is_one_domain = ranks <= settings.count_or("cluster.scale_up.size", 1);
    const int of_hybridep = is_one_domain ? 24 : 8;
    options.dispatch_multiprocessors = options.dispatcher == Dispatcher::deepep ? 20 : of_hybridep;
  }
  return options;
}

Framework read_framework(Settings& settings, const Job& job) {
  const Layout& layout = job.layout;
  const bool overlaps_sends =
      layout.virtual_stages > 1 || layout.traits().splits_backward || layout.ep_overlap;
  settings.set_default("software.pp_overlap", overlaps_sends ? "true" : "false");
  Framework framework = settings.read(Framework{
      // A Triton kernel is a flash kernel at another speed.
      .attention = settings.is("software.attention", "unfused") ? AttentionKernel::unfused
                                                                : AttentionKernel::flash,
      .tp_hiding = settings.choice<TpHiding>(settings.flag("software.tp_overlap")
                                                 ? "software.tp_hiding.with"
                                                 : "software.tp_hiding.without"),
      // Megatron's default, with which a ring's chunks stay large enough to reach the links' rate.
      .bucket_size = std::int64_t{1'000'000} * std::max(40, layout.dp * layout.sp),
      .eager_kernels = read_eager_kernels(settings),
      .graphed_parts = read_graphed_parts(settings)});
  if (framework.bucketing != Bucketing::by_size)
    forbid(settings, {"software.bucket_size"}, "software.bucketing by-size");
  if (job.model.has_experts()) framework.experts = expert_options_of(settings, job);
  framework.compiles = framework.compiles || framework.compiles_step;
  if (framework.compiles) {
    framework.fusion = true;
    framework.eager_kernels.clear();
    if (framework.loss == LossKernel::unfused || framework.loss == LossKernel::eager)
      framework.loss = LossKernel::fused_fp32;
  }
  if (!framework.reshards_after_forward && layout.zero == 3 && layout.pp > 1 &&
      framework.fsdp != FsdpKind::fsdp2) {
    throw settings.error({"software.reshard_after_forward", "parallel.pp"},
                         "software.reshard_after_forward is false, which is not modelled in a "
                         "pipeline. There, the weights stay gathered as under parallel.zero: 2.");
  }
  return framework;
}

}  // namespace stepcast
