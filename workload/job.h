#pragma once

// What to train, and how. Everything in `workload` takes a Job as valid; `scenario` checks it.

#include <cstdint>
#include <string>
#include <vector>

#include "core/data_type.h"
#include "core/mesh.h"

namespace stepcast {

enum class Family : std::uint8_t { gpt, llama };
template <>
inline constexpr auto enum_names<Family> = std::array{"gpt", "llama"};

struct Model {
  Family family = Family::llama;
  int layers = 1;
  int hidden = 1;
  int ffn_hidden = 1;
  int heads = 1;
  int kv_heads = 1;
  int head_dim = 1;
  int vocab = 1;
  /// Rows of the learned position table, which only the gpt family has.
  int max_positions = 1;
  bool tied_embeddings = false;
  bool dropout = false;
};

enum class Recompute : std::uint8_t { none, selective, full };
template <>
inline constexpr auto enum_names<Recompute> = std::array{"none", "selective", "full"};

struct Training {
  int seq_len = 1;
  int global_batch = 1;
  int micro_batch = 1;
  DataType precision = DataType::bf16;
  DataType grad_precision = DataType::fp32;
  Recompute recompute = Recompute::none;
};

enum class SpStyle : std::uint8_t { ring, ulysses, allgather };
template <>
inline constexpr auto enum_names<SpStyle> = std::array{"ring", "ulysses", "allgather"};

enum class ScheduleKind : std::uint8_t { gpipe, one_f_one_b };
template <>
inline constexpr auto enum_names<ScheduleKind> = std::array{"gpipe", "1f1b"};

enum class SplitRule : std::uint8_t { even, ends_count, balanced };
template <>
inline constexpr auto enum_names<SplitRule> = std::array{"even", "ends-count", "balanced"};

struct Layout {
  int dp = 1;
  int tp = 1;
  int pp = 1;
  int sp = 1;
  SpStyle sp_style = SpStyle::ring;
  bool sequence_parallel = false;
  int zero = 0;
  ScheduleKind schedule = ScheduleKind::one_f_one_b;
  SplitRule split_rule = SplitRule::even;
  /// Layers on each stage. If not empty, it replaces `split_rule`.
  std::vector<int> stage_layers;
  /// The four axes, the fastest-varying first.
  std::vector<std::string> order{"tp", "sp", "dp", "pp"};

  [[nodiscard]] Mesh mesh() const;
};

enum class AttentionKernel : std::uint8_t { unfused, flash };
template <>
inline constexpr auto enum_names<AttentionKernel> = std::array{"unfused", "flash"};

/// The part of a software profile that shapes the program.
struct Framework {
  AttentionKernel attention = AttentionKernel::flash;
  /// Neighbouring elementwise operators share a kernel.
  bool fusion = true;
  /// Gradient reductions and weight gathers run beside compute.
  bool dp_overlap = false;
  /// The optimizer keeps an fp32 copy of 16-bit gradients.
  bool fp32_gradient_copy = false;
  /// The vocabulary is padded to a multiple of this times tp.
  int vocab_multiple = 1;
};

struct Job {
  Model model;
  Training training;
  Layout layout;
  Framework framework;

  /// In one step, on each pipeline.
  [[nodiscard]] int micro_batches() const {
    return training.global_batch / training.micro_batch / layout.dp;
  }
  [[nodiscard]] double step_tokens() const {
    return 1.0 * training.global_batch * training.seq_len;
  }
  [[nodiscard]] std::int64_t padded_vocab() const {
    return round_up(model.vocab, checked_multiply(framework.vocab_multiple, layout.tp));
  }
  /// The same job on one device, as a single micro-batch. The vocabulary keeps its padding.
  [[nodiscard]] Job unsharded() const;
};

}  // namespace stepcast
