#include "workload/layers/decoder.h"

#include "core/lists.h"
#include "workload/layers/layer.h"
#include "workload/ops/add.h"
#include "workload/ops/cast.h"
#include "workload/ops/concat.h"
#include "workload/ops/cross_entropy.h"
#include "workload/ops/dropout.h"
#include "workload/ops/einsum.h"
#include "workload/ops/embedding.h"

namespace stepcast {
namespace {

/// Passes over the logits in Megatron's and nanotron's cross-entropy: a maximum and a sum that read
/// them, and a subtraction, an exponential and a division that read and write them.
constexpr int unfused_loss_passes = 8;

Dim vocab_dim(LayerBuilder& g) { return g.dim("vocab", g.model.vocab, Split::tp); }

Tensor embed(LayerBuilder& g) {
  const Model& model = g.model;
  const bool shared = model.tied_embeddings || model.mtp_layers > 0;
  const Tensor table = g.weight("embedding", {vocab_dim(g), g.hidden}, shared);
  Tensor x = ops::embedding(g, "embed", table, g.data("tokens", {g.batch, g.seq}));
  if (model.positions == Positions::learned) {
    const Dim place = g.dim("place", model.max_positions, Split::replicated);
    const Tensor places = g.weight("places", {place, g.hidden});
    const Tensor positions = g.data("positions", {g.batch, g.seq});
    x = ops::add(g, "placed", x, ops::embedding(g, "embed_places", places, positions));
  }
  return model.dropout ? ops::dropout(g, "embed.dropout", x) : x;
}

/// A pre-norm residual layer.
Tensor decoder_layer(LayerBuilder& g, Tensor x) {
  const LayerSpec& spec = g.spec;
  const auto dropped = [&](const char* name, Tensor y) {
    return spec.has("dropout") ? ops::dropout(g, name, y) : y;
  };
  if (spec.has("parallel_block") && spec.mixer != nullptr && spec.mlp != nullptr) {
    const Tensor normal = g.norm("norm1", x);
    const Tensor mixed = spec.mixer->forward(g, normal);
    const Tensor y = ops::add(g, "branches", mixed, spec.mlp->forward(g, normal));
    g.graph().ops.back().tags.emplace_back("sums_branches");
    return ops::add(g, "residual", x, dropped("branches.dropout", y));
  }
  if (spec.mixer != nullptr) {
    const Tensor y = spec.mixer->forward(g, g.norm("norm1", x));
    x = ops::add(g, "attention.residual", x, dropped("out.dropout", y));
  }
  if (spec.mlp != nullptr) {
    const Tensor y = spec.mlp->forward(g, g.norm("norm2", x));
    x = ops::add(g, "mlp.residual", x, dropped("down.dropout", y));
  }
  return x;
}

/// DeepSeek's multi-token prediction: the state so far and the next token, through one more layer.
Tensor mtp_layer(LayerBuilder& g, Tensor x, Tensor table, Tensor tokens, int depth) {
  const Tensor embedded = ops::embedding(g, "embed", table, tokens);
  g.set_inner_layer(depth);
  const Tensor next = g.norm("token_norm", embedded, g.model.norm);
  const Dim twice = g.dim("both", std::int64_t{2} * g.model.hidden, Split::replicated);
  const Tensor both = ops::concat(g, g.norm("state_norm", x, g.model.norm), next, twice);
  // Not a `linear`, so that it stays in the model's precision under every recipe.
  const Tensor merge = g.weight("merge.weight", {twice, g.hidden});
  x = decoder_layer(g, ops::einsum(g, "merge", both, merge, g.dims_of(x)));
  g.set_inner_layer(0);
  return x;
}

void add_head(LayerBuilder& g, double step_tokens) {
  const Model& model = g.model;
  const bool tied = model.tied_embeddings;
  const Dims rows{vocab_dim(g), g.hidden};
  const Tensor table = g.weight(tied ? "embedding" : "head", rows, tied);
  const Tensor embedding =
      tied || model.mtp_layers == 0 ? table : g.weight("embedding", rows, true);
  Tensor x = g.input({g.batch, g.seq, g.hidden});
  for (int depth = 0; depth <= model.mtp_layers; ++depth) {
    const std::string prefix = depth > 0 ? "mtp" + std::to_string(depth) + "." : "";
    g.prefix_weights(prefix);
    if (depth > 0)
      x = mtp_layer(g, x, embedding, g.data(prefix + "tokens", {g.batch, g.seq}), depth);
    const Tensor normal = g.norm("final_norm", x, model.norm);
    const Tensor logits = ops::einsum(g, "logits", normal, table, {g.batch, g.seq, rows[0]});
    const Tensor labels = g.data(prefix + "labels", {g.batch, g.seq});
    const LossKernel kernel = g.framework.loss;
    ops::add_loss(g, kernel == LossKernel::fused ? logits : ops::cast(g, logits, DataType::fp32),
                  labels, step_tokens, kernel == LossKernel::unfused ? unfused_loss_passes : 1);
  }
}

/// Sharding plans and `verify` identify a weight by its name.
void check_weight_names(const Graph& graph) {
  std::vector<std::string_view> names;
  names.reserve(graph.parameters.size());
  for (const Parameter& parameter : graph.parameters) {
    const std::string& name = graph[parameter.weight].name;
    if (contains(names, name)) {
      throw std::logic_error("a layer has two weights named " + name +
                             ". Names must be unique across its mixer and its MLP, so rename one.");
    }
    names.emplace_back(name);
  }
}

}  // namespace

const Keys& decoder_layer_keys() {
  using namespace key_type;
  static const Keys keys{
      {"norm", choice<Norm>(), "", "The kind of normalisation. The default is the family's."},
      {"biases", flag(), "", "Whether linear layers have biases. The default is the family's."},
      {"dropout", flag(), "",
       "Whether dropout follows the embedding, the softmax and each residual branch. The default "
       "is true for `gpt` only."},
      {"parallel_block", flag(), "false",
       "Whether attention and the MLP read one norm and join the residual stream together, as in "
       "GPT-J and PaLM. Without biases, tensor parallelism then reduces their sum only once."},
  };
  return keys;
}

Graph decoder_module(ModuleRole role, const LayerSpec& spec, const Model& model,
                     const Training& training, const Framework& framework) {
  LayerBuilder g(std::string(name_of(role)), model, spec, training, framework);
  Tensor output;
  if (role == ModuleRole::embedding) output = embed(g);
  if (role == ModuleRole::layer) output = decoder_layer(g, g.input({g.batch, g.seq, g.hidden}));
  if (role == ModuleRole::head) add_head(g, 1.0 * training.global_batch * training.seq_len);
  check_weight_names(g.graph());
  return std::move(g).finish(output);
}

void resize(Graph& graph, std::string_view dim, std::int64_t size) {
  const auto found = std::ranges::find(graph.dims, dim, &Dimension::name);
  if (found != graph.dims.end()) found->size = size;
}

void fit_to_layout(Graph& graph, const LayerSpec& spec, const Job& job) {
  resize(graph, "batch", checked_multiply(job.training.micro_batch, job.layout.dp));
  resize(graph, "vocab", job.padded_vocab());
  for (const LayerKind* kind : spec.kinds()) {
    if (kind->fit_to_layout != nullptr) kind->fit_to_layout(graph, spec, job);
  }
}

Modules build_decoder(const Job& job) {
  Modules modules(job);
  for (const ModuleId id : modules.base_ids()) {
    const LayerSpec& spec = modules.spec(id, job.model);
    modules[id] = decoder_module(modules.role(id), spec, job.model, job.training, job.framework);
    fit_to_layout(modules[id], spec, job);
  }
  return modules;
}

}  // namespace stepcast
