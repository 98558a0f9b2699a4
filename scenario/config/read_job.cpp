#include "scenario/config/read_job.h"

#include <fmt/format.h>

#include "scenario/config/checks.h"
#include "scenario/config/read_documents.h"
#include "scenario/config/read_fine_tuning.h"
#include "scenario/launch_rules.h"
#include "workload/layers/layer.h"

namespace stepcast {
namespace {

void check_sequence_split(const Settings& settings, const Job& job) {
  const Layout& layout = job.layout;
  if (layout.sp_style == SpStyle::ulysses) {
    require_multiple(settings, "training.seq_len", layout.sp, "parallel.sp", "parallel.sp");
  } else if (layout.sp > 1) {
    require_multiple(settings, "training.seq_len", std::int64_t{2} * layout.sp,
                     "2 x sp, which balances causal attention", "parallel.sp");
  }
  const std::int64_t pieces =
      layout.sp * layout.tp > 1 ? std::int64_t{2} * layout.sp * layout.tp : 1;
  for (const int unit : token_units(job.model)) {
    require_multiple(settings, "training.seq_len", unit * pieces,
                     pieces > 1 ? "2 x sp x tp x compress_ratio, so that no entry spans two ranks"
                                : "compress_ratio",
                     "parallel.sp");
  }
}

}  // namespace

Framework read_framework(Settings& settings, const Layout& layout) {
  const bool overlaps_sends = layout.virtual_stages > 1 || layout.traits().splits_backward;
  settings.set_default("software.pp_overlap", overlaps_sends ? "true" : "false");
  const Framework framework = settings.read(Framework{
      // A Triton kernel is a flash kernel at another speed.
      .attention = settings.is("software.attention", "unfused") ? AttentionKernel::unfused
                                                                : AttentionKernel::flash,
      .tp_hiding = settings.choice<TpHiding>(settings.flag("software.tp_overlap")
                                                 ? "software.tp_hiding.with"
                                                 : "software.tp_hiding.without"),
      // Megatron's default, with which a ring's chunks stay large enough to reach the links' rate.
      .bucket_size = std::int64_t{1'000'000} * std::max(40, layout.dp * layout.sp)});
  if (framework.bucketing != Bucketing::by_size)
    forbid(settings, {"software.bucket_size"}, "software.bucketing by-size");
  return framework;
}

Job read_job(Settings& settings, bool planned) {
  forbid(settings, {"model.symbols", "model.attention_sheets"}, "model.sheets");
  if (settings.has("training.forward_only") && settings.flag("training.forward_only"))
    forbid(settings, {"training.forward_only"}, "model.sheets");
  Job job{.model = read_model(settings), .training = read_training(settings)};
  job.training.documents = read_documents(settings);
  job.layout = read_layout(settings, job.model, planned);
  if (!planned) check_sequence_split(settings, job);
  if ((job.layout.sequence_parallel && !planned) || job.model.has_experts()) {
    require_multiple(settings, "training.seq_len", std::int64_t{job.layout.sp} * job.layout.tp,
                     "sp x tp, which sequence_parallel and experts split it by", "parallel.tp");
  }
  read_pipeline(settings, job);
  job.training.expert_load = read_expert_load(settings, job);
  read_images(settings, job);
  read_trained_weights(settings, job);
  fall_back_to_unfused_attention(settings, job);
  job.framework = read_framework(settings, job.layout);
  return job;
}

}  // namespace stepcast
