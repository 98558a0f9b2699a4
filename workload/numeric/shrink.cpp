#include <algorithm>
#include <numeric>

#include "workload/numeric/verify.h"
#include "workload/pipeline/stage_split.h"

namespace stepcast {
namespace {

constexpr int most_dp = 4;
constexpr int most_tp = 8;
constexpr int most_sp = 4;
constexpr int most_pp = 4;

/// Keeps which of the three cases holds: a key head for every head, at least one for every tp rank,
/// or fewer than tp ranks.
void shrink_heads(const Job& job, Job& small) {
  const Layout& layout = small.layout;
  Model& model = small.model;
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

/// One layer a stage and one more, except that an end stage without layers stays so.
void shrink_stages(const Job& job, Job& small) {
  const Layout& layout = job.layout;
  const int layers = job.model.layers;
  std::vector<int> counts = layout.stage_layers;
  if (counts.empty()) counts = split_layers(layout.split_rule, layers, layout.pp, {{}, 1_us, {}});

  std::vector<int>& few = small.layout.stage_layers;
  few.assign(small.layout.pp, 1);
  few.front() = std::min(counts.front(), 2);
  if (length(few) > 1) few.back() = std::min(counts.back(), 1);
  small.model.layers = std::accumulate(few.begin(), few.end(), 0);
}

}  // namespace

Job shrunken(const Job& job) {
  Job small = job;
  Layout& layout = small.layout;
  layout.dp = std::min(layout.dp, most_dp);
  layout.tp = std::min(layout.tp, most_tp);
  layout.sp = std::min(layout.sp, most_sp);
  layout.pp = std::min(layout.pp, most_pp);
  shrink_heads(job, small);
  shrink_stages(job, small);

  Training& training = small.training;
  training.seq_len = std::lcm(4, layout.sp * std::lcm(2, layout.sequence_parallel ? layout.tp : 1));
  training.micro_batch = std::min(training.micro_batch, 2);
  // One more micro-batch than stages reaches 1F1B's steady state.
  training.global_batch =
      std::min(job.micro_batches(), layout.pp + 1) * training.micro_batch * layout.dp;

  // Odd sizes, so that ZeRO's buffers and the vocabulary need their padding.
  Model& model = small.model;
  model.hidden = 7;
  model.ffn_hidden = 3 * layout.tp;
  model.vocab = 4 * layout.tp + 1;
  // With no spare rows, an sp rank's flat shard of the table could be just the rows that it uses.
  model.max_positions = 2 * training.seq_len;
  small.framework.vocab_multiple = 1;
  return small;
}

}  // namespace stepcast
