// The flags that choose the software profile, its kernels and its overlaps.

#include <algorithm>

#include "tools/frameworks/megatron/mapping.h"

namespace stepcast::megatron {
namespace {

/// Flags that Megatron Core dropped, and that every log before it lists.
bool is_before_core(Flags& flags) {
  bool old = false;
  for (const char* name : {"ddp-impl", "data-impl", "checkpoint-activations",
                           "activations-checkpoint-method", "use-legacy-models"}) {
    old = flags.has(name) || old;
  }
  return !flags.has("use-mcore-models") && old;
}

void map_attention_kernel(Mapping& m) {
  Flags& flags = m.flags;
  const std::string backend = flags.text("attention-backend", "auto");
  const bool engine = flags.text("transformer-impl", "") != "local" && !is_before_core(flags) &&
                      !flags.has("deepspeed");
  const bool asked = flags.has("use-flash-attn");
  const bool version_2 = flags.text("flash-attention-version", "") == "2";
  // No fused kernel takes fp32.
  const bool fused = !backend.ends_with("unfused") && !backend.ends_with("local") &&
                     !m.is_mapped_as("training.precision", "fp32");
  m.set("software.attention", fused && (asked || engine) ? "flash" : "unfused");
  if (version_2 && backend.ends_with("flash")) m.set("software.flash_version", 2);
}

/// A flag that only turns off one fusion stays unread, and so is named, unless the model needs it.
void map_fusions(Mapping& m) {
  Flags& flags = m.flags;
  const auto is_given = [&](const char* name) { return flags.all().contains(name); };
  const bool gelu = m.is_mapped_as("model.family", "gpt");
  const bool biases = !is_given("disable-bias-linear");
  const bool experts = m.config.find("model.experts") != nullptr;
  if (is_given("squared-relu")) flags.has("no-bias-gelu-fusion");
  const char* activation =
      gelu || is_given("quick-geglu") ? "no-bias-gelu-fusion" : "no-bias-swiglu-fusion";
  const bool none = is_given(activation) && is_given("no-bias-dropout-fusion") &&
                    is_given("no-masked-softmax-fusion");
  if (none || (experts && biases)) {
    flags.has(activation);
    flags.has("no-bias-dropout-fusion");
  }
  if (none) m.set("software.fusion", !flags.has("no-masked-softmax-fusion"));
  // Only the kernel that adds the bias takes the approximation.
  if (gelu && !is_given("squared-relu"))
    m.set("model.gelu", biases && !is_given(activation) ? "tanh" : "exact");
}

void map_kernels(Mapping& m) {
  Flags& flags = m.flags;
  m.derive({"software.attention"}, [&] { map_attention_kernel(m); });
  m.derive({"software.fusion"}, [&] { map_fusions(m); });
  m.derive({"software.loss"}, [&] {
    const bool on_the_logits = flags.text("cross-entropy-fusion-impl", "native") == "te";
    const char* fused = on_the_logits ? "fused" : "fused-fp32";
    m.set("software.loss", flags.has("cross-entropy-loss-fusion") ? fused : "unfused");
  });
  m.derive({"software.gradient_accumulation"}, [&] {
    if (flags.has("no-gradient-accumulation-fusion"))
      m.set("software.gradient_accumulation", "separate");
  });
}

void map_gradient_handling(Mapping& m) {
  m.derive_if_certain("software.gradient_clipping", [&] {
    if (m.flags.number("clip-grad", 1) <= 0)
      m.set("software.gradient_clipping", false, "clip-grad");
  });
  m.derive({"software.bucket_size"}, [&] {
    const std::string flag = "ddp-bucket-size";
    if (m.flags.has(flag)) m.set("software.bucket_size", m.flags.text(flag, ""), flag);
  });
}

void map_overlaps(Mapping& m) {
  Flags& flags = m.flags;
  m.derive({"software.dp_overlap"}, [&] {
    const bool reductions = flags.has("overlap-grad-reduce");
    const bool gathers = flags.has("overlap-param-gather");
    if (flags.has("deepspeed")) return;
    const std::int64_t zero = zero_stage(flags);
    m.set("software.dp_overlap", reductions || zero >= 2);
    if (reductions && !gathers && zero == 1) {
      m.unmodelled(
          "--overlap-grad-reduce without --overlap-param-gather, as both overlap or neither");
    }
  });
  m.derive({"software.tp_overlap"}, [&] {
    m.set("software.tp_overlap", flags.has("tp-comm-overlap") || flags.has("use-ascend-mc2") ||
                                     flags.has("use-ascend-coc"));
  });
  m.derive({"software.pp_overlap"}, [&] {
    const bool blocks = flags.has("no-overlap-p2p-communication");
    const bool asked = flags.has("overlap-p2p-communication") || flags.has("overlap-p2p-comm");
    if (m.config.find("parallel.schedule") == nullptr) return;  // Plain 1F1B never overlaps.
    m.set("software.pp_overlap", !blocks && (asked || !is_before_core(flags)));
  });
}

}  // namespace

void map_software(Mapping& m) {
  Flags& flags = m.flags;
  m.derive({"software.base"}, [&] {
    const std::string profile = is_before_core(flags) ? "megatron-2022" : "megatron";
    m.set("software.base", flags.has("deepspeed") ? "megatron-deepspeed" : profile);
  });
  // Only MindSpeed has that schedule, and it has rules of its own.
  if (m.is_mapped_as("parallel.schedule", "dualpipe-v")) m.set("software.launch_rules", "none");
  map_kernels(m);
  map_gradient_handling(m);
  map_overlaps(m);
  m.copy_or("software.vocab_multiple", "make-vocab-size-divisible-by", 128);
}

}  // namespace stepcast::megatron
