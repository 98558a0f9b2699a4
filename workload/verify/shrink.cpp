#include <algorithm>
#include <numeric>

#include "workload/pipeline/stage_split.h"
#include "workload/verify/shrink_planned.h"
#include "workload/verify/verify.h"

namespace stepcast {
namespace {

constexpr int most_dp = 4;
constexpr int most_tp = 8;
constexpr int most_sp = 4;
constexpr int most_pp = 4;
constexpr int most_ep = 8;
/// Over all ranks and micro-batches. So many take a few seconds.
constexpr std::int64_t most_layer_passes = 16'384;

int largest_divisor(int of, int at_most) {
  while (of % at_most != 0) --at_most;
  return at_most;
}

void shrink_degrees(Layout& layout) {
  layout.dp = std::min(layout.dp, most_dp);
  layout.tp = std::min(layout.tp, most_tp);
  layout.sp = std::min(layout.sp, most_sp);
  if (layout.zero_group > 0)
    layout.zero_group = layout.sp * largest_divisor(layout.dp, std::max(layout.dp / 2, 1));
  if (layout.expert_tp == 0) return;
  const int ranks = layout.dp * layout.tp * layout.sp;
  layout.expert_tp = largest_divisor(ranks, std::min(layout.expert_tp, most_tp));
  layout.ep = largest_divisor(ranks / layout.expert_tp, std::min(layout.ep, most_ep));
}

/// Keeps which of the three cases holds: a key head for every head, at least one for every tp rank,
/// or fewer than tp ranks.
void shrink_heads(const Job& job, Job& small) {
  const Layout& layout = small.layout;
  Model& model = small.model;
  if (model.latent.kv_rank > 0) model.latent = {5, std::min(model.latent.q_rank, 6), 2, 3};
  model.heads = layout.tp * (layout.sp_style == SpStyle::ulysses ? layout.sp : 1);
  if (job.model.kv_heads >= job.layout.tp) {
    model.heads = std::lcm(model.heads, 2 * layout.tp);
    model.kv_heads = job.model.kv_heads == job.model.heads ? model.heads : layout.tp;
    model.head_dim = 4;
    return;
  }
  model.kv_heads = job.model.kv_heads > 1 && layout.tp % 2 == 0 && layout.tp > 2 ? 2 : 1;
  model.head_dim =
      job.model.head_dim % job.layout.tp == 0 ? std::lcm(2, layout.tp) : (layout.tp == 2 ? 3 : 2);
}

void shrink_experts(Job& small) {
  Experts& experts = small.model.experts;
  if (experts.count == 0) return;
  experts.count = std::lcm(small.layout.ep, 4);
  experts.top_k = std::min(experts.top_k, 2);
  experts.ffn_hidden = 2 * small.layout.expert_tp;
  if (experts.shared_ffn_hidden > 0) experts.shared_ffn_hidden = small.layout.tp;
  experts.dense_layers = std::min({experts.dense_layers, 1, small.model.layers - 1});
  experts.period = std::min(experts.period, 2);
  // Room for every token: which ones a full expert drops depends on how they are sharded.
  small.training.expert_load = 1.0 * experts.count / experts.top_k;
}

/// Enough to reach the schedule's steady state.
int few_micro_batches(const Job& job, const Layout& layout) {
  switch (layout.schedule) {
    case ScheduleKind::custom:
      return job.micro_batches();
    case ScheduleKind::interleaved:
    case ScheduleKind::dualpipe:
    case ScheduleKind::dualpipe_v:
      return 2 * layout.pp;
    default:
      return std::min(job.micro_batches(), layout.pp + 1);
  }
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
  if (layout.chunks() > 1 && passes <= most_layer_passes) return;

  if (layout.schedule != ScheduleKind::custom) {
    layout.pp = std::min(layout.pp, most_pp);
    layout.virtual_stages = std::min(layout.virtual_stages, 2);
  }
  std::vector<int> few(layout.chunks(), 1);
  few.front() = std::min(counts.front(), 2);
  if (length(few) > 1) few.back() = std::min(counts.back(), 1);
  counts = few;
  small.model.layers = std::accumulate(few.begin(), few.end(), 0);
  if (small.training.recompute_layers > 1) small.training.recompute_layers = 1;
}

}  // namespace

Job shrunken(const Job& job) {
  Job small = job;
  shrink_degrees(small.layout);
  if (job.layout.plan) keep_planned_degrees(job.layout, small.layout);
  shrink_heads(job, small);
  shrink_pipeline(job, small);
  shrink_experts(small);

  const Layout& layout = small.layout;
  Training& training = small.training;
  const bool tp_splits_tokens = layout.sequence_parallel || job.model.experts.count > 0;
  training.seq_len = std::lcm(4, layout.sp * std::lcm(2, tp_splits_tokens ? layout.tp : 1));
  training.micro_batch = std::min(training.micro_batch, 2);
  training.global_batch = few_micro_batches(job, layout) * training.micro_batch * layout.dp;

  // Odd sizes, so that ZeRO's buffers and the vocabulary need their padding.
  Model& model = small.model;
  model.hidden = 7;
  model.ffn_hidden = 3 * layout.tp;
  model.vocab = 4 * layout.tp + 1;
  model.sliding_window = std::min(model.sliding_window, training.seq_len - 1);
  model.mtp_layers = std::min(model.mtp_layers, 2);
  // With no spare rows, an sp rank's flat shard of the table could be just the rows that it uses.
  model.max_positions = 2 * training.seq_len;
  small.framework.vocab_multiple = 1;
  if (job.layout.plan) grow_to_suit_plan(job, small);
  return small;
}

}  // namespace stepcast
