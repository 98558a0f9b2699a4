#include <algorithm>
#include <cmath>
#include <numeric>

#include "workload/layers/layer.h"
#include "workload/layers/vision.h"
#include "workload/pipeline/stage_split.h"
#include "workload/program/module_stages.h"
#include "workload/verify/verify.h"

namespace stepcast {
namespace {

constexpr int max_dp = 4;
constexpr int max_tp = 8;
constexpr int max_sp = 4;
constexpr int max_pp = 4;
constexpr int max_ep = 8;
/// Counted over all ranks and micro-batches. This many take a few seconds to interpret.
constexpr std::int64_t max_layer_passes = 16'384;

int largest_divisor(int of, int limit) {
  while (of % limit != 0) --limit;
  return limit;
}

/// Each group of shards must hold whole copies of the experts.
void fit_zero_group(Layout& layout) {
  if (layout.zero_group == 0) return;
  const int ranks = layout.zero_group * layout.tp;
  layout.expert_tp = std::gcd(layout.expert_tp, ranks);
  layout.ep = std::gcd(layout.ep, ranks / layout.expert_tp);
}

void shrink_degrees(Layout& layout) {
  layout.dp = std::min(layout.dp, max_dp);
  layout.tp = std::min(layout.tp, max_tp);
  const bool is_hierarchical = layout.ulysses_degree > 1;
  layout.sp = std::min(layout.sp, max_sp);
  if (is_hierarchical) layout.ulysses_degree = smallest_factor(layout.sp);
  if (layout.zero_group > 0)
    layout.zero_group = layout.sp * largest_divisor(layout.dp, std::max(layout.dp / 2, 1));
  if (layout.expert_tp == 0) return;
  const int ranks = layout.dp * layout.tp * layout.sp;
  layout.expert_tp = largest_divisor(ranks, std::min(layout.expert_tp, max_tp));
  layout.ep = largest_divisor(ranks / layout.expert_tp, std::min(layout.ep, max_ep));
  fit_zero_group(layout);
}

/// Under a plan, any axis may split anything, and tp decides which operators there are. So only dp
/// shrinks, and to a divisor.
void shrink_planned_degrees(Layout& layout) {
  const int dp = largest_divisor(layout.dp, max_dp);
  layout.dp = dp > 1 ? dp : smallest_factor(layout.dp);
  if (layout.zero_group > 0)
    layout.zero_group = layout.sp * (layout.dp / smallest_factor(layout.dp));
  if (layout.expert_tp == 0) return;
  const int ranks = layout.dp * layout.tp * layout.sp;
  layout.expert_tp = std::gcd(layout.expert_tp, ranks);
  layout.ep = std::gcd(layout.ep, ranks / layout.expert_tp);
  fit_zero_group(layout);
}

/// By a dimension's name: the parts that the job's plan splits it into on the small mesh.
std::map<std::string, int> planned_parts(const Job& job, const Mesh& small) {
  std::map<std::string, int> all;
  for (const Graph& graph : build_sharded_modules(job)) {
    for (const TensorInfo& tensor : graph.tensors) {
      for (int index = 0; index < length(tensor.dims); ++index) {
        int& parts = all.try_emplace(graph.dims[tensor.dims[index]].name, 1).first->second;
        parts = std::lcm(parts, small.size(tensor.placement.split[index]));
      }
    }
  }
  return all;
}

/// Enough to reach the schedule's steady state.
int few_micro_batches(const Job& job, const Layout& layout) {
  if (layout.traits().from_file) return job.micro_batches();
  if (layout.traits().interleaves || layout.traits().pairs_passes) return 2 * layout.pp;
  return std::min(job.micro_batches(), (layout.ep_overlap ? 2 : 1) * layout.pp + 1);
}

/// The job's own stages and split, if they are few enough to run. Otherwise, one layer a chunk and
/// one more, except that an end chunk without layers stays so.
void shrink_pipeline(const Job& job, Job& small) {
  Layout& layout = small.layout;
  std::vector<int>& counts = layout.chunk_layers;
  if (counts.empty()) {
    counts =
        split_layers(layout.split_rule, layout.chunks(), std::vector(job.model.layers + 2, 1_us));
  }
  const std::int64_t passes = std::int64_t{job.model.layers} * few_micro_batches(job, layout) *
                              layout.dp * layout.tp * layout.sp;
  if (layout.chunks() > 1 && passes <= max_layer_passes) return;

  if (!layout.traits().from_file) {
    layout.pp = std::min(layout.pp, max_pp);
    layout.virtual_stages = std::min(layout.virtual_stages, 2);
  }
  std::vector<int> few(layout.chunks(), 1);
  few.front() = std::min(counts.front(), 2);
  if (length(few) > 1) few.back() = std::min(counts.back(), 1);
  counts = few;
  const int layers = std::accumulate(few.begin(), few.end(), 0);
  small.model = with_few_layers(job.model, layers);
  *std::ranges::max_element(counts) += small.model.layers - layers;
  if (small.training.recompute_layers > 1) small.training.recompute_layers = 1;
}

/// Several documents to a sequence, and images that the ranks split as they do the real ones.
void shrink_data(const Job& job, Job& small) {
  Training& training = small.training;
  const int tokens = training.seq_len;
  if (training.documents.varies()) {
    training.documents = Documents({{1, 1}, {3, 2}, {tokens, 1}});
  } else if (training.documents.is_packed()) {
    training.documents = Documents(Documents::Counts{{tokens / 2 + 1, 1}});
  }
  if (training.images == 0) return;
  const int all = training.images * training.image_tokens;
  const Layout& layout = small.layout;
  int parts = all % job.layout.sp == 0 ? layout.sp : 1;
  if (layout.sequence_parallel && all % (job.layout.sp * job.layout.tp) == 0) parts *= layout.tp;
  training.images = std::min(training.images, 2);
  training.image_tokens = static_cast<int>(divide_up(std::lcm(parts, 2), training.images));
  small.model.vision = shrunken_tower(job.model.vision, job.layout.tp, layout.tp);
}

}  // namespace

Model with_few_layers(Model model, int layers) {
  const int last = model.spec_index(model.layers - 1);
  const int specs = length(model.specs);
  model.layers = std::max(layers, specs);
  model.pattern.resize(model.layers);
  for (int back = 0; back < model.layers; ++back)
    model.pattern[model.layers - 1 - back] = (last + back) % specs;
  // Frozen layers come first.
  std::ranges::stable_partition(model.pattern,
                                [&](int spec) { return model.specs[spec].is_frozen; });
  return model;
}

Job shrunken(const Job& job) {
  Job small = job;
  const Layout& layout = small.layout;
  layout.plan ? shrink_planned_degrees(small.layout) : shrink_degrees(small.layout);
  shrink_pipeline(job, small);
  ShrinkTarget target{job.layout, layout};
  if (layout.plan) target.planned_parts = planned_parts(job, layout.mesh());

  Training& training = small.training;
  const bool tp_splits_tokens = layout.sequence_parallel || job.model.has_experts();
  target.seq_len = training.seq_len =
      std::lcm(4, layout.plan ? 2 * target.parts({"seq", "key"})
                              : layout.sp * std::lcm(2, tp_splits_tokens ? layout.tp : 1));
  // A kind that takes tokens in groups shrinks those to pairs.
  if (!token_units(job.model).empty()) target.seq_len = training.seq_len *= 2;
  shrink_data(job, small);
  const int samples = target.parts({"batch"});
  training.micro_batch = static_cast<int>(
      round_up(std::min(training.micro_batch, 2), samples / std::gcd(samples, layout.dp)));
  training.global_batch = few_micro_batches(job, layout) * training.micro_batch * layout.dp;
  // Room for every token: which ones a full expert drops depends on how they are sharded.
  training.expert_load = HUGE_VAL;
  training.load_averages_out = false;

  // Odd sizes, so that ZeRO's buffers and the vocabulary need their padding.
  Model& model = small.model;
  model.hidden = target.fit(7, {"hidden", "both"});
  model.vocab = 4 * layout.tp + 1;
  small.framework.vocab_multiple = target.parts({"vocab"});
  // With no spare rows, an sp rank's flat shard of the table could be just the rows that it uses.
  model.max_positions = target.fit(2 * training.seq_len, {"place"});
  // A plan lists the operators of every multi-token prediction layer.
  if (!layout.plan) model.mtp_layers = std::min(model.mtp_layers, 2);
  model.residual_streams = std::min(model.residual_streams, 2);
  model.router_groups = std::min(model.router_groups, 2);
  model.router_top_groups = 1;
  training.lora_rank = std::min(training.lora_rank, 2);
  for (LayerSpec& spec : model.specs) {
    for (const LayerKind* kind : spec.kinds()) kind->shrink(spec, target);
  }
  return small;
}

}  // namespace stepcast
