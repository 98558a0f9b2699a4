#include "scenario/config/read_job.h"

#include <fmt/format.h>

#include "scenario/config/checks.h"
#include "scenario/config/read_documents.h"
#include "scenario/config/read_fine_tuning.h"
#include "scenario/config/read_policy.h"
#include "scenario/config/read_precision.h"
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

Job read_job(Settings& settings, bool planned) {
  forbid(settings, {"model.symbols", "model.attention_sheets"}, "model.sheets");
  if (settings.has("training.forward_only") && settings.flag("training.forward_only"))
    forbid(settings, {"training.forward_only"}, "model.sheets");
  Job job{.model = read_model(settings), .training = read_training(settings)};
  job.training.recomputes_unread =
      parse_flag(settings.text_or_default("software.recomputes_unread"));
  job.training.documents = read_documents(settings);
  job.layout = read_layout(settings, job.model, planned);
  if (!planned) check_sequence_split(settings, job);
  if ((job.layout.sequence_parallel && !planned) || job.model.has_experts()) {
    require_multiple(settings, "training.seq_len", std::int64_t{job.layout.sp} * job.layout.tp,
                     "sp x tp, which sequence_parallel and experts split it by", "parallel.tp");
  }
  read_pipeline(settings, job);
  read_expert_load(settings, job);
  read_images(settings, job);
  read_trained_weights(settings, job);
  read_bf16_layers(settings, job);
  read_layers_of_policy(settings, job);
  fall_back_to_unfused_attention(settings, job);
  job.framework = read_framework(settings, job);
  return job;
}

}  // namespace stepcast
