#include "workload/models/transformer.h"

#include <cmath>
#include <numeric>

#include "workload/graph/builder.h"

namespace stepcast {
namespace {

using Meaning = Dimension::Meaning;

/// Megatron's and nanotron's cross-entropy: a maximum and a sum that read the logits, and a
/// subtraction, an exponential and a division that read and write them.
constexpr int unfused_loss_sweeps = 8;

/// Writes one module.
class Transformer {
 public:
  Transformer(const std::string& name, const Job& job)
      : job_(job),
        model_(job.model),
        style_(job.model.style),
        g_(name, job.training.precision),
        batch_(g_.dim("batch", checked_multiply(job.training.micro_batch, job.layout.dp),
                      Meaning::sample)),
        seq_(g_.dim("seq", job.training.seq_len, Meaning::token)),
        hidden_(g_.dim("hidden", job.model.hidden)) {}

  Graph embedding() && {
    const bool shared = model_.tied_embeddings || model_.mtp_layers > 0;
    const Tensor table = g_.weight("embedding", {vocab(), hidden_}, shared);
    Tensor x = g_.embedding("embed", table, g_.data("tokens", {batch_, seq_}));
    if (style_.positions == Positions::learned) {
      const Tensor places = g_.weight("places", {g_.dim("place", model_.max_positions), hidden_});
      const Tensor positions = g_.data("positions", {batch_, seq_});
      x = g_.add("placed", x, g_.embedding("embed_places", places, positions));
    }
    x = dropout("embed.dropout", x);
    return std::move(g_).finish(x);
  }

  Graph layer(bool with_experts) && {
    const Tensor x = block(g_.input({batch_, seq_, hidden_}), with_experts);
    return std::move(g_).finish(x);
  }

  Graph head() && {
    const bool tied = model_.tied_embeddings;
    const Tensor table = g_.weight(tied ? "embedding" : "head", {vocab(), hidden_}, tied);
    const Tensor embedding =
        tied || model_.mtp_layers == 0 ? table : g_.weight("embedding", {vocab(), hidden_}, true);
    Tensor x = g_.input({batch_, seq_, hidden_});
    for (int depth = 0; depth <= model_.mtp_layers; ++depth) {
      const std::string ahead = depth > 0 ? "mtp" + std::to_string(depth) + "." : "";
      g_.prefix_weights(ahead);
      if (depth > 0)
        x = predict_further(x, embedding, g_.data(ahead + "tokens", {batch_, seq_}), depth);
      const Tensor logits =
          g_.einsum("logits", norm("final_norm", x), table, {batch_, seq_, vocab()});
      const Tensor labels = g_.data(ahead + "labels", {batch_, seq_});
      const LossKernel kernel = job_.framework.loss;
      g_.add_loss(kernel == LossKernel::fused ? logits : g_.cast(logits, DataType::fp32), labels,
                  job_.step_tokens(), kernel == LossKernel::unfused ? unfused_loss_sweeps : 1);
    }
    return std::move(g_).finish();
  }

 private:
  Tensor block(Tensor x, bool with_experts) {
    g_.use_fp8(true);
    x = g_.add("attention.residual", x, dropout("out.dropout", attention(norm("norm1", x))));
    const Tensor normal = norm("norm2", x);
    const Tensor y =
        with_experts ? mixture(normal) : mlp("", normal, g_.dim("ffn", model_.ffn_hidden));
    g_.use_fp8(false);
    return g_.add("mlp.residual", x, dropout("down.dropout", y));
  }

  /// DeepSeek's extra prediction layer: the state so far and the next token, through one more
  /// block.
  Tensor predict_further(Tensor x, Tensor table, Tensor tokens, int depth) {
    const Tensor embedded = g_.embedding("embed", table, tokens);
    g_.set_inner_layer(depth);
    const Tensor next = norm("token_norm", embedded);
    const Tensor both =
        g_.concat(norm("state_norm", x), next, g_.dim("both", std::int64_t{2} * model_.hidden));
    x = block(g_.linear("merge", both, {hidden_}, false), model_.experts.are_in(model_.layers - 1));
    g_.set_inner_layer(0);
    return x;
  }

  Tensor attention(Tensor x) {
    const Dim heads = g_.dim("heads", model_.heads);
    const Dim key = g_.dim("key", job_.training.seq_len, Meaning::token);
    auto [q, k, v] = model_.latent.kv_rank > 0 ? latent_qkv(x, heads) : grouped_qkv(x, heads);
    k = g_.rename(k, seq_, key);
    v = g_.rename(v, seq_, key);
    const Tensor context =
        job_.framework.attention == AttentionKernel::flash
            ? g_.flash_attention(q, k, v, model_.dropout, model_.sliding_window)
            : g_.unfused_attention(q, k, v, model_.dropout, model_.sliding_window);
    return g_.linear("out", context, {hidden_}, style_.biases);
  }

  std::array<Tensor, 3> grouped_qkv(Tensor x, Dim heads) {
    const Dim head_dim = g_.dim("head_dim", model_.head_dim);
    const Dim kv_heads = fewer_heads("kv_heads", model_.kv_heads, heads);
    const Dim kv_copies = kv_copies_needed() == model_.kv_heads
                              ? kv_heads
                              : fewer_heads("kv_copies", kv_copies_needed(), heads);
    // Megatron's one weight interleaves queries with their keys and values. Cut into more parts
    // than there are key heads, it gives no rank its own queries, so those are gathered too.
    const bool gathers_queries = job_.layout.tp > model_.kv_heads && !job_.layout.plan;
    const Dim made_heads = gathers_queries ? g_.dim("mixed_heads", model_.heads) : heads;
    std::vector<Tensor> qkv = g_.linears(x,
                                         {{"query", {made_heads, head_dim}},
                                          {"key", {kv_heads, head_dim}},
                                          {"value", {kv_heads, head_dim}}},
                                         style_.qkv_bias);
    if (gathers_queries) qkv[0] = g_.take_from_whole(qkv[0], made_heads, heads);
    const auto normalised = [&](const std::string& name, Tensor y) {
      return style_.qk_norm ? norm(name, y) : y;
    };
    return {positioned(normalised("query_norm", qkv[0])),
            positioned(g_.repeat(normalised("key_norm", qkv[1]), kv_heads, kv_copies)),
            g_.repeat(qkv[2], kv_heads, kv_copies)};
  }

  /// Only a part of each query and key is rotated, and all heads share that part of the key.
  std::array<Tensor, 3> latent_qkv(Tensor x, Dim heads) {
    const LatentAttention& latent = model_.latent;
    const Dim plain = g_.dim("head_dim", model_.head_dim);
    const Dim rotated = g_.dim("rope_dim", latent.rope_dim);
    const Dim joined = g_.dim("qk_dim", model_.head_dim + latent.rope_dim);
    const Dim one = fewer_heads("shared_head", 1, heads);
    const auto compress = [&](const std::string& name, int rank) {
      return norm(name + "_norm", g_.linear(name, x, {g_.dim(name, rank)}, false));
    };
    const Tensor for_q = latent.q_rank > 0 ? compress("q_latent", latent.q_rank) : x;
    const std::vector<Tensor> q =
        g_.linears(for_q, {{"query", {heads, plain}}, {"query_rope", {heads, rotated}}}, false);
    const Tensor q_rotated = g_.rope(q[1]);
    const std::vector<Tensor> kv = g_.linears(
        compress("kv_latent", latent.kv_rank),
        {{"key", {heads, plain}}, {"value", {heads, g_.dim("value_dim", latent.value_dim)}}},
        false);
    const Tensor k_rotated = g_.rope(g_.linear("key_rope", x, {one, rotated}, false));
    return {g_.concat(q[0], q_rotated, joined),
            g_.concat(kv[0], g_.repeat(k_rotated, one, heads), joined), kv[1]};
  }

  /// The first half of an MLP, on tokens or on the experts' slots.
  Tensor activation(const std::string& prefix, Tensor x, Dim width) {
    if (!style_.gated_mlp) return g_.gelu(g_.linear(prefix + "up", x, {width}, style_.biases));
    const std::vector<Tensor> both =
        g_.linears(x, {{prefix + "gate", {width}}, {prefix + "up", {width}}}, style_.biases);
    return g_.multiply(prefix + "gated", g_.silu(both[0]), both[1]);
  }

  Tensor mlp(const std::string& prefix, Tensor x, Dim width) {
    return g_.linear(prefix + "down", activation(prefix, x, width), {hidden_}, style_.biases);
  }

  /// As in Megatron, the gates scale the activation, so backward doesn't need the experts' output.
  Tensor weighted_experts(Tensor slots, Tensor slot_gates) {
    const Tensor active =
        activation("experts.", slots, g_.dim("expert_ffn", model_.experts.ffn_hidden));
    const Tensor weighted = g_.multiply("experts.weighted", active, slot_gates);
    const Tensor y = g_.linear("experts.down", weighted, {hidden_}, false);
    return style_.biases ? g_.add_gated_bias("experts.down", y, slot_gates) : y;
  }

  /// Each rank's tokens are a group, and each expert has the same number of slots for every group.
  Tensor mixture(Tensor x) {
    const Experts& experts = model_.experts;
    const Layout& layout = job_.layout;
    const double tokens =
        1.0 * job_.training.micro_batch * job_.training.seq_len / (layout.sp * layout.tp);
    const double even_share = tokens * experts.top_k / experts.count;
    const Dim slot = g_.dim(
        "slot", checked_round(std::ceil(even_share * job_.training.expert_load * (1 - 1e-12))),
        Meaning::expert_slot);
    const Dim group = g_.dim("group", std::int64_t{layout.dp} * layout.sp * layout.tp);
    const Dim choice = g_.dim("choice", experts.count);

    const Tensor routed = g_.rename(x, seq_, seq_);
    const Tensor logits =
        g_.einsum("router", routed, g_.weight("router", {hidden_, choice}), {batch_, seq_, choice});
    const Tensor gates = g_.route(logits, experts.top_k);
    const Tensor slots = g_.dispatch(routed, gates, group, g_.dim("expert", experts.count), slot);
    const Tensor y = g_.combine(weighted_experts(slots, g_.dispatch_gates(gates, slots)), gates);
    if (experts.shared_ffn_hidden == 0) return y;
    return g_.add("mixed", y, mlp("shared.", x, g_.dim("shared_ffn", experts.shared_ffn_hidden)));
  }

  /// Unfused attention needs keys for every head. A flash kernel shares them between heads, and
  /// needs copies only to give each rank that holds heads a whole one.
  [[nodiscard]] int kv_copies_needed() const {
    if (job_.framework.attention == AttentionKernel::unfused) return model_.heads;
    const Layout& layout = job_.layout;
    const int ranks = layout.tp * (layout.sp_style == SpStyle::ulysses ? layout.sp : 1);
    // Under a plan, they need not divide the heads.
    return std::lcm(model_.kv_heads, std::gcd(ranks, model_.heads));
  }

  Dim fewer_heads(const std::string& name, int count, Dim heads) {
    return count == model_.heads ? heads : g_.dim(name, count);
  }
  Dim vocab() { return g_.dim("vocab", job_.padded_vocab()); }
  Tensor positioned(Tensor x) { return style_.positions == Positions::rope ? g_.rope(x) : x; }
  Tensor norm(const std::string& name, Tensor x) {
    return style_.norm == Norm::layer_norm ? g_.layer_norm(name, x) : g_.rms_norm(name, x);
  }
  Tensor dropout(const std::string& name, Tensor x) {
    return model_.dropout ? g_.dropout(name, x) : x;
  }

  const Job& job_;
  const Model& model_;
  const Style& style_;
  Builder g_;
  Dim batch_;
  Dim seq_;
  Dim hidden_;
};

}  // namespace

Modules build_transformer(const Job& job) {
  Modules modules(job);
  modules[embedding_module] = Transformer("embedding", job).embedding();
  modules[head_module] = Transformer("head", job).head();
  for (int position = 1; position <= job.model.layers; ++position) {
    const ModuleKind kind = module_at(position, job.model);
    if (modules[kind].ops.empty())
      modules[kind] = Transformer("layer", job).layer(kind == expert_layer_module);
  }
  return modules;
}

}  // namespace stepcast
