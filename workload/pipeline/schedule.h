#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "core/names.h"
#include "core/units.h"

namespace stepcast {

enum class ScheduleKind : std::uint8_t {
  gpipe,
  one_f_one_b,
  interleaved,
  zb_1p,
  zb_2p,
  zb_v,
  dualpipe,
  dualpipe_v,
  custom
};
template <>
inline constexpr auto enum_names<ScheduleKind> = std::array{
    "gpipe", "1f1b", "interleaved", "zb-1p", "zb-2p", "zb-v", "dualpipe", "dualpipe-v", "custom"};

/// These have no barrier between steps.
constexpr bool is_zero_bubble(ScheduleKind kind) {
  return kind >= ScheduleKind::zb_1p && kind <= ScheduleKind::zb_v;
}
/// These place the model's first and last chunks on one stage.
constexpr bool is_v_shaped(ScheduleKind kind) {
  return kind >= ScheduleKind::zb_v && kind <= ScheduleKind::dualpipe_v;
}

/// One pass of one micro-batch through one chunk of the model.
struct Action {
  /// `backward` is the input gradient and the weight gradient together.
  enum class Kind : std::uint8_t { forward, backward, input_gradient, weight_gradient };

  Kind kind = Kind::forward;
  int micro_batch = 0;
  int chunk = 0;
  /// A forward that runs together with the backward after it, each computing while the other
  /// communicates.
  bool paired = false;

  bool operator==(const Action&) const = default;
  /// As PyTorch's pipelining writes it: "2F0" is chunk 2's forward of micro-batch 0.
  [[nodiscard]] std::string text() const;
};

/// A pipeline schedule as data. Chunks are numbered along the model.
struct Schedule {
  int micro_batches = 0;
  std::vector<int> stage_of_chunk;
  /// For each stage, what it does, in order.
  std::vector<std::vector<Action>> stages;
  /// The second half of the micro-batches runs through a second copy of the model, laid out from
  /// the other end.
  bool mirrored = false;

  [[nodiscard]] bool starts_at_other_end(int micro_batch) const {
    return mirrored && micro_batch >= micro_batches / 2;
  }
  [[nodiscard]] int stage_of(int chunk, int micro_batch) const {
    return starts_at_other_end(micro_batch) ? length(stages) - 1 - stage_of_chunk[chunk]
                                            : stage_of_chunk[chunk];
  }
  bool operator==(const Schedule&) const = default;
};

/// One micro-batch in one chunk.
struct ChunkCosts {
  Duration forward;
  Duration input_gradient;
  Duration weight_gradient;
  Bytes held_after_forward;
  Bytes held_after_input_gradient;
  /// How much sooner a `backward` pass ends than its two halves would, one after the other.
  Duration saving_if_joined;

  [[nodiscard]] Duration backward() const {
    return input_gradient + weight_gradient - saving_if_joined;
  }
  ChunkCosts& operator+=(const ChunkCosts& other);
  bool operator==(const ChunkCosts&) const = default;
};

/// What a schedule is made for. Only `zb-1p` and `zb-2p` look at the costs.
struct PipelineShape {
  int stages = 1;
  int micro_batches = 1;
  int virtual_stages = 1;
  std::vector<ChunkCosts> costs;
  Duration transfer;
};

/// Any kind but `custom`. `interleaved` needs the stages to divide the micro-batches. The DualPipes
/// need two micro-batches a stage, and `dualpipe` even counts of both.
Schedule make_schedule(ScheduleKind kind, const PipelineShape& shape);

/// Throws an InputError unless every pass occurs once, on its chunk's stage, and in an order that
/// lets all stages finish.
void check_schedule(const Schedule& schedule);

}  // namespace stepcast
