#include "scenario/config/read_job.h"

#include <fmt/format.h>

#include "core/quantity.h"
#include "scenario/config/checks.h"
#include "scenario/launch_rules.h"

namespace stepcast {
namespace {

void check_sequence_split(const Settings& settings, const Job& job) {
  const Layout& layout = job.layout;
  if (layout.sp_style == SpStyle::ulysses) {
    const int heads = job.model.heads / layout.tp;
    if (heads % layout.sp != 0) {
      throw settings.error(
          {"parallel.sp", "parallel.sp_style"},
          fmt::format("parallel.sp is {}, but ulysses must divide the {} heads of a tp rank by it. "
                      "{} Or use sp_style: ring.",
                      layout.sp, heads, try_instead(layout.sp, heads, [&](std::int64_t n) {
                        return heads % n == 0;
                      })));
    }
    require_multiple(settings, "training.seq_len", layout.sp, "parallel.sp", "parallel.sp");
  } else if (layout.sp > 1) {
    require_multiple(settings, "training.seq_len", std::int64_t{2} * layout.sp,
                     "2 x sp, which balances causal attention", "parallel.sp");
  }
}

/// Megatron's default, with which a ring's chunks stay large enough to reach the links' rate.
std::int64_t read_bucket_size(const Settings& settings, const Layout& layout) {
  const std::string key = "software.bucket_size";
  if (settings.choice<Bucketing>("software.bucketing") != Bucketing::by_size)
    forbid(settings, {key}, "software.bucketing by-size");
  if (settings.has(key)) return parse_count(settings.text(key));
  return std::int64_t{1'000'000} * std::max(40, layout.dp * layout.sp);
}

}  // namespace

Framework read_framework(Settings& settings, const Layout& layout) {
  settings.set_default(
      "software.pp_overlap",
      layout.virtual_stages > 1 || layout.schedule > ScheduleKind::interleaved ? "true" : "false");
  // A Triton kernel is a flash kernel at another speed.
  return {.attention = from_name<AttentionKernel>(settings.text("software.attention"))
                           .value_or(AttentionKernel::flash),
          .fusion = settings.flag("software.fusion"),
          .dp_overlap = settings.flag("software.dp_overlap"),
          .fp32_gradient_copy = settings.flag("software.fp32_gradient_copy"),
          .vocab_multiple = settings.count("software.vocab_multiple"),
          .tp_hiding = settings.choice<TpHiding>(settings.flag("software.tp_overlap")
                                                     ? "software.tp_hiding.with"
                                                     : "software.tp_hiding.without"),
          .sp_overlap = settings.flag("software.sp_overlap"),
          .pp_overlap = settings.flag("software.pp_overlap"),
          .prefetch_layers = settings.count("software.prefetch_layers"),

          .pp_scatter = settings.flag("software.pp_scatter"),
          .loss = settings.choice<LossKernel>("software.loss"),
          .accumulation = settings.choice<Accumulation>("software.gradient_accumulation"),
          .balance = settings.choice<Balance>("software.balance"),
          .bucketing = settings.choice<Bucketing>("software.bucketing"),
          .bucket_size = read_bucket_size(settings, layout),
          .clips_gradients = settings.flag("software.gradient_clipping"),
          .keeps_gradient_copy = settings.flag("software.keeps_gradient_copy")};
}

Job read_job(Settings& settings, bool planned) {
  forbid(settings, {"model.symbols", "model.attention_sheets"}, "model.sheets");
  if (settings.has("training.forward_only") && settings.flag("training.forward_only"))
    forbid(settings, {"training.forward_only"}, "model.sheets");
  Job job{.model = read_model(settings), .training = read_training(settings)};
  job.layout = read_layout(settings, job.model, planned);
  if (!planned) check_sequence_split(settings, job);
  if ((job.layout.sequence_parallel && !planned) || job.model.experts.count > 0) {
    require_multiple(settings, "training.seq_len", std::int64_t{job.layout.sp} * job.layout.tp,
                     "sp x tp, which sequence_parallel and experts split it by", "parallel.tp");
  }
  read_pipeline(settings, job);
  job.training.expert_load = read_expert_load(settings, job);
  settle_attention_kernel(settings, job);
  job.framework = read_framework(settings, job.layout);
  return job;
}

}  // namespace stepcast
