#include "support/random_job.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <numeric>

#include "support/property.h"

namespace stepcast::test {
namespace {

template <class Enum>
Enum draw_enum() {
  return static_cast<Enum>(draw(0, length(enum_names<Enum>) - 1));
}

Layout draw_layout(int most_ranks) {
  Layout layout;
  std::vector<int*> degrees{&layout.tp, &layout.sp, &layout.dp, &layout.pp};
  // In any order, so that no axis is always the one squeezed.
  std::rotate(degrees.begin(), degrees.begin() + draw(0, 3), degrees.end());
  for (int* degree : degrees) {
    *degree = draw(1, std::min(most_ranks, degree == &layout.dp ? 6 : 4));
    most_ranks /= *degree;
  }
  layout.sp_style = draw_enum<SpStyle>();
  layout.sequence_parallel = draw_flag();
  layout.zero = draw(0, 3);
  layout.schedule = draw_enum<ScheduleKind>();
  if (draw_flag()) {
    for (int i = 1; i < 4; ++i) std::swap(layout.order[i], layout.order[draw(0, i)]);
  }
  for (int stage = 0; stage < layout.pp; ++stage) {
    const bool is_end = stage == 0 || stage == layout.pp - 1;
    layout.stage_layers.push_back(draw(is_end && layout.pp > 2 ? 0 : 1, 2));
  }
  return layout;
}

Model draw_model(const Layout& layout) {
  Model model{
      .family = draw_enum<Family>(),
      .layers = std::accumulate(layout.stage_layers.begin(), layout.stage_layers.end(), 0),
      .hidden = draw(3, 5),
      .ffn_hidden = layout.tp * draw(1, 2),
      .heads = layout.tp * (layout.sp_style == SpStyle::ulysses ? layout.sp : 1) * draw(1, 2),
      .head_dim = draw(2, 4),
      .vocab = draw(3, 9),
      .tied_embeddings = draw_flag(),
      .dropout = draw_flag()};
  std::vector<int> kv_heads;
  for (int count = 1; count <= model.heads; ++count) {
    const bool suits_tp = count % layout.tp == 0 || layout.tp % count == 0;
    if (model.heads % count == 0 && suits_tp) kv_heads.push_back(count);
  }
  model.kv_heads = draw_from(kv_heads);
  return model;
}

}  // namespace

Job draw_job(int most_ranks) {
  Job job{.layout = draw_layout(most_ranks)};
  const Layout& layout = job.layout;
  job.model = draw_model(layout);
  job.training = {.seq_len = layout.sp * std::lcm(2, layout.sequence_parallel ? layout.tp : 1),
                  .micro_batch = draw(1, 2),
                  .precision = draw_from<DataType>({DataType::bf16, DataType::fp32}),
                  .grad_precision = draw_from<DataType>({DataType::fp32, DataType::bf16}),
                  .recompute = draw_enum<Recompute>()};
  job.training.global_batch = job.training.micro_batch * layout.dp * draw(1, 4);
  job.model.max_positions = job.training.seq_len + draw(0, 1);
  job.framework = {draw_enum<AttentionKernel>(), draw_flag(), draw_flag(), draw_flag(), draw(1, 2)};
  return job;
}

std::string describe(const Job& job) {
  const auto& [model, training, layout, framework] = job;
  return fmt::format(
      "{} heads {}/{}x{} tied {} dropout {}; dp {} tp {} pp {} sp {} ({}) order {} layers {}; "
      "sequence_parallel {} zero {} {} x {}; recompute {}; {} fusion {} dp_overlap {}",
      name_of(model.family), model.heads, model.kv_heads, model.head_dim, model.tied_embeddings,
      model.dropout, layout.dp, layout.tp, layout.pp, layout.sp, name_of(layout.sp_style),
      fmt::join(layout.order, "-"), layout.stage_layers, layout.sequence_parallel, layout.zero,
      name_of(layout.schedule), job.micro_batches(), name_of(training.recompute),
      name_of(framework.attention), framework.fusion, framework.dp_overlap);
}

}  // namespace stepcast::test
