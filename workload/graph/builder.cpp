#include "workload/graph/builder.h"

#include <algorithm>
#include <cmath>
#include <tuple>
#include <utility>

namespace stepcast {

Builder::Builder(std::string name, DataType type) : graph_{.name = std::move(name)}, type_(type) {}

Dim Builder::dim(const std::string& name, std::int64_t size, Dimension::Meaning meaning) {
  const auto known = std::ranges::find(graph_.dims, name, &Dimension::name);
  if (known != graph_.dims.end()) return static_cast<Dim>(known - graph_.dims.begin());
  graph_.dims.push_back({name, size, meaning});
  return length(graph_.dims) - 1;
}

Tensor Builder::input(const Dims& dims) {
  return graph_.input = graph_.add({"input", dims, type_});
}

Tensor Builder::data(const std::string& name, const Dims& dims) {
  return graph_.add({name, dims, DataType::index, Role::data});
}

Tensor Builder::weight(const std::string& name, const Dims& dims, bool tied) {
  const Tensor made = graph_.add({prefix_ + name, dims, type_, Role::weight});
  graph_[made].tied = tied;
  graph_.parameters.push_back({made});
  return made;
}

Tensor Builder::apply(Op op, const Dims& result) {
  op.outputs = {graph_.add({op.name, result, type_})};
  op.inner_layer = inner_layer_;
  return graph_.ops.emplace_back(std::move(op)).outputs.front();
}

void Builder::add_result(const std::string& name, const Dims& dims, DataType type) {
  graph_.ops.back().outputs.push_back(graph_.add({name, dims, type}));
}

Tensor Builder::einsum(const std::string& name, Tensor a, Tensor b, const Dims& result) {
  return apply({OpKind::einsum, name, {a, b}}, result);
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
  if (fp8_ && !fp8_copies_.contains(x)) fp8_copies_[x] = cast(x, DataType::fp8);

  const int pack = projections.size() > 1 ? ++packs_ : 0;
  std::vector<Tensor> results;
  for (const auto& [name, features] : projections) {
    const Tensor matrix = new_weight(name + ".weight", joined({kept_end, before.end()}, features));
    graph_[matrix].has_fp8_copies = fp8_;
    results.push_back(einsum(name, fp8_ ? fp8_copies_[x] : x, matrix,
                             joined({before.begin(), kept_end}, features)));
    graph_.ops.back().fp8 = fp8_;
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

Tensor Builder::add(const std::string& name, Tensor a, Tensor b) {
  return apply({OpKind::add, name, {a, b}}, dims_of(a));
}

Tensor Builder::add_gated_bias(const std::string& name, Tensor slots, Tensor slot_gates) {
  const Dims dims = dims_of(slots);
  const Tensor bias = weight(name + ".bias", {dims[1], dims[3]});
  graph_[bias].of_experts = true;
  const Tensor gated = apply({OpKind::multiply, name + ".gated_bias", {slot_gates, bias}}, dims);
  return add(name + ".with_bias", slots, gated);
}

Tensor Builder::multiply(const std::string& name, Tensor a, Tensor b) {
  return apply({OpKind::multiply, name, {a, b}}, dims_of(a));
}

Tensor Builder::gelu(Tensor x) { return apply({OpKind::gelu, "gelu", {x}}, dims_of(x)); }

Tensor Builder::silu(Tensor x) { return apply({OpKind::silu, "silu", {x}}, dims_of(x)); }

Tensor Builder::cast(Tensor x, DataType type) {
  if (graph_[x].type == type) return x;
  const Tensor y = apply({OpKind::cast, graph_[x].name + ".cast", {x}}, dims_of(x));
  graph_[y].type = type;
  return y;
}

Tensor Builder::dropout(const std::string& name, Tensor x) {
  const Tensor y =
      apply({.kind = OpKind::dropout, .name = name, .inputs = {x}, .dropout_seed = ++dropouts_},
            dims_of(x));
  add_result(name + ".mask", dims_of(x), DataType::mask);
  return y;
}

Tensor Builder::rope(Tensor x) {
  return apply({.kind = OpKind::rope,
                .name = graph_[x].name + ".rope",
                .inputs = {x},
                .whole = {dims_of(x).back()}},
               dims_of(x));
}

Tensor Builder::relabel(OpKind kind, const std::string& name, Tensor x, Dim from, Dim to) {
  Dims result = dims_of(x);
  std::ranges::replace(result, from, to);
  return apply({.kind = kind,
                .name = name,
                .inputs = {x},
                .whole = {dims_of(x).back(), result.back()},
                .linked = {from, to}},
               result);
}

Tensor Builder::rename(Tensor x, Dim from, Dim to) {
  return relabel(OpKind::rename, std::string(graph_[x].name), x, from, to);
}

Tensor Builder::repeat(Tensor x, Dim from, Dim to) {
  return from == to ? x : relabel(OpKind::repeat, graph_[x].name + ".repeat", x, from, to);
}

Tensor Builder::take_from_whole(Tensor x, Dim from, Dim to) {
  const Tensor y = relabel(OpKind::repeat, graph_[x].name + ".part", x, from, to);
  graph_.ops.back().linked.clear();
  graph_.ops.back().whole.push_back(from);
  return y;
}

Tensor Builder::norm(OpKind kind, const std::string& name, Tensor x) {
  const Dims row{dims_of(x).back()};
  const Tensor gain = weight(name + ".gain", row);
  return apply({.kind = kind, .name = name, .inputs = {x, gain}, .whole = row}, dims_of(x));
}

Tensor Builder::layer_norm(const std::string& name, Tensor x) {
  const Tensor y = norm(OpKind::layer_norm, name, x);
  return add(name + ".biased", y, weight(name + ".bias", {dims_of(x).back()}));
}

Tensor Builder::rms_norm(const std::string& name, Tensor x) {
  return norm(OpKind::rms_norm, name, x);
}

Tensor Builder::embedding(const std::string& name, Tensor table, Tensor ids) {
  Dims result = dims_of(ids);
  result.push_back(dims_of(table).back());
  return apply({OpKind::embedding, name, {table, ids}}, result);
}

Tensor Builder::concat(Tensor a, Tensor b, Dim joined) {
  Dims result = dims_of(a);
  result.back() = joined;
  return apply({.kind = OpKind::concat,
                .name = graph_[a].name + ".joined",
                .inputs = {a, b},
                .whole = {dims_of(a).back(), dims_of(b).back(), joined}},
               result);
}

Tensor Builder::narrow(Tensor x, Dim part, int from) {
  Dims result = dims_of(x);
  result.back() = part;
  return apply({.kind = OpKind::narrow,
                .name = graph_[x].name + ".part",
                .inputs = {x},
                .whole = {dims_of(x).back(), part},
                .count = from},
               result);
}

Tensor Builder::reshape(Tensor x, const Dims& result) {
  const Dims before = dims_of(x);
  Op op{.kind = OpKind::rename, .name = graph_[x].name + ".reshaped", .inputs = {x}};
  // Only a split of a run's first dimension leaves each rank with consecutive elements.
  for (const auto& [own, other] : {std::tie(before, result), std::tie(result, before)}) {
    bool is_first = true;
    for (const Dim dim : own) {
      if (std::ranges::count(other, dim) == 0)
        (std::exchange(is_first, false) ? op.linked : op.whole).push_back(dim);
    }
  }
  return apply(std::move(op), result);
}

Tensor Builder::route(Tensor logits, int top_k) {
  return apply({.kind = OpKind::route,
                .name = "gates",
                .inputs = {logits},
                .whole = {dims_of(logits).back()},
                .count = top_k},
               dims_of(logits));
}

Tensor Builder::dispatch(Tensor x, Tensor gates, Dim group, Dim expert, Dim slot) {
  const Dims slots{group, expert, slot, dims_of(x).back()};
  return apply({.kind = OpKind::dispatch, .name = "dispatch", .inputs = {x, gates}, .whole = slots},
               slots);
}

Tensor Builder::dispatch_gates(Tensor gates, Tensor slots) {
  Dims result = dims_of(slots);
  result.pop_back();
  return apply(
      {.kind = OpKind::dispatch_gates, .name = "slot_gates", .inputs = {gates}, .whole = result},
      result);
}

Tensor Builder::combine(Tensor slots, Tensor gates) {
  Dims result = dims_of(gates);
  result.back() = dims_of(slots).back();
  return apply({.kind = OpKind::combine,
                .name = "combine",
                .inputs = {slots, gates},
                .whole = dims_of(slots)},
               result);
}

double Builder::attention_scale(Tensor q) const {
  return 1 / std::sqrt(static_cast<double>(graph_.dims[dims_of(q).back()].size));
}

Tensor Builder::flash_attention(Tensor q, Tensor k, Tensor v, bool drops, int window) {
  const Dims queries = dims_of(q);
  const Dims keys = dims_of(k);
  const Tensor context = apply({.kind = OpKind::attention,
                                .name = "attention",
                                .inputs = {q, k, v},
                                .whole = {keys[1], keys[3], dims_of(v)[3]},
                                .linked = {queries[2], keys[2]},
                                .attention_core = true,
                                .scale = attention_scale(q),
                                .count = window,
                                .dropout_seed = drops ? ++dropouts_ : 0},
                               {queries[0], queries[1], queries[2], dims_of(v)[3]});
  add_result("attention.log_sum_exp", {queries[0], queries[1], queries[2]}, DataType::fp32);
  return context;
}

Tensor Builder::unfused_attention(Tensor q, Tensor k, Tensor v, bool drops, int window) {
  const int first_op = length(graph_.ops);
  const Dims queries = dims_of(q);
  const Dim key = dims_of(k)[1];
  const Dims square{queries[0], queries[2], queries[1], key};

  const Tensor scores = einsum("scores", q, k, square);
  Tensor weights = apply({.kind = OpKind::softmax,
                          .name = "softmax",
                          .inputs = {scores},
                          .whole = {key},
                          .scale = attention_scale(q),
                          .count = window},
                         square);
  if (drops) weights = dropout("softmax.dropout", weights);
  const Tensor context =
      einsum("context", weights, v, {queries[0], queries[1], queries[2], dims_of(v)[3]});

  for (int op = first_op; op < length(graph_.ops); ++op) graph_.ops[op].attention_core = true;
  return context;
}

Graph Builder::finish(Tensor output) && {
  graph_.output = output;
  return std::move(graph_);
}

void Builder::add_loss(Tensor logits, Tensor labels, double step_tokens, int sweeps) {
  const Tensor loss = apply({.kind = OpKind::cross_entropy,
                             .name = "loss",
                             .inputs = {logits, labels},
                             .scale = 1 / step_tokens,
                             .sweeps = sweeps},
                            {});
  graph_[loss].type = DataType::fp32;
  graph_.losses.push_back(loss);
  add_result("loss.log_sum_exp", dims_of(labels), DataType::fp32);
}

}  // namespace stepcast
