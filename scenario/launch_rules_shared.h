#pragma once

// What the frameworks' tables of launch rules share.

#include <algorithm>

#include "core/quantity.h"
#include "scenario/launch_rules.h"

namespace stepcast::launch {

using J = const Job&;
using S = const Settings&;
using L = const LayerSpec&;
using Rules = std::vector<LaunchRule>;

/// Megatron's rules about recipes, dispatchers, CUDA graphs and lists of modules.
Rules stack_rules();
Rules rocm_rules(Rules of_megatron);
Rules torchtitan_rules();
Rules automodel_rules();
Rules deepspeed_rules();
Rules transformers_rules();
Rules maxtext_rules();

/// Joins the tables, under the name that messages call the framework.
inline Rules rules_of(std::string_view framework, std::initializer_list<Rules> tables) {
  Rules all;
  for (const Rules& table : tables) all.insert(all.end(), table.begin(), table.end());
  for (LaunchRule& rule : all) rule.framework = framework;
  return all;
}

template <class Test>
bool any_layer(J job, Test test) {
  return std::ranges::any_of(job.model.specs, test);
}

/// Whether the axes come in the `wanted` order. Axes of size 1 may be anywhere.
inline bool has_rank_order(const Layout& layout, std::initializer_list<std::string_view> wanted) {
  const auto* next = wanted.begin();
  for (const std::string& axis : layout.order) {
    const int outer = axis == "dp" ? layout.dp : layout.pp;
    const int inner = axis == "tp" ? layout.tp : layout.sp;
    if ((axis == "dp" || axis == "pp" ? outer : inner) == 1) continue;
    next = std::find(next, wanted.end(), axis);
    if (next == wanted.end()) return false;
  }
  return true;
}

inline bool is_on(S settings, std::string_view key) {
  return parse_flag(settings.text_or_default(key));
}

/// A cluster tells its vendor by the software that it runs. One that tells nothing passes for
/// NVIDIA's, so that a cluster of the user's own loses no feature.
inline bool is_nvidia(S settings) {
  return settings.has("cluster.device.compute_capability") || !settings.has("cluster.software");
}
inline bool is_amd(S settings) { return settings.is("cluster.software", "megatron-rocm"); }

/// The dp x sp ranks that share one copy of the weights.
inline int weight_shards(const Layout& layout) {
  if (layout.zero < 3) return 1;
  return layout.zero_group > 0 ? layout.zero_group : layout.dp * layout.sp;
}

inline bool dispatches(J job, Dispatcher dispatcher) {
  return job.model.has_experts() && job.framework.experts.dispatcher == dispatcher;
}

inline bool runs_experts(J job, ExpertMatmul matmul) {
  return job.model.has_experts() && job.framework.experts.matmul == matmul;
}

// Each of these is the test of a rule that several frameworks have.

inline bool has_cuda_graphs(J /*job*/, S settings) {
  return !same_name(settings.text_or_default("software.cuda_graphs"), "none");
}

inline bool has_other_rank_order(J job, S /*settings*/) {
  return !has_rank_order(job.layout, {"tp", "sp", "dp", "pp"});
}

/// PyTorch's schedules take either one chunk on each stage, or several.
inline bool has_odd_chunks(J job, S /*settings*/) {
  const Layout& layout = job.layout;
  if (layout.pp == 1) return layout.virtual_stages > 1;
  return layout.traits().interleaves && layout.virtual_stages == 1;
}

inline bool has_few_micro_batches(J job, S /*settings*/) {
  return job.layout.virtual_stages == 1 && job.micro_batches() < job.layout.pp;
}

inline bool ties_across_stages(J job, S /*settings*/) {
  return job.layout.pp > 1 && job.model.tied_embeddings;
}

inline bool splits_key_heads(J job, S /*settings*/) {
  return any_layer(job, [&](L layer) { return layer["kv_heads"] % job.layout.tp != 0; });
}

inline bool recomputes_some_layers(J job, S settings) {
  return job.training.recompute_layers.has_value() || settings.has("training.recomputed_layer_ids");
}

inline bool names_tensors(J job, S /*settings*/) {
  return !job.training.saved_tensors.empty() || !job.training.offloaded_tensors.empty();
}

inline bool offloads_modules_or_layers(J job, S /*settings*/) {
  return job.training.offloads_layers() || !job.training.offload_modules.empty();
}

inline bool offloads_anything(J job, S settings) {
  return job.training.offloads_optimizer() || offloads_modules_or_layers(job, settings);
}

inline bool recomputes_in_part(J job, S settings) {
  return job.training.recompute == Recompute::selective || recomputes_some_layers(job, settings) ||
         names_tensors(job, settings);
}

inline bool overlaps_dispatch(J job, S settings) {
  return job.model.has_experts() &&
         (is_on(settings, "software.ep_overlap") || job.framework.experts.overlaps_shared_experts ||
          job.framework.experts.dispatch_precision == DataType::fp8);
}

/// PyTorch's frameworks split experts over tp only while there is no ep.
inline bool has_other_expert_tp(J job, S /*settings*/) {
  return job.model.has_experts() && job.layout.expert_tp != (job.layout.ep > 1 ? 1 : job.layout.tp);
}

}  // namespace stepcast::launch
