#include "support/random_job.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <numeric>

#include "scenario/config/read_job.h"
#include "scenario/config/read_precision.h"
#include "support/property.h"
#include "workload/layers/layer.h"
#include "workload/policies.h"

namespace stepcast::test {
namespace {

template <class Enum>
Enum draw_enum() {
  return static_cast<Enum>(draw(0, length(enum_names<Enum>) - 1));
}

/// A divisor of `number`.
int draw_divisor(int number) {
  std::vector<int> divisors;
  for (int each = 1; each <= number; ++each) {
    if (number % each == 0) divisors.push_back(each);
  }
  return draw_from(divisors);
}

bool draw_rarely() { return draw(0, 3) == 3; }

void draw_pipeline(Layout& layout) {
  layout.schedule = static_cast<ScheduleKind>(draw(0, static_cast<int>(ScheduleKind::dualpipe_v)));
  if (layout.schedule == ScheduleKind::dualpipe && layout.pp % 2 == 1)
    layout.schedule = ScheduleKind::dualpipe_v;
  if (layout.schedule == ScheduleKind::interleaved || traits_of(layout.schedule).v_shaped)
    layout.virtual_stages = 2;
  const int chunks = layout.chunks();
  for (int chunk = 0; chunk < chunks; ++chunk) {
    const bool is_end = chunk == 0 || chunk == chunks - 1;
    layout.chunk_layers.push_back(draw(is_end && chunks > 2 ? 0 : 1, chunks > 4 ? 1 : 2));
  }
}

Layout draw_layout(int max_ranks) {
  Layout layout;
  std::vector<int*> degrees{&layout.tp, &layout.sp, &layout.dp, &layout.pp};
  // In any order, so that no axis is always the one squeezed.
  std::rotate(degrees.begin(), degrees.begin() + draw(0, 3), degrees.end());
  for (int* degree : degrees) {
    *degree = draw(1, std::min(max_ranks, degree == &layout.dp ? 6 : 4));
    max_ranks /= *degree;
  }
  layout.sp_style = draw_enum<SpStyle>();
  layout.sequence_parallel = draw_flag();
  layout.zero = draw(0, 3);
  draw_pipeline(layout);
  if (draw(0, 2) == 2) {
    const int ranks = layout.dp * layout.tp * layout.sp;
    layout.ep = draw_divisor(ranks);
    if (layout.ep > 6) layout.ep = 1;
    layout.expert_tp = draw_divisor(std::gcd(ranks / layout.ep, 6));
  } else if (layout.zero > 0 && draw_rarely()) {
    layout.zero_group = layout.sp * draw_divisor(layout.dp);
  }
  if (draw_flag()) {
    for (int i = 1; i < (layout.expert_tp > 0 ? 3 : 4); ++i)
      std::swap(layout.order[i], layout.order[draw(0, i)]);
  }
  return layout;
}

LayerSpec draw_layer(const Layout& layout, const Model& model, bool has_experts) {
  const int heads = layout.tp * (layout.sp_style == SpStyle::ulysses ? layout.sp : 1) * draw(1, 2);
  int kv_heads = draw_divisor(heads);
  if (kv_heads % layout.tp != 0 && layout.tp % kv_heads != 0) kv_heads = 1;
  const int head_dim = draw(2, 4);
  std::string keys = fmt::format(
      "family={} layers=1 hidden=1 vocab=1 dropout={} ffn_hidden={} heads={} head_dim={}",
      model.norm == Norm::layer_norm ? "gpt" : "llama", model.dropout, layout.tp * draw(1, 2),
      heads, head_dim);
  if (draw_rarely()) keys += fmt::format(" sliding_window={}", draw(2, 5));
  if (model.positions == Positions::rope && draw_rarely()) {
    keys += fmt::format(" kv_lora_rank=3 rope_head_dim=2 v_head_dim={}{}", draw(2, 3),
                        draw_flag() ? " q_lora_rank=4" : "");
  } else {
    keys += fmt::format(" kv_heads={} qk_norm={}", kv_heads, draw_rarely() && head_dim > 2);
  }
  if (has_experts) {
    keys += fmt::format(" experts={} top_k=2 expert_ffn_hidden={}", std::lcm(layout.ep, 3),
                        layout.expert_tp * 2);
    if (draw_flag()) keys += fmt::format(" shared_expert_ffn_hidden={}", layout.tp);
  }
  return model_of(keys).specs.front();
}

/// Its last spec has a mixer and an MLP, and experts if the layout is for them.
Model draw_model(const Layout& layout) {
  const bool is_gpt = draw_flag();
  Model model{.layers = std::accumulate(layout.chunk_layers.begin(), layout.chunk_layers.end(), 0),
              .hidden = draw(3, 5),
              .vocab = draw(3, 9),
              .positions = is_gpt ? Positions::learned : Positions::rope,
              .tied_embeddings = draw_flag(),
              .norm = is_gpt ? Norm::layer_norm : Norm::rms_norm,
              .dropout = draw_flag(),
              .mtp_layers = draw_rarely() ? 1 : 0};
  model.specs = {draw_layer(layout, model, layout.expert_tp > 0)};
  if (model.layers == 1 || draw_flag()) return model;

  LayerSpec other = draw_layer(layout, model, false);
  other.name = "other";
  if (draw_rarely()) (draw_flag() ? other.mixer : other.mlp) = nullptr;
  model.specs.insert(model.specs.begin(), other);
  model.pattern = {draw(0, 1)};
  model.pattern.push_back(1 - model.pattern.front());
  if (draw_flag()) model.pattern.push_back(draw(0, 1));
  return model;
}

/// As keys, for a layout's degrees.
std::string draw_newer_mixer(const Layout& layout, const Model& model) {
  const int ranks = layout.tp * layout.sp;
  const int heads = (layout.sp_style == SpStyle::ulysses ? ranks : layout.tp) * draw(1, 2);
  const std::string indexer = " index_topk=2 index_heads=2 index_head_dim=4";
  switch (draw(0, model.positions == Positions::rope ? 5 : 3)) {
    case 0:
      return fmt::format(
          "mixer=mamba mamba_heads={} mamba_groups={} mamba_head_dim=2 mamba_state=2 mamba_chunk=2 "
          "conv_kernel={}",
          2 * ranks, draw_flag() ? ranks : layout.tp, draw(2, 3));
    case 1:
      return fmt::format(
          "mixer=gated_delta_net linear_key_heads={} linear_value_heads={} linear_key_dim=3 "
          "linear_value_dim=3 conv_kernel=2",
          ranks, ranks * draw(1, 2));
    case 4:
      return fmt::format(
          "mixer=sparse_attention heads={} head_dim=2 kv_lora_rank=3 q_lora_rank=4 rope_head_dim=2 "
          "qkv_bias=false{}",
          heads, draw_rarely() ? " index_topk=2" : indexer);
    case 5:
      return fmt::format(
          "mixer=compressed_attention heads={} head_dim=4 q_lora_rank=3 sliding_window=2 "
          "out_groups={} out_lora_rank=2 sinks={} qkv_bias=false{}",
          heads, layout.tp, draw_flag(),
          draw_from<std::string>(
              {"", " compress_ratio=2", " compress_ratio=2 compress_overlap=true" + indexer}));
    default:
      return fmt::format(
          "heads={} kv_heads={} head_dim=4 sinks={} output_gate={} rotary={} value_norm={} "
          "qk_norm={} qk_norm_style={} out_bias={} {}",
          heads, draw_from<int>({1, layout.tp, heads}), draw_flag(), draw_flag(), draw_flag(),
          draw_rarely(), draw_flag(),
          draw_from<std::string>({"per-head", "all-heads", "weightless"}), draw_flag(),
          draw_from<std::string>({"", "attention_chunk=3", "sliding_window=2", "v_head_dim=3",
                                  "values_from_keys=true"}));
  }
}

/// Replaces the layer with one that has experts if it had.
void draw_newer_layer(const Layout& layout, const Model& model, LayerSpec& spec) {
  std::string keys = fmt::format(
      "family={} layers=1 hidden=1 vocab=1 positions={} ffn_hidden={} activation={} "
      "norm_position={} mlp_bias={} {}",
      model.norm == Norm::layer_norm ? "gpt" : "llama", name_of(model.positions), 2 * layout.tp,
      draw_from<std::string>({"gelu", "silu", "squared-relu"}),
      draw_from<std::string>({"before", "after", "both"}), draw_rarely(),
      draw_newer_mixer(layout, model));
  if (draw_rarely()) keys += fmt::format(" parallel_block=true separate_norms={}", draw_flag());
  if (spec.has("experts")) {
    keys += fmt::format(" experts={} top_k=2 expert_ffn_hidden={} router_linear_bias={}{}",
                        spec["experts"], 2 * layout.expert_tp, draw_flag(),
                        draw_flag() ? " expert_latent=3" : "");
    if (draw_flag())
      keys += fmt::format(" shared_expert_ffn_hidden={} shared_expert_gate={} expert_norms={}",
                          2 * layout.tp, draw_flag(), draw_flag());
  }
  LayerSpec drawn = model_of(keys).specs.front();
  drawn.name = spec.name;
  if (draw_rarely()) (drawn.has("experts") || draw_flag() ? drawn.mixer : drawn.mlp) = nullptr;
  spec = drawn;
}

void draw_newer_model(Job& job) {
  Model& model = job.model;
  if (draw_rarely()) model.positions = draw_flag() ? Positions::alibi : Positions::none;
  for (LayerSpec& spec : model.specs) draw_newer_layer(job.layout, model, spec);
  if (!token_units(model).empty())
    model.max_positions = job.training.seq_len = 4 * job.layout.sp * job.layout.tp;
  model.mtp_shared = model.mtp_layers > 0 && draw_flag();
  if (model.mtp_shared) model.mtp_layers = 2;
  model.residual_streams = draw_rarely() ? 2 : 1;
  model.embedding_norm = draw_rarely();
  model.logit_softcap = draw_rarely() ? 2 : 0;
  model.rope_fraction = draw_flag() ? 0.5 : 1;
  if (draw_flag()) std::tie(model.router_groups, model.router_top_groups) = std::pair(3, 2);
  if (!draw_rarely()) return;
  const int heads = draw_flag() ? job.layout.tp : 1;
  model.vision = {.layers = 2,
                  .hidden = 4 * heads,
                  .ffn_hidden = 2 * heads,
                  .heads = heads,
                  .patch_values = 3,
                  .merged_patches = 2,
                  .positions = draw(0, 2),
                  .gated_mlp = draw_flag(),
                  .window = 2 * draw(0, 1),
                  .deepstack_layers = std::vector(draw(0, 1), 0)};
  job.training.images = draw(1, 2);
  job.training.image_tokens = job.training.seq_len / 2;
}

void draw_fine_tuning(Job& job) {
  Training& training = job.training;
  training.optimizer = draw_from(all_optimizers()).name;
  training.master_weights = draw_from<MasterWeights>({MasterWeights::fp32, MasterWeights::none});
  job.framework.updates_on_cpu = !find_optimizer(training.optimizer)->matrices && draw_flag();
  job.framework.packs_adapters = draw_flag();
  if (draw_flag())
    training.documents = draw_flag() ? Documents(Documents::Counts{{draw(2, 5), 1}})
                                     : Documents({{1, 1}, {3, 2}, {9, 1}});
  if (draw(0, 2) == 2) {
    // Every layer has one of the last two.
    training.lora_targets = {LoraTarget::out, LoraTarget::mlp};
    if (draw_flag()) training.lora_targets.push_back(LoraTarget::qkv);
    training.lora_rank = 2;
  } else if (draw_flag()) {
    for (const ModelPart part :
         {ModelPart::embedding, ModelPart::mixer, ModelPart::indexer, ModelPart::mlp,
          ModelPart::router, ModelPart::experts, ModelPart::vision, ModelPart::merger}) {
      if (draw_flag()) training.frozen.push_back(part);
    }
  }
}

std::vector<std::string> draw_names(std::span<const PolicyName> known) {
  std::vector<std::string> names;
  for (const PolicyName& each : known) {
    if (draw_flag()) names.emplace_back(each.name);
  }
  return names;
}

void draw_policy(Job& job) {
  Training& training = job.training;
  training.recompute_modules = draw_names(recomputable_modules());
  if (draw_rarely()) training.offload_modules = draw_names(offloadable_modules());
  if (training.recompute == Recompute::full && draw_flag())
    training.saved_tensors = draw_names(layer_tensors());
  if (training.recompute == Recompute::full && draw_rarely())
    training.offloaded_tensors = draw_names(layer_tensors());
  job.model.specs.front().keeps_activations = draw_rarely();
  job.model.specs.back().stays_on_device = draw_rarely();
}

void draw_recipe(Job& job) {
  Training& training = job.training;
  training.precision = DataType::bf16;
  training.recipe = preset_recipe(
      draw_from<std::string>({"delayed", "tensorwise", "rowwise", "blockwise", "mxfp8"}), {});
  training.quantized_weights = training.master_weights == MasterWeights::fp32 && draw_flag();
  training.fp8_attention = draw_flag();
  training.fp8_activation_input = draw_flag();
  training.fp8_head = draw_flag();
  job.model.specs.front().is_unquantized = draw_rarely();
}

void draw_dispatch(Job& job) {
  Layout& layout = job.layout;
  const auto dispatcher = draw_enum<Dispatcher>();
  job.framework.experts = {dispatcher,
                           job.training.recipe && draw_flag() ? DataType::fp8 : DataType::bf16,
                           deduplicates(dispatcher) ? 20 : 0,
                           draw_enum<ExpertMatmul>(),
                           draw_flag(),
                           draw_flag(),
                           draw_flag()};
  layout.ep_overlap = layout.ep > 1 && layout.traits().alternates && draw_flag();
  const int group = layout.sp * draw_divisor(layout.dp);
  if (layout.zero > 0 && group * layout.tp % (layout.ep * layout.expert_tp) == 0 && draw_flag())
    layout.zero_group = group;
}

void draw_stack(Job& job) {
  draw_policy(job);
  if (draw_flag()) draw_recipe(job);
  if (job.model.has_experts()) draw_dispatch(job);
  Framework& framework = job.framework;
  framework.fsdp = draw_enum<FsdpKind>();
  framework.fsdp_queue = draw(0, 2) * 100;
  framework.reshards_after_forward = job.layout.pp > 1 || draw_flag();
  framework.eager_kernels = {draw_enum<FusedKernel>()};
  framework.graphed_parts = {draw_enum<GraphPart>(), draw_enum<GraphPart>()};
  // The heads were drawn to suit Ulysses, and so suit any part of it.
  if (Layout& layout = job.layout; layout.sp_style == SpStyle::ulysses && draw_flag()) {
    layout.sp_style = SpStyle::ring;
    layout.ulysses_degree = draw_divisor(layout.sp);
  }
}

int draw_micro_batches(const Layout& layout) {
  if (layout.schedule == ScheduleKind::interleaved) return layout.pp * draw(1, 2);
  if (layout.traits().pairs_passes) return 2 * layout.pp + 2 * draw(0, 1);
  return draw(1, 4);
}

}  // namespace

Model model_of(const std::string& keys) {
  Settings::Map values{{"training.seq_len", {"1"}}, {"model.mtp_layers", {"0"}}};
  for (const std::string& word : split(keys, " ")) {
    const std::vector<std::string> sides = split(word, "=");
    values["model." + sides.at(0)] = {sides.at(1)};
  }
  Settings settings("", std::move(values));
  return read_model(settings);
}

Job draw_job(int max_ranks) {
  Job job{.layout = draw_layout(max_ranks)};
  const Layout& layout = job.layout;
  job.model = draw_model(layout);
  const int experts = job.model.max("experts");
  Training& training = job.training;
  training = {
      .seq_len = layout.sp * std::lcm(2, layout.sequence_parallel || experts > 0 ? layout.tp : 1),
      .micro_batch = draw(1, 2),
      .precision = draw_from<DataType>({DataType::bf16, DataType::fp32}),
      .grad_precision = draw_from<DataType>({DataType::fp32, DataType::bf16}),
      .recompute = draw_enum<Recompute>()};
  training.global_batch = training.micro_batch * layout.dp * draw_micro_batches(layout);
  if (draw_rarely()) training.recompute_layers = 1;
  if (training.precision == DataType::bf16 && draw_rarely())
    training.recipe = preset_recipe("delayed", {});
  if (draw_rarely()) training.offload = draw_enum<Offload>();
  if (experts > 0) training.expert_load = experts / 2.0;
  job.model.max_positions = training.seq_len + draw(0, 1);
  job.framework = {draw_enum<AttentionKernel>(),
                   draw_flag(),
                   draw_flag(),
                   draw_flag(),
                   draw(1, 2),
                   draw_enum<TpHiding>(),
                   draw_flag(),
                   draw_flag(),
                   draw(0, 2),
                   draw_flag(),
                   draw_enum<LossKernel>(),
                   draw_enum<Accumulation>(),
                   draw_enum<Balance>(),
                   draw_enum<Bucketing>(),
                   draw(1, 300),
                   draw_flag(),
                   draw_rarely()};
  return job;
}

Job draw_any_job(int max_ranks) {
  Job job = draw_job(max_ranks);
  if (draw(0, 2) > 0) draw_newer_model(job);
  if (draw(0, 2) > 0) draw_fine_tuning(job);
  if (draw(0, 2) > 0) draw_stack(job);
  return job;
}

std::string describe(const Job& job) {
  const auto& [model, training, layout, framework, extra_pass] = job;
  std::string layers;
  for (const LayerSpec& spec : model.specs) {
    for (const LayerKind* kind : spec.kinds()) layers += fmt::format("{} ", kind->name);
    for (const Key& key : layer_keys()) {
      if (spec.has(key.name)) layers += fmt::format("{}={} ", key.name, spec[key.name]);
    }
    layers += "| ";
  }
  layers += fmt::format(
      "{} streams {} images {} shared mtp {}; {} lora {} frozen {} packed {}/{}; ",
      name_of(model.positions), model.residual_streams, training.images, model.mtp_shared,
      training.optimizer, training.lora_targets.size(), training.frozen.size(),
      training.documents.is_packed(), training.documents.varies());
  const ExpertOptions& experts = framework.experts;
  layers += fmt::format(
      "{} {} paired {} shared {} delayed {}; modules {} saved {} offloaded {} {}; recipe {} "
      "weights {} attention {} head {}; {} ulysses {}; ",
      name_of(experts.dispatcher), name_of(experts.matmul), layout.ep_overlap,
      experts.overlaps_shared_experts, experts.delays_weight_gradients, training.recompute_modules,
      training.saved_tensors, training.offloaded_tensors, training.offload_modules,
      training.recipe ? training.recipe->name : "", training.quantized_weights,
      training.fp8_attention, training.fp8_head, name_of(framework.fsdp), layout.ulysses_degree);
  return fmt::format(
      "{}pattern {} mtp {} tied {}; dp {} tp {} pp {} sp {} ({}) ep {} expert_tp {} order {} "
      "layers {}; sequence_parallel {} zero {}/{} {} x {}; recompute {} fp8 {} offload {}; {} "
      "fusion {} overlap dp {} tp {} sp {} pp {}",
      layers, model.pattern, model.mtp_layers, model.tied_embeddings, layout.dp, layout.tp,
      layout.pp, layout.sp, name_of(layout.sp_style), layout.ep, layout.expert_tp,
      fmt::join(layout.order, "-"), layout.chunk_layers, layout.sequence_parallel, layout.zero,
      layout.zero_group, name_of(layout.schedule), job.micro_batches(), name_of(training.recompute),
      training.recipe.has_value(), name_of(training.offload), name_of(framework.attention),
      framework.fusion, framework.dp_overlap, name_of(framework.tp_hiding), framework.sp_overlap,
      framework.pp_overlap);
}

}  // namespace stepcast::test
