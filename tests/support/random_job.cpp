#include "support/random_job.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <numeric>

#include "scenario/config/read_job.h"
#include "support/property.h"
#include "workload/layers/layer.h"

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
  if (layout.traits().pairs_passes) layout.zero %= 2;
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
  if (training.precision == DataType::bf16 && draw_rarely()) training.recipe = default_recipe();
  if (draw_rarely())
    training.offload = layout.traits().pairs_passes ? Offload::optimizer : draw_enum<Offload>();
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
