#include "core/integers.h"
#include "core/lists.h"
#include "core/text.h"
#include "tools/frameworks/megatron/layer_flags.h"
#include "tools/frameworks/megatron/mapping.h"
#include "tools/frameworks/shell/arithmetic.h"

namespace stepcast::megatron {
namespace {

bool is_gated(Flags& flags) {
  return flags.has("swiglu") || flags.has("quick-geglu") || flags.has("geglu") ||
         !flags.text("glu-activation", "").empty();
}

std::string positions_of(Flags& flags) {
  const std::string flag = "position-embedding-type";
  std::string type = flags.text(flag, "learned_absolute");
  type.erase(0, type.rfind('.') + 1);  // A log may print an enum's member.
  const bool no_table = flags.has("no-position-embedding");
  if (flags.has("use-rotary-position-embeddings") ||
      contains(std::array{"rope", "rotary", "yarn", "mrope"}, type))
    return "rope";
  if (type == "alibi" || type == "none") return type;
  if (type.ends_with("absolute")) return no_table ? "none" : "learned";
  throw flags.error(flag, "which is not modelled. Only a learned table, rope, alibi and none are.");
}

/// Switches that each give a key one value.
void map_layer_switches(Mapping& m) {
  for (const LayerSwitch& each : layer_switches) {
    m.derive({each.key}, [&] {
      if (m.flags.has(each.flag)) m.set(each.key, each.value, each.flag);
    });
  }
  m.derive({"model.sinks"}, [&] {
    const std::string type = m.flags.text("softmax-type", "vanilla");
    if (type == "learnable") return m.set("model.sinks", true, "softmax-type");
    if (type != "vanilla") m.unmodelled("--softmax-type " + excerpt(type));
  });
  m.derive({"model.residual_streams"}, [&] {
    if (m.flags.has("enable-mhc-connections"))
      m.copy_or("model.residual_streams", "mhc-num-residual-streams", 4);
  });
}

void map_dropout(Mapping& m) {
  Flags& flags = m.flags;
  const double hidden = flags.number("hidden-dropout", 0.1);
  const double attention = flags.number("attention-dropout", 0.1);
  m.set("model.dropout", hidden > 0, "hidden-dropout");
  if (hidden > 0 && hidden != 0.1) m.set("model.hidden_dropout", hidden, "hidden-dropout");
  if (attention != (hidden > 0 ? 0.1 : 0))
    m.set("model.attention_dropout", attention, "attention-dropout");
  if ((hidden > 0) == (attention > 0)) return;
  m.unmodelled(fmt::format(
      "--attention-dropout {} with --hidden-dropout {}, as dropout is everywhere or nowhere",
      attention, hidden));
}

/// The family is the one whose MLP the model has. The other keys appear where they differ from it.
void map_style(Mapping& m) {
  Flags& flags = m.flags;
  m.derive({"model.family"}, [&] { m.set("model.family", is_gated(flags) ? "llama" : "gpt"); });
  const std::string family = m.config.find("model.family")->text;
  const auto set_if_unusual = [&](const std::string& key, bool as_in_gpt, const char* gpt,
                                  const char* llama) {
    if (family != (as_in_gpt ? "gpt" : "llama")) m.set(key, as_in_gpt ? gpt : llama);
  };
  m.derive({"model.norm"}, [&] {
    const std::string norm = lowercase(flags.text("normalization", "LayerNorm"));
    if (norm != "layernorm" && norm != "rmsnorm") {
      throw flags.error("normalization", "which is not modelled. Only LayerNorm and RMSNorm are.");
    }
    set_if_unusual("model.norm", norm == "layernorm", "layernorm", "rmsnorm");
  });
  m.derive({"model.positions"}, [&] {
    const std::string positions = positions_of(flags);
    if (family != (positions == "learned" ? "gpt" : "llama") ||
        (positions != "learned" && positions != "rope"))
      m.set("model.positions", positions);
    if (positions == "learned") m.copy("model.max_positions", "max-position-embeddings");
  });
  m.derive({"model.biases", "model.qkv_bias"}, [&] {
    const bool biases = !flags.has("disable-bias-linear");
    set_if_unusual("model.biases", biases, "true", "false");
    if (flags.has("add-qkv-bias") && !biases) m.set("model.qkv_bias", true, "add-qkv-bias");
  });
  m.derive({"model.tied_embeddings"}, [&] {
    m.set("model.tied_embeddings", !flags.has("untie-embeddings-and-output-weights"));
  });
  m.derive({"model.dropout"}, [&] { map_dropout(m); });
}

std::int64_t ffn_hidden(Flags& flags) {
  if (flags.has("ffn-hidden-size")) return flags.count("ffn-hidden-size");
  const std::int64_t hidden = flags.count("hidden-size");
  return flags.has("swiglu") ? 8 * hidden / 3 / 64 * 64 : 4 * hidden;
}

void map_vocabulary(Mapping& m) {
  Flags& flags = m.flags;
  const std::int64_t size = flags.count_if_any("vocab-size");
  const std::int64_t padded = flags.count_if_any("padded-vocab-size");
  if (size == 0 && padded == 0) {
    throw Undetermined(
        "without --vocab-size, it is the size of the tokenizer, which only the log shows");
  }
  if (padded == 0) return m.set("model.vocab", size, "vocab-size");
  const std::int64_t multiple = flags.count_or("make-vocab-size-divisible-by", 128) *
                                flags.count_or("tensor-model-parallel-size", 1);
  m.set("model.vocab", round_up(size, multiple) == padded ? size : padded, "padded-vocab-size");
}

void map_latent_attention(Mapping& m) {
  m.copy_or("model.head_dim", "qk-head-dim", 128);
  m.copy_or("model.kv_lora_rank", "kv-lora-rank", 32);
  m.copy_or("model.rope_head_dim", "qk-pos-emb-head-dim", 64);
  m.copy_or("model.v_head_dim", "v-head-dim", 128);
  m.copy_if_any("model.q_lora_rank", "q-lora-rank");
  if (!m.flags.has("qk-layernorm")) {
    m.unmodelled(
        "latent attention without --qk-layernorm, as the latent vectors are always normalised");
  }
}

void map_attention(Mapping& m) {
  Flags& flags = m.flags;
  m.derive({"model.kv_lora_rank"}, [&] {
    if (flags.has("multi-latent-attention")) return map_latent_attention(m);
    m.copy("model.head_dim", "kv-channels");
    m.derive({"model.kv_heads"}, [&] {
      const std::int64_t groups = flags.count_or("num-query-groups", 1);
      if (flags.has("group-query-attention")) m.set("model.kv_heads", groups, "num-query-groups");
      m.copy("model.kv_heads", "num-key-value-heads");
    });
    m.derive({"model.qk_norm"}, [&] {
      if (flags.has("qk-layernorm")) m.set("model.qk_norm", true, "qk-layernorm");
    });
  });
  m.copy_if_any("model.sliding_window", "sliding-window");
  m.derive({"model.sliding_window"}, [&] {
    const std::vector<std::string> sides = split(flags.text("window-size", "-1,0"), "(), ");
    // Under a causal mask, no limit on the later tokens is the same as none of them.
    const bool is_causal = sides.size() == 2 && (sides[1] == "0" || sides[1] == "-1");
    const shell::Number before = is_causal ? shell::to_number(sides[0]) : std::nullopt;
    if (!before)
      throw flags.error("window-size", "but only a causal window, such as 4095,0, is modelled.");
    // Megatron counts the tokens before the query.
    if (*before >= 0) m.set("model.sliding_window", checked_add(*before, 1), "window-size");
  });
}

void map_expert_layout(Mapping& m) {
  Flags& flags = m.flags;
  m.derive({"parallel.ep", "parallel.expert_tp"}, [&] {
    if (flags.has("moe-tp-extend-ep")) {
      m.set("parallel.expert_tp", 1, "moe-tp-extend-ep");
      m.set("parallel.ep",
            flags.count_or("expert-model-parallel-size", 1) *
                flags.count_or("tensor-model-parallel-size", 1),
            "moe-tp-extend-ep");
    } else {
      m.copy("parallel.ep", "expert-model-parallel-size");
      m.copy("parallel.expert_tp", "expert-tensor-parallel-size");
    }
  });
  m.derive({"training.capacity_factor"}, [&] {
    const std::string flag = "moe-expert-capacity-factor";
    const bool pads = flags.has("moe-pad-expert-input-to-capacity");
    if (flags.number(flag, 0) <= 0) return;
    m.set("training.capacity_factor", flags.number(flag, 0), flag);
    m.set("training.pad_to_capacity", pads, flag);
  });
}

void map_experts(Mapping& m) {
  Flags& flags = m.flags;
  const std::int64_t experts = flags.count_if_any("num-experts");
  // Megatron-DeepSpeed's dense models have one expert.
  if (experts == 0 || (experts == 1 && flags.has("deepspeed"))) return;
  if (flags.has("deepspeed"))
    throw flags.error("num-experts", "but DeepSpeed's expert layers are not modelled.");
  m.set("model.experts", experts, "num-experts");
  m.copy_or("model.top_k", "moe-router-topk", 2);
  m.copy("model.expert_ffn_hidden", "moe-ffn-hidden-size");
  m.derive({"model.shared_expert_ffn_hidden"}, [&] {
    const std::string flag = "moe-shared-expert-intermediate-size";
    std::int64_t width = flags.count_if_any(flag);
    if (const std::int64_t shared = flags.count_if_any("n-shared-experts"); shared > 0) {
      width = checked_multiply(shared, flags.count_or("moe-ffn-hidden-size", ffn_hidden(flags)));
    }
    if (width > 0) m.set("model.shared_expert_ffn_hidden", width, flag);
  });
  m.derive_if_certain("model.router_linear_bias", [&] {
    if (!flags.has("disable-bias-linear")) m.set("model.router_linear_bias", true);
  });
  m.copy_if_any("model.expert_latent", "moe-latent-size");
  map_expert_layout(m);
}

}  // namespace

void map_model(Mapping& m) {
  m.derive({"model.layers"}, [&] { m.set("model.layers", real_layers(m.flags), "num-layers"); });
  m.require("model.hidden", "hidden-size");
  m.require("model.heads", "num-attention-heads");
  m.derive({"model.ffn_hidden"},
           [&] { m.set("model.ffn_hidden", ffn_hidden(m.flags), "ffn-hidden-size"); });
  m.derive({"model.vocab"}, [&] { map_vocabulary(m); });
  map_style(m);
  map_attention(m);
  map_layer_switches(m);
  m.derive({"model.mtp_layers"}, [&] {
    const std::int64_t layers = m.flags.count_if_any("mtp-num-layers");
    if (layers > 0) m.set("model.mtp_layers", layers, "mtp-num-layers");
  });
  m.derive({"model.experts"}, [&] { map_experts(m); });
}

}  // namespace stepcast::megatron
