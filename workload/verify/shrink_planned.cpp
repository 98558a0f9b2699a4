#include "workload/verify/shrink_planned.h"

#include <algorithm>
#include <map>
#include <numeric>

#include "workload/program/module_stages.h"

namespace stepcast {
namespace {

/// 1 for 1.
int smallest_factor(int of) {
  for (int factor = 2; factor * factor <= of; ++factor) {
    if (of % factor == 0) return factor;
  }
  return of;
}

/// By the dimensions' names, and on the small mesh.
class Parts {
 public:
  Parts(const Job& job, const Mesh& small) {
    for (const Graph& graph : build_sharded_modules(job)) {
      for (const TensorInfo& tensor : graph.tensors) {
        for (int place = 0; place < length(tensor.dims); ++place) {
          int& parts = parts_.try_emplace(graph.dims[tensor.dims[place]].name, 1).first->second;
          parts = std::lcm(parts, small.size(tensor.placement.split[place]));
        }
      }
    }
  }

  [[nodiscard]] int of(std::initializer_list<const char*> names) const {
    int all = 1;
    for (const char* name : names) all = std::lcm(all, parts_.contains(name) ? parts_.at(name) : 1);
    return all;
  }
  void grow(int& size, std::initializer_list<const char*> names) const {
    size = static_cast<int>(round_up(size, of(names)));
  }

 private:
  std::map<std::string, int> parts_;
};

/// Whichever axes divide the heads and the key heads still do, and no others.
void choose_heads(const Model& model, int parts, Model& small) {
  const int common = std::gcd(model.heads, parts);
  small.heads = common * smallest_factor(model.heads / common);
  small.kv_heads = model.kv_heads == model.heads ? small.heads : std::gcd(model.kv_heads, parts);
}

}  // namespace

void keep_planned_degrees(const Layout& layout, Layout& small) {
  small.tp = layout.tp;
  small.sp = layout.sp;
  while (layout.dp % small.dp != 0) --small.dp;
  if (small.dp == 1) small.dp = smallest_factor(layout.dp);
  if (layout.zero_group > 0) small.zero_group = small.sp * (small.dp / smallest_factor(small.dp));
  if (layout.expert_tp == 0) return;
  const int ranks = small.dp * small.tp * small.sp;
  small.expert_tp = std::gcd(layout.expert_tp, ranks);
  small.ep = std::gcd(layout.ep, ranks / small.expert_tp);
}

void grow_to_suit_plan(const Job& job, Job& small) {
  const Layout& layout = small.layout;
  const Parts parts(job, layout.mesh());
  Model& model = small.model;
  Training& training = small.training;

  const int micro_batches = small.micro_batches();
  const int samples = parts.of({"batch"});
  training.micro_batch =
      static_cast<int>(round_up(training.micro_batch, samples / std::gcd(samples, layout.dp)));
  training.global_batch = micro_batches * training.micro_batch * layout.dp;
  training.seq_len = std::lcm(4, 2 * parts.of({"seq", "key"}));
  model.sliding_window = std::min(job.model.sliding_window, training.seq_len - 1);
  model.max_positions = 2 * training.seq_len;
  model.mtp_layers = job.model.mtp_layers;

  choose_heads(job.model, std::lcm(layout.tp, parts.of({"heads", "kv_heads", "kv_copies"})), model);
  model.head_dim = 2;
  parts.grow(model.head_dim, {"head_dim", "qk_dim"});
  parts.grow(model.hidden, {"hidden", "both"});
  parts.grow(model.ffn_hidden, {"ffn"});
  parts.grow(model.max_positions, {"place"});
  small.framework.vocab_multiple = parts.of({"vocab"});
  parts.grow(model.latent.kv_rank, {"kv_latent"});
  parts.grow(model.latent.q_rank, {"q_latent"});
  parts.grow(model.latent.rope_dim, {"rope_dim", "qk_dim"});
  parts.grow(model.latent.value_dim, {"value_dim"});

  Experts& experts = model.experts;
  if (experts.count == 0) return;
  // The head's prediction layers are of the last layer's kind, and the plan lists their operators.
  if (model.mtp_layers > 0 &&
      experts.are_in(model.layers - 1) != job.model.experts.are_in(job.model.layers - 1)) {
    ++model.layers;
    ++*std::ranges::max_element(small.layout.chunk_layers);
  }
  experts.count = std::lcm(experts.count, parts.of({"expert", "choice"}));
  parts.grow(experts.ffn_hidden, {"expert_ffn"});
  parts.grow(experts.shared_ffn_hidden, {"shared_ffn"});
  training.expert_load = 1.0 * experts.count / experts.top_k;
}

}  // namespace stepcast
