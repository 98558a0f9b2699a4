#include "workload/models/transformer.h"

#include <numeric>

#include "workload/graph/builder.h"

namespace stepcast {
namespace {

using Meaning = Dimension::Meaning;

/// Writes one module.
class Transformer {
 public:
  Transformer(const std::string& name, const Job& job)
      : job_(job),
        model_(job.model),
        gpt_(job.model.family == Family::gpt),
        g_(name, job.training.precision),
        batch_(g_.dim("batch", checked_multiply(job.training.micro_batch, job.layout.dp),
                      Meaning::sample)),
        seq_(g_.dim("seq", job.training.seq_len, Meaning::token)),
        hidden_(g_.dim("hidden", job.model.hidden)) {}

  Graph embedding() && {
    const Tensor table = g_.weight("embedding", {vocab(), hidden_}, model_.tied_embeddings);
    Tensor x = g_.embedding("embed", table, g_.data("tokens", {batch_, seq_}));
    if (gpt_) {
      const Tensor places = g_.weight("places", {g_.dim("place", model_.max_positions), hidden_});
      const Tensor positions = g_.data("positions", {batch_, seq_});
      x = g_.add("placed", x, g_.embedding("embed_places", places, positions));
    }
    x = dropout("embed.dropout", x);
    return std::move(g_).finish(x);
  }

  Graph layer() && {
    Tensor x = g_.input({batch_, seq_, hidden_});
    x = g_.add("attention.residual", x, dropout("out.dropout", attention(norm("norm1", x))));
    x = g_.add("mlp.residual", x, dropout("down.dropout", mlp(norm("norm2", x))));
    return std::move(g_).finish(x);
  }

  Graph head() && {
    const Tensor x = norm("final_norm", g_.input({batch_, seq_, hidden_}));
    const bool tied = model_.tied_embeddings;
    const Tensor table = g_.weight(tied ? "embedding" : "head", {vocab(), hidden_}, tied);
    const Tensor logits =
        g_.cast(g_.einsum("logits", x, table, {batch_, seq_, vocab()}), DataType::fp32);
    const Tensor labels = g_.data("labels", {batch_, seq_});
    return std::move(g_).finish_with_loss(logits, labels, job_.step_tokens());
  }

 private:
  Tensor attention(Tensor x) {
    const Dim heads = g_.dim("heads", model_.heads);
    const Dim head_dim = g_.dim("head_dim", model_.head_dim);
    const Dim key = g_.dim("key", job_.training.seq_len, Meaning::token);
    const Dim kv_heads = fewer_heads("kv_heads", model_.kv_heads, heads);
    const Dim kv_copies = kv_copies_needed() == model_.kv_heads
                              ? kv_heads
                              : fewer_heads("kv_copies", kv_copies_needed(), heads);
    const auto project_kv = [&](const std::string& name) {
      return g_.repeat(g_.linear(name, x, {kv_heads, head_dim}, gpt_), kv_heads, kv_copies);
    };

    const Tensor q = positioned(g_.linear("query", x, {heads, head_dim}, gpt_));
    const Tensor k = g_.rename(positioned(project_kv("key")), seq_, key);
    const Tensor v = g_.rename(project_kv("value"), seq_, key);
    const Tensor context = job_.framework.attention == AttentionKernel::flash
                               ? g_.flash_attention(q, k, v, model_.dropout)
                               : g_.unfused_attention(q, k, v, model_.dropout);
    return g_.linear("out", context, {hidden_}, gpt_);
  }

  Tensor mlp(Tensor x) {
    const Dim ffn = g_.dim("ffn", model_.ffn_hidden);
    if (gpt_) return g_.linear("down", g_.gelu(g_.linear("up", x, {ffn}, true)), {hidden_}, true);
    const Tensor gate = g_.linear("gate", x, {ffn}, false);
    const Tensor up = g_.linear("up", x, {ffn}, false);
    return g_.linear("down", g_.multiply("gated", g_.silu(gate), up), {hidden_}, false);
  }

  /// Unfused attention needs keys for every head. A flash kernel shares them between heads, and
  /// needs copies only to give each rank that holds heads a whole one.
  [[nodiscard]] int kv_copies_needed() const {
    if (job_.framework.attention == AttentionKernel::unfused) return model_.heads;
    const Layout& layout = job_.layout;
    return std::lcm(model_.kv_heads,
                    layout.tp * (layout.sp_style == SpStyle::ulysses ? layout.sp : 1));
  }

  Dim fewer_heads(const std::string& name, int count, Dim heads) {
    return count == model_.heads ? heads : g_.dim(name, count);
  }
  Dim vocab() { return g_.dim("vocab", job_.padded_vocab()); }
  Tensor positioned(Tensor x) { return gpt_ ? x : g_.rope(x); }
  Tensor norm(const std::string& name, Tensor x) {
    return gpt_ ? g_.layer_norm(name, x) : g_.rms_norm(name, x);
  }
  Tensor dropout(const std::string& name, Tensor x) {
    return model_.dropout ? g_.dropout(name, x) : x;
  }

  const Job& job_;
  const Model& model_;
  bool gpt_;
  Builder g_;
  Dim batch_;
  Dim seq_;
  Dim hidden_;
};

}  // namespace

Modules build_transformer(const Job& job) {
  return {Transformer("embedding", job).embedding(), Transformer("layer", job).layer(),
          Transformer("head", job).head()};
}

}  // namespace stepcast
