#include "workload/ops/accumulate.h"
#include "workload/ops/activation.h"
#include "workload/ops/attention.h"
#include "workload/ops/concat.h"
#include "workload/ops/cross_entropy.h"
#include "workload/ops/einsum.h"
#include "workload/ops/embedding.h"
#include "workload/ops/norm.h"
#include "workload/ops/repeat.h"
#include "workload/ops/reshape.h"
#include "workload/ops/rope.h"
#include "workload/ops/routing.h"
#include "workload/ops/sheet.h"
namespace stepcast {
Tensor Builder::einsum(const std::string& name, Tensor a, Tensor b, const Dims& r) {
  return ops::einsum(*this, name, a, b, r);
}
Tensor Builder::add(const std::string& name, Tensor a, Tensor b) {
  return ops::add(*this, name, a, b);
}
Tensor Builder::multiply(const std::string& name, Tensor a, Tensor b) {
  return ops::multiply(*this, name, a, b);
}
Tensor Builder::gelu(Tensor x) { return ops::gelu(*this, x); }
Tensor Builder::silu(Tensor x) { return ops::silu(*this, x); }
Tensor Builder::cast(Tensor x, NumberFormat t) { return ops::cast(*this, x, t); }
Tensor Builder::dropout(const std::string& name, Tensor x) { return ops::dropout(*this, name, x); }
Tensor Builder::rope(Tensor x) { return ops::rope(*this, x); }
Tensor Builder::rename(Tensor x, Dim a, Dim b) { return ops::rename(*this, x, a, b); }
Tensor Builder::repeat(Tensor x, Dim a, Dim b) { return ops::repeat(*this, x, a, b); }
Tensor Builder::take_from_whole(Tensor x, Dim a, Dim b) {
  return ops::take_from_whole(*this, x, a, b);
}
Tensor Builder::embedding(const std::string& name, Tensor a, Tensor b) {
  return ops::embedding(*this, name, a, b);
}
Tensor Builder::concat(Tensor a, Tensor b, Dim j) { return ops::concat(*this, a, b, j); }
Tensor Builder::narrow(Tensor x, Dim p, int f) { return ops::narrow(*this, x, p, f); }
Tensor Builder::reshape(Tensor x, const Dims& r) { return ops::reshape(*this, x, r); }
Tensor Builder::route(Tensor x, int k) { return ops::route(*this, x, k); }
Tensor Builder::dispatch(Tensor x, Tensor g, Dim a, Dim b, Dim c) {
  return ops::dispatch(*this, x, g, a, b, c);
}
Tensor Builder::dispatch_gates(Tensor a, Tensor b) { return ops::dispatch_gates(*this, a, b); }
Tensor Builder::combine(Tensor a, Tensor b) { return ops::combine(*this, a, b); }
Tensor Builder::flash_attention(Tensor q, Tensor k, Tensor v, bool d, int w) {
  return ops::flash_attention(*this, q, k, v, d, w);
}
void Builder::add_loss(Tensor a, Tensor b, double t, int s) {
  return ops::add_loss(*this, a, b, t, s);
}
std::vector<Tensor> Builder::linears(Tensor x, const std::vector<Projection>& projections,
                                     bool bias) {
  const Dims before = dims_of(x);
  const bool of_experts =
      length(before) > 2 && graph_.dims[before[2]].meaning == Dimension::Meaning::expert_slot;
  const auto kept_end = before.begin() + (of_experts ? 3 : 2);
  const Dims leading = of_experts ? Dims{before[1]} : Dims{};
  const auto joined = [](Dims dims, const Dims& more) {
    dims.insert(dims.end(), more.begin(), more.end());
    return dims;
  };
  const auto new_weight = [&](const std::string& name, const Dims& dims) {
    const Tensor made = weight(name, joined(leading, dims));
    graph_[made].of_experts = of_experts;
    return made;
  };

  const int pack = projections.size() > 1 ? ++packs_ : 0;
  std::vector<Tensor> results;
  for (const auto& [name, features] : projections) {
    const Tensor matrix = new_weight(name + ".weight", joined({kept_end, before.end()}, features));
    results.push_back(einsum(name, x, matrix, joined({before.begin(), kept_end}, features)));
    if (fp8_) graph_.ops.back().tags.emplace_back("linear");
    graph_.ops.back().pack = pack;
  }
  for (int index = 0; bias && index < length(results); ++index) {
    const auto& [name, features] = projections[index];
    results[index] = add(name + ".biased", results[index], new_weight(name + ".bias", features));
  }
  return results;
}

Tensor Builder::linear(const std::string& name, Tensor x, const Dims& features, bool bias) {
  return linears(x, {{name, features}}, bias).front();
}

Tensor Builder::add_gated_bias(const std::string& name, Tensor slots, Tensor slot_gates) {
  const Dims dims = dims_of(slots);
  const Tensor bias = weight(name + ".bias", {dims[1], dims[3]});
  graph_[bias].of_experts = true;
  return add(name + ".with_bias", slots,
             ops::multiply(*this, name + ".gated_bias", slot_gates, bias, dims));
}
Tensor Builder::rms_norm(const std::string& name, Tensor x) {
  return ops::rms_norm(*this, name, x, weight(name + ".gain", {last_dim(x)}));
}
Tensor Builder::layer_norm(const std::string& name, Tensor x) {
  const Tensor y = ops::layer_norm(*this, name, x, weight(name + ".gain", {last_dim(x)}));
  return add(name + ".biased", y, weight(name + ".bias", {last_dim(x)}));
}
Tensor Builder::unfused_attention(Tensor q, Tensor k, Tensor v, bool drops, int window) {
  const int first_op = length(graph_.ops);
  const Dims queries = dims_of(q);
  const Tensor scores = einsum("scores", q, k, {queries[0], queries[2], queries[1], dims_of(k)[1]});
  Tensor weights = ops::causal_softmax(*this, scores, queries[3], window);
  if (drops) weights = dropout("softmax.dropout", weights);
  const Tensor context = einsum("context", weights, v, dims_of(q, queries[3], last_dim(v)));
  tag_since(first_op, "core_attn");
  return context;
}
const OpKind::Test OpKind::einsum{[](const Operator* k) { return k->pattern == Pattern::matmul; }};
const OpKind::Test OpKind::add{[](const Operator* k) { return k->is_sum; }};
const OpKind::Test OpKind::cast{[](const Operator* k) { return k == &ops::cast_op; }};
const OpKind::Test OpKind::rope{[](const Operator* k) { return k == &ops::rope_op; }};
const OpKind::Test OpKind::rename{[](const Operator* k) { return k->pattern == Pattern::view; }};
const OpKind::Test OpKind::repeat{[](const Operator* k) { return k == &ops::repeat_op; }};
const OpKind::Test OpKind::dispatch{
    [](const Operator* k) { return k == &ops::permute_op<ops::Routed::tokens, true>; }};
const OpKind::Test OpKind::dispatch_gates{
    [](const Operator* k) { return k == &ops::permute_op<ops::Routed::gates, true>; }};
const OpKind::Test OpKind::slice{[](const Operator* k) { return k == &ops::slice_op; }};
const OpKind::Test OpKind::collective{[](const Operator* k) { return k == &ops::collective_op; }};
const OpKind::Test OpKind::embedding{[](const Operator* k) { return k == &ops::embedding_op; }};
const OpKind::Test OpKind::custom{[](const Operator* k) { return k == &ops::sheet_custom_op; }};
}  // namespace stepcast
