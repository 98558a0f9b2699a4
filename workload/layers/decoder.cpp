#include "workload/layers/decoder.h"

#include "core/lists.h"
#include "workload/layers/layer.h"
#include "workload/layers/residual.h"
#include "workload/layers/vision.h"
#include "workload/ops/activation.h"
#include "workload/ops/add.h"
#include "workload/ops/cast.h"
#include "workload/ops/concat.h"
#include "workload/ops/cross_entropy.h"
#include "workload/ops/dropout.h"
#include "workload/ops/einsum.h"
#include "workload/ops/embedding.h"
#include "workload/passes/lora.h"

namespace stepcast {
namespace {

/// Passes over the logits in Megatron's and nanotron's cross-entropy: a maximum and a sum that read
/// them, and a subtraction, an exponential and a division that read and write them.
constexpr int unfused_loss_passes = 8;

Dim vocab_dim(LayerBuilder& g) { return g.dim("vocab", g.model.vocab, Split::tp); }

enum class NormPosition : std::uint8_t { before, after, both };

Tensor embedding_table(LayerBuilder& g, bool tied) {
  g.set_part(ModelPart::embedding);
  const Tensor table = g.weight("embedding", {vocab_dim(g), g.hidden}, {.rows = 1});
  g[table].tied = tied;
  return table;
}

Tensor embed(LayerBuilder& g, const Training& training) {
  const Model& model = g.model;
  const Tensor table = embedding_table(g, model.tied_embeddings || model.mtp_layers > 0);
  Tensor x = ops::embedding(g, "embed", table, g.data("tokens", {g.batch, g.seq}));
  if (model.positions == Positions::learned) {
    const Dim place = g.dim("place", model.max_positions, Split::replicated);
    const Tensor places = g.weight("places", {place, g.hidden}, {.rows = 1});
    const Tensor positions = g.data("positions", {g.batch, g.seq});
    x = ops::add(g, "placed", x, ops::embedding(g, "embed_places", places, positions));
  }
  if (model.embedding_norm) x = g.norm("embed.norm", x, model.norm);
  if (training.images > 0) x = add_images(g, x, training);
  return widen_residual(g, model.dropout ? ops::dropout(g, "embed.dropout", x) : x);
}

/// A mixer and an MLP, each with its norms and its residual connection.
Tensor decoder_layer(LayerBuilder& g, Tensor x) {
  const LayerSpec& spec = g.spec;
  const auto position = static_cast<NormPosition>(spec["norm_position"]);
  const auto before = [&](const std::string& name, Tensor y) {
    return position == NormPosition::after ? y : g.norm(name, y);
  };
  const auto after = [&](const std::string& name, Tensor y) {
    if (position != NormPosition::before) y = g.norm(name + ".norm", y);
    return spec.has("dropout") ? ops::dropout(g, name + ".dropout", y) : y;
  };
  const auto begin_mlp = [&] {
    g.set_part(ModelPart::mlp);
    g.set_graph_part(spec.has("experts") ? GraphPart::moe_router : GraphPart::mlp);
  };
  g.set_part(ModelPart::mixer);
  g.set_graph_part(spec.has("mamba_heads") ? GraphPart::mamba : GraphPart::attn);
  if (spec.has("parallel_block") && spec.mixer != nullptr && spec.mlp != nullptr) {
    return add_branch(g, "residual", x, [&](Tensor input) {
      Tensor normal = before("norm1", input);
      const Tensor mixed = spec.mixer->forward(g, normal);
      begin_mlp();
      if (spec.has("separate_norms")) normal = before("norm2", input);
      const Tensor y = ops::add(g, "branches", mixed, spec.mlp->forward(g, normal));
      g.graph().ops.back().tags.emplace_back("sums_branches");
      return after("branches", y);
    });
  }
  if (spec.mixer != nullptr) {
    x = add_branch(g, "attention.residual", x, [&](Tensor input) {
      return after("out", spec.mixer->forward(g, before("norm1", input)));
    });
  }
  begin_mlp();
  if (spec.mlp == nullptr) return x;
  return add_branch(g, "mlp.residual", x, [&](Tensor input) {
    return after("down", spec.mlp->forward(g, before("norm2", input)));
  });
}

/// DeepSeek's multi-token prediction: the state so far and the next token, through one more layer.
Tensor mtp_layer(LayerBuilder& g, Tensor x, Tensor table, Tensor tokens, int depth) {
  const Tensor embedded = ops::embedding(g, "embed", table, tokens);
  g.set_inner_layer(depth);
  const Tensor next = g.norm("token_norm", embedded, g.model.norm);
  const Dim twice = g.dim("both", std::int64_t{2} * g.model.hidden, Split::replicated);
  const Tensor both = ops::concat(g, g.norm("state_norm", x, g.model.norm), next, twice);
  // Not a `linear`, so that it stays in the model's precision under every recipe.
  const Tensor merge = g.weight("merge.weight", {twice, g.hidden}, {.rows = 1});
  x = decoder_layer(g, widen_residual(g, ops::einsum(g, "merge", both, merge, g.dims_of(x))));
  g.set_inner_layer(0);
  g.set_graph_part(GraphPart::outside);
  g.set_part(ModelPart::head);
  return x;
}

void add_head(LayerBuilder& g, double step_tokens) {
  const Model& model = g.model;
  const bool tied = model.tied_embeddings;
  const Dims rows{vocab_dim(g), g.hidden};
  g.set_part(ModelPart::head);
  const Tensor table = tied ? embedding_table(g, true) : g.weight("head", rows, {.rows = 1});
  const Tensor embedding = tied || model.mtp_layers == 0 ? table : embedding_table(g, true);
  g.set_part(ModelPart::head);
  if (model.mtp_shared) g.reuse_weights();
  Tensor x = g.input(residual_dims(g));
  for (int depth = 0; depth <= model.mtp_layers; ++depth) {
    const std::string prefix = depth > 0 ? "mtp" + std::to_string(depth) + "." : "";
    if (depth == 1 || !model.mtp_shared) g.prefix_weights(prefix);
    if (depth > 0)
      x = mtp_layer(g, x, embedding, g.data(prefix + "tokens", {g.batch, g.seq}), depth);
    x = collapse_residual(g, x);
    const Tensor normal = g.norm("final_norm", x, model.norm);
    Tensor logits = ops::einsum(g, "logits", normal, table, {g.batch, g.seq, rows[0]});
    if (model.logit_softcap > 0) logits = ops::softcap(g, logits);
    const Tensor labels = g.data(prefix + "labels", {g.batch, g.seq});
    const LossKernel kernel = g.framework.loss;
    ops::add_loss(
        g, kernel == LossKernel::fused ? logits : ops::cast(g, logits, DataType::fp32), labels,
        step_tokens,
        kernel == LossKernel::unfused || kernel == LossKernel::eager ? unfused_loss_passes : 1);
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
      {"separate_norms", flag(), "false",
       "With `parallel_block`, whether the mixer and the MLP each have their own norm, as in "
       "GPT-NeoX."},
      {"norm_position", choice({"before", "after", "both"}), "before",
       "Whether a norm comes `before` the mixer and the MLP, `after` each and before its result "
       "joins the residual stream, as in OLMo 2, or in `both` places, as in Gemma."},
  };
  return keys;
}

Graph decoder_module(ModuleRole role, const LayerSpec& spec, const Model& model,
                     const Training& training, const Framework& framework) {
  LayerBuilder g(std::string(name_of(role)), model, spec, training, framework);
  g.set_graph_part(GraphPart::outside);
  Tensor output;
  if (role == ModuleRole::embedding) output = embed(g, training);
  if (role == ModuleRole::layer) output = decoder_layer(g, g.input(residual_dims(g)));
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
  if (job.training.images > 0) fit_tower_to_layout(graph, job.layout);
}

std::vector<bool> modules_with_backward(const Modules& modules) {
  std::vector<bool> has_backward(modules.size());
  bool is_training = false;
  for (int position = 0; position < modules.positions(); ++position) {
    const ModuleId id = modules.base_at(position);
    is_training = is_training || std::ranges::any_of(modules[id].parameters, &Parameter::trainable);
    if (is_training) has_backward[id] = true;
  }
  return has_backward;
}

Modules build_decoder(const Job& job) {
  Modules modules(job);
  for (const ModuleId id : modules.base_ids()) {
    const LayerSpec& spec = modules.spec(id, job.model);
    modules[id] = decoder_module(modules.role(id), spec, job.model, job.training, job.framework);
    fit_to_layout(modules[id], spec, job);
    if (!job.training.lora_targets.empty() && !spec.is_frozen)
      add_lora(modules[id], job.training, job.framework.packs_adapters);
    for (Parameter& each : modules[id].parameters)
      each.trainable = !spec.is_frozen && job.training.trains(modules[id][each.weight].part);
  }
  return modules;
}

}  // namespace stepcast
